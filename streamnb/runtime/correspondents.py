"""Whom the owner of a model has written to, and with which messages.

Each address and Message-ID is a lesson without features, in a model of its own beside the one that
scores. The ledger then finds it by its id, and the log, backups and `erase` treat it as any lesson.
"""

import re
from itertools import islice

from streamnb.config.listeners import SENT_PREFIX
from streamnb.core.fold import Fold
from streamnb.events import MAX_NAME, Event
from streamnb.features.addresses import addresses
from streamnb.features.headers import OTHERS, RECIPIENTS, Head
from streamnb.features.marks import read_header
from streamnb.features.sender import sender_of

LABEL = "sent"

_MOST_RECIPIENTS, _MOST_ANSWERED = 100, 20
_FLAGS = re.IGNORECASE | re.MULTILINE
_RECIPIENTS = re.compile(r"^(?:to|cc|bcc):(.*)", _FLAGS)
_OWN_ID = re.compile(r"^message-id:\s*+(<[^\s<>]++>)", _FLAGS)
_ANSWERED = re.compile(r"^(?:in-reply-to|references):(.*)", _FLAGS)
_MESSAGE_ID = re.compile(r"<[^\s<>]++>")
_AUTOMATIC = re.compile(
    r"^(?:auto-submitted: *auto|precedence:\s*(?:bulk|junk|auto)|x-autore(?:ply|spond):)", _FLAGS
)


def sent_events(message: bytes, model: str, source: str) -> list[Event]:
    """The lessons of a message that the owner of `model` has sent. Its header is enough.

    An automatic answer goes to spammers too, and spammers like to use their victim's own address.
    So neither counts.
    """
    head = read_header(message)
    if _AUTOMATIC.search(head.groups[OTHERS]):
        return []
    author = sender_of(head).address
    written_to = addresses(",".join(_RECIPIENTS.findall(head.groups[RECIPIENTS])))
    ids = [*islice((address for address in written_to if address != author), _MOST_RECIPIENTS)]
    ids += _OWN_ID.findall(head.groups[OTHERS])[:1]
    return [
        Event(id=id, model=book_of(model), label=LABEL, source=source, features={})
        for id in dict.fromkeys(ids)
        if _can_be_an_id(id)
    ]


def book_of(model: str) -> str:
    return (SENT_PREFIX + model)[:MAX_NAME]


def answered_ids(head: Head) -> list[str]:
    """The first and the last few messages of the thread that a message continues."""
    ids = _MESSAGE_ID.findall(" ".join(_ANSWERED.findall(head.groups[OTHERS])))
    return ids if len(ids) <= 2 * _MOST_ANSWERED else ids[:_MOST_ANSWERED] + ids[-_MOST_ANSWERED:]


def is_noted(fold: Fold, book: str, ids: list[str]) -> bool:
    """Whether any of these addresses or Message-IDs is in the model named `book`."""
    if (named := fold.models.get(book)) is None:
        return False
    found = named.ledger.find(list(filter(_can_be_an_id, ids)))
    return any(entry.label is not None for entry in found.values())


def _can_be_an_id(text: str) -> bool:
    return 0 < len(text) <= MAX_NAME and text.isprintable()
