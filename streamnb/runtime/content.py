"""Reading the content of events: their features, digests, and the ids of messages.

This needs neither the fold nor the store, so a reader can do it in the worker's place.
"""

import logging
from collections.abc import Mapping, Sequence

from msgspec import Struct
from pydantic_core import to_json
from zlib_ng.zlib_ng import crc32

from streamnb.errors import Rejected
from streamnb.events import Event
from streamnb.features import identity
from streamnb.features.encoder import Encoder
from streamnb.features.extract import Style, extract
from streamnb.features.meaning import with_meaning
from streamnb.log.codec import MAX_FEATURE_BYTES
from streamnb.log.records import NAMED_BY_CONTENT, NO_DIGEST

logger = logging.getLogger(__name__)


class Portion(Struct):
    """Events with content, and how each is to be read."""

    events: Sequence[Event]
    styles: Sequence[Style]
    encoders: Mapping[int, Sequence[Encoder]]  # by row, where there are any

    def only(self, row: int) -> "Portion":
        encoders = {0: self.encoders[row]} if row in self.encoders else {}
        return Portion([self.events[row]], [self.styles[row]], encoders)


class Content(Struct):
    """The mappings are by row."""

    features: list[bytes]  # empty where they could not be read
    digests: list[int]
    ids: dict[int, str]  # of the messages that came without one
    rejected: dict[int, Rejected]

    def extend(self, more: "Content") -> None:
        start = len(self.features)
        self.features.extend(more.features)
        self.digests.extend(more.digests)
        self.ids.update({start + row: id for row, id in more.ids.items()})
        self.rejected.update({start + row: why for row, why in more.rejected.items()})

    @classmethod
    def empty(cls) -> "Content":
        return cls([], [], {}, {})

    @classmethod
    def unreadable(cls, why: object) -> "Content":
        """Of one event."""
        refusal = Rejected("invalid", f"cannot read the event's content: {why}")
        return cls([b""], [NO_DIGEST], {}, {0: refusal})


def read_portion(portion: Portion) -> Content:
    """One bad event never stops the stream, whatever is wrong with it (invariant 6)."""
    try:
        return _read(portion)
    except Exception as error:
        if len(portion.events) == 1:
            logger.error("cannot read an event's content: %s", type(error).__name__)
            return Content.unreadable(error)
    content = Content.empty()
    for row in range(len(portion.events)):
        content.extend(read_portion(portion.only(row)))
    return content


def raw_mail(event: Event) -> bytes | None:
    return event.mail_base64 if event.mail is None else event.mail.encode()


def _read(portion: Portion) -> Content:
    events = list(portion.events)
    for row, encoders in portion.encoders.items():
        events[row] = with_meaning(events[row], encoders)
    features = extract(events, portion.styles)
    digests, ids = _digests_and_ids(portion.events)
    return Content(features, digests, ids, _too_large(features))


def _too_large(features: list[bytes]) -> dict[int, Rejected]:
    if max(map(len, features), default=0) <= MAX_FEATURE_BYTES:
        return {}
    reason = f"the event's features are too large: over {MAX_FEATURE_BYTES:,} bytes"
    rows = [row for row, size in enumerate(map(len, features)) if size > MAX_FEATURE_BYTES]
    return dict.fromkeys(rows, Rejected("too_large", reason))


def _digests_and_ids(events: Sequence[Event]) -> tuple[list[int], dict[int, str]]:
    digests, ids = [NO_DIGEST] * len(events), {}
    for row, event in enumerate(events):
        text = event.text
        if isinstance(text, str):
            digests[row] = _digest(text.encode(), event)
        elif text is not None:
            digests[row] = _digest(to_json(sorted(text.items())), event)
        elif event.mail_base64 is not None or event.mail is not None:
            message = raw_mail(event) or b""
            if event.id is None:
                ids[row] = identity.mail_id(message)
            is_named_by_content = event.id is None or _is_id_of(message, str(event.id))
            digests[row] = NAMED_BY_CONTENT if is_named_by_content else _digest(message, event)
    return digests, ids


def _is_id_of(message: bytes, id: str) -> bool:
    return id.startswith(identity.PREFIX) and id == identity.mail_id(message)


def _digest(text: bytes, event: Event) -> int:
    """It tells a reused id from an event that comes again, and need not withstand a forger."""
    values = crc32(to_json(sorted(event.features.items()))) if event.features else 0
    return (len(text) + 1) << 32 | crc32(text, values)
