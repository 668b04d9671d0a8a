"""Events and answers as Kafka records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from streamnb.config.settings import Settings
from streamnb.decoding import decode, too_large
from streamnb.errors import Rejected, StreamnbError
from streamnb.events import DeadLetter, Event, Payload, Prediction
from streamnb.transport.kafka.topics import Topic
from streamnb.transport.kafka.wire import Headers, Outgoing
from streamnb.transport.mapping import Record, RegistryDown, Skip, bare_event, mappers_by_topic

_FRAMING_BYTES = 2048  # a batch's header, a record's, and an id as its key
_MAIL = b"message/rfc822"
_MAIL_HEADERS = ("label", "source", "model")
# W3C's trace context, and that of Zipkin, Jaeger, Datadog, Sentry, X-Ray and CloudEvents.
_TRACE = re.compile(
    r"(ce_)?trace(parent|state)|baggage|b3|x-b3-.+|uber-trace-id|uberctx-.+|x-datadog-.+"
    r"|sentry-trace|x-amzn-trace-id",
    re.IGNORECASE,
)


class Decoder:
    """Records to payloads, by their topic's mapping if it has one. For one thread."""

    def __init__(self, settings: Settings) -> None:
        self._settings, ours = settings, settings.kafka
        self.mappers = mappers_by_topic(settings)
        for topic in (ours.lessons, ours.predictions, ours.dead_letters, *ours.mail_topics):
            if topic in self.mappers:
                raise StreamnbError(
                    f"inputs.{self.input_name(topic)}.topic is {topic}, which has another use in "
                    "the kafka settings"
                )
        self.topics = [*dict.fromkeys([*ours.inputs(), *self.mappers])]
        self.outage: RegistryDown | None = None  # why the last call stopped short

    def input_name(self, topic: str) -> str:
        return ",".join(name for name, own in self._settings.inputs.items() if own.topic == topic)

    def payloads(self, records: Sequence[Any]) -> list[Payload | Skip]:
        """For consecutive records of one partition, up to one whose schema cannot be had now."""
        self.outage, settings = None, self._settings
        if records and records[0].topic in self.mappers:
            return list(self._mapped(records))
        all_mail = bool(records) and records[0].topic in settings.kafka.mail_topics
        return [
            _mail(record, settings) if all_mail or (record.headers and _is_mail(record))
            else bare_event(record.value or b"")
            for record in records
        ]  # fmt: skip

    def _mapped(self, records: Sequence[Any]) -> Iterator[Payload | Skip]:
        mapper = self.mappers[records[0].topic]
        try:
            for own in records:
                yield mapper.payload(Record(own.value, own.key, own.headers, own.timestamp))
        except RegistryDown as outage:
            self.outage = outage


def without_skipped(
    records: Sequence[Any], payloads: Sequence[Payload | Skip]
) -> tuple[list[Any], list[Payload]]:
    kept = [r for r, own in zip(records, payloads, strict=True) if not isinstance(own, str)]
    return kept, [own for own in payloads if not isinstance(own, str)]


def _is_mail(record: Any) -> bool:
    types = (value for name, value in record.headers if name.lower() == "content-type")
    return any(value and value.lower().startswith(_MAIL) for value in types)


def _mail(record: Any, settings: Settings) -> Payload:
    """The id is the key. Without a value, the record is a late label."""
    raw = record.value or b""
    given = {name: value for name, value in record.headers if name in _MAIL_HEADERS}
    try:
        if len(raw) > settings.limits.event_bytes:
            raise too_large(settings.limits)
        names = {
            key: value.decode() for key, value in (given | {"id": record.key}).items() if value
        }
        event: Event = decode(to_json(names | ({"mail": ""} if raw else {})), settings.limits)
    except UnicodeDecodeError:
        return Rejected("invalid", "the record's key and headers must be UTF-8"), raw
    except Rejected as rejected:
        return rejected, raw
    event.mail, event.mail_base64 = None, raw or None
    return event


def likeliest(prediction: Prediction, count: int) -> Prediction:
    """With the probabilities of so many classes, likeliest first, and always that of its label."""
    probabilities, label = prediction["probabilities"], prediction["label"]
    classes = sorted(probabilities, key=probabilities.__getitem__, reverse=True)[:count]
    if label in probabilities and label not in classes:  # costs chose it
        classes[-1] = label
    return prediction | {"probabilities": {name: probabilities[name] for name in classes}}


def largest_value(topic: Topic) -> int:
    """That surely fits one record."""
    return topic.record_bytes - _FRAMING_BYTES


def does_not_fit(what: str, topic: Topic) -> Rejected:
    over = f"over {largest_value(topic):,} bytes (the topic's max.message.bytes)"
    return Rejected("too_large", f"{what} is too large for a record of {topic.name}: {over}")


def trace_headers(record: Any) -> Headers:
    return [(name, value) for name, value in record.headers if value and _TRACE.fullmatch(name)]


def size_of(headers: Headers) -> int:
    return sum(len(name.encode()) + len(value) + 10 for name, value in headers)


def dead_letter(letter: DeadLetter, topic: Topic, record: Any = None) -> Outgoing:
    """It has the key, the headers and the value of the `record` that it is about.

    Where the input does not fit, its start is kept. Its origin and offset lead to the rest.
    """
    key, free = None, largest_value(topic)
    headers: Headers = []
    if record is not None:
        letter = replace(letter, input=record.value or b"")
        key, headers = record.key, [(name, value or b"") for name, value in record.headers]
        if (taken := len(key or b"") + size_of(headers)) <= free // 2:
            free -= taken
        else:
            key, headers = None, []
            letter = replace(letter, reason=f"{letter.reason}; its key and headers do not fit")
    value, kept = letter.json(), len(letter.input)
    while len(value) > free and kept:
        kept = min(kept, free) // 2
        reason = f"{letter.reason}; the input is cut to {kept:,} of {len(letter.input):,} bytes"
        value = replace(letter, reason=reason, input=letter.input[:kept]).json()
    return key, value, headers
