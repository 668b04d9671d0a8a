"""Finding a number by an id: the latest ids in a dict, and the others by their sorted hashes.

The ledger finds its entries so, and so do the pending events. An id costs 16 bytes.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from hashlib import shake_128
from secrets import token_bytes

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

_HASHED_AT_ONCE = 4096


class IndexFacts(Struct):
    # Nobody can choose ids whose hashes collide. No result depends on it.
    seed: bytes = field(default_factory=lambda: token_bytes(16))
    count: int = 0  # of the sorted hashes


class IdIndex:
    def __init__(self, facts: IndexFacts, load: Callable[[], bytes] = bytes) -> None:
        """`load` gives what `changed_table` gave last. It is called when that is first needed."""
        self._facts, self._load = facts, load
        self._table: NDArray[np.uint64] | None = None  # two rows: the hashes, and their numbers
        self._recent: dict[str, int] = {}
        self._dropped: list[int] = []  # numbers that are still in the table
        self._changed = False

    def __len__(self) -> int:
        return self._facts.count + len(self._recent) - len(self._dropped)

    def candidates(self, ids: Sequence[str]) -> list[int]:
        """In order, the numbers of the ids that are there, and rarely one that is another's."""
        found = set(map(self._recent.__getitem__, filter(self._recent.__contains__, ids)))
        if self._facts.count and len(found) < len(ids):
            found.update(self._in_table(self._hashes(ids)))
        return sorted(found)

    def has_stored(self, ids: Sequence[str], numbers: list[int]) -> bool:
        """Whether each id has its number, and no other. The numbers are in order."""
        hashes, stored = self._loaded()
        wanted = self._hashes(ids)
        firsts = hashes.searchsorted(wanted)
        is_once = hashes.searchsorted(wanted, "right") == firsts + 1
        return bool(is_once.all()) and stored[firsts].tolist() == numbers

    def add(self, ids: Iterable[str], numbers: Iterable[int]) -> None:
        """The ids are not there, and the numbers never were."""
        self._recent.update(zip(ids, numbers, strict=True))
        if len(self._recent) > _HASHED_AT_ONCE + self._facts.count // 16:
            self._merge()

    def drop(self, ids: Iterable[str], numbers: Iterable[int]) -> None:
        for id, number in zip(ids, numbers, strict=True):
            if self._recent.pop(id, None) is None:
                self._dropped.append(number)

    def changed_table(self) -> memoryview | None:
        """The bytes to store, unless they are as they were at the last call."""
        self._merge()
        changed, self._changed = self._changed, False
        return self._loaded().reshape(-1).view(np.uint8).data if changed else None

    def _in_table(self, wanted: NDArray[np.uint64]) -> list[int]:
        table = self._loaded()
        hashes = table[0]
        wanted.sort()  # so that each search starts near the last
        firsts = hashes.searchsorted(wanted)
        is_there = hashes.take(firsts, mode="clip") == wanted
        if not np.count_nonzero(is_there):  # as for most events, which are new
            return []
        firsts, stops = firsts[is_there], hashes.searchsorted(wanted[is_there], "right")
        found: list[int] = table[1, firsts].tolist()
        for at in (stops > firsts + 1).nonzero()[0].tolist():  # the same hash again
            found += table[1, firsts[at] + 1 : stops[at]].tolist()
        return found

    def _merge(self) -> None:
        if not (self._recent or self._dropped):
            return
        table = self._loaded()
        if self._dropped:
            table = table[:, ~np.isin(table[1], np.array(self._dropped, np.uint64))]
        numbers = np.fromiter(self._recent.values(), np.uint64)
        new = np.array([self._hashes(list(self._recent)), numbers])
        new = new[:, new[0].argsort()]
        self._table = np.ascontiguousarray(np.insert(table, table[0].searchsorted(new[0]), new, 1))
        self._facts.count, self._recent, self._dropped = self._table.shape[1], {}, []
        self._changed = True

    def _loaded(self) -> NDArray[np.uint64]:
        if self._table is None:
            self._table = np.frombuffer(self._load(), "<u8").reshape(2, self._facts.count)
        return self._table

    def _hashes(self, ids: Sequence[str]) -> NDArray[np.uint64]:
        """The sum of each character times a random factor, modulo 2**64."""
        hashes = np.empty(len(ids), np.uint64)
        for start in range(0, len(ids), _HASHED_AT_ONCE):
            some = np.array(ids[start : start + _HASHED_AT_ONCE], str)
            characters = some.view(np.uint32).reshape(len(some), -1)
            factors = _factors(self._facts.seed, characters.shape[1])
            hashes[start : start + len(some)] = characters @ factors
        return hashes


@lru_cache(maxsize=64)
def _factors(seed: bytes, count: int) -> NDArray[np.uint64]:
    return np.frombuffer(shake_128(seed).digest(8 * count), "<u8")
