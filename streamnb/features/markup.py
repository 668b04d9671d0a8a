"""HTML, split into the text that a reader sees, the text that is hidden, and the tags."""

from html.entities import html5
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.features import looks, tags
from streamnb.features.characters import IS_LETTER, code_points
from streamnb.features.lines import QUOTE_MARK, SIGNATURE_MARK
from streamnb.features.looks import BACKGROUND, COLOUR, ELEMENT, HIDES, KIND, SHOWS
from streamnb.features.names import hashed, slot_of, table_of
from streamnb.features.spelling import INVISIBLE
from streamnb.features.tags import END, LOOK, START, text_of
from streamnb.jit import Ints, Words, inner, kernel, signed

Small = NDArray[np.int32]

PADDING = 200  # characters in a row without a letter, after which more are passed over

_SPACE, _AMPERSAND, _HASH, _SEMICOLON, _X, _ZERO, _NINE, _A, _F, _Z = b" &#;x09afz"
_NEWLINE, _QUOTE_MARK, _SIGNATURE_MARK = map(ord, f"\n{QUOTE_MARK}{SIGNATURE_MARK}")
_SEEN, _HIDDEN = range(2)
_LENGTH, _SINCE_LETTER, _AFTER_TAG = range(3)  # of a text that is being written
_SIGN, _LETTER, _IGNORED = range(3)
_OPEN_LOOK, _OPEN_HIDES, _OPEN_COLOUR, _OPEN_BACKGROUND = range(4)  # of an open element
_DEEPEST = 4096
_LONGEST_ENTITY = 32
_NEAR = 16  # of 255: colours that differ by less in red, green and blue look the same


class _Tables(NamedTuple):
    characters: NDArray[np.uint8]
    entities: Ints
    windows: Words  # what the numbers 128 to 159 stand for in an entity


def _tables() -> _Tables:
    characters = np.zeros(0x110000, np.uint8)
    characters[:0x10000], characters[0x10000:0x32000] = IS_LETTER, _LETTER
    for first, last in INVISIBLE:
        characters[first : last + 1] = _IGNORED
    windows = bytes(range(128, 160)).decode("cp1252", "replace").encode("utf-32-le")
    entities = table_of({name: ord(text[0]) for name, text in html5.items()})
    return _Tables(characters, entities, np.frombuffer(windows, np.uint32))


_TABLES = _tables()


def read_html(text: str, characters: int, kinds: int) -> tuple[str, str, str]:
    """So many characters of each of the three. It tells so many `kinds` of tags apart.

    What is seen has a line for each block, and those of quotes and signatures start with a mark.
    """
    page = code_points(text)
    found = tags.find_tags(text, page, characters, kinds)
    rows, background = looks.looks_of(found.kinds, found.sheet)
    table = np.frombuffer(looks.OTHER + looks.COMMENT + rows, np.int64).reshape(-1, 6)
    opened = np.empty((_DEEPEST, 4), np.int32)
    opened[0] = tags.OTHER, 0, looks.BLACK, background
    texts, states = np.empty((2, characters), np.uint32), np.zeros((2, 3), np.int64)
    counts = np.zeros(looks.ELEMENTS, np.int32)
    _render(page, found.rows, table, *_TABLES, opened, counts, texts, states)
    seen, hidden = map(text_of, texts, states[:, _LENGTH].tolist())
    return seen, hidden, found.markup


@inner
def _numbered(page: Words, at: int, end: int, windows: Words) -> tuple[int, int]:
    """The character that the text from this `&#` stands for, and where the text goes on."""
    base = 16 if page[at + 2] | 32 == _X else 10
    first = after = at + 2 + (base == 16)
    code = signed(0)
    for character in page[first:end]:
        letter = signed(character) | 32
        is_digit = _ZERO <= character <= _NINE
        if not (is_digit or (base == 16 and _A <= letter <= _F)):
            break
        code = min(code * base + (letter - _ZERO if is_digit else letter - _A + 10), 0x110000)
        after += 1
    if after == first:
        return _AMPERSAND, at + 1
    after += after < end and page[after] == _SEMICOLON
    if 128 <= code < 160:
        return signed(windows[code - 128]), after
    return 0xFFFD if code in (0, 0x110000) or 0xD800 <= code < 0xE000 else code, after


@inner
def _entity(page: Words, at: int, end: int, tables: _Tables) -> tuple[int, int]:
    """The same for any `&`. Of the names that fit, the longest counts."""
    if at + 2 < end and page[at + 1] == _HASH:
        return _numbered(page, at, end, tables.windows)
    character, after, state = signed(_AMPERSAND), at + 1, signed(0)
    for last in range(at + 1, min(end, at + 2 + _LONGEST_ENTITY)):
        state = hashed(state, signed(page[last]))
        known = tables.entities[slot_of(tables.entities, state), 1]
        if known:
            character, after = known, last + 1
        if not (_A <= page[last] | 32 <= _Z or _ZERO <= page[last] <= _NINE):
            break
    return character, after


@inner
def _gap(text: Words, length: int) -> int:
    if 0 < length < len(text) and text[length - 1] > _SPACE:
        text[length] = _SPACE
        return length + 1
    return length


@inner
def _end_line(text: Words, length: int) -> int:
    if length > 0 and text[length - 1] == _SIGNATURE_MARK:  # the line is empty
        return length - 1
    length = _gap(text, length)
    if length > 0 and text[length - 1] == _SPACE:
        text[length - 1] = _NEWLINE
    return length


