"""What the kinds' kernels share: a batch of events, and the steps from scores to probabilities."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import Floats, Ints, Words, inner

SCORE_ONLY = -1  # in place of a class
# The owners of evidence that is of no one field.
PRIOR, ABSENT_WORDS, VALUE_PAIRS, CORRECTED, ALIKE, NEAREST, TEMPERED = range(-1, -8, -1)
END, LABEL, STANDING, SOURCE, PLACE = range(5)
NO_PLACE = -1
SUPPORT, LACKING = range(2)
CONTRIBUTION_WORDS = 2


class Events(NamedTuple):
    words: Words  # the features of all events
    given: Ints  # (5, events): END in bytes, LABEL, STANDING, the key of the SOURCE or 0, PLACE
    probabilities: Floats  # (events, K)
    found: Ints  # (2, events): SUPPORT, LACKING
    contributions: Ints  # (events, CONTRIBUTION_WORDS)


def events_of(
    features: Sequence[bytes | memoryview],
    labels: list[int],
    classes: int,
    standings: Sequence[int] | None = None,
    sources: Sequence[int] | None = None,
    places: Sequence[int] | None = None,
) -> Events:
    count = len(labels)
    given = np.zeros((5, count), np.int64)
    given[END], given[LABEL] = list(accumulate(map(len, features))), labels
    given[PLACE] = places or NO_PLACE
    if standings:
        given[STANDING] = standings
    if sources:
        given[SOURCE] = sources
    return Events(
        words_of(*features),
        given,
        np.empty((count, classes)),
        np.empty((2, count), np.int64),
        np.zeros((count, CONTRIBUTION_WORDS), np.int64),
    )


def words_of(*features: bytes | memoryview) -> Words:
    """Writable, or the kernels would be compiled once more for words that are not."""
    return np.frombuffer(bytearray().join(features), np.uint32)


def move_column(by_class: NDArray[Any], label: int, heir: int | None) -> None:
    """Add what a class has along the last axis to the heir's, or drop it."""
    if heir is not None:
        by_class[..., heir] += by_class[..., label]
    by_class[..., label] = 0


@inner
def span_of(events: Events, event: int) -> slice:
    """Of its words."""
    start = events.given[END, event - 1] if event else 0
    return slice(start // 4, events.given[END, event] // 4)


@inner
def support(lessons: Ints) -> int:
    """The lessons of the second largest class."""
    first = second = 0
    for count in lessons:
        first, second = max(first, count), max(second, min(first, count))
    return second


@inner
def rivals(lessons: Ints) -> int:
    """The classes in force but one, and at least 1."""
    classes = 0
    for count in lessons:
        classes += count > 0
    return max(classes - 1, 1)


@inner
def relative_to_best(values: Floats, lessons: Ints, floor: float) -> None:
    """v = max(v - the best v of a class in force, floor)."""
    best = -np.inf
    for label in range(len(values)):
        if lessons[label] > 0:
            best = max(best, values[label])
    for label in range(len(values)):
        values[label] = max(values[label] - best, floor) if lessons[label] > 0 else 0.0


@inner
def softmax(values: Floats, lessons: Ints) -> None:
    """v = exp(v) / sum(exp(v)) over the classes in force, and 0 for the others."""
    relative_to_best(values, lessons, -np.inf)
    total = 0.0
    for label in range(len(values)):
        values[label] = np.exp(values[label]) if lessons[label] > 0 else 0.0
        total += values[label]
    for label in range(len(values)):
        values[label] /= max(total, 1.0)
