"""The few lines of a text at which a quote or a signature may start, in one compiled pass."""

import numpy as np

from streamnb.features.names import hashed, lower, slot_of, table_of
from streamnb.features.phrases import FIRST_ON_A_LINE
from streamnb.features.searching import line_end
from streamnb.jit import Ints, direct, inner, kernel, signed

QUOTE_MARK, SIGNATURE_MARK = ">", "\x01"  # the second starts each line of a signature in HTML
UNMARKED = 0

_MOST_LINES = 300
_INDENT = 8
_BEGUN, _WHOLE = 1, 2
_NEWLINE, _SPACE, _TAB = b"\n \t"
_QUOTE_MARK, _SIGNATURE_MARK = ord(QUOTE_MARK), ord(SIGNATURE_MARK)


def _starts() -> Ints:
    """How such a line may start, and each beginning of that. A `?` is any character past ASCII."""
    starts = {"-", "#", "*", "_", "?", "20"}  # the last is of a year
    for phrase in FIRST_ON_A_LINE:
        starts.add(phrase.encode("ascii", "replace").capitalize().decode())
    beginnings = {start[:length]: _BEGUN for start in starts for length in range(1, len(start))}
    return table_of(beginnings | dict.fromkeys(starts, _WHOLE))


_STARTS = _starts()


def notable_lines(text: str) -> list[list[int]]:
    """Rows of a start, an end and a mark. `text` and each row start with a line end.

    A row is a run of lines that bear the same mark, or an UNMARKED line that starts like a phrase.
    """
    rows = np.empty((_MOST_LINES, 3), np.int64)
    characters = text.encode("ascii", "replace")  # a byte for each
    found: list[list[int]] = rows[: _find(characters, _STARTS, rows)].tolist()
    return found


@inner
def _at(text: bytes, at: int) -> int:
    return signed(text[at]) if at < len(text) else _NEWLINE


@inner
def _is_start(text: bytes, at: int, starts: Ints) -> bool:
    state = _at(text, at)
    while starts[slot_of(starts, state), 1] == _BEGUN:
        at += 1
        state = hashed(state, lower(_at(text, at)))
    return bool(starts[slot_of(starts, state), 1] == _WHOLE)


@direct
@kernel
def _find(text: bytes, starts: Ints, rows: Ints) -> int:
    end = count = signed(0)
    while end < len(text) and count < len(rows):
        start, at = end, end + 1
        while at <= start + _INDENT and _at(text, at) in (_SPACE, _TAB):
            at += 1
        end, first = line_end(text, at), _at(text, at)
        mark = first if first in (_QUOTE_MARK, _SIGNATURE_MARK) else UNMARKED
        if mark and count and rows[count - 1, 1] == start and rows[count - 1, 2] == mark:
            rows[count - 1, 1] = end
        elif mark or _is_start(text, at, starts):
            rows[count, 0], rows[count, 1], rows[count, 2] = start, end, mark
            count += 1
    return count
