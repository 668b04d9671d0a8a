"""The parts of a message (RFC 2045 and 2046), within bounds that hold for all of them together.

A part is a range of the message's bytes, so an attachment is passed over without being copied.
"""

import binascii
import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from msgspec import Struct

from streamnb.features.charsets import decode, from_base64, header_text
from streamnb.features.containers import Opener, format_of
from streamnb.features.headers import DISPOSITION, HEADER_BYTES, TRANSFER, TYPE, Head, read_head

READ_BYTES = 16 * 2**20  # nothing after them changes a message's id or its features
MAX_PARTS = 500
_SEARCHED_BYTES = 64 * 2**20  # a byte counts once for each part that it lies in
_BOUNDARY_LINES = range(10 * MAX_PARTS)
_QUOTED_LINES = 5000  # that are tidied before they are decoded
_VALUE_CHARACTERS = 2000  # of a header with parameters
_USUAL = ("text/plain", "text/html")
_MESSAGES = ("message/rfc822", "message/global")

CHARSET = re.compile(r"[Cc](?i:harset)\s{0,8}=[\s\"']{0,8}([\w.:-]{1,40})", re.ASCII)
_AFTER_BOUNDARY = re.compile(rb"--|[ \t\r]{0,200}+(?:\n|\Z)")
_BLANK_AFTER_EQUALS = re.compile(rb"=[ \t]")
_PARAMETER = re.compile(r';\s*+([\w-]++)(\*\d*+\*?)?\s*+=\s*+(?:"([^"]*+)|([^;]*+))')


class Part(Struct):
    head: Head
    kind: str  # as it is declared
    format: str  # the type by which it is read
    transfer: str  # its encoding
    body: memoryview  # empty if it holds other parts

    def content(self, limit: int) -> bytes:
        """What the first bytes of the body encode."""
        return _decoded(bytes(self.body[:limit]), self.transfer)

    def filename(self) -> str:
        return _filename(self.head)

    def charset(self) -> str:
        return named[1] if (named := CHARSET.search(self.head.groups[TYPE])) else ""


def parts(
    raw: bytes, start: int, end: int, most: int = MAX_PARTS, enters: bool = True
) -> list[Part]:
    """The message in raw[start:end] and its parts, each before those that it holds.

    Unless it `enters` them, attached messages and other containers are parts with a body.
    """
    found: list[Part] = []
    opener = None
    header_bytes, searched_bytes, lines = HEADER_BYTES, _SEARCHED_BYTES, iter(_BOUNDARY_LINES)
    waiting = [(raw, start, end, "text/plain")]  # with the type of a part that names none
    while waiting and len(found) < most and searched_bytes > 0:
        raw, start, end, kind = waiting.pop()
        limit = header_bytes * 3 // 4  # some is left for the next part
        head = read_head(raw, start, end, limit)
        header_bytes -= min(head.end - start, limit)
        content_type, start = head.groups[TYPE], head.end
        kind = content_type[:200].partition(";")[0].rstrip().lower() or kind
        transfer = head.groups[TRANSFER].lower()
        format = kind if kind in _USUAL else _format(kind, head)
        if kind.startswith("multipart/"):
            searched_bytes -= end - start
            inner = _MESSAGES[0] if kind == "multipart/digest" else "text/plain"
            if ranges := list(
                _between(raw, start, end, _parameter(content_type, "boundary"), lines)
            ):
                waiting += [(raw, *range_, inner) for range_ in reversed(ranges)]
                start = end
        elif enters and format in _MESSAGES:
            if transfer.startswith(("base64", "quoted")):
                searched_bytes -= 4 * (end - start)  # decoding is slower than searching
                message = _decoded(raw[start:end], transfer)
                waiting.append((message, 0, len(message), "text/plain"))
            else:
                waiting.append((raw, start, end, "text/plain"))
            start = end
        part = Part(head, kind, format, transfer, memoryview(raw)[start:end])
        if enters and format in Opener.FORMATS:
            opener = opener or Opener()
            if inside := opener.open(format, part.content, part.charset()):
                waiting += [(entity, 0, len(entity), "text/plain") for entity in reversed(inside)]
                part.body = part.body[:0]
        found.append(part)
    return found


def _format(kind: str, head: Head) -> str:
    return format_of(kind, lambda: header_text(_filename(head), ""))


def _filename(head: Head) -> str:
    disposition, content_type = head.groups[DISPOSITION], head.groups[TYPE]
    return (disposition and _parameter(disposition, "filename")) or _parameter(content_type, "name")


def _between(
    raw: bytes, start: int, end: int, boundary: str, lines: Iterator[int]
) -> Iterator[tuple[int, int]]:
    """The ranges between boundaries. Each line that may be one uses up one of `lines`."""
    line = b"\n--" + boundary.encode(errors="surrogateescape")
    at, opened = max(start - 1, 0), None
    for _ in lines if boundary else ():
        if (at := raw.find(line, at, end)) < 0:
            break
        if after := _AFTER_BOUNDARY.match(raw, at + len(line), end):
            if opened is not None:
                yield opened, max(opened, at - (raw[at - 1] == ord("\r")))
            if after[0] == b"--":
                return
            opened = after.end()
        at += len(line)
    if opened is not None:
        yield opened, end


def _decoded(body: bytes, transfer: str) -> bytes:
    if transfer.startswith("base64"):
        return from_base64(body)
    if transfer.startswith("quoted"):
        if _BLANK_AFTER_EQUALS.search(body):  # blanks at the end of a line came on the way
            body = b"\r\n".join(map(bytes.rstrip, body.split(b"\n", _QUOTED_LINES)))
        return binascii.a2b_qp(body)
    return body


def _parameter(header: str, name: str) -> str:
    """Its value, which may come in pieces and with a charset (RFC 2231)."""
    if name not in header.lower():
        return ""
    pieces: dict[str, str] = {
        star: quoted or bare.strip()
        for own, star, quoted, bare in _PARAMETER.findall(header, 0, _VALUE_CHARACTERS)
        if own.lower() == name
    }
    if "" in pieces or not pieces:
        return pieces.get("", "")
    order = sorted(pieces, key=lambda star: int(star.strip("*") or 0))
    value = "".join(pieces[star] for star in order)
    if not order[0].endswith("*") or value.count("'") < 2:
        return value
    charset, _, value = value.split("'", 2)
    return decode(unquote_to_bytes(value.encode(errors="surrogateescape")), charset)
