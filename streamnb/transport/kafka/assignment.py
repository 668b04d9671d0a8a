"""One input partition, for as long as this worker holds it."""

import re
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from kafka import OffsetAndMetadata, TopicPartition
from pydantic import BaseModel, ValidationError

from streamnb.events import Payload
from streamnb.transport.mapping import Skip

_STREAM = re.compile(r"[0-9a-f]{12}\.\d+")


class Anchor(NamedTuple):
    """Tells a record from another that got the same offset after the broker had lost the first."""

    offset: int
    epoch: int
    timestamp: int

    @classmethod
    def of(cls, record: Any) -> "Anchor":
        return cls(record.offset, record.leader_epoch, record.timestamp)


class Note(BaseModel, frozen=True):
    """What a partition's holder commits beside the offset, for the other workers and its heir."""

    stream: str = ""
    anchor: Anchor | None = None  # of the last record that is done
    time: int = -1  # of the next record, or of the last while that is not known
    folded: int = 0  # labels before this log position have had their events from this partition
    settled: int | None = None  # an offset: pacing.py explains it

    @classmethod
    def parse(cls, text: str | None) -> "Note":
        try:
            return cls.model_validate_json(text or "")
        except ValidationError:  # streamnb 0.1 noted the stream alone, and other programs nothing
            return cls(stream=text if text and _STREAM.fullmatch(text) else "")


class Assignment:
    """The reader adds records at one end. The worker takes them off when they are done with.

    Offsets name the next record to read.
    """

    def __init__(self, partition: TopicPartition, start: int, end: int, note: Note) -> None:
        self.partition, self.start, self.stream = partition, start, note.stream
        self.origin = f"{partition.topic}[{partition.partition}]"
        self.fetched = start
        self.end = end  # as last heard
        self.settled = start if note.settled is None else min(note.settled, start)
        self.folded = 0
        self.ended = False
        self.records: list[Any] = []
        self.payloads: list[Payload | Skip] = []
        self.times: list[int] = []
        self.bytes = 0
        self.moved_at = time.monotonic()
        self.last_time = note.time
        self._anchor = self._last_fetched = note.anchor
        self._lock = threading.Lock()

    @property
    def done(self) -> int:
        """All that came before is durable. It passes transaction markers and aborted records."""
        with self._lock:
            return int(self.records[0].offset) if self.records else self.fetched

    def add(self, records: Sequence[Any], payloads: Sequence[Payload | Skip]) -> None:
        # The median of three is each record's own timestamp, unless that is out of line.
        stamps = [record.timestamp for record in records]
        before = [self._last_fetched.timestamp if self._last_fetched else stamps[0], *stamps[:-1]]
        after = [*stamps[1:], before[-1]]
        times: list[int] = np.sort([before, stamps, after], axis=0)[1].tolist()
        with self._lock:
            self.payloads += payloads
            self.records += records
            self.times += times  # last, because the worker's thread counts these
            self.bytes += _bytes_of(records)
            self._last_fetched, self.last_time = Anchor.of(records[-1]), times[-1]
            self.fetched, self.moved_at = records[-1].offset + 1, time.monotonic()

    def finish(self, count: int) -> None:
        with self._lock:
            self._anchor = Anchor.of(self.records[count - 1])
            self.bytes -= _bytes_of(self.records[:count])
            del self.records[:count], self.payloads[:count], self.times[:count]
            self.moved_at = time.monotonic()

    def progress(self) -> tuple[int, Note]:
        done = self.done  # first: the note may be ahead of the offset, but not behind it
        with self._lock:
            return done, Note(
                stream=self.stream,
                anchor=self._anchor,
                time=self.times[0] if self.times else self.last_time,
                folded=self.folded,
                settled=self.settled,
            )

    def to_commit(self) -> OffsetAndMetadata:
        done, note = self.progress()
        return OffsetAndMetadata(done, note.model_dump_json(), -1)


def _bytes_of(records: Sequence[Any]) -> int:
    return sum([record.size for record in records])
