"""How good predictions were: a function of true labels and probabilities, and nothing else."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from streamnb.evaluation.thresholds import Scores, Threshold
from streamnb.grading import Quality, grade

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class ClassFigures(TypedDict):
    events: int
    precision: float | None  # None for a class that was never predicted
    recall: float | None


class Figures(TypedDict):
    """docs/evaluate.md defines each. A figure that the data leaves undefined is None."""

    events: int
    errors: int
    accuracy: float
    new_class_events: int
    log_loss: float | None
    calibration_error: float | None
    one_minus_roca_percent: float | None
    classes: dict[str, ClassFigures]
    confusion: dict[str, dict[str, int]]  # by true class, then by predicted class
    thresholds: list[Threshold]
    sorted: bool


def figures(labels: Iterable[str], probabilities: Iterable[Mapping[str, float]]) -> Figures:
    """The figures of any classifier, from what it said before it saw each label.

    >>> figures(["a", "b"], [{"a": 0.9, "b": 0.1}, {"a": 0.6, "b": 0.4}])["accuracy"]
    0.5
    """
    grades = Grades()
    for label, given in zip(labels, probabilities, strict=True):
        grades.add(label, given)
    return grades.figures()


class Grades:
    """What the figures need of each prediction: 30 bytes, however many classes there are."""

    def __init__(self) -> None:
        self.quality, self.scores = Quality(), Scores()
        self._numbers: dict[str, int] = {}
        self._truths, self._right = array("i"), bytearray()
        self._confidences, self._likeliest_right = array("d"), bytearray()  # where it guessed
        self._of_first, self._of_second = array("d"), array("d")  # for the two-class ROC

    def __len__(self) -> int:
        return len(self._truths)

    def add(
        self, label: str, probabilities: Mapping[str, float], predicted: str | None = None
    ) -> None:
        """`probabilities` holds the classes that the model knew, so at first it is empty.

        `predicted` is the prediction's label, which under costs need not be the likeliest class.
        """
        numbers = self._numbers
        self._truths.append(numbers.setdefault(label, len(numbers)))
        pair, right = [0.5, 0.5], False
        if probabilities:
            self.quality.add(graded := grade(label, probabilities, predicted))
            self.scores.add(label, probabilities)
            numbers.setdefault(graded.predicted, len(numbers))
            self._confidences.append(graded.confidence)
            self._likeliest_right.append(graded.likeliest == label)
            pair, right = [0.0, 0.0], graded.predicted == label
            if len(probabilities) == 1:  # the rest goes to the class that is still to come
                pair = [1 - graded.confidence] * 2
            if len(probabilities) <= 2:
                for name, probability in probabilities.items():
                    if (number := numbers.setdefault(name, len(numbers))) < 2:
                        pair[number] = probability
        self._right.append(right)
        self._of_first.append(pair[0])
        self._of_second.append(pair[1])

    def right(self) -> Flags:
        return np.array(self._right, dtype=bool)

    def figures(self) -> Figures:
        quality, truths = self.quality, Counter(self._truths)
        order = sorted(self._numbers, key=lambda name: (-truths[self._numbers[name]], name))
        sizes, guesses = {name: truths[self._numbers[name]] for name in order}, quality.predicted()
        confusion: dict[str, dict[str, int]] = {name: {} for name in order if sizes[name]}
        for (truth, guess), count in quality.confusion.most_common():
            confusion[truth][guess] = count
        known = quality.count - quality.new_class_events
        curve = self.roc() if self.positive_class() else None
        return {
            "events": len(self),
            "errors": len(self) - quality.right,
            "accuracy": quality.right / len(self),
            "new_class_events": len(self) - known,
            "log_loss": quality.log_loss if known else None,
            "calibration_error": quality.calibration_error if quality.count else None,
            "one_minus_roca_percent": curve and 100 * float(np.trapezoid(1 - curve[1], curve[0])),
            "classes": {
                n: {
                    "events": size,
                    "precision": quality.confusion[n, n] / guesses[n] if guesses[n] else None,
                    "recall": quality.confusion[n, n] / size if size else None,
                }
                for n, size in sizes.items()
            },
            "confusion": confusion,
            "thresholds": self.scores.thresholds(sizes),
            "sorted": self._is_sorted(),
        }

    def _is_sorted(self) -> bool:
        """Whether the class changes far less often than it would in a random order."""
        sizes = np.bincount(self._truths)
        changes, shares = np.count_nonzero(np.diff(self._truths)), sizes[sizes > 0] / len(self)
        by_chance = len(self) * (1 - shares @ shares)
        if changes < 3 * len(shares):  # each class lies in a few blocks at most
            return bool(0 < changes < by_chance / 4)
        # With strays among the blocks. A rare class that comes in bursts looks the same.
        return bool(changes < by_chance / 20 and shares.max() < 0.9)

    def positive_class(self) -> str | None:
        """Of exactly two classes the later in the alphabet, as spam is to ham and 1 to 0."""
        return max(self._numbers) if len(self._numbers) == 2 else None

    def roc(self) -> tuple[Floats, Floats] | None:
        """False and true positive rates as the threshold falls, unless one side has no events.

        With other than two classes, a positive is a right guess and its score the confidence.
        """
        if (positive := self.positive_class()) is None:
            scores = np.asarray(self._confidences)
            positives = np.array(self._likeliest_right, dtype=bool)
        else:
            number = self._numbers[positive]
            scores = np.asarray((self._of_first, self._of_second)[number])
            positives = np.equal(self._truths, number)
        if positives.all() or not positives.any():
            return None
        order = np.argsort(-scores)
        ends = np.append(np.diff(scores[order]) != 0, True)  # equal scores pass a threshold as one
        false, true = (np.append(0, np.cumsum(x[order])[ends]) for x in (~positives, positives))
        return false / false[-1], true / true[-1]
