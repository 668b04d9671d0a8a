"""Which records come next, so that in a backlog a label and its event still meet.

A worker takes its partitions' records in the order of their timestamps. But another worker may hold
the partition with their labels, and be slower. Then events would leave the pending window before
their labels are read; or, the other way round, labels would overflow those that may wait.

So a batch stays unsettled until every other input partition, on any worker,

- has been read up to the batch's time, or to where it ended after the batch; and
- if labels of the batch wait: has offered its pending events to them.

Workers learn this of each other from the notes that they commit. A partition is held back when its
unsettled batches fill half of its pending window, or its share of half of the waiting labels. The
partition that is furthest behind can always go on. No one label is waited for, so one whose event
never comes holds up nothing.
"""

import logging
import threading
import time
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from math import inf
from operator import attrgetter
from typing import NamedTuple

from kafka import TopicPartition

from streamnb.config.worker import Limits
from streamnb.transport.kafka.assignment import Assignment, Note
from streamnb.transport.kafka.clients import PASSING
from streamnb.transport.kafka.topics import Topic, Topics
from streamnb.transport.kafka.watchdog import Watchdog

logger = logging.getLogger(__name__)

_FETCH_SECONDS = 1  # for which the others wait for a partition's next records, to keep the order
_SURVEY_SECONDS = 1
_COMPLAIN_SECONDS = 30
_RECORDS_A_SECOND = 20_000  # about the most that a worker reads

Progress = dict[TopicPartition, tuple[int, Note]]  # the offset that is done, and the note


class Survey(NamedTuple):
    """All input partitions, as the brokers described them after a moment."""

    after: float
    ends: dict[TopicPartition, int]
    progress: Progress


@dataclass(slots=True)
class _Unsettled:
    """A batch of one partition."""

    end: int  # its offset
    time: int
    waiting: int  # labels
    position: int  # of the log, after them
    done_at: float
    ends: dict[TopicPartition, int] | None = None  # of the first survey after it


@dataclass
class _Lead:
    """How far one partition may be ahead of the others."""

    batches: deque[_Unsettled] = field(default_factory=deque)
    waiting: int = 0
    of_labels: bool = False  # most of its last batch were labels by id
    held_since: float = inf
    passed_over: int = 0  # times in a row, because few of its records were due


