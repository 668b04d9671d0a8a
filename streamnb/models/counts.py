"""Counts by key and class, in a sparse table that grows with what it holds.

`index` is an open-addressing hash table. A cell packs a class and an integer count. Most tokens
occur in one class only, and then an entry holds the key and that cell. Otherwise it holds the size
and place of a run in `cells`, and a full run moves to the end at twice the size. Nothing is ever
evicted, so whatever was added can be subtracted exactly.
"""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamnb.jit import Ints, inner, kernel, signed, times, unlocked
from streamnb.models.intrinsics import PROBES, bits_equal, prefetch

KEY_SHIFT = 37  # an entry: key + 1, and then either
_ALONE_SHIFT = 36
_ALONE = 1 << _ALONE_SHIFT  # this bit and a cell,
_SIZE_SHIFT = 32  # or log2 of the run's size, and its place
_PLACE = (1 << _SIZE_SHIFT) - 1
CLASS_BITS = 12  # a cell: the count, class + 1
_CLASS = (1 << CLASS_BITS) - 1
NOTE = MAX_CLASSES = _CLASS - 1  # not a class: a number that its user keeps with a key
NO_ROOM = -1
KEYS, CELLS, _SEED = range(3)
_GOLDEN = 0x61C8864680B583EB  # 2**64 / phi**2 (Knuth, TAOCP 6.4)
_AHEAD = 16  # keys
_SMALL = 1 << 15  # slots. There may be thousands of small tables, so those grow in small steps.
_LARGE, _NEARLY_FULL = 1 << 21, 0.7  # a table is full at three quarters


class Counts(NamedTuple):
    index: Ints  # type: ignore[assignment]  # hides tuple.index
    cells: Ints
    used: Ints  # KEYS, CELLS, and a seed, so that nobody can choose keys that crowd together


def empty_counts() -> Counts:
    used = np.array([0, 0, secrets.randbits(26)])
    return Counts(np.zeros(1, np.int64), np.zeros(0, np.int64), used)


