"""From text to 32-bit tokens, for a whole batch of texts in one compiled pass.

A text must be normalised, unless it is all ASCII.
"""

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamnb.features.characters import (
    CHARACTER_KINDS,
    GAP,
    LETTER,
    SIGN,
    SYLLABLE,
    SYLLABLES,
    Kinds,
    code_points,
    kind_of,
)
from streamnb.features.names import lower
from streamnb.features.spelling import normalise as normalise
from streamnb.jit import Ints, Words, inner, kernel, signed, times

# What to make of a text. With TAGGED, every line is `name: value`, and its words bear the name.
# A plan for PAIRS is the only one, or it comes right after that for the PIECES of its text.
WORDS, TAGGED, PIECES, PAIRS, LETTERS = range(5)
ONCE = 8  # added to any of them: a token counts once in a text
AGAIN = 16  # added to any of them: read the text of the plan before, not the next one
# A field's key, what to make of its text, how much of it to read, and bits to flip in its tokens
PLAN = struct.Struct("<4I")

_NEWLINE, _SPACE, _ZERO, _NINE, _COLON = b"\n 09:"
_STEM = 4  # characters
_SPARE = 2  # a text has at most so many more tokens than characters
_READINGS = 3  # of one text, at most
_FEWEST_SLOTS = 4096  # of `seen`, so that the tokens of a short text seldom meet there
_MASK = 0xFFFFFFFF
_PRIME = 0x100000001B3  # FNV-1a's


def tokenize(texts: Sequence[str], plans: bytes) -> tuple[memoryview, list[int]]:
    """For each PLAN, its token count and tokens as words; and where those words end."""
    tokens, ends, _ = _run(texts, plans, with_spans=False)
    return tokens[: ends[-1]].data, ends.tolist()


def spell(text: str, plan: bytes) -> list[tuple[int, str]]:
    """A text's tokens, each with the characters that it comes from."""
    tokens, ends, spans = _run([text], plan[: PLAN.size], with_spans=True)
    spelled, is_letters = [], PLAN.unpack_from(plan)[1] % ONCE == LETTERS
    text = text.lower() if text.isascii() else text
    for token, (tag, untag, start, end) in zip(
        tokens[1 : ends[0]].tolist(), spans[1 : ends[0]].tolist(), strict=True
    ):
        if is_letters:
            start, end = _whole_words(text, start, end)
        name = f"{text[tag:untag]}: " if tag < untag else ""
        spelled.append((token, name + " ".join(text[start:end].split()) or "(length)"))
    return spelled


