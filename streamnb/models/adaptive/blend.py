"""Evidence from the mixture of an event's neighbours that comes nearest to its vector.

Ten neighbours that all say the same get ten votes, though the event may differ from them all in the
one direction that matters. In a mixture they share one part, and a neighbour that supplies what
they lack gets another. The parts are those of locally linear embedding (Roweis and Saul, 2000).
"""

from streamnb.jit import Floats, inner, signed
from streamnb.models.adaptive.nearest import COLUMN, DISTANCE, SIDE, SLOT, radius_of
from streamnb.models.adaptive.query import CODES, FOUND, Query, vector_distance
from streamnb.models.adaptive.shelf import Shelf

_RIDGE = 0.1  # in radii; it makes neighbours that are alike share their part evenly
_SCALE = 5.0  # to the size of the other rows


@inner
def blend(query: Query, search: int, shelves: tuple[Shelf, Shelf], row: Floats) -> None:
    """row = 5 * the sum of a class's parts, once `nearest.weigh` has found the classes.

    With x the event and n its neighbours, the parts a add up to 1, and minimise

        |x - sum(a * n)|**2 / the radius + 0.1 * sum(a**2)
    """
    found = query.searches[search, FOUND]
    _write_equations(query, search, shelves)
    _solve(query.equations, found)
    total = 0.0
    for at in range(found):
        total += query.equations[at, found]
    for label in range(len(row)):
        row[label] = 0.0
    for at in range(found):
        column = signed(query.neighbours[search, at, COLUMN])
        row[column] += _SCALE * query.equations[at, found] / total


@inner
def _write_equations(query: Query, search: int, shelves: tuple[Shelf, Shelf]) -> None:
    """(G + ridge) a = 1, for G = (n - x).(n' - x), which follows from the three distances."""
    about, equations = query.searches[search], query.equations
    neighbours = query.neighbours[search][: about[FOUND]]
    for first in range(len(neighbours)):
        side, slot = signed(neighbours[first, SIDE]), signed(neighbours[first, SLOT])
        codes = shelves[side].codes[about[side] - 1, slot][: about[CODES]]
        length = shelves[side].lengths[about[side] - 1, slot]
        for second in range(first + 1):
            side, slot = signed(neighbours[second, SIDE]), signed(neighbours[second, SLOT])
            kept, lengths = shelves[side].codes, shelves[side].lengths
            vector = about[side] - 1
            between = vector_distance(codes, length, kept[vector, slot], lengths[vector, slot])
            product = (neighbours[first, DISTANCE] + neighbours[second, DISTANCE] - between) / 2
            equations[first, second] = equations[second, first] = product / radius_of(neighbours)
        equations[first, first] += _RIDGE
        equations[first, len(neighbours)] = 1.0


@inner
def _solve(equations: Floats, count: int) -> None:
    """Gauss-Jordan elimination, which leaves the solution in the column `count`.

    The ridge outweighs the rounding of the distances, so no pivot comes near 0.
    """
    for pivot in range(count):
        divisor = equations[pivot, pivot]
        for column in range(pivot, count + 1):
            equations[pivot, column] /= divisor
        for row in range(count):
            factor = equations[row, pivot] if row != pivot else 0.0
            for column in range(pivot, count + 1):
                equations[row, column] -= factor * equations[pivot, column]
