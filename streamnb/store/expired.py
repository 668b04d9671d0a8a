"""Whether an event has left its window without a label, so that a label comes too late for it.

The hashes of the last million are stored, since labels often come in another run than their events.
"""

import sqlite3
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

SCHEMA = "CREATE TABLE expired (number INTEGER PRIMARY KEY, hashes BLOB)"
_ROW_BYTES, _ROWS = 4000, 2000
_SLOTS = 2**21


class Expired:
    """To be looked up, each hash leaves 16 bits in a slot, until a later one takes the slot.

    That takes 4 MB, knows three in five events a million later, and errs once in 65,000.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._marks: NDArray[np.uint16] | None = None  # until a label has to wait
        query = "SELECT number, hashes FROM expired ORDER BY number DESC LIMIT 1"
        last: tuple[int, bytes] = db.execute(query).fetchone() or (0, b"")
        self._number, self._hashes = last

    def add(self, keys: Iterable[str]) -> None:
        hashes = _hashes(keys)
        self._mark(hashes)
        self._hashes += hashes
        self._db.execute("REPLACE INTO expired VALUES (?, ?)", (self._number, self._hashes))
        if len(self._hashes) >= _ROW_BYTES:
            self._number, self._hashes = self._number + 1, b""
            self._db.execute("DELETE FROM expired WHERE number < ?", [self._number - _ROWS])

    def holds(self, keys: list[str]) -> list[bool]:
        if not (keys and (self._number or self._hashes)):
            return [False] * len(keys)
        if self._marks is None:
            self._marks = np.zeros(_SLOTS, np.uint16)
            for (hashes,) in self._db.execute("SELECT hashes FROM expired ORDER BY number"):
                self._mark(hashes)
        slots, marks = _slots_and_marks(_hashes(keys))
        return list((self._marks[slots] == marks).tolist())

    def _mark(self, hashes: bytes) -> None:
        if self._marks is not None:
            slots, marks = _slots_and_marks(hashes)
            self._marks[slots] = marks


def _hashes(keys: Iterable[str]) -> bytes:
    return b"".join([blake2b(key.encode(), digest_size=8).digest() for key in keys])


def _slots_and_marks(hashes: bytes) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """A mark is never 0, as an empty slot is."""
    words = np.frombuffer(hashes, "<u4")
    return words[::2] % _SLOTS, words[1::2] % 0xFFFF + 1
