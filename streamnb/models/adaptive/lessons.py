"""What a lesson adds to the adaptive model, and how that is subtracted again."""

import math
from typing import NamedTuple

from streamnb.jit import Floats, Ints, Words, inner, kernel, signed
from streamnb.models.adaptive import copies, likeness
from streamnb.models.adaptive.statistics import (
    CLOCK,
    DECAY,
    PAIRS,
    RUN,
    SCALES,
    UNIT,
    Scratch,
    Statistics,
)
from streamnb.models.adaptive.values import catch_up
from streamnb.models.counts import add_to_each
from streamnb.models.evidence import rivals, softmax
from streamnb.models.fields import KIND, SLOT, has_text, holds_numbers, number_of
from streamnb.models.keys import list_keys, pair_values
from streamnb.models.moments import MEAN, SQUARES, WEIGHT, welford
from streamnb.models.numbers import row_of
from streamnb.models.protocol import CORROBORATED
from streamnb.packing import NUMBER

# A contribution: the clock after the lesson, or 0 if it did not move the clock; and its weight.
# From version 3 on, only a lesson of a distrusted source does not. It adds nothing but its tokens.
WHEN, AMOUNT = range(2)
SUSPECT, CORRECTS = 1 << 32, 1 << 33  # added to the weight
OVERLAP_SHIFT, _MOST_OVERLAP = 34, 2.0**29 - 1  # above those: its part of T in likeness.py
_LEAST_WEIGHT = 0.03  # lighter lessons are most lessons, and would only fill the table
_CORROBORATED = 2.0  # times the usual weight


class Lesson(NamedTuple):
    label: int
    column: int  # of its class in the scratch
    standing: int
    source: int  # its key
    place: int
    fingerprint: int  # see copies.py
    is_text: bool
    corrects: bool  # it goes against the verdict
    junk: int  # see `verdict.junk_in`


@inner
def _surprise(scratch: Scratch, column: int, temperature: float) -> float:
    """1 - p, for p the class's probability under softmax(scores / temperature)."""
    p = scratch.by_class
    for other in range(len(p)):
        p[other] = scratch.scores[other] / temperature
    softmax(p, scratch.lessons)
    return float(1 - p[column])


@inner
def weight_of(s: Statistics, scratch: Scratch, lesson: Lesson, belief: float) -> int:
    """min(the surprise at `temperature` + softer / R, 1 - lighter / R) * belief, for R rivals."""
    others = rivals(s.lessons)
    surprise = _surprise(scratch, lesson.column, s.rules.temperature + s.rules.softer / others)
    if not surprise > _LEAST_WEIGHT:
        return signed(0)
    if lesson.standing == CORROBORATED:
        return int(UNIT * surprise * _CORROBORATED)
    return int(UNIT * min(surprise, 1 - s.rules.lighter / others) * belief)


@inner
def layer_weight(s: Statistics, scratch: Scratch, label: int, column: int) -> int:
    """(the surprise at temperature 3 - 0.2) / 0.8: what the parent knows well leaves no count.

    It takes the likeness out of the scores, so that later lessons still sharpen what is shared.
    """
    scratch.scores[column] -= likeness.boost(s, label, scratch.overlaps[column])
    weight = (_surprise(scratch, column, 3.0) - 0.2) / 0.8
    return int(UNIT * weight) if weight > _LEAST_WEIGHT else 0


@inner
def add_overlap(s: Statistics, label: int, overlap: float, weight: int) -> int:
    """Add to T in likeness.py. Returns what to add to AMOUNT."""
    part = int(min(overlap * weight / UNIT, _MOST_OVERLAP))
    s.overlaps[label] += part
    return part << OVERLAP_SHIFT


@inner
def sorted_weight(s: Statistics, label: int) -> int:
    """While the lessons come sorted by class, a class's n-th weighs the first's / sqrt(n)."""
    return int(UNIT * s.rules.first_weight / math.sqrt(s.lessons[label] + 1))


