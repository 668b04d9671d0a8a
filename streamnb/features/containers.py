"""Parts that hold text in a format of their own. Each is opened into plain MIME parts.

None of the libraries was made for hostile input, so each gets only so much of it. Those that are
slow to import are imported when a message first needs them.
"""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from striprtf.striprtf import rtf_to_text
from tnefparse import TNEF as Tnef

from streamnb.features import lzfu
from streamnb.features.charsets import decode

TNEF, RTF, SIGNED, CALENDAR = (
    "application/ms-tnef",
    "text/rtf",
    "application/pkcs7-mime",
    "text/calendar",
)
_SAME_AS = {
    **dict.fromkeys(("application/xhtml+xml", "application/html", "image/svg+xml"), "text/html"),
    **dict.fromkeys(("application/ics", "application/calendar", "text/x-vcalendar"), CALENDAR),
    **dict.fromkeys(("application/rtf", "application/x-rtf"), RTF),
    **dict.fromkeys(("application/eml", "application/rfc822"), "message/rfc822"),
    "application/vnd.ms-tnef": TNEF,
    "application/x-pkcs7-mime": SIGNED,
}
_BY_ENDING = {
    **dict.fromkeys(("htm", "html", "shtml", "xhtml", "xht", "svg"), "text/html"),
    **dict.fromkeys(("eml", "mht", "mhtml"), "message/rfc822"),
    **dict.fromkeys(("ics", "vcs"), CALENDAR),
    "txt": "text/plain",
    "rtf": RTF,
    "p7m": SIGNED,
}

_ENCODED_BYTES = {SIGNED: 8 * 2**20, TNEF: 2**20, RTF: 2**20, CALENDAR: 64 * 1024}  # of one part
_OPENED = 8  # parts of one message
_STEPS, _COPIED_BYTES = 40_000, 2**29  # for all of a message's winmail.dat and S/MIME
_RTF_BYTES = 192 * 1024  # of all of its RTF, less the pictures
_COMPRESSED_RTF_BYTES = 48 * 1024
_TEXT = b"Content-Type: text/plain; charset=utf-8\n\n"
_PICTURE = re.compile(r"(?<![0-9a-fA-F])(?:[0-9a-fA-F]{40,}+\s*+)++")
_LINE_START = re.compile(r"(?<=\{)|(?=\\f\d)")
_FONT_CHARSET = re.compile(r"\\fcharset\d++")
_LINK = re.compile(r'HYPERLINK "([^"\s]{1,300}+)"')
_SHOWN = ("SUMMARY", "DESCRIPTION", "LOCATION", "URL", "ATTACH", "COMMENT", "ORGANIZER", "METHOD")


def format_of(kind: str, filename: Callable[[], str]) -> str:
    """The type by which a part is read. Mail programs open an attachment by its name."""
    if kind in _SAME_AS or not kind.startswith("application/"):
        return _SAME_AS.get(kind, kind)
    name = filename().lower().rstrip(". ")
    return (
        TNEF
        if name in ("winmail.dat", "win.dat")
        else _BY_ENDING.get(name.rpartition(".")[2], kind)
    )


