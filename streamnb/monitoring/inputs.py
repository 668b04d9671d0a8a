"""Broken input, seen without labels: fields that are missing, unknown, retyped or drifting.

The work for a batch is done once for each distinct header. Drift is worked out when it is read.
"""

import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from itertools import compress

from streamnb.config.settings import Settings
from streamnb.core.fold import Fold
from streamnb.core.ledger import Ledger
from streamnb.core.named_model import NamedModel
from streamnb.features import mail
from streamnb.monitoring.field_drift import DRIFTED, LEAST_EVENTS, Baseline, is_sent
from streamnb.packing import fields_of, header_of
from streamnb.runtime.report import Report

FAULTS = {"missing": "missing", "unknown": "unknown to the model", "wrong_type": "of another type"}
_RUNS, _RUN, _AMONG = 10, 40, 10_000  # the sample of lessons, and the latest that it is drawn from
_LEAST_LESSONS = 20
_REREAD_SECONDS = 60
_EVENTS = 250  # the latest, whose drift is measured
_LARGEST = 64 * 1024  # the bytes of an event that may be in a sample
_STANDARD_ERRORS = 5
_BROKEN = 0.05  # faults for each event, as in the alert
_MENDED = 50  # events in a row without a fault
_HEADERS, _NAMED_FAULTS, _LISTED = 256, 200, 8  # bounds

Fault = tuple[str, str]  # what is wrong, and the name of the field
Columns = tuple[NamedModel, list[bytes], list[str | None]]  # features and labels


class Lessons:
    """A sample of a model's lessons."""

    def __init__(self, named: NamedModel) -> None:
        self.time, self.version = time.monotonic(), named.version
        sample = _sample(named.ledger)
        self.count, headers = len(sample), _headers(sample)
        self.fields = {field for header in headers for field in fields_of(header)}
        self.having = _having(headers)
        if _are_of_mail(self.having):
            del self.having[mail.HIDDEN]  # spam has it, and so it comes and goes with the spam
        self._small = [features for features in sample if len(features) <= _LARGEST]

    def is_stale(self, version: int) -> bool:
        due = version >= 4 * self.version or time.monotonic() - self.time > _REREAD_SECONDS
        return version != self.version and (due or self.count < LEAST_EVENTS)

    @cached_property
    def baseline(self) -> Baseline | None:
        return Baseline(self._small) if len(self._small) >= LEAST_EVENTS else None


class ModelInputs:
    """The worker's thread calls `observe`. Any thread may read."""

    def __init__(self) -> None:
        self.totals = dict.fromkeys(FAULTS, 0)
        self.faults: dict[Fault, tuple[int, float]] = {}  # how often, and when last
        self.events = self.unlabelled = 0
        self._recent_faults = 0.0  # they fade as events come
        self._sound = 0  # events since the last fault
        self._lessons: Lessons | None = None
        self._latest: deque[bytes] = deque(maxlen=_EVENTS)
        self._optional: set[str] = set()  # some lesson has lacked them
        self._known: set[str] = set()
        self._model = (0, 0)  # which model `_known` was read from, and with how many fields
        self._judged: dict[bytes, list[Fault]] = {}  # by header
        self._unchecked: Counter[bytes] = Counter()  # for optional fields that have gone
        self._drift: tuple[object, dict[str, float]] = (None, {})

    def observe(self, named: NamedModel, features: list[bytes], labels: list[str | None]) -> None:
        if (lessons := self._read(named)).count < _LEAST_LESSONS:
            return
        headers = _headers(features)
        self._recent_faults *= math.exp(-len(features) / _EVENTS)
        self.events += len(features)
        self.unlabelled += labels.count(None)
        self._latest.extend([own for own in features[-_EVENTS:] if len(own) <= _LARGEST])
        self._sound += len(features)
        if any(map(self._faults_of, headers)):
            for header in _headers(list(compress(features, labels))):
                self._allow({name for fault, name in self._faults_of(header) if fault == "missing"})
            for header, count in headers.items():
                for fault in self._faults_of(header):
                    self._count(fault, count)
            faulty = (self._faults_of(header_of(last)) for last in reversed(features))
            self._sound = next((n for n, faults in enumerate(faulty) if faults), self._sound)
        if self._sound >= _MENDED:
            self._recent_faults = 0
        if self._optional:
            self._unchecked.update(headers)
            if self._unchecked.total() >= LEAST_EVENTS:
                self._check_optional(lessons)

    def drift(self) -> dict[str, float]:
        """Of each field of the lessons. Empty until there are enough lessons and events."""
        lessons, latest = self._lessons, list(self._latest)
        if not (lessons and len(latest) >= LEAST_EVENTS and lessons.baseline):
            return {}
        if self._drift[0] != (asked := (lessons, latest)):
            self._drift = asked, lessons.baseline.drift(latest)
        return self._drift[1]

    def is_broken(self) -> bool:
        """Drift is no fault: a clock drifts, and so do prices."""
        return self._recent_faults > _BROKEN * _EVENTS

    def _read(self, named: NamedModel) -> Lessons:
        if self._lessons is None or self._lessons.is_stale(named.version):
            self._lessons = lessons = Lessons(named)
            self._optional &= lessons.having.keys()
            if lessons.count >= _LEAST_LESSONS:
                self._allow({name for name, n in lessons.having.items() if n < lessons.count})
            self._judged.clear()
        if (state := (id(named.model), len(named.model.fields))) != self._model:
            self._model, self._known = state, {field.name for field in named.model.fields}
            if _are_of_mail(self._known):  # no sender chooses the fields of a message
                self._known.update(mail.FIELDS)
            self._judged.clear()
        return self._lessons

    def _allow(self, names: set[str]) -> None:
        if names:
            self._optional |= names
            self._judged.clear()

    def _faults_of(self, header: bytes) -> list[Fault]:
        if (faults := self._judged.get(header)) is None:
            assert self._lessons
            lessons, faults = self._lessons, []
            fields = list(filter(is_sent, fields_of(header)))
            for field in fields:
                if field.name not in self._known:
                    faults.append(("unknown", field.name))
                elif field.name in lessons.having and field not in lessons.fields:
                    faults.append(("wrong_type", field.name))
            absent = lessons.having.keys() - self._optional - {field.name for field in fields}
            faults += [("missing", name) for name in sorted(absent)]
            if len(self._judged) >= _HEADERS:
                self._judged.clear()
            self._judged[header] = faults
        return faults

    def _check_optional(self, lessons: Lessons) -> None:
        """Count the shortfall of one that comes half as often as in the lessons, beyond chance."""
        events, having = self._unchecked.total(), _having(self._unchecked)
        self._unchecked.clear()
        for name in self._optional:
            usual, now = lessons.having[name] / lessons.count, having[name] / events
            both = (lessons.having[name] + having[name]) / (lessons.count + events)
            error = math.sqrt(both * (1 - both) * (1 / lessons.count + 1 / events))
            if now < usual / 2 and usual - now > _STANDARD_ERRORS * error:
                self._count(("missing", name), round((usual - now) * events))
                self._sound = 0

    def _count(self, fault: Fault, count: int) -> None:
        self.totals[fault[0]] += count
        self._recent_faults += count
        before, _ = self.faults.pop(fault, (0, 0))
        self.faults[fault] = before + count, time.time()
        if len(self.faults) > _NAMED_FAULTS:
            del self.faults[next(iter(self.faults))]


