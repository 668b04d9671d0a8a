"""An event in the form that the shelf keeps, and its distances to the lessons there.

Each lesson's distance is summed by itself, field after field. So the loops can use vector
instructions, of any length, and still give the same bits.

A lesson's *key* is its distance as the bits of a float, with its position in place of the last 14.
So keys are distinct, sort as their distances do, and keep those to within 0.2%.
"""

from typing import NamedTuple

import numpy as np

from streamnb.jit import Floats, Ints, Words, inner, signed, times
from streamnb.models.adaptive.shelf import (
    BLOCK,
    MOST_CODES,
    MOST_COLUMNS,
    MOST_SLOTS,
    NOWHERE,
    SHORT_VECTOR,
    SPACES,
    SPREAD,
    SQUARE,
    STEP,
    TABLE,
    WEIGHT,
    Codes,
    Keys,
    Shelf,
    Singles,
)
from streamnb.models.fields import KIND, SLOT, START, UNKNOWN, WIDTH, number_of
from streamnb.packing import CATEGORY, TAGS, TEXT

NEIGHBOURS = 24
BASE, OWN = range(2)  # the two sides: a layer's parent and the layer, or twice a model alone
CODES, KEYS, FOUND, ROW = range(2, 6)  # columns of `searches`, after each side's space
VALUE, SCALE, FACTOR, MOST = range(4)  # columns of `values`
COLUMNS, SEARCHES = range(2)  # in `used`
POSITION = 2 * MOST_SLOTS - 1  # the bits of a key
OUT_OF_REACH = 0x7F800000  # the keys from here on: the bits of infinity
_FARTHEST_NUMBER, _UNEQUAL, _MISSING = 3.0, 1.5, np.float32(1.0)  # in spreads
_LARGEST = 1e15  # so that squares fit single precision
_MIX = 0x2545F4914F6CDD1D


class Query(NamedTuple):
    """Working space. An event makes one *search* for each space in which it has something."""

    used: Ints  # (2)
    searches: Ints  # (SPACES, 6): each side's space; how many CODES, KEYS, neighbours FOUND; ROW
    columns: Ints  # (MOST_COLUMNS, 2): where each of the event's values is on each side
    values: Singles  # (MOST_COLUMNS, 4)
    codes: Codes  # (SPACES, MOST_CODES), by search
    lengths: Singles  # (SPACES, 2)
    folded: Floats  # (MOST_CODES)
    keys: Keys  # (SPACES, 2 * MOST_SLOTS) of the base's lessons, and then of the layer's
    near: Keys  # (2 * MOST_SLOTS) and
    least: Keys  # (BLOCK): see nearest.py
    neighbours: Floats  # (SPACES, NEIGHBOURS + 1, 5): see nearest.py. The last takes the rest.
    equations: Floats  # (NEIGHBOURS, NEIGHBOURS + 1): see blend.py


def new_query() -> Query:
    return Query(
        used=np.zeros(2, np.int64),
        searches=np.zeros((SPACES, 6), np.int64),
        columns=np.zeros((MOST_COLUMNS, 2), np.int64),
        values=np.zeros((MOST_COLUMNS, 4), np.float32),
        codes=np.zeros((SPACES, MOST_CODES), np.int8),
        lengths=np.zeros((SPACES, 2), np.float32),
        folded=np.zeros(MOST_CODES),
        keys=np.empty((SPACES, 2 * MOST_SLOTS), np.int32),
        near=np.empty(2 * MOST_SLOTS, np.int32),
        least=np.zeros(BLOCK, np.int32),
        neighbours=np.zeros((SPACES, NEIGHBOURS + 1, 5)),
        equations=np.zeros((NEIGHBOURS, NEIGHBOURS + 1)),
    )


@inner
def _home(shelf: Shelf, field: Ints) -> int:
    if field[SLOT] == UNKNOWN or field[SLOT] >= shelf.homes.shape[1]:
        return signed(NOWHERE)
    return signed(shelf.homes[min(field[WIDTH], 1), field[SLOT]])