class Opener:
    """Opens the parts of one message, which share its bounds."""

    FORMATS = frozenset(_ENCODED_BYTES)

    def __init__(self) -> None:
        self._parts, self._steps, self._copied = _OPENED, _STEPS, _COPIED_BYTES
        self._rtf_bytes, self._compressed_bytes = _RTF_BYTES, _COMPRESSED_RTF_BYTES

    def open(self, format: str, content: Callable[[int], bytes], charset: str) -> list[bytes]:
        """The parts inside, each with a header. There are none in what is damaged or encrypted."""
        if self._parts == 0:
            return []
        self._parts -= 1
        data = content(_ENCODED_BYTES[format])
        try:
            if format == CALENDAR:
                return [_TEXT + _calendar_text(decode(data, charset or "utf-8")).encode()]
            if format == RTF:
                return [_TEXT + self._rtf_text(data)]
            return self._tnef_parts(data) if format == TNEF else [self._signed_content(data)]
        except ImportError:
            raise
        except Exception:  # the libraries raise whatever a damaged file leads them to
            return []

    def _signed_content(self, data: bytes) -> bytes:
        """The signature is not checked."""
        from asn1crypto.cms import ContentInfo

        signed = ContentInfo.load(self._metered(data))["content"]
        return bytes(memoryview(signed["encap_content_info"]["content"].__bytes__()))

    def _tnef_parts(self, data: bytes) -> list[bytes]:
        logging.getLogger("tnefparse").addFilter(_end_of_properties)
        tnef, parts = Tnef(self._metered(data), do_checksum=False), []
        charset = (tnef.codepage or "").encode()
        for kind, body in ((b"html", tnef.htmlbody), (b"plain", tnef.body)):
            if body:
                is_text = isinstance(body, str)
                header = b"Content-Type: text/%b; charset=%b\n\n"
                parts.append(header % (kind, b"utf-8" if is_text else charset) + _as_bytes(body))
        if not parts and 0 < len(tnef._rtfbody or b"") <= self._compressed_bytes:
            self._compressed_bytes -= len(tnef._rtfbody)
            rtf = lzfu.decompress(_as_bytes(tnef._rtfbody) + b"\0")  # tnefparse strips a last NUL
            parts.append(b"Content-Type: text/rtf\n\n" + rtf)
        for attachment in tnef.attachments[:_OPENED]:
            with suppress(UnicodeError):
                name = re.sub(rb'["\r\n]', b"", _as_bytes(attachment.long_filename()))[:200]
                header = b'Content-Type: application/octet-stream; name="%b"\n\n' % name
                parts.append(header + _as_bytes(attachment.data))
        return parts

    def _rtf_text(self, data: bytes) -> bytes:
        """Line ends mean nothing in RTF. Those added here keep striprtf's patterns linear."""
        rtf = _PICTURE.sub(" ", data.decode("cp1252", "replace"))[: self._rtf_bytes]
        self._rtf_bytes -= len(rtf)
        lines = _FONT_CHARSET.sub("\\g<0> font;\n", _LINE_START.sub("\n", rtf))
        shown = rtf_to_text(lines, errors="replace")  # type: ignore[no-untyped-call]
        text = "\n".join([shown, *_LINK.findall(rtf)])
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()

    def _metered(self, data: bytes) -> bytes:
        metered = _Metered(data)
        metered.spend = self._spend
        return metered

    def _spend(self, size: int) -> None:
        self._steps, self._copied = self._steps - 1, self._copied - size
        if self._steps < 0 or self._copied < 0:
            raise ValueError("it takes too long to read")


class _Metered(bytes):
    """Bytes that count what is cut from them and joined. A forged count cannot hold a parser up."""

    spend: Callable[[int], None]

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return self._derived(found) if isinstance(key, slice) else found

    def __add__(self, other: Any) -> Self:
        return self._derived(super().__add__(other))

    def _derived(self, data: bytes) -> Self:
        self.spend(len(data))
        derived = type(self)(data)
        derived.spend = self.spend
        return derived


def _end_of_properties(record: logging.LogRecord) -> bool:
    """tnefparse logs each property that a list promises and lacks, up to four billion times."""
    if str(record.msg).startswith("Skipping property"):
        raise ValueError("the list of properties is cut short")
    return False


def _as_bytes(value: str | bytes) -> bytes:
    return value.encode(errors="replace") if isinstance(value, str) else bytes(memoryview(value))


def _calendar_text(calendar: str) -> str:
    """What an invitation shows, without its time zones and rules."""
    from icalendar.parser import Contentlines

    shown = []
    for line in Contentlines.from_ical(calendar):  # type: ignore[no-untyped-call]
        if line[:12].upper().startswith(_SHOWN):
            with suppress(ValueError):
                shown.append(line.parts()[2])
    return "\n".join(shown)
