"""Evidence from the nearest lessons: a kernel density for each class (John and Langley, 1995).

A bell curve for each field cannot see that a class has several clusters, or that fields matter only
together. The lessons that lie nearest to an event can.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamnb.jit import Floats, Ints, inner, signed
from streamnb.models.adaptive.query import FOUND, KEYS, NEIGHBOURS, OUT_OF_REACH, POSITION, Query
from streamnb.models.adaptive.shelf import BLOCK, HELD, LABEL, TICK, TICKS, WHEN, Keys, Shelf
from streamnb.models.intrinsics import bits_below, count_bits

# Columns of `Query.neighbours`, which come nearest first. COLUMN is that of the class.
DISTANCE, COLUMN, SIDE, SLOT, VOTE = range(5)
VOTES, CLOSEST, FRESH_VOTES, BLEND = range(4)  # a table has no BLEND: see blend.py
NEAREST_ROWS, VECTOR_ROWS = 3, 4
_SHARPNESS, _LEAST_VOTE, _HALVINGS = 3.0, 0.1, 4.0
_FAR, _NEAR = 1.2, 0.01  # in radii


@inner
def _rank(key: np.int32, block: Keys) -> int:
    return signed(count_bits(bits_below(block, 0, key)))


@inner
def _fill_block(keys: Keys, count: int) -> None:
    for position in range(count, count + -count % BLOCK):
        keys[position] = OUT_OF_REACH


@inner
def _bound(keys: Keys, count: int, least: Keys) -> int:
    """Enough keys lie below it, and few more.

    The keys are dealt out to BLOCK groups. It is the next of their minima after the NEIGHBOURS-th.
    """
    for group in range(len(least)):
        least[group] = OUT_OF_REACH
    for start in range(0, count, BLOCK):
        block = keys[start : start + BLOCK]
        for group in range(len(least)):
            least[group] = min(least[group], block[group])
    bound = signed(OUT_OF_REACH)
    for key in least:
        bound = signed(key) if _rank(key, least) == NEIGHBOURS else bound
    return bound


@inner
def _narrow(keys: Keys, count: int, near: Keys, least: Keys) -> int:
    """Copy the keys below the bound to `near`, which may be the same array. Returns how many."""
    _fill_block(keys, count)
    bound, kept = _bound(keys, count, least), signed(0)
    for start in range(0, count, BLOCK):
        hits = bits_below(keys, start, bound)
        while hits:
            at: int = trailing_zeros(hits)  # type: ignore[call-arg]
            near[kept], kept, hits = keys[start + at], kept + 1, hits ^ 1 << at
    return kept


@inner
def select(query: Query, search: int, inherited: int) -> None:
    """Write the neighbours. The first `inherited` keys are of the base's lessons.

    It sorts by counting the smaller keys, which takes no branch that depends on them.
    """
    keys, near, count = query.keys[search], query.near, query.searches[search, KEYS]
    while True:
        count, keys = _narrow(keys, count, near, query.least), near
        if count <= BLOCK:
            break
    _fill_block(near, count)
    for key in near[:count]:
        neighbour = query.neighbours[search, min(_rank(key, near), NEIGHBOURS)]
        position = key & POSITION
        side = position >= inherited
        neighbour[DISTANCE] = np.int32(key - position).view(np.float32)
        neighbour[SIDE], neighbour[SLOT] = side, position - side * inherited
    query.searches[search, FOUND] = min(count, NEIGHBOURS)


@inner
def hide_since(keys: Keys, shelf: Shelf, when: int) -> None:
    """Put the lessons that came after `when` out of reach."""
    arrivals = shelf.lessons[WHEN]
    for slot in range(shelf.used[0]):
        keys[slot] = OUT_OF_REACH if arrivals[slot] > when else keys[slot]


@inner
def radius_of(neighbours: Floats) -> float:
    return float(neighbours[len(neighbours) - 1, DISTANCE] + 1e-30)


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
