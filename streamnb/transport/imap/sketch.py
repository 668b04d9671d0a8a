"""Where a message lies, and what a few headers tell of it before it is downloaded."""

import hashlib
import re
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple

from streamnb.features.identity import READ_BYTES

INBOX = "INBOX"
SEEN, ANSWERED, FLAGGED = b"\\seen", b"\\answered", b"\\flagged"

_NAMING = ("DATE", "FROM", "SUBJECT", "MESSAGE-ID")
_OF_SENT_MAIL = (
    *("TO", "CC", "BCC", "IN-REPLY-TO"),
    *("AUTO-SUBMITTED", "PRECEDENCE", "X-AUTOREPLY", "X-AUTORESPOND"),
)
_HEADER_BYTES = 64 * 1024
_FIELD = re.compile(rb"^([\w-]++)[ \t]*+:(.*+(?:\n[ \t].*+)*+)", re.MULTILINE)
_MESSAGE_ID = re.compile(rb"<[^\s<>]++>")
_FORWARDED = re.compile(rb"\[?(?:fwd?|wg|tr|rv|enc|vb|pd|i|doorst) ?:", re.IGNORECASE)
# Exchange sends this in place of an appointment, a contact, or mail that it cannot convert.
_STUB_SUBJECT = b"retrieval using the imap4 protocol failed"
_STUB_SENDER = re.compile(rb'"?microsoft exchange server[^@]*', re.IGNORECASE)


class Place(NamedTuple):
    """Where a message lies. A place never holds another one (RFC 3501, 2.3.1.1)."""

    folder: str  # as the server spells it
    validity: int
    uid: int


class Sketch(NamedTuple):
    size: int  # of what would be downloaded
    received: int  # in seconds since 1970
    flags: frozenset[bytes]  # in lower case
    header: bytes
    fields: dict[bytes, bytes]  # the first of each, by its name in lower case

    @property
    def date(self) -> int:
        """The earlier of its Date and its receipt, since a migration resets the second."""
        try:
            written = parsedate_tz(self.fields.get(b"date", b"")[:200].decode("ascii", "replace"))
            return min(self.received, mktime_tz(written)) if written else self.received
        except (ValueError, OverflowError):
            return self.received

    @property
    def fingerprint(self) -> str:
        """A move or a copy keeps it, and a second delivery has its own."""
        fields = [self.fields.get(name.lower().encode(), b"") for name in _NAMING]
        return _digest(b"%d %d %b" % (self.size, self.received, b"\n".join(fields)))

    @property
    def is_stub(self) -> bool:
        has_subject = self.fields.get(b"subject", b"").lower().startswith(_STUB_SUBJECT)
        return has_subject or _STUB_SENDER.fullmatch(self.fields.get(b"from", b"")) is not None

    @property
    def is_answer(self) -> bool:
        """Of sent mail. Spam gets automatic answers too, and is forwarded to be reported."""
        is_automatic = self.fields.get(b"auto-submitted", b"no").lower() != b"no"
        is_automatic |= not self.fields.keys().isdisjoint({b"x-autoreply", b"x-autorespond"})
        return not (is_automatic or _FORWARDED.match(self.fields.get(b"subject", b"")))

    def reference(self, field: bytes) -> str:
        """A digest of the first Message-ID in that field, or ""."""
        found = _MESSAGE_ID.search(self.fields.get(field, b""))
        return _digest(found[0]) if found else ""


def items_to_fetch(is_sent: bool) -> str:
    fields = " ".join(_NAMING + _OF_SENT_MAIL if is_sent else _NAMING)
    return f"FLAGS RFC822.SIZE INTERNALDATE BODY.PEEK[HEADER.FIELDS ({fields})]"


def sketch_of(told: dict[bytes, Any]) -> Sketch:
    """From the answer to `items_to_fetch`."""
    header = body_of(told)[:_HEADER_BYTES]
    fields = _FIELD.findall(header)
    return Sketch(
        size=min(told.get(b"RFC822.SIZE") or 0, READ_BYTES),
        received=int(when.timestamp()) if (when := told.get(b"INTERNALDATE")) else 0,
        flags=flags_of(told),
        header=header,
        fields={name.lower(): b" ".join(value.split()) for name, value in reversed(fields)},
    )


def flags_of(told: dict[bytes, Any]) -> frozenset[bytes]:
    """A keyword of digits is parsed as a number, and is of no interest."""
    return frozenset(flag.lower() for flag in told.get(b"FLAGS") or () if isinstance(flag, bytes))


def body_of(told: dict[bytes, Any]) -> bytes:
    """Servers spell the section in their own ways."""
    return next((value or b"" for key, value in told.items() if key.startswith(b"BODY[")), b"")


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=10).hexdigest()
