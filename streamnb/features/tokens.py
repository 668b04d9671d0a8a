"""From text to 32-bit tokens, for a whole batch of texts in one compiled pass."""

import math
import re
import struct
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.features.spelling import normalise as normalise
from streamnb.jit import Ints, Words, inner, kernel, signed, times

Kinds = NDArray[np.uint8]

# What to make of a text. With TAGGED, every line is `name: value`, and its words bear the name.
WORDS, TAGGED, PIECES, PAIRS, LETTERS = range(5)
ONCE = 8  # added to any of them, and always to PIECES: a token counts once in a text
AGAIN = 16  # added to any of them: read the text of the plan before, not the next one
# A field's key, what to make of its text, how much of it to read, and bits to flip in its tokens
PLAN = struct.Struct("<4I")

_GAP, _LETTER, _SYLLABLE, _SIGN = range(4)
_NEWLINE, _SPACE, _ZERO, _NINE, _COLON = b"\n 09:"
_STEM = 4  # characters
_SPARE = 2  # a text has at most so many more tokens than characters
_READINGS = 3  # of one text, at most
_MASK = 0xFFFFFFFF
_PRIME = 0x100000001B3  # FNV-1a's
_SYLLABLES = re.compile(  # the letters of scripts in which spaces do not mark each word
    "[\u1100-\u11ff\u3005\u3040-\u30ff\u3130-\u318f\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\ua9e0-\ua9ff\uaa60-\uaadf"  # Thai, Lao, Myanmar, Khmer
    "\u1950-\u19df\u1a00-\u1aaf\u1b00-\u1b7f\ua980-\ua9df"  # Tai, Buginese, Balinese, Javanese
    "\u3100-\u312f\u31a0-\u31bf\u31f0-\u31ff\ua000-\ua48f]"  # Bopomofo, small kana, Yi
)


