"""The monitor's counts as the live page shows them."""

import math
import time
from collections import Counter
from heapq import nlargest
from typing import Any

from streamnb.config.model import ModelSettings
from streamnb.core.audits import Audits
from streamnb.features import mail
from streamnb.features.extract import text_names
from streamnb.grading import Quality
from streamnb.monitoring.durations import quantile
from streamnb.monitoring.field_drift import DRIFTED
from streamnb.monitoring.lookalikes import lookalikes
from streamnb.monitoring.monitor import Monitor, Sample
from streamnb.monitoring.rolling import spread
from streamnb.monitoring.watched import OTHER, Facts, Watched
from streamnb.packing import Field
from streamnb.runtime.access import Access

_SMOOTHING = 5  # samples
_CLASSES = 8
_WEIGHTS = 10
_FIELDS = 6
_FAULT_SECONDS = 60


def model_names(monitor: Monitor) -> frozenset[str]:
    """With those that have no lesson yet, but events that could become their first."""
    return monitor.names | monitor.verdicts.queued_models


def busiest(monitor: Monitor, access: Access) -> str:
    """Of the reader's models. Without any, one that it could make."""
    names, models = sorted(filter(access.covers, model_names(monitor))), dict(monitor.models)
    answered = {name: sum(dict(watched.predictions).values()) for name, watched in models.items()}
    answered.pop(OTHER, None)
    unmade = "default" if access.covers("default") else access.models[0].removesuffix("*")
    return max(names, key=lambda name: answered.get(name, 0), default=unmade)


def is_watched(monitor: Monitor, model: str) -> bool:
    return model != OTHER and model in monitor.models


def live(monitor: Monitor, model: str, facts: Facts | None = None) -> dict[str, Any]:
    """`facts` are for a model that is not watched."""
    published, settings = monitor.published, monitor.settings
    return {
        "now": time.time(),
        "heartbeat": published.time,
        "not_ready": monitor.health.not_ready,
        "kafka": settings.kafka.brokers is not None,
        "traffic": _traffic(list(monitor.samples)),
        "events": sum(dict(monitor.events).values()),
        "dead_letters": dict(monitor.dead_letters),
        "log_lag": monitor.health.log_lag,
        "waiting_labels": published.waiting_labels,
        "unmatched_labels": published.unmatched_labels,
        "models_edition": str(hash(model_names(monitor))),
        "model": _model(monitor, model, facts),
        "lists_unsure": settings.monitoring.unsure_events > 0,
        "keeps_subjects": settings.monitoring.keeps_content,
        "sorts_mail": bool(settings.imap.each()),
        "state": str(settings.state.absolute()),
    }


def _traffic(samples: list[Sample]) -> list[dict[str, float | None]]:
    points = []
    for at, last in enumerate(samples[1:], 1):
        first = samples[max(at - _SMOOTHING, 0)]
        seconds = max(last.time - first.time, 1)
        latency = [
            after - before for before, after in zip(first.latency, last.latency, strict=True)
        ]
        points.append(
            {
                "time": last.time,
                "rate": (last.events - first.events) / seconds,
                "rejected": last.rejected - first.rejected,
                "p50": quantile(latency, 0.5),
                "p99": quantile(latency, 0.99),
                "lag": last.lag,
            }
        )
    return points


def _model(monitor: Monitor, name: str, facts: Facts | None) -> dict[str, Any]:
    watched = monitor.models.get(name) if is_watched(monitor, name) else monitor.further.get(name)
    watched = watched or Watched(monitor.settings.monitoring)
    facts = facts or watched.facts or Facts()
    quality = watched.window.quality()
    predicted: Counter[str] = Counter()
    statuses: Counter[str] = Counter()
    for (label, status), count in dict(watched.predictions).items():
        statuses[status] += count
        if label in facts.lessons:
            predicted[label] += count
    classes = sorted(facts.lessons, key=facts.lessons.__getitem__, reverse=True)
    return {
        "name": name,
        "watched": is_watched(monitor, name) or not facts.version,
        "why_no_suspects": facts.why_no_suspects,
        "version": facts.version,
        "bytes": facts.size,
        "lessons": sum(facts.lessons.values()),
        "classes": classes,
        "former_classes": _former_classes(monitor, name),
        "lookalikes": " ".join(lookalikes([], classes)[:_FIELDS]),
        **_reads(facts.fields),
        "statuses": statuses,
        "needed_nobody": _needed_nobody(monitor, name),
        "precision": facts.precision or _unmeasured(monitor.settings.of_model(name)),
        "has_labels": watched.has_labels,
        "rolling": _rolling(quality) if quality.count else None,
        "curve": list(watched.curve),
        "drifts": [change._asdict() for change in list(watched.drifts)],
        "mix": _mix(predicted, Counter(facts.lessons)),
        "weights": nlargest(_WEIGHTS, facts.weights.items(), key=lambda item: abs(item[1])),
        "input": _input(watched),
        "challenger": facts.challenger,
    }


