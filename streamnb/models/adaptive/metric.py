"""What the shelf learns about distance: each column's spread and weight, and what counts as far."""

import math

from streamnb.jit import Floats, inner, signed, times
from streamnb.models.adaptive.nearest import COLUMN, DISTANCE, SLOT, VOTE, radius_of
from streamnb.models.adaptive.query import COLUMNS, MOST, OWN, SCALE, VALUE, Query, difference
from streamnb.models.adaptive.shelf import (
    COMPARED,
    MEASURED,
    NOWHERE,
    REACH,
    SPREAD,
    TABLE,
    WEIGHT,
    Shelf,
)

_LEAST_STEP = 0.02  # of a spread or a reach, as a share of it
_SHARPNESS, _SETTLED = 4.0, 1000  # the second in lessons
_LIGHTEST, _HEAVIEST, _LONGEST_STEP = 0.02, 20.0, 0.5
_MIX = 0x2545F4914F6CDD1D
_UNUSUAL, MEASURED_ENOUGH = 0.05, 20


@inner
def follow_spreads(query: Query, shelf: Shelf, when: int) -> None:
    """A spread is the median difference between two unequal values, which no outlier can move.

    Each lesson is compared with one that was drawn from the shelf, and moves it a small step.
    """
    state = times(when + 1, _MIX)
    draw = times(state ^ state >> 29, _MIX) >> 32 & 0xFFFFFFFF
    for at in range(query.used[COLUMNS] if shelf.used[0] else 0):
        column = query.columns[at, OWN]
        if column == NOWHERE:
            continue
        facts = shelf.columns[:, column]
        apart = abs(query.values[at, VALUE] - shelf.values[column, draw % shelf.used[0]])
        if apart > 0:
            facts[COMPARED] += 1
            step = 1 + max(1 / math.sqrt(facts[COMPARED]), _LEAST_STEP)
            spread = facts[SPREAD] * (step if apart > facts[SPREAD] else 1 / step)
            facts[SPREAD] = spread if facts[COMPARED] > 1 else apart


@inner
def pace(lessons: int) -> float:
    """The weights move fast at first, and then settle."""
    return math.sqrt(_SETTLED / (_SETTLED + lessons))


@inner
def follow_weights(query: Query, neighbours: Floats, shelf: Shelf, label: int, rate: float) -> None:
    """A column gains weight if it puts a lesson's own class nearer than the other neighbours.

    So noise, ids and clocks fade. This is a step of neighbourhood components analysis (Goldberger
    et al., 2004) in the logarithm of each weight, which leaves their sum as it was.
    """
    total = of_class = 0.0
    for neighbour in neighbours:
        apart = (neighbour[DISTANCE] - neighbours[0, DISTANCE]) / radius_of(neighbours)
        neighbour[VOTE] = math.exp(-_SHARPNESS * apart)
        total += neighbour[VOTE]
        of_class += neighbour[VOTE] if neighbour[COLUMN] == label else 0.0
    if len(neighbours) < 3 or not 0 < of_class < total:
        return
    for neighbour in neighbours:
        neighbour[VOTE] *= 1 / total - (neighbour[COLUMN] == label) / of_class
    weights, before, after = shelf.columns[WEIGHT], 0.0, 0.0
    for at in range(query.used[COLUMNS]):
        column, entry, slope = query.columns[at, OWN], query.values[at], 0.0
        for neighbour in neighbours:
            kept = shelf.values[column, signed(neighbour[SLOT])]
            slope += neighbour[VOTE] * difference(kept, entry[VALUE], entry[SCALE], entry[MOST])
        step = math.exp(min(max(rate * slope, -_LONGEST_STEP), _LONGEST_STEP))
        before += weights[column]
        weights[column] = min(max(weights[column] * step, _LIGHTEST), _HEAVIEST)
        after += weights[column]
    for at in range(query.used[COLUMNS]):
        weights[query.columns[at, OWN]] *= before / after


@inner
def reach_step(measured: float) -> float:
    return _LEAST_STEP + 1 / math.sqrt(measured)


@inner
def follow_reach(shelf: Shelf, distance: float) -> None:
    """A table's reach is the distance within which 95% of the lessons had an earlier one."""
    facts = shelf.spaces[:, TABLE]
    facts[MEASURED] += 1
    step = reach_step(facts[MEASURED]) * ((distance > facts[REACH]) - _UNUSUAL)
    facts[REACH] = max(facts[REACH] * math.exp(step), 1e-9 * distance) if facts[REACH] else distance


@inner
def is_out_of_reach(shelf: Shelf, distance: float) -> bool:
    """A table's rare rows are ordinary, and its other evidence holds. So it gets a wide margin."""
    limit = 2 * shelf.spaces[REACH, TABLE] + 1
    return bool(shelf.spaces[MEASURED, TABLE] >= MEASURED_ENOUGH and distance > limit)
