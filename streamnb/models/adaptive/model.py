"""The adaptive model."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import Floats, Ints, Words
from streamnb.log.spec import ModelSpec
from streamnb.models import counts, protocol
from streamnb.models.adaptive import evidence, lessons, steps
from streamnb.models.adaptive.evidence import BIAS_INPUT, PAIR_INPUT, Scorer
from streamnb.models.adaptive.lessons import AMOUNT, SUSPECT, WHEN
from streamnb.models.adaptive.statistics import (
    CLOCK,
    MAX_INPUTS,
    OWNER,
    RULES,
    SCALES,
    Statistics,
    new_scratch,
    shared_scratch,
)
from streamnb.models.adaptive.values import catch_up
from streamnb.models.base import CONTRIBUTION, Base, Size, Steps, move_column
from streamnb.models.digest import checksum
from streamnb.models.evidence import CORRECTED, SCORE_ONLY, batch_of
from streamnb.models.explanation import Weighed
from streamnb.models.stored import check_table, require
from streamnb.packing import CATEGORY, NUMBER, TAGS, TEXT, VECTOR, Field

# The combiner's inputs with their first weights: those of a field of each kind, and of no field.
PRIOR, PAIRS, BIAS = "(prior)", "(value pairs)", "(bias)"
_SINCE_1: dict[int | str, dict[str, float]] = {
    PRIOR: {"for ever": 0.3, "200 lessons": 0.0, "10 lessons": 0.0},
    PAIRS: {"shared": 0.15, "exclusive": 0.15},
    BIAS: {},
    NUMBER: {"for ever": 0.3, "200 lessons": 0.0, "10 lessons": 0.0},
    CATEGORY: {"shared": 0.5, "exclusive": 0.5},
    TAGS: {"shared": 0.5, "exclusive": 0.5},
    TEXT: {"shared": 0.5, "exclusive": 0.7},
    VECTOR: {"direction": 0.4, "distance": 0.3},
}
INPUTS: dict[int, dict[int | str, dict[str, float]]] = {
    1: _SINCE_1,
    2: _SINCE_1
    | {
        PRIOR: _SINCE_1[PRIOR] | {"for ever": 0.15},
        BIAS: {"first class": 0.0},
        TEXT: {"shared": 0.75, "exclusive": 0.55},
    },
}
JUNK = "spam"  # the class whose verdict loses a message
_BY_CLASS = "class_weights", "class_tokens", "class_counts", "mislabelled", "overlaps"
_ALONE = np.zeros(0, np.int64)


class Model(Base):
    statistics: Statistics

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._inputs = INPUTS[spec.version]
        self._first_weights = [
            w for own in (PRIOR, PAIRS, BIAS) for w in self._inputs[own].values()
        ]
        self._last_input: dict[int, int] = {}  # by kind of field
        self.statistics = Statistics(
            **self._common(SCALES),
            rules=RULES[spec.version],
            clocks=np.zeros(0, np.int64),
            history=np.zeros(4, np.int64),
            class_weights=np.zeros(0, np.int64),
            class_tokens=np.zeros(0, np.int64),
            class_counts=np.zeros((SCALES, 0)),
            weights=np.zeros(0),
            covariance=np.zeros((0, 0)),
            mislabelled=np.zeros((2, 0)),
            surprise=np.zeros(1),
            copies=counts.empty_counts(),
            overlaps=np.zeros(0, np.int64),
        )
        self._grow_combiner()

    @property
    def needs_mixing(self) -> bool:
        return self.spec.version > 1 and not self.spec.window and self.spec.parent is None

    def is_suspect(self, contribution: bytes) -> bool:
        return bool(int.from_bytes(contribution[8 * AMOUNT :], "little") & SUSPECT)

    def summary(self) -> dict[str, Any]:
        weights, first = self.statistics.weights.tolist(), self._first_weights
        moved = {name: weights[at] for name, at in self._named_inputs() if weights[at] != first[at]}
        return super().summary() | {"weights": moved}

    def describe(self) -> dict[str, Any]:
        weights = self.statistics.weights.tolist()
        return super().describe() | {"weights": {n: weights[at] for n, at in self._named_inputs()}}

    def digest(self) -> str:
        """It depends on the order of the lessons, as the model does."""
        s = self.statistics
        whole = self._digest([])
        since_2 = [s.numbers.moments[: s.numbers.used[0]], s.clocks, s.mislabelled, s.surprise]
        since_2 += [s.overlaps, np.array([checksum(s.copies, self.classes)], np.uint64)]
        for arrays in (
            [s.history, s.class_weights, s.class_counts],
            self._dense_moments() if self.spec.version == 1 else since_2,
            [s.weights, s.covariance],
        ):
            for array in arrays:
                whole.update(array)
        return str(whole.hexdigest()[:32])

    def dump(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        facts, arrays = super().dump()
        if self.spec.version == 1:  # whose scoring lets these catch up
            arrays |= {name: arrays[name].copy() for name in ("clocks", "numbers.moments")}
        return facts, arrays

    def _dense_moments(self) -> Iterator[Floats]:
        """As version 1 was first kept, and so hashed: by slot, with spare slots at the end."""
        s, slots = self.statistics, 0
        while slots < len(s.clocks):
            slots = (slots + 1) * 5 // 4
        places = np.zeros(len(self.classes), np.int64)
        for slot in range(slots):
            dense = np.zeros((SCALES, len(self.classes), 3))
            if counts.gather(s.numbers.places, slot, places):
                catch_up(s, slot)
                dense[:, places > 0] = s.numbers.moments[places[places > 0] - 1].swapaxes(0, 1)
            yield dense

    def _named_inputs(self) -> Iterator[tuple[str, int]]:
        owners: list[tuple[str, int, int | str]] = [(PRIOR, 0, PRIOR), (PRIOR, BIAS_INPUT, BIAS)]
        if any(field.kind < TEXT for field in self.fields):
            owners.append((PAIRS, PAIR_INPUT, PAIRS))
        owners += [(field.name, place.input, field.kind) for field, place in self.fields.items()]
        for name, first, kind in owners:
            for at, part in enumerate(self._inputs[kind], first):
                yield f"{name}, {part}", at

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

    def _kernel(self, parent: protocol.Model | None, size: Size) -> tuple[list[str], Steps]:
        classes, scorer = self._scorer(parent)
        junk = classes.index(JUNK) if JUNK in classes else -1
        return classes, partial(steps.run, scorer, shared_scratch(len(classes), *size), junk)

    def _weigh(self, words: Words, parent: protocol.Model | None) -> Weighed | None:
        classes, scorer = self._scorer(parent)
        if np.count_nonzero(scorer.base.lessons) < 2:
            return None
        scratch = new_scratch(len(classes), *Size.of(words))
        steps.run(
            scorer, scratch, -1, batch_of([words.tobytes()], [SCORE_ONLY], None, len(classes)), 0
        )
        rows, pairs = scratch.used.tolist()
        rows += scratch.rows[rows, OWNER].item() == CORRECTED
        owners = scratch.rows[:rows, OWNER].tolist()

        def trace(owner: int, tokens: Words, pair: tuple[int, int]) -> Floats:
            traced = np.zeros((len(tokens), 3))
            evidence.trace(scorer, scratch, owners.index(owner), tokens, pair, traced)
            return traced

        weighed = scratch.weights[:rows, None] * scratch.evidence[:rows]
        return Weighed(classes, scratch.lessons, owners, weighed, scratch.pairs[:pairs], trace)

    def _weights(self, contributions: Sequence[bytes]) -> Floats:
        whole = np.array(contributions, f"S{CONTRIBUTION.itemsize}")  # which pads the empty ones
        return (whole.view(np.int64)[AMOUNT::2] % SUSPECT).astype(float)

    def _subtract(self, words: Words, fields: Ints, label: int, contribution: list[int]) -> None:
        scratch = shared_scratch(1, *Size.of(words))
        when, amount = contribution[WHEN], contribution[AMOUNT]
        lessons.unlearn(self.statistics, scratch, words, fields, label, when, amount)

    def _make_room(self, words: Words) -> None:
        """For a good part of its tokens. If that is too little, the kernel stops again."""
        super()._make_room(words)
        s, classes = self.statistics, len(self.classes)
        self.statistics = s._replace(
            counts=counts.with_room(s.counts, len(words) // 2 + 1, len(words) // 4 + 4 * classes),
            copies=counts.with_room(s.copies, 2, counts.most_cells(s.copies, 2, classes)),
        )

    def _input_for(self, field: Field) -> int:
        if len(self._first_weights) < MAX_INPUTS or field.kind not in self._last_input:
            self._last_input[field.kind] = len(self._first_weights)
            self._first_weights += self._inputs[field.kind].values()
        return self._last_input[field.kind]

    def _move_class(self, label: int, heir: int | None) -> None:
        s, classes = self.statistics, len(self.classes)
        for name in _BY_CLASS:
            move_column(getattr(s, name), label, heir)
        self.statistics = s._replace(
            counts=counts.move_class(s.counts, classes, label, heir),
            copies=counts.move_class(s.copies, classes, label, heir),
        )

    def _grow_classes(self, extra: int) -> None:
        self._lengthen(extra, *_BY_CLASS)

    def _grow_fields(self, token_slots: int, number_slots: int) -> None:
        self._lengthen(number_slots - len(self.statistics.clocks), "clocks")
        self._grow_combiner()

    def _grow_combiner(self) -> None:
        s, old = self.statistics, len(self.statistics.weights)
        if new := self._first_weights[old:]:
            covariance = s.rules.first_variance * np.eye(old + len(new))
            covariance[:old, :old] = s.covariance
            self.statistics = s._replace(weights=np.append(s.weights, new), covariance=covariance)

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
