"""What is new in a text, apart from the thread that it quotes and from its signature.

The libraries for this take 0.6 to 2 ms for 40 lines, which is several times the cost of reading and
scoring a whole message. Here a kernel picks the few lines that a pattern then has to look at.
"""

import re
from collections.abc import Callable

from streamnb.features import phrases
from streamnb.features.lines import QUOTE_MARK, UNMARKED, notable_lines

MOST_TEXTS = 8  # of one event, that are split

_SEARCHED = 16_000  # characters
_LONGEST_SIGNATURE = 2500
_FORWARDED_WITHIN = 400  # characters from "Forwarded message" to its From line or its first `>`
_SHORT = 400  # characters of a new text that anything beside it can drown
_FEWEST_LETTERS = 8  # of a text that says something of its own


def _exactly(listed: list[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, listed))})"


def _any(listed: list[str], first: Callable[[str], str] = lambda c: c + c.upper()) -> str:
    """In any case. A set for the `first` letter is tried many times as fast as a flag for it."""
    spelled = (f"[{re.escape(first(phrase[0]))}](?i:{re.escape(phrase[1:])})" for phrase in listed)
    firsts = re.escape("".join(sorted({c for phrase in listed for c in first(phrase[0])})))
    return f"(?=[{firsts}])(?:{'|'.join(spelled)})"


def _opening(listed: list[str]) -> str:
    """With a capital."""
    return _any(listed, first=str.upper)


_END = r"[ \t\r]*+(?=\n|\Z)"
_FORWARD = (
    rf"(?:[-#][-# ]{{1,40}}+{_any(phrases.FORWARDED)}|{_opening(phrases.FORWARDED)}).{{0,200}}+"
)
_RULE = rf"[-#]{{2,40}}+ ?{_any(phrases.ORIGINAL)} ?[-#]{{2}}"
_HEADER_BLOCK = (
    rf"(?:_{{10,}}+\s{{1,9}}+)?\*?{_exactly(phrases.FROM)} ?[:：].{{1,300}}+\n(?:.{{0,200}}+\n)??"
    rf"[ \t*]{{0,9}}+{_any(phrases.AFTER_FROM)} ?[:：]"
)
_ON_WROTE = (
    rf"(?:-{{3,5}} )?(?:{_exactly(phrases.ON)} |在|\d{{4}})(?=.{{0,200}}?(?:\d|@|day\b))"
    rf"(?:.{{0,200}}+\n)??(?=.{{0,400}}+(?:(?<=[:：-])|(?<=[:：-]\s)))"
    rf".{{0,200}}?{_exactly(phrases.WROTE)}(?:.{{0,200}}[:：]| -{{3,5}}){_END}"
)
_NAME = r"(?![a-z])(?:[^\s?!]++ ?){1,6}+(?<!\w\w\w\.)"  # a few words that are no sentence
_CLOSING_AND_NAME = rf"{_opening(phrases.CLOSINGS)}[,.!]?[ \t\r]*+\n\s*+{_NAME}{_END}"
_NOTICE = (
    rf"[* ]{{0,9}}+(?:{_opening(phrases.NOTICE_HEADINGS)}[ *]*+[:\r\n]|{_opening(phrases.NOTICES)}"
    rf"|{_opening(phrases.NOTICE_STARTS)}(?:\S*+\s++){{1,8}}?{_any(phrases.MESSAGE)}"
    rf"(?:\S*+\s++){{1,35}}?{_any(phrases.CONFIDENTIAL)})"
)
_LANDMARK = re.compile(
    rf"\n[ \t]*+(?:(?P<forward>{_FORWARD})|(?P<rule>{_RULE})"
    rf"|(?P<thread>{_HEADER_BLOCK}|{_ON_WROTE})"
    rf"|(?P<signature>(?:--|—|_{{2,3}}){_END}|{_exactly(phrases.APPS)}.{{0,50}}+{_END}"
    rf"|{_CLOSING_AND_NAME}|{_NOTICE}))"
)
_MARKED_NEXT = re.compile(r".*+\s*+>")
_ATTRIBUTION = re.compile(rf"{_exactly(phrases.WROTE)}|said|@")
_DATED = re.compile(rf"\s*+{_exactly(phrases.ON)} .*\d")
_MARKED_FORWARD = re.compile(rf"[\s>]{{0,20}}+{_FORWARD}")
_FORWARD_SUBJECT = re.compile(rf"[\s\[]*+{_any(phrases.FORWARD_PREFIXES)} ?[:：]")
_QUOTE_MARKS = re.compile(r"(?<=\n)[ \t]{0,8}+>[> ]*+")
_WORD = re.compile(r"[^\W\d_]+")
_FILLERS = frozenset(phrases.FILLERS)


