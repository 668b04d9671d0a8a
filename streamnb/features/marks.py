"""What other filters do to a message that they take for spam. It would give the label away."""

import re

from streamnb.features import mime
from streamnb.features.authentication import came_from_outside
from streamnb.features.headers import RECEIVED, TYPE, Head, read_head

_ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:From (?!\s{0,75}:).*+\n?)?")
_ORIGINAL = "x-spam-type=original"  # in the type of the part that SpamAssassin has wrapped
_REPORT_BYTES = 64 * 1024
_WRAPPERS = 3  # one inside the other, at most

_DOUBT = r"(?:(?:suspected|possible|possibly|probable|probably|likely|potential|maybe)[ _-]?)?"
_VERDICT = (
    r"(?:spam(?:[ -]?verdacht)?|junk(?: ?e?-?mail)?|phish(?:ing)?|bulk|virus|uce|спам|迷惑メール"
    r"|스팸|垃圾邮件|pourriel|ind[ée]sirable)"
)
_GRADE = r"(?:[ _:=-]{0,3}(?:low|med|medium|high|score|suspected|detected))?[\d .,:=/()%?!#*+_-]"
_TAG = (
    rf"[\[{{(][ *!?-]{{0,8}}{_DOUBT}{_VERDICT}{_GRADE}{{0,30}}[\]}})]:?"
    rf"|[*+=!#]{{1,8}}+ ?{_DOUBT}{_VERDICT}{_GRADE}{{0,30}}[*+=!#]:?"
    rf"|{_DOUBT}spam(?:-(?:low|med|high)| ?\([\d.]{{1,6}}\))?:"
)
_TAGGED = re.compile(
    rf"\A((?: *+(?:re|aw|fwd?): *+){{0,5}}+)(?: *+(?:{_TAG})){{1,5}}+ *+", re.IGNORECASE
)


def untagged(subject: str) -> str:
    """Without a tag such as ***SPAM*** or [Junk] at its start, or after "Re:"."""
    tagged = _TAGGED.match(subject)
    return tagged[1] + subject[tagged.end() :] if tagged else subject


def unwrapped(raw: bytes) -> bytes:
    """The message inside SpamAssassin's report, if this is one, and else the message itself.

    A report that came from outside stays whole: a spammer could show one text and attach another.
    """
    for _ in range(_WRAPPERS):
        if raw.find(_ORIGINAL.encode(), 0, _REPORT_BYTES) < 0:
            break
        report, *parts = mime.parts(raw, *extent(raw), most=3, enters=False)
        if len(parts) < 2 or _ORIGINAL not in parts[1].head.groups[TYPE]:
            break
        if came_from_outside(report.head.groups[RECEIVED].split("\n")):
            break
        raw = parts[1].content(mime.READ_BYTES)
    return raw


def extent(raw: bytes) -> tuple[int, int]:
    """What is read of a message: not a BOM or an mbox `From ` line before it."""
    envelope = _ENVELOPE.match(raw, 0, mime.READ_BYTES)
    return envelope.end() if envelope else 0, min(len(raw), mime.READ_BYTES)


def read_header(raw: bytes) -> Head:
    message = unwrapped(raw)
    return read_head(message, *extent(message))
