"""What it means that a message has turned up in a place."""

from collections.abc import Mapping

from streamnb.features.identity import mail_id
from streamnb.transport.folders import Folder, Role
from streamnb.transport.imap.notes import SPAM, Message, Notes
from streamnb.transport.imap.sketch import Place


def arrive(notes: Notes, message: Message, place: Place, role: Role, received: int) -> None:
    """Of a message's new places, that in INBOX must come first, and those in All Mail last."""
    if role is Role.INBOX:
        # A move keeps the time of receipt, and a second delivery has its own.
        if message.away and (not message.places or received <= message.received):
            message.back = True
    elif role is Role.ALL:
        if not message.places:  # it has been archived on Gmail
            message.new = False
            message.back |= SPAM in (message.filed, message.taught)
    elif role.teaches or role is Role.TRASH:
        message.away, message.new = True, False
        message.back &= role not in (Role.JUNK, Role.PLAIN)
    elif role is not Role.IGNORED:  # the user has sent it
        message.new = False
    notes.enter(message, place)


def identify(notes: Notes, message: Message, raw: bytes, folders: Mapping[str, Folder]) -> Message:
    """Give a downloaded message its id. Returns the one that had this id first."""
    message.id = message.id or mail_id(raw)
    known = notes.by_id.setdefault(message.id, message)
    if known is not message:
        for place in list(message.places):
            notes.leave(place)
            arrive(notes, known, place, folders[place.folder].role, message.received)
        for fact in ("read", "answered", "mine"):
            setattr(known, fact, getattr(known, fact) or getattr(message, fact))
        known.size, known.date, known.message_id = message.size, message.date, message.message_id
        notes.replace(message, known)
    return known
