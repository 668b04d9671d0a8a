"""What is kept about one model, or about all those past the limit together."""

from collections import Counter, deque
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from operator import itemgetter
from typing import Any

from streamnb.config.model import ModelSettings
from streamnb.config.monitoring import MonitoringSettings
from streamnb.core.named_model import NamedModel
from streamnb.events import Prediction
from streamnb.monitoring.drift import Change
from streamnb.monitoring.inputs import ModelInputs
from streamnb.monitoring.rolling import Window
from streamnb.packing import Field
from streamnb.runtime.operations.inspecting import precision_of
from streamnb.runtime.operations.sources import Source, foremost_sources
from streamnb.runtime.report import Graded

OTHER = "(other)"
_CURVE_POINTS = 600
_CLASS_AND_STATUS = itemgetter("label", "status")
_SOURCES = 20  # of a model, that have series
_SCORES = 250  # the latest, whose spread is measured


@dataclass(frozen=True)
class Facts:
    """A copy of what the monitor shows of a model, since only the worker's thread may read one."""

    version: int = 0
    size: int = 0
    lessons: dict[str, int] = field(default_factory=dict)
    priors: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    fields: list[Field] = field(default_factory=list)
    challenger: dict[str, Any] | None = None
    why_no_suspects: str | None = None
    precision: dict[str, Any] | None = None  # as `inspect` has it
    sources: dict[str, Source] = field(default_factory=dict)

    @classmethod
    def of(cls, named: NamedModel, settings: ModelSettings) -> "Facts":
        model, summary = named.model, named.model.summary()
        return cls(
            version=named.version,
            size=summary["bytes"],
            lessons=model.class_lessons(),
            priors=summary["priors"],
            weights=summary["weights"],
            fields=list(model.fields),
            challenger=_challenger(named),
            why_no_suspects=model.spec.why_no_suspects(),
            precision=precision_of(named, settings),
            sources=foremost_sources(named, _SOURCES),
        )


def _challenger(named: NamedModel) -> dict[str, Any] | None:
    if named.challenger is None:
        return None
    ours, theirs = (own.spec.model_dump() for own in (named.model, named.challenger.model))
    differing = [(key, ours.get(key), own) for key, own in theirs.items() if own != ours.get(key)]
    ready = named.challenger in named.following
    standing = {"number": named.facts.challengers, "rollback": named.facts.was_promoted}
    return named.facts.comparison.describe() | standing | {"ready": ready, "settings": differing}


class Series:
    """The first names get series of their own. The rest share one."""

    def __init__(self, limit: int) -> None:
        self._names: set[str] = set()
        self._limit = limit

    def admit(self, name: str) -> str:
        if len(self._names) < self._limit:
            self._names.add(name)
        return self.of(name)

    def drop(self, name: str) -> None:
        self._names.discard(name)

    def of(self, name: str) -> str:
        return name if name in self._names else OTHER

    def summed(self, by_name: Mapping[str, float]) -> dict[str, float]:
        summed: dict[str, float] = {}
        for name, value in by_name.items():
            summed[self.of(name)] = summed.get(self.of(name), 0) + value
        return summed


class Watched:
    def __init__(self, settings: MonitoringSettings, parent: str | None = None) -> None:
        self.parent, self.has_labels = parent, False
        self.facts: Facts | None = None
        self.classes, self.fields = Series(settings.classes), Series(settings.fields)
        self.predictions: Counter[tuple[str, str]] = Counter()  # by class and status
        self.scores: deque[dict[str, float]] = deque(maxlen=_SCORES)
        self.outcomes: Counter[str] = Counter()
        self.audits: Counter[str] = Counter(marked=0, labelled=0)
        self.late_labels = 0
        self.inputs, self.window = ModelInputs(), Window(settings.window)
        self.curve: deque[tuple[float, float]] = deque(maxlen=_CURVE_POINTS)  # time, accuracy
        self.drifts: deque[Change] = deque(maxlen=50)
        self.drift_count = 0
        self._largest = settings.classes
        self._read: object = None
        self._on_curve = 0

    def read(self, named: NamedModel, settings: ModelSettings) -> None:
        learners = id(named.model), id(named.challenger), len(named.following)
        state = named.version, named.facts.audits.edition, len(named.sources), learners
        if state != self._read:
            self._read, facts = state, Facts.of(named, settings)
            for label in nlargest(self._largest, facts.lessons, key=facts.lessons.__getitem__):
                self.classes.admit(label)
            self.facts = facts
            if echoes := set(named.facts.echoes.named()):  # their earlier labels leave too
                self.window.drop_sources(named.name, echoes)

    def count(self, predictions: Sequence[Prediction], unlabelled: Sequence[Prediction]) -> None:
        """`unlabelled` are those of them whose events came without a label."""
        self.window.count_verdicts(predictions, unlabelled)
        self.audits["marked"] += sum(["audit" in prediction for prediction in predictions])
        for (label, status), count in Counter(map(_CLASS_AND_STATUS, predictions)).items():
            series = self.classes.admit(label) if label else ""
            # The page shows all of a model's classes, but those of many models have no bound.
            self.predictions[label if label and self.facts else series, status] += count

    def grade(self, graded: Sequence[Graded]) -> None:
        self.window.extend(graded)
        self.has_labels |= bool(graded)
        self.audits["labelled"] += sum([each.audit for each in graded])

    def rename(self, models: Container[str], old: str, new: str | None) -> None:
        """Its predictions go to the new class. Without one they count among the other classes."""
        self.window.rename(models, old, new)
        self.classes.drop(old)
        self._read = None
        for label, status in [key for key in self.predictions if key[0] == old]:
            self.predictions[new or OTHER, status] += self.predictions.pop((label, status))

    def keep_scores(self, predictions: Sequence[Prediction]) -> None:
        self.scores.extend([latest["probabilities"] for latest in predictions[-_SCORES:]])

    def extend_curve(self, now: float) -> None:
        """Only while labels come, so that the curve of a quiet model reaches far back."""
        if self._on_curve != self.window.edition:
            self._on_curve = self.window.edition
            if (accuracy := self.window.accuracy()) is not None:
                self.curve.append((now, accuracy))
