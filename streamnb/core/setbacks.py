"""Classes whose verdicts have lately been wrong more often than their certainty says.

The error curve holds for all verdicts together. But when a class changes its meaning, or a new
class looks like it, its verdicts go wrong while the others stay right. Its unsure verdicts show
that long before its audits do. So each class gets a *setback*: the log odds that are taken off its
verdicts before they are held against the threshold.
"""

import numpy as np

from streamnb.core.error_curve import Column, Floats, error_chance

_HALF_LIFE = 5  # labelled verdicts of the class
_PRIOR_WEIGHT = 0.1  # one over the variance of the setbacks
_BY_CHANCE = 0.7  # standard errors of a setback, which are forgiven
_FEW_LABELS, _NEWS = 10, 4  # a mistake for a class of so few labels counts so many times
_STEPS, _LONGEST_STEP = 6, 1.5  # of Newton's method, and in log odds


def setbacks_of(log_odds: Floats, predicted: Column, labels: Column) -> dict[int, float]:
    """By predicted class, for those that have one. The columns hold the newest verdict first.

    `log_odds` are each verdict's of being right, by the curve. A setback is the shift of those
    that fits the class's latest labels best.
    """
    classes, rows = np.unique(predicted, return_inverse=True)
    wrong = labels != predicted
    # The model hardly knows a new class, so more of its events will pass for the old one.
    weights = 0.5 ** (_ages(rows) / _HALF_LIFE) * np.where(wrong & _is_rare(labels), _NEWS, 1)
    shifts: Floats = np.zeros(len(classes))
    for _ in range(_STEPS):
        chances = error_chance(log_odds - shifts[rows])
        slope = np.bincount(rows, weights * (wrong - chances)) - _PRIOR_WEIGHT * shifts
        curvature = np.bincount(rows, weights * chances * (1 - chances)) + _PRIOR_WEIGHT
        shifts += np.clip(slope / curvature, -_LONGEST_STEP, _LONGEST_STEP)
    shifts -= _BY_CHANCE / np.sqrt(curvature)
    return dict(zip(classes[shifts > 0].tolist(), shifts[shifts > 0].tolist(), strict=True))


def _ages(rows: Column) -> Column:
    """For each verdict, how many newer ones its class has."""
    order = np.argsort(rows, kind="stable")
    ages = np.empty(len(rows), np.int64)
    ages[order] = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    return ages


def _is_rare(labels: Column) -> Column:
    _, rows, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return counts[rows] <= _FEW_LABELS
