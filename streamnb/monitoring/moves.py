"""What `streamnb imap` has moved, and putting it back, for the command and for the page.

Both work from the notes and a connection of their own, as one more mail program would. So it does
not matter whether the sorter is running, or in which process. They block.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from typing import Any, NamedTuple

from msgspec import convert, to_builtins

from streamnb.config.imap import AccountSettings
from streamnb.config.settings import Settings
from streamnb.errors import Rejected
from streamnb.events import Event
from streamnb.store.notes import NoteFile, notes_path
from streamnb.transport.folders import decode_name
from streamnb.transport.imap.account import Account, Fetched
from streamnb.transport.imap.filer import sender_and_subject
from streamnb.transport.imap.login import CannotLogIn, hang_up, log_in
from streamnb.transport.imap.notes import HAM, MOVE_PREFIX, Message, Move, message_of
from streamnb.transport.imap.refusals import LOST, Refused
from streamnb.transport.imap.sketch import INBOX, Place, items_to_fetch, sketch_of

logger = logging.getLogger(__name__)
OfModel = Callable[[str], bool]  # which accounts are meant, by the name of their model


def _any_model(name: str) -> bool:
    return True


class _Entry(NamedTuple):
    account: AccountSettings
    move: Move
    message: Message

    @property
    def filed_at(self) -> list[Place]:
        """Where it lies because of us."""
        if self.move.action == "tag":
            return self.message.in_inbox() if self.message.keyword else []
        return [place for place in self.message.places if place.folder == self.move.target]

    @property
    def state(self) -> str:
        if self.message.taught not in (None, HAM):  # the user has given it a class since
            return "moved on"
        if self.move.put_back or self.message.back:
            return "put back"
        if self.filed_at:
            return "filed"
        return "moved on" if self.message.places else "gone"


def recent_moves(
    settings: Settings, limit: int = 50, of_model: OfModel = _any_model
) -> list[dict[str, Any]]:
    """Newest first. Senders and subjects that were not kept are read from the server."""
    entries = sorted(_entries(settings, of_model), key=lambda entry: -entry.move.time)[:limit]
    for account in settings.imap.each():
        try:
            _fill_in_words([entry for entry in entries if entry.account is account])
        except Rejected as refusal:
            logger.warning("senders and subjects are left out: %s", refusal)
    return list(map(_described, entries))


def put_back(settings: Settings, id: str, of_model: OfModel = _any_model) -> list[Event]:
    """Returns the labels for the worker: one for each account in which this message was filed."""
    entries = [entry for entry in _entries(settings, of_model, id) if entry.move.id == id]
    if not entries:
        raise Rejected("not_found", f"{id[:80]!r} is not in the list of moves")
    # One that is back already is taught again, in case the first try ended before its label.
    wanted = [entry for entry in entries if entry.state in ("filed", "put back")]
    if not wanted:
        raise Rejected("not_found", f"{id} no longer lies where it was filed")
    for entry in wanted:
        if entry.state == "filed":
            _undo(entry)
            entry.move.put_back = True
            with closing(NoteFile(notes_path(settings.state, entry.account))) as file:
                file.write({MOVE_PREFIX + id: to_builtins(entry.move)})
    return [Event(id=id, model=a.model, source=a.source, label=HAM) for a, _, _ in wanted]


def _entries(settings: Settings, of_model: OfModel, id: str = "") -> Iterator[_Entry]:
    for account in settings.imap.each():
        if of_model(account.model) and (path := notes_path(settings.state, account)).exists():
            with closing(NoteFile(path)) as file:
                for move in convert(list(file.read(MOVE_PREFIX + id).values()), list[Move]):
                    note = file.read(move.key).get(move.key, {})
                    yield _Entry(account, move, message_of(move.key, note))


def _undo(entry: _Entry) -> None:
    places = entry.filed_at
    with _connected(entry.account) as account:
        if not _headers(account, places):
            raise Rejected("not_found", f"{entry.move.id} no longer lies where it was filed")
        if entry.move.action == "tag":
            account.untag(places, entry.move.target)
        elif not entry.message.in_inbox():  # as it is where the folder is only a label
            account.move(places, INBOX)


def _fill_in_words(entries: list[_Entry]) -> None:
    blank = [e for e in entries if e.message.places and not (e.move.sender or e.move.subject)]
    if blank:
        with _connected(blank[0].account) as account:
            headers = _headers(account, [entry.message.places[-1] for entry in blank])
        for _, move, message in blank:
            if header := headers.get(message.places[-1]):
                move.sender, move.subject = sender_and_subject(header)


def _headers(account: Account, places: list[Place]) -> dict[Place, bytes]:
    fetched: Fetched = {}
    for _, group in groupby(sorted(places), key=lambda place: (place.folder, place.validity)):
        account.fetch(list(group), items_to_fetch(is_sent=False), fetched)
    return {place: sketch_of(told).header for place, told in fetched.items()}


@contextmanager
def _connected(settings: AccountSettings) -> Iterator[Account]:
    try:
        client = log_in(settings)
    except CannotLogIn as error:
        raise Rejected("unavailable", str(error)) from None
    try:
        yield Account(client, logger.warning)
    except (*LOST, Refused) as error:
        raise Rejected("unavailable", f"{settings.host} has failed or refused: {error}") from None
    finally:
        hang_up(client)


def _described(entry: _Entry) -> dict[str, Any]:
    account, move, _ = entry
    return {
        "id": move.id,
        "account": account.user,
        "model": account.model,
        "source": account.source,
        "time": move.time,
        "action": move.action,
        "folder": decode_name(move.target),
        "sender": move.sender,
        "subject": move.subject,
        "reason": move.reason,
        "state": entry.state,
    }
