"""All that is written to Kafka."""

import random
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from kafka import TopicPartition, errors
from kafka.partitioner import murmur2

from streamnb.transport.kafka.clients import Clients, retrying
from streamnb.transport.kafka.watchdog import Watchdog
from streamnb.transport.kafka.wire import Outgoing

# The broker has lost track of the producer, as after a long silence. A new producer may go on.
_FORGOTTEN = (
    errors.OutOfOrderSequenceNumberError,
    errors.UnknownProducerIdError,
    errors.InvalidProducerEpochError,
    errors.RetriableError,
)
_PRODUCERS = 3
_BATCH_BYTES = 256 * 1024
_OVERHEAD_BYTES = 100  # more than the header of a batch and that of a record


class Publisher:
    """A call returns when all replicas in sync have the records. Some may be there twice."""

    def __init__(self, clients: Clients, watchdog: Watchdog, record_bytes: int) -> None:
        """`record_bytes` is the least of its topics' limits, which apply to whole batches."""
        self._clients, self._watchdog = clients, watchdog
        self._batch_bytes = min(_BATCH_BYTES, record_bytes // 2)
        self._producer: Any = None

    def connect(self, topics: Sequence[str]) -> None:
        """Ahead of the first record, which would wait a tenth of a second for each topic."""
        self._watchdog.call("Kafka", lambda: list(map(self._count_partitions, topics)))

    def publish(self, what: str, topics: Mapping[str, Sequence[Outgoing]]) -> None:
        """A key chooses the partition as it does in Kafka's Java client."""
        if any(topics.values()):
            self._watchdog.call(what, lambda: self._send(self._partitioned(topics)))

    def append(self, what: str, partition: TopicPartition, values: Sequence[bytes]) -> list[int]:
        """In order, one batch at a time, so that none overtakes one that failed. Their offsets."""
        batches: list[list[Outgoing]] = []
        free = 0
        for value in values:
            if len(value) + _OVERHEAD_BYTES > free:
                batches.append([])
                free = self._batch_bytes
            batches[-1].append((None, value, []))
            free -= len(value) + _OVERHEAD_BYTES
        offsets: list[int] = []
        for batch in batches:
            [first] = self._watchdog.call(what, partial(self._send, {partition: batch}))
            offsets += range(first, first + len(batch))
        return offsets

    def _connected(self) -> Any:
        if self._producer is None:
            self._producer = self._clients.producer(self._batch_bytes)
        return self._producer

    def _count_partitions(self, topic: str) -> int:
        return len(retrying(partial(self._connected().partitions_for, topic)))

    def _partitioned(
        self, topics: Mapping[str, Sequence[Outgoing]]
    ) -> dict[TopicPartition, Sequence[Outgoing]]:
        found: dict[TopicPartition, Sequence[Outgoing]] = {}
        for topic, records in topics.items():
            count = self._count_partitions(topic) if records else 0
            parts: list[list[Outgoing]] = [[] for _ in range(count)]
            for record in records:
                key = record[0]
                number = random.getrandbits(31) if key is None or count == 1 else murmur2(key)
                parts[(number & 0x7FFFFFFF) % count].append(record)
            found |= {TopicPartition(topic, at): part for at, part in enumerate(parts) if part}
        return found

    def _send(
        self, records: Mapping[TopicPartition, Sequence[Outgoing]], attempt: int = 1
    ) -> list[int]:
        """The first offset of each batch."""
        producer = self._connected()
        for topic in {partition.topic for partition in records}:
            self._count_partitions(topic)  # `send` would give up on it
        try:
            futures = [future for own in records.items() for future in producer.send_all(*own)]
            producer.flush()
            offsets: list[int] = [future.get().offset for future in futures]
            if min(offsets) < 0:  # a retry was recognised, and its offset is no longer known
                raise errors.UnknownProducerIdError
        except _FORGOTTEN:
            if attempt == _PRODUCERS:
                raise
            producer.close()
            self._producer = None
            return self._send(records, attempt + 1)
        return offsets
