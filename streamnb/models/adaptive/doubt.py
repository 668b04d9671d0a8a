"""Labels can be wrong, and a class can have too few lessons. Version 1 knows of neither.

`mislabelled` holds two running sums for each class: of its events that got another label, and of
all its events. `surprise` is the running mean of 1 - p over the last few labels.
"""

import math
from typing import NamedTuple

from streamnb.jit import Floats, Ints, inner, signed
from streamnb.models.adaptive.statistics import Scratch, Statistics
from streamnb.models.evidence import rivals, softmax
from streamnb.models.protocol import CONFIRMED, ENOUGH, GIVEN

WRONG, ALL = range(2)
FIRST_RATE, FIRST_LESSONS = 0.015, 20  # a class starts as if it had had those
LEAST_RATE, MOST_RATE = 0.001, 0.25
MEMORY = 2000  # lessons
SHARPNESS = 1.5
KNOWN_AFTER = 15  # lessons of a class, with which its labels get half the doubt
ALARMING, SURPRISE_STEP = 0.3, 0.17
CONFIRMED_RATE, CONFIRMED_WEIGHT = 0.01, 0.8
TIDY_RATE, LEAST_BELIEF = 0.004, 0.1
SUSPECT_RATE = 0.01  # so that the first wrong labels in a clean stream are found

LOPSIDED, FEW = 3, 200  # times the lessons of all other classes, and fewer than those
SURE = 1.0  # log odds


class Doubt(NamedTuple):
    """The chances of the given label, if the event is of that class, and if it is of another."""

    if_right: float
    if_wrong: float


@inner
def _rate(s: Statistics, label: int) -> float:
    wrong = s.mislabelled[WRONG, label] + FIRST_RATE * FIRST_LESSONS
    return float(
        min(max(wrong / (s.mislabelled[ALL, label] + FIRST_LESSONS), LEAST_RATE), MOST_RATE)
    )


@inner
def _calm(s: Statistics) -> float:
    """Wrong labels come here and there. Many surprises in a row are news, or corrections."""
    alarm = (s.surprise[0] / ALARMING) ** 2
    return float(1 / (1 + alarm * alarm))


@inner
def _blame(s: Statistics, scratch: Scratch, label: int) -> float:
    """Write the chance that each other class is the event's and gives this label. Sum them."""
    blame, others, total = scratch.by_class, rivals(s.lessons), 0.0
    for other in range(len(blame)):
        blame[other] = -math.inf if other == label else scratch.scores[other]
    softmax(blame, s.lessons)
    for other in range(len(blame)):
        blame[other] *= _rate(s, other) / others
        total += blame[other]
    return total


@inner
def chance_right(p: float, doubt: Doubt) -> float:
    """r = pa / q, where q = pa + (1 - p)b is the chance of the label."""
    return p * doubt.if_right / max(p * doubt.if_right + (1 - p) * doubt.if_wrong, 1e-300)


@inner
def doubt_of(
    s: Statistics, scratch: Scratch, label: int, standing: int, p: float
) -> tuple[Doubt, bool]:
    """For a label of probability p, among two classes or more. And whether it is suspect."""
    if standing != GIVEN:
        rate = CONFIRMED_RATE if standing == CONFIRMED else 0.0
        return Doubt(1 - rate, rate), standing == CONFIRMED and p < rate
    rate, blame = _rate(s, label), _blame(s, scratch, label)
    known = s.lessons[label] / (s.lessons[label] + KNOWN_AFTER)
    least = SUSPECT_RATE / rivals(s.lessons)
    is_suspect = chance_right(p, Doubt(1 - rate, known * max(blame, least))) < 0.5
    known *= _calm(s)
    return Doubt(1 - known * rate, known * blame), is_suspect


@inner
def _overall_rate(s: Statistics) -> float:
    wrong = s.mislabelled[WRONG].sum() + FIRST_RATE * FIRST_LESSONS
    return float(wrong / (s.mislabelled[ALL].sum() + FIRST_LESSONS))


