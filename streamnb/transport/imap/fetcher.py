"""Fetching many messages, past those that the server will not give, and within a daily budget."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from imapclient.exceptions import IMAPClientAbortError

from streamnb.features.identity import READ_BYTES
from streamnb.transport.folders import decode_name
from streamnb.transport.imap.account import Account, Fetched
from streamnb.transport.imap.notes import Notes
from streamnb.transport.imap.refusals import LOST, Refused
from streamnb.transport.imap.sketch import Place, Sketch, body_of, items_to_fetch, sketch_of

_UIDS_A_COMMAND = 500  # RFC 7162 asks for lines of at most 8,192 bytes
_FAILURES_IN_A_ROW = 25  # after which the fault is hardly with single messages
_MOST_HANG_UPS = 2  # over one message, of which the first was with many others
_HUNG_UP = (OSError, IMAPClientAbortError)
_FIRST_PAUSE_SECONDS, _DAY = 15, 86_400


class Fetcher:
    """It outlasts a connection, since Exchange hangs up after ten refusals."""

    account: Account

    def __init__(self, notes: Notes, daily_bytes: float, warn: Callable[[str], None]) -> None:
        self._notes, self._daily_bytes, self._warn = notes, daily_bytes, warn
        self._failures: Counter[Place] = Counter()
        self._next_try: dict[Place, float] = {}
        self._cut_off: Counter[Place] = Counter()  # how often the server hung up over each
        self._hang_ups = 0  # in a row
        self._held: dict[str, Fetched] = {}  # what had come when a connection was lost
        self.progress = 0  # grows while a run gets further

    @property
    def has_failures(self) -> bool:
        return bool(self._failures)

    @property
    def bytes_left(self) -> float:
        is_today = self._notes.facts.day == _today()
        return self._daily_bytes - (self._notes.facts.downloaded if is_today else 0)

    def release_failures(self) -> bool:
        """Tells whether it is time to try a refused message again."""
        due = [place for place in self._next_try if self.is_due(place)]
        for place in due:
            del self._next_try[place]
        return bool(due)

    def is_due(self, place: Place) -> bool:
        """A message that was refused is left alone for ever longer, up to a day."""
        return time.monotonic() >= self._next_try.get(place, 0)

    def sketches(self, places: Iterable[Place], is_sent: bool = False) -> dict[Place, Sketch]:
        fetched = self._fetch(places, items_to_fetch(is_sent))
        self.progress += any(place not in self._notes.by_folder[place.folder] for place in fetched)
        return {place: sketch_of(told) for place, told in fetched.items()}

    def contents(self, places: Iterable[Place]) -> dict[Place, bytes]:
        fetched = self._fetch(places, f"BODY.PEEK[]<0.{READ_BYTES}>")
        self.progress += bool(fetched)
        contents = {place: body_of(told) for place, told in fetched.items()}
        if empty := [place for place, raw in contents.items() if not raw.strip()]:
            self._give_up(empty, "it is empty")
        return {place: raw for place, raw in contents.items() if raw.strip()}

    def _fetch(self, places: Iterable[Place], items: str) -> Fetched:
        wanted = [place for place in places if self.is_due(place)]
        held = self._held.pop(items, {})
        fetched = {place: held[place] for place in wanted if place in held}
        try:
            for batch in _batches(place for place in wanted if place not in held):
                self._fetch_together(batch, items, fetched)
                self._fetch_singly([p for p in batch if p not in fetched], items, fetched)
        except LOST:
            self._held[items] = fetched
            raise
        finally:
            self._spend(sum(len(body_of(fetched[place])) for place in fetched.keys() - held.keys()))
        return fetched

    def _fetch_together(self, places: list[Place], items: str, fetched: Fetched) -> None:
        if unsuspected := [p for p in places if p not in self._failures and p not in self._cut_off]:
            try:
                self.account.fetch(unsuspected, items, fetched)
                self._hang_ups = 0
            except Refused as refusal:
                self._warn(f"messages in {_name(places)} are now asked for singly: {refusal}")
            except _HUNG_UP:
                self._blame_hang_up(unsuspected)
                raise

    def _fetch_singly(self, places: list[Place], items: str, fetched: Fetched) -> None:
        """Halving would cost many more refusals."""
        failed, in_a_row, why = [], 0, "the server does not send it"
        try:
            for place in sorted(places, key=lambda p: (self._failures[p], self._cut_off[p])):
                if self._cut_off[place] >= _MOST_HANG_UPS:
                    why = "the server hangs up over it"
                elif in_a_row < _FAILURES_IN_A_ROW:
                    why = self._fetch_one(place, items, fetched) or why
                in_a_row = 0 if place in fetched else in_a_row + 1
                if in_a_row:
                    failed.append(place)
                del self._cut_off[place]
        finally:
            if failed:
                self._give_up(failed, why)

    def _fetch_one(self, place: Place, items: str, fetched: Fetched) -> str | None:
        """Returns the server's words, if it refuses."""
        try:
            self.account.fetch([place], items, fetched, waits=False)
        except Refused as refusal:
            return str(refusal)
        except _HUNG_UP:
            self._blame_hang_up([place])
            raise
        self._hang_ups = 0
        return None

    def _blame_hang_up(self, places: list[Place]) -> None:
        """That narrows the search, unless the server hangs up over everything."""
        self._cut_off.update(places)
        self._hang_ups += 1
        self.progress += self._hang_ups < _FAILURES_IN_A_ROW

    def _give_up(self, places: list[Place], why: str) -> None:
        for place in places:
            pause = min(_FIRST_PAUSE_SECONDS * 4 ** self._failures[place], _DAY)
            self._next_try[place] = time.monotonic() + pause
            self._failures[place] += 1
        what = "a message" if len(places) == 1 else f"{len(places):,} messages"
        self._warn(f"cannot read {what} in {_name(places)}, and will try again later: {why}")

    def _spend(self, size: int) -> None:
        facts = self._notes.facts
        if facts.day != _today():
            facts.day, facts.downloaded = _today(), 0
        facts.downloaded += size


def _batches(places: Iterable[Place]) -> Iterator[list[Place]]:
    for _, group in groupby(sorted(places), key=lambda place: (place.folder, place.validity)):
        of_folder = list(group)
        for start in range(0, len(of_folder), _UIDS_A_COMMAND):
            yield of_folder[start : start + _UIDS_A_COMMAND]


def _name(places: list[Place]) -> str:
    return decode_name(places[0].folder)


def _today() -> int:
    return int(time.time() // _DAY)