def with_room(counts: Counts, keys: int, cells: int) -> Counts:
    """The table, grown so that `has_room` holds."""
    needed, slots = (int(counts.used[KEYS]) + keys) * 4 // 3 + 1, len(counts.index)
    if needed > slots:
        counts = reindexed(counts, max(needed, slots * 5 // 4 if slots < _SMALL else slots * 2))
    used = int(counts.used[CELLS])
    if used + cells > len(counts.cells):
        more = np.zeros(used * 3 // 2 + cells, np.int64)  # untouched pages take no memory
        more[:used] = counts.cells[:used]
        counts = counts._replace(cells=more)
    return counts


def is_about_to_grow(counts: Counts) -> bool:
    """Only a large table, whose growing takes long."""
    slots = len(counts.index)
    return slots >= _LARGE and bool(counts.used[KEYS] > _NEARLY_FULL * slots)


def reindexed(counts: Counts, slots: int) -> Counts:
    new = counts._replace(index=np.zeros(slots, np.int64))
    _reindex(counts.index, new)
    return new


def trimmed(counts: Counts) -> Counts:
    return counts._replace(cells=counts.cells[: counts.used[CELLS]])


def count_pages(counts: Counts) -> Iterator[Ints]:
    """All counts other than 0, as rows of (key, class, count). A key is on one page."""
    slot = 0
    while slot < len(counts.index):
        rows = np.empty((min(len(counts.index) + len(counts.cells), 1 << 16), 3), np.int64)
        filled, slot = _list_counts(counts, slot, rows)
        yield rows[:filled]


def counts_of(counts: Counts, label: int) -> Ints:
    """One class's counts, as rows of (key, count)."""
    return np.concatenate([page[page[:, 1] == label, ::2] for page in count_pages(counts)])


def move_class(counts: Counts, classes: int, label: int, heir: int | None) -> Counts:
    """Add a class's counts to the heir's, or drop them."""
    rows = counts_of(counts, label)
    _add_all(counts, rows, label, -1)
    if heir is not None:
        counts = with_room(counts, 1, most_cells(counts, len(rows), classes))
        _add_all(counts, rows, heir, 1)
    return counts


def renumbered(counts: Counts, kept: list[int]) -> Counts:
    """A new table of these classes alone, which are numbered in their order."""
    rows, table = np.concatenate(list(count_pages(counts))), empty_counts()
    rows = rows[np.argsort(rows[:, 1], kind="stable")]
    for index, label in enumerate(kept):
        start, stop = np.searchsorted(rows[:, 1], [label, label + 1])
        of_class = np.ascontiguousarray(rows[start:stop, ::2])
        table = with_room(table, len(of_class), most_cells(table, len(of_class), len(kept)))
        _add_all(table, of_class, index, 1)
    return table


@kernel
def _add_all(counts: Counts, rows: Ints, label: int, sign: int) -> None:
    for row in range(len(rows)):
        add(counts, rows[row, 0], label, sign * rows[row, 1])


@kernel
def most_cells(counts: Counts, keys: int, classes: int) -> int:
    """The most cells that it can take to add to so many keys, in one class."""
    return min(2 * (classes + 1) * keys, 4 * int(counts.used[CELLS]) + 2 * keys)


@inner
def has_room(counts: Counts, keys: int, cells: int) -> bool:
    fits = 4 * (counts.used[KEYS] + keys) <= 3 * len(counts.index)
    return bool(fits and counts.used[CELLS] + cells <= len(counts.cells))


@inner
def _home(counts: Counts, key: int) -> int:
    """Keys come in dense ranges, which this spreads evenly. Their order is that of any size."""
    return (times(key ^ counts.used[_SEED], _GOLDEN) >> 32 & _PLACE) * len(counts.index) >> 32


@inner
def _slot(counts: Counts, key: int) -> int:
    """The key's, or the empty one that it would get."""
    return _search(counts.index, key, _home(counts, key))


@inner
def _search(index: Ints, key: int, slot: int) -> int:
    """A look at several slots at once saves the processor from guessing how far it goes."""
    if slot + PROBES <= len(index):
        ends = bits_equal(index, slot, KEY_SHIFT, key + 1) | bits_equal(index, slot, 0, 0)
        if ends:
            return slot + trailing_zeros(ends)  # type: ignore[call-arg]
    while index[slot] != 0 and index[slot] >> KEY_SHIFT != key + 1:
        slot = slot + 1 if slot + 1 < len(index) else 0
    return slot


@unlocked
def _reindex(old: Ints, new: Counts) -> None:
    for entry in old:
        if entry != 0:
            new.index[_slot(new, key_in(entry))] = entry


@inner
def find(counts: Counts, key: int) -> int:
    """A key's entry, or 0."""
    return signed(counts.index[_slot(counts, key)])


@inner
def find_all(counts: Counts, keys: Ints, homes: Ints) -> None:
    """Replace each key with its entry. `homes` is working space.

    A large table is not in the cache. Asking for many keys ahead overlaps the waits.
    """
    index, cells = counts.index, counts.cells
    for at in range(len(keys)):
        homes[at] = _home(counts, keys[at])
    for at in range(min(len(keys), _AHEAD)):
        _ask_for(index, homes[at])
    for at in range(len(keys)):
        _ask_for(index, homes[min(at + _AHEAD, len(keys) - 1)])
        keys[at] = entry = index[_search(index, keys[at], homes[at])]
        prefetch(cells, _run_place(entry))


@inner
def add_to_each(counts: Counts, keys: Ints, label: int, amount: int) -> bool:
    """False, with nothing added, if there is no room."""
    for at in range(len(keys)):
        _ask_for(counts.index, _home(counts, keys[min(at + _AHEAD // 4, len(keys) - 1)]))
        if add(counts, keys[at], label, amount) == NO_ROOM:
            for done in range(at):
                add(counts, keys[done], label, -amount)
            return False
    return True


@inner
def _ask_for(index: Ints, slot: int) -> None:
    prefetch(index, slot)
    prefetch(index, slot + PROBES - 1)


@inner
def _run_mask(entry: int) -> int:
    """No bits for an entry that holds its cell, and else all. A branch could not be foreseen."""
    return (entry >> _ALONE_SHIFT & 1) - 1


@inner
def _run_place(entry: int) -> int:
    """0 if it has no run."""
    return entry & _PLACE & _run_mask(entry)


@inner
def both_cells(cells: Ints, entries: Ints, firsts: Ints, seconds: Ints) -> None:
    """Write each entry's two cells, in a table of two classes. They may be empty.

    In a single loop the compiler would branch on the kind of entry, which cannot be foreseen.
    """
    if len(cells) > 1:
        for at in range(len(entries)):
            place = _run_place(entries[at])
            firsts[at], seconds[at] = cells[place], cells[place + 1]
    for at in range(len(entries)):
        in_run = _run_mask(entries[at]) & -signed(entries[at] != 0)
        firsts[at] = (firsts[at] & in_run) | (entries[at] & (_ALONE - 1) & ~in_run)
        seconds[at] &= in_run


@inner
def count_for(cell: int, label: int) -> int:
    """A cell's count if it is of this class, and else 0."""
    return cell >> CLASS_BITS if cell & _CLASS == label + 1 else signed(0)


@inner
def key_in(entry: int) -> int:
    return (entry >> KEY_SHIFT) - 1


@inner
def size_of(entry: int) -> int:
    """How many cells an entry has. The last ones may be empty."""
    return 0 if entry == 0 else 1 if entry & _ALONE else 1 << (entry >> _SIZE_SHIFT & 15)


@inner
def _cell(cells: Ints, entry: int, at: int) -> int:
    return entry & (_ALONE - 1) if entry & _ALONE else signed(cells[(entry & _PLACE) + at])


@inner
def cell_of(cells: Ints, entry: int, at: int) -> tuple[int, int]:
    """The class and count in one of an entry's cells. An empty one counts 0 for the first class."""
    cell = _cell(cells, entry, at)
    return max((cell & _CLASS) - 1, 0), cell >> CLASS_BITS


@kernel
def gather(counts: Counts, key: int, by_class: Ints) -> int:
    """Write a key's count in each class, and return their sum."""
    by_class[:] = 0
    entry, total = find(counts, key), 0
    for at in range(size_of(entry)):
        label, count = cell_of(counts.cells, entry, at)
        if label != NOTE:
            by_class[label] += count
            total += count
    return total


@kernel
def add(counts: Counts, key: int, label: int, amount: int) -> int:
    """Add to a key's count in one class, and return the new count, or NO_ROOM.

    Subtracting needs no room, and stops at 0. Adding 0 reads the count.
    """
    index, cells, used = counts
    slot = _slot(counts, key)
    entry, at, cell = index[slot], 0, 0
    size = size_of(entry)
    while at < size:
        cell = _cell(cells, entry, at)
        if cell == 0 or cell & _CLASS == label + 1:
            break
        at, cell = at + 1, 0
    if cell == 0 and amount <= 0:
        return 0
    count = max((cell >> CLASS_BITS) + amount, 0)
    cell, is_new = count << CLASS_BITS | (label + 1), signed(entry == 0)
    has_run = entry != 0 and not entry & _ALONE
    if not has_run and at == 0 and 0 < cell < _ALONE:
        if is_new and not has_room(counts, is_new, signed(0)):
            return NO_ROOM
        index[slot] = (key + 1) << KEY_SHIFT | _ALONE | cell
    elif has_run and at < size:
        cells[(entry & _PLACE) + at] = cell
    else:
        bits, place = (entry >> _SIZE_SHIFT & 15) + 1 if has_run else 1, used[CELLS]
        if not has_room(counts, is_new, 1 << bits):
            return NO_ROOM
        for moved in range(size):
            cells[place + moved] = _cell(cells, entry, moved)
        cells[place + at] = cell
        used[CELLS] += 1 << bits
        index[slot] = (key + 1) << KEY_SHIFT | bits << _SIZE_SHIFT | place
    used[KEYS] += is_new
    return count


@kernel
def _list_counts(counts: Counts, first_slot: int, rows: Ints) -> tuple[int, int]:
    """Fill `rows`, and return their number and the slot to go on from."""
    filled = 0
    for slot in range(first_slot, len(counts.index)):
        entry = counts.index[slot]
        if filled + size_of(entry) > len(rows):
            return filled, slot
        for at in range(size_of(entry)):
            label, count = cell_of(counts.cells, entry, at)
            if count != 0:
                rows[filled, 0], rows[filled, 1], rows[filled, 2] = key_in(entry), label, count
                filled += 1
    return filled, len(counts.index)


@kernel
def is_whole(counts: Counts, classes: int, notes: int) -> bool:
    """Whether a trimmed table is safe to use, with so many classes, and notes from 1 to `notes`."""
    index, cells, used = counts
    keys = in_runs = 0
    for entry in index:
        keys += entry != 0
        if entry != 0 and not entry & _ALONE:
            size = size_of(entry)
            in_runs += size
            if (entry & _PLACE) + size > len(cells) or not 2 <= size <= _CLASS + 1:
                return False
        if entry != 0 and (key_in(entry) < 0 or in_runs > len(cells)):
            return False
        for at in range(size_of(entry)):
            label, count = cell_of(cells, entry, at)
            if label >= classes and not (label == NOTE and 0 < count <= notes):
                return False
    counted = keys == used[KEYS] and len(cells) == used[CELLS]
    return bool(counted and 4 * keys <= 3 * len(index) and len(index) > 0)
