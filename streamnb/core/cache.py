"""The segments of all ledgers that were used last. They are written to the store as they leave."""

from collections import OrderedDict
from dataclasses import dataclass, field

from msgspec import msgpack

from streamnb.core.ports import FoldStore
from streamnb.core.segment import Segment

ENTRIES, FEATURES = "entries", "features"  # a segment's blobs. A new label rewrites the first only.
_CACHE_BYTES = 24 * 2**20

_SegmentKey = tuple[int, int]  # the number of its model, and its first place


@dataclass(slots=True)
class Cached:
    owner: int
    start: int
    segment: Segment
    features: list[bytes] | None  # None until they are needed
    size: int = 0
    changed: set[str] = field(default_factory=set)  # the names of its blobs


class Cache:
    def __init__(self, store: FoldStore) -> None:
        self.store = store
        self.segments: OrderedDict[_SegmentKey, Cached] = OrderedDict()
        self._size = 0
        self._is_flushing = False

    def grow(self, cached: Cached, size: int) -> None:
        """It was used last, so it stays."""
        cached.size += size
        self._size += size
        while self._size > _CACHE_BYTES and len(self.segments) > 1 and not self._is_flushing:
            key, oldest = next(iter(self.segments.items()))
            self._write(oldest)
            self.forget(key)

    def let_go(self, key: _SegmentKey) -> None:
        """A full segment, while it is still in the processor's cache."""
        if key in self.segments and not self.store.is_syncing():
            self._write(self.segments[key])
            self.forget(key)

    def forget(self, key: _SegmentKey) -> None:
        if cached := self.segments.pop(key, None):
            self._size -= cached.size

    def flush(self) -> None:
        """Scoring goes on during each write. It may load segments, but must write none itself."""
        self._is_flushing = True
        try:
            for cached in list(self.segments.values()):
                self._write(cached)
        finally:
            self._is_flushing = False

    def _write(self, cached: Cached) -> None:
        store, owner, start = self.store, cached.owner, cached.start
        if FEATURES in cached.changed:
            store.put(owner, FEATURES, start, msgpack.encode(cached.features))
        if ENTRIES in cached.changed:
            store.put(owner, ENTRIES, start, cached.segment.encoded())
            store.index_votes(owner, start, cached.segment.latest_votes())
        cached.changed.clear()
