"""A thread that fetches the partitions of this worker, a little ahead of its need."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from kafka import TopicPartition, errors

from streamnb.config.settings import Settings
from streamnb.transport.files.quoted_numbers import QuotedNumbers
from streamnb.transport.kafka.assignment import Assignment, Note
from streamnb.transport.kafka.clients import OUT_OF_RANGE, PASSING, RETRY_SECONDS, Clients
from streamnb.transport.kafka.connection import Connection
from streamnb.transport.kafka.group import Group
from streamnb.transport.kafka.records import Decoder
from streamnb.transport.kafka.resume import Resumer
from streamnb.transport.kafka.watchdog import Watchdog

logger = logging.getLogger(__name__)

_AHEAD_BYTES = 4 * 2**20  # of all partitions
_AHEAD_BATCHES = 3  # of each
# A record ends a wait at once. But a broker gets one fetch at a time, so a wait for idle
# partitions holds up the others.
_WAIT_MS, _QUIET_WAIT_MS = 50, 1000
_IDENTITY_SECONDS = 0.1  # a topic is not deleted, created and filled again in less
_REGISTRY_SECONDS = 0.5
_SAMPLE_RECORDS, _SAMPLE_SECONDS = 1000, 3  # after which a path that found nothing is reported


class Reader:
    def __init__(
        self,
        settings: Settings,
        clients: Clients,
        watchdog: Watchdog,
        connection: Connection,
        group: Group,
        resumer: Resumer,
    ) -> None:
        self.drained = threading.Event()  # the worker has finished with some records
        self._batch_size, self._decoder = settings.worker.batch_size, Decoder(settings)
        self._clients, self._watchdog, self._topics = clients, watchdog, connection.topics
        self._inputs = {topic.name: topic for topic in connection.inputs}
        self._numbers = {name: QuotedNumbers(settings.limits) for name in self._inputs}
        self._partitioning = connection.partitioning
        self._group, self._resumer = group, resumer
        self._read: dict[TopicPartition, Assignment] = {}
        self._broken: set[Assignment] = set()  # their next offset is not on the broker
        self._postponed: dict[Assignment, float] = {}  # until then, for want of a schema
        self._identified_at, self._answers_identified = 0.0, 0
        self._quiet_from = 0.0
        self._sampled_since: dict[str, float] = {}  # by mapped topic
        self._reported: set[str] = set()
        self._warned: set[str] = set()

    def start(self, notes: Mapping[str, Note]) -> None:
        """`notes` are this worker's own last ones, by origin."""
        self._notes = notes
        self._watchdog.start(self._run)

    def _run(self) -> None:
        with closing(self._clients.consumer()) as self._consumer:
            while not self._watchdog.closed:
                try:
                    self._follow_group()
                except PASSING:
                    time.sleep(RETRY_SECONDS)
                try:
                    self._turn()
                except OUT_OF_RANGE as error:
                    partitions = getattr(error, "divergent_offsets", None) or error.args[0]
                    self._broken.update(self._read[own] for own in partitions if own in self._read)
                self._report_paths()

    def _follow_group(self) -> None:
        grants = self._group.grants
        for partition, assignment in list(self._read.items()):
            if partition not in grants or grants[partition].assignment is not assignment:
                self._end(assignment)
        for partition, grant in grants.items():
            old = grant.assignment
            if old is None or (old in self._broken and not old.records):
                self._check_identity()
                own = self._notes.get(f"{partition.topic}[{partition.partition}]", Note())
                new = self._resumer.resume(self._inputs[partition.topic], partition, own)
                if new is None:
                    continue
                if old:
                    self._end(old)
                grant.assignment = self._read[partition] = new
                self._consumer.assign(list(self._read))
                self._consumer.seek(partition, new.start)
                self._watchdog.wake()

    def _end(self, assignment: Assignment) -> None:
        assignment.ended = True
        self._broken.discard(assignment)
        self._postponed.pop(assignment, None)
        del self._read[assignment.partition]
        self._consumer.assign(list(self._read))

    def _turn(self) -> None:
        self.drained.clear()
        consumer, now, read = self._consumer, time.monotonic(), self._read.values()
        full = {own for own in read if self._is_full(own)}
        paused = full | self._broken | {own for own, at in self._postponed.items() if at > now}
        consumer.pause(*(own.partition for own in paused))
        consumer.resume(*(own.partition for own in read if own not in paused))
        behind = {own for own in read if own.fetched < own.end}
        wait_ms = _WAIT_MS if behind or not read or now < self._quiet_from else _QUIET_WAIT_MS
        consumer.let_brokers_wait(wait_ms)
        # It cannot wait for both the worker and the brokers. A full partition is the more urgent,
        # unless the brokers are known to have records for another.
        awaits_worker = not read or bool(full and behind <= paused)
        fetched = consumer.fetch(0 if awaits_worker else wait_ms, self._batch_size) if read else {}
        if fetched:
            self._keep(fetched)
            self._quiet_from = now + _QUIET_WAIT_MS / 1000
        elif awaits_worker:
            self.drained.wait(_WAIT_MS / 1000)
        for own in read:
            own.end = max(own.end, own.fetched)
            if not fetched and (consumer.highwater(own.partition) or 0) > own.fetched:
                own.fetched = max(own.fetched, consumer.reached(own.partition))

    def _is_full(self, assignment: Assignment) -> bool:
        many = len(assignment.records) >= _AHEAD_BATCHES * self._batch_size
        return many or assignment.bytes >= _AHEAD_BYTES / len(self._read)

    def _keep(self, fetched: dict[TopicPartition, list[Any]]) -> None:
        try:
            if self._consumer.answers > self._answers_identified:
                self._check_identity()
        except PASSING:
            for partition, records in fetched.items():
                self._consumer.seek(partition, records[0].offset)
            time.sleep(RETRY_SECONDS)
            return
        for partition, records in fetched.items():
            assignment = self._read[partition]
            self._partitioning.check_keys(records)
            if payloads := self._decoder.payloads(records):
                assignment.add(records[: len(payloads)], payloads)
                self._watchdog.wake()
                if note := self._numbers[partition.topic].note(payloads):
                    logger.warning("on %s, %s", partition.topic, note)
            if self._decoder.outage:
                if assignment not in self._postponed:
                    logger.warning("%s is paused: %s", assignment.origin, self._decoder.outage)
                self._postponed[assignment] = time.monotonic() + _REGISTRY_SECONDS
                self._consumer.seek(partition, records[len(payloads)].offset)
            elif self._postponed.pop(assignment, None):
                logger.warning("%s is read again", assignment.origin)

    def _check_identity(self) -> None:
        """A fetch names a topic without its id, and so would read on in a recreated one."""
        if (now := time.monotonic()) - self._identified_at > _IDENTITY_SECONDS:
            if missing := self._topics.missing(list(self._inputs.values())):
                raise errors.UnknownTopicOrPartitionError(missing[0].name)
            self._identified_at, self._answers_identified = now, self._consumer.answers

    def _report_paths(self) -> None:
        for topic, mapper in self._decoder.mappers.items():
            for warning in set(mapper.warnings) - self._warned:
                self._warned.add(warning)
                logger.warning("%s", warning)
            if mapper.records > mapper.skipped["tombstone"] and topic not in self._reported:
                since = self._sampled_since.setdefault(topic, time.monotonic())
                if mapper.records >= _SAMPLE_RECORDS or time.monotonic() - since > _SAMPLE_SECONDS:
                    self._reported.add(topic)
                    for sentence in mapper.never_matched():
                        logger.warning("in the first %d records, %s", mapper.records, sentence)
