"""The pending events: in segments, as the ledger is kept, with an index by model and id in memory.

An erasure or a class's new name is an *amendment*. It holds at once, since a segment has it as soon
as it is read, and `sweep` reads them all in slices.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress
from operator import attrgetter

from msgspec import msgpack

from streamnb.core.id_index import IdIndex, IndexFacts
from streamnb.core.ports import Key
from streamnb.runtime.pending import Amendment, Pending
from streamnb.store.expired import Expired
from streamnb.store.pending_store import DUE, GONE, KEPT, PendingSegment, PendingStore

_SEGMENT_EVENTS, _SEGMENT_BYTES = 256, 128 * 1024  # a label by id reads its event's whole segment
_SWEPT_EVENTS = 2000  # in one slice
_decode_amendment = msgpack.Decoder(Amendment).decode
_spelled = "\0".join  # a key as one string: neither name can hold a NUL


class PendingEvents:
    """`runtime.ports.PendingEvents` explains its methods."""

    def __init__(self, store: PendingStore) -> None:
        self._store, self._db = store, store.db
        self._index, self._counts = IdIndex(IndexFacts()), Counter[str]()
        self._expired = Expired(self._db)
        self._next = 0  # the number of the next event
        for first, keys, states in store.contents():
            live = list(compress(keys, states))
            self._index.add(live, compress(range(first, first + len(keys)), states))
            self._counts.update(key.partition("\0")[0] for key in live)
            self._next = max(self._next, first + len(keys))
        # Nobody else writes, and with a batch of one event a query costs as much as its scoring.
        self._heads: dict[str, int] = dict(self._db.execute("SELECT lane, head FROM lanes"))
        stored = self._db.execute("SELECT amendment FROM pending_amendments ORDER BY number")
        self._amendments = [_decode_amendment(amendment) for (amendment,) in stored]

    def __len__(self) -> int:
        return len(self._index)

    def counts(self) -> Counter[str]:
        return +self._counts

    def find(self, keys: Iterable[Key]) -> dict[Key, Pending]:
        numbers = self._index.candidates(list(map(_spelled, keys)))
        return {
            (event.model, event.id): event
            for segment, some in self._by_segment(numbers)
            for event in segment.events_of(some)
        }

    def with_id(self, id: str) -> list[Pending]:
        found = self.find((model, id) for model in self.counts()).values()
        return [event for event in found if event.id == id]

    def have_expired(self, keys: Iterable[Key]) -> list[Key]:
        keys = list(keys)
        return list(compress(keys, self._expired.holds(list(map(_spelled, keys)))))

    def due_by_place(self, window: str, place: int, most: int) -> list[Pending]:
        where = "window = ? AND due_place <= ? ORDER BY due_place LIMIT ?"
        due = self._due(self._store.where(where, window, place, most), "due_place", place, most)
        return sorted(due, key=attrgetter("due_place", "place"))

    def due_by_time(self, time: float, most: int) -> list[Pending]:
        where = "due_time <= ? ORDER BY due_time LIMIT ?"
        return self._due(self._store.where(where, time, most), "due_time", time, most)

    def put(self, window: str, events: Sequence[Pending]) -> None:
        if not events:
            return
        keys = _keys(events)
        self._set_state(self._index.candidates(keys), GONE)
        bytes_each = sum([len(event.features) for event in events]) // len(events) + 1
        most = min(_SEGMENT_EVENTS, _SEGMENT_BYTES // bytes_each + 1)
        for number, event in enumerate(events, self._next):
            event.number = number
        for start in range(0, len(events), most):
            some: list[Pending | None] = list(events[start : start + most])
            states = bytearray([KEPT if e is None or e.silence is None else DUE for e in some])
            first, amendments = self._next + start, len(self._amendments)
            self._store.add(
                PendingSegment(first, window, keys[start : start + most], some, states, amendments)
            )
        self._index.add(keys, range(self._next, self._next + len(events)))
        self._counts.update([event.model for event in events])
        self._next += len(events)

    def drop(self, events: Iterable[Pending]) -> None:
        self._set_state(_numbers(events), GONE)

    def note_silenced(self, events: Iterable[Pending]) -> None:
        self._set_state(_numbers(events), KEPT)

    def head(self, window: str) -> int:
        return self._heads.get(window, 0)

    def advance(self, window: str, head: int, size: int) -> None:
        self._heads[window] = head = max(head, self.head(window))
        self._db.execute("REPLACE INTO lanes VALUES (?, ?)", (window, head))
        if head <= size:
            return
        for first in self._store.where("window = ? AND place < ?", window, head - size):
            leaving = [event for event in self._current(first).live() if event.place < head - size]
            self._expired.add(_keys(leaving))
            self.drop(leaving)

    def amend(self, amendment: Amendment) -> None:
        insert = "INSERT INTO pending_amendments VALUES (?, ?)"
        self._db.execute(insert, (len(self._amendments), msgpack.encode(amendment)))
        self._amendments.append(amendment)

    def sweep(self) -> bool:
        if not self._amendments:
            return False
        behind, swept = self._store.where("amendments < ? LIMIT 200", len(self._amendments)), 0
        for first in behind:
            if swept < _SWEPT_EVENTS:
                swept += len(self._amended(self._store.load(first)).events)
        if not behind:
            self._store.reset_amendments()
            self._amendments.clear()
        return True

    def without_source(self, models: Collection[str] | None) -> int:
        count = 0
        for first in self._store.where("1 ORDER BY first"):  # they are the oldest
            unknown = [event for event in self._current(first).live() if not event.source]
            if not unknown:
                break
            count += sum(models is None or event.model in models for event in unknown)
        return count

    def _by_segment(self, numbers: list[int]) -> Iterator[tuple[PendingSegment, list[int]]]:
        """Sorted numbers, without those whose segment has gone."""
        start = 0
        while start < len(numbers):
            segment = self._store.holding(numbers[start])
            if segment is None:
                start += 1
                continue
            stop = bisect_left(numbers, segment.first + len(segment.states), start)
            yield self._amended(segment), numbers[start:stop]
            start = stop

    def _set_state(self, numbers: list[int], state: int) -> None:
        for segment, some in self._by_segment(numbers):
            self._lower(segment, segment.events_of(some), state)
            self._store.save_states(segment)

    def _lower(self, segment: PendingSegment, live: list[Pending], state: int) -> None:
        """To GONE or to KEPT, so that an event never returns to a higher state."""
        states, first, numbers = segment.states, segment.first, [event.number for event in live]
        for number in numbers:
            states[number - first] = state
        if state == GONE:
            self._index.drop([segment.keys[number - first] for number in numbers], numbers)
            self._counts.subtract(Counter([event.model for event in live]))

    def _due(self, firsts: list[int], when: str, until: float, most: int) -> list[Pending]:
        due: list[Pending] = []
        for first in firsts:
            if len(due) < most:
                times = ((getattr(event, when), event) for event in self._current(first).live(DUE))
                due += [event for time, event in times if time is not None and time <= until]
        return sorted(due, key=attrgetter(when, "number"))[:most]

    def _current(self, first: int) -> PendingSegment:
        return self._amended(self._store.load(first))

    def _amended(self, segment: PendingSegment) -> PendingSegment:
        """Give it the amendments that it has missed, and store it without those that have gone."""
        missed = self._amendments[segment.amendments :]
        if not missed:
            return segment
        for amendment in missed:
            self._lower(segment, list(filter(amendment.erases, segment.live())), GONE)
            for event in segment.live():
                amendment.rename_in(event)
        self._lower(segment, [event for event in segment.live() if event.silence is None], KEPT)
        kept = zip(segment.events, segment.states, strict=True)
        segment.events = [event if state else None for event, state in kept]
        segment.amendments = len(self._amendments)
        segment.keys = [
            key if state else "" for key, state in zip(segment.keys, segment.states, strict=True)
        ]
        self._store.save_events(segment)
        self._store.save_states(segment)
        return segment


def _numbers(events: Iterable[Pending]) -> list[int]:
    return sorted({event.number for event in events})


def _keys(events: Iterable[Pending]) -> list[str]:
    return [_spelled((event.model, event.id)) for event in events]
