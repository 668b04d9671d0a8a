"""How good predictions were, by the labels that followed: for metrics, the page and reports."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

_BINS = 10
_LEAST_PROBABILITY = 1e-15  # so that one certain mistake does not make the log loss infinite


class Grade(NamedTuple):
    label: str
    predicted: str  # the prediction's `label`, which costs may have decided
    probability: float | None  # that was given to the label; None if its class was new
    likeliest: str
    confidence: float  # the probability of the likeliest class


class Bin(NamedTuple):
    events: int
    confidence: float
    accuracy: float


def grade(label: str, probabilities: Mapping[str, float], predicted: str | None = None) -> Grade:
    """`probabilities` may not be empty. Without `predicted`, the likeliest class was predicted."""
    likeliest = max(probabilities, key=probabilities.__getitem__)
    confidence = probabilities[likeliest]
    return Grade(label, predicted or likeliest, probabilities.get(label), likeliest, confidence)


class Quality:
    """Sums over grades. Errors go by the predicted class, the rest by the probabilities alone."""

    def __init__(self) -> None:
        self.count = 0  # of the grades. The other sums hold each as many times as it was added.
        self.events = self.right = 0
        self.new_class_events = 0  # they have no probability, so the log loss leaves them out
        self.confusion: Counter[tuple[str, str]] = Counter()  # by label and predicted class
        self._loss = 0.0
        self._events, self._confidences, self._hits = [0] * _BINS, [0.0] * _BINS, [0] * _BINS

    def add(self, grade: Grade, times: int = 1) -> None:
        label, predicted, probability, likeliest, confidence = grade
        self.count += 1
        self.events += times
        self.right += times * (label == predicted)
        self.confusion[label, predicted] += times
        if probability is None:
            self.new_class_events += times
        else:
            self._loss -= times * math.log(max(probability, _LEAST_PROBABILITY))
        place = min(int(confidence * _BINS), _BINS - 1)
        self._events[place] += times
        self._confidences[place] += times * confidence
        self._hits[place] += times * (label == likeliest)

    @property
    def accuracy(self) -> float:
        return self.right / max(self.events, 1)

    @property
    def log_loss(self) -> float:
        return self._loss / max(self.events - self.new_class_events, 1)

    @property
    def calibration_error(self) -> float:
        gaps = (b.events * abs(b.accuracy - b.confidence) for b in self.reliability())
        return sum(gaps) / max(self.events, 1)

    def reliability(self) -> list[Bin]:
        """How often the likeliest class was right, in bins of equal width by its probability."""
        sums = zip(self._events, self._confidences, self._hits, strict=True)
        return [Bin(n, confidence / n, hits / n) for n, confidence, hits in sums if n]

    def labelled(self) -> Counter[str]:
        return self._totals(0)

    def predicted(self) -> Counter[str]:
        return self._totals(1)

    def _totals(self, side: int) -> Counter[str]:
        totals: Counter[str] = Counter()
        for pair, count in self.confusion.items():
            totals[pair[side]] += count
        return totals
