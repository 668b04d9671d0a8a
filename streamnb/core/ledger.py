"""A model's ledger: its entries in order, in segments, with indexes by id, source and time.

No result depends on where a segment ends, or on what is in the cache.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct, field

from streamnb.core.cache import ENTRIES, FEATURES, Cache, Cached
from streamnb.core.entries import Entry
from streamnb.core.id_index import IdIndex, IndexFacts
from streamnb.core.ports import Blobs, Data
from streamnb.core.segment import (
    Segment,
    decode_features,
    decode_labels,
    decode_segment,
    view_features,
)
from streamnb.errors import Damaged

IDS = "ids"  # the blobs of the index
_INDEX_PIECE_BYTES = 2**20
_SEGMENT_ENTRIES, _SEGMENT_BYTES = 1024, 256 * 1024
_ENTRY_BYTES = 400  # in memory, without its features and probabilities


class LedgerFacts(Struct):
    head: int = 0  # the place of the next entry
    starts: list[int] = []  # the first place of each segment
    classes: list[list[str]] = []  # the names that go with the entries' probabilities
    index: IndexFacts = field(default_factory=IndexFacts)
    # A class is renamed at once, whatever the ledger's size: a segment catches up as it is read.
    renames: int = 0
    latest_renames: list[tuple[str, str | None]] = []  # that a stored segment may not have had

    def caught_up(self, segment: Segment) -> Segment:
        if missed := self.renames - segment.renames:
            for old, new in self.latest_renames[-missed:]:
                segment.rename(old, new)
            segment.renames = self.renames
        return segment

    def open_index(self, blobs: Blobs, owner: int) -> IdIndex:
        def load() -> bytes:
            pieces = range(-(-16 * self.index.count // _INDEX_PIECE_BYTES))
            return b"".join(blobs.get(owner, IDS, piece) for piece in pieces)

        return IdIndex(self.index, load)


class Ledger:
    def __init__(self, cache: Cache, number: int, facts: LedgerFacts) -> None:
        self.number, self.facts = number, facts
        self._cache, self._store = cache, cache.store
        self._index = facts.open_index(cache.store, number)

    def __len__(self) -> int:
        return len(self._index)

    @property
    def head(self) -> int:
        return self.facts.head

    # Reading.

    def places(self, ids: Iterable[str]) -> dict[str, int]:
        """Of those ids that are here."""
        ids, places = list(ids), {}
        if candidates := self._index.candidates(ids):
            wanted = set(ids)
            for place in candidates:
                if found := self._locate(place):
                    cached, row = found
                    if (id := cached.segment.ids[row]) in wanted:
                        places[id] = place
        return places

    def get(self, id: str) -> Entry | None:
        return self.find([id]).get(id)

    def find(self, ids: Iterable[str]) -> dict[str, Entry]:
        entries = map(self.at, self.places(ids).values())
        return {entry.id: entry for entry in entries if entry}

    def at(self, place: int) -> Entry | None:
        found = self._locate(place)
        return found and found[0].segment.entry(found[1])

    def features(self, entry: Entry) -> bytes:
        return self.features_of([entry])[0]

    def features_of(self, page: list[Entry]) -> list[bytes]:
        """For entries of one of the `pages`."""
        if not page:
            return []
        cached = self._cached(page[0].place)
        features, places = self._features(cached), cached.segment.places
        return [features[bisect_left(places, entry.place)] for entry in page]

    def pages(
        self, start: int, stop: int, source: str | None = None, after: float = 0
    ) -> Iterator[list[Entry]]:
        """The entries between two places, a segment at a time. The ledger may change in between.

        With a source, only those with a vote of it. With a time, at least those with one since.
        """
        for cached in self._between(start, stop, source, after):
            segment = cached.segment
            rows = range(bisect_left(segment.places, start), bisect_left(segment.places, stop))
            chosen = rows if source is None else segment.rows_of(source, rows)
            yield list(map(segment.entry, chosen))

    def lessons_at(self, spans: Iterable[range]) -> Iterator[bytes]:
        """The features of those in force. They pass the cache by, and so push nothing out of it."""
        by_segment = defaultdict(list)
        for span in spans:
            for first in self._starts_between(span.start, span.stop):
                by_segment[first].append(span)
        for first, own in by_segment.items():
            cached = self._cache.segments.get((self.number, first))
            part = cached.segment if cached else decode_labels(self._blob(ENTRIES, first))
            features, places = self._view_features(first), part.places
            for span in own:
                for row in range(bisect_left(places, span.start), bisect_left(places, span.stop)):
                    if part.labels[row] is not None:
                        yield bytes(features[row])

    def segments(self, before: int) -> Iterator[tuple[Segment, Sequence[Data]]]:
        """With their features, up to the last that has an entry from before this version.

        Read one before the ledger changes. They pass the cache by, and so push nothing out of it.
        """
        starts, start = self.facts.starts, -1
        while (following := bisect_right(starts, start)) < len(starts):
            start = starts[following]
            cached = self._cache.segments.get((self.number, start))
            segment = self.facts.caught_up(cached.segment) if cached else self._read(start)[0]
            if segment.versions[0] >= before:
                return
            yield segment, self._view_features(start)

    # Changing.

    def number_for(self, classes: list[str]) -> int:
        """By which entries refer to these names."""
        known = self.facts.classes
        for number in reversed(range(len(known))):
            if known[number] and known[number] == classes[: len(known[number])]:
                known[number] = classes[:]
                return number
        known.append(classes[:])
        return len(known) - 1

    def append(self, new: Segment, features: list[bytes]) -> None:
        """Their places are past the head, and their ids are new."""
        bytes_each = sum(map(len, features)) // len(new) + len(new.probabilities[-1]) + 1
        most, start = max(_SEGMENT_BYTES // bytes_each, 1), 0
        while start < len(new):
            last = self._last_with_room() or self._begin_segment(new.places[start])
            stop = min(start + min(_SEGMENT_ENTRIES - len(last.segment), most), len(new))
            self._features(last).extend(features[start:stop])
            last.segment.extend(new, start, stop)
            last.changed |= {ENTRIES, FEATURES}
            self._cache.grow(last, (stop - start) * (bytes_each + _ENTRY_BYTES))
            start = stop
        self._index.add(new.ids, new.places)
        self.facts.head = new.places[-1] + 1

    def put(self, entry: Entry) -> None:
        """Keep what was changed in an entry."""
        cached = self._cached(entry.place)
        cached.segment.set(bisect_left(cached.segment.places, entry.place), entry)
        cached.changed.add(ENTRIES)

    def keep_verdict(self, place: int, verdict: bytes) -> None:
        """Unless the entry has one, or has gone."""
        if found := self._locate(place):
            found[0].segment.verdicts.setdefault(place, verdict)
            found[0].changed.add(ENTRIES)

    def drop(self, page: list[Entry]) -> None:
        """Entries of one of the `pages`, with their features."""
        if not page:
            return
        cached = self._cached(page[0].place)
        features = self._features(cached)
        for entry in reversed(page):
            row = bisect_left(cached.segment.places, entry.place)
            cached.segment.delete(row)
            del features[row]
        self._index.drop([entry.id for entry in page], [entry.place for entry in page])
        cached.changed |= {ENTRIES, FEATURES}
        if not features:
            self.facts.starts.remove(cached.start)
            self._cache.forget((self.number, cached.start))
            self._store.index_votes(self.number, cached.start, {})
            for name in ENTRIES, FEATURES:
                self._store.delete(self.number, name, cached.start, cached.start)

    def rename(self, old: str, new: str | None) -> None:
        """Without a new name, the old one is only forgotten. `rewrite` takes it off the disk."""
        for classes in self.facts.classes:
            classes[:] = [(new or "") if name == old else name for name in classes]
        self.facts.renames += 1
        self.facts.latest_renames.append((old, new))

    def rewrite(self, start: int, stop: int) -> None:
        """Have the segments between two places stored with the names that classes have now."""
        for cached in self._between(start, stop, None, 0):
            cached.changed.add(ENTRIES)

    def adopt(self, start: int) -> int:
        """Index the votes of a segment that an import has stored. Returns its size."""
        segment = self._cached(start).segment
        self._store.index_votes(self.number, start, segment.latest_votes())
        return len(segment)

    def save_index(self) -> None:
        if (table := self._index.changed_table()) is not None:
            starts = range(0, len(table), _INDEX_PIECE_BYTES)
            for piece, start in enumerate(starts):
                self._store.put(self.number, IDS, piece, table[start : start + _INDEX_PIECE_BYTES])
            self._store.delete(self.number, IDS, len(starts), 2**62)

    def discard(self) -> None:
        for start in self.facts.starts:
            self._cache.forget((self.number, start))
        self.facts.starts.clear()
        self._store.discard(self.number)

    # Segments.

    def _starts_between(self, start: int, stop: int) -> list[int]:
        starts = self.facts.starts
        return starts[max(bisect_right(starts, start) - 1, 0) : bisect_left(starts, stop)]

    def _between(self, start: int, stop: int, source: str | None, after: float) -> Iterator[Cached]:
        starts, chosen = self.facts.starts, self._starts_between(start, stop)
        if chosen and (source is not None or after):
            among = range(chosen[0], stop)
            indexed = set(self._store.segments_with(self.number, source, after, among))
            cached = self._cache.segments  # whose votes may be newer than the index
            chosen = [
                first for first in chosen if first in indexed or (self.number, first) in cached
            ]
        for first in chosen:
            position = bisect_left(starts, first)
            if starts[position : position + 1] == [first]:  # it has not been dropped meanwhile
                yield self._cached(first)

    def _last_with_room(self) -> Cached | None:
        if not self.facts.starts:
            return None
        with suppress(Damaged):  # which need not stop the learning
            last = self._cached(self.facts.starts[-1])
            count = len(self._features(last))
            if count < _SEGMENT_ENTRIES and last.size - _ENTRY_BYTES * count < _SEGMENT_BYTES:
                return last
        return None

    def _begin_segment(self, start: int) -> Cached:
        if self.facts.starts:
            self._cache.let_go((self.number, self.facts.starts[-1]))
        self.facts.starts.append(start)
        cached = Cached(self.number, start, Segment(renames=self.facts.renames), [])
        self._cache.segments[self.number, start] = cached
        return cached

    def _locate(self, place: int) -> tuple[Cached, int] | None:
        """The segment and the row of an entry."""
        if not self.facts.starts or place < self.facts.starts[0]:
            return None
        cached = self._cached(place)
        places = cached.segment.places
        row = bisect_left(places, place)
        return (cached, row) if row < len(places) and places[row] == place else None

    def _cached(self, place: int) -> Cached:
        """The segment in which a place lies."""
        start = self.facts.starts[bisect_right(self.facts.starts, place) - 1]
        segments, key = self._cache.segments, (self.number, start)
        if cached := segments.get(key):
            segments.move_to_end(key)
            self.facts.caught_up(cached.segment)
            return cached
        segment, size = self._read(start)
        segments[key] = cached = Cached(self.number, start, segment, None)
        self._cache.grow(cached, size + _ENTRY_BYTES * len(segment))
        return cached

    def _read(self, start: int) -> tuple[Segment, int]:
        data = self._blob(ENTRIES, start)
        return self.facts.caught_up(decode_segment(data)), len(data)

    def _blob(self, name: str, start: int) -> bytes:
        return self._store.get(self.number, name, start)

    def _view_features(self, start: int) -> Sequence[Data]:
        cached = self._cache.segments.get((self.number, start))
        if cached and cached.features is not None:
            return cached.features
        return view_features(self._blob(FEATURES, start))

    def _features(self, cached: Cached) -> list[bytes]:
        if cached.features is None:
            data = self._blob(FEATURES, cached.start)
            cached.features = decode_features(data)
            self._cache.grow(cached, len(data))
        return cached.features
