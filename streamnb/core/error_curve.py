"""From labelled verdicts to the share of errors that each threshold would let through.

Errors among sure verdicts are too rare to count quickly. So the chance of an error is fitted as a
logistic curve over a verdict's certainty, where the many labels of unsure verdicts help, and is
then held against the errors that were really found above each threshold.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Column = NDArray[Any]

_LOG_ODDS = np.r_[-1:8:0.125, 8:16:0.5, 16:37:2]
THRESHOLDS: list[float] = [0.0, *(1 / (1 + np.exp(-_LOG_ODDS[1:]))).tolist()]
"""The certainties at which a threshold may lie. A verdict's *step* is the last that it reaches."""

_LEAST_LABELS = 60  # independent ones, before any threshold is trusted
_SPARE_ERRORS = 0.5  # added above each threshold, so that a few lucky verdicts prove nothing
_HALF_LIFE = 600  # labels, at most
_FIRST_HALF_LIFE, _AGEING = 100, 0.4  # and what each label adds to it
_MARGIN = 0.6  # standard errors of the fit, on the safe side
_FOUND_ERRORS = 30  # with so many expected, the errors that were found count as much as the fit
_PROOF = 1.2  # standard errors by which the errors that were found overrule the fit
_CHANGE = 4.5  # standard errors by which the latest errors must exceed the fit
_BLOCK, _LEAST_BLOCKS = 50, 6  # the first in labels
_LUCK = 0.5  # about half a standard error, by which few blocks may vary without any burst

# The curve's inputs at each step. Extreme log odds say less than their size, and are damped.
_INPUTS = np.stack([np.ones(len(_LOG_ODDS)), 8 * np.arcsinh(_LOG_ODDS / 8)], axis=1)
_PRIOR, _PRIOR_WEIGHT = np.array([0, 0.5]), np.diag([0.1, 1.0])


class Curve(NamedTuple):
    error_rates: list[float]  # of all verdicts from each step up; infinite where it is not known
    log_odds: list[float]  # of being right at each step, as fitted; empty if that is not known
    labels: int  # that it rests on
    needed: int  # labels; more where errors come in bursts
    changed: bool  # whether older labels were left out, because errors have risen since


def error_curve(steps: Column, wrong: Column, weights: Column) -> Curve:
    """The columns hold the newest verdict first. Each stands for `weights` verdicts of its kind."""
    count, burstiness = _since_last_change(steps, wrong)
    changed, needed = count < len(steps), round(min(_LEAST_LABELS * burstiness**2, _HALF_LIFE))
    if count < needed:
        return Curve([np.inf] * len(THRESHOLDS), [], count, needed, changed)
    steps, freshness = steps[:count], _freshness(count)
    labels, errors = _by_step(steps, freshness), _by_step(steps, freshness * wrong[:count])
    verdicts = _by_step(steps, freshness * weights[:count])
    log_odds, uncertainty = _fit(labels, errors)
    expected = labels * error_chance(log_odds)
    misfit = (_from_top(errors) + _FOUND_ERRORS) / (_from_top(expected) + _FOUND_ERRORS)
    cautious = verdicts * error_chance(log_odds - _MARGIN * burstiness * uncertainty)
    errors_above = np.sqrt(burstiness) * misfit * _from_top(cautious) + _SPARE_ERRORS * burstiness
    found = freshness * weights[:count] * wrong[:count]
    doubt = np.sqrt(_from_top(_by_step(steps, found**2)))
    errors_above = np.maximum(errors_above, _from_top(_by_step(steps, found)) - _PROOF * doubt)
    rates = errors_above / np.maximum(_from_top(verdicts), 1e-9)
    return Curve(rates.tolist(), log_odds.tolist(), count, needed, changed)


def _freshness(count: int) -> Floats:
    """The weight of each label. A model that is young, or relearning, soon outgrows its errors."""
    half_life = min(_FIRST_HALF_LIFE + _AGEING * count, _HALF_LIFE)
    return 0.5 ** (np.arange(count) / half_life)


def _since_last_change(steps: Column, wrong: Column) -> tuple[int, float]:
    """How many verdicts have come since errors last rose, and the burstiness of the errors.

    A change is where the newer verdicts' errors lie farthest above a fit to all of them.
    """
    count = len(steps)
    if count < _LEAST_LABELS:
        return count, 1.0
    log_odds, _ = _fit(_by_step(steps, np.ones(count)), _by_step(steps, wrong))
    chances = error_chance(log_odds)[steps]
    excess, variance = np.cumsum(wrong - chances), np.cumsum(chances * (1 - chances))
    burstiness = _burstiness(excess, variance)
    # The fit has seen both sides. The 1 keeps a few rare errors from counting as a change.
    spread = np.sqrt(burstiness * variance * (1 - variance / variance[-1]) + 1)
    last = int(np.argmax(excess / spread))
    return (last + 1 if excess[last] > _CHANGE * spread[last] else count), burstiness


def _burstiness(excess: Floats, variance: Floats) -> float:
    """How many times more the errors vary from block to block than independent ones would.

    It goes by the median difference of neighbours, which a single change hardly moves. A block
    starts at every label, or the result would leap as new labels shift the blocks' borders.
    """
    blocks = len(excess) / _BLOCK
    if blocks <= _LEAST_BLOCKS:
        return 1.0
    surplus = _over_block(excess) / np.sqrt(_over_block(variance) + 0.1)
    median = float(np.median(np.abs(_over_block(surplus))))
    by_chance = 0.954 * (1 + _LUCK / math.sqrt(blocks - 2))  # 0.954 for endless normal values
    return max(median / by_chance, 1.0) ** 2


def _over_block(values: Floats) -> Floats:
    """How much each value changes until one block later."""
    return values[_BLOCK:] - values[:-_BLOCK]


def _fit(labels: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Logistic regression by Newton's method: each step's log odds of being right, and their
    standard error."""
    coefficients = np.zeros(2)
    for _ in range(20):
        chances = error_chance(_INPUTS @ coefficients)
        curvature = _INPUTS.T * (labels * chances * (1 - chances)) @ _INPUTS + _PRIOR_WEIGHT
        slope = _INPUTS.T @ (labels * chances - errors) - _PRIOR_WEIGHT @ (coefficients - _PRIOR)
        covariance = np.linalg.inv(curvature)
        move = covariance @ slope
        coefficients += move
        if np.abs(move).max() < 0.01:
            break
    return _INPUTS @ coefficients, np.sqrt((_INPUTS @ covariance * _INPUTS).sum(axis=1))


def error_chance(log_odds: Floats) -> Floats:
    odds: Floats = np.exp(log_odds.clip(-30, 30))
    return 1 / (1 + odds)


def _by_step(steps: Column, values: Column) -> Column:
    return np.bincount(steps, values, len(THRESHOLDS))


def _from_top(by_step: Floats) -> Floats:
    return np.cumsum(by_step[::-1])[::-1]