@inner
def belief(s: Statistics, p: float, doubt: Doubt, standing: int) -> float:
    """r. A person's label always counts, and fully where hardly any have been wrong."""
    right = chance_right(p, doubt) if doubt.if_wrong > 0 else 1.0
    least = min(max(TIDY_RATE / _overall_rate(s), LEAST_BELIEF), 1.0)
    return CONFIRMED_WEIGHT * right if standing == CONFIRMED else max(right, least)


@inner
def odds_of_label(s: Statistics) -> float:
    """For a corrected event: 20 to 1, and down to 5 where labels are often wrong."""
    return min(max(0.2 / _overall_rate(s), 5.0), 20.0)


@inner
def slopes(p: float, doubt: Doubt, others: int) -> tuple[float, float]:
    """Of -log q in the log odds: the slope r - p, and the curvature (p(1-p)(a-b))**2 / q(1-q).

    Among many classes a very unlikely label is often right, and must go on teaching the combiner
    caution. So here b is divided by the square of the number of other classes.
    """
    a, b = doubt.if_right, doubt.if_wrong / (others * others)
    q, change = p * a + (1 - p) * b, p * (1 - p) * (a - b)
    return chance_right(p, Doubt(a, b)) - p, change * change / max(q * (1 - q), 1e-12)


@inner
def note_label(
    s: Statistics, scratch: Scratch, label: int, p: float, doubt: Doubt, news: float, trust: float
) -> None:
    """Count a person's label as wrong by 1 - r, for the classes that the event may be of.

    The combiner hedges against wrong labels before their rate is known, which would hide them. So
    r is taken at odds that are raised to the power SHARPNESS. `trust` is that in its source.
    """
    sharp = p**SHARPNESS / (p**SHARPNESS + (1 - p) ** SHARPNESS)
    right, total = chance_right(sharp, doubt), _blame(s, scratch, label)
    weight = news * trust * _calm(s)
    for other in range(len(s.lessons)):
        wrong = weight * (1 - right) * scratch.by_class[other] / max(total, 1e-300)
        for row in (WRONG, ALL):
            s.mislabelled[row, other] = s.mislabelled[row, other] * (1 - weight / MEMORY) + wrong
    s.mislabelled[ALL, label] += weight * right
    s.surprise[0] += SURPRISE_STEP * trust * (1 - p - s.surprise[0])


@inner
def discount(taught: Ints, junk: int) -> float:
    """What the score of `junk` loses while it has nearly all lessons: log(n / 3m) * (1 - m / 200).

    n are its lessons, and m those of all other classes, which have seen little of their words.
    """
    others = taught.sum() - taught[junk]
    if not 0 < others < FEW or taught[junk] <= LOPSIDED * others:
        return 0.0
    return float(math.log(taught[junk] / (LOPSIDED * others)) * (1 - others / FEW))


@inner
def lacking(scores: Floats, lessons: Ints, taught: Ints, junk: int) -> int:
    """For a text: the runner-up, if the verdict may be due only to the best class's many lessons.

    A few texts cover little of their class's words, so its other events look like the large class.
    That class must then lead by more than the log of the ratio of their lessons. If it is `junk`,
    no lead will do: the price is a lost message. `taught` are the lessons without a layer's.
    """
    best = second = signed(ENOUGH)
    for label in range(len(lessons)):
        if lessons[label] > 0 and (best < 0 or scores[label] > scores[best]):
            best, second = label, best
        elif lessons[label] > 0 and (second < 0 or scores[label] > scores[second]):
            second = label
    if second < 0 or best >= len(taught):
        return signed(ENOUGH)
    others = taught.sum() - taught[best]
    if others >= FEW or taught[best] <= LOPSIDED * others:
        return signed(ENOUGH)
    is_clear = scores[best] - scores[second] > SURE + math.log(taught[best] / others)
    return signed(ENOUGH) if is_clear and best != junk else second
