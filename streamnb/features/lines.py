"""The few lines of a text at which a quote or a signature may start, in one compiled pass."""

import numpy as np

from streamnb.features.names import lower
from streamnb.features.phrases import FIRST_ON_A_LINE
from streamnb.features.searching import Bytes, line_end
from streamnb.jit import Ints, direct, inner, kernel, signed

QUOTE_MARK, SIGNATURE_MARK = ">", "\x01"  # the second starts each line of a signature in HTML
UNMARKED = 0

_MOST_LINES = 300
_INDENT = 8
_NEWLINE, _SPACE, _TAB, _TILDE = b"\n \t~"
_QUOTE_MARK, _SIGNATURE_MARK = ord(QUOTE_MARK), ord(SIGNATURE_MARK)


def _starts() -> Bytes:
    """Whether a line may start with two ASCII characters and a third, which counts modulo 32."""
    table = np.zeros((128, 128, 32), np.uint8)
    table[list(b"-#*_?")] = 1  # the last stands for the letters of other scripts
    table[ord("2"), ord("0")] = 1  # a year
    for phrase in FIRST_ON_A_LINE:
        first, *rest = map(ord, phrase[0].upper() + phrase[1:3].lower())
        if first < 128:
            second = rest[0] if rest[0] < 128 else 0
            table[first, second, rest[1] % 32 if rest[1:] else slice(None)] = 1
    return table


_STARTS = _starts()


def notable_lines(text: str) -> list[list[int]]:
    """Rows of a start, an end and a mark. `text` and each row start with a line end.

    A row is a run of lines that bear the same mark, or an UNMARKED line that starts like a phrase.
    """
    rows = np.empty((_MOST_LINES, 3), np.int64)
    characters = np.frombuffer(text.encode("latin-1", "replace"), np.uint8)  # a byte for each
    found: list[list[int]] = rows[: _find(characters, _STARTS, rows)].tolist()
    return found


@inner
def _at(text: Bytes, at: int) -> int:
    return signed(text[np.uint64(at)]) if at < len(text) else _NEWLINE


@direct
@kernel
def _find(text: Bytes, starts: Bytes, rows: Ints) -> int:
    end = count = signed(0)
    while end < len(text) and count < len(rows):
        start, at = end, end + 1
        while at <= start + _INDENT and _at(text, at) in (_SPACE, _TAB):
            at += 1
        end = line_end(text, at)
        first, second = _at(text, at), lower(_at(text, at + 1))
        mark = first if first in (_QUOTE_MARK, _SIGNATURE_MARK) else UNMARKED
        if mark and count and rows[count - 1, 1] == start and rows[count - 1, 2] == mark:
            rows[count - 1, 1] = end
        elif (
            mark
            or first > _TILDE
            or starts[first, second if second <= _TILDE else 0, _at(text, at + 2) % 32]
        ):
            rows[count, 0], rows[count, 1], rows[count, 2] = start, end, mark
            count += 1
    return count
