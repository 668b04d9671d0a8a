"""What a lesson's tokens add to a classic model, and how that is subtracted again."""

import math

import numpy as np

from streamnb.jit import Ints, Words, inner, kernel, signed
from streamnb.models import counts
from streamnb.models.classic.statistics import BERNOULLI, Scratch, Statistics
from streamnb.models.counts import NOTE, add, gather, most_cells
from streamnb.models.fields import KIND, SLOT, START, STOP, holds_tokens
from streamnb.models.keys import key_of

_COUNT_BITS = 44  # a level: class, count


def with_room(s: Statistics, tokens: int, fields: int) -> Statistics:
    """Grown so that `has_room` holds."""
    levels, classes = s.levels, len(s.lessons)
    if s.variant == BERNOULLI and (needed := levels[0, 0] + 2 * tokens + 1) > len(levels):
        levels = np.concatenate([levels, np.zeros((needed * 5 // 4 - len(levels), 2), np.int64)])
    return s._replace(
        counts=counts.with_room(s.counts, tokens, most_cells(s.counts, tokens, classes)),
        totals=counts.with_room(s.totals, fields, most_cells(s.totals, fields, classes)),
        levels=levels,
    )


@inner
def has_room(s: Statistics, tokens: int, fields: int) -> bool:
    classes = len(s.lessons)
    return (
        (s.variant != BERNOULLI or s.levels[0, 0] + 2 * tokens < len(s.levels))
        and counts.has_room(s.counts, tokens, most_cells(s.counts, tokens, classes))
        and counts.has_room(s.totals, fields, most_cells(s.totals, fields, classes))
    )


@inner
def _shift_level(levels: Ints, label: int, count: int, step: int) -> None:
    """Change the number of tokens that have this count in this class.

    Row 0 of `levels` holds the number of rows in use, and the others (class and count, tokens) in
    order. There are few different counts, so a sum over them is cheaper than one over the words.
    """
    used, level = levels[0, 0], label << _COUNT_BITS | count
    low, high = 1, used + 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if levels[middle, 0] < level else (low, middle)
    if low > used or levels[low, 0] != level:
        for at in range(used, low - 1, -1):
            levels[at + 1, 0], levels[at + 1, 1] = levels[at, 0], levels[at, 1]
        levels[low, 0], levels[low, 1] = level, 0
        levels[0, 0] += 1
    levels[low, 1] += step


@kernel
def sum_absent(s: Statistics, label: int) -> None:
    """absent = the sum of log((n - c + a) / (n + a)) over the words. Drops the empty levels."""
    levels, lessons, total, kept = s.levels, s.lessons[label], 0.0, 0
    for at in range(1, levels[0, 0] + 1):
        level, tokens = levels[at, 0], levels[at, 1]
        if tokens != 0:
            kept += 1
            levels[kept, 0], levels[kept, 1] = level, tokens
        if level >> _COUNT_BITS == label:
            without = max(lessons - (level & ((1 << _COUNT_BITS) - 1)), 0)
            total += tokens * math.log((without + s.alpha) / (lessons + s.alpha))
    levels[0, 0], s.absent[label] = kept, total


@kernel
def count(s: Statistics, slot: int, key: int, label: int, amount: int, by_class: Ints) -> None:
    """Count one token, and keep up its field's vocabulary and the Bernoulli levels."""
    before = gather(s.counts, key, by_class)
    if by_class[label] + amount < 0:
        return
    if before == 0 or before + amount == 0:
        # Two fields may share a hashed token. It stays in the vocabulary of the first.
        note = signed(NOTE)
        owner = add(s.counts, key, note, signed(0)) or add(s.counts, key, note, slot + 1)
        s.vocabulary[max(owner, 1) - 1] += 1 if before == 0 else -1
    now = add(s.counts, key, label, amount)
    if s.variant == BERNOULLI and key < s.spaces.words:
        if now != amount:
            _shift_level(s.levels, label, now - amount, signed(-1))
        if now != 0:
            _shift_level(s.levels, label, now, signed(1))


@kernel
def count_all(s: Statistics, rows: Ints, label: int, sign: int, by_class: Ints) -> None:
    """Add or subtract rows of (key, count). Each key must be in a field's vocabulary already."""
    for row in range(len(rows)):
        count(s, signed(0), rows[row, 0], label, sign * rows[row, 1], by_class)


@kernel
def update(
    s: Statistics, features: Words, fields: Ints, label: int, sign: int, scratch: Scratch
) -> None:
    """Add a lesson's tokens, or with `sign` -1 subtract them."""
    for field in fields:
        if holds_tokens(field):
            add(s.totals, field[SLOT], label, sign * (field[STOP] - field[START]))
            for token in features[field[START] : field[STOP]]:
                key = key_of(signed(token), field[KIND], s.spaces)
                count(s, field[SLOT], key, label, sign, scratch.counts)
    if s.variant == BERNOULLI:
        sum_absent(s, label)
