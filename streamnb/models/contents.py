"""What a model of any kind holds: its classes and fields, and statistics that can be stored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.log.spec import ModelSpec
from streamnb.models import numbers, stored
from streamnb.models.counts import KEYS, MAX_CLASSES, empty_counts
from streamnb.models.digest import number_facts, start_digest
from streamnb.models.evidence import (
    SCORE_ONLY,
    move_column,
)
from streamnb.models.fields import WIDTH, Place, with_fields
from streamnb.models.keys import Spaces
from streamnb.models.senders import Senders
from streamnb.packing import KIND_NAMES, NUMBER, VECTOR, Field, fields_of, header_of, widths_of


class Contents(ABC):
    """`statistics` is a NamedTuple of arrays, which begins with those of `_common`."""

    statistics: Any

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.classes: list[str] = []
        self.fields: dict[Field, Place] = {}
        self._labels: dict[str | None, int] = {None: SCORE_ONLY}
        self._slots = [0, 0]  # in use: for fields of tokens, and of numbers
        self.width = 0  # the numbers in all fields
        self._has_vectors = False
        self._senders = Senders()
        self._subtracted = 0
        self._usual_headers: tuple[bytes, ...] = ()  # the last few with no new field and no vector

    def _common(self, time_scales: int) -> dict[str, Any]:
        return {
            "spaces": Spaces(1 << self.spec.hash_bits, self.spec.categories),
            "directory": np.zeros((0, WIDTH + 1), np.int64),
            "lessons": np.zeros(0, np.int64),
            "counts": empty_counts(),
            "numbers": numbers.empty_numbers(time_scales),
        }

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

    def new_fields(self, features: bytes) -> list[Field]:
        if features.startswith(self._usual_headers):
            return []
        fields = fields_of(header := header_of(features))
        unknown = (field for field in dict.fromkeys(fields) if field not in self.fields)
        new = [field for field in unknown if not self.spec.ignores(field)]
        if not new and all(field.kind != VECTOR for field in fields):
            self._usual_headers = (header, *self._usual_headers[:7])
        return new

    def misfit(self, features: bytes) -> str | None:
        for field, width in widths_of(features).items() if self._has_vectors else ():
            if (place := self.fields.get(field)) and place.width != width:
                return (
                    f"feature {field.name!r} is a vector of {width:,} numbers, "
                    f"and the model has learned it with {place.width:,}"
                )
        return None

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
            self.width += width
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

    def _input_for(self, field: Field, slot: int, width: int) -> int:
        return 0

    def _prior_shares(self) -> Mapping[str, float]:
        return self.class_lessons()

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