@inner
def count_tokens(
    s: Statistics, scratch: Scratch, features: Words, fields: Ints, label: int, weight: int
) -> bool:
    """Add the weight to each token's count. False, with nothing added, if the table is full."""
    keys, pairs = scratch.keys, scratch.pairs[: scratch.used[PAIRS]]
    count = list_keys(features, fields, pairs, s.spaces, keys) if weight != 0 else 0
    if not add_to_each(s.counts, keys[:count], label, weight):
        return False
    s.class_weights[label] = max(s.class_weights[label] + weight, 0)
    s.class_tokens[label] = max(s.class_tokens[label] + weight * count, 0)
    return True


@inner
def _short_row(s: Statistics, field: Ints, label: int) -> int:
    """The row of a number's moments, decayed up to the clock. Or -1, for other fields."""
    if field[KIND] != NUMBER or not holds_numbers(field):
        return signed(-1)
    catch_up(s, field[SLOT])
    return row_of(s.numbers.places, field[SLOT], label)


@inner
def add_to_scales(s: Statistics, features: Words, fields: Ints, label: int) -> int:
    """Add a lesson to the priors, and to the short time scales of its numbers. Returns WHEN."""
    s.class_counts[0, label] += 1
    # People label texts a folder at a time, so there a run of one class is one piece of news.
    if s.rules.version < 3 and has_text(fields) and s.history[RUN] > 1:
        return signed(0)
    s.history[CLOCK] += 1
    if not s.rules.recency:
        return signed(s.history[CLOCK])
    for scale in range(1, SCALES):
        for other in range(len(s.lessons)):
            s.class_counts[scale, other] *= DECAY[scale]
        s.class_counts[scale, label] += 1
    for field in fields:
        row = _short_row(s, field, label)
        if row >= 0:
            for scale in range(1, SCALES):
                welford(s.numbers.moments[row, scale], number_of(features, field, signed(0)), 1.0)
    return signed(s.history[CLOCK])


@kernel
def unlearn(
    s: Statistics,
    scratch: Scratch,
    features: Words,
    fields: Ints,
    label: int,
    when: int,
    amount: int,
) -> None:
    """Subtract what is left of a lesson. The moments for ever have been put right before."""
    scratch.used[PAIRS] = pair_values(features, fields, fields, scratch.keys, scratch.pairs)
    count_tokens(s, scratch, features, fields, label, -(amount % SUSPECT))
    s.overlaps[label] = max(s.overlaps[label] - (amount >> OVERLAP_SHIFT), 0)
    fingerprint = copies.fingerprint(features)
    copies.unpin(s.pinned, fingerprint)
    if amount & CORRECTS:
        copies.count(s.copies, fingerprint, label, signed(-1))
    if s.rules.version > 2 and when == 0:
        return
    s.class_counts[0, label] = max(s.class_counts[0, label] - 1, 0.0)
    for scale in range(1, len(s.class_counts) if 0 < when <= s.history[CLOCK] else 0):
        left = DECAY[scale] ** float(s.history[CLOCK] - when)
        s.class_counts[scale, label] = max(s.class_counts[scale, label] - left, 0.0)
        for field in fields:
            row = _short_row(s, field, label)
            if row >= 0:
                by_scale = s.numbers.moments[row]
                _take_out(by_scale[scale], by_scale[0], number_of(features, field, signed(0)), left)


@inner
def _take_out(own: Floats, for_ever: Floats, value: float, left: float) -> None:
    """Welford's update backwards. Where that cancels, start again from the moments for ever."""
    weight, squares = own[WEIGHT], own[SQUARES]
    welford(own, value, -left)
    if not (own[WEIGHT] > 1e-6 * weight and own[SQUARES] > 1e-6 * squares and for_ever[WEIGHT] > 0):
        own[WEIGHT] = min(max(own[WEIGHT], 0.0), for_ever[WEIGHT])
        own[MEAN] = for_ever[MEAN]
        own[SQUARES] = for_ever[SQUARES] * own[WEIGHT] / max(for_ever[WEIGHT], 1.0)
