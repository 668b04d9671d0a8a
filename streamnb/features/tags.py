"""Where a page's tags are, in one linear pass. A tree would cost far more."""

from codecs import utf_32_le_decode

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamnb.features.looks import ATTRIBUTES
from streamnb.features.names import hashed, lower, slot_of, table_of
from streamnb.jit import Ints, Words, inner, kernel, signed

START, END, LOOK = range(3)  # of a tag
OTHER, COMMENT, FIRST_LOOK = range(3)  # the numbers of looks

_OPEN, _CLOSE, _SPACE, _SLASH, _BANG, _ASK, _DASH, _EQUALS, _NEWLINE = b"<> /!?-=\n"
_QUOTE, _APOSTROPHE, _A, _Z = b"\"'az"
_VALUE_CHARACTERS = 1500  # read of an attribute
_TAG_CHARACTERS = 1000  # kept of a tag as evidence, so that an inline picture leaves room
_IS_ATTRIBUTE, _IS_RAW, _IS_CODE, _IS_SHEET = 1, 2, 4, 8


_NAMES = table_of(
    dict.fromkeys(ATTRIBUTES, _IS_ATTRIBUTE)
    | {"title": _IS_RAW, "script": _IS_RAW | _IS_CODE}
    | {"style": _IS_ATTRIBUTE | _IS_RAW | _IS_CODE | _IS_SHEET}
)


class Tags(Struct):
    rows: NDArray[np.int32]
    kinds: list[str]  # the different ones, as `looks_of` takes them, from FIRST_LOOK on
    sheet: str  # what its style elements hold
    markup: str  # the start of what its tags, comments, styles and scripts hold


