"""The monitor's counts as Prometheus metrics. docs/monitoring.md lists them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from streamnb.events import Outcome
from streamnb.monitoring.monitor import Monitor
from streamnb.monitoring.rolling import spread
from streamnb.monitoring.watched import Facts, Watched

# The format escapes a line feed by itself. A backslash that would read as one of these escapes is
# escaped too, so that two names never share a series.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029]|\\(?=x[0-9a-f]{2})")

# A counter that starts at 0 lets Prometheus see its first increase.
_EVENTS = [
    *product(("unlabelled", "labelled", "label", "forget"), ("answered", "rejected")),
    ("unreadable", "rejected"),
]
_REASONS = ("not_json", "invalid", "too_large", "too_deep", "limit", "unavailable")

_HELP = {
    "events_total": "Inputs, by kind and outcome.",
    "dead_letters_total": "Rejected inputs, by reason.",
    "predictions_total": "Predictions, by class and status.",
    "lessons_total": "Labels and forgets that this worker took, by what they did.",
    "unmatched_labels_total": "Labels and forgets that never found their event.",
    "drifts_total": "Rises of the error rate that ADWIN has found.",
    "skipped_records_total": "Records of a mapped input that hold no event.",
    "input_events_total": "Events whose fields were compared with the model's lessons.",
    "input_faults_total": "Fields that were missing, unknown to the model or of another type.",
    "input_drift": "How far a field of the latest events lies from the lessons, from 0 to 1.",
    "score_spread": "The width of the middle 80% of the latest predictions' log odds.",
    "challenger_labels": "The labels on which a model and its challenger were compared.",
    "challenger_errors": "The errors of each of the two on those labels.",
    "challenger_accuracy_gain": "The challenger's accuracy less the model's.",
    "challenger_p_value": "The chance of so large a difference between two equally good models.",
    "late_labels_total": "Labels that came after their event had been dropped.",
    "audits_total": "Verdicts that this worker marked for audit, and those that were labelled.",
    "audited_labels": "The latest audits, which the audited precision covers.",
    "audited_precision": "The share of the latest audits whose label confirmed the verdict.",
    "audited_precision_bound": "An end of the audited precision's 95% interval.",
    "precision_target": "The share of ok verdicts that must be right.",
    "precision_threshold": "The probability from which a verdict is ok.",
    "precision_kept": "0 while all verdicts are unsure, because the target cannot be kept.",
    "source_trust": "How far a source's labels are believed, from 0 to 1.",
    "source_echoes": "1 for a source that only repeats the model's verdicts.",
    "ready": "1 while the worker can score and learn.",
    "heartbeat_timestamp_seconds": "When the worker was last between two batches.",
    "snapshot_timestamp_seconds": "When this process last took a snapshot, or 0.",
    "checkpoint_timestamp_seconds": "When the newest checkpoint was written, or 0.",
    "queued_requests": "HTTP and spamd requests that wait for the worker.",
    "consumer_lag_events": "Events in this worker's Kafka partitions that it has not read.",
    "log_lag_records": "Records of the lesson log that this worker has not folded.",
    "log_position": "Records of the lesson log that this worker has folded.",
    "waiting_labels": "Labels that wait for their event.",
    "models": "Named models.",
    "model_version": "Changes that have been applied to the model.",
    "model_size_bytes": "The size of the model's statistics.",
    "model_lessons": "Lessons in force.",
    "model_prior": "The prior probability of a class.",
    "rolling_labels": "The labels that the rolling figures cover.",
    "rolling_accuracy": "The share of predictions that their label confirmed.",
    "rolling_log_loss": "The mean of -ln(the probability given to the label).",
    "rolling_calibration_error": "The mean gap between confidence and accuracy.",
    "rolling_precision": "The share of a class's predictions that their label confirmed.",
    "rolling_recall": "The share of a class's labels that had been predicted.",
}

Reading = tuple[str, dict[str, str], float]


def registry_of(monitor: Monitor) -> CollectorRegistry:
    """Once for a monitor."""
    monitor.registry.register(_Metrics(monitor))
    ProcessCollector(namespace="streamnb", registry=monitor.registry)
    return monitor.registry


class _Metrics(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for name, labels, value in _readings(self._monitor):
            if name not in families:
                kind = "counter" if name.endswith("_total") else "gauge"
                family = f"streamnb_{name.removesuffix('_total')}"
                families[name] = Metric(family, _HELP[name], kind)
            printable = {key: _UNPRINTABLE.sub(_escaped, own) for key, own in labels.items()}
            families[name].add_sample(f"streamnb_{name}", printable, value)
        return families.values()


def _escaped(found: re.Match[str]) -> str:
    return "".join(f"\\x{byte:02x}" for byte in found[0].encode())


def _readings(monitor: Monitor) -> Iterator[Reading]:
    health, published = monitor.health, monitor.published
    for (kind, outcome), count in (dict.fromkeys(_EVENTS, 0) | dict(monitor.events)).items():
        yield "events_total", {"kind": kind, "outcome": outcome}, count
    for reason, count in (dict.fromkeys(_REASONS, 0) | dict(monitor.dead_letters)).items():
        yield "dead_letters_total", {"reason": reason}, count
    for (input, reason), count in dict(health.skipped).items():
        yield "skipped_records_total", {"input": input, "reason": reason}, count
    yield "ready", {}, health.not_ready is None
    yield "heartbeat_timestamp_seconds", {}, published.time
    yield "snapshot_timestamp_seconds", {}, published.snapshot_time or 0
    if health.checkpoint_time is not None:
        yield "checkpoint_timestamp_seconds", {}, health.checkpoint_time
    yield "queued_requests", {}, len(monitor.inbox)
    yield "consumer_lag_events", {}, sum(health.consumer_lag.values())
    yield "log_lag_records", {}, health.log_lag
    yield "log_position", {}, published.log_position
    yield "waiting_labels", {}, published.waiting_labels
    yield "unmatched_labels_total", {}, published.unmatched_labels
    yield "models", {}, published.models
    for name, watched in dict(monitor.models).items():
        for metric, labels, value in _of_model(watched):
            yield metric, {"model": name} | labels, value


def _of_model(watched: Watched) -> Iterator[Reading]:
    predictions: Counter[tuple[str, str]] = Counter()
    for (label, status), count in dict(watched.predictions).items():
        predictions[label and watched.classes.of(label), status] += count
    for (label, status), count in predictions.items():
        yield "predictions_total", {"class": label, "status": status}, count
    for outcome, count in (dict.fromkeys(get_args(Outcome), 0) | dict(watched.outcomes)).items():
        yield "lessons_total", {"outcome": outcome}, count
    yield "drifts_total", {}, watched.drift_count
    yield "late_labels_total", {}, watched.late_labels
    for stage, count in dict(watched.audits).items():
        yield "audits_total", {"stage": stage}, count
    yield from _of_quality(watched)
    if facts := watched.facts:
        yield from _of_facts(watched, facts)
        yield from _of_input(watched)


def _of_quality(watched: Watched) -> Iterator[Reading]:
    quality, summed = watched.window.quality(), watched.classes.summed
    yield "rolling_labels", {}, quality.count
    if quality.count:
        yield "rolling_accuracy", {}, quality.accuracy
        yield "rolling_log_loss", {}, quality.log_loss
        yield "rolling_calibration_error", {}, quality.calibration_error
        right = summed({a: n for (a, b), n in quality.confusion.items() if a == b})
        for name, totals in ("precision", quality.predicted()), ("recall", quality.labelled()):
            for label, total in summed(totals).items():
                yield f"rolling_{name}", {"class": label}, right.get(label, 0) / total


def _of_facts(watched: Watched, facts: Facts) -> Iterator[Reading]:
    yield "model_version", {}, facts.version
    yield "model_size_bytes", {}, facts.size
    yield "model_lessons", {}, sum(facts.lessons.values())
    for label, prior in watched.classes.summed(facts.priors).items():
        yield "model_prior", {"class": label}, prior
    for name, source in facts.sources.items():
        yield "source_echoes", {"source": name}, source["finding"] == "echo"
        if source["trust"] is not None:
            yield "source_trust", {"source": name}, source["trust"]
    if facts.precision:
        yield from _of_precision(facts.precision)
    if compared := facts.challenger:
        yield "challenger_labels", {}, compared["labels"]
        for side in "model", "challenger":
            yield "challenger_errors", {"of": side}, compared[f"{side}_errors"]
        yield "challenger_accuracy_gain", {}, compared["difference"]
        yield "challenger_p_value", {}, compared["p_value"]


def _of_precision(precision: dict[str, Any]) -> Iterator[Reading]:
    audited = precision["audited"]
    yield "audited_labels", {}, audited["labels"]
    if audited["labels"]:
        yield "audited_precision", {}, audited["precision"]
        for side in "low", "high":
            yield "audited_precision_bound", {"side": side}, audited[side]
    if precision["target"] is not None:
        yield "precision_target", {}, precision["target"]
        yield "precision_kept", {}, precision["kept"]
    if precision["threshold"] is not None:
        yield "precision_threshold", {}, precision["threshold"]


def _of_input(watched: Watched) -> Iterator[Reading]:
    yield "input_events_total", {}, watched.inputs.events
    for fault, count in dict(watched.inputs.totals).items():
        yield "input_faults_total", {"fault": fault}, count
    largest: dict[str, float] = {}
    for field, drift in watched.inputs.drift().items():
        series = watched.fields.admit(field)
        largest[series] = max(largest.get(series, 0), drift)
    for field, drift in largest.items():
        yield "input_drift", {"field": field}, drift
    if (deviation := spread(list(watched.scores))) is not None:
        yield "score_spread", {}, deviation
