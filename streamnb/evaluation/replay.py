"""Test-then-train: a stream goes through a real worker, and each prediction meets its label."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace
from pydantic_core import to_json

from streamnb.decoding import decode
from streamnb.errors import Rejected
from streamnb.evaluation.figures import Grades
from streamnb.evaluation.schedule import Schedule
from streamnb.evaluation.summary import Error, Summary, Tally
from streamnb.events import NO_EVENT, DeadLetter, Event, Payload, Prediction, as_name
from streamnb.runtime.ports import Batch
from streamnb.runtime.prepare import derive_id
from streamnb.runtime.worker import Worker

Key = tuple[str, str]  # model, id
T = TypeVar("T")
BASELINES = ("majority", "repeat_last")
_OF_A_LABEL = ("model", "label", "source", "forget", "retract")


class _Guesses(NamedTuple):
    prediction: Prediction
    baselines: tuple[str | None, str | None]
    where: str
    is_repeat: bool


class _Step(NamedTuple):
    offset: int
    event: Event | None  # of the input
    shown: Payload | None  # to the worker


class _Baselines:
    """What one would guess from the labels alone."""

    def __init__(self) -> None:
        self._counts: Counter[str | None] = Counter()
        self.guesses: tuple[str | None, str | None] = (None, None)

    def learn(self, label: str) -> None:
        counts, leader = self._counts, self.guesses[0]
        counts[label] += 1
        self.guesses = (label if counts[label] > counts[leader] else leader), label


class Replay:
    def __init__(
        self, worker: Worker, schedule: Schedule[Event], list_errors: bool = False
    ) -> None:
        self._worker, self._schedule = worker, schedule
        self._errors: list[Error] | None = [] if list_errors else None
        # Whether to give each held label that depends on its verdict. None until that is known.
        self._wanted: dict[Key, bool | None] = {}
        self._contents: set[int] = set()  # their hashes
        self._targets: dict[str, float | None] = {}  # each model's `precision`
        self.grades = Grades()
        self.baselines_right = {name: bytearray() for name in BASELINES}
        self._baselines: dict[str, _Baselines] = defaultdict(_Baselines)
        self._groups: Counter[tuple[str, bool]] = Counter()  # by status or kind, and being right
        self._counts: Counter[str] = Counter()
        # In the input too, a label may come apart from its event.
        self._unlabelled: OrderedDict[Key, _Guesses] = OrderedDict()
        self._early: OrderedDict[Key, str] = OrderedDict()

    def feed(
        self,
        stream: str,
        offsets: Sequence[int],
        payloads: Sequence[Payload],
        where: Callable[[int], str] = str,
    ) -> list[DeadLetter]:
        """Replay the next events of a stream, and return those that were rejected."""
        batch, letters = Batch(stream, stream, (), ()), []
        steps: list[_Step] = []
        for offset, payload in zip(offsets, payloads, strict=True):
            steps.append(_Step(offset, *self._split(payload, batch, offset)))
            for label in self._schedule.step():
                key = (label.model, str(label.id))
                if self._wanted.get(key, True) is None:
                    letters += self._take(stream, steps, where)  # its verdict is needed now
                    steps = []
                    self._worker.tick(mix=False)
                if self._wanted.pop(key, True) is not False:
                    steps.append(_Step(offset, None, label))
        return letters + self._take(stream, steps, where)

    def _take(
        self, stream: str, steps: list[_Step], where: Callable[[int], str]
    ) -> list[DeadLetter]:
        sent = [(offset, shown) for offset, _, shown in steps if shown is not None]
        batch = Batch(stream, stream, [offset for offset, _ in sent], [shown for _, shown in sent])
        answers, letters = iter(self._worker.process([batch]) if sent else ()), []
        for offset, event, shown in steps:
            answer = None if shown is None else next(answers)
            if isinstance(answer, DeadLetter):
                letters.append(answer)
                continue
            if isinstance(answer, dict) and "known_label" in answer:
                self._counts["repeated"] += 1
                continue
            if event is not None:
                place = "" if self._errors is None else where(offset)
                self._observe(event, answer if isinstance(answer, dict) else None, place)
            if isinstance(shown, Event) and shown.label is not None:
                self._baselines[shown.model].learn(as_name(shown.label))
                self._counts["given"] += 1
        self._counts["rejected"] += len(letters)
        return letters

    def summary(self) -> Summary:
        counts, schedule, targets = self._counts, self._schedule, set(self._targets.values())
        sure, audits = self._tally("ok"), self._tally("audit")
        return {
            **self.grades.figures(),
            "baselines": {n: sum(right) / len(right) for n, right in self.baselines_right.items()},
            "statuses": {name: self._tally(name) for name in ("ok", "unsure", "warming_up")},
            "audits": audits,
            "repeats": self._tally("repeat"),
            "precision": 1 - sure["errors"] / sure["events"] if sure["events"] else None,
            "precision_target": targets.pop() if len(targets) == 1 else None,
            "needed_nobody": (sure["events"] - audits["events"]) / len(self.grades),
            "not_graded": {name: counts[name] for name in ("unlabelled", "repeated", "rejected")},
            "labels_given": counts["given"],
            "label_delay": schedule.delay,
            "label_batch": schedule.batch,
            "label_fraction": schedule.fraction,
            "seed": schedule.seed,
            "first_labels": schedule.first,
            "corrections_only": schedule.corrections_only,
            "review": schedule.review,
            "wrong": self._errors and sorted(self._errors, key=lambda e: -(e["probability"] or 0)),
        }

    def _tally(self, group: str) -> Tally:
        right, wrong = self._groups[group, True], self._groups[group, False]
        return {"events": right + wrong, "errors": wrong}

    def _split(self, payload: Payload, batch: Batch, offset: int) -> tuple[Event, Payload | None]:
        """An input, and what the worker sees of it now. The schedule takes the rest."""
        try:
            event = decode(payload, self._worker.settings.limits)
        except Rejected:
            return NO_EVENT, payload
        schedule = self._schedule
        passes = event.label is None or schedule.passes()
        optional = event.label is not None and schedule.selective
        if not event.teaches or (passes and schedule.is_prompt and not optional):
            return event, event
        id = derive_id(event, batch, offset)
        if passes:
            schedule.hold(Event(id=id, **{name: getattr(event, name) for name in _OF_A_LABEL}))
            if optional:
                self._wanted[event.model, id] = None
        if not event.has_content:
            return event, None
        return event, replace(event, id=id, label=None)

    def _observe(self, event: Event, prediction: Prediction | None, where: str) -> None:
        label = None if event.label is None else as_name(event.label)
        if prediction is not None:
            key = (event.model, prediction["id"])
            baselines = self._baselines[event.model].guesses
            guesses = _Guesses(prediction, baselines, where, self._is_repeat(event))
            if label := label or self._early.pop(key, None):
                self._grade(label, guesses)
            else:
                self._counts["unlabelled"] += 1
                self._keep(self._unlabelled, key, guesses)
        elif label is not None and event.id is not None:
            key = (event.model, as_name(event.id))
            if key in self._unlabelled:
                self._counts["unlabelled"] -= 1
                self._grade(label, self._unlabelled.pop(key))
            else:
                self._keep(self._early, key, label)

    def _is_repeat(self, event: Event) -> bool:
        parts = to_json([event.model, _in_order(event.text), event.mail, _in_order(event.features)])
        content = hash((parts, event.mail_base64))
        is_repeat = content in self._contents
        self._contents.add(content)
        return is_repeat

    def _keep(self, window: OrderedDict[Key, T], key: Key, value: T) -> None:
        window[key] = value
        if len(window) > self._worker.settings.limits.pending_events:
            window.popitem(last=False)

    def _grade(self, label: str, guesses: _Guesses) -> None:
        prediction = guesses.prediction
        model, predicted = prediction["model"], prediction["label"]
        self.grades.add(label, prediction["probabilities"], predicted)
        self._groups[prediction["status"], predicted == label] += 1
        self._groups["audit", predicted == label] += "audit" in prediction
        self._groups["repeat", predicted == label] += guesses.is_repeat
        if model not in self._targets:
            self._targets[model] = self._worker.settings.of_model(model).precision
        if (key := (model, prediction["id"])) in self._wanted:
            self._wanted[key] = self._schedule.would_label(prediction, label)
        if self._errors is not None and predicted != label:
            self._errors.append(_error(label, guesses))
        for right, guess in zip(self.baselines_right.values(), guesses.baselines, strict=True):
            right.append(guess == label)


def _in_order(fields: object) -> object:
    """As the model reads them: their order does not count, and null is the same as missing."""
    if not isinstance(fields, dict):
        return fields
    return [(name, fields[name]) for name in sorted(fields) if fields[name] is not None]


def _error(label: str, guesses: _Guesses) -> Error:
    prediction = guesses.prediction
    error: Error = {
        "where": guesses.where,
        "id": prediction["id"],
        "label": label,
        "predicted": prediction["label"],
        "probability": prediction["probabilities"].get(prediction["label"] or ""),
        "status": prediction["status"],
    }
    if "meta" in prediction:
        error["meta"] = prediction["meta"]
    return error
