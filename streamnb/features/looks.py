"""What a tag does to the text inside it: the little of HTML and CSS that decides what is seen."""

import re
import struct
import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache

ATTRIBUTES = (
    *("style", "class", "id", "hidden", "color", "bgcolor", "background", "text", "size"),
    "type",  # of a blockquote
)
ELEMENTS = 1024  # names are told apart by a hash below this

# A look is a row of these.
KIND, ELEMENT, HIDES, SHOWS, COLOUR, BACKGROUND = range(6)
BREAKS, EMPTY, CLOSES, ENDS_SIBLING = 1, 2, 4, 8  # in KIND
GONE, INVISIBLE, TINY, CODE = 1, 2, 4, 8  # in HIDES, and in SHOWS those that it undoes
HIDING, QUOTES, SIGNS = 15, 16, 32  # there too: all of those; and what the text is part of
INHERITED, UNKNOWN, TRANSPARENT, NAMED = -1, -2, -3, 1 << 24  # colours beside 0xRRGGBB
BLACK, WHITE = 0, 0xFFFFFF
_ROW = struct.Struct("6q")
OTHER = _ROW.pack(BREAKS | EMPTY, 0, 0, 0, INHERITED, INHERITED)  # for tags past the bound
COMMENT = _ROW.pack(EMPTY, 0, 0, 0, INHERITED, INHERITED)

Style = dict[str, str]
Declarations = tuple[tuple[str, str], ...]  # a style that can be the key of a cache

_BLOCKS = re.compile(
    "address|article|aside|blockquote|body|br|button|caption|center|d[dlt]|details|dir|div|fieldset"
    "|fig.*|footer|form|frame.*|h[1-6r]|head|header|html|iframe|img|input|legend|li|main|marquee"
    "|menu|nav|[ou]l|option|p|pre|section|select|summary|table|t[dhr]|tbody|textarea|tfoot|thead"
)
_EMPTY = re.compile("area|base.*|br|col|embed|frame|hr|img|input|link|meta|param|source|wbr")
_QUOTES = re.compile(r"blockquote\n(?s:.*)(?:type=cite|quote)|div\n(?s:.*)class=.*yahoo_quoted")
_SIGNS = re.compile(r"\n(?:class|id)=.*signature")
_ENDS_SIBLING = re.compile("p|li|d[dt]|t[dhr]|option")
_OWN_STYLE: dict[str, Style] = {
    "a": {"color": "blue"},
    **{name: {"display": "none"} for name in ("title", "template", "noframes", "noembed")},
}
_STYLE_OF_ATTRIBUTE = {"color": "color", "text": "color", "bgcolor": "background"}
_COLOURS = {"white": WHITE, "black": BLACK, "snow": WHITE, "ivory": WHITE, "ghostwhite": WHITE}
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_DECLARATION = re.compile(r"(?:^|;)\s*+([a-z-]++)\s*+:\s*+([^;!]{0,100}+)")
_MARK = re.compile(r"\n(class|id)=(.*)")
_BRACE = re.compile(r"([^{}]*+)([{}]|\Z)")
_SELECTOR = re.compile(r"[\w-]*+(?:[.#][\w-]++)?")
_LENGTH = re.compile(r"(-?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}))\s?([a-z%]*)")
_HEX = re.compile(r"#?([0-9a-f]{6})\b|#([0-9a-f]{3})\b")
_RGB = re.compile(r"rgba?\(\s*(\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})")
_NOTHING_LEFT = re.compile(r"rect\((?:[01](?:px)?[, ]*){4}\)")
_CLEAR = re.compile(
    r"transparent|#[0-9a-f]{6}00|#[0-9a-f]{3}0|(?:rgb|hsl)a?\((?:(?:[^,]*,){3}|.*/)[ 0.]+\)"
)
_PIXELS = {"em": 16, "rem": 16, "%": 0.16, "in": 96, "cm": 38, "mm": 3.8}  # in one of each
_LEAST = {"opacity": 0.05, "font-size": 2.5, "height": 1.5, "width": 1.5} | dict.fromkeys(
    ("left", "top", "text-indent", "margin-left", "margin-top"), -500
)  # with less, text cannot be seen
_PROPERTIES = {
    **{name: name for name in ("display", "visibility", "overflow", "clip", "color", *_LEAST)},
    **dict.fromkeys(("background", "background-color", "background-image"), "background"),
    **dict.fromkeys(("overflow-x", "overflow-y"), "overflow"),
    "font": "font-size",
    "max-height": "height",
    "max-width": "width",
}


def looks_of(tags: Sequence[str], sheet: str) -> tuple[bytes, int]:
    """Their rows, and the page's background. A tag is its name, and lines of `attribute=value`."""
    rules, background = _rules(sheet) if sheet else ({}, WHITE)
    if not rules:
        return b"".join(map(_look, tags)), background
    applied = [(tag, _applied(tag, rules)) for tag in tags]
    return b"".join([_look(tag, own) if own else _look(tag) for tag, own in applied]), background


