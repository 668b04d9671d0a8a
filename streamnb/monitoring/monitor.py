"""The counts behind /metrics and the live page.

The worker's thread writes them, and nothing takes a lock. A reader copies a container in one call,
which the interpreter does not interrupt, and works on its copy. It never touches a model.
"""

import time
from collections import Counter, defaultdict, deque
from typing import NamedTuple

from prometheus_client import CollectorRegistry

from streamnb.config.settings import Settings
from streamnb.core.outcomes import Changes
from streamnb.events import DeadLetter, Event, Prediction
from streamnb.monitoring.drift import Drift
from streamnb.monitoring.durations import Durations
from streamnb.monitoring.inputs import by_model
from streamnb.monitoring.lookalikes import Lookalikes
from streamnb.monitoring.rolling import graded_by_model
from streamnb.monitoring.verdicts import Verdicts
from streamnb.monitoring.watched import OTHER, SCORES, Watched
from streamnb.runtime.health import Health
from streamnb.runtime.inbox import Inbox
from streamnb.runtime.report import Report
from streamnb.runtime.worker import Worker

_PUBLISH_SECONDS = 1
_SAMPLES = 300


class Sample(NamedTuple):
    time: float
    events: int  # so far
    rejected: int  # so far
    latency: list[float]  # `Durations.latencies`
    lag: int  # unread events and queued requests


class Published(NamedTuple):
    time: float
    models: int = 0
    log_position: int = 0
    waiting_labels: int = 0
    unmatched_labels: int = 0
    snapshot_time: float | None = None


class Monitor:
    def __init__(self, settings: Settings, health: Health, inbox: Inbox) -> None:
        self.settings, self.health, self.inbox = settings, health, inbox
        self.events: Counter[tuple[str, str]] = Counter()  # by kind and outcome
        self.dead_letters: Counter[str] = Counter()
        self.registry = CollectorRegistry()
        self.durations, self.verdicts = Durations(self.registry), Verdicts(settings)
        self.add_latency = self.durations.add_latency
        self.models: dict[str, Watched] = {}
        self.names: frozenset[str] = frozenset()  # of all models
        self.samples: deque[Sample] = deque(maxlen=_SAMPLES)
        self.published = Published(time.time())
        # These are watched whatever the limit.
        self._chosen = {"default", *(name for name in settings.models if not name.endswith("*"))}
        self._due = 0.0

    def attach(self, worker: Worker) -> None:
        self._replica, self._fold, self._drift = worker.replica, worker.fold, Drift(worker.fold)
        self.verdicts.attach(worker)
        worker.observers += [self._observe, Lookalikes(worker.fold).observe]
        worker.replica.watchers.append(self._follow)
        worker.tickers.append(self._tick)
        self._watched("default")
        self._tick()

    def close(self) -> None:
        self.verdicts.close()

    def _observe(self, report: Report) -> None:
        self._count_answers(report)
        for (model, outcome), count in report.outcomes.items():
            self._watched(model).outcomes[outcome] += count
        self.durations.add_stages(report.seconds)
        for named, features, labels in by_model(report, self._fold, self.settings):
            self._watched(named.name)
            if named.name != OTHER and (watched := self.models.get(named.name)):
                watched.inputs.observe(named, features, labels)
        if report.graded:
            self._grade(report)

    def _count_answers(self, report: Report) -> None:
        scored: list[tuple[Event, Prediction]] = []
        alike: dict[tuple[str, str | None, str], int] = {}
        labelled = 0
        for event, answer in zip(report.events, report.answers, strict=True):
            if isinstance(answer, dict):
                key = (answer["model"], answer["label"], answer["status"])
                alike[key] = alike.get(key, 0) + 1
                labelled += event.label is not None
                scored.append((event, answer))
            elif isinstance(answer, DeadLetter):
                self.events[_kind(event), "rejected"] += 1
                self.dead_letters[answer.kind] += 1
            else:
                self.events[_kind(event), "answered"] += 1
        for (model, label, status), count in alike.items():
            watched = self._watched(model)
            series = watched.classes.admit(label) if label else ""
            # The page shows all of a model's classes, but those of many models have no bound.
            watched.predictions[label if label and watched.facts else series, status] += count
        for _, prediction in scored[-SCORES:]:
            if own := self.models.get(prediction["model"]):
                own.scores.append(prediction["probabilities"])
        self.events["labelled", "answered"] += labelled
        self.events["unlabelled", "answered"] += len(scored) - labelled

    def _grade(self, report: Report) -> None:
        for own in report.graded:
            if own.delay is not None:
                self.durations.add_label_delay(own.delay)
        for model, graded in graded_by_model(report.graded).items():
            watched = self._watched(model)
            watched.window.extend(graded)
            if rises := self._drift.rises(model, graded):
                watched.drifts.extend(rises)
                watched.drift_count += len(rises)

    def _follow(self, changes: Changes) -> None:
        """Labels change through every worker, and by upkeep."""
        relabelled: dict[str, dict[tuple[str, str], str | None]] = defaultdict(dict)
        for model, id, label in changes.relabelled:
            relabelled[model if model in self.models else OTHER][model, id] = label
        for name, labels in relabelled.items():
            if watched := self.models.get(name):
                watched.window.relabel(labels)
        if changes.erases:
            removed, erased = set(changes.removed), set(changes.erased)
            for name in removed - {OTHER}:
                self.models.pop(name, None)
            for watched in self.models.values():
                watched.window.drop(removed, erased)
            self._due = 0

    def _watched(self, model: str) -> Watched:
        """A name that was only asked about, and never taught, takes no place."""
        if (watched := self.models.get(model)) is None:
            named = None if model == OTHER else self._fold.models.get(model)
            if model not in self._chosen and not (named and self._has_place()):
                model, named = OTHER, None
            if (watched := self.models.get(model)) is None:
                watched = self.models[model] = Watched(self.settings.monitoring)
            if named:
                watched.read(named)
        return watched

    def _has_place(self) -> bool:
        return len(self.models) - (OTHER in self.models) < self.settings.monitoring.models

    def _tick(self) -> None:
        if time.monotonic() < self._due:
            return
        self._due, now, fold = time.monotonic() + _PUBLISH_SECONDS, time.time(), self._fold
        self._read_models(now)
        latency = self.durations.latencies()
        lag = sum(self.health.consumer_lag.values()) + len(self.inbox)
        self.samples.append(
            Sample(now, self.events.total(), self.dead_letters.total(), latency, lag)
        )
        waiting, saved = len(fold.waiting), self._replica.snapshot_time
        self.published = Published(
            now, len(fold.models), fold.position, waiting, fold.unmatched, saved
        )

    def _read_models(self, now: float) -> None:
        models = self._fold.models
        for name, watched in list(self.models.items()):
            watched.extend_curve(now)
            if name != OTHER and name in models:
                watched.read(models[name])
            elif watched.facts is not None:  # its last lesson was taken back
                del self.models[name]
        if models.keys() != self.names:
            self.names = frozenset(models)
        for name in self._chosen & models.keys():
            self._watched(name)
        for name in models:  # those that were loaded, or that other workers teach
            if not self._has_place():
                break
            self._watched(name)


def _kind(event: Event) -> str:
    if event.has_content:
        return "unlabelled" if event.label is None else "labelled"
    if event.forget or event.retract:
        return "forget"
    return "unreadable" if event.label is None else "label"
