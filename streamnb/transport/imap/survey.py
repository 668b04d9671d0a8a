"""Bringing the notes up to date with the account, by headers alone."""

from collections import Counter
from collections.abc import Callable, Iterable
from email.utils import parseaddr

from streamnb.config.folders import FolderSettings
from streamnb.transport.folders import Folder, Role
from streamnb.transport.imap.arrivals import arrive
from streamnb.transport.imap.fetcher import Fetcher
from streamnb.transport.imap.labels import targets
from streamnb.transport.imap.listing import Status
from streamnb.transport.imap.notes import Message, Notes
from streamnb.transport.imap.refusals import Refused
from streamnb.transport.imap.sketch import ANSWERED, INBOX, SEEN, Place, Sketch
from streamnb.transport.imap.voice import Voice

_CHUNK = 500
_DAY = 86_400  # more than the server's clock and ours differ by
_OUTGOING = (Role.SENT, Role.DRAFTS)


class Survey:
    def __init__(
        self,
        notes: Notes,
        fetcher: Fetcher,
        voice: Voice,
        settings: FolderSettings,
        user: str,
        on_sent: Callable[[list[bytes]], None],
    ) -> None:
        """`on_sent` gets the headers of mail that the user has sent."""
        self._notes, self._fetcher, self._voice = notes, fetcher, voice
        self._settings, self._user, self._on_sent = settings, user.lower(), on_sent
        self.folders: dict[str, Folder] = {}  # those that are watched, by the server's spelling
        self.targets: dict[str, str] = {}
        self.statuses: dict[str, Status] = {}  # of the folders that are fully in the notes
        self._stub_folders: set[str] = set()
        self._doubled: set[str] = set()

    def run(self) -> bool:
        """Tells whether anything has changed. The caller saves `statuses`, once it has acted."""
        notes, account = self._notes, self._fetcher.account
        listing, before = account.listing(self._settings), self.folders
        self.folders = _watched(listing.folders)
        self.statuses = {name: s for name, s in notes.statuses.items() if name in self.folders}
        unwatched = notes.by_folder.keys() - self.folders.keys()
        gone = [place for name in unwatched for place in notes.by_folder[name]]
        if not before:
            self._doubled = self._folders_with_copies()
        found = self._search(listing.statuses)
        flagged = self._note_flags(found[INBOX]) if INBOX in found else []
        for name, places in found.items():
            gone += notes.by_folder[name].keys() - places
        if changed := flagged + [notes.leave(place) for place in gone]:
            notes.save(changed)
        unknown = {name: self._unknown(name, places) for name, places in found.items()}
        self._enter(unknown)
        if has_changed := bool(changed or any(unknown.values()) or not before):
            self._note_answers()
            self._stub_folders = self._folders_of_stubs()
            self._doubled = self._folders_with_copies()
        for name in self._stub_folders & self.folders.keys():
            self.folders[name] = self.folders[name]._replace(role=Role.IGNORED)
        self.targets = targets(self.folders, self._settings, listing.marked_junk)
        return has_changed or self.folders != before

    def _search(self, listed: dict[str, Status]) -> dict[str, set[Place]]:
        """The places in each folder that has changed.

        INBOX is last, so that mail which comes meanwhile is not seen in All Mail alone.
        """
        found, doubled = {}, self._doubled
        for name in sorted(self.folders.keys() - {INBOX}):
            try:
                status = listed.get(name) or self._fetcher.account.status(name)
                if _has_changed(self.statuses.get(name), status, name in doubled):
                    found[name] = self._places_in(name, status, name in doubled)
                    self.statuses[name] = status
            except Refused as refusal:
                self._voice.warn_once(f"cannot read the folder {self.folders[name].name}", refusal)
        status = self._fetcher.account.open(INBOX)
        if _has_changed(self.statuses.get(INBOX), status, by_flags=True):
            found[INBOX] = self._places_in_inbox(status)
            self.statuses[INBOX] = status
        return found

    def _places_in(self, name: str, status: Status, is_doubled: bool) -> set[Place]:
        """Where mail has only been added, as to All Mail, only the new places are asked for."""
        account, before = self._fetcher.account, self.statuses.get(name)
        opened = account.open(name)
        if before and before.next_uid and opened.validity == before.validity and not is_doubled:
            newest = account.search("UID", f"{before.next_uid}:*", "UNDELETED")
            added = {place for place in newest if place.uid >= before.next_uid}
            if opened[:3] == status[:3] and before.messages + len(added) == status.messages:
                return self._notes.by_folder[name].keys() | added
        return account.search("UNDELETED")

    def _places_in_inbox(self, status: Status) -> set[Place]:
        notes, account = self._notes, self._fetcher.account
        places = account.search("UNDELETED")
        if notes.facts.first_new is None:
            after = status.next_uid or max((place.uid for place in places), default=0) + 1
            notes.facts.first_new = Place(INBOX, status.validity, after)
            notes.save()
        return places

    def _note_flags(self, places: set[Place]) -> list[Message]:
        """Of INBOX, which is open. Returns the messages that have changed."""
        notes, account = self._notes, self._fetcher.account
        known = {place: m for place, m in notes.by_folder[INBOX].items() if place in places}
        unread, answered = account.search("UNSEEN"), account.search("ANSWERED")
        keywords = {message.keyword for message in known.values() if message.keyword}
        tagged = {keyword: account.search("KEYWORD", keyword) for keyword in keywords}
        changed = []
        for place, message in known.items():
            before = (message.read, message.answered, message.keyword)
            message.read |= place not in unread
            message.answered |= place in answered
            if message.keyword and tagged[message.keyword].isdisjoint(message.places):
                message.keyword, message.back = None, True
            if before != (message.read, message.answered, message.keyword):
                changed.append(message)
        return changed

    def _unknown(self, name: str, places: set[Place]) -> list[Place]:
        """Notes of format 1 have no fingerprints."""
        known = self._notes.by_folder[name]
        return sorted(p for p in places if p not in known or not known[p].fingerprint)

    def _enter(self, unknown: dict[str, list[Place]]) -> None:
        """INBOX first and All Mail last: see `arrive`."""
        total, done = sum(map(len, unknown.values())), 0
        order = {Role.INBOX: -1, Role.ALL: 1}
        for name in sorted(unknown, key=lambda name: order.get(self.folders[name].role, 0)):
            is_sent = self.folders[name].role is Role.SENT
            for start in range(0, len(unknown[name]), _CHUNK):
                self._voice.check_stop()
                places = unknown[name][start : start + _CHUNK]
                sketches = self._fetcher.sketches(places, is_sent)
                if is_sent:
                    self._on_sent([sketch.header for sketch in sketches.values()])
                if len(sketches) < len(places):  # so that it is searched again
                    self.statuses.pop(name, None)
                self._notes.save([self._note(*pair) for pair in sorted(sketches.items())])
                self._voice.progress("looked at", done := done + len(places), total)
        self._notes.facts.surveyed = True

    def _note(self, place: Place, sketch: Sketch) -> Message:
        notes, role = self._notes, self.folders[place.folder].role
        message = notes.by_folder[place.folder].get(place) or self._recognised(sketch)
        if message is None:
            message = Message(received=sketch.received, new=self._is_new(place, sketch))
        if not message.fingerprint:
            notes.set_fingerprint(message, sketch.fingerprint)
            message.size, message.date, message.stub = sketch.size, sketch.date, sketch.is_stub
            message.message_id = sketch.reference(b"message-id")
        message.read |= SEEN in sketch.flags
        message.answered |= ANSWERED in sketch.flags
        message.mine |= role in _OUTGOING or self._is_from_user(sketch)
        if role is Role.SENT and sketch.is_answer:
            message.answers = sketch.reference(b"in-reply-to")
        if place not in message.places:
            if not (message.id or message.new) and self._is_history(message, role):
                message.history = True
            arrive(notes, message, place, role, sketch.received)
        return message

    def _recognised(self, sketch: Sketch) -> Message | None:
        """Without a Message-ID two messages may look alike, so one must have just gone missing."""
        alike = self._notes.by_fingerprint.get(sketch.fingerprint, [])
        if alike and (alike[0].message_id or (len(alike) == 1 and not alike[0].places)):
            return alike[0]
        return None

    def _is_new(self, place: Place, sketch: Sketch) -> bool:
        facts = self._notes.facts
        if place.folder != INBOX or facts.first_new is None:
            return False
        if SEEN in sketch.flags and sketch.received < facts.started - _DAY:
            return False  # old mail, brought in from elsewhere
        if place.validity == facts.first_new.validity:
            return place.uid >= facts.first_new.uid
        return facts.surveyed  # by then all that was there before is known

    def _is_history(self, message: Message, role: Role) -> bool:
        facts = self._notes.facts
        is_old = not facts.surveyed or message.received < int(facts.started)
        if role is Role.INBOX:
            return is_old and message.read
        return is_old and (role is Role.ARCHIVE or (role is Role.ALL and not message.places))

    def _is_from_user(self, sketch: Sketch) -> bool:
        sender = sketch.fields.get(b"from", b"")[:1000].decode(errors="replace").lower()
        return "@" in self._user and self._user in sender and parseaddr(sender)[1] == self._user

    def _note_answers(self) -> None:
        """Not every mail program sets the flag. What comes later has only copied a Message-ID."""
        messages = self._notes.messages.values()
        when = dict(sorted((m.answers, m.received) for m in messages if m.answers))
        found = [m for m in messages if m.received <= when.get(m.message_id, -1) and not m.answered]
        for message in found:
            message.answered = True
        if found:
            self._notes.save(found)

    def _folders_of_stubs(self) -> set[str]:
        """Exchange's calendar and the like, in whatever language."""
        by_folder = self._notes.by_folder
        plain = [name for name, folder in self.folders.items() if folder.role is Role.PLAIN]
        stubs = Counter(name for name in plain for m in by_folder[name].values() if m.stub)
        return {name for name in stubs if 2 * stubs[name] > len(by_folder[name])}

    def _folders_with_copies(self) -> set[str]:
        """Some programs move by marking the original as deleted, which changes only its flags."""
        doubled: set[str] = set()
        for message in self._notes.messages.values():
            if len(message.places) > 1 and len(names := self._teaching(message.places)) > 1:
                doubled.update(names)
        return doubled

    def _teaching(self, places: Iterable[Place]) -> list[str]:
        names = (place.folder for place in places if place.folder in self.folders)
        return [name for name in names if self.folders[name].role.teaches]


def _watched(folders: dict[str, Folder]) -> dict[str, Folder]:
    """Where All Mail shows drafts and ignored mail too, their own folders tell which they are."""
    if any(folder.role is Role.ALL for folder in folders.values()):
        return folders
    return {n: f for n, f in folders.items() if f.role not in (Role.DRAFTS, Role.IGNORED)}


def _has_changed(before: Status | None, now: Status, by_flags: bool) -> bool:
    if before is None or before[:3] != now[:3] or not now.next_uid:
        return True
    return by_flags and (before.modseq != now.modseq or not now.modseq)
