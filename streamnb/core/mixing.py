"""Lessons that come sorted by class: noticing them, and the order in which to learn them again.

Both follow from the labels alone, so a rebuild finds the order that a fresh run would have had.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from itertools import chain, compress, groupby
from operator import ne

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

_SORTED = 0.1  # of the changes of class that a random order would have
_LEAST_RUN, _LEAST_GROWTH, _GROWTH = 5, 8, 1.25  # of a class, since the lessons were last mixed
_MANY = 50  # rows, for which it pays to count them all at once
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

    def take(self, labels: Sequence[str | None]) -> int | None:
        """Note lessons until it is time to mix. Returns how many rows that took, if it came."""
        if self._is_far_from_sorted(len(labels)):
            self._take_all(list(filter(None, labels)))
            return None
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

    def _is_far_from_sorted(self, more: int) -> bool:
        """Even after so many more lessons. Each adds less than 2 to a random order's changes."""
        if more < _MANY or not self.lessons:
            return False
        return self.changes > _SORTED * (self.lessons - self.squares / self.lessons + 2 * more)

    def _take_all(self, labels: list[str]) -> None:
        changed = list(compress(range(len(labels)), map(ne, labels, [self.last, *labels])))
        self.changes += len(changed)
        self.run = len(labels) - changed[-1] if changed else self.run + len(labels)
        self.last = labels[-1] if labels else self.last
        for label, more in Counter(labels).items():
            self.counts[label] = self.counts.get(label, 0) + more
        self._add_up()

    def _is_due(self, label: str) -> bool:
        """The lessons are sorted, this class has grown, and the mixing is paid for."""
        if not _are_few(self.changes, self.lessons, self.squares):
            return False
        before = self.mixed.get(label, 0)
        grown = not before or self.counts[label] >= max(before * _GROWTH, before + _LEAST_GROWTH)
        return grown and self.spent + self.lessons <= CREDIT * self.lessons

    def _add_up(self) -> None:
        self.lessons = sum(self.counts.values())
        self.squares = sum(count * count for count in self.counts.values())


def is_sorted(labels: Sequence[str]) -> bool:
    if len(labels) < _LEAST_RUN:
        return False
    changes = sum(1 for _ in groupby(labels)) - 1
    squares = sum(count * count for count in Counter(labels).values())
    return _are_few(changes, len(labels), squares)


def _are_few(changes: int, lessons: int, squares: int) -> bool:
    return changes > 0 and changes <= _SORTED * (lessons - squares / lessons)


def mixed_order(places: Sequence[Sequence[int]], version: int) -> list[int]:
    """From each class's places, for a model of this version.

    Before version 3 the classes are interleaved as if at random, and each keeps its own order. That
    can set one class's January beside another's June, so that the date seems to tell them apart.
    """
    joined = np.array(list(chain.from_iterable(places)), np.int64)
    labels = np.repeat(np.arange(len(places), dtype=np.int16), list(map(len, places)))
    if version > 2:
        by_place = np.argsort(joined)
        return list(joined[by_place][shuffled_batches(labels[by_place].tolist())].tolist())
    order = np.empty_like(joined)
    order[np.argsort(labels[np.argsort(_draws(len(joined)))], kind="stable")] = joined
    return list(order.tolist())


def shuffled_batches(labels: Sequence[Hashable]) -> list[int]:
    """The rows, with each batch shuffled by itself, so that a change is still followed."""
    batches = np.searchsorted(_batch_starts(labels), np.arange(len(labels)), side="right")
    return list(np.lexsort((_draws(len(labels)), batches)).tolist())


def _batch_starts(labels: Sequence[Hashable]) -> list[int]:
    """A batch starts where a class comes back. Short runs, such as stray labels, do not count."""
    starts, row = [], 0
    in_batch: list[Hashable] = []
    for label, run in groupby(labels):
        length = len(list(run))
        if length >= _LEAST_RUN and [label] != in_batch[-1:]:
            if label in in_batch:
                starts.append(row)
                in_batch = []
            in_batch.append(label)
        row += length
    return starts if len(in_batch) > 1 else starts[:-1]  # one class alone cannot be mixed


def _draws(count: int) -> NDArray[np.uint64]:
    state = np.arange(1, count + 1, dtype=np.uint64)
    for factor in _HASH_FACTORS:
        state *= np.uint64(factor)
        state ^= state >> np.uint64(_HASH_SHIFT)
    return state