def _are_of_mail(names: Container[str]) -> bool:
    return all(name in names for name in mail.HEADER_FIELDS)


def _headers(features: Sequence[bytes]) -> dict[bytes, int]:
    """Most events have the header of the first, and comparing is cheaper than cutting it out."""
    if not features:
        return {}
    first = header_of(features[0])
    others = [header_of(own) for own in features if not own.startswith(first)]
    return {**(Counter(others) if others else {}), first: len(features) - len(others)}


def _having(headers: dict[bytes, int]) -> Counter[str]:
    """How many of the events have each field."""
    having: Counter[str] = Counter()
    for header, count in headers.items():
        for name in {field.name for field in fields_of(header) if is_sent(field)}:
            having[name] += count
    return having


def _sample(ledger: Ledger) -> list[bytes]:
    """Runs of lessons from all over the latest, since the ledger is read a segment at a time."""
    first = max([ledger.head - _AMONG, *ledger.facts.starts[:1], 0])
    stops = range(ledger.head, first, -max((ledger.head - first) // _RUNS, _RUN))[:_RUNS]
    return list(ledger.lessons_at(range(max(stop - _RUN, first), stop) for stop in stops))


def by_model(report: Report, fold: Fold, settings: Settings) -> Iterator[Columns]:
    """The events that have content. Those of a layer count as its parent's."""
    models, features, labels = report.models, report.features, report.labels
    owners = {name: settings.of_model(name).parent or name for name in set(models)}
    names = set(owners.values())
    rows: dict[str, list[int]] = defaultdict(list)
    for row in compress(range(len(models)), features) if len(names) > 1 else ():
        rows[owners[models[row]]].append(row)
    for name in names & fold.models.keys():
        if len(names) > 1:
            own = [features[at] for at in rows[name]], [labels[at] for at in rows[name]]
        else:
            own = list(filter(None, features)), list(compress(labels, features))
        if own[0]:
            yield fold.models[name], *own


class Inputs:
    """For a command that ends: it watches the first models that it meets, and sums up."""

    def __init__(self, fold: Fold, settings: Settings) -> None:
        self._fold, self._settings = fold, settings
        self._models: dict[str, ModelInputs] = {}

    def observe(self, report: Report) -> None:
        for named, features, labels in by_model(report, self._fold, self._settings):
            if named.name not in self._models:
                if len(self._models) >= self._settings.monitoring.models:
                    continue
                self._models[named.name] = ModelInputs()
            self._models[named.name].observe(named, features, labels)

    def summary(self, pending: int) -> list[str]:
        """Events that all have labels by now are the lessons, and cannot drift from them."""
        lack_labels = pending >= min(LEAST_EVENTS, self._settings.limits.pending_events)
        return [
            f"model {name!r}: fields that {what}: {_listed(fields)}"
            for name, inputs in self._models.items()
            for what, fields in _findings(inputs, lack_labels).items()
            if fields
        ]


def _findings(inputs: ModelInputs, lack_labels: bool) -> dict[str, list[str]]:
    faults = sorted(inputs.faults.items(), key=lambda item: (-item[1][0], item[0]))
    findings = {
        f"were {words}": [
            f"{name!r} ({count:,} event{'s' * (count > 1)})"
            for (own, name), (count, _) in faults
            if own == fault
        ]
        for fault, words in FAULTS.items()
    }
    drift = inputs.drift() if lack_labels and inputs.unlabelled >= LEAST_EVENTS else {}
    findings["have drifted from the lessons (0 to 1)"] = [
        f"{name!r} ({drift[name]:.2f})"
        for name in sorted(drift, key=drift.__getitem__, reverse=True)
        if drift[name] > DRIFTED and not any((fault, name) in inputs.faults for fault in FAULTS)
    ]
    return findings


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more
