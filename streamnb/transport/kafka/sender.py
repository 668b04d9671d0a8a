"""Publishing events for the workers to read."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property

from streamnb.config.settings import Settings
from streamnb.decoding import decode, input_of
from streamnb.errors import Rejected, StreamnbError
from streamnb.events import DeadLetter, Payload, as_name
from streamnb.transport.kafka import records
from streamnb.transport.kafka.clients import Clients
from streamnb.transport.kafka.publisher import Publisher
from streamnb.transport.kafka.topics import Topic, Topics
from streamnb.transport.kafka.watchdog import FIRST_CONTACT_SECONDS, Watchdog
from streamnb.transport.kafka.wire import Outgoing


class Sender:
    def __init__(self, settings: Settings, stop: Callable[[], bool]) -> None:
        for name, mapping in settings.inputs.items():
            if mapping.topic == settings.kafka.events:
                raise StreamnbError(
                    f"workers read {mapping.topic} by the mapping inputs.{name}, and `send` writes "
                    "plain events. Name another topic in kafka.events."
                )
        self._settings, clients, woken = settings, Clients(settings.kafka), threading.Semaphore(0)
        self._watchdog = Watchdog(
            clients, stop, lambda seconds: woken.acquire(timeout=seconds), woken.release
        )
        self._topics = self._watchdog.call("Kafka", lambda: Topics(clients), FIRST_CONTACT_SECONDS)
        self._events = self._ensure(settings.kafka.events)
        self._publisher = Publisher(clients, self._watchdog, self._events.record_bytes)

    def send(
        self, origin: str, offsets: Sequence[int], payloads: Sequence[Payload]
    ) -> list[DeadLetter]:
        """When it returns, each input is on the events topic, or a dead letter on that topic."""
        events, letters = [], []
        for offset, payload in zip(offsets, payloads, strict=True):
            try:
                events.append(self._record(payload))
            except Rejected as error:
                letter = DeadLetter(error.kind, error.reason, origin, offset, input_of(payload))
                letters.append(letter)
        rejected = [records.dead_letter(letter, self._dead_letters) for letter in letters]
        outgoing = {self._events.name: events, self._settings.kafka.dead_letters: rejected}
        self._publisher.publish("Kafka to take events", outgoing)
        return letters

    @cached_property
    def _dead_letters(self) -> Topic:
        """Not before it is needed: a sender may have no right to it."""
        return self._ensure(self._settings.kafka.dead_letters)

    def _ensure(self, name: str) -> Topic:
        return self._watchdog.call("Kafka", lambda: self._topics.ensure(name, "Write"))

    def _record(self, payload: Payload) -> Outgoing:
        id, value = decode(payload, self._settings.limits).id, input_of(payload)
        if len(value) > records.largest_value(self._events):
            raise records.does_not_fit("the event", self._events)
        return None if id is None else as_name(id).encode(), value, []
