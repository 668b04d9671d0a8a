"""The lesson log on the first partition of a topic. A record's position is its offset."""

import hashlib
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing

from kafka import TopicPartition

from streamnb.errors import StreamnbError
from streamnb.runtime.facts import FOLDED, TOPIC_ID, Facts
from streamnb.transport.kafka.clients import DOUBT_SECONDS, OUT_OF_RANGE, Clients, retrying
from streamnb.transport.kafka.publisher import Publisher
from streamnb.transport.kafka.topics import Topic, Topics
from streamnb.transport.kafka.watchdog import Watchdog

_BUFFER_BYTES = 8 * 2**20
_READ_BYTES = 2**19  # folded between two looks at the listeners
_WAIT_MS = 2000  # a new record ends it at once
_ANCHOR = "anchor"


class KafkaLog:
    """A thread reads ahead, by a bounded amount. Another asks the brokers where the log ends.

    The state keeps an anchor, the offset and hash of a recent record. It tells the log that
    the state was folded from apart from another one under the same name.
    """

    def __init__(self, clients: Clients, watchdog: Watchdog, facts: Facts) -> None:
        self.known_end = 0
        self._clients, self._watchdog, self._facts = clients, watchdog, facts
        self._partition = TopicPartition(clients.settings.lessons, 0)
        self._name = f"the lesson topic {self._partition.topic}"
        self._buffer: deque[bytes] = deque()
        self._buffer_bytes = 0
        self._first = self._next = 0  # the buffer's first position, and the one after its last
        self._changed = threading.Condition()
        self._latest: tuple[int, bytes] | None = None

    def open(self, topics: Topics, topic: Topic, publisher: Publisher, position: int) -> None:
        """Start to read at a position."""
        self._topics, self._topic_id, self._publisher = topics, topic.id or "", publisher
        self._first = self._next = position
        anchor, topic_id = (str(self._facts.fact(name) or "") for name in (_ANCHOR, TOPIC_ID))
        self._watchdog.call("the lesson log", lambda: self._verify(anchor, topic_id, position))
        self._facts.set_fact(FOLDED, position)  # streamnb 0.1 did not note it
        self._contact = self._watchdog.expect("Kafka")
        self._progress = self._watchdog.expect("the lesson log's next record", grace=10)
        self._watchdog.start(self._fetch)
        self._watchdog.repeat(self._watch, 1)

    def append(self, records: Sequence[bytes]) -> list[int]:
        # A record that overtook a failed one would raise the fold's high-water mark above lessons
        # that were never written.
        known = self._next
        what = "the lesson log to take a record"
        positions = self._publisher.append(what, self._partition, records)
        if positions and min(positions) < known:
            raise self._replaced(f"gave a new record the old position {min(positions):,}")
        for self._latest in zip(positions, records, strict=True):
            self._keep(*self._latest)
        return positions

    def read(self, start: int, wait: bool) -> list[bytes]:
        if wait and not self.at_hand(start):
            self._watchdog.until("the lesson log", lambda: self.at_hand(start))
        records, size = [], 0
        with self._changed:
            self._drop_before(start)
            for record in self._buffer:
                records.append(record)
                if (size := size + len(record)) >= _READ_BYTES:
                    break
        if records:
            self._latest = (start + len(records) - 1, records[-1])
        return records

    def at_hand(self, position: int) -> int:
        """How many records `read` could return from there at once. Earlier ones are let go."""
        with self._changed:
            self._drop_before(position)
            return max(self._next - position, 0)

    def end(self) -> int:
        return self._watchdog.call("the lesson log", lambda: retrying(self._ask_end))

    def release(self, position: int) -> None:
        """The topic keeps its records, for workers that start with an empty disk."""
        self._facts.set_fact(FOLDED, position)
        if self._latest is not None:
            self._facts.set_fact(_ANCHOR, _anchor(*self._latest))
            self._facts.set_fact(TOPIC_ID, self._topic_id)

    def _keep(self, position: int, record: bytes) -> None:
        """Our own records need not come back from the broker, unless others' lie before them."""
        with self._changed:
            if position == self._next:
                self._buffer.append(record)
                self._buffer_bytes += len(record)
                self._next += 1

    def _drop_before(self, position: int) -> None:
        while self._buffer and self._first < position:
            self._buffer_bytes -= len(self._buffer.popleft())
            self._first += 1
            self._changed.notify()

    def _ask_end(self) -> int:
        self.known_end = self._topics.ends([self._partition])[self._partition]
        return self.known_end

    def _verify(self, anchor: str, topic_id: str, position: int) -> None:
        try:
            self._compare(anchor, topic_id, position)
        except StreamnbError:
            time.sleep(DOUBT_SECONDS)
            self._compare(anchor, topic_id, position)

    def _compare(self, anchor: str, topic_id: str, position: int) -> None:
        if (end := retrying(self._ask_end)) < position:
            raise self._replaced(f"has {end:,} records, and this state has folded {position:,}")
        if anchor:
            offset = int(anchor.split()[0])
            record = self._topics.first_record(self._partition, offset)
            if record and record.offset == offset:
                if _anchor(offset, record.value) != anchor:
                    raise self._replaced(
                        f"holds another record {offset:,} than this state has seen"
                    )
            elif topic_id not in ("", self._topic_id):
                raise self._replaced("has another id than this state has seen")

    def _fetch(self) -> None:
        partition, position = self._partition, self._first
        last = b""  # the record before that position
        with closing(self._clients.consumer(fetch_max_wait_ms=_WAIT_MS)) as consumer:
            consumer.assign([partition])
            consumer.seek(partition, position)
            while not self._watchdog.closed:
                with self._changed:
                    wanted = self._changed.wait_for(lambda: self._buffer_bytes < _BUFFER_BYTES, 1)
                try:
                    records = consumer.fetch(_WAIT_MS, 500).get(partition, []) if wanted else []
                    if not records and consumer.reached(partition) > position:
                        raise self._gap(position)  # it stepped over offsets that hold no record
                except OUT_OF_RANGE:
                    if retrying(lambda: self._topics.starts([partition]))[partition] > position:
                        raise self._gap(position) from None
                    self._verify(_anchor(position - 1, last) if last else "", "", position)
                    consumer.seek(partition, position)
                    continue
                before = self._next
                for record in records:
                    if record.offset != position:
                        raise self._gap(position)
                    self._keep(position, last := record.value or b"")
                    position += 1
                if self._next > before:
                    self._watchdog.wake()
                if records or not wanted or self._next >= self.known_end:
                    self._progress.met()

    def _watch(self) -> None:
        """A consumer does not tell an idle topic from a silent broker, so keep asking."""
        self._ask_end()
        self._contact.met()

    def _gap(self, position: int) -> StreamnbError:
        remedy = "Set kafka.checkpoints as it is for the other workers, or restore a backup."
        if self._clients.settings.checkpoints:
            remedy = (
                "Start again: a worker then takes the newest checkpoint. If none is past the gap, "
                "first start a worker whose state is, and let it write one."
            )
        return StreamnbError(f"{self._name} has a gap: record {position:,} is missing. {remedy}")

    def _replaced(self, finding: str) -> StreamnbError:
        return StreamnbError(
            f"{self._name} {finding}: it was recreated or cut short, or this is another cluster. "
            "Check --kafka, or start with an empty --state to follow the topic as it is now."
        )


def _anchor(offset: int, record: bytes | None) -> str:
    return f"{offset} {hashlib.sha256(record or b'').hexdigest()}"
