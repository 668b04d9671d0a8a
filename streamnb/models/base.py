"""What the kinds of model share: the names of classes and fields, and the way through a batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.events import Explanation
from streamnb.jit import Floats, Ints, Words
from streamnb.log.spec import ModelSpec
from streamnb.models import numbers, stored
from streamnb.models.counts import KEYS, MAX_CLASSES, empty_counts
from streamnb.models.digest import number_facts, start_digest
from streamnb.models.evidence import (
    CONTRIBUTION_WORDS,
    SCORE_ONLY,
    Events,
    events_of,
    move_column,
    words_of,
)
from streamnb.models.explanation import Weighed, explain
from streamnb.models.fields import WIDTH, Place, located, with_fields
from streamnb.models.keys import Spaces
from streamnb.models.protocol import ENOUGH, Model, Run, SourceTrust, Taught, Terms
from streamnb.models.senders import Senders
from streamnb.models.shares import Shares
from streamnb.models.spam import run_with_quotes
from streamnb.packing import KIND_NAMES, NUMBER, VECTOR, Field, fields_of, header_of, values_of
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


class Base(ABC):
    """`statistics` is a NamedTuple of arrays, which begins with those of `_common`."""

    statistics: Any

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.classes: list[str] = []
        self.fields: dict[Field, Place] = {}
        self._labels: dict[str | None, int] = {None: SCORE_ONLY}
        self._slots = [0, 0]  # in use: for fields of tokens, and of numbers
        self._width = 0  # the numbers in all fields
        self._has_vectors = False
        self._senders = Senders()
        self._subtracted = 0
        self._usual_header = b"\0"  # the last one with no new field and no vector; none starts so
        self._shares: tuple[Any, Shares | None] = (None, None)  # of the last `shares`

    def _common(self, time_scales: int) -> dict[str, Any]:
        return {
            "spaces": Spaces(1 << self.spec.hash_bits, self.spec.categories),
            "directory": np.zeros((0, WIDTH + 1), np.int64),
            "lessons": np.zeros(0, np.int64),
            "counts": empty_counts(),
            "numbers": numbers.empty_numbers(time_scales),
        }

    @property
    def needs_mixing(self) -> bool:
        return False

    @property
    def subtracts_exactly(self) -> bool:
        return False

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
                widths = _widths(features[0])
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
            if features[at].startswith(self._usual_header):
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

    def rename(self, old: str, new: str) -> None:
        if new in self._labels:
            raise ValueError(f"the model has a class {new!r} already")
        self._senders.move(old, new)
        self._name_classes([new if label == old else label for label in self.classes])
        self._subtracted += 1
        self._grow_classes(0)

    def retire(self, label: str) -> None:
        self._empty_class(self._labels[label], None)

    def merge(self, old: str, into: str) -> None:
        if old != into:
            self._empty_class(self._labels[old], self._labels[into])

    def _empty_class(self, label: int, heir: int | None) -> None:
        s = self.statistics
        widths = [place.width for place in self.fields.values() if place.width]
        moved = numbers.move_class(s.numbers, widths, len(self.classes), label, heir)
        self.statistics = s._replace(numbers=moved)
        move_column(s.lessons, label, heir)
        self._move_class(label, heir)
        self._senders.move(self.classes[label], None if heir is None else self.classes[heir])
        self._subtracted += 1

    def has_class(self, label: str) -> bool:
        return label in self._labels

    def numbers_after(self, features: bytes, label: str | None) -> int:
        new = self.new_fields(features) if features else []
        widths = _widths(features) if new else {}
        width = self._width + sum(widths[field] for field in new)
        return width * (len(self.classes) + (label not in self._labels))

    def new_fields(self, features: bytes) -> list[Field]:
        if features.startswith(self._usual_header):
            return []
        fields = fields_of(header := header_of(features))
        unknown = (field for field in dict.fromkeys(fields) if field not in self.fields)
        new = [field for field in unknown if not self.spec.ignores(field)]
        if not new and all(field.kind != VECTOR for field in fields):
            self._usual_header = header
        return new

    def misfit(self, features: bytes) -> str | None:
        for field, width in _widths(features).items() if self._has_vectors else ():
            if (place := self.fields.get(field)) and place.width != width:
                return (
                    f"feature {field.name!r} is a vector of {width:,} numbers, "
                    f"and the model has learned it with {place.width:,}"
                )
        return None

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

    def forget_places(self) -> None:  # noqa: B027 (most kinds keep no lessons)
        pass

    def forget_source(self, source: str) -> None:  # noqa: B027 (most kinds keep no sources)
        pass

    def class_lessons(self) -> dict[str, int]:
        lessons = zip(self.classes, self.statistics.lessons.tolist(), strict=True)
        return {label: count for label, count in sorted(lessons) if count}

    def summary(self) -> dict[str, Any]:
        shares = self._prior_shares()
        total = sum(shares.values()) or 1
        return {
            "priors": {name: share / total for name, share in shares.items()},
            "weights": {},
            "bytes": sum(array.nbytes for array in stored.arrays_of(self.statistics).values()),
        }

    def describe(self) -> dict[str, Any]:
        s, by_field = self.statistics, dict[str, dict[str, Any]]()
        for field, label, row in sorted(self.number_rows()):
            count, mean, squares = s.numbers.moments[row, 0].tolist()
            if field.kind == NUMBER and count:
                moments = {"count": round(count), "mean": mean, "variance": squares / count}
                by_field.setdefault(field.name, {})[label] = moments
        return self.summary() | {
            "digest": self.digest(),
            "classes": self.class_lessons(),
            "numbers": by_field,
            "fields": [{"name": name, "kind": KIND_NAMES[kind]} for kind, name in self.fields],
            "tokens": int(s.counts.used[KEYS]),
            "settings": self.spec.model_dump(),
        }

    def number_rows(self) -> list[tuple[Field, str, int]]:
        """Each field of numbers and class that has had a value, with its first row."""
        by_slot = [field for field, place in self.fields.items() if place.width]
        listed = numbers.listed(self.statistics.numbers)
        return [(by_slot[slot], self.classes[label], row) for slot, label, row in listed]

    def digest(self) -> str:
        return str(self._digest([]).hexdigest()[:32])

    def _digest(self, facts: list[list[Any]]) -> Any:
        """Of what all kinds keep, and more facts, whatever the order in which they arrived."""
        s = self.statistics
        facts += [[label, "", 0, count] for label, count in self.class_lessons().items()]
        for field, label, row in self.number_rows():
            facts += number_facts(s.numbers, field, label, row, self.fields[field].width)
        return start_digest(facts, s.counts, self.classes)

    def dump(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        facts = {
            "layout": stored.LAYOUT,
            "settings": self.spec.as_record(),
            "classes": list(self.classes),
            "fields": [[*field, place.width] for field, place in self.fields.items()],
        }
        return facts, stored.arrays_of(self.statistics) | self._senders.dump(self.classes)

    def load(self, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Make a new model the one of a `dump`."""
        classes, widths = stored.names_in(facts)
        self.add_classes(classes)
        self.add_fields(widths)
        if "layout" not in facts:
            arrays = stored.upgraded(arrays, self.statistics)
        self._fill(arrays)
        stored.check_numbers(self.statistics.numbers, len(classes), widths.values())
        stored.require(self.statistics.lessons.min(initial=0) >= 0, "the lessons")
        self._senders.load(classes, arrays)
        self._check()
        return self

    def _fill(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.statistics = stored.filled(self.statistics, arrays)

    def _name_classes(self, classes: list[str]) -> None:
        """In a new list, since earlier runs hold the old one."""
        self.classes, self._labels = classes, {None: SCORE_ONLY}
        self._labels |= {label: index for index, label in enumerate(classes)}

    def add_classes(self, labels: list[str]) -> None:
        if len(self.classes) + len(labels) > MAX_CLASSES:
            raise ValueError(f"a model can have at most {MAX_CLASSES:,} classes")
        self._labels |= {label: index for index, label in enumerate(labels, len(self.classes))}
        self.classes += labels
        self._lengthen(len(labels), "lessons")
        self._grow_classes(len(labels))

    def add_fields(self, widths: dict[Field, int]) -> None:
        new = {}
        for field, width in widths.items():
            slot = self._slots[width > 0]
            place = Place(slot, self._input_for(field, slot, width), width)
            self.fields[field] = new[field] = place
            self._slots[width > 0] += 1
            self._width += width
            self._has_vectors |= field.kind == VECTOR
        if new:
            directory = with_fields(self.statistics.directory, new)
            self.statistics = self.statistics._replace(directory=directory)
            self._grow_fields(*self._slots)

    def _lengthen(self, extra: int, *names: str) -> None:
        """Append zeros to arrays of the statistics, along their last axis."""
        longer = {}
        for name in names:
            array = getattr(self.statistics, name)
            zeros = np.zeros((*array.shape[:-1], extra), array.dtype)
            longer[name] = np.concatenate([array, zeros], axis=-1)
        self.statistics = self.statistics._replace(**longer)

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

    def _input_for(self, field: Field, slot: int, width: int) -> int:
        return 0

    def _prior_shares(self) -> Mapping[str, float]:
        return self.class_lessons()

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

    @abstractmethod
    def _move_class(self, label: int, heir: int | None) -> None:
        """Hand to the heir, or drop, all of a class but its `lessons` and `numbers`."""

    @abstractmethod
    def _grow_classes(self, extra: int) -> None: ...

    @abstractmethod
    def _grow_fields(self, token_slots: int, number_slots: int) -> None: ...

    @abstractmethod
    def _check(self) -> None:
        """Raise ValueError if loaded statistics, of the right shapes, could mislead a kernel."""


def _widths(features: bytes) -> dict[Field, int]:
    fields = zip(fields_of(header_of(features)), values_of(features), strict=True)
    return {
        field: len(value) if field.kind == VECTOR else int(field.kind == NUMBER)
        for field, value in fields
    }