def find_tags(text: str, page: Words, characters: int, looks: int) -> Tags:
    """`page` is `text`. It tells `looks` kinds of tags apart, and keeps `characters` of markup."""
    looks = min(looks, len(page) // 3)
    rows = np.empty((len(page) // 3 + 1, 3), np.int32)
    seen = np.zeros((2 << looks.bit_length(), 2), np.int64)
    kinds = np.empty(min(len(page), 64 * looks) + 2 * _VALUE_CHARACTERS, np.uint32)
    sheet, markup = np.empty(32 * looks, np.uint32), np.empty(characters, np.uint32)
    count, *ends = _find(page, text.rfind("-->"), _NAMES, looks, seen, rows, kinds, sheet, markup)
    kind_text, *texts = map(text_of, (kinds, sheet, markup), ends)
    return Tags(rows[:count], kind_text.split("\0")[:-1], *texts)


def text_of(characters: Words, length: int) -> str:
    return utf_32_le_decode(characters[:length].data)[0]


@inner
def _at(page: Words, at: int) -> int:
    """Past its end, a page reads as the end of a tag."""
    return signed(page[at]) if at < len(page) else _CLOSE


@inner
def _name(page: Words, at: int) -> tuple[int, int]:
    """Where the name of an element or attribute ends, and its hash."""
    state = lower(_at(page, at))
    for after in range(at + 1, len(page)):
        character = signed(page[after])
        if character <= _SPACE or character in (_CLOSE, _SLASH, _EQUALS):
            return after, state
        state = hashed(state, lower(character))
    return len(page), state


@inner
def _value(page: Words, at: int) -> tuple[int, int, int]:
    """The start and end of the value after an attribute's name, and where the tag goes on."""
    while _at(page, at) <= _SPACE:
        at += 1
    if _at(page, at) != _EQUALS:
        return at, at, at
    at += 1
    while _at(page, at) <= _SPACE:
        at += 1
    quote, end = _at(page, at), at + 1
    if quote in (_QUOTE, _APOSTROPHE):
        while end < len(page) and page[end] != quote:
            end += 1
        if end < len(page):
            return at + 1, end, end + 1
    end = at
    while _at(page, end) > _SPACE and _at(page, end) != _CLOSE:
        end += 1
    return at, end, end


@inner
def _copy(page: Words, start: int, end: int, into: Words, length: int) -> int:
    """Add what fits, in lower case, and with each run of white space as one space."""
    for own in page[start:end]:
        if length == len(into):
            break
        character = max(lower(signed(own)), _SPACE)
        if character != _SPACE or (length > 0 and into[length - 1] != _SPACE):
            into[length] = character
            length += 1
    return length


@inner
def _add(character: int, into: Words, length: int) -> int:
    if length == len(into):
        return length
    into[length] = character
    return length + 1


@inner
def _comment_end(page: Words, start: int, may_close: bool) -> int:
    """Where its `>` is. Declarations, and comments that are never closed, end at the first."""
    is_long = may_close and page[start + 2] == _DASH and page[start + 3] == _DASH
    for at in range(start + 2, len(page)):
        if page[at] == _CLOSE:
            last = at - 1 - (page[at - 1] == _BANG)
            if not is_long or (page[last] == _DASH and page[last - 1] == _DASH):
                return at
    return len(page)


@inner
def _raw_end(page: Words, at: int, name: int, letters: int) -> int:
    """Where the end tag is of an element in which `<` is only text."""
    for end in range(at, len(page) - letters - 1):
        if page[end] == _OPEN and page[end + 1] == _SLASH:
            state = 0
            for letter in page[end + 2 : end + 2 + letters]:
                state = hashed(state, lower(signed(letter)))
            if state == name:
                return end
    return len(page)


@inner
def _attributes(page: Words, at: int, names: Ints, kinds: Words, length: int) -> tuple[int, int]:
    """Add those that matter to `kinds`. Returns where the tag's `>` is, and the new length."""
    while at < len(page) and page[at] != _CLOSE:
        if page[at] <= _SPACE or page[at] == _SLASH:
            at += 1
            continue
        start = at
        end, name = _name(page, start)
        first, last, at = _value(page, end)
        if names[slot_of(names, name), 1] & _IS_ATTRIBUTE:
            length = _copy(page, start, end, kinds, _add(_NEWLINE, kinds, length))
            length = _add(_EQUALS, kinds, length)
            length = _copy(page, first, min(last, first + _VALUE_CHARACTERS), kinds, length)
    return at, length


@kernel
def _find(
    page: Words,
    last_comment_end: int,
    names: Ints,
    looks: int,
    seen: Ints,
    rows: NDArray[np.int32],
    kinds: Words,
    sheet: Words,
    markup: Words,
) -> tuple[int, int, int, int]:
    """Returns how much of `rows`, `kinds`, `sheet` and `markup` is filled."""
    at = count = known = in_kinds = in_sheet = in_markup = signed(0)
    while at < len(page) - 2:
        if page[at] != _OPEN:
            at += 1
            continue
        start, second = at, signed(page[at + 1])
        if _A <= lower(signed(page[at + 1 + (second == _SLASH)])) <= _Z:
            name_end, name = _name(page, start + 1)
            length = _copy(page, start + 1, min(name_end, start + 40), kinds, in_kinds)
            end, length = _attributes(page, name_end, names, kinds, length)
            state = 0
            for character in kinds[in_kinds:length]:
                state = hashed(state, signed(character))
            slot = slot_of(seen, state)
            if not seen[slot, 1] and known < looks and length < len(kinds):
                seen[slot, 0], seen[slot, 1] = state, FIRST_LOOK + known
                kinds[length], in_kinds, known = 0, length + 1, known + 1
            look, at, flags = seen[slot, 1], end + 1, names[slot_of(names, name), 1]
            if flags & _IS_RAW:
                at = _raw_end(page, at, name, name_end - start - 1)
            if flags & _IS_SHEET:
                in_sheet = _copy(page, end + 1, at, sheet, in_sheet)
        elif second in (_BANG, _ASK, _SLASH):
            end = _comment_end(page, start, start < last_comment_end)
            look, at, flags = COMMENT, end + 1, 0
        else:
            at += 1
            continue
        rows[count, START], rows[count, END], rows[count, LOOK] = start, end + 1, look
        count += 1
        last = at if flags & _IS_CODE else end
        in_markup = _copy(page, start + 1, min(last, start + _TAG_CHARACTERS), markup, in_markup)
        if in_markup and markup[in_markup - 1] != _SPACE:
            in_markup = _add(_SPACE, markup, in_markup)
    return count, in_kinds, in_sheet, in_markup
