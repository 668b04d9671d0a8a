"""The moments and exact sums of numbers, for the pairs of field and class that have had one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamnb.jit import Floats, Ints, Words, inner, kernel, signed
from streamnb.models import counts
from streamnb.models.counts import Counts, add, cell_of, most_cells, size_of
from streamnb.models.fields import COLUMNS, SLOT, WIDTH, holds_numbers, number_of
from streamnb.models.moments import LIMBS, MEAN, SQUARES, WEIGHT, add_exactly, recompute, welford


class Numbers(NamedTuple):
    """A number has a row for each class. A vector has as many in a row as it is long."""

    places: Counts  # by slot and class: the first row + 1
    moments: Floats  # (rows, time scales, 3); the first time scale is for ever
    sums: Ints  # (rows, LIMBS)
    used: Ints  # (1) rows


def empty_numbers(scales: int) -> Numbers:
    moments, sums = np.zeros((0, scales, 3)), np.zeros((0, LIMBS), np.int64)
    return Numbers(counts.empty_counts(), moments, sums, np.zeros(1, np.int64))


def with_room(numbers: Numbers, fields: Ints, classes: int) -> Numbers:
    """Grown so that `has_room` holds, for a lesson with these located fields."""
    keys, used = int(np.count_nonzero(fields[:, WIDTH])), int(numbers.used[0])
    places = counts.with_room(numbers.places, keys, most_cells(numbers.places, keys, classes))
    moments, sums, needed = numbers.moments, numbers.sums, used + int(fields[:, WIDTH].sum())
    if needed > len(sums):
        moments = np.zeros((needed + used // 2, *moments.shape[1:]))
        sums = np.zeros((len(moments), LIMBS), np.int64)
        moments[:used], sums[:used] = numbers.moments[:used], numbers.sums[:used]
    return Numbers(places, moments, sums, numbers.used)


def trimmed(numbers: Numbers) -> Numbers:
    places, moments, sums, used = numbers
    return Numbers(counts.trimmed(places), moments[: used[0]], sums[: used[0]], used)


def listed(numbers: Numbers) -> Iterator[tuple[int, int, int]]:
    """Each slot and class that has had a value, with its first row. In no order."""
    for page in counts.count_pages(numbers.places):
        for slot, label, place in page.tolist():
            yield slot, label, place - 1


def recompute_rows(numbers: Numbers, first: int, width: int) -> None:
    for row in range(first, first + width):
        recompute(numbers.moments[row, 0], numbers.sums[row])


def claim(numbers: Numbers, slot: int, label: int, width: int, classes: int) -> tuple[Numbers, int]:
    """The first row of a field and class, which may be new, and the numbers with room for it."""
    needed = np.zeros((1, COLUMNS), np.int64)
    needed[0, WIDTH] = width
    numbers = with_room(numbers, needed, classes)
    return numbers, claim_rows(numbers, slot, label, width)


def move_class(
    numbers: Numbers, widths: list[int], classes: int, label: int, heir: int | None
) -> Numbers:
    """Add a class's values to the heir's, or drop them. The heir keeps its short time scales."""
    for slot, width in enumerate(widths):
        if (start := row_of(numbers.places, slot, label)) < 0:
            continue
        rows = slice(start, start + width)
        if heir is not None:
            numbers, first = claim(numbers, slot, heir, width, classes)
            add_rows(numbers, first, numbers, rows)
        numbers.moments[rows], numbers.sums[rows] = 0.0, 0
    return numbers


def renumbered(numbers: Numbers, widths: list[int], kept: list[int]) -> Numbers:
    """Of these classes alone, which are numbered in their order."""
    new, indexes = empty_numbers(numbers.moments.shape[1]), {c: at for at, c in enumerate(kept)}
    for slot, label, start in sorted(listed(numbers)):
        if label in indexes:
            width = widths[slot]
            new, first = claim(new, slot, indexes[label], width, len(kept))
            new.moments[first : first + width] = numbers.moments[start : start + width]
            new.sums[first : first + width] = numbers.sums[start : start + width]
    return new


def add_rows(numbers: Numbers, first: int, other: Numbers, rows: slice) -> None:
    """Add rows of `other` to those from `first` on, exactly."""
    width = rows.stop - rows.start
    numbers.sums[first : first + width] += other.sums[rows]
    numbers.moments[first : first + width, 0, WEIGHT] += other.moments[rows, 0, WEIGHT]
    recompute_rows(numbers, first, width)


@inner
def has_room(numbers: Numbers, fields: Ints, classes: int) -> bool:
    keys = rows = signed(0)
    for position in range(len(fields)):
        keys += fields[position, WIDTH] > 0
        rows += fields[position, WIDTH]
    fits = counts.has_room(numbers.places, keys, most_cells(numbers.places, keys, classes))
    return bool(fits and numbers.used[0] + rows <= len(numbers.sums))


@kernel
def row_of(places: Counts, slot: int, label: int) -> int:
    """The first row, or -1."""
    return add(places, slot, label, signed(0)) - 1


@kernel
def claim_rows(numbers: Numbers, slot: int, label: int, width: int) -> int:
    """The first row, which may be new. There must be room."""
    row = row_of(numbers.places, slot, label)
    if row < 0:
        row = numbers.used[0]
        add(numbers.places, slot, label, row + 1)
        numbers.used[0] += width
    return row


@inner
def learn(numbers: Numbers, features: Words, fields: Ints, label: int) -> None:
    """Add a lesson's values to the moments for ever, and to the sums."""
    for field in fields:
        if holds_numbers(field):
            row = claim_rows(numbers, field[SLOT], label, field[WIDTH])
            for at in range(field[WIDTH]):
                value = number_of(features, field, at)
                welford(numbers.moments[row + at, 0], value, 1.0)
                add_exactly(numbers.sums[row + at], value, signed(1))


def unlearn(numbers: Numbers, features: Words, fields: Ints, label: int) -> None:
    """Take a lesson's values out of the sums, and work the moments out again from those."""
    for _, slot, _, width, _, start, stop in fields.tolist():
        first = row_of(numbers.places, slot, label) if width and slot >= 0 else -1
        if first >= 0 and numbers.moments[first, 0, WEIGHT] >= 1:
            for row, value in enumerate(features[start:stop].view(np.float64).tolist(), first):
                numbers.moments[row, 0, WEIGHT] -= 1
                add_exactly(numbers.sums[row], value, -1)
            recompute_rows(numbers, first, width)


@inner
def read_moments(numbers: Numbers, entry: int, offset: int, by_class: Floats) -> None:
    """The moments for ever of one number of a field, given its entry in `places`."""
    by_class[:] = 0.0
    for at in range(size_of(entry)):
        label, place = cell_of(numbers.places.cells, entry, at)
        if place > 0:
            own, into = numbers.moments[place - 1 + offset, 0], by_class[label]
            into[WEIGHT], into[MEAN], into[SQUARES] = own[WEIGHT], own[MEAN], own[SQUARES]
