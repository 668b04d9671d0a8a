"""The counts behind /metrics and the live page.

The worker's thread writes them, and nothing takes a lock. A reader copies a container in one call,
which the interpreter does not interrupt, and works on its copy. It never touches a model.
"""

import time
from collections import Counter, defaultdict, deque
from typing import NamedTuple

from prometheus_client import CollectorRegistry

from streamnb.config.listeners import SENT_PREFIX
from streamnb.config.settings import Settings
from streamnb.core.outcomes import Changes
from streamnb.core.ports import Key
from streamnb.events import DeadLetter, Event, Prediction
from streamnb.monitoring.drift import Drift
from streamnb.monitoring.durations import Durations
from streamnb.monitoring.inputs import by_model
from streamnb.monitoring.lookalikes import Lookalikes
from streamnb.monitoring.rolling import graded_by_model, without_echoes
from streamnb.monitoring.trust import TrustLog
from streamnb.monitoring.verdicts import Verdicts
from streamnb.monitoring.watched import OTHER, Watched
from streamnb.runtime.health import Health
from streamnb.runtime.inbox import Inbox
from streamnb.runtime.report import Report
from streamnb.runtime.worker import Worker

_PUBLISH_SECONDS = 1
_SAMPLES = 300
_FORMER_CLASSES = 100
_FURTHER_MODELS, _FURTHER_WINDOW = 500, 200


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
        self.further: dict[str, Watched] = {}  # past the limit: for the page, the latest used last
        window = min(settings.monitoring.window, _FURTHER_WINDOW)
        self._briefly = settings.monitoring.model_copy(update={"window": window})
        self.names: frozenset[str] = frozenset()  # of the models that give verdicts
        self._all_names = self.names
        self.samples: deque[Sample] = deque(maxlen=_SAMPLES)
        # When each was renamed or retired, its model, and its name.
        self.former_classes: deque[tuple[float, str, str]] = deque(maxlen=_FORMER_CLASSES)
        self.published = Published(time.time())
        # These are watched whatever the limit.
        self._chosen = {"default", *(name for name in settings.models if not name.endswith("*"))}
        self._due = 0.0

    def attach(self, worker: Worker) -> None:
        self._replica, self._fold, self._drift = worker.replica, worker.fold, Drift(worker.fold)
        self.verdicts.attach(worker)
        worker.observers += [self._observe, Lookalikes(worker.fold).observe]
        worker.observers.append(TrustLog(worker).observe)
        worker.replica.watchers.append(self._follow)
        worker.tickers.append(self._tick)
        self._watched("default")
        self._tick()

    def close(self) -> None:
        self.verdicts.close()

    def _observe(self, report: Report) -> None:
        self._count_answers(report)
        for (model, outcome), count in report.outcomes.items():
            for watched in self._watching(model):
                watched.outcomes[outcome] += count
        for model, count in report.too_late.items():
            self._watched(model).late_labels += count
        self.durations.add_stages(report.seconds)
        for named, features, labels in by_model(report, self._fold, self.settings):
            self._watching(named.name)
            if named.name != OTHER and named.name in self.models:
                self.models[named.name].inputs.observe(named, features, labels)
        if report.graded:
            self._grade(report)

    def _count_answers(self, report: Report) -> None:
        predictions: dict[str, list[Prediction]] = defaultdict(list)  # by model
        bare: dict[str, list[Prediction]] = defaultdict(list)  # those without a label
        labelled = labels = 0
        for event, answer in zip(report.events, report.answers, strict=True):
            if isinstance(answer, dict):
                predictions[answer["model"]].append(answer)
                if event.label is None:
                    bare[answer["model"]].append(answer)
                else:
                    labelled += 1
            elif isinstance(answer, DeadLetter):
                self.events[_kind(event), "rejected"] += 1
                self.dead_letters[answer.kind] += 1
            elif event.label is None:
                self.events["forget", "answered"] += 1
            else:
                labels += 1
        unlabelled = sum(map(len, bare.values()))
        for kind, count in ("unlabelled", unlabelled), ("labelled", labelled), ("label", labels):
            self.events[kind, "answered"] += count
        for model, given in predictions.items():
            for watched in self._watching(model):
                watched.count(given, bare[model])
            if model in self.models:
                self.models[model].keep_scores(given)

    def _grade(self, report: Report) -> None:
        for each in report.graded:
            if each.delay is not None:
                self.durations.label_delays.add(each.delay)
        for model, all_graded in graded_by_model(report.graded).items():
            graded = without_echoes(all_graded, self._fold.models.get(model))
            rises = self._drift.rises(model, graded)
            for watched in self._watching(model):
                watched.grade(graded)
                watched.drifts.extend(rises)
                watched.drift_count += len(rises)

    def _follow(self, changes: Changes) -> None:
        """Labels change through every worker, and by upkeep."""
        relabelled: dict[str, dict[Key, str | None]] = defaultdict(dict)
        for model, id, label in changes.relabelled:
            relabelled[model][model, id] = label
        for model, labels in relabelled.items():
            for watched in self._watching(model):
                watched.window.relabel(labels)
        for model, old, new in changes.classes:
            family = [model, *(layer.name for layer in self._fold.layers_of(model))]
            watching = {watched for name in family for watched in self._watching(name)}
            watching |= {watched for watched in self.further.values() if watched.parent == model}
            for watched in watching:
                watched.rename(set(family), old, new)
            if (other := self.models.get(OTHER)) and other not in watching:
                other.rename((), old, None)  # it counts the verdicts of layers without a lesson
            self.former_classes.append((time.time(), model, old))
            self._due = 0
        if changes.erases or changes.removed:
            self.former_classes.clear()  # an erased name must not stay here
            removed, erased = set(changes.removed), set(changes.erased)
            for name in removed - {OTHER}:
                self.models.pop(name, None)
                self.further.pop(name, None)
            for watched in *self.models.values(), *self.further.values():
                watched.window.drop(removed, erased)
            self._due = 0

    def _watching(self, model: str) -> list[Watched]:
        """Past the limit, a model shares its series with the others, but not its figures."""
        if model.startswith(SENT_PREFIX):  # an address book, which gives no verdicts
            return []
        watched = self._watched(model)
        if watched is not self.models.get(OTHER):
            return [watched]
        if (further := self.further.pop(model, None)) is None:
            parent = self.settings.of_model(model).parent
            if model not in self._fold.models and not parent:
                return [watched]
            further = Watched(self._briefly, parent)
        self.further[model] = further
        if len(self.further) > _FURTHER_MODELS:
            del self.further[next(iter(self.further))]
        return [watched, further]

    def _watched(self, model: str) -> Watched:
        """A name that was only asked about, and never taught, takes no place."""
        if (watched := self.models.get(model)) is None:
            named = None if model == OTHER else self._fold.models.get(model)
            if model not in self._chosen and not (named and self._has_place()):
                model, named = OTHER, None
            if (watched := self.models.get(model)) is None:
                parent = self.settings.of_model(model).parent
                watched = self.models[model] = Watched(self.settings.monitoring, parent)
                self.further.pop(model, None)
            if named:
                watched.read(named, self.settings.of_model(model))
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
                watched.read(models[name], self.settings.of_model(name))
            elif watched.facts is not None:  # its last lesson was taken back
                del self.models[name]
        for watched in self.further.values():
            watched.extend_curve(now)
        if models.keys() != self._all_names:
            self._all_names = frozenset(models)
            self.names = frozenset(n for n in models if not n.startswith(SENT_PREFIX))
        for name in self._chosen & models.keys():
            self._watched(name)
        for name in models:  # those that were loaded, or that other workers teach
            if not self._has_place():
                break
            self._watching(name)


def _kind(event: Event) -> str:
    if event.has_content:
        return "unlabelled" if event.label is None else "labelled"
    if event.forget or event.retract:
        return "forget"
    return "unreadable" if event.label is None else "label"
