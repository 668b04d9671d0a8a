"""Lessons that come sorted by class: noticing them, and the order in which to learn them again.

Both follow from the labels alone, so a rebuild finds the order that a fresh run would have had.
"""

from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
from msgspec import Struct

_SORTED = 0.1  # of the changes of class that a random order would have
_LEAST_RUN, _LEAST_GROWTH, _GROWTH = 5, 8, 1.25  # of a class, since the lessons were last mixed
_ARCHIVE_RUNS = 4  # of each class
CREDIT = 16  # each lesson pays for learning so many again, which bounds the cost
# A hash of our own, since numpy's generators may change.
_HASH_FACTORS, _HASH_SHIFT = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB), 29


class Mixing(Struct):
    counts: dict[str, int] = {}
    mixed: dict[str, int] = {}  # the counts when the lessons were last mixed
    last: str = ""
    run: int = 0  # lessons in a row that had the last label
    changes: int = 0
    lessons: int = 0
    squares: int = 0  # the sum of the counts' squares
    spent: int = 0  # lessons that were learned again

    @property
    def is_one_archive(self) -> bool:
        """Whether the classes have come only a few times each, and not in batch after batch."""
        return self.changes < _ARCHIVE_RUNS * len(self.counts)

    def take(self, labels: Sequence[str | None]) -> int | None:
        """Note lessons until it is time to mix. Returns how many rows that took, if it came."""
        for row, label in enumerate(labels):
            if label is None:
                continue
            if label != self.last:
                self.changes += self.lessons > 0
                self.last, self.run = label, 0
            self.counts[label] = count = self.counts.get(label, 0) + 1
            self.run += 1
            self.lessons += 1
            self.squares += 2 * count - 1
            if self.run >= _LEAST_RUN and self._is_due(label):
                self.mixed = dict(self.counts)
                self.spent += self.lessons
                return row + 1
        return None

    def keep(self, classes: Collection[str]) -> None:
        """Forget the names of all other classes."""
        self.counts = {name: count for name, count in self.counts.items() if name in classes}
        self.mixed = {name: count for name, count in self.mixed.items() if name in classes}
        self.last = self.last if self.last in classes else ""
        self._add_up()

    def rename(self, old: str, new: str) -> None:
        for counts in self.counts, self.mixed:
            if old in counts:
                counts[new] = counts.pop(old) + counts.get(new, 0)
        self.last = new if self.last == old else self.last
        self._add_up()

    def _is_due(self, label: str) -> bool:
        """The lessons are sorted, this class has grown, and the mixing is paid for."""
        changes_by_chance = self.lessons - self.squares / self.lessons
        if not 0 < self.changes <= _SORTED * changes_by_chance:
            return False
        before = self.mixed.get(label, 0)
        grown = not before or self.counts[label] >= max(before * _GROWTH, before + _LEAST_GROWTH)
        return grown and self.spent + self.lessons <= CREDIT * self.lessons

    def _add_up(self) -> None:
        self.lessons = sum(self.counts.values())
        self.squares = sum(count * count for count in self.counts.values())


def mixed_order(places: Sequence[Sequence[int]]) -> list[int]:
    """Each class's places, interleaved as if at random. Each class keeps its own order."""
    sizes = list(map(len, places))
    state = np.arange(1, sum(sizes) + 1, dtype=np.uint64)
    for factor in _HASH_FACTORS:
        state *= np.uint64(factor)
        state ^= state >> np.uint64(_HASH_SHIFT)
    turns = np.repeat(np.arange(len(sizes), dtype=np.int16), sizes)[np.argsort(state)]
    order = np.empty(len(turns), np.int64)
    order[np.argsort(turns, kind="stable")] = list(chain.from_iterable(places))
    return list(order.tolist())
