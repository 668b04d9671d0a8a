"""kafka-python 3.0's clients, changed where they have no setting or public call for what we need.

This is all that uses its private parts, and the reason why its version is bounded so closely.
"""

import socket
import ssl
import struct
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.consumer.fetcher import Fetcher
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.net.compat import KafkaNetClient
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment

from streamnb.transport.kafka.sharing import PROTOCOL, Share, share_out
from streamnb.transport.kafka.wire import Incoming, Outgoing, read_records, write_records

_SETUP_MS = 3000, 10_000  # for a connection and its login: at first, and after failures
_RECEIVED_AT_ONCE = 2**16
_failures: Counter[tuple[str, int]] = Counter()  # of the bootstrap addresses, for all clients


class Network(KafkaNetClient):  # type: ignore[misc]
    """The connections of one client."""

    def __init__(self, **options: Any) -> None:
        first, most = _SETUP_MS
        options["socket_connection_setup_timeout_ms"] = first
        options["socket_connection_setup_timeout_max_ms"] = most
        super().__init__(**options)
        # The clients do not pass this setting on. They would bring a deleted lesson topic back.
        self.cluster.config["allow_auto_create_topics"] = False
        # The admin client would keep asking a group's first coordinator, also when it has moved.
        self.cluster.get_coordinator = lambda *_: None
        self._addresses, self._tried = self.cluster.bootstrap_brokers(), None
        self.cluster.bootstrap_brokers = self._next_address
        self._build_transport = self._manager._build_transport
        self._manager._build_transport = self._connect

    async def _connect(self, node: Any, timeout_at: float | None = None) -> Any:
        transport = await self._build_transport(node, timeout_at)
        transport._sock_recv = partial(_receive, transport._sock)
        return transport

    def _next_address(self) -> list[Any]:
        """The client picks at random among these, and may pick a silent one again and again."""
        if self._tried:
            _failures[self._tried.host, self._tried.port] += 1
        self._tried = min(self._addresses, key=lambda own: _failures[own.host, own.port])
        return [self._tried]


def _receive(connection: socket.socket) -> tuple[bytes, Exception | None]:
    """All that has come, or else why nothing will.

    A broker refuses a login and hangs up. A client that reads both at once would drop the refusal.
    """
    pieces, error = [], None
    try:
        while piece := connection.recv(_RECEIVED_AT_ONCE):
            pieces.append(piece)
        error = errors.KafkaConnectionError("socket disconnected")
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        pass
    except OSError as cause:
        error = errors.KafkaConnectionError(cause)
    return b"".join(pieces), None if pieces else error