class Pacing:
    """For the worker's thread."""

    def __init__(
        self, batch_size: int, limits: Callable[[], Limits], inputs: Sequence[Topic]
    ) -> None:
        """The log can change the `limits`."""
        self._batch_size, self._limits = batch_size, limits
        self._partitions = {own for topic in inputs for own in topic.all_partitions()}
        self._leads: dict[Assignment, _Lead] = {}
        self._progress: Progress = {}
        self._survey: Survey | None = None  # from another thread, and not yet taken in
        self._wanted = threading.Event()

    @property
    def exchange_seconds(self) -> float:
        """Between two notes of a worker. The smaller the windows, the sooner they are full."""
        return min(max(min(self._most_ahead()) / _RECORDS_A_SECOND, 0.01), 0.2)

    def keep_surveying(self, watchdog: Watchdog, topics: Topics) -> None:
        """On a thread of its own."""
        names = {partition.topic for partition in self._partitions}
        partitions, described_at = list(self._partitions), time.monotonic()
        while not watchdog.closed:
            self._wanted.wait(_SURVEY_SECONDS)
            self._wanted.clear()
            now, ends = time.monotonic(), {}
            with suppress(*PASSING):
                if now - described_at > _SURVEY_SECONDS and (found := topics.describe(names)):
                    partitions = [own for t in found.values() for own in t.all_partitions()]
                    described_at = now
                ends = topics.ends(partitions)
            with suppress(*PASSING):
                committed = topics.committed().items() if len(partitions) > 1 else ()
                progress = {key: (own.offset, Note.parse(own.metadata)) for key, own in committed}
                self.take_in(Survey(now, ends, progress))
                watchdog.wake()
            time.sleep(self.exchange_seconds / 2)

    def take_in(self, survey: Survey) -> None:
        self._survey = survey

    def choose(
        self, held: Sequence[Assignment], position: int, is_whole: Callable[[Assignment], bool]
    ) -> list[tuple[Assignment, int]]:
        """How many records to take of each partition, those with events before those with labels.

        The labels before `position` must have been offered this worker's pending events, of the
        partitions for which those are whole.
        """
        self._leads = {own: self._leads.get(own) or _inherited(own) for own in held}
        for assignment in filter(is_whole, held):
            assignment.folded = position
        survey, self._survey = self._survey, None
        if survey:
            self._learn(survey, position)
        pressed = [own for own in held if self._is_pressed(own)]
        if survey or pressed:
            self._progress |= {own.partition: own.progress() for own in held}
            for assignment in filter(is_whole, held if survey else pressed):
                self._settle(assignment)
            if any(map(self._is_pressed, pressed)):
                self._wanted.set()
        return self._earliest({own: self._allowed(own) for own in held})

    def processed(
        self, assignment: Assignment, size: int, labels: int, waiting: int, position: int
    ) -> None:
        """Of the next `size` records so many were labels by id, and so many of those wait."""
        lead, end = self._leads[assignment], assignment.records[size - 1].offset + 1
        latest = assignment.times[size - 1]
        lead.batches.append(_Unsettled(end, latest, waiting, position, time.monotonic()))
        lead.waiting += waiting
        lead.of_labels = labels > size / 2

    def _most_ahead(self) -> tuple[int, int]:
        """Unsettled offsets, and unsettled labels that wait, of one partition."""
        share = self._limits().waiting_labels // 2 // len(self._partitions)
        return max(self._limits().pending_events // 2, 1), max(share, 1)

    def _is_pressed(self, assignment: Assignment) -> bool:
        offsets, labels = self._most_ahead()
        ahead = assignment.done - assignment.settled
        return ahead > offsets / 2 or self._leads[assignment].waiting > labels / 2

    def _learn(self, survey: Survey, position: int) -> None:
        self._partitions = self._partitions | survey.ends.keys()
        for partition, (done, note) in survey.progress.items():
            if note.folded <= position:  # or its labels have not reached this worker yet
                self._progress[partition] = done, note
        for assignment, lead in self._leads.items() if survey.ends else ():
            assignment.end = survey.ends.get(assignment.partition, assignment.end)
            for batch in takewhile(lambda batch: batch.ends is None, reversed(lead.batches)):
                if batch.done_at < survey.after:
                    batch.ends = survey.ends

    def _settle(self, assignment: Assignment) -> None:
        lead = self._leads[assignment]
        while lead.batches and not self._behind(assignment, lead.batches[0]):
            batch = lead.batches.popleft()
            assignment.settled = batch.end
            lead.waiting -= batch.waiting
        if not lead.batches:
            assignment.settled = assignment.done

    def _behind(self, assignment: Assignment, batch: _Unsettled) -> TopicPartition | None:
        """A partition that keeps this batch unsettled."""
        # Timestamps need not rise. Two partitions must not each wait for the other's past.
        batch_time = min(batch.time, self._progress[assignment.partition][1].time)
        for partition in self._partitions - {assignment.partition}:
            done, note = self._progress.get(partition, (0, Note()))
            at_end = batch.ends is not None and done >= batch.ends.get(partition, 0)
            if not (at_end or note.time >= max(batch_time, 0)):
                return partition
            if batch.waiting and note.folded < batch.position:
                return partition
        return None

    def _allowed(self, assignment: Assignment) -> int:
        """How many of its next records may be taken, up to a batch."""
        lead, (offsets, labels), now = self._leads[assignment], self._most_ahead(), time.monotonic()
        have, limit = min(len(assignment.times), self._batch_size), assignment.settled + offsets
        size = bisect_left(assignment.records, limit, 0, have, key=attrgetter("offset"))
        size = min(size if lead.batches else max(size, 1), max(labels - lead.waiting, 0), have)
        lead.held_since = min(lead.held_since, now) if have and not size else inf
        if now - lead.held_since > _COMPLAIN_SECONDS:
            lead.held_since, other = now, self._behind(assignment, lead.batches[0])
            what = f"{other.topic}[{other.partition}]" if other else "its earlier events"
            logger.warning("%s waits for %s, so that no label is lost", assignment.origin, what)
        return size

    def _earliest(self, allowed: dict[Assignment, int]) -> list[tuple[Assignment, int]]:
        """A batch of events, and then one of labels: each from few partitions, which is faster."""
        horizon = min(map(_known_until, allowed, allowed.values()), default=inf)
        ready = sorted(filter(allowed.get, allowed), key=lambda own: (own.times[0], own.moved_at))
        chosen: list[tuple[Assignment, int]] = []
        for of_labels in (False, True):
            free, first_left = self._batch_size, inf
            for own in (own for own in ready if self._leads[own].of_labels is of_labels):
                due = max(
                    bisect_right(own.times, horizon, 0, allowed[own]), own.times[0] <= horizon
                )
                size, lead = min(due, free), self._leads[own]
                # Each piece is a record on the log, for which all workers pay. So let it grow.
                if chosen and 0 < size < allowed[own] / 2 and lead.passed_over < len(allowed):
                    size, lead.passed_over = 0, lead.passed_over + 1
                elif size:
                    chosen.append((own, size))
                    free, lead.passed_over = free - size, 0
                if size < allowed[own]:
                    first_left = min(first_left, own.times[size])
            horizon = min(horizon, first_left)
        return chosen


def _known_until(assignment: Assignment, allowed: int) -> float:
    """The time that other partitions should not pass before this one has had another turn."""
    fetched, last_time, times = assignment.fetched, assignment.last_time, assignment.times
    if allowed < len(times):
        return max(times[0], times[allowed - 1]) if allowed else inf
    coming = fetched < assignment.end and time.monotonic() - assignment.moved_at < _FETCH_SECONDS
    return max([last_time, *times[:1]]) if coming else inf


def _inherited(assignment: Assignment) -> _Lead:
    """What the last holder left unsettled."""
    batch = _Unsettled(assignment.start, assignment.progress()[1].time, 0, 0, time.monotonic())
    return _Lead(deque([batch]))