def _applied(tag: str, rules: Mapping[str, Style]) -> Declarations:
    name = tag.partition("\n")[0]
    style = rules.get(name, {})
    for attribute, value in _MARK.findall(tag):
        for own in value.split():
            mark = ("#" if attribute == "id" else ".") + own
            style = style | rules.get(mark, {}) | rules.get(name + mark, {})
    return tuple(style.items())


def _rules(sheet: str) -> tuple[dict[str, Style], int]:
    """Only those with a simple selector, and outside of `@media`."""
    rules: dict[str, Style] = {}
    depth, selectors, background = 0, "", WHITE
    for text, brace in _BRACE.findall(_COMMENT.sub("", sheet.lower())):
        if brace == "{":
            depth, selectors = depth + 1, "" if depth else text.rpartition(";")[2]
        elif depth:
            depth, style = depth - 1, _declarations(text) if selectors else {}
            for selector in map(str.strip, selectors.split(",") if style else ()):
                if _SELECTOR.fullmatch(selector):
                    rules.setdefault(selector, {}).update(style)
                elif "background" in style and ":" not in selector:
                    background = UNKNOWN  # it may be anywhere
    return rules, background


def _declarations(text: str) -> Style:
    return {
        _PROPERTIES[name]: value.strip()
        for name, value in _DECLARATION.findall(text)
        if name in _PROPERTIES
    }


@lru_cache(maxsize=4096)
def _look(tag: str, rules: Declarations = ()) -> bytes:
    name, *lines = tag.split("\n")
    closes, name = name.startswith("/"), name.removeprefix("/")
    style = {} if closes else _style(name, lines, rules)
    element, kind, display = _element(name)
    kind |= CLOSES * closes
    kind |= BREAKS * (style.get("display", display) not in ("inline", "none", "contents"))
    has_only_colours = style.keys() <= {"color", "background"}  # as most tags do
    hides, shows = (0, 0) if has_only_colours else _hiding(style)
    hides |= CODE * (name in ("style", "script"))
    hides |= QUOTES * bool(_QUOTES.match(tag)) | SIGNS * bool(_SIGNS.search(tag))
    colour, background = _colour(style.get("color")), _colour(style.get("background"))
    background = INHERITED if background == TRANSPARENT else background
    return _ROW.pack(kind, element, hides, shows, colour, background)


@lru_cache(maxsize=256)
def _element(name: str) -> tuple[int, int, str]:
    """Its ELEMENT, its KIND, and how it is displayed unless a style says otherwise."""
    kind = EMPTY if _EMPTY.fullmatch(name) else ENDS_SIBLING if _ENDS_SIBLING.fullmatch(name) else 0
    display = "block" if _BLOCKS.fullmatch(name) else "inline"
    return zlib.crc32(name.encode()) % ELEMENTS, kind, display


def _style(name: str, lines: list[str], rules: Declarations) -> Style:
    attributes = {key: value for key, _, value in (line.partition("=") for line in reversed(lines))}
    style = dict(_OWN_STYLE.get(name, ()))
    for attribute, value in attributes.items():
        if attribute in _STYLE_OF_ATTRIBUTE:
            style[_STYLE_OF_ATTRIBUTE[attribute]] = value.strip()
    if "background" in attributes:
        style["background"] = "url()"
    if "size" in attributes:
        style["font-size"] = "medium"
    if "hidden" in attributes:
        style["display"] = "none"
    style.update(rules)
    if "style" in attributes:
        style |= _declarations(_COMMENT.sub("", attributes["style"]))
    return style


def _hiding(style: Style) -> tuple[int, int]:
    """How it hides its text, and which ways of hiding it undoes."""
    low = {name for name, value in style.items() if name in _LEAST and _is_low(name, value)}
    if style.get("overflow") not in ("hidden", "clip"):
        low -= {"height", "width"}
    is_gone = style.get("display") == "none" or bool(low - {"font-size"})
    is_gone |= bool(_NOTHING_LEFT.fullmatch(style.get("clip", "")))
    visibility, size = style.get("visibility"), style.get("font-size")
    hides = GONE * is_gone | INVISIBLE * (visibility in ("hidden", "collapse"))
    shows = INVISIBLE * (visibility == "visible")
    if "font-size" in low:
        hides |= TINY
    elif size and size != "inherit" and (size.endswith("rem") or not size.endswith(("em", "%"))):
        shows |= TINY
    return hides, shows


@lru_cache(maxsize=512)
def _is_low(name: str, value: str) -> bool:
    length = _LENGTH.search(value)
    return length is not None and float(length[1]) * _PIXELS.get(length[2], 1) < _LEAST[name]


@lru_cache(maxsize=512)
def _colour(value: str | None) -> int:
    if not value or value in ("inherit", "currentcolor", "none"):
        return INHERITED
    if "url(" in value or "gradient(" in value:
        return UNKNOWN
    if _CLEAR.fullmatch(value):
        return TRANSPARENT
    if digits := _HEX.match(value):
        return int(digits[1] or "".join(2 * digit for digit in digits[2]), 16)
    if rgb := _RGB.match(value):
        red, green, blue = (min(int(part), 255) for part in rgb.groups())
        return red << 16 | green << 8 | blue
    return _COLOURS.get(value, NAMED | zlib.crc32(value.encode()) % NAMED)
