"""The shelf: the last few thousand lessons of a table or of vectors, for `nearest` to search.

An event's numbers, categories and short vectors are the columns of one *space*, the table. Each
long vector is a space of its own. When the shelf is full, the class that holds most of it gives up
its oldest lesson. So what is kept does not depend on how the classes were interleaved.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import Floats, Ints, inner, kernel, signed
from streamnb.models.intrinsics import LANES
from streamnb.models.stored import require

Singles = NDArray[np.float32]
Codes = NDArray[np.int8]
Keys = NDArray[np.int32]

_CLASS_SLOTS, MOST_SLOTS = 1024, 8192  # see `most_slots`
BLOCK = LANES  # slots are searched, and added, in whole blocks
MOST_COLUMNS, MOST_VECTORS = 256, 3  # later fields take no part in the search
SHORT_VECTOR, MOST_CODES = 32, 1024  # numbers; a longer vector than the second is folded
TABLE, SPACES = 0, 1 + MOST_VECTORS
NOWHERE = -1

# Rows of `lessons`. TICK counts the lessons of one class, and WHEN those of all.
LABEL, TICK, WHEN, PLACE = range(4)
HELD, TICKS = range(2)  # rows of `by_class`
WEIGHT, SPREAD, COMPARED = range(3)  # rows of `columns`: see metric.py
REACH, MEASURED = range(2)  # rows of `spaces`: see there too
# Of a vector: what a code of 1 stands for, its squared length, and see familiarity.py.
STEP, SQUARE, GAP = range(3)
_BY_SLOT = "lessons", "values", "codes", "lengths"  # whose second axis runs over the slots
_SLOT_BITS = 16


class Shelf(NamedTuple):
    homes: Ints  # (2, fields) by `width > 0` and slot: the first column, or the space, or NOWHERE
    inputs: Ints  # (SPACES) the first of each space's in the combiner
    used: Ints  # (1) slots, which are the first ones
    lessons: Ints  # (4, slots)
    by_class: Ints  # (2, K)
    values: Singles  # (columns, slots); NaN where missing
    columns: Floats  # (3, columns)
    codes: Codes  # (vectors, slots, the greatest width)
    lengths: Singles  # (vectors, slots, 3); an infinite SQUARE where missing
    spaces: Floats  # (2, SPACES)


def empty_shelf() -> Shelf:
    return Shelf(
        homes=np.zeros((2, 0), np.int64),
        inputs=np.full(SPACES, NOWHERE),
        used=np.zeros(1, np.int64),
        lessons=np.zeros((4, 0), np.int64),
        by_class=np.zeros((2, 0), np.int64),
        values=np.zeros((0, 0), np.float32),
        columns=np.zeros((3, 0)),
        codes=np.zeros((0, 0, 0), np.int8),
        lengths=np.zeros((0, 0, 3), np.float32),
        spaces=np.zeros((2, SPACES)),
    )


def padded(array: NDArray[Any], axis: int, length: int, value: float = 0) -> NDArray[Any]:
    if length <= array.shape[axis]:
        return array
    shape = (*array.shape[:axis], length - array.shape[axis], *array.shape[axis + 1 :])
    return np.concatenate([array, np.full(shape, value, array.dtype)], axis)


def with_field(shelf: Shelf, slot: int, width: int) -> tuple[Shelf, int]:
    """With a home for a category (of width 0), a number or a vector. And its space, or NOWHERE."""
    homes, space, columns = padded(shelf.homes, 1, slot + 1, NOWHERE), NOWHERE, len(shelf.values)
    if width > SHORT_VECTOR and len(shelf.codes) < MOST_VECTORS:
        homes[1, slot] = space = len(shelf.codes) + 1
        codes = padded(padded(shelf.codes, 0, space), 2, min(width, MOST_CODES))
        lengths = padded(shelf.lengths, 0, space)
        lengths[-1, :, SQUARE] = np.inf
        shelf = shelf._replace(codes=codes, lengths=lengths)
    elif width <= SHORT_VECTOR and columns + max(width, 1) <= MOST_COLUMNS:
        homes[int(width > 0), slot], space = columns, TABLE
        facts = padded(shelf.columns, 1, columns + max(width, 1))
        facts[WEIGHT, columns:] = 1.0
        values = padded(shelf.values, 0, facts.shape[1], np.nan)
        shelf = shelf._replace(values=values, columns=facts)
    return shelf._replace(homes=homes), space


def with_room(shelf: Shelf) -> Shelf:
    """Grown so that `has_room` holds."""
    slots, most = shelf.lessons.shape[1], most_slots(shelf.by_class.shape[1], len(shelf.codes))
    if shelf.used[0] < slots or shelf.inputs.max() == NOWHERE:
        return shelf
    slots = min(max(2 * slots, BLOCK), most)
    return shelf._replace(**{name: padded(getattr(shelf, name), 1, slots) for name in _BY_SLOT})


def remove(shelf: Shelf, slots: Ints) -> None:
    """The last lessons move into the gaps, and nothing stays behind where they were."""
    used = int(shelf.used[0])
    left = used - len(slots)
    np.subtract.at(shelf.by_class[HELD], shelf.lessons[LABEL, slots], 1)
    gaps, moved = slots[slots < left], np.setdiff1d(np.arange(left, used), slots, True)
    for name in _BY_SLOT:
        by_slot = getattr(shelf, name).swapaxes(0, 1)
        by_slot[gaps] = by_slot[moved]
        by_slot[left:used] = 0
    shelf.used[0] = left


def slots_with(shelf: Shelf, row: int, value: int) -> Ints:
    return np.flatnonzero(shelf.lessons[row, : shelf.used[0]] == value)


def move_class(shelf: Shelf, label: int, heir: int | None) -> None:
    slots = slots_with(shelf, LABEL, label)
    if heir is None:
        remove(shelf, slots)
        return
    held, ticks = shelf.by_class
    shelf.lessons[LABEL, slots] = heir
    shelf.lessons[TICK, slots] += ticks[heir] - ticks[label]
    held[heir], held[label] = held[heir] + held[label], 0


def check(shelf: Shelf, empty: Shelf) -> None:
    """Of a loaded shelf, beside a new one for the same fields."""
    slots, used = shelf.lessons.shape[1], int(shelf.used[0])
    require(0 <= used <= slots <= MOST_SLOTS and slots % BLOCK == 0, "the size of the shelf")
    for name in _BY_SLOT:
        shape = list(getattr(empty, name).shape)
        shape[1] = slots
        require(getattr(shelf, name).shape == tuple(shape), f"the shape of the shelf's {name}")
    labels, classes = shelf.lessons[LABEL, :used], shelf.by_class.shape[1]
    require(((labels >= 0) & (labels < classes)).all(), "the classes on the shelf")
    held = np.bincount(labels, minlength=classes)
    require((held == shelf.by_class[HELD]).all(), "the counts of the shelf")
    require((shelf.columns >= 0).all(), "the shelf's weights")


@kernel
def most_slots(classes: int, vectors: int) -> int:
    """The search is most of what a table's event costs, and few classes gain little from more."""
    return MOST_SLOTS if vectors else _CLASS_SLOTS * min(max(classes, 2), 4)