def _whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Widen a few letters to the words that they are part of, which people can read."""

    def inside(at: int) -> bool:
        pair = text[at - 1 : at + 1]
        return len(pair) == 2 and pair.isalnum() and not SYLLABLES.search(pair)

    first = next((at for at in range(start, start - 30, -1) if not inside(at)), start)
    return first, next((at for at in range(end, end + 30) if not inside(at)), end)


def _run(texts: Sequence[str], plans: bytes, with_spans: bool) -> tuple[Words, Ints, Ints]:
    lengths = list(map(len, texts))
    characters, longest = code_points("".join(texts)), max(lengths)
    steps = np.frombuffer(plans, np.uint32).reshape(-1, 4)
    room = _READINGS * len(characters) + (_SPARE + 1) * len(steps)
    tokens = np.empty(room + longest, np.uint32)  # at its end, pairs wait for their turn
    spans = np.empty((len(tokens), 4) if with_spans else (0, 0), np.int64)
    seen = np.zeros(max(2 << (longest + _SPARE).bit_length(), _FEWEST_SLOTS), np.int64)
    ends = np.empty(len(steps), np.int64)
    lowered, kinds = np.empty(longest, np.uint32), CHARACTER_KINDS
    _tokenize(characters, np.array(lengths), steps, kinds, lowered, seen, tokens, spans, ends)
    return tokens, ends, spans


class _Sink(NamedTuple):
    tokens: Words
    spans: Ints  # empty, unless they are wanted


@inner
def _at(text: Words, at: int) -> int:
    return signed(text[at])


@inner
def _emit(sink: _Sink, out: int, state: int, span: tuple[int, int, int, int]) -> int:
    """Write the token for a 64-bit hash state at `out`. Returns where the next one goes."""
    state = times(state ^ (state >> 32 & _MASK), 0x2545F4914F6CDD1D)
    sink.tokens[out] = state >> 32 & _MASK
    if len(sink.spans):
        sink.spans[out, 0], sink.spans[out, 1], sink.spans[out, 2], sink.spans[out, 3] = span
    return out + 1


@inner
def _keep(sink: _Sink, first: int, last: int, out: int, plan: Words, seen: Ints) -> int:
    """Move the tokens from `first` to `last` down to `out`, as their plan wants them.

    The entries of `seen` that bear `out` are this text's. Returns where the next token goes.
    """
    once, flipped, stamp = plan[1] & ONCE, signed(plan[3]), out << 32
    slots = _FEWEST_SLOTS
    while slots < min(2 * (last - first), len(seen)):
        slots *= 2
    for at in range(first, last):
        token, is_new = signed(sink.tokens[at]), True
        if once:  # with as few branches as can be, since the processor cannot foresee them
            slot, entry = token & (slots - 1), stamp | token
            while np.uint64((seen[slot] ^ entry) - 1) < np.uint64(_MASK):  # another of this text's
                slot = (slot + 1) & (slots - 1)
            is_new, seen[slot] = seen[slot] != entry, entry
        sink.tokens[out] = token ^ flipped
        for column in range(sink.spans.shape[1]):
            sink.spans[out, column] = sink.spans[at, column]
        out += is_new
    return out


@inner
def _words(text: Words, kinds: Kinds, key: int, tagged: bool, sink: _Sink, out: int) -> int:
    """A word is a run of letters and digits, or two adjacent ones of a script without spaces."""
    at, seed, tag, untag, line_starts, paired_to = signed(0), key, 0, 0, tagged, -1
    while at < len(text):
        start = at
        if line_starts:
            seed, line_starts = key, False
            while at < len(text) and _at(text, at) != _COLON:
                seed = times(seed ^ _at(text, at), _PRIME)
                at += 1
            out = _emit(sink, out, seed, (start, start, start, at))
            tag, untag = start, at
            continue
        kind = kind_of(_at(text, at), kinds)
        if kind in (GAP, SIGN):
            line_starts = tagged and _at(text, at) == _NEWLINE
            at += 1
            continue
        state, end = seed, at
        last = len(text) if kind == LETTER else min(len(text), at + 2)
        while end < last and kind_of(_at(text, end), kinds) == kind:
            state = times(state ^ _at(text, end), _PRIME)
            end += 1
        at = end if kind == LETTER else at + 1
        if end != paired_to:  # or the last character of a run was in a pair already
            out = _emit(sink, out, state, (tag, untag, start, end))
        paired_to = end
    return out


@inner
def _shape(word: Words, state: int) -> int:
    """Hash a word with every digit as 0, and every run of other characters as one."""
    before = _ZERO
    for character in word:
        shape = _ZERO if _ZERO <= character <= _NINE else 1
        if _ZERO in (shape, before):
            state = times(state ^ shape, _PRIME)
        before = shape
    return state


@inner
def _pieces(
    text: Words, kinds: Kinds, key: int, pair_key: int, sink: _Sink, out: int, pair_out: int
) -> tuple[int, int]:
    """A piece is a run of letters and digits, or any other visible character.

    A long piece gives its stem too, one with a digit its shape, and the text its length, in steps
    of half a doubling. Finding the pieces is most of the work, so their pairs are made on the
    way. Returns where the next token goes, and where the next pair does.
    """
    at = zero = signed(0)  # for a literal 0, numba would compile `_emit` again
    before, before_start = 0, -1
    while at < len(text):
        start, kind = at, kind_of(_at(text, at), kinds)
        if kind == GAP:
            at += 1
            continue
        character, at = _at(text, at), at + 1
        state, half = times(key ^ character, _PRIME), times(pair_key ^ character, _PRIME)
        stem, has_digit = key, _ZERO <= character <= _NINE
        while kind == LETTER and at < len(text) and kind_of(_at(text, at), kinds) == LETTER:
            character, at = _at(text, at), at + 1
            state, half = times(state ^ character, _PRIME), times(half ^ character, _PRIME)
            has_digit |= (character >= _ZERO) & (character <= _NINE)
            stem = state if at - start == _STEM else stem
        span = (zero, zero, start, at)
        out = _emit(sink, out, state, span)
        if at - start > _STEM:
            out = _emit(sink, out, stem, span)
        if has_digit:
            out = _emit(sink, out, _shape(text[start:at], ~key), span)
        if before_start >= 0:
            pair = times(times(before, _PRIME), _PRIME) ^ half
            pair_out = _emit(sink, pair_out, pair, (zero, zero, before_start, at))
        before, before_start = half ^ (half >> 29), start
    length = int(2 * math.log2(len(text) + 1))
    return _emit(sink, out, key << 8 | length, (zero, zero, zero, zero)), pair_out


@inner
def _letters(text: Words, kinds: Kinds, key: int, sink: _Sink, out: int) -> int:
    """Every four adjacent characters, or three that end in a script without spaces.

    Every digit reads as 0, and white space and the text's two ends as one space.
    """
    zero = signed(0)
    window, starts = _SPACE, (0, 0, 0)  # 16 bits for each of the last characters, and their places
    for at in range(len(text) + 1):
        character = _at(text, at) if at < len(text) else _SPACE
        kind = kind_of(character, kinds)
        if kind == GAP and window & 0xFFFF == _SPACE:
            continue
        character = _SPACE if kind == GAP else _ZERO if _ZERO <= character <= _NINE else character
        window = window << 16 | character & 0xFFFF
        letters, start = (window << 16, starts[1]) if kind == SYLLABLE else (window, starts[0])
        if letters >> 48 != 0:
            state = times(times(key ^ letters >> 32, _PRIME) ^ letters & _MASK, _PRIME)
            out = _emit(sink, out, state, (zero, zero, start, at + 1))
        starts = (starts[1], starts[2], at)
    return out


@inner
def _lower(text: Words, into: Words) -> None:
    """Only the letters of ASCII, and many at once, which is ten times as fast as Python."""
    for at in range(len(text)):
        into[at] = lower(signed(text[at]))


@kernel
def _tokenize(
    characters: Words,
    lengths: Ints,
    plans: Words,
    kinds: Kinds,
    lowered: Words,
    seen: Ints,
    tokens: Words,
    spans: Ints,
    ends: Ints,
) -> None:
    sink = _Sink(tokens, spans)
    start = length = out = texts = last_pair = signed(0)
    for index in range(len(plans)):
        plan = plans[index]
        key, mode, reach = signed(plan[0]), signed(plan[1]), signed(plan[2])
        if index == 0 or not mode & AGAIN:
            start, length, texts = start + length, lengths[texts], texts + 1
            _lower(characters[start : start + length], lowered)
        text, what = lowered[: min(length, reach)], mode & (ONCE - 1)
        first = last = out + 1
        first_pair = len(tokens) - len(text)
        if what in (WORDS, TAGGED):
            last = _words(text, kinds, key, what == TAGGED, sink, first)
        elif what == LETTERS:
            last = _letters(text, kinds, key, sink, first)
        elif what == PIECES or index == 0:
            pair_key = signed(plans[min(index + 1, len(plans) - 1), 0])
            last, last_pair = _pieces(text, kinds, key, pair_key, sink, first, first_pair)
        if what == PAIRS:
            first, last = first_pair, last_pair
        end = _keep(sink, first, last, out + 1, plan, seen)
        tokens[out] = end - out - 1
        ends[index] = out = end
