"""Evidence from numbers, and their short time scales.

A field's moments decay only when a lesson holds the field, and are read as they would be by now.
So a lesson costs what it holds, and not what the model does.
"""

import math

from streamnb.jit import Floats, Ints, inner, kernel
from streamnb.models.adaptive.statistics import CLOCK, DECAY, SCALES, Statistics
from streamnb.models.counts import cell_of, find, size_of
from streamnb.models.moments import MEAN, SQUARES, WEIGHT, pooled
from streamnb.models.numbers import Numbers

_FAINTEST = 1e-30  # a weight decays no further, so a class that is long gone keeps its last mean


@inner
def _left(weight: float, scale: int, steps: int) -> float:
    if scale == 0 or steps <= 0 or weight <= _FAINTEST:
        return 1.0
    return float(max(DECAY[scale] ** float(steps), _FAINTEST / weight))


@kernel
def catch_up(s: Statistics, slot: int) -> None:
    """Let a number's moments decay up to the clock. Version 1 rounds after every step."""
    steps, s.clocks[slot] = s.history[CLOCK] - s.clocks[slot], s.history[CLOCK]
    entry = find(s.numbers.places, slot) if steps > 0 else 0
    for at in range(size_of(entry)):
        place = cell_of(s.numbers.places.cells, entry, at)[1]
        for scale in range(1, SCALES if place > 0 else 0):
            own = s.numbers.moments[place - 1, scale]
            if s.rules.version > 1 and steps > 1:
                left = _left(own[WEIGHT], scale, steps)
                own[WEIGHT], own[SQUARES] = own[WEIGHT] * left, own[SQUARES] * left
                continue
            for _ in range(steps):
                if own[WEIGHT] <= _FAINTEST:
                    break
                own[WEIGHT], own[SQUARES] = own[WEIGHT] * DECAY[scale], own[SQUARES] * DECAY[scale]


@inner
def add_moments(
    numbers: Numbers, entry: int, scale: int, steps: int, columns: Ints, by_class: Floats
) -> None:
    """Join a field's moments to those in `by_class` (Chan, Golub and LeVeque, 1979).

    `steps` of decay are due. Without `columns`, the classes keep their order.
    """
    for at in range(size_of(entry)):
        label, place = cell_of(numbers.places.cells, entry, at)
        if place > 0:
            own = numbers.moments[place - 1, scale]
            into = by_class[columns[label] if len(columns) else label]
            left = _left(own[WEIGHT], scale, steps)
            weight, mean, squares = own[WEIGHT] * left, own[MEAN], own[SQUARES] * left
            if into[WEIGHT] > 0:
                distance, share = mean - into[MEAN], weight / (weight + into[WEIGHT])
                squares += into[SQUARES] + distance * distance * into[WEIGHT] * share
                weight, mean = weight + into[WEIGHT], into[MEAN] + distance * share
            into[WEIGHT], into[MEAN], into[SQUARES] = weight, mean, squares


@inner
def number_evidence(by_class: Floats, value: float, row: Floats) -> None:
    """The log density of Student's t with 4 degrees of freedom, less its constant:

    -0.5 * log(v) - 2.5 * log(1 + (value - mean)**2 / 4v)

    v is the class's variance, shrunk toward that of all classes with the weight of one lesson.
    """
    mean, variance = pooled(by_class)
    for label in range(len(row)):
        own = by_class[label]
        v = max((own[SQUARES] + variance) / (own[WEIGHT] + 1), 1e-150)
        distance = value - (own[MEAN] if own[WEIGHT] > 0 else mean)
        t = min(1 + distance * distance / (4 * v), 1e40)  # so that one logarithm does for both
        row[label] = -0.5 * math.log(v * t * (t * t) * (t * t))
