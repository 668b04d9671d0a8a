"""The IMAP commands that the sorter needs. Only `move`, `remove` and `tag` change the account."""

import selectors
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, IMAPClientReadOnlyError
from imapclient.response_parser import parse_fetch_response

from streamnb.config.folders import FolderSettings
from streamnb.transport.folders import Folder
from streamnb.transport.imap.listing import Status, folders_of, quoted, read_list, read_statuses
from streamnb.transport.imap.refusals import TRIES, Refused, Throttled, asked_wait, sleep, will_pass
from streamnb.transport.imap.sketch import INBOX, Place, flags_of

T = TypeVar("T")
Fetched = dict[Place, dict[bytes, Any]]

_UIDS_AN_ANSWER = 50_000  # imaplib reads lines of at most a megabyte
_STOP_SECONDS = 0.2


class Listing(NamedTuple):
    folders: dict[str, Folder]  # the user's own: mail is never filed where others can see it
    statuses: dict[str, Status]  # as far as the server gives them with the list
    marked_junk: list[str]


class _Selected(NamedTuple):
    folder: str
    status: Status
    writable: bool


class Account:
    """A refusal that will pass is waited for. Any other is raised as `Refused`."""

    def __init__(
        self,
        client: IMAPClient,
        warn: Callable[[str], None],
        stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self._client, self._warn, self._stop = client, warn, stop
        self._imap = client._imap  # for what IMAPClient cannot ask, or drops from a refused answer
        client.folder_encode = client.normalise_times = False
        self._selected: _Selected | None = None
        self._opened_inbox: Status | None = None
        self._lists_statuses = client.has_capability("LIST-STATUS")
        self.can_move = client.has_capability("MOVE")
        modseq = " HIGHESTMODSEQ" if client.has_capability("CONDSTORE") else ""
        self._status_items = f"(MESSAGES UIDNEXT UIDVALIDITY{modseq})"

    def listing(self, settings: FolderSettings) -> Listing:
        if self._selected and self._selected.folder != INBOX:  # or its status may be stale
            self._select(INBOX)
        listed = read_list(self._list())
        statuses = read_statuses(self._untagged("STATUS"))
        greeting = (self._client.welcome or b"").decode(errors="replace")
        folders = folders_of(listed, self._foreign_prefixes, greeting, settings)
        return Listing(folders, statuses, [n for n in listed if "\\junk" in listed[n].marks])

    def status(self, name: str) -> Status:
        self._ask(partial(self._command, "STATUS", quoted(name), self._status_items))
        if not (statuses := read_statuses(self._untagged("STATUS"))):
            raise Refused("the server does not tell the folder's status")
        return statuses.popitem()[1]

    def open(self, name: str) -> Status:
        """The folder that `search` is about."""
        status = self._select(name)
        if name == INBOX:
            self._opened_inbox = status
        return status

    def search(self, *criteria: str) -> set[Place]:
        """From the end, since an expunge meanwhile moves messages towards the start."""
        assert self._selected
        name, status, _ = self._selected
        uids: set[int] = set()
        for first in reversed(range(1, status.messages + 1, _UIDS_AN_ANSWER)):
            last = min(first + _UIDS_AN_ANSWER - 1, status.messages)
            part = [f"{first}:{last}"] if status.messages > _UIDS_AN_ANSWER else []
            uids.update(self._ask(partial(self._client.search, [*part, *criteria])))
        return {Place(name, status.validity, uid) for uid in uids}

    def fetch(self, places: Sequence[Place], items: str, into: Fetched, waits: bool = True) -> None:
        """Of one folder. What came before a refusal is kept, and is not asked for again."""

        def fetch_missing() -> None:
            missing = {place.uid: place for place in places if place not in into}
            try:
                if missing:
                    self._command("UID", "FETCH", ",".join(map(str, missing)), f"({items})")
            finally:
                told = parse_fetch_response(self._untagged("FETCH"), normalise_times=False)
                for uid in told.keys() & missing.keys():
                    if any(key.startswith(b"BODY[") for key in told[uid]):  # not just new flags
                        into[missing[uid]] = told[uid]

        if self._reach(places[0]):
            self._ask(fetch_missing, waits)

    def move(self, places: Sequence[Place], target: str) -> None:
        """From one folder. After `Refused` nothing was copied."""
        uids = self._open_to_write(places)
        self._ask(partial(self._client.move if self.can_move else self._client.copy, uids, target))
        if not self.can_move:
            self._remove(uids)

    def remove(self, places: Sequence[Place]) -> None:
        """The originals of messages that were copied. May be repeated."""
        self._remove(self._open_to_write(places))

    def tag(self, places: Sequence[Place], keyword: str) -> None:
        uids = self._open_to_write(places)
        self._ask(partial(self._client.add_flags, uids, [keyword], silent=True))
        told = self._ask(partial(self._client.fetch, uids, ["FLAGS"])).values()
        if not all(keyword.lower().encode() in flags_of(message) for message in told):
            raise Refused("the server does not keep keywords")

    def untag(self, places: Sequence[Place], keyword: str) -> None:
        uids = self._open_to_write(places)
        self._ask(partial(self._client.remove_flags, uids, [keyword], silent=True))

    def wait(self, seconds: float) -> None:
        """Until something happens in INBOX, or a message has come or gone since it was opened."""
        if self._opened_inbox is None or self._select(INBOX)[:3] != self._opened_inbox[:3]:
            return
        if can_idle := self._client.has_capability("IDLE"):
            self._client.idle()
        deadline = time.monotonic() + seconds
        with selectors.DefaultSelector() as selector:  # idle_check takes a hang-up for silence
            selector.register(self._client.socket(), selectors.EVENT_READ)
            while not self._stop() and time.monotonic() < deadline:
                if selector.select(min(seconds, _STOP_SECONDS)):
                    break
        if can_idle:
            self._client.idle_done()

    @cached_property
    def _foreign_prefixes(self) -> list[str]:
        if not self._client.has_capability("NAMESPACE"):
            return []
        _, *others = self._ask(self._client.namespace)
        prefixes = [prefix for namespaces in others for prefix, _ in namespaces or () if prefix]
        return [p if isinstance(p, str) else p.decode(errors="replace") for p in prefixes]

    def _list(self) -> list[Any]:
        if self._lists_statuses:
            marks = "SPECIAL-USE " if self._client.has_capability("SPECIAL-USE") else ""
            options = f"RETURN ({marks}STATUS {self._status_items})"
            try:
                self._ask(partial(self._command, "LIST", '""', '"*"', options))
                return self._untagged("LIST")
            except Refused as refusal:
                self._warn(f"each folder is asked by itself from now on: {refusal}")
                self._lists_statuses = False
        self._ask(partial(self._command, "LIST", '""', '"*"'))
        return self._untagged("LIST")

    def _remove(self, uids: list[int]) -> None:
        """Whatever goes wrong here ends the connection, so that the move stays in flight."""
        try:
            self._ask(partial(self._client.delete_messages, uids, silent=True))
            if self._client.has_capability("UIDPLUS"):
                self._ask(partial(self._client.uid_expunge, uids))
            elif set(self._ask(partial(self._client.search, "DELETED"))) <= set(uids):
                # It removes all that is marked. Otherwise ours stay marked, beside the user's.
                self._ask(self._client.expunge)
        except Refused as refusal:
            raise IMAPClientAbortError(f"a copied message cannot be removed: {refusal}") from None

    def _open_to_write(self, places: Sequence[Place]) -> list[int]:
        if not self._reach(places[0], writable=True):
            raise IMAPClientAbortError(f"the server has numbered {places[0].folder} anew")
        return [place.uid for place in places]

    def _reach(self, place: Place, writable: bool = False) -> bool:
        """Open the place's folder, and tell whether its UIDs still hold."""
        selected = self._selected
        if selected and (selected.folder, selected.writable) == (place.folder, writable):
            return selected.status.validity == place.validity
        return self._select(place.folder, writable).validity == place.validity

    def _select(self, name: str, writable: bool = False) -> Status:
        self._selected = None
        told = self._ask(partial(self._client.select_folder, name, readonly=not writable))
        if b"UIDVALIDITY" not in told:
            raise Refused("the folder has no lasting UIDs")
        keys = (b"UIDVALIDITY", b"UIDNEXT", b"EXISTS", b"HIGHESTMODSEQ")
        self._selected = _Selected(name, Status(*(told.get(key, 0) for key in keys)), writable)
        return self._selected.status

    def _command(self, name: str, *arguments: str) -> None:
        outcome, words = self._imap._simple_command(name, *arguments)
        if outcome != "OK":
            raise IMAPClientError(words[-1].decode(errors="replace"))

    def _untagged(self, name: str) -> list[Any]:
        lines: list[Any] = self._imap.untagged_responses.pop(name, [])
        return lines

    def _ask(self, command: Callable[[], T], waits: bool = True) -> T:
        """Without `waits`, it waits only if the server says for how long."""
        tries = 0
        while True:
            try:
                return command()
            except (
                IMAPClientError,
                ValueError,
            ) as error:  # the second: a name that imaplib refuses
                is_lost = isinstance(error, IMAPClientAbortError)
                if is_lost and not isinstance(error, IMAPClientReadOnlyError):
                    raise
                refusal, asked, tries = Refused(error), asked_wait(error), tries + 1
            if asked and (tries == TRIES or self._stop()):
                raise Throttled(refusal)
            if tries == TRIES or self._stop() or not (asked or (waits and will_pass(refusal))):
                raise refusal
            seconds = asked or 2 ** (tries - 1)
            self._warn(f"the server has refused a command ({refusal}). Again in {seconds:g} s.")
            sleep(seconds, self._stop)
