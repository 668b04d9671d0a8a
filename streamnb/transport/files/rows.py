"""The rows of a CSV or TSV text that arrives in blocks."""

import codecs
import csv
from collections.abc import Iterable, Iterator
from io import IncrementalNewlineDecoder

from streamnb.config.worker import Limits
from streamnb.decoding import too_large
from streamnb.errors import Rejected, StreamnbError
from streamnb.transport.files.base import KEPT_OF_LONG_LINE
from streamnb.transport.files.source import Source, split_lines

Row = tuple[int, list[str] | Rejected, str]  # its first line's number, its cells, that line

_LINES = 1000  # at a time: rows that live long make work for the garbage collector
_CUT = "\udc00"  # ends what is kept of an over-long line; no decoded text can hold it

csv.field_size_limit(2**31 - 1)  # limits.event_bytes is the limit that holds


def text_lines(source: Source, encoding: str, limits: Limits) -> Iterator[list[str]]:
    """The lines as they are completed, each with its line break. A quiet pipe gives none."""
    limit = limits.event_bytes
    for lines in split_lines(_as_utf8(source, encoding), limit):
        for at in range(0, max(len(lines), 1), _LINES):
            yield [
                line.decode().removeprefix("\ufeff") + "\n"
                if len(line) <= limit
                else line[:KEPT_OF_LONG_LINE].decode(errors="ignore").replace('"', "") + _CUT + "\n"
                for line in lines[at : at + _LINES]
            ]


def _as_utf8(source: Source, encoding: str) -> Iterator[bytes]:
    try:
        "".encode(encoding)
    except LookupError:
        raise StreamnbError(f"--encoding {encoding} is unknown; try cp1252 or utf-16") from None
    decoder = IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    try:
        for block in source.blocks():
            text = decoder.decode(block)
            line += text.count("\n")
            yield text.encode()
        if rest := decoder.decode(b"", final=True):
            yield rest.encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise StreamnbError(
            f"{source.origin} line {line} is not {encoding} text: save it as CSV UTF-8, or give "
            "its --encoding (Excel writes cp1252 in western countries, or utf-16)"
        ) from None


def read_rows(batches: Iterable[list[str]], delimiter: str, limits: Limits) -> Iterator[list[Row]]:
    """The rows that each batch of lines completes. Blank rows are passed over."""
    parser = _Parser(delimiter, limits)
    for lines in batches:
        yield list(parser.feed(lines, final=False))
    if rest := list(parser.feed([], final=True)):
        yield rest


class _Parser:
    """A row with a stray quote costs its own line, and does not swallow those after it."""

    def __init__(self, delimiter: str, limits: Limits) -> None:
        self._delimiter, self._limits = delimiter, limits
        self._lines: list[str] = []  # of a row whose quote is still open
        self._weight = 0
        self._number = 1  # of the first of them

    def feed(self, more: list[str], final: bool) -> Iterator[Row]:
        lines, limit = self._lines, self._limits.event_bytes
        still_open = bool(lines) and not any('"' in line for line in more)
        lines += more
        self._weight += sum(map(len, more))
        if still_open and not final and self._weight <= limit:
            return
        at = hopeless = 0
        while at < len(lines):
            first = at
            # A row that starts inside one that never ended gets one line, or time is quadratic.
            stop = at + 1 if at < hopeless else len(lines)
            rest = (lines[index] for index in range(at, stop))
            reader = csv.reader(rest, delimiter=self._delimiter, strict=True, skipinitialspace=True)
            try:
                for cells in reader:
                    if _CUT in (content := "".join(cells)):
                        yield self._number + at, too_large(self._limits), lines[at]
                    elif content.strip():
                        yield self._number + at, cells, lines[at]
                    at = first + reader.line_num
            except csv.Error as error:
                unfinished = "end of data" in str(error) and at >= hopeless
                large = unfinished and sum(map(len, lines[at:])) > limit
                if unfinished and not large and not final:
                    break
                hopeless = max(hopeless, first + reader.line_num - 1)
                cells_or_reason = too_large(self._limits) if large else self._unquoted(lines[at])
                yield self._number + at, cells_or_reason, lines[at]
                at += 1
        self._lines, self._number = lines[at:], self._number + at
        self._weight = sum(map(len, self._lines))

    def _unquoted(self, line: str) -> list[str] | Rejected:
        if self._delimiter == "\t":  # many programs write TSV with no quoting at all
            return line[:-1].split("\t")
        reason = 'a quoted cell is not closed where it should be; inside one, write a quote as ""'
        return Rejected("invalid", reason)
