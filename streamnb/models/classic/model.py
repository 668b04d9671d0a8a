"""The classic model."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from streamnb.jit import Floats, Ints, Words
from streamnb.log.spec import ModelSpec
from streamnb.models import numbers, protocol
from streamnb.models.base import Base, Kernel, Size
from streamnb.models.classic import evidence, lessons, steps
from streamnb.models.classic.statistics import (
    BERNOULLI,
    LEAST_ALPHA,
    VARIANTS,
    Statistics,
    new_scratch,
    shared_scratch,
)
from streamnb.models.counts import count_pages, counts_of, empty_counts, move_class
from streamnb.models.evidence import SCORE_ONLY, events_of
from streamnb.models.explanation import Weighed
from streamnb.models.stored import check_table, require
from streamnb.packing import Field


class Model(Base):
    statistics: Statistics

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.statistics = Statistics(
            **self._common(time_scales=1),
            variant=VARIANTS.index(spec.counts),
            alpha=float(max(spec.alpha, LEAST_ALPHA)),
            totals=empty_counts(),
            priors=np.zeros(0),
            vocabulary=np.zeros(0, np.int64),
            levels=np.zeros((1, 2), np.int64),
            absent=np.zeros(0),
        )

    def digest(self) -> str:
        facts = [[label, field.name, field.kind, total] for field, label, total in self.totals()]
        return str(self._digest(facts).hexdigest()[:32])

    def totals(self) -> list[tuple[Field, str, int]]:
        """By field and class, how many tokens were counted."""
        by_slot = [field for field, place in self.fields.items() if not place.width]
        rows = (row for page in count_pages(self.statistics.totals) for row in page.tolist())
        return [(by_slot[slot], self.classes[label], total) for slot, label, total in rows]

    @property
    def subtracts_exactly(self) -> bool:
        return True

    def _kernel(self, parent: protocol.Model | None, size: Size) -> tuple[list[str], Kernel]:
        scratch = shared_scratch(len(self.classes), size.fields)
        return self.classes, partial(steps.run, self.statistics, scratch)

    def _weigh(self, words: Words, parent: protocol.Model | None) -> Weighed | None:
        s = self.statistics
        if np.count_nonzero(s.lessons) < 2:
            return None
        scratch = new_scratch(len(self.classes), Size.of(words).fields)
        steps.run(s, scratch, events_of([words.tobytes()], [SCORE_ONLY], len(s.lessons)), 0)

        def trace(owner: int, tokens: Words, pair: tuple[int, int]) -> Floats:
            traced = np.zeros((len(tokens), 3))
            evidence.trace(s, scratch, owner, tokens, pair, traced)
            return traced

        rows = scratch.owners[-1]
        owners, weighed = scratch.owners[:rows].tolist(), scratch.evidence[:rows].copy()
        return Weighed(self.classes, s.lessons, owners, weighed, words[:0], trace)

    def _subtract(self, words: Words, fields: Ints, label: int, contribution: list[int]) -> None:
        numbers.unlearn(self.statistics.numbers, words, fields, label)
        if self.statistics.variant == BERNOULLI:  # a count that falls may make a new level
            self.statistics = lessons.with_room(self.statistics, len(words), 0)
        scratch = shared_scratch(len(self.classes), Size().fields)
        lessons.update(self.statistics, words, fields, label, -1, scratch)

    def _make_room(self, words: Words) -> None:
        super()._make_room(words)
        self.statistics = lessons.with_room(self.statistics, len(words), Size.of(words).fields)

    def _move_class(self, label: int, heir: int | None) -> None:
        s, by_class = self.statistics, np.zeros(len(self.classes), np.int64)
        rows = counts_of(s.counts, label)
        s = s._replace(totals=move_class(s.totals, len(self.classes), label, heir))
        self.statistics = s = lessons.with_room(s, len(rows), 0)
        if heir is not None:
            lessons.count_all(s, rows, heir, 1, by_class)
            lessons.sum_absent(s, heir)
        lessons.count_all(s, rows, label, -1, by_class)
        lessons.sum_absent(s, label)

    def _grow_classes(self, extra: int) -> None:
        self._lengthen(extra, "absent")
        fixed = self.spec.priors
        others = sum(name not in fixed for name in self.classes)
        share = max(1 - sum(fixed.values()), 0) / max(others, 1) if fixed else -1.0
        priors = np.array([fixed.get(name, share) for name in self.classes], float)
        self.statistics = self.statistics._replace(priors=priors)

    def _grow_fields(self, token_slots: int, number_slots: int) -> None:
        self._lengthen(token_slots - len(self.statistics.vocabulary), "vocabulary")

    def _prior_shares(self) -> Mapping[str, float]:
        fixed = dict(zip(self.classes, self.statistics.priors.tolist(), strict=True))
        return {c: fixed[c] if self.spec.priors else n for c, n in self.class_lessons().items()}

    def _check(self) -> None:
        s = self.statistics
        check_table(s.counts, len(self.classes), notes=len(s.vocabulary))
        check_table(s.totals, len(self.classes))
        slots = (page[:, 0].max(initial=-1) for page in count_pages(s.totals))
        require(max(slots) < len(s.vocabulary), "the totals")
        require(0 <= s.levels[0, 0] < len(s.levels), "the levels")
