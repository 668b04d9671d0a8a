"""The header of a message or part, unfolded and sorted by what its lines are for."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamnb.features.names import hashed, lower, slot_of, table_of
from streamnb.features.searching import Bytes, find, line_end
from streamnb.jit import Ints, direct, inner, kernel, signed

# The first five hold lines of `name:value`, but for SUBJECT; the others, one value.
# RECEIVED has the servers' checks of the sender too, since their place tells who wrote them.
SUBJECT, SENDER, RECIPIENTS, RECEIVED, OTHERS, TYPE, TRANSFER, DISPOSITION = range(8)
_IGNORED = 8
HEADER_BYTES = 256 * 1024  # that are read, at most
_BETWEEN_GROUPS = "\0" * 16  # Python searches in steps as long as this
_LONGEST_NAME, _RECEIVED_LETTERS = 80, len("received")
_NEWLINE, _RETURN, _SPACE, _TAB, _COLON, _TILDE, _ESCAPE, _EQUALS, _ASK = b"\n\r \t:~\x1b=?"

# A filter's verdict, or a mailbox's note of where the message lies, would leak the label.
_NEVER_READ = (
    "date: status: content-length: lines: x-status x-keywords x-uid x-imap x-mozilla- x-gm-"
    " x-gmail-labels x-folder x-label x-evolution x-sieve x-streamnb x-bogosity x-crm114"
    " x-proofpoint x-barracuda x-ms-exchange-organization-scl x-amavis"
    " x-ui-filterresults x-ui-out-filterresults x-message-delivery x-message-info x-mox-reason"
    " x-recommended-action x-ms-exchange-organization-pcl x-forefront"
    " x-yahoofilteredbulk x-icl- x-apple-action x-apple-movetofolder x-bayes x-canit x-assp"
    " x-pmx- x-cmae- x-vr- x-vade x-kse- x-klms- x-tm-as- x-sophos x-pyzor"
    " x-razor x-dcc- x-clx- x-text-classification x-getmail-filter x-upstream-"
)
# Checks of the sender that another server made, or is said to have made.
_HEARSAY = (
    "arc-authentication-results: authentication-results- x-original-authentication-results:"
    " x-ms-exchange-authentication-results:"
)
_SPAM, _JUNK, _VIRUS, _MAILSCAN = map(int.from_bytes, (b"spam", b"junk", b"virus", b"ailscan"))
_GROUP_OF_START = {
    "subject:": SUBJECT,
    **dict.fromkeys(("received:", "received-spf:", "authentication-results:"), RECEIVED),
    **dict.fromkeys(("from:", "sender:", "reply-to:", "return-path:"), SENDER),
    **dict.fromkeys(("to:", "cc:", "bcc:", "delivered-to:"), RECIPIENTS),
    "content-type:": TYPE,
    "content-transfer-encoding:": TRANSFER,
    "content-disposition:": DISPOSITION,
    **dict.fromkeys(f"{_NEVER_READ} {_HEARSAY}".split(), _IGNORED),
}
_STARTS = table_of({start: group + 1 for start, group in _GROUP_OF_START.items()})
_GAP = len(_BETWEEN_GROUPS)
_LINES = np.empty((HEADER_BYTES // 2 + 1, 4), np.int32)  # for `_sort`, in which no thread can start


class Head(Struct):
    groups: list[str]  # with bytes that are not UTF-8 escaped
    is_plain: bool  # nothing in it is encoded
    has_checks: bool  # a line of RECEIVED is no Received line
    end: int  # where the body starts


def read_head(raw: bytes, start: int, end: int, limit: int = HEADER_BYTES) -> Head:
    """The header at the start of raw[start:end], of which `limit` bytes are read."""
    size = min(end - start, limit, HEADER_BYTES)
    text = np.empty(3 * size + _IGNORED * (_GAP + 1), np.uint8)
    length, is_plain, has_checks, body = _sort(raw, start, size, end, _STARTS, _LINES, text)
    groups = str(text[:length].data, "utf-8", "surrogateescape").split(_BETWEEN_GROUPS)
    return Head(groups, is_plain, has_checks, body)


@inner
def folded_end(raw: bytes, at: int) -> int:
    """The end of a line with those that continue it."""
    end = line_end(raw, at)
    while end + 1 < len(raw) and raw[end + 1] in (_SPACE, _TAB):
        end = line_end(raw, end + 1)
    return end


@inner
def is_blank(raw: bytes, at: int) -> bool:
    """Whether the line that starts here is empty, and so ends the header."""
    return bool(
        raw[at] == _NEWLINE
        or (raw[at] == _RETURN and at + 1 < len(raw) and raw[at + 1] == _NEWLINE)
    )


@inner
def _group(line: bytes, starts: Ints) -> tuple[int, int]:
    """What a line is for, and the length of its name."""
    group, state, last = signed(OTHERS), signed(0), signed(0)
    for at in range(min(len(line), _LONGEST_NAME) + 1):
        character = lower(signed(line[at])) if at < len(line) and line[at] != _RETURN else _COLON
        state, last = hashed(state, character), (last << 8 | character) & (2**56 - 1)
        known = starts[slot_of(starts, state), 1]
        group = known - 1 if known else group
        if character == _COLON:
            return group if at else _IGNORED, at
        is_verdict = last & 0xFFFFFFFF in (_SPAM, _JUNK) or last & 0xFFFFFFFFFF == _VIRUS
        if is_verdict or last == _MAILSCAN or not _SPACE < character <= _TILDE:
            break
    return _IGNORED, 0


@inner
def _unfold(value: bytes, text: Bytes, length: int) -> int:
    """Add a value without the blanks at the start of its lines. Returns the new length."""
    at = signed(0)
    while at < len(value):
        while at < len(value) and value[at] in (_SPACE, _TAB, _RETURN):
            at += 1
        end = min(line_end(value, at) + 1, len(value))
        while at < end:
            stop = find(value, at, end, _RETURN)
            length, at = _copy(value[at:stop], text, length), stop + 1
        at = end
    return length


@inner
def _copy(piece: bytes, text: Bytes, length: int) -> int:
    """Without a branch, so that it copies many bytes at once."""
    for at in range(len(piece)):
        byte = piece[at]
        text[length + at] = _SPACE if (byte == 0) | (byte == _NEWLINE) else byte
    return length + len(piece)


@inner
def _is_plain(text: Bytes) -> bool:
    """Without a branch, so that it looks at many bytes at once. The last byte is not read."""
    is_encoded = False
    for at in range(len(text) - 1):
        byte, following = text[at], text[at + 1]
        is_encoded |= (byte > _TILDE) | (byte == _ESCAPE) | (byte == _EQUALS) & (following == _ASK)
    return not is_encoded


@direct
@kernel
def _sort(
    whole: bytes, at: int, size: int, last: int, starts: Ints, lines: NDArray[np.int32], text: Bytes
) -> tuple[int, bool, bool, int]:
    """Write the groups to `text`, with NULs between them. Returns what `Head` needs."""
    raw, stop = whole[:last], at + size
    count, length, has_checks = 0, signed(0), False
    while at < len(raw) and not is_blank(raw, at):
        end = folded_end(raw, at)
        if at < stop:
            group, name = _group(raw[at : min(end, stop)], starts)
            row, count = lines[count], count + 1
            row[0], row[1], row[2], row[3] = group, at, at + name, min(end, stop)
            has_checks |= group == RECEIVED and name != _RECEIVED_LETTERS
        at = end + 1
    for wanted in range(_IGNORED):
        first = length
        for row in lines[:count]:
            if row[0] != wanted and not (wanted == OTHERS and TYPE <= row[0] < _IGNORED):
                continue
            if length > first:
                if wanted >= TYPE:
                    break
                text[length], length = _NEWLINE, length + 1
            if SENDER <= wanted <= OTHERS:
                length = _unfold(raw[row[1] : row[2]], text, length) + 1
                text[length - 1] = _COLON
            length = _unfold(raw[row[2] + 1 : row[3]], text, length)
        for _ in range(_GAP):
            text[length], length = 0, length + 1
    body = min(line_end(raw, at) + 1, len(raw))
    return length - _GAP, _is_plain(text[:length]), has_checks, body
