"""The combiner's inputs: which evidence each one weighs, its name, and where its weight starts."""

from collections.abc import Iterator, Mapping

from streamnb.models.adaptive.statistics import MAX_INPUTS
from streamnb.models.adaptive.versions import (
    BIAS,
    NEAREST,
    NEAREST_VECTORS,
    PAIRS,
    PRIOR,
    Rules,
    first_weights_of,
)
from streamnb.models.fields import Place
from streamnb.packing import TEXT, Field


class Inputs:
    def __init__(self, rules: Rules) -> None:
        self.first_weights: list[float] = []
        self.first_variances: list[float] = []
        self._rules, self._parts = rules, first_weights_of(rules)
        self._latest: dict[int | str, int] = {k: self._add(k) for k in (PRIOR, PAIRS, BIAS)}
        self._spaces: list[tuple[str, int, str]] = []  # the name, first input and kind of each

    def add_field(self, field: Field) -> int:
        """Its first input. Once there are many, it shares those of the last field of its kind."""
        if len(self.first_weights) < MAX_INPUTS or field.kind not in self._latest:
            self._latest[field.kind] = self._add(field.kind)
        return self._latest[field.kind]

    def add_space(self, vector: Field | None) -> int:
        """The first input for the nearest lessons of a vector, or of the table."""
        kind = NEAREST_VECTORS if vector else NEAREST
        first = self._add(kind)
        self._spaces.append((f"{vector.name} {NEAREST}" if vector else NEAREST, first, kind))
        return first

    def named(self, fields: Mapping[Field, Place]) -> Iterator[tuple[str, int]]:
        owners: list[tuple[str, int, int | str]] = [
            (PRIOR, self._latest[PRIOR], PRIOR),
            (PRIOR, self._latest[BIAS], BIAS),
        ]
        if any(field.kind < TEXT for field in fields):
            owners.append((PAIRS, self._latest[PAIRS], PAIRS))
        owners += self._spaces
        owners += [(field.name, place.input, field.kind) for field, place in fields.items()]
        for name, first, kind in owners:
            for at, part in enumerate(self._parts[kind], first):
                yield f"{name}, {part}", at

    def _add(self, kind: int | str) -> int:
        first, weights = len(self.first_weights), self._parts[kind].values()
        is_value = isinstance(kind, int) and kind < TEXT
        self.first_weights += weights
        variance = self._rules.value_variance if is_value else self._rules.first_variance
        self.first_variances += [variance] * len(weights)
        return first
