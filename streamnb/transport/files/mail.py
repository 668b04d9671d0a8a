"""Mailboxes and messages as one stream in date order. Only an index of it is held in memory."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from streamnb.config.listeners import FOLDERS_PREFIX, PERSONAL_PREFIX
from streamnb.config.settings import Settings
from streamnb.decoding import checked, input_of, too_large
from streamnb.errors import Rejected, StreamnbError
from streamnb.events import MAX_NAME, NO_EVENT, Event, Payload
from streamnb.transport.files.base import (
    KEPT_OF_LONG_LINE,
    Chunk,
    InputOptions,
    Notes,
    chunked,
)
from streamnb.transport.files.finding import MailFile
from streamnb.transport.files.labels import label_folders, some
from streamnb.transport.files.mail_index import Entry, MailIndex
from streamnb.transport.files.message import check_is_mail
from streamnb.transport.files.names import name_folders, owners_of
from streamnb.transport.files.places import NOWHERE, Place, valid_name
from streamnb.transport.folders import Folder, Role

_FILED = (Role.INBOX, Role.PLAIN)
_RECOGNISED_BYTES = 2**20  # of a message, by which a mailbox is known again


class MailInput:
    replayable = True

    def __init__(
        self,
        origin: str,
        files: Sequence[MailFile],
        notes: Notes,
        options: InputOptions,
        settings: Settings,
    ) -> None:
        from streamnb.features.identity import READ_BYTES  # with numba, which --help does not need

        if options.mappings:
            raise StreamnbError(f"--input is for JSON Lines and tables, and {origin} is not")
        if options.per_user:
            owners_of({file.place for file in files})  # it stops us before anything is learned
            if options.folder_labels == "auto":  # one user's folders are no classes for the site
                options = replace(options, folder_labels="spam")
        self.origin, self.notes = origin, notes
        self._options, self._settings = options, settings
        # As base64 in JSON, which `send` makes of it, a message must fit into an event.
        self._fitting = settings.limits.event_bytes * 3 // 4
        limit = max(_RECOGNISED_BYTES, min(READ_BYTES, self._fitting - 2**14))
        self._index = MailIndex(files, settings.folders, limit)
        self._entries: list[Entry] | None = None
        self._keys: dict[Place, list[dict[str, Any]]] = {}  # for each event of a message there
        self._folders: dict[Place, str] = {}
        self._copies = 3 if options.per_user else 1  # the most events that a message makes
        self._read = 0

    def fraction(self) -> float | None:
        return self._read / len(self._entries) if self._entries else None

    def where(self, offset: int) -> str:
        assert self._entries
        entry = self._entries[(offset - 1) // self._copies]
        origin = self._index.origin(entry)
        return f"{origin} message {entry.number}" if entry.number else origin

    def identity(self, payload: Payload) -> bytes:
        """Without the place, since a Maildir renames a message that is read.

        States hold digests of these bytes, so even the order of the keys must stay.
        """
        if not isinstance(payload, Event):
            return input_of(payload)
        names = [*self._options.given()]
        if payload.model != NO_EVENT.model:
            names.append("model")
        if self._options.per_user:
            names.append("source")
        if payload.label is not None:
            names.append("label")
        keys = {name: getattr(payload, name) for name in names}
        message = b64encode((payload.mail_base64 or b"")[:_RECOGNISED_BYTES])
        return b'%b%b"mail_base64":"%b"}' % (to_json(keys)[:-1], b"," * bool(keys), message)

    def summary(self) -> list[str]:
        return []

    def chunks(self, size: int) -> Iterator[Chunk]:
        if self._entries is None:
            entries = []
            for count, entry in enumerate(self._index.entries(), 1):
                if entry is not None:
                    entries.append(entry)
                if entry is None or count % 1000 == 0:
                    yield [], []
            self._label({entry.place for entry in entries})
            self._entries = sorted(entry for entry in entries if entry.place in self._keys)
        yield from chunked(self._events(self._entries), size)

    def _label(self, places: set[Place]) -> None:
        options, given = self._options, self._options.given()
        if NOWHERE in places:
            places.remove(NOWHERE)
            self._keys[NOWHERE] = [given]
        owners = owners_of(places) if options.per_user else {}
        folders = name_folders(places, self._settings.folders, each_an_account=options.per_user)
        labels = label_folders(folders.values(), options, self.notes)
        for place, folder in folders.items():
            if folder not in labels:
                continue
            keys = given | ({"label": label} if (label := labels[folder]) else {})
            self._folders[place] = folder.name
            self._keys[place] = self._of_owner(owners[place], folder, keys) if owners else [keys]
        if owners:
            self.notes.add(f"owners: {some(sorted(owners.values()))}")

    def _of_owner(self, owner: str, folder: Folder, keys: dict[str, str]) -> list[dict[str, Any]]:
        """The models that spamd would teach, in its order."""
        owner = owner[: MAX_NAME - len(FOLDERS_PREFIX)]
        keys = keys | {"source": owner}
        events = [keys | {"model": PERSONAL_PREFIX + owner}, keys]
        if self._settings.spamd.moves and "label" in keys and folder.role in _FILED:
            name = "INBOX" if folder.role is Role.INBOX else folder.name[-MAX_NAME:]
            events.append(keys | {"model": FOLDERS_PREFIX + owner, "label": name})
        return events

    def _events(self, entries: list[Entry]) -> Iterator[tuple[int, Payload]]:
        for at, entry in enumerate(entries):
            self._read, first, message = at + 1, at * self._copies + 1, b""
            try:
                message = self._index.message(entry)
                check_is_mail(message)
                if len(message) > self._fitting:
                    raise too_large(self._settings.limits)
            except StreamnbError as error:  # a live Maildir changes while we read it
                yield first, (Rejected("invalid", str(error)), b"")
            except Rejected as error:
                yield first, (error, message[:KEPT_OF_LONG_LINE])
            else:
                meta = self._meta(entry)
                for offset, keys in enumerate(self._keys[entry.place], first):
                    yield offset, checked(**keys, mail_base64=message, meta=meta)

    def _meta(self, entry: Entry) -> dict[str, str | int]:
        meta: dict[str, str | int] = {"file": valid_name(self._index.origin(entry))}
        if entry.number:
            meta["message"] = entry.number
        if folder := self._folders.get(entry.place):
            meta["folder"] = folder
        return meta