@inner
def _new_search(query: Query, base_space: int, own_space: int, codes: int) -> None:
    search = query.searches[query.used[SEARCHES]]
    search[BASE], search[OWN], search[CODES], search[FOUND] = base_space, own_space, codes, 0
    query.used[SEARCHES] += 1


@inner
def _add_column(query: Query, facts: Floats, value: float, is_category: bool) -> None:
    """`facts` are those of the column, on the side that says how to measure it."""
    entry = query.values[query.used[COLUMNS]]
    entry[VALUE], entry[FACTOR] = min(max(value, -_LARGEST), _LARGEST), facts[WEIGHT]
    if is_category:
        entry[SCALE] = entry[MOST] = _UNEQUAL
    else:
        entry[SCALE] = 1 / facts[SPREAD] if facts[SPREAD] > 1 / _LARGEST else 0.0
        entry[MOST] = _FARTHEST_NUMBER
    query.used[COLUMNS] += 1


@inner
def _encode(query: Query, features: Words, field: Ints) -> int:
    """Write a vector as whole numbers up to 127, for the next search. Returns how many.

    Numbers past MOST_CODES are added to the first ones with random signs, which keeps distances.
    """
    count, largest, squares = min(field[WIDTH], MOST_CODES), 1e-30, 0
    folded, codes = query.folded, query.codes[query.used[SEARCHES]]
    for at in range(field[WIDTH]):
        value = min(max(number_of(features, field, at), -_LARGEST), _LARGEST)
        if at < MOST_CODES:
            folded[at] = value
        else:
            folded[at % MOST_CODES] += value if times(at * at, _MIX) < 0 else -value
    for at in range(count):
        largest = max(largest, abs(folded[at]))
    for at in range(count):
        code = signed(np.floor(folded[at] * (127 / largest) + 0.5))
        codes[at], squares = code, squares + code * code
    length = query.lengths[query.used[SEARCHES]]
    length[STEP], length[SQUARE] = largest / 127, squares
    return signed(count)


@inner
def prepare(
    query: Query, features: Words, shelves: tuple[Shelf, Shelf], fields: tuple[Ints, Ints]
) -> None:
    """`fields` are as each side has located them."""
    query.used[COLUMNS] = query.used[SEARCHES] = 0
    for position in range(len(fields[OWN])):
        field = fields[OWN][position]
        if field[KIND] == TEXT or field[KIND] == TAGS:
            continue
        homes = _home(shelves[BASE], fields[BASE][position]), _home(shelves[OWN], field)
        side = signed(BASE if homes[BASE] != NOWHERE else OWN)
        if homes[side] == NOWHERE:
            continue
        if field[WIDTH] > SHORT_VECTOR:
            if query.used[SEARCHES] < SPACES - 1:
                _new_search(query, homes[BASE], homes[OWN], _encode(query, features, field))
            continue
        is_category, facts = field[KIND] == CATEGORY, shelves[side].columns
        for at in range(min(max(field[WIDTH], 1), MOST_COLUMNS - query.used[COLUMNS])):
            for each in range(2):
                column = homes[each] + at if homes[each] != NOWHERE else NOWHERE
                query.columns[query.used[COLUMNS], each] = column
            token = float(signed(features[field[START]]) >> 8)  # which single precision holds
            value = token if is_category else number_of(features, field, at)
            _add_column(query, facts[:, homes[side] + at], value, is_category)
    if query.used[COLUMNS]:
        on_base = signed(TABLE if len(shelves[BASE].values) else NOWHERE)
        on_own = signed(TABLE if len(shelves[OWN].values) else NOWHERE)
        _new_search(query, on_base, on_own, signed(0))


