"""An id for a message that stays the same from the scan at delivery to the mailbox."""

import hashlib
import re
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from streamnb.features.headers import folded_end, is_blank
from streamnb.features.marks import untagged, unwrapped
from streamnb.features.mime import READ_BYTES as READ_BYTES
from streamnb.features.names import hashed, lower, slot_of, table_of
from streamnb.features.searching import Bytes
from streamnb.jit import Ints, inner, kernel, signed

PREFIX = "mail-"
ID_HEADER = "X-Streamnb-Id"

_ID_BYTES = 512 * 1024
_BODY_BYTES = 32 * 1024
_REWRITTEN = b" \t\r\n>"  # by line ends, header folding and mbox quoting
_IS_KEPT = np.array([byte not in _REWRITTEN for byte in range(256)], np.uint8)
_NEWLINE, _SPACE, _TAB, _COLON, _TILDE = b"\n \t:~"
_ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*+From (?![ \t]*+:).*\n)?")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_WRITTEN, _STAMPED = 1, 2
_NAMES = table_of(
    dict.fromkeys(("from", "date", "subject", "message-id"), _WRITTEN)
    | {ID_HEADER.lower(): _STAMPED}
)
_SUBJECT = b"subject:"
_NO_VERDICT = re.compile(rb"\n(?!x-s|[ \t]).+")
_SUPPLIED = (b"from:", b"date:", b"message-id:")  # by mail servers, where the author left them out
_STAMP = re.compile(rb"\n%b: (\S+)" % ID_HEADER.lower().encode())


def split_message(raw: bytes) -> tuple[bytes, bytes, bytes]:
    """What precedes the header (a BOM, an mbox `From ` line), the header, and all from its end."""
    envelope = _ENVELOPE.match(raw)
    start = envelope.end() if envelope else 0
    if raw.startswith((b"\n", b"\r\n"), start):
        end = start
    else:
        end = blank.start() + 1 if (blank := _BLANK_LINE.search(raw, start)) else len(raw)
    return raw[:start], raw[start:end], raw[end:]


def mail_id(raw: bytes) -> str:
    """Made from what the author wrote. With the body in it, a copied Message-ID gains nothing.

    Another filter's tag in the subject, or its report around the message, changes nothing.
    """
    raw = unwrapped(raw)
    envelope = _ENVELOPE.match(raw, 0, _ID_BYTES)
    kept = np.empty(min(len(raw), _ID_BYTES) + 2, np.uint8)
    middle, end, is_stamped = _keep(raw, envelope.end() if envelope else 0, _NAMES, _IS_KEPT, kept)
    lines, body = sorted(kept[:middle].tobytes().split(b"\n")), kept[middle:end].tobytes()
    if lines[-1].startswith(_SUBJECT):  # which sorts last
        subject = untagged(lines[-1][len(_SUBJECT) :].decode(errors="surrogateescape"))
        lines[-1] = _SUBJECT + subject.encode(errors="surrogateescape")
    if is_stamped or not (body or any(lines)):
        return _unusual_id(
            b"\n" + split_message(raw[:_ID_BYTES])[1].lower().lstrip(b" \t"), lines, body
        )
    return _digest(lines, body)


def _unusual_id(head: bytes, lines: list[bytes], body: bytes) -> str:
    if not (body or any(lines)):  # piped text that only looks like a header: "Note: call me"
        lines = [line.translate(None, _REWRITTEN) for line in _NO_VERDICT.findall(head)[-1:]]
    if stamp := _STAMP.search(head):
        # The scan may have seen fewer headers. Its stamp counts only if this content bears it out.
        for count in range(len(_SUPPLIED) + 1):
            for added in combinations(_SUPPLIED, count):
                id = _digest((line for line in lines if not line.startswith(added)), body)
                if id.encode() == stamp[1]:
                    return id
    return _digest(lines, body)


def _digest(lines: Iterable[bytes], body: bytes) -> str:
    written = b"\n".join(filter(None, lines))
    return PREFIX + hashlib.sha256(written + b"\r" + body).hexdigest()[:32]


@inner
def _name(line: bytes, names: Ints) -> int:
    """A line's value in `names`. One that is no header counts as written: piped text has those."""
    state = at = signed(0)
    while at < len(line) and _SPACE < line[at] <= _TILDE and line[at] != _COLON:
        state, at = hashed(state, lower(signed(line[at]))), at + 1
    while at < len(line) and line[at] in (_SPACE, _TAB):
        at += 1
    if state and at < len(line) and line[at] == _COLON:
        return signed(names[slot_of(names, state), 1])
    return _WRITTEN


@kernel
def _keep(raw: bytes, at: int, names: Ints, is_kept: Bytes, kept: Bytes) -> tuple[int, int, bool]:
    """Write the author's lines, in lower case, and then the start of the body.

    Returns where each ends, and whether the header has a stamp.
    """
    message, length, is_stamped = raw[:_ID_BYTES], signed(0), False
    while at < len(message) and not is_blank(message, at):
        end = folded_end(message, at)
        while at < end and message[at] in (_SPACE, _TAB):  # only the first line can start so
            at += 1
        name = _name(message[at:end], names)
        is_stamped |= name == _STAMPED
        if name == _WRITTEN:
            for byte in message[at:end]:
                kept[length] = lower(signed(byte))
                length += is_kept[byte]
            kept[length], length = _NEWLINE, length + 1
        at = end + 1
    middle = length
    for byte in message[at : at + 4 * _BODY_BYTES]:
        kept[length] = byte
        length += is_kept[byte]
    return middle, min(length, middle + _BODY_BYTES), is_stamped
