"""The first step of a batch: decoding its inputs and reading their content, into columns.

Only the events with content are read. A label by id alone costs its decoding, and no more.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from msgspec import Struct

from streamnb.config.worker import Limits
from streamnb.decoding import decode_all, input_of
from streamnb.errors import Rejected
from streamnb.events import Event, Payload, as_name
from streamnb.features.identity import mail_id
from streamnb.features.meaning import has_prose
from streamnb.log.records import LABEL, LEARN, NO_DIGEST, RETRACT, SCORE, SKIP, Steps
from streamnb.models.protocol import Terms
from streamnb.runtime.content import Content, Portion, raw_mail, read_portion
from streamnb.runtime.ports import Batch
from streamnb.runtime.readers import Readers
from streamnb.runtime.rules import ModelRules, Rules

# The work of reading is counted in bytes of input.
_ENCODING = 20_000  # what an encoder adds for one text
_WORTH_SHARING = 400_000  # with the readers
# Shared work is cut into few parts, since reading and learning push each other out of the cache.
_PARTS_FOR_A_CORE = 1.5
_SMALLEST_PART, _LARGEST_PART = _WORTH_SHARING // 3, 1_500_000


class DecodedBatch(Struct):
    """The mappings are by row."""

    batch: Batch
    events: list[Event]  # `events.NO_EVENT` where the input could not be decoded
    steps: Steps
    rules: Mapping[str, ModelRules]  # by model
    rejected: dict[int, Rejected]
    terms: dict[int, Sequence[Terms]]  # where an explanation is asked for
    size: int  # the bytes of its inputs, about


class _Part(Struct):
    """A batch, or some of its rows, before the content is read."""

    batch: Batch
    events: list[Event]
    models: list[str]
    rules: dict[str, ModelRules]  # by model
    rejected: dict[int, Rejected]
    sizes: list[int]
    work: list[int]

    def rows(self, start: int, stop: int) -> "_Part":
        models = self.models[start:stop]
        return _Part(
            self.batch.part(start, stop),
            self.events[start:stop],
            models,
            {name: self.rules[name] for name in set(models)},
            {row - start: why for row, why in self.rejected.items() if start <= row < stop},
            self.sizes[start:stop],
            self.work[start:stop],
        )


def prepare(
    batches: Sequence[Batch], limits: Limits, rules: Rules, readers: Readers, longest: int
) -> Iterator[DecodedBatch]:
    """The batches in parts of at most `longest` inputs. Later parts are read while one is used."""
    parts = [_decode(batch, limits, rules) for batch in batches if batch.offsets]
    work = sum([sum(part.work) for part in parts])
    is_shared = readers.count > 0 and work >= _WORTH_SHARING
    most_work = _share_of(work, readers.count + 1) if is_shared else work + 1
    parts = [part for whole in parts for part in _cut(whole, most_work, longest)]
    rows_to_read = list(map(_rows_to_read, parts))
    portions = list(map(_portion, parts, rows_to_read))
    contents = readers.read(portions) if is_shared else map(read_portion, portions)
    return map(_in_columns, contents, parts, rows_to_read)


def derive_id(event: Event, batch: Batch, offset: int) -> str:
    """Without an id of their own, two equal rows are two events, but two equal messages are one."""
    if event.id is not None:
        return as_name(event.id)
    message = raw_mail(event)
    return f"{batch.stream}-{offset}" if message is None else mail_id(message)


def _decode(batch: Batch, limits: Limits, rules: Rules) -> _Part:
    events, rejected = decode_all(batch.payloads, limits)
    models = [event.model for event in events]
    by_model = {name: rules.of(name) for name in set(models)}
    work = sizes = _sizes(batch.payloads)
    if any(model.encoders or model.refusal for model in by_model.values()):
        work = sizes.copy()
        for row, event in enumerate(events):
            model = by_model[event.model]
            if has_prose(event):
                work[row] += _ENCODING * len(model.encoders)
                if model.refusal:
                    rejected[row] = model.refusal
    return _Part(batch, events, models, by_model, rejected, sizes, work)


def _sizes(payloads: Sequence[Any]) -> list[int]:
    return list(map(len if set(map(type, payloads)) == {bytes} else _size, payloads))


def _size(payload: Payload) -> int:
    if isinstance(payload, Event):
        return len(payload.mail_base64 or payload.mail or str(payload.text))
    return len(input_of(payload))


def _share_of(work: int, cores: int) -> int:
    return min(max(int(work / cores / _PARTS_FOR_A_CORE), _SMALLEST_PART), _LARGEST_PART)


def _cut(whole: _Part, most_work: int, most_inputs: int) -> Iterator[_Part]:
    count = len(whole.events)
    if count <= most_inputs and sum(whole.work) < most_work:
        yield whole
        return
    work_before = [0, *accumulate(whole.work)]
    start = 0
    while start < count:
        enough = bisect_left(work_before, work_before[start] + most_work)
        stop = min(enough, start + most_inputs, count)
        yield whole.rows(start, stop)
        start = stop


def _rows_to_read(part: _Part) -> list[int]:
    rows = [row for row, event in enumerate(part.events) if event.has_content]
    return [row for row in rows if row not in part.rejected] if part.rejected else rows


def _portion(part: _Part, rows: list[int]) -> Portion:
    events = part.events if len(rows) == len(part.events) else [part.events[row] for row in rows]
    if len(part.rules) == 1:
        rules = [*part.rules.values()] * len(rows)
    else:
        rules = [part.rules[event.model] for event in events]
    encoders = {}
    if any(model.encoders for model in part.rules.values()):
        encoders = {at: model.encoders for at, model in enumerate(rules) if model.encoders}
    return Portion(events, [model.style for model in rules], encoders)


def _in_columns(content: Content, part: _Part, rows_read: list[int]) -> DecodedBatch:
    batch, events = part.batch, part.events
    content = _spread(content, rows_read, len(events))
    features, rejected = content.features, part.rejected | content.rejected
    labels = _labels(events)
    steps = Steps(
        actions=_actions(events, features, labels),
        offsets=list(batch.offsets),
        models=part.models,
        ids=_ids(events, batch, content),
        labels=labels,
        sources=[event.source for event in events],
        features=features,
        digests=content.digests,
    )
    _drop_labels_read_before(steps, batch.done)
    for row in rejected:
        steps.actions[row], labels[row], features[row] = SKIP, None, b""
    terms: dict[int, Sequence[Terms]] = {
        row: part.rules[part.models[row]].terms(events[row])
        for row in rows_read
        if events[row].explain and features[row]
    }
    return DecodedBatch(batch, events, steps, part.rules, rejected, terms, sum(part.sizes))


def _spread(content: Content, rows: list[int], count: int) -> Content:
    """From the events that were read to all `count` rows of their part."""
    if len(rows) == count:
        return content
    features, digests = [b""] * count, [NO_DIGEST] * count
    for row, packed, digest in zip(rows, content.features, content.digests, strict=True):
        features[row] = packed
        digests[row] = digest
    ids = {rows[at]: id for at, id in content.ids.items()}
    rejected = {rows[at]: why for at, why in content.rejected.items()}
    return Content(features, digests, ids, rejected)


def _ids(events: list[Event], batch: Batch, content: Content) -> list[str]:
    """As `derive_id` gives them. Those of messages were worked out when they were read."""
    ids = [
        f"{batch.stream}-{offset}" if event.id is None else f"{event.id}"
        for event, offset in zip(events, batch.offsets, strict=True)
    ]
    for row, id in content.ids.items():
        ids[row] = id
    return ids


def _labels(events: list[Event]) -> list[str | None]:
    return [
        label if (label := event.label) is None or type(label) is str else as_name(label)
        for event in events
    ]


def _actions(events: list[Event], features: list[bytes], labels: list[str | None]) -> list[int]:
    actions = []
    for event, has_content, label in zip(events, features, labels, strict=True):
        if has_content:
            actions.append(SCORE if label is None else LEARN)
        elif label is None and event.retract:
            actions.append(RETRACT)
        else:
            actions.append(LABEL)  # without a label, it is a forget
    return actions


def _drop_labels_read_before(steps: Steps, done: int) -> None:
    """An earlier run has applied the inputs up to the offset `done`, so they are only scored."""
    if done < 0:
        return
    for row, offset in enumerate(steps.offsets):
        if offset <= done:
            steps.actions[row] = SCORE if steps.features[row] else SKIP
            steps.labels[row] = None