def _character_kinds() -> Kinds:
    plane = np.arange(0x10000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    by_category = dict.fromkeys("LMN", _LETTER) | dict.fromkeys("PS", _SIGN)
    kinds = np.array([by_category.get(unicodedata.category(c)[0], _GAP) for c in plane], np.uint8)
    syllables = np.array([match.start() for match in _SYLLABLES.finditer(plane)])
    kinds[syllables[kinds[syllables] == _LETTER]] = _SYLLABLE
    kinds[ord("_")] = _LETTER
    return kinds


_KINDS = _character_kinds()
IS_LETTER = np.isin(_KINDS, (_LETTER, _SYLLABLE))  # for the first 65,536 characters


def tokenize(texts: Sequence[str], plans: bytes) -> tuple[bytes, list[int]]:
    """For each PLAN, its token count and tokens as words; and where those bytes end."""
    tokens, ends, _ = _run(texts, plans, with_spans=False)
    return tokens[: ends[-1]].tobytes(), (4 * ends).tolist()


def spell(text: str, plan: bytes) -> list[tuple[int, str]]:
    """A text's tokens, each with the characters that it comes from."""
    tokens, ends, spans = _run([text], plan[: PLAN.size], with_spans=True)
    spelled, is_letters = [], PLAN.unpack_from(plan)[1] % ONCE == LETTERS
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
        return len(pair) == 2 and pair.isalnum() and not _SYLLABLES.search(pair)

    first = next((at for at in range(start, start - 30, -1) if not inside(at)), start)
    return first, next((at for at in range(end, end + 30) if not inside(at)), end)


def code_points(text: str) -> Words:
    return np.array([text]).view(np.uint32)[: len(text)]  # faster than encoding it


def _run(texts: Sequence[str], plans: bytes, with_spans: bool) -> tuple[Words, Ints, Ints]:
    lengths = list(map(len, texts))
    characters = code_points("".join(texts))
    steps = np.frombuffer(plans, np.uint32).reshape(-1, 4)
    tokens = np.empty(_READINGS * len(characters) + (_SPARE + 1) * len(steps), np.uint32)
    spans = np.empty((len(tokens) if with_spans else 0, 4), np.int64)
    seen = np.zeros(2 << (max(lengths) + _SPARE).bit_length(), np.int64)
    ends = np.empty(len(steps), np.int64)
    _tokenize(characters, np.array(lengths), steps, _KINDS, seen, tokens, spans, ends)
    return tokens, ends, spans


class _Sink(NamedTuple):
    """Where one text's tokens go. Those that it has are the entries of `seen` that bear `stamp`."""

    tokens: Words
    spans: Ints
    seen: Ints
    stamp: int
    once: bool


@inner
def _at(text: Words, at: int) -> int:
    """An unsigned index is not checked for counting from the end, and so is faster."""
    return signed(text[np.uint64(at)])


@inner
def _emit(sink: _Sink, out: int, state: int, span: tuple[int, int, int, int]) -> int:
    """Write the token for a 64-bit hash state at `out`. Returns where the next one goes."""
    state = times(state ^ (state >> 32 & _MASK), 0x2545F4914F6CDD1D)
    token = state >> 32 & _MASK
    is_new = True
    if sink.once:  # with as few branches as can be, since the processor cannot foresee them
        seen, entry = sink.seen, sink.stamp << 32 | token
        slot = np.uint64(token & (len(seen) - 1))
        while np.uint64((seen[slot] ^ entry) - 1) < np.uint64(_MASK):  # another of this text's
            slot = np.uint64((signed(slot) + 1) & (len(seen) - 1))
        is_new, seen[slot] = seen[slot] != entry, entry
    sink.tokens[np.uint64(out)] = token
    if len(sink.spans):
        sink.spans[out, 0], sink.spans[out, 1], sink.spans[out, 2], sink.spans[out, 3] = span
    return out + is_new


@inner
def _kind(character: int, kinds: Kinds) -> int:
    if character < 0x10000:
        return signed(kinds[np.uint64(character)])
    return _LETTER if character < 0x1F000 else _SYLLABLE  # emoji, and rare Han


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
        kind = _kind(_at(text, at), kinds)
        if kind in (_GAP, _SIGN):
            line_starts = tagged and _at(text, at) == _NEWLINE
            at += 1
            continue
        state, end = seed, at
        last = len(text) if kind == _LETTER else min(len(text), at + 2)
        while end < last and _kind(_at(text, end), kinds) == kind:
            state = times(state ^ _at(text, end), _PRIME)
            end += 1
        at = end if kind == _LETTER else at + 1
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
def _pieces(text: Words, kinds: Kinds, key: int, paired: bool, sink: _Sink, out: int) -> int:
    """A piece is a run of letters and digits, or any other visible character.

    Unless they are `paired`, a long piece gives its stem too, one with a digit its shape, and the
    text its length, in steps of half a doubling.
    """
    at = zero = signed(0)  # for a literal 0, numba would compile `_emit` again
    before, before_start = 0, -1
    while at < len(text):
        start, kind = at, _kind(_at(text, at), kinds)
        if kind == _GAP:
            at += 1
            continue
        character = _at(text, at)
        state, at = times(key ^ character, _PRIME), at + 1
        stem, has_digit = key, _ZERO <= character <= _NINE
        while kind == _LETTER and at < len(text) and _kind(_at(text, at), kinds) == _LETTER:
            character, at = _at(text, at), at + 1
            state = times(state ^ character, _PRIME)
            has_digit |= (character >= _ZERO) & (character <= _NINE)
            stem = state if at - start == _STEM else stem
        if not paired:
            out = _emit(sink, out, state, (zero, zero, start, at))
            if at - start > _STEM:
                out = _emit(sink, out, stem, (zero, zero, start, at))
            if has_digit:
                out = _emit(sink, out, _shape(text[start:at], ~key), (zero, zero, start, at))
        elif before_start >= 0:
            pair = times(times(before, _PRIME), _PRIME) ^ state
            out = _emit(sink, out, pair, (zero, zero, before_start, at))
        before, before_start = state ^ (state >> 29), start
    if not paired:
        out = _emit(
            sink, out, key << 8 | int(2 * math.log2(len(text) + 1)), (zero, zero, zero, zero)
        )
    return out


@inner
def _letters(text: Words, kinds: Kinds, key: int, sink: _Sink, out: int) -> int:
    """Every four adjacent characters, or three that end in a script without spaces.

    Every digit reads as 0, and white space and the text's two ends as one space.
    """
    zero = signed(0)
    window, starts = _SPACE, (0, 0, 0)  # 16 bits for each of the last characters, and their places
    for at in range(len(text) + 1):
        character = _at(text, at) if at < len(text) else _SPACE
        kind = _kind(character, kinds)
        if kind == _GAP and window & 0xFFFF == _SPACE:
            continue
        character = _SPACE if kind == _GAP else _ZERO if _ZERO <= character <= _NINE else character
        window = window << 16 | character & 0xFFFF
        letters, start = (window << 16, starts[1]) if kind == _SYLLABLE else (window, starts[0])
        if letters >> 48 != 0:
            state = times(times(key ^ letters >> 32, _PRIME) ^ letters & _MASK, _PRIME)
            out = _emit(sink, out, state, (zero, zero, start, at + 1))
        starts = (starts[1], starts[2], at)
    return out


@kernel
def _tokenize(
    characters: Words,
    lengths: Ints,
    plans: Words,
    kinds: Kinds,
    seen: Ints,
    tokens: Words,
    spans: Ints,
    ends: Ints,
) -> None:
    start = stop = out = texts = 0
    for index in range(len(plans)):
        key, mode, reach = signed(plans[index, 0]), signed(plans[index, 1]), signed(plans[index, 2])
        if index == 0 or not mode & AGAIN:
            start, stop, texts = stop, stop + lengths[texts], texts + 1
        text, what, slots = characters[start : min(stop, start + reach)], mode & (ONCE - 1), 2
        while slots < (len(text) + _SPARE) * 3 // 2:
            slots *= 2
        first, sink = out, _Sink(tokens, spans, seen[:slots], index + 1, mode & ONCE != 0)
        if what in (WORDS, TAGGED):
            out = _words(text, kinds, key, what == TAGGED, sink, first + 1)
        elif what in (PIECES, PAIRS):
            out = _pieces(text, kinds, key, what == PAIRS, sink, first + 1)
        else:
            out = _letters(text, kinds, key, sink, first + 1)
        flipped = plans[index, 3]
        for at in range(first + 1, out if flipped else 0):
            tokens[at] = tokens[at] ^ flipped
        tokens[first], ends[index] = out - first - 1, out
