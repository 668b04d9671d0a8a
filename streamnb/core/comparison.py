"""A model and its challenger on the same labels, each scored before it learned them."""

import math
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from streamnb.models.protocol import Run, by_name

_CHANCE = 0.05
_LEAST_PROBABILITY = 1e-15


class Side(Struct):
    errors: int = 0
    own_errors: int = 0  # where the other was right
    loss: float = 0.0


class Comparison(Struct):
    labels: int
    model: Side
    challenger: Side

    @classmethod
    def new(cls) -> "Comparison":
        return cls(0, Side(), Side())

    def add(self, labels: Sequence[str | None], model: Run, challenger: Run) -> None:
        """Rows whose label is None are not compared."""
        for row, label in enumerate(labels):
            if label is None:
                continue
            self.labels += 1
            ours = _is_wrong(self.model, model, row, label)
            theirs = _is_wrong(self.challenger, challenger, row, label)
            self.model.own_errors += ours and not theirs
            self.challenger.own_errors += theirs and not ours

    def describe(self) -> dict[str, Any]:
        """`difference` is its accuracy less the model's. `p_value` is McNemar's."""
        labels, ours, theirs = max(self.labels, 1), self.model, self.challenger
        p_value = _sign_test(ours.own_errors, theirs.own_errors)
        return {
            "labels": self.labels,
            "model_errors": ours.errors,
            "challenger_errors": theirs.errors,
            "model_log_loss": ours.loss / labels,
            "challenger_log_loss": theirs.loss / labels,
            "difference": (ours.errors - theirs.errors) / labels,
            "p_value": p_value,
            "significant": p_value < _CHANCE,
        }


def _is_wrong(side: Side, run: Run, row: int, label: str) -> bool:
    probabilities = by_name(run.classes, run.probabilities[row])
    if label in probabilities:
        side.loss -= math.log(max(probabilities[label], _LEAST_PROBABILITY))
    wrong = max(probabilities, key=probabilities.__getitem__, default=None) != label
    side.errors += wrong
    return wrong


def _sign_test(a: int, b: int) -> float:
    """The chance of so uneven a split of fair coins. Exact for few, else by the normal curve."""
    n, fewer = a + b, min(a, b)
    if n > 200:
        return math.erfc(max(n - 2 * fewer - 1, 0) / math.sqrt(2 * n))
    return min(2 * sum(math.comb(n, k) for k in range(fewer + 1)) / (1 << n), 1.0)
