"""Whether an event has left its window without a label, so that a label comes too late for it."""

from array import array
from collections.abc import Iterable

_SLOT_BITS = 21


class Expired:
    """Each key leaves 16 bits of its hash in a slot, in memory, until a later one takes the slot.

    So it takes 4 MB, still knows a third of the events two million later, and errs once in 65,000.
    """

    def __init__(self) -> None:
        self._marks = array("H")  # empty until an event expires

    def add(self, keys: Iterable[str]) -> None:
        self._marks = self._marks or array("H", bytes(2 << _SLOT_BITS))
        for key in keys:
            slot, mark = _slot_and_mark(key)
            self._marks[slot] = mark

    def __contains__(self, key: str) -> bool:
        slot, mark = _slot_and_mark(key)
        return bool(self._marks) and self._marks[slot] == mark


def _slot_and_mark(key: str) -> tuple[int, int]:
    rest, slot = divmod(hash(key), 1 << _SLOT_BITS)
    return slot, rest % 0xFFFF + 1