@inner
def has_room(shelf: Shelf) -> bool:
    slots, most = shelf.lessons.shape[1], most_slots(shelf.by_class.shape[1], len(shelf.codes))
    return bool(shelf.used[0] < slots or slots >= most)


@inner
def _oldest(shelf: Shelf, label: int) -> int:
    """The slot of a class's oldest lesson. The loop has no branch, so that it can be vectorised."""
    labels, ticks, newest = shelf.lessons[LABEL], shelf.lessons[TICK], shelf.by_class[TICKS, label]
    found = signed(0)
    for slot in range(shelf.used[0]):
        found = max(
            found, (newest - ticks[slot]) << _SLOT_BITS | slot if labels[slot] == label else 0
        )
    return found & (1 << _SLOT_BITS) - 1


@inner
def take_slot(shelf: Shelf, label: int, when: int, place: int) -> int:
    """For a new lesson, whose fields are all missing so far. There must be room."""
    held, slot = shelf.by_class[HELD], shelf.used[0]
    if slot < shelf.lessons.shape[1]:
        shelf.used[0] += 1
    else:
        fullest = label
        for other in range(len(held)):
            if held[other] > held[fullest]:
                fullest = other
        slot = _oldest(shelf, fullest)
        held[shelf.lessons[LABEL, slot]] -= 1
    held[label] += 1
    shelf.by_class[TICKS, label] += 1
    lesson = shelf.lessons[:, slot]
    lesson[LABEL], lesson[TICK] = label, shelf.by_class[TICKS, label]
    lesson[WHEN], lesson[PLACE] = when, place
    for column in range(len(shelf.values)):
        shelf.values[column, slot] = np.nan
    for vector in range(len(shelf.codes)):
        shelf.lengths[vector, slot, STEP], shelf.lengths[vector, slot, SQUARE] = 0.0, np.inf
        shelf.lengths[vector, slot, GAP] = 0.0
        for at in range(shelf.codes.shape[2]):
            shelf.codes[vector, slot, at] = 0
    return signed(slot)
