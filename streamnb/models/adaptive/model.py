"""The adaptive model."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import Floats, Ints, Words
from streamnb.log.spec import ModelSpec
from streamnb.models import counts, numbers, protocol, stored
from streamnb.models.adaptive import by_class, copies, digests, lessons, shelf, sources, steps
from streamnb.models.adaptive.evidence import Scorer
from streamnb.models.adaptive.inputs import Inputs
from streamnb.models.adaptive.lessons import AMOUNT, SUSPECT, WHEN
from streamnb.models.adaptive.statistics import CLOCK, SCALES, Statistics, shared_scratch
from streamnb.models.adaptive.verdict import junk_in
from streamnb.models.adaptive.versions import rules_of
from streamnb.models.adaptive.weighing import weigh
from streamnb.models.base import CONTRIBUTION, Base, Kernel, Size
from streamnb.models.explanation import Weighed
from streamnb.models.protocol import SourceTrust
from streamnb.models.stored import check_table, require
from streamnb.packing import TAGS, TEXT, Field

_SINCE_3 = "pinned", "shelf.", "sources."  # the arrays that older versions do not store
_ALONE = np.zeros(0, np.int64)


class Model(Base):
    statistics: Statistics

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        rules = rules_of(spec)
        scales = SCALES if rules.recency else 1
        self._inputs = Inputs(rules)
        self._source_names: set[str] = set()  # at least those whose keys are in `sources`
        self.statistics = Statistics(
            **self._common(scales),
            rules=rules,
            clocks=np.zeros(0, np.int64),
            history=np.zeros(4, np.int64),
            class_weights=np.zeros(0, np.int64),
            class_tokens=np.zeros(0, np.int64),
            class_counts=np.zeros((scales, 0)),
            weights=np.zeros(0),
            covariance=np.zeros((0, 0)),
            mislabelled=np.zeros((2, 0)),
            surprise=np.zeros(1),
            copies=counts.empty_counts(),
            overlaps=np.zeros(0, np.int64),
            first_variances=np.zeros(0),
            pinned=np.zeros((2, copies.PINS if spec.version > 2 else 0), np.int64),
            shelf=shelf.empty_shelf(),
            sources=sources.no_sources(),
        )
        self._grow_combiner()

    @property
    def needs_mixing(self) -> bool:
        return self.spec.version > 1 and not self.spec.window and self.spec.parent is None

    def is_suspect(self, contribution: bytes) -> bool:
        return bool(int.from_bytes(contribution[8 * AMOUNT :], "little") & SUSPECT)

    def unlearn(self, features: bytes, label: str, contribution: bytes) -> None:
        super().unlearn(features, label, contribution)
        if self.spec.version > 2 and (kept := by_class.worth_keeping(self.statistics.lessons)):
            widths = [place.width for place in self.fields.values() if place.width]
            self.statistics = by_class.only(self.statistics, kept, widths)
            self._name_classes([self.classes[index] for index in kept])

    def source_trust(self) -> dict[str, SourceTrust]:
        return sources.trust_by_name(self.statistics.sources, self._source_names)

    def forget_source(self, source: str) -> None:
        self._source_names.discard(source)
        sources.forget(self.statistics.sources, source)

    def summary(self) -> dict[str, Any]:
        weights, first = self.statistics.weights.tolist(), self._inputs.first_weights
        named = self._inputs.named(self.fields)
        moved = {name: weights[at] for name, at in named if weights[at] != first[at]}
        return super().summary() | {"weights": moved}

    def describe(self) -> dict[str, Any]:
        weights, named = self.statistics.weights.tolist(), self._inputs.named(self.fields)
        return super().describe() | {"weights": {name: weights[at] for name, at in named}}

    def digest(self) -> str:
        """It depends on the order of the lessons, as the model does."""
        whole = self._digest([])
        for array in digests.arrays_of(self.statistics, self.classes):
            whole.update(array)
        return str(whole.hexdigest()[:32])

    def dump(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        facts, arrays = super().dump()
        if self.spec.version > 2:
            return facts | {"sources": list(self.source_trust())}, arrays
        if self.spec.version == 1:  # whose scoring lets these catch up
            arrays |= {name: arrays[name].copy() for name in ("clocks", "numbers.moments")}
        return facts, {name: arrays[name] for name in arrays if not name.startswith(_SINCE_3)}

    def load(self, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        self._source_names = set(facts.get("sources", ()))
        require(all(isinstance(name, str) for name in self._source_names), "a source's name")
        return super().load(facts, arrays)

    def _fill(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        empty = self.statistics
        if self.spec.version < 3:
            fresh = stored.arrays_of(empty)
            arrays = {
                **arrays,
                **{name: fresh[name] for name in fresh if name.startswith(_SINCE_3)},
            }
        super()._fill(arrays)
        shelf.check(self.statistics.shelf, empty.shelf)

    def _source_keys(self, names: Sequence[str], labels: Sequence[str | None]) -> list[int] | None:
        """A layer is one user's taste, which nobody is to judge."""
        if self.spec.version < 3 or self.spec.parent is not None or not any(labels):
            return None
        if len(self._source_names) > 4 * sources.MOST_SOURCES:
            self._source_names = set(self.source_trust())
        distinct, s = set(names), self.statistics
        self._source_names |= distinct
        if (grown := sources.with_room(s.sources, len(distinct))) is not s.sources:
            self.statistics = s._replace(sources=grown)
        keys = {name: sources.key_of(name) for name in distinct}
        return list(map(keys.__getitem__, names))

    def _scorer(self, parent: protocol.Model | None) -> tuple[list[str], Scorer]:
        """A layer stands alone until it has an adaptive parent that knows two classes."""
        s = self.statistics
        if isinstance(parent, Model) and np.count_nonzero(parent.statistics.lessons) > 1:
            classes = parent.classes + [own for own in self.classes if not parent.has_class(own)]
            if len(classes) <= counts.MAX_CLASSES:
                where = {label: column for column, label in enumerate(classes)}
                columns = np.array([where[label] for label in self.classes], np.int64)
                return classes, Scorer(s, parent.statistics, columns, True)
        return self.classes, Scorer(s, s, _ALONE, False)

    def _kernel(self, parent: protocol.Model | None, size: Size) -> tuple[list[str], Kernel]:
        classes, scorer = self._scorer(parent)
        scratch = shared_scratch(len(classes), *size)
        return classes, partial(steps.run, scorer, scratch, junk_in(classes))

    def _weigh(self, words: Words, parent: protocol.Model | None) -> Weighed | None:
        classes, scorer = self._scorer(parent)
        return weigh(scorer, classes, words) if np.count_nonzero(scorer.base.lessons) > 1 else None

    def _weights(self, contributions: Sequence[bytes]) -> tuple[Floats, Ints]:
        whole = np.array(contributions, f"S{CONTRIBUTION.itemsize}")  # which pads the empty ones
        words = whole.view(np.int64)
        return (words[AMOUNT::2] % SUSPECT).astype(float), words[WHEN::2]

    def _subtract(self, words: Words, fields: Ints, label: int, contribution: list[int]) -> None:
        s, when, amount = self.statistics, contribution[WHEN], contribution[AMOUNT]
        if when or self.spec.version < 3:
            numbers.unlearn(s.numbers, words, fields, label)
        lessons.unlearn(s, shared_scratch(1, *Size.of(words)), words, fields, label, when, amount)
        if s.shelf.used[0] and len(slots := shelf.slots_with(s.shelf, shelf.WHEN, when)):
            shelf.remove(s.shelf, slots)

    def _make_room(self, words: Words) -> None:
        """For a good part of its tokens. If that is too little, the kernel stops again."""
        super()._make_room(words)
        s, classes = self.statistics, len(self.classes)
        self.statistics = s._replace(
            counts=counts.with_room(s.counts, len(words) // 2 + 1, len(words) // 4 + 4 * classes),
            copies=counts.with_room(s.copies, 2, counts.most_cells(s.copies, 2, classes)),
            shelf=shelf.with_room(s.shelf),
        )

    def _input_for(self, field: Field, slot: int, width: int) -> int:
        if self.spec.version > 2 and field.kind not in (TEXT, TAGS):
            grown, space = shelf.with_field(self.statistics.shelf, slot, width)
            if space != shelf.NOWHERE and grown.inputs[space] == shelf.NOWHERE:
                grown.inputs[space] = self._inputs.add_space(
                    None if space == shelf.TABLE else field
                )
            self.statistics = self.statistics._replace(shelf=grown)
        return self._inputs.add_field(field)

    def _move_class(self, label: int, heir: int | None) -> None:
        self.statistics = by_class.moved(self.statistics, label, heir)

    def _grow_classes(self, extra: int) -> None:
        self._lengthen(extra, *by_class.ARRAYS)
        self.statistics = by_class.fitted(self.statistics)

    def _grow_fields(self, token_slots: int, number_slots: int) -> None:
        self._lengthen(number_slots - len(self.statistics.clocks), "clocks")
        self._grow_combiner()

    def _grow_combiner(self) -> None:
        s, old = self.statistics, len(self.statistics.weights)
        if new := self._inputs.first_weights[old:]:
            variances = np.array(self._inputs.first_variances)
            covariance = np.diag(variances)
            covariance[:old, :old] = s.covariance
            self.statistics = s._replace(
                weights=np.append(s.weights, new),
                covariance=covariance,
                first_variances=variances,
            )

    def _check(self) -> None:
        s = self.statistics
        check_table(s.counts, len(self.classes))
        check_table(s.copies, len(self.classes))
        counted = (
            s.clocks,
            s.history,
            s.class_weights,
            s.class_tokens,
            s.class_counts,
            s.mislabelled,
            s.overlaps,
        )
        require(all(array.min(initial=0) >= 0 for array in counted), "a count is below 0")
        require(s.clocks.max(initial=0) <= s.history[CLOCK], "the clocks")
        pinned = s.pinned[copies.LABEL]
        require(
            0 <= pinned.min(initial=0) <= pinned.max(initial=0) < max(len(self.classes), 1),
            "the pins",
        )
        require(0 <= s.sources.totals[sources.USED] <= len(s.sources.table), "the sources")
        require(len(s.sources.table) <= sources.MOST_SOURCES, "the sources")