class _Fetched(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's part of a broker's answer. Its records are `Incoming`."""

    def take(self, n: int | None = None) -> list[Incoming]:
        records: list[Incoming] = super().take(n)
        if records:
            self.next_fetch_offset: int = max(self.next_fetch_offset, records[-1].offset + 1)
        return records

    def _unpack_records(
        self, partition: TopicPartition, batches: Any, *_: Any
    ) -> Iterator[Incoming]:
        while (batch := batches.next_batch()) is not None:
            if not batch.validate_crc():
                raise errors.CorruptRecordError(f"a batch of {partition} fails its checksum")
            if batch.magic < 2:  # written before Kafka 0.11
                for old in batch:
                    content = old.key, old.value, (), old.size_in_bytes
                    yield Incoming._make(
                        (*partition, -1, old.offset, old.timestamp or -1, *content)
                    )
                continue
            self.leader_epoch = batch.leader_epoch
            if self._is_for_us(batch):
                batch._maybe_uncompress()
                try:
                    yield from read_records(partition, batch, bytes(batch._buffer[batch._pos :]))
                except (LookupError, ValueError) as error:
                    raise errors.CorruptRecordError(f"in {partition}: {error}") from None
            self.next_fetch_offset = max(self.next_fetch_offset, batch.next_offset)
        self.drain()

    def _is_for_us(self, batch: Any) -> bool:
        """Not a transaction's marker, nor records of one that was aborted."""
        if batch.has_producer_id():
            self._consume_aborted_transactions_up_to(batch.last_offset)
            if self._contains_abort_marker(batch):
                self.aborted_producer_ids.discard(batch.producer_id)
        return not (batch.is_control_batch or self._is_batch_aborted(batch))


class FastConsumer(KafkaConsumer):  # type: ignore[misc]
    """It reads records by wire.py, and counts the brokers' answers that it has opened."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.answers = 0
        self._fetcher.PartitionRecords = self._open

    def let_brokers_wait(self, milliseconds: int) -> None:
        """For a record, in the fetches from now on."""
        self._fetcher.config["fetch_max_wait_ms"] = milliseconds

    def _open(self, *arguments: Any, **options: Any) -> _Fetched:
        self.answers += 1
        return _Fetched(*arguments, **options)


class _Assignor(CooperativeStickyAssignor):  # type: ignore[misc]
    """It shares out as sharing.py says, in the two rounds of Kafka's cooperative protocol.

    It claims the partitions that its consumer holds, and not those that it was last given.
    The leader holds back a claimed partition until it is given up. If its claimant has lost it
    already, that never happens, and nobody reads it.
    """

    def __init__(self, member: "Member", name: str) -> None:
        super().__init__()
        self._member, self.name = member, name

    def assign(self, cluster: Any, members: Sequence[Any]) -> dict[str, Any]:
        now = {}
        for member in members:
            claim = self.parse_member_metadata(member.metadata)
            now[member.member_id] = Share(claim.subscription, set(claim.partitions))
        topics = {topic for share in now.values() for topic in share.topics}
        counts = {topic: len(cluster.partitions_for_topic(topic) or ()) for topic in topics}
        return {
            member: ConsumerProtocolAssignment(self.version, _by_topic(share), b"")
            for member, share in share_out(counts, now).items()
        }

    def metadata(self, topics: Any) -> Any:
        self.member_assignment = sorted(self._member.assignment())
        return super().metadata(topics)


def _by_topic(share: Share) -> list[tuple[str, list[int]]]:
    groups = groupby(share.partitions, attrgetter("topic"))
    return [(topic, [number for _, number in partitions]) for topic, partitions in groups]


class Member(KafkaConsumer):  # type: ignore[misc]
    """A poll that starts to join the group returns only when it has joined, whatever its timeout.

    The client drops an answer that comes between two polls and joins again, which can keep a
    whole group rebalancing.
    """

    def __init__(self, **options: Any) -> None:
        # Workers of earlier releases know only the second name. When the last of them has gone,
        # the group changes over to the first, and so rebalances even if its members are static.
        assignors = [_Assignor(self, name) for name in (PROTOCOL, CooperativeStickyAssignor.name)]
        super().__init__(**options, partition_assignment_strategy=assignors)
        join = self._coordinator.join_group_async

        async def join_to_the_end(timeout_ms: float | None = None) -> bool:
            try:
                return bool(await join(timeout_ms=None))
            except struct.error:  # an empty assignment: the leader had not heard of this member
                self._coordinator.request_rejoin()
                return False

        self._coordinator.join_group_async = join_to_the_end


class Producer(KafkaProducer):  # type: ignore[misc]
    """Closing never waits. At exit the client would wait for a lost broker, and then raise."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._sender._can_split = lambda *_: False  # a batch's one future must stand for all of it

    def send_all(self, partition: TopicPartition, records: Sequence[Outgoing]) -> list[Any]:
        """Returns a future for the first record of each batch.

        `send` spends nine tenths of its time on what is the same for all, and on their futures.
        """
        futures, at, now = [], 0, int(time.time() * 1000)
        while at < len(records):
            key, value, headers = records[at]
            futures.append(self.send(partition.topic, value, key, headers, partition[1], now))
            at += 1
            with self._accumulator._tp_lock(partition):
                if unsent := self._accumulator._batches[partition]:
                    at += _append(unsent[-1].records, records, at, now)
        return futures

    def flush(self, timeout: float | None = None) -> None:
        if timeout is None:  # only `close` gives one
            super().flush()

    def close(self, timeout: float | None = None, null_logger: bool = False) -> None:
        super().close(0, null_logger)


def _append(batch: Any, records: Sequence[Outgoing], start: int, now: int) -> int:
    """Add records to a batch that has its first one. Returns how many it took."""
    if batch._closed:
        return 0
    builder = batch._builder
    room, time_delta = builder._batch_size - len(builder._buffer), now - builder._first_timestamp
    written = write_records(records, start, batch._next_offset, time_delta, room)
    builder._buffer += b"".join(written)
    builder._num_records += len(written)
    batch._next_offset += len(written)
    builder._last_offset = batch._next_offset - 1
    return len(written)