@inner
def _mark_line(text: Words, length: int, flags: int) -> int:
    starts_line = length < len(text) and (length == 0 or text[length - 1] == _NEWLINE)
    if starts_line and flags & (looks.QUOTES | looks.SIGNS):
        text[length] = _QUOTE_MARK if flags & looks.QUOTES else _SIGNATURE_MARK
        return length + 1
    return length


@inner
def _write(page: Words, at: int, end: int, tables: _Tables, text: Words, state: Ints) -> None:
    """An inline tag reads as a space, unless it lies between two letters."""
    length, since_letter, after_tag = state[_LENGTH], state[_SINCE_LETTER], state[_AFTER_TAG]
    while at < end and length < len(text):
        character, at = signed(page[at]), at + 1
        if character == _AMPERSAND:
            character, at = _entity(page, at - 1, end, tables)
        kind = tables.characters[character]
        if kind == _IGNORED:
            continue
        is_gap = character <= _SPACE or (kind == _SIGN and since_letter >= PADDING)
        if is_gap or (after_tag and (kind == _SIGN or since_letter)):
            length = _gap(text, length)
        if not is_gap and length < len(text):
            text[length] = character
            length += 1
            since_letter = 0 if kind == _LETTER else since_letter + 1
        after_tag = 0
    state[_LENGTH], state[_SINCE_LETTER], state[_AFTER_TAG] = length, since_letter, after_tag


@inner
def _is_hidden(element: Small) -> bool:
    colour, background = element[_OPEN_COLOUR], element[_OPEN_BACKGROUND]
    if element[_OPEN_HIDES] & looks.HIDING or colour == looks.TRANSPARENT:
        return True
    if min(colour, background) < 0 or max(colour, background) >= looks.NAMED:
        return bool(colour == background and colour >= 0)
    apart = 0
    for shift in range(0, 24, 8):
        apart = max(apart, abs((colour >> shift & 255) - (background >> shift & 255)))
    return apart < _NEAR


@inner
def _follow(number: int, table: Ints, opened: Small, counts: Small, depth: int) -> tuple[int, int]:
    """Open or close an element. Returns the new depth, and the look of the element in question."""
    look = table[number]
    kind, element, own = look[KIND], look[ELEMENT], number
    is_sibling = kind & looks.ENDS_SIBLING and table[opened[depth, _OPEN_LOOK], ELEMENT] == element
    if (kind & looks.CLOSES or is_sibling) and counts[element]:
        closed = -1
        while closed != element:
            own = opened[depth, _OPEN_LOOK]
            closed, depth = table[own, ELEMENT], depth - 1
            counts[closed] -= 1
    if kind & looks.CLOSES:
        return depth, own
    if kind & looks.EMPTY or depth + 1 == len(opened):
        return depth, number
    outer, inside = opened[depth], opened[depth + 1]
    inside[_OPEN_LOOK] = number
    inside[_OPEN_HIDES] = outer[_OPEN_HIDES] & ~look[SHOWS] | look[HIDES]
    colour, background = look[COLOUR], look[BACKGROUND]
    inside[_OPEN_COLOUR] = outer[_OPEN_COLOUR] if colour == looks.INHERITED else colour
    inside[_OPEN_BACKGROUND] = (
        outer[_OPEN_BACKGROUND] if background == looks.INHERITED else background
    )
    counts[element] += 1
    return depth + 1, number


@kernel
def _render(
    page: Words,
    rows: Small,
    table: Ints,
    characters: NDArray[np.uint8],
    entities: Ints,
    windows: Words,
    opened: Small,
    counts: Small,
    texts: Words,
    states: Ints,
) -> None:
    """`opened` is the stack of open elements, and `counts` says how many there are of each name."""
    tables, at, depth = _Tables(characters, entities, windows), signed(0), signed(0)
    for row in range(len(rows) + 1):
        end = signed(rows[row, START]) if row < len(rows) else len(page)
        hides = opened[depth, _OPEN_HIDES]
        if at < end and not hides & looks.CODE:
            which = _HIDDEN if _is_hidden(opened[depth]) else _SEEN
            if which == _SEEN:
                states[_SEEN, _LENGTH] = _mark_line(texts[_SEEN], states[_SEEN, _LENGTH], hides)
            length = states[which, _LENGTH]
            _write(page, at, end, tables, texts[which], states[which])
            if which == _SEEN and states[_SEEN, _LENGTH] > length:
                states[_HIDDEN, _LENGTH] = _gap(texts[_HIDDEN], states[_HIDDEN, _LENGTH])
            elif which == _HIDDEN and not hides & (looks.GONE | looks.TINY):  # it takes up room
                states[_SEEN, _LENGTH] = _gap(texts[_SEEN], states[_SEEN, _LENGTH])
        if row == len(rows) or states[_SEEN, _LENGTH] == texts.shape[1]:
            break
        depth, look = _follow(signed(rows[row, LOOK]), table, opened, counts, depth)
        is_gone = hides & opened[depth, _OPEN_HIDES] & looks.GONE
        breaks = table[look, KIND] & looks.BREAKS
        if breaks and not is_gone:
            states[_SEEN, _LENGTH] = _end_line(texts[_SEEN], states[_SEEN, _LENGTH])
        if breaks or table[look, HIDES] & looks.HIDING:
            states[_HIDDEN, _LENGTH] = _gap(texts[_HIDDEN], states[_HIDDEN, _LENGTH])
        states[_SEEN, _AFTER_TAG] = states[_HIDDEN, _AFTER_TAG] = 1
        at = signed(rows[row, END])
    if states[_SEEN, _AFTER_TAG]:
        states[_SEEN, _LENGTH] = _gap(texts[_SEEN], states[_SEEN, _LENGTH])
