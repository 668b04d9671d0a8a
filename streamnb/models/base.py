"""What the kinds of model share: the way through a batch, and from a verdict to its reasons."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamnb.events import Explanation
from streamnb.jit import Floats, Ints, Words
from streamnb.log.spec import ModelSpec
from streamnb.models import counts, numbers
from streamnb.models.contents import Contents
from streamnb.models.evidence import (
    CONTRIBUTION_WORDS,
    Events,
    events_of,
    words_of,
)
from streamnb.models.explanation import Weighed, explain
from streamnb.models.fields import located
from streamnb.models.protocol import ENOUGH, Model, Run, SourceTrust, Taught, Terms
from streamnb.models.shares import Shares
from streamnb.models.spam import run_with_quotes
from streamnb.packing import widths_of
from streamnb.readings import IDENTITY, SPAM

# Runs a batch from an event on. Returns where it stopped: at the end, or for want of space.
Kernel = Callable[[Events, int], int]

CONTRIBUTION = np.dtype(f"V{8 * CONTRIBUTION_WORDS}")


class Size(NamedTuple):
    """Of the largest event that a scratch can take."""

    fields: int = 128
    words: int = 8192

    @classmethod
    def of(cls, features: Words) -> "Size":
        fields = sum(features[1:4].tolist())
        return cls(1 << fields.bit_length(), 1 << len(features).bit_length())


_USUAL = Size()


class Base(Contents):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._shares: tuple[Any, Shares | None] = (None, None)  # of the last `shares`

    @property
    def needs_mixing(self) -> bool:
        return False

    @property
    def subtracts_exactly(self) -> bool:
        return False

    @property
    def is_about_to_grow(self) -> bool:
        return counts.is_about_to_grow(self.statistics.counts)

    def grow(self) -> None:
        s = self.statistics
        self.statistics = s._replace(counts=counts.reindexed(s.counts, 2 * len(s.counts.index)))

    def run(
        self,
        features: Sequence[bytes],
        labels: Sequence[str | None],
        standings: Sequence[int] | None = None,
        parent: Model | None = None,
        sources: Sequence[str] | None = None,
        places: Sequence[int] | None = None,
    ) -> Run:
        if (first := labels[0]) is not None:
            if first not in self._labels:
                self.add_classes([first])
            if new := self.new_fields(features[0]):
                widths = widths_of(features[0])
                self.add_fields({field: widths[field] for field in new})
        under = parent if isinstance(parent, Base) else None
        if SPAM in self._labels or (under and under.has_class(SPAM)):
            run = run_with_quotes(
                partial(self._run, parent), features, labels, standings, sources, places
            )
        else:
            run = self._run(parent, features, labels, standings, sources, places)
        if IDENTITY in self.fields or (under and IDENTITY in under.fields):
            self._senders.follow(features, labels, run, under._senders if under else None)
        return run

    def _run(
        self,
        parent: Model | None,
        features: Sequence[bytes],
        labels: Sequence[str | None],
        standings: Sequence[int] | None,
        sources: Sequence[str] | None,
        places: Sequence[int] | None,
    ) -> Run:
        keys = self._source_keys(sources, labels) if sources else None
        classes, kernel = self._kernel(parent, _USUAL)
        count = len(labels)
        if not classes:
            return Run(classes, [[]] * count, [0] * count, [ENOUGH] * count, [b""] * count)
        indexes = list(map(self._labels.__getitem__, labels))
        events, at = events_of(features, indexes, len(classes), standings, keys, places), 0
        while (at := kernel(events, at)) < count:
            words = words_of(features[at])
            if labels[at] is not None:
                self._make_room(words)
            _, kernel = self._kernel(parent, Size(*map(max, Size.of(words), _USUAL)))
        supports, lacking = events.found.tolist()
        contributions = events.contributions.view(CONTRIBUTION).ravel().tolist()
        return Run(classes, events.probabilities.tolist(), supports, lacking, contributions)

    def familiar(
        self, features: Sequence[bytes], labels: Sequence[str | None], start: int, stop: int
    ) -> int:
        known = self._labels
        for at in range(start, stop):
            if labels[at] not in known:
                return at
            if features[at].startswith(self._usual_headers):
                continue
            is_new = labels[at] is not None and self.new_fields(features[at])
            if is_new or self.misfit(features[at]):
                return at
        return stop

    def unlearn(self, features: bytes, label: str, contribution: bytes) -> None:
        if label not in self._labels or len(contribution) != CONTRIBUTION.itemsize:
            raise ValueError(f"this is no lesson of the model's, as {label!r}")
        s, words, index = self.statistics, words_of(features), self._labels[label]
        s.lessons[index] = max(s.lessons[index] - 1, 0)
        self._subtracted += 1
        self._senders.unlearn(features, label)
        fields = located(s.directory, words)
        self._subtract(words, fields, index, np.frombuffer(contribution, np.int64).tolist())

    def explain(
        self,
        features: bytes,
        terms: Sequence[Terms] | None = None,
        parent: Model | None = None,
        classes: tuple[str, str] | None = None,
    ) -> Explanation | None:
        weighed = self._weigh(words_of(features), parent)
        if weighed is None or (pair := weighed.pair(classes)) is None:
            return None
        return explain(weighed, pair, features, terms or ())

    def shares(
        self,
        features: bytes,
        classes: tuple[str, str],
        lessons: Taught,
        parent: Model | None = None,
    ) -> Floats:
        # One event is traced through many runs of lessons, and the model may learn in between.
        about = features, classes, self._state(), isinstance(parent, Base) and parent._state()
        if self._shares[0] != about:
            weighed = self._weigh(words_of(features), parent)
            self._shares = about, weighed and Shares(weighed, features, classes, self.statistics)
        if not (shares := self._shares[1]):
            return np.zeros(len(lessons[0]))
        return shares.of(lessons, *self._weights(lessons[2]))

    def is_suspect(self, contribution: bytes) -> bool:
        return False

    def source_trust(self) -> dict[str, SourceTrust]:
        return {}

    def forget_source(self, source: str) -> None:
        """Most kinds keep no sources."""

    def _make_room(self, words: Words) -> None:
        """For a lesson at which the kernel stopped."""
        s = self.statistics
        grown = numbers.with_room(s.numbers, located(s.directory, words), len(self.classes))
        self.statistics = s._replace(numbers=grown)

    def _state(self) -> Any:
        """Changes with every lesson, and every subtraction."""
        return id(self), self._subtracted, self.statistics.lessons.tobytes()

    def _source_keys(
        self, sources: Sequence[str], labels: Sequence[str | None]
    ) -> list[int] | None:
        """For the kernel, if it keeps track of sources."""
        return None

    def _weights(self, contributions: Sequence[bytes]) -> tuple[Floats, Ints]:
        """What lessons added to the count of each of their tokens, and the clock after each."""
        return np.ones(len(contributions)), np.zeros(len(contributions), np.int64)

    @abstractmethod
    def _kernel(self, parent: Model | None, size: Size) -> tuple[list[str], Kernel]:
        """The classes that are scored, and the kernel that runs a batch."""

    @abstractmethod
    def _weigh(self, words: Words, parent: Model | None) -> Weighed | None:
        """None until there are two classes."""

    @abstractmethod
    def _subtract(self, words: Words, fields: Ints, label: int, contribution: list[int]) -> None:
        """All of a lesson but its count in `lessons`, which is done."""