def _former_classes(monitor: Monitor, name: str) -> list[tuple[float, str]]:
    """A change to a parent's classes reaches its layers."""
    family = name, monitor.settings.of_model(name).parent
    return [(when, label) for when, model, label in list(monitor.former_classes) if model in family]


def _needed_nobody(monitor: Monitor, name: str) -> float | None:
    """With the verdicts of its layers, which on a mail server are nearly all."""
    everyone = dict(monitor.further) | dict(monitor.models)
    family = [w for model, w in everyone.items() if model != OTHER and name in (model, w.parent)]
    shares = [(w.window.needed_nobody(), sum(dict(w.predictions).values())) for w in family]
    weighted = [(share, verdicts) for share, verdicts in shares if share is not None and verdicts]
    total = sum(verdicts for _, verdicts in weighted)
    return sum(share * verdicts for share, verdicts in weighted) / total if total else None


def _unmeasured(settings: ModelSettings) -> dict[str, Any] | None:
    """Of a model without a lesson."""
    if not (settings.precision or settings.audit):
        return None
    return Audits().describe(settings.precision, settings.audit)


def _input(watched: Watched) -> dict[str, Any]:
    inputs = watched.inputs
    # While the input is broken, the faults of the last minute in which it had any are present.
    times = [last for _, last in dict(inputs.faults).values()]
    lately = max(times) - _FAULT_SECONDS if times and inputs.is_broken() else math.inf
    faults: list[dict[str, Any]] = [
        {"fault": fault, "field": field, "count": count, "time": last, "recent": last > lately}
        for (fault, field), (count, last) in dict(inputs.faults).items()
    ]
    return {
        "faults": nlargest(
            _FIELDS, faults, key=lambda own: (own["recent"], own["count"], own["field"])
        ),
        "drift": nlargest(_FIELDS, inputs.drift().items(), key=lambda item: item[1]),
        "drifted": DRIFTED,
        "spread": spread(list(watched.scores)),
        "is_broken": inputs.is_broken(),
    }


def _reads(fields: list[Field]) -> dict[str, Any]:
    """The form of event that the model has learned from, and the names of its texts."""
    names = text_names(fields)
    if not fields or set(mail.HEADER_FIELDS) <= set(names):
        return {"reads": "mail", "texts": ["text"]}
    return {"reads": "text" if names else "json", "texts": names[:_FIELDS] or ["text"]}


def _rolling(quality: Quality) -> dict[str, Any]:
    labelled, predicted = quality.labelled(), quality.predicted()
    seen = [label for label, _ in (labelled + predicted).most_common()]
    classes = sorted(seen[: _CLASSES - (len(seen) > _CLASSES)])
    place = {label: at for at, label in enumerate(classes)}
    size = min(len(seen), _CLASSES)
    cells = [[0] * size for _ in range(size)]
    for (label, guess), count in quality.confusion.items():
        cells[place.get(label, -1)][place.get(guess, -1)] += count
    return {
        "count": quality.count,
        "accuracy": quality.accuracy,
        "log_loss": quality.log_loss,
        "calibration_error": quality.calibration_error,
        "classes": classes,  # `cells` has one more row and column if there are other classes
        "cells": cells,
    }


def _mix(predicted: Counter[str], taught: Counter[str]) -> list[dict[str, Any]]:
    totals = predicted.total() or 1, taught.total() or 1
    shares = {c: (predicted[c] / totals[0], taught[c] / totals[1]) for c in predicted + taught}
    largest = nlargest(_CLASSES, shares, key=lambda label: max(shares[label]))
    return [{"label": c, "predicted": shares[c][0], "taught": shares[c][1]} for c in largest]
