"""What is remembered of an account: where each message lies, and what was done about it."""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct, convert, field, to_builtins

from streamnb.transport.imap.listing import Status
from streamnb.transport.imap.sketch import INBOX, Place

HAM, SPAM = "ham", "spam"
MOVE_PREFIX = "move:"  # before an id. Every key that is not named here is a message's.
_FACTS, _STATUSES = "account", "statuses"
_FORMAT = 2
_KEPT_MOVES = 1000


class Message(Struct, omit_defaults=True, eq=False):
    """It is the same message wherever a move or a new UIDVALIDITY puts it."""

    key: str = field(default_factory=lambda: secrets.token_hex(8))
    id: str | None = None  # of its event, once it has been downloaded
    places: list[Place] = []  # the latest last

    # From its sketch.
    fingerprint: str = ""
    size: int = 0
    received: int = 0
    date: int = 0
    message_id: str = ""  # a digest, like the next
    answers: str = ""  # for sent mail: the Message-ID of what it answers
    mine: bool = False  # the user wrote it
    stub: bool = False

    # What the user did.
    history: bool = False  # it was read or archived before the first run
    read: bool = False
    answered: bool = False
    away: bool = False  # it has been put somewhere else than INBOX
    back: bool = False  # and the user's last move brought it back

    # What we did.
    new: bool = False  # it has come to INBOX, and is yet to be filed or left
    left: bool = False  # it was new, and we left it there
    agreed: bool | None = None  # whether the model took it for good mail, once that was asked
    destination: str | None = None  # the class that it is about to be filed under
    reason: str = ""  # and why
    refusals: int = 0  # of that move
    moving: list[Place] = []  # the originals of a move in flight
    filed: str | None = None  # the class that we filed it under, until the user gives one
    keyword: str | None = None  # that we tagged it with, until the user removes it
    taught: str | None = None
    inferred: bool = False  # that label is not from an act of the user
    guess: str | None = None  # in a first run: where it would have gone

    def in_inbox(self) -> list[Place]:
        return [place for place in self.places if place.folder == INBOX]


class Move(Struct, omit_defaults=True):
    """One entry in the list of what we did to the account."""

    id: str
    key: str  # of the message
    time: float
    action: Literal["move", "tag"]
    target: str  # the folder as the server spells it, or the keyword
    reason: str
    sender: str = ""  # this and the subject are stored only with `monitoring.keep_subjects`
    subject: str = ""
    put_back: bool = False


class Facts(Struct):
    format: int = 1
    started: float = field(default_factory=time.time)
    first_new: Place | None = None  # INBOX's first place after the start
    surveyed: bool = False  # all folders have been looked at once
    first_run: bool = True  # until the mail that was there has been learned
    deletes_good_mail: bool = False
    needs_rebuild: bool = False
    day: int = 0  # since 1970, and the bytes that were fetched on it
    downloaded: int = 0


class Notes:
    def __init__(self, stored: dict[str, Any], write: Callable[[Mapping[str, Any]], None]) -> None:
        """`write` takes None for a key that is to go."""
        self._write = write
        self.facts = convert(stored.pop(_FACTS, {"format": _FORMAT}), Facts)
        self.statuses = convert(stored.pop(_STATUSES, {}), dict[str, Status])  # as last read
        moves = [stored.pop(key) for key in list(stored) if key.startswith(MOVE_PREFIX)]
        self._move_ids = [move["id"] for move in sorted(moves, key=lambda move: move["time"])]
        self.messages = {key: message_of(key, note) for key, note in stored.items()}
        if self.facts.format == 1:
            self._upgrade()
        self.by_folder: dict[str, dict[Place, Message]] = defaultdict(dict)
        self.by_fingerprint: dict[str, list[Message]] = defaultdict(list)
        self.by_id = {message.id: message for message in self.messages.values() if message.id}
        for message in self.messages.values():
            self.by_fingerprint[message.fingerprint].append(message)
            for place in message.places:
                self.by_folder[place.folder][place] = message

    def enter(self, message: Message, place: Place) -> None:
        self.messages[message.key] = self.by_folder[place.folder][place] = message
        message.places.append(place)

    def leave(self, place: Place) -> Message:
        message = self.by_folder[place.folder].pop(place)
        message.places.remove(place)
        return message

    def set_fingerprint(self, message: Message, fingerprint: str) -> None:
        if message.fingerprint:
            self.by_fingerprint[message.fingerprint].remove(message)
        message.fingerprint = fingerprint
        self.by_fingerprint[fingerprint].append(message)

    def replace(self, double: Message, message: Message) -> None:
        """`double` has turned out to be a copy of `message`, which has taken over its places."""
        self.set_fingerprint(message, double.fingerprint)
        self.by_fingerprint[double.fingerprint].remove(double)
        del self.messages[double.key]
        self._save([message], {double.key: None})

    def save(self, messages: Iterable[Message] = ()) -> None:
        self._save(messages, {})

    def save_statuses(self, statuses: dict[str, Status]) -> None:
        self.statuses = statuses
        self._save([], {_STATUSES: statuses})

    def save_move(self, message: Message, move: Move) -> None:
        self._move_ids = [id for id in self._move_ids if id != move.id] + [move.id]
        dropped, self._move_ids = self._move_ids[:-_KEPT_MOVES], self._move_ids[-_KEPT_MOVES:]
        notes = dict.fromkeys(MOVE_PREFIX + id for id in dropped)
        self._save([message], notes | {MOVE_PREFIX + move.id: to_builtins(move)})

    def drop_move(self, message: Message) -> None:
        self._save([message], {f"{MOVE_PREFIX}{message.id}": None})

    def _save(self, messages: Iterable[Message], others: dict[str, Any]) -> None:
        notes = {message.key: to_builtins(message) for message in messages}
        self._write(notes | others | {_FACTS: to_builtins(self.facts)})

    def _upgrade(self) -> None:
        """Format 1 took all mail that was read or archived for good, whatever the model said.

        Those lessons are marked as inferred. The ones from after the first run are then withdrawn,
        since the model is not on record as having agreed, and are put to it once it is rebuilt.
        """
        for message in self.messages.values():
            message.id = message.key
            message.back = message.back and message.taught in (None, HAM)
            if message.taught == HAM and not message.back:
                message.inferred = message.read = True
                message.history = message.guess is not None
                self.facts.needs_rebuild |= not message.history
        self.facts.format, self.facts.surveyed = _FORMAT, not self.facts.first_run
        self.save(self.messages.values())


def message_of(key: str, note: dict[str, Any]) -> Message:
    return convert(note | {"key": key}, Message)
