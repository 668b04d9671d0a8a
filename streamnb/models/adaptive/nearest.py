"""Evidence from the nearest lessons: a kernel density for each class (John and Langley, 1995).

A bell curve for each field cannot see that a class has several clusters, or that fields matter only
together. The lessons that lie nearest to an event can.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamnb.jit import Floats, Ints, inner, signed
from streamnb.models.adaptive.query import FOUND, NEIGHBOURS, Query
from streamnb.models.adaptive.shelf import BLOCK, HELD, LABEL, TICK, TICKS, WHEN, Shelf, Singles

# Columns of `Query.neighbours`, which come nearest first. COLUMN is that of the class.
DISTANCE, COLUMN, SIDE, SLOT, VOTE = range(5)
VOTES, CLOSEST, FRESH_VOTES = range(3)
NEAREST_ROWS = 3
_SHARPNESS, _LEAST_VOTE, _HALVINGS = 3.0, 0.1, 4.0
_FAR, _NEAR = 1.2, 0.01  # in radii


@inner
def _bound(distances: Singles, least: Singles) -> np.float32:
    """A distance within which there are enough lessons, and few more.

    The slots are dealt out to BLOCK groups. This is the NEIGHBOURS-th smallest of their minima.
    """
    for group in range(len(least)):
        least[group] = np.inf
    for start in range(0, len(distances), BLOCK):
        block = distances[start : start + BLOCK]
        for group in range(len(least)):
            least[group] = block[group] if block[group] < least[group] else least[group]
    bound = np.float32(np.inf)
    for candidate in least:
        within = np.int32(0)
        for group in range(len(least)):
            within = np.int32(within + (least[group] <= candidate))
        bound = candidate if (within >= NEIGHBOURS) & (candidate < bound) else bound
    return bound


@inner
def _insert(neighbours: Floats, found: int, distance: float, side: int, slot: int) -> None:
    at = min(found, NEIGHBOURS - 1)
    while at > 0 and neighbours[at - 1, DISTANCE] > distance:
        for part in (DISTANCE, SIDE, SLOT):
            neighbours[at, part] = neighbours[at - 1, part]
        at -= 1
    neighbours[at, DISTANCE], neighbours[at, SIDE], neighbours[at, SLOT] = distance, side, slot


@inner
def select(query: Query, search: int, used: int, side: int) -> None:
    """Add the nearest of one side's lessons, whose distances are measured, to the neighbours."""
    distances, neighbours = (
        query.distances[search][: used + -used % BLOCK],
        query.neighbours[search],
    )
    found, limit = query.searches[search, FOUND], _bound(distances, query.least)
    # Only what is below the limit gets in, so that many lessons at one distance cost nothing.
    limit = np.float32(limit * np.float32(1.000001) + np.float32(1e-37))
    if found == NEIGHBOURS:
        limit = min(limit, np.float32(neighbours[-1, DISTANCE]))
    for start in range(0, len(distances), BLOCK):
        block, hits = distances[start : start + BLOCK], signed(0)
        for at in range(len(block)):
            hits |= signed(block[at] < limit) << at
        while hits:
            at = trailing_zeros(hits)  # type: ignore[call-arg]
            hits ^= 1 << at
            if block[at] < limit:
                _insert(neighbours, found, block[at], side, start + at)
                found = min(found + 1, NEIGHBOURS)
                if found == NEIGHBOURS:
                    limit = np.float32(neighbours[-1, DISTANCE])
    query.searches[search, FOUND] = found


@inner
def hide_since(distances: Singles, shelf: Shelf, when: int) -> None:
    """Put the lessons that came after `when` out of reach."""
    arrivals, infinity = shelf.lessons[WHEN], np.float32(np.inf)
    for slot in range(shelf.used[0]):
        distances[slot] = infinity if arrivals[slot] > when else distances[slot]


@inner
def radius_of(neighbours: Floats) -> float:
    return float(neighbours[-1, DISTANCE] + 1e-30)


@inner
def weigh(neighbours: Floats, shelves: tuple[Shelf, Shelf], columns: Ints, rows: Floats) -> None:
    """With d a neighbour's distance over the farthest one's, and sums over a class's neighbours:

    rows[VOTES] = log(1 + sum(exp(-3d)) / 0.1)
    rows[CLOSEST] = -2 log((the least d + 0.01) / 1.21)
    rows[FRESH_VOTES] is as VOTES, with each vote halved for each quarter of its age

    A class without a neighbour gets 0. `columns` are those of a layer's classes.
    """
    for row in range(NEAREST_ROWS):
        for label in range(rows.shape[1]):
            rows[row, label] = 0.0
    for neighbour in neighbours:
        side, slot = signed(neighbour[SIDE]), signed(neighbour[SLOT])
        lessons, by_class = shelves[side].lessons, shelves[side].by_class
        label, apart = lessons[LABEL, slot], neighbour[DISTANCE] / radius_of(neighbours)
        age = max(by_class[TICKS, label] - lessons[TICK, slot], 0) / by_class[HELD, label]
        column, vote = columns[label] if side else label, math.exp(-_SHARPNESS * apart)
        if rows[VOTES, column] == 0:
            rows[CLOSEST, column] = -2 * math.log((apart + _NEAR) / (_FAR + _NEAR))
        rows[VOTES, column] += vote
        rows[FRESH_VOTES, column] += vote * math.exp(-_HALVINGS * math.log(2.0) * age)
        neighbour[COLUMN], neighbour[VOTE] = column, vote
    for label in range(rows.shape[1]):
        if rows[VOTES, label] > 0:
            for row in (VOTES, FRESH_VOTES):
                rows[row, label] = math.log(1 + rows[row, label] / _LEAST_VOTE)
