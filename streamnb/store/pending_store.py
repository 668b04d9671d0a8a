"""The segments of pending events in journal.db, and a cache of those that were used last.

A segment's events are written once. What becomes of each is a byte in a row apart, so that a label
rewrites little.
"""

import sqlite3
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec import msgpack

from streamnb.runtime.pending import Pending
from streamnb.store import expired
from streamnb.store.erasable import ErasableTable, Shape

GONE, KEPT, DUE = range(3)  # an event's state. One that is due is yet to be confirmed.

_EVENTS = Shape(
    "pending_events",
    "first, keys, events",
    "first INTEGER PRIMARY KEY, keys BLOB, events BLOB",
    "events",
)
# `first` numbers a segment's first event. The places and the time are the least of its events.
SCHEMA = (
    _EVENTS.schema(),
    """CREATE TABLE pending_states (
        first INTEGER PRIMARY KEY, window TEXT, place INTEGER, due_place INTEGER, due_time REAL,
        amendments INTEGER, states BLOB)""",
    "CREATE INDEX pending_by_place ON pending_states (window, place)",
    """CREATE INDEX pending_by_due_place ON pending_states (window, due_place)
        WHERE due_place IS NOT NULL""",
    "CREATE INDEX pending_by_due_time ON pending_states (due_time) WHERE due_time IS NOT NULL",
    "CREATE TABLE pending_amendments (number INTEGER PRIMARY KEY, amendment BLOB)",
    expired.SCHEMA,
)
_CACHE_BYTES = 8 * 2**20
_EVENT_BYTES = 550  # in memory, beside what it takes on the disk

_encode = msgpack.Encoder().encode
_decode_events = msgpack.Decoder(list[Pending | None]).decode
_decode_keys = msgpack.Decoder(list[str]).decode


@dataclass(slots=True)
class PendingSegment:
    """Events of one window, in the order of their places."""

    first: int
    window: str
    keys: list[str]  # empty where one has been erased
    events: list[Pending | None]  # likewise None
    states: bytearray
    amendments: int  # how many it has had: see pending.py
    size: int = 0

    def events_of(self, numbers: Iterable[int]) -> list[Pending]:
        """Those that have not gone."""
        first, events, states = self.first, self.events, self.states
        return [event for n in numbers if states[n - first] and (event := events[n - first])]

    def live(self, least: int = KEPT) -> Iterator[Pending]:
        for event, state in zip(self.events, self.states, strict=True):
            if event and state >= least:
                yield event


class PendingStore:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db, self.table = db, ErasableTable(db, _EVENTS)
        self._cache: OrderedDict[int, PendingSegment] = OrderedDict()
        self._cache_bytes = 0
        self._firsts = self.where("1 ORDER BY first")

    def contents(self) -> Iterator[tuple[int, list[str], bytes]]:
        """Of each segment: its first number, the keys of its events, and their states."""
        query = "SELECT first, keys, states FROM {table} JOIN pending_states USING (first)"
        for first, keys, states in self.table.rows(query):
            yield first, _decode_keys(keys), states

    def add(self, segment: PendingSegment) -> None:
        events = _encode(segment.events)
        self.table.insert([(segment.first, _encode(segment.keys), events)])
        self._firsts.append(segment.first)
        self.save_states(segment)
        self._remember(segment, len(events))

    def holding(self, number: int) -> PendingSegment | None:
        if not (after := bisect_right(self._firsts, number)):
            return None
        segment = self.load(self._firsts[after - 1])
        return segment if number < segment.first + len(segment.states) else None

    def where(self, condition: str, *values: object) -> list[int]:
        """The first numbers of the segments whose states meet it. It may go on to an order."""
        query = f"SELECT first FROM pending_states WHERE {condition}"
        return [first for (first,) in self.db.execute(query, values)]

    def load(self, first: int) -> PendingSegment:
        if segment := self._cache.get(first):
            self._cache.move_to_end(first)
            return segment
        query = """SELECT window, keys, events, states, amendments
            FROM {table} JOIN pending_states USING (first) WHERE first = ?"""
        [(window, keys, events, states, amendments)] = self.table.all(query, first)
        segment = PendingSegment(
            first, window, _decode_keys(keys), _decode_events(events), bytearray(states), amendments
        )
        self._remember(segment, len(events))
        return segment

    def save_states(self, segment: PendingSegment) -> None:
        """A segment whose events have all gone is deleted."""
        oldest = next(segment.live(), None)
        if oldest is None:
            self.db.execute("DELETE FROM pending_states WHERE first = ?", [segment.first])
            self.table.change("DELETE FROM {table} WHERE first = ?", segment.first)
            self._forget(segment.first)
            at = bisect_left(self._firsts, segment.first)
            if self._firsts[at : at + 1] == [segment.first]:
                del self._firsts[at]
            return
        due = list(segment.live(DUE)) if DUE in segment.states else []
        due_place = min((e.due_place for e in due if e.due_place is not None), default=None)
        due_time = min((e.due_time for e in due if e.due_time is not None), default=None)
        self.db.execute(
            "REPLACE INTO pending_states VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                segment.first,
                segment.window,
                oldest.place,
                due_place,
                due_time,
                segment.amendments,
                segment.states,
            ),
        )

    def save_events(self, segment: PendingSegment) -> None:
        update = "UPDATE {table} SET keys = ?, events = ? WHERE first = ?"
        self.table.change(update, _encode(segment.keys), _encode(segment.events), segment.first)

    def reset_amendments(self) -> None:
        """Once every segment has had them all."""
        self.db.execute("DELETE FROM pending_amendments")
        self.db.execute("UPDATE pending_states SET amendments = 0")
        for segment in self._cache.values():
            segment.amendments = 0

    def _remember(self, segment: PendingSegment, stored_bytes: int) -> None:
        segment.size = stored_bytes + _EVENT_BYTES * len(segment.events)
        self._cache[segment.first] = segment
        self._cache_bytes += segment.size
        while self._cache_bytes > _CACHE_BYTES and len(self._cache) > 1:
            self._forget(next(iter(self._cache)))

    def _forget(self, first: int) -> None:
        if segment := self._cache.pop(first, None):
            self._cache_bytes -= segment.size
