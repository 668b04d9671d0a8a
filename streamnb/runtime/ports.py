"""What the worker needs from the packages above it: batches, the lesson log and the store."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from streamnb.config.worker import Limits
from streamnb.core.ports import FoldStore, Key
from streamnb.events import DeadLetter, Payload
from streamnb.runtime.pending import Amendment, Pending


@dataclass(slots=True)
class Batch:
    """Consecutive inputs of one stream."""

    stream: str  # names one order of offsets for good; missing ids are derived from it
    origin: str  # the stream as people call it: a file, or a topic and partition
    offsets: Sequence[int]  # increasing: line numbers, or Kafka offsets
    payloads: Sequence[Payload]
    replayable: bool = False  # the same offsets may come again, so the fold keeps a high-water mark
    own_window: bool = False  # a partition: it has its own window of pending events
    done: int = -1  # offsets up to this one were processed before, and are only answered
    read: tuple[str, str] | None = None  # of a file: the hashes of its start, and of all up to here

    def part(self, start: int, stop: int) -> "Batch":
        read = self.read if stop >= len(self.offsets) else None
        offsets, payloads = self.offsets[start:stop], self.payloads[start:stop]
        return replace(self, offsets=offsets, payloads=payloads, read=read)


class Log(Protocol):
    """The lesson log. Positions count records from 0, without gaps."""

    def append(self, records: Sequence[bytes]) -> list[int]:
        """Append in order and return the positions, or raise. Durable by `Intake.commit`."""

    def read(self, start: int, wait: bool) -> list[bytes]:
        """Some records from `start` on. With `wait` they are known to exist: at least one."""

    def end(self) -> int:
        """The position that the next record will have."""

    def release(self, position: int) -> None:
        """A snapshot covers all records before `position`."""


class PendingEvents(Protocol):
    """Each lies in a window: that of its Kafka partition, or the one for all other inputs."""

    def __len__(self) -> int: ...

    def counts(self) -> Counter[str]:
        """By model."""

    def find(self, keys: Iterable[Key]) -> dict[Key, Pending]: ...

    def with_id(self, id: str) -> list[Pending]: ...

    def have_expired(self, keys: Iterable[Key]) -> list[Key]:
        """Those that left their window without a label, among the last million that did."""

    def without_source(self, models: Collection[str] | None) -> int:
        """How many events of format 1 there are, which did not keep their source."""

    def due_by_place(self, window: str, place: int, most: int) -> list[Pending]:
        """Those that silence is due to label, in order."""

    def due_by_time(self, time: float, most: int) -> list[Pending]: ...

    def put(self, window: str, events: Sequence[Pending]) -> None:
        """In the order of their places. Each replaces an earlier one of its model and id."""

    def drop(self, events: Iterable[Pending]) -> None: ...

    def note_silenced(self, events: Iterable[Pending]) -> None:
        """Silence has labelled them. They stay pending, since a person's label may still come."""

    def head(self, window: str) -> int:
        """The highest place that `advance` was given, or 0."""

    def advance(self, window: str, head: int, size: int) -> None:
        """Move the head forward, and drop the events more than `size` behind it."""

    def amend(self, amendment: Amendment) -> None:
        """When `sweep` has ended, nothing is stored of the events that have gone, now or before."""

    def sweep(self) -> bool:
        """One slice. False when there is no more."""


class DeadLetters(Protocol):
    def __len__(self) -> int: ...

    def keep(self, letters: Sequence[DeadLetter], limits: Limits) -> None: ...

    def clear(self, last: int) -> int:
        """Up to the one of this number. Returns how many."""

    def erase(self, source: str, models: Collection[str] | None) -> None: ...


class Intake(Protocol):
    """What is kept of the input, and committed batch by batch."""

    @property
    def pending(self) -> PendingEvents: ...

    @property
    def dead_letters(self) -> DeadLetters: ...

    def streams(self, first: str) -> list[tuple[str, int, str]]:
        """The files that start with this hash: name, last offset read, and hash up to there."""

    def put_stream(self, first: str, name: str, offset: int, digest: str) -> None: ...

    def fact(self, name: str) -> int | str | None: ...

    def set_fact(self, name: str, value: int | str) -> None: ...

    def commit(self, sync: bool = True) -> None:
        """All of it then outlives a kill.

        With `sync`, lessons and dead letters also outlive a power cut: those of earlier calls too.
        """

    # After these three, in this order, no trace is left on the disk of what was dropped.

    def write_afresh(self) -> Iterator[None]:
        """It yields after each slice."""

    def shrink(self) -> bool:
        """Give back some free space. False if there is none."""

    def empty_wal(self) -> bool:
        """False if a reader is in the way."""


class Snapshots(FoldStore, Protocol):
    scrubbed: bool  # the last snapshot had `scrub`, and has emptied the WAL file
    swept_bytes: int  # deleted or moved since the last snapshot
    rest: Callable[[], AbstractContextManager[None]]  # meanwhile events are scored: see turns.py

    def snapshot(self, save: Callable[[], None], scrub: bool) -> None:
        """Of what was written, and what `save` writes. It reaches the disk on another thread.

        Events may be scored during each write of `save`.
        """

    def synced(self, wait: bool) -> bool | None:
        """Whether it did. None while it is under way."""

    def sweep(self) -> bool:
        """Delete some of what was discarded. False when there is no more."""

    def write_afresh(self) -> Iterator[None]:
        """Move all blobs to pages without traces of deleted ones. It yields after each slice."""

    def shrink(self) -> bool:
        """Give back some free space. False when there is none."""

    def free_bytes(self) -> int: ...

    def sizes(self, owner: int) -> Iterator[Counter[str]]:
        """The bytes of its blobs by name, a slice of them at a time."""
