"""Whether a vector lies too far from the lessons of the class that it is taken for.

Classes differ in breadth. Questions of general knowledge lie far from each other, and those about
exchange rates close together. One limit for both would turn away the first, and let strangers into
the second. So a *gap*, the distance to a class's nearest lesson, is held against that class's usual
one. The *reach* is how many times the usual gap is still familiar.
"""

import math

from streamnb.jit import Floats, inner
from streamnb.models.adaptive.metric import MEASURED_ENOUGH, reach_step
from streamnb.models.adaptive.nearest import COLUMN, DISTANCE, radius_of
from streamnb.models.adaptive.shelf import GAP, LABEL, MEASURED, REACH, TICK, TICKS, Shelf

_LATEST = 50  # lessons of each class, because gaps shrink as the shelf fills
_FIRST_REACH, _UNUSUAL = 1.4, 0.03


@inner
def gap_to(neighbours: Floats, column: int, otherwise: float) -> float:
    for neighbour in neighbours:
        if neighbour[COLUMN] == column:
            return float(neighbour[DISTANCE])
    return otherwise


@inner
def _usual_gap(shelf: Shelf, space: int, label: int) -> float:
    """sum(gap**2) / sum(gap) over the class's latest lessons, which copies cannot pull down.

    A class may have few, so that of all classes counts as one more lesson, in a geometric mean.
    """
    lessons, lengths = shelf.lessons, shelf.lengths[space - 1]
    squares = gaps = count = all_squares = all_gaps = 0.0
    for slot in range(shelf.used[0]):
        gap, of_class = float(lengths[slot, GAP]), lessons[LABEL, slot]
        if gap > 0 and shelf.by_class[TICKS, of_class] - lessons[TICK, slot] < _LATEST:
            all_squares, all_gaps = all_squares + gap * gap, all_gaps + gap
            if of_class == label:
                squares, gaps, count = squares + gap * gap, gaps + gap, count + 1
    of_all = all_squares / all_gaps if all_gaps else 0.0
    return of_all * math.pow(squares / gaps / of_all, count / (count + 1)) if count else of_all


@inner
def follow_reach(shelf: Shelf, space: int, neighbours: Floats, label: int) -> None:
    """For a lesson that the model got right. The reach holds 97% of those, and is at least 1."""
    facts = shelf.spaces[:, space]
    facts[REACH] = facts[REACH] or _FIRST_REACH
    facts[MEASURED] += 1
    step = reach_step(facts[MEASURED]) * (_is_beyond(shelf, space, neighbours, label) - _UNUSUAL)
    facts[REACH] = max(facts[REACH] * math.exp(step), 1.0)


@inner
def is_out_of_reach(shelf: Shelf, space: int, neighbours: Floats, column: int) -> bool:
    is_measured = shelf.spaces[MEASURED, space] >= MEASURED_ENOUGH
    return bool(is_measured and _is_beyond(shelf, space, neighbours, column))


@inner
def _is_beyond(shelf: Shelf, space: int, neighbours: Floats, column: int) -> bool:
    """A class without a neighbour is at least as far as the last one."""
    gap = gap_to(neighbours, column, radius_of(neighbours))
    return bool(gap > shelf.spaces[REACH, space] * _usual_gap(shelf, space, column))
