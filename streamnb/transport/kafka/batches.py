"""The input, one batch after another. runtime/worker.py lists the steps of a batch."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from msgspec import json
from pydantic import TypeAdapter

from streamnb.events import Answer, DeadLetter, Payload, Receipt
from streamnb.runtime.facts import Facts
from streamnb.runtime.health import Health
from streamnb.runtime.ports import Batch
from streamnb.runtime.worker import Worker
from streamnb.transport.kafka import records
from streamnb.transport.kafka.assignment import Anchor, Assignment, Note
from streamnb.transport.kafka.backfill import PendingBackfill
from streamnb.transport.kafka.clients import Clients
from streamnb.transport.kafka.connection import Connection
from streamnb.transport.kafka.group import Group
from streamnb.transport.kafka.pacing import Pacing
from streamnb.transport.kafka.reader import Reader
from streamnb.transport.kafka.resume import Resumer
from streamnb.transport.kafka.watchdog import Watchdog
from streamnb.transport.kafka.wire import Outgoing

_NOTES = "partition notes"
_NOTES_JSON = TypeAdapter(dict[str, Note])


class Batches:
    """Making it joins the group. Its methods are for the worker's thread."""

    def __init__(
        self,
        worker: Worker,
        facts: Facts,
        health: Health,
        clients: Clients,
        watchdog: Watchdog,
        connection: Connection,
    ) -> None:
        self._worker, self._facts, self._health = worker, facts, health
        self._connection, settings, topics = connection, worker.settings, connection.topics
        self._decoder = records.Decoder(settings)
        self._notes = _NOTES_JSON.validate_json(str(facts.fact(_NOTES) or "{}"))
        self._backfill = PendingBackfill(settings, clients, watchdog, facts)
        self._pacing = Pacing(settings.worker.batch_size, lambda: worker.limits, connection.inputs)
        self.group = Group(settings, clients, watchdog, topics, self._decoder.topics)
        resumer = Resumer(topics, settings.kafka.group, worker.fold.marks)
        self._reader = Reader(settings, clients, watchdog, connection, self.group, resumer)
        self._reader.start(self._notes)
        watchdog.start(partial(self._pacing.keep_surveying, watchdog, topics))

    def step(self) -> bool:
        """After a tick of the worker: a batch, and a slice of old events. False without either."""
        held, backfill = self.group.assignments(), self._backfill
        self.group.commit_seconds = self._pacing.exchange_seconds
        backfill.follow(held)
        if chosen := self._pacing.choose(held, self._worker.fold.position, backfill.is_whole):
            self._process(chosen)
        if old := backfill.take():
            self._worker.remember(_batch(old.assignment, old.offsets, old.payloads))
            backfill.stored(old)
        return bool(chosen or old)

    def _process(self, chosen: list[tuple[Assignment, int]]) -> None:
        inputs = [self._inputs(assignment, size) for assignment, size in chosen]
        batches = [batch for batch, _ in inputs if batch.offsets]
        answers = iter(self._worker.process(batches) if batches else ())  # steps 1 to 3
        predictions: list[Outgoing] = []
        letters: list[Outgoing] = []
        for (assignment, size), (batch, own) in zip(chosen, inputs, strict=True):
            pairs = zip(own, answers, strict=False)
            outcomes = self._answer(batch.origin, pairs, predictions, letters)
            position = self._worker.fold.position
            self._pacing.processed(
                assignment, size, outcomes.total(), outcomes["waiting"], position
            )
        self._publish(predictions, letters)  # step 4
        stamps = [own.records[0].timestamp for own, _ in chosen if own.records[0].timestamp > 0]
        for assignment, size in chosen:
            self._finish(assignment, size)  # step 5, which the group's thread carries out
        self._facts.set_fact(_NOTES, _NOTES_JSON.dump_json(self._notes).decode())
        self._reader.drained.set()
        if stamps:
            self._health.on_latency("kafka", max(time.time() - min(stamps) / 1000, 0))

    def _inputs(self, assignment: Assignment, size: int) -> tuple[Batch, list[Any]]:
        own, events = records.without_skipped(assignment.records[:size], assignment.payloads[:size])
        if len(own) < size:
            name = self._decoder.input_name(assignment.partition.topic)
            reasons = (why for why in assignment.payloads[:size] if isinstance(why, str))
            self._health.skipped = self._health.skipped + Counter((name, why) for why in reasons)
        return _batch(assignment, [record.offset for record in own], events), own

    def _answer(
        self,
        origin: str,
        pairs: Iterable[tuple[Any, Answer]],
        predictions: list[Outgoing],
        letters: list[Outgoing],
    ) -> Counter[str]:
        """Add the answers that are published. The others are receipts: count their outcomes."""
        topic, outcomes = self._connection.predictions, Counter[str]()
        largest = records.largest_value(topic)
        classes = self._worker.settings.kafka.prediction_classes
        for record, answer in pairs:
            if isinstance(answer, dict):
                value = json.encode(records.likeliest(answer, classes) if classes else answer)
                headers = records.trace_headers(record) if record.headers else []
                if len(value) + (records.size_of(headers) if headers else 0) <= largest:
                    predictions.append((answer["id"].encode(), value, headers))
                    continue
                error = records.does_not_fit("the event was processed, but its prediction", topic)
                answer = DeadLetter(error.kind, error.reason, origin, record.offset, b"")
            if isinstance(answer, Receipt):
                outcomes[answer.outcome] += 1
            else:
                letters.append(records.dead_letter(answer, self._connection.dead_letters, record))
        return outcomes

    def _publish(self, predictions: list[Outgoing], letters: list[Outgoing]) -> None:
        ours = self._worker.settings.kafka
        outgoing = {ours.predictions: predictions, ours.dead_letters: letters}
        self._connection.publisher.publish("Kafka to take predictions", outgoing)

    def _finish(self, assignment: Assignment, size: int) -> None:
        # Noted first: the reader looks here as soon as it sees that no records are left.
        anchor = Anchor.of(assignment.records[size - 1])
        self._notes[assignment.origin] = Note(stream=assignment.stream, anchor=anchor)
        assignment.finish(size)
        self._backfill.processed(assignment)


def _batch(assignment: Assignment, offsets: Sequence[int], payloads: Sequence[Payload]) -> Batch:
    return Batch(
        assignment.stream, assignment.origin, offsets, payloads, replayable=True, own_window=True
    )