@inner
def difference(kept: np.float32, value: np.float32, scale: np.float32, most: np.float32) -> float:
    """min(|kept - value| * scale, most), or 1 where the lesson lacks the field."""
    apart = abs(kept - value) * scale
    apart = apart if apart == apart else _MISSING
    return apart if apart < most else most  # type: ignore[return-value]


class _Term(NamedTuple):
    """One column's part of the distances."""

    kept: Singles
    value: np.float32
    scale: np.float32
    most: np.float32
    weight: np.float32


@inner
def _term(query: Query, shelf: Shelf, side: int, at: int) -> _Term:
    """Past the event's last column it has no weight. A column that the side lacks is missing."""
    last = query.used[COLUMNS] - 1
    entry, column = query.values[min(at, last)], query.columns[min(at, last), side]
    value = entry[VALUE] if column != NOWHERE else np.float32(np.nan)
    weight = entry[FACTOR] if at <= last else np.float32(0)
    return _Term(shelf.values[max(column, 0)], value, entry[SCALE], entry[MOST], weight)


@inner
def _part(term: _Term, slot: int) -> np.float32:
    return term.weight * difference(term.kept[slot], term.value, term.scale, term.most)


@inner
def _table_distances(query: Query, shelf: Shelf, side: int, distances: Singles) -> None:
    """The sum over the event's columns of weight * difference. Three at a time is much faster."""
    for slot in range(len(distances)):
        distances[slot] = 0.0
    for at in range(0, query.used[COLUMNS], 3):
        first, second = _term(query, shelf, side, at), _term(query, shelf, side, at + 1)
        third = _term(query, shelf, side, at + 2)
        for slot in range(len(distances)):
            distances[slot] += _part(first, slot) + _part(second, slot) + _part(third, slot)


@inner
def vector_distance(codes: Codes, length: Singles, kept: Codes, kept_length: Singles) -> float:
    """|x - y|**2 = x.x + y.y - 2 x.y, with the products in whole numbers."""
    product = np.int32(0)
    for at in range(len(codes)):
        product = np.int32(product + np.int32(codes[at]) * np.int32(kept[at]))
    step, other = np.float64(length[STEP]), np.float64(kept_length[STEP])
    square = kept_length[SQUARE]
    apart = step * step * length[SQUARE] + other * other * square - 2 * step * other * product
    return float(max(apart, 0.0) if square < np.inf else np.inf)


@inner
def measure(query: Query, search: int, shelves: tuple[Shelf, Shelf], both_sides: bool) -> None:
    """Write the key of each of the base's lessons, and perhaps of the layer's."""
    about, keys, count = query.searches[search], query.keys[search], 0
    for side in range(1 + both_sides):
        shelf, space = shelves[side], about[side]
        distances = keys[count : count + shelf.used[0]].view(np.float32)
        if space == TABLE:
            _table_distances(query, shelf, side, distances)
        else:
            codes, length = query.codes[search][: about[CODES]], query.lengths[search]
            kept, lengths = shelf.codes[space - 1], shelf.lengths[space - 1]
            for slot in range(len(distances)):
                distances[slot] = vector_distance(codes, length, kept[slot], lengths[slot])
        count += len(distances)
    for position in range(count):
        keys[position] = keys[position] & ~POSITION | position
    about[KEYS] = count


@inner
def store(query: Query, shelf: Shelf, slot: int) -> None:
    """Put the event into a slot of the model's own shelf."""
    for at in range(query.used[COLUMNS]):
        if query.columns[at, OWN] != NOWHERE:
            shelf.values[query.columns[at, OWN], slot] = query.values[at, VALUE]
    for search in range(query.used[SEARCHES]):
        space = query.searches[search, OWN]
        if space > TABLE:
            for at in range(query.searches[search, CODES]):
                shelf.codes[space - 1, slot, at] = query.codes[search, at]
            for part in (STEP, SQUARE):
                shelf.lengths[space - 1, slot, part] = query.lengths[search, part]
