"""How good the latest predictions were, judged by the labels that are in force now."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from streamnb.core.named_model import NamedModel
from streamnb.events import Prediction
from streamnb.grading import Quality, grade
from streamnb.monitoring.field_drift import LEAST_EVENTS
from streamnb.monitoring.selection import Selection
from streamnb.runtime.report import Graded

_LEAST_PROBABILITY = 1e-300


def graded_by_model(all_graded: Iterable[Graded]) -> dict[str, list[Graded]]:
    """A model's first lesson has no grade: nothing was predicted for it."""
    by_model = defaultdict(list)
    for graded in all_graded:
        if graded.probabilities:
            by_model[graded.model].append(graded)
    return by_model


def without_echoes(graded: list[Graded], named: NamedModel | None) -> list[Graded]:
    if named is None or not named.facts.audits.ignored:
        return graded
    return [each for each in graded if not named.facts.echoes.is_named(each.source)]


class Window:
    """The worker's thread changes it. Any thread may ask for its `quality`."""

    def __init__(self, size: int) -> None:
        self._graded: deque[Graded] = deque(maxlen=size)
        self._relabelled: dict[tuple[str, str], str | None] = {}  # by model and id
        self._size, self.edition = size, 0
        self._selection = Selection()
        self._needed_nobody: deque[bool] = deque(maxlen=size)  # for each of the latest verdicts

    def count_verdicts(self, given: Sequence[Prediction], unlabelled: Iterable[Prediction]) -> None:
        latest = given[-self._size :]
        self._needed_nobody.extend(p["status"] == "ok" and "audit" not in p for p in latest)
        self._selection.count(unlabelled)

    def needed_nobody(self) -> float | None:
        """The share of the latest verdicts that were ok, and not marked for audit."""
        latest = list(self._needed_nobody)
        return sum(latest) / len(latest) if latest else None

    def extend(self, graded: Sequence[Graded]) -> None:
        self._graded.extend(graded)
        self.edition += 1

    def relabel(self, labels: dict[tuple[str, str], str | None]) -> None:
        """None takes a prediction out of the figures, until its event has a label again."""
        relabelled = self._relabelled | labels
        if len(relabelled) > 2 * self._size:
            held = {(own.model, own.id) for own in self._graded}
            relabelled = {key: relabelled[key] for key in held & relabelled.keys()}
        self._relabelled = relabelled
        self.edition += 1

    def drop(self, models: set[str], keys: set[tuple[str, str]]) -> None:
        kept = (g for g in self._graded if g.model not in models and (g.model, g.id) not in keys)
        self._graded = deque(kept, maxlen=self._size)
        self._relabelled = {
            key: label
            for key, label in self._relabelled.items()
            if key[0] not in models and key not in keys
        }
        self.edition += 1

    def drop_sources(self, model: str, sources: Container[str]) -> None:
        kept = (g for g in self._graded if g.model != model or g.source not in sources)
        self._graded = deque(kept, maxlen=self._size)
        self.edition += 1

    def rename(self, models: Container[str], old: str, new: str | None) -> None:
        """Without a new name, the predictions of that class and those labelled with it leave."""
        renamed = (_renamed(g, old, new) if g.model in models else g for g in self._graded)
        self._graded = deque(filter(None, renamed), maxlen=self._size)
        self._relabelled = {
            key: new if label == old and key[0] in models else label
            for key, label in self._relabelled.items()
        }
        self.edition += 1

    def quality(self, model: str | None = None) -> Quality:
        """Empty where the labels are no fair sample of the verdicts."""
        quality, total = Quality(), 0.0
        for graded, label, weight in self._weighted(model):
            times = int(total + weight) - int(total)  # whole, without losing the fractions
            quality.add(grade(label, graded.probabilities, graded.predicted), times)
            total += weight
        return quality

    def accuracy(self) -> float | None:
        weighted = self._weighted(None)
        right = sum(weight for graded, label, weight in weighted if graded.predicted == label)
        return right / sum(weight for _, _, weight in weighted) if weighted else None

    def _weighted(self, model: str | None) -> list[tuple[Graded, str, float]]:
        labelled = [pair for pair in self._in_force() if model in (None, pair[0].model)]
        weights = self._selection.weights(labelled)
        return [(*pair, weight) for pair, weight in zip(labelled, weights, strict=True) if weight]

    def _in_force(self) -> list[tuple[Graded, str]]:
        relabelled = self._relabelled.get
        labelled = ((own, relabelled((own.model, own.id), own.label)) for own in list(self._graded))
        return [(own, label) for own, label in labelled if label is not None]


def _renamed(graded: Graded, old: str, new: str | None) -> Graded | None:
    probabilities = dict(graded.probabilities)
    if (probability := probabilities.pop(old, None)) is not None and new is not None:
        probabilities[new] = probabilities.get(new, 0) + probability
    label, predicted = (new if name == old else name for name in (graded.label, graded.predicted))
    if label is None or predicted is None:
        return None
    return replace(graded, label=label, predicted=predicted, probabilities=probabilities)


def spread(scores: Sequence[dict[str, float]]) -> float | None:
    """The width of the middle 80% of the log odds of the class that is most often the likeliest.

    A few outliers would rule a standard deviation.
    """
    scores = [p for p in scores if len(p) > 1]
    if len(scores) < LEAST_EVENTS:
        return None
    [(usual, _)] = Counter(max(p, key=p.__getitem__) for p in scores).most_common(1)

    def log_odds(p: dict[str, float]) -> float:
        against = sum(own for label, own in p.items() if label != usual)  # 1 - p would round to 0
        return math.log(max(p.get(usual, 0), _LEAST_PROBABILITY) / max(against, _LEAST_PROBABILITY))

    low, high = np.quantile(list(map(log_odds, scores)), [0.1, 0.9])
    return float(high - low)