Pieces = tuple[str, str, str]  # what is new, what is quoted, and the signature
_NEW, _QUOTED, _SIGNATURE = range(3)


def is_forward(subject: str) -> bool:
    return bool(_FORWARD_SUBJECT.match(subject))


def split(text: str, forwarded: bool = False) -> Pieces:
    """A forwarded message counts as new, and so does all of a text that says nothing of its own.

    Nor is anything set apart from a long new text, unless it is twice as long. It cannot drown
    that text, and lists and correspondents are known by their footers and signatures.

    `forwarded`: the subject says that the first message which the text holds was forwarded.
    """
    lines, most_new = "\n" + text[:_SEARCHED], max(_SHORT, len(text) // 3)
    if len(starts := _starts(lines, forwarded, most_new)) == 1:
        return text, "", ""
    lines += text[_SEARCHED:]
    pieces: tuple[list[str], ...] = ([], [], [])
    ends = [start for start, _ in starts[1:]] + [len(lines)]
    for (start, kind), end in zip(starts, ends, strict=True):
        is_too_long = kind == _SIGNATURE and end - start > _LONGEST_SIGNATURE
        pieces[_NEW if is_too_long else kind].append(lines[start:end])
    new, quoted, signature = ["".join(piece).strip() for piece in pieces]
    if len(new) > most_new:
        return text, "", ""
    if _says_something(new):
        return new, quoted, signature
    if _says_something(quoted):  # without the marks, which a model has seen only in good mail
        return _QUOTE_MARKS.sub("", f"{new}\n{quoted}"), "", signature
    return text, "", ""


def _starts(lines: str, forwarded: bool, most_new: int) -> list[tuple[int, int]]:
    """Where each stretch starts, and its kind. It ends early where too much is new."""
    starts, at = [(0, _NEW)], 0
    forward_reaches = len(lines) if forwarded else -1
    for start, end, mark in notable_lines(lines):
        last_start, last_kind = starts[-1]
        if last_kind == _NEW and start - last_start > most_new + _SHORT:
            return starts[:1]
        if start < at:
            continue
        if mark != UNMARKED:
            at, landmark = end, "marked" if mark == ord(QUOTE_MARK) else "marked signature"
        elif found := _LANDMARK.match(lines, start):
            at, landmark = found.end(), found.lastgroup or ""
        else:
            continue
        if landmark == "signature":
            starts += [(start, _SIGNATURE)] if last_kind == _NEW else []
        elif landmark == "marked signature":
            starts += (start, _SIGNATURE), (at, last_kind)
        elif landmark == "forward" or start <= forward_reaches:
            starts.append((start, _NEW))
            has_more = landmark in ("forward", "rule")  # its From line follows
            forward_reaches = at + _FORWARDED_WITHIN if has_more else -1
        elif landmark == "marked":  # answers may follow, and stand between the quotes
            kind = _NEW if _MARKED_FORWARD.match(lines, start) else _QUOTED
            starts += (_with_attribution(lines, last_start, start), kind), (at, _NEW)
        else:
            starts.append((start, _QUOTED))
            if not _MARKED_NEXT.match(lines, at):  # nothing tells where such a quote ends
                break
    return starts


def _with_attribution(lines: str, earliest: int, start: int) -> int:
    """Where a quote starts if the "Ann wrote:" before it belongs to it. That may take two lines."""
    first = max(earliest, start - 400)
    before = lines[first:start].rstrip()
    if not before.endswith((":", "：")):
        return start
    line = max(before.rfind("\n"), 0)
    if not _ATTRIBUTION.search(before, line):
        return start
    previous = max(before.rfind("\n", 0, line), 0)
    return first + (previous if _DATED.match(before, previous, line) else line)


def _says_something(text: str) -> bool:
    """More than a greeting, "FYI" or "see below"."""
    if len(text) > 120:
        return True
    words = [word for word in _WORD.findall(text.lower()) if word not in _FILLERS]
    return len("".join(words).encode()) >= _FEWEST_LETTERS
