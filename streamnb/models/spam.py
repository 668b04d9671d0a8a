"""Spam cannot hide behind quote marks, or in a signature.

Quotes have tokens and weights of their own, and a model soon learns that they say little. So where
it has the class `spam`, it also scores a long quote alone, as if that were the text. If the quote
is spam, its log odds are added to the verdict's. A good quote adds nothing.
"""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np

from streamnb.jit import Ints, Words, direct, inner, kernel, signed
from streamnb.models.protocol import ENOUGH, NOT_IN_FORCE, Run
from streamnb.packing import LENGTH_BITS, TEXT, Field, fields_of, header_of, pack_header
from streamnb.readings import APART, SPAM

T = TypeVar("T")
_WEIGHT = 3  # a text is read in three ways, and a quote only for its words
_LEAST_SHARE = 0.5  # of the tokens of the text beside it, for a quote to be scored
_SUREST = 22.0  # log odds, past which no quote takes a verdict
_LENGTH_MASK = (1 << LENGTH_BITS) - 1


class _Quotes(NamedTuple):
    """The features of quotes as texts, by the row of their event. Each is scored just before it."""

    texts: dict[int, bytes]

    @classmethod
    def of(cls, features: Sequence[bytes]) -> "_Quotes":
        texts, plain = {}, b"\0"  # the last header without quotes; none starts so
        for row, event in enumerate(features):
            if event.startswith(plain):
                continue
            if not (layout := _layout(header := header_of(event))):
                plain = header
            elif text := _as_text(event, layout):
                texts[row] = text
        return cls(texts)

    def among(self, column: Sequence[T], values: Iterable[T] | None = None) -> list[T]:
        """A column of the events, with a value for each quote: by default, that of its event."""
        spread, start = [], 0
        for row, value in zip(
            self.texts, values or [column[row] for row in self.texts], strict=False
        ):
            spread += [*column[start:row], value]
            start = row
        return [*spread, *column[start:]]

    def heeded(self, run: Run) -> Run:
        """From the run of events and quotes, that of the events."""
        column = run.classes.index(SPAM)
        quote_rows = {row + count for count, row in enumerate(self.texts)}
        for row in quote_rows:
            quote, event = run.probabilities[row][column], run.probabilities[row + 1]
            if quote > 0.5 and run.lacking[row] == ENOUGH:
                before = _log_odds(event[column])
                odds = min(before + _WEIGHT * _log_odds(quote), max(before, _SUREST))
                run.probabilities[row + 1] = with_spam_at(event, column, 1 / (1 + math.exp(-odds)))
        kept = [row for row in range(len(run.probabilities)) if row not in quote_rows]
        columns: list[Any] = [[rows[row] for row in kept] for rows in run[1:]]
        return Run(run.classes, *columns)


def run_with_quotes(
    run: Callable[..., Run],
    features: Sequence[bytes],
    labels: Sequence[str | None],
    *columns: Sequence[Any] | None,
) -> Run:
    """`run` takes the same arguments, which have a value for each event."""
    quotes = _Quotes.of(features)
    if not quotes.texts:
        return run(features, labels, *columns)
    spread = quotes.among(features, quotes.texts.values()), quotes.among(labels, repeat(None))
    return quotes.heeded(run(*spread, *(column and quotes.among(column) for column in columns)))


def with_spam_at(probabilities: list[float], column: int, spam: float) -> list[float]:
    """The other classes share the rest as they did."""
    shares = [0.0 if p == NOT_IN_FORCE else p + 1e-300 for p in probabilities]
    shares[column] = 0.0
    if not (total := math.fsum(shares)):
        return probabilities
    changed = [share / total * (1 - spam) if share else NOT_IN_FORCE for share in shares]
    changed[column] = spam
    return changed


def _log_odds(p: float) -> float:
    return math.log((p + 1e-15) / (1 - p + 1e-15))


class _Layout(NamedTuple):
    lists_start: int  # in the words of the features
    header: bytes  # of the quotes as texts
    # Rows of the number of a text's list, that of a list which is set apart, and its flipped bits.
    pieces: Ints


@lru_cache(maxsize=128)
def _layout(header: bytes) -> _Layout | None:
    numbers, categories = struct.unpack_from("<2I", header, 4)
    lists = fields_of(header)[numbers + categories :]
    numbered = {field: at for at, field in enumerate(lists) if field.kind == TEXT}
    pieces = [
        (at, apart, flipped)
        for field, at in numbered.items()
        for suffix, flipped in APART.items()
        if (apart := numbered.get(Field(TEXT, field.name + suffix))) is not None
    ]
    if not pieces:
        return None
    texts = list(dict.fromkeys(lists[at] for at, _, _ in pieces))
    start = len(header) // 4 + 2 * numbers + categories
    return _Layout(start, pack_header(texts), np.array(pieces))


def _as_text(features: bytes, layout: _Layout) -> bytes | None:
    lists = np.frombuffer(features, np.uint32)[layout.lists_start :]
    texts = np.empty(len(lists), np.uint32)
    length = _write_texts(lists, layout.pieces, texts)
    return layout.header + texts[:length].data if length else None


@inner
def _span_of(lists: Words, number: int) -> slice:
    """Where a list's tokens are."""
    at = signed(0)
    for _ in range(number):
        at += 1 + (signed(lists[at]) & _LENGTH_MASK)
    return slice(at + 1, at + 1 + (signed(lists[at]) & _LENGTH_MASK))


@direct
@kernel
def _write_texts(lists: Words, pieces: Ints, texts: Words) -> int:
    """Write a list for each text with quotes. Returns their words, or 0 if the quotes are short."""
    said = quoted = start = end = signed(0)
    for row in range(len(pieces)):
        text, apart, flipped = pieces[row, 0], pieces[row, 1], pieces[row, 2]
        if row == 0 or text != pieces[row - 1, 0]:
            said += len(lists[_span_of(lists, text)])
            start, end = end, end + 1
        tokens = lists[_span_of(lists, apart)]
        for at in range(len(tokens)):
            texts[end + at] = tokens[at] ^ flipped
        quoted, end = quoted + len(tokens), end + len(tokens)
        texts[start] = end - start - 1
    return end if quoted >= _LEAST_SHARE * said else signed(0)
