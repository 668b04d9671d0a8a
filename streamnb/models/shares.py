"""From a verdict to the lessons behind it.

A token's evidence for a class is split among the class's lessons that hold the token, by their
weights. That of a number or vector goes to the lessons of the class that it favours, by nearness.
Each of the nearest lessons also gets its vote.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import Floats, Ints, Words, inner, kernel, signed
from streamnb.models import counts
from streamnb.models.counts import Counts, add, cell_of, find
from streamnb.models.evidence import LABEL, VALUE_PAIRS, Events, events_of, span_of, words_of
from streamnb.models.explanation import FOR_FIRST, Weighed
from streamnb.models.fields import (
    COLUMNS,
    KIND,
    SLOT,
    START,
    STOP,
    WIDTH,
    field_count,
    holds_numbers,
    locate,
    located,
    number_of,
)
from streamnb.models.keys import REACH, Spaces, key_of, list_keys, pair_values
from streamnb.models.moments import pooled
from streamnb.models.numbers import Numbers, read_moments
from streamnb.models.protocol import Taught
from streamnb.packing import TEXT

_VALUE, _VARIANCE = range(2)
_SIEVE = 2**15 - 1


class _Worth(NamedTuple):
    """What a lesson of the first or second class adds to the log odds, by what it holds."""

    rows: Counts  # by key: its row in `by_key` + 1
    sieve: NDArray[np.bool_]  # by a key's last bits: whether it may have one. Most keys have none.
    by_key: Floats  # (keys, 2)
    by_slot: Floats  # (slots of numbers, 2), if it equals the event there
    starts: Ints  # (slots of numbers) in `values`, or -1
    values: Floats  # (the event's numbers, 2): _VALUE, _VARIANCE
    paired: bool


class Shares:
    def __init__(
        self, weighed: Weighed, features: bytes, classes: tuple[str, str], statistics: Any
    ) -> None:
        s, words = statistics, words_of(features)
        self._directory, self._spaces = s.directory, s.spaces
        self._sides: dict[str | None, int] = {label: side for side, label in enumerate(classes)}
        if not self._sides.keys() <= set(weighed.classes):
            self._sides = {}
            return
        first, second = map(weighed.classes.index, classes)
        leads, fields = weighed.leads(first, second), located(s.directory, words)
        self._votes = np.zeros((0, 2))  # rows of a lesson's WHEN, and what it adds
        signs = {first: 1, second: -1}
        if voters := [n for n in weighed.neighbours if n.column in signs and not n.is_inherited]:
            self._votes = np.array([(n.when, signs[n.column] * n.score) for n in voters])
        most, slots = len(words) + len(weighed.pairs), np.count_nonzero(s.directory[:, WIDTH])
        self._worth = worth = _Worth(
            rows=counts.with_room(counts.empty_counts(), 3 * most, 2 * most),
            sieve=np.zeros(_SIEVE + 1, np.bool_),
            by_key=np.zeros((most, 2)),
            by_slot=np.zeros((slots, 2)),
            starts=np.full(slots, -1),
            values=np.zeros((len(words), 2)),
            paired=len(weighed.pairs) > 0,
        )
        for owner, lead in leads.items():
            if owner == VALUE_PAIRS:
                traced = weighed.trace(owner, weighed.pairs, (first, second))
                _note_tokens(worth, s.spaces, weighed.pairs, TEXT, traced)
            elif owner >= 0 and not (field := fields[owner])[WIDTH]:
                tokens = words[field[START] : field[STOP]]
                traced = weighed.trace(owner, tokens, (first, second))
                _note_tokens(worth, s.spaces, tokens, int(field[KIND]), traced)
            elif owner >= 0 and field[SLOT] >= 0:
                favoured = weighed.lessons[second if lead < 0 else first]
                worth.by_slot[field[SLOT], int(lead < 0)] = lead / max(favoured, 1)
                _note_numbers(worth, s.numbers, words, field, np.zeros((len(s.lessons), 3)))

    def of(self, lessons: Taught, weights: Floats, clocks: Ints) -> Floats:
        features, labels, held = lessons
        shares, sides = np.zeros(len(features)), self._sides
        if not sides:
            return shares
        worth = self._worth
        asked = range(len(labels)) if worth.by_slot.any() else np.flatnonzero(weights).tolist()
        if rows := [row for row in asked if labels[row] in sides and held[row]]:
            own = [features[row] for row in rows]
            events = events_of(own, [sides[labels[row]] for row in rows], 1)
            most = max(map(len, own)) // 4
            fields, keys = (
                np.empty((most, COLUMNS), np.int64),
                np.empty((REACH + 1) * most, np.int64),
            )
            scratch = fields, keys, np.empty(REACH * most, np.uint32)
            _add_up(worth, self._directory, self._spaces, events, weights[rows], scratch)
            shares[rows] = events.probabilities[:, 0]
        for when, score in self._votes.tolist():
            shares[clocks == when] += score
        return shares


@kernel
def _note_tokens(worth: _Worth, spaces: Spaces, tokens: Words, kind: int, traced: Floats) -> None:
    zero = signed(0)
    for at in range(len(tokens)):
        key, new = key_of(signed(tokens[at]), kind, spaces), worth.rows.used[counts.KEYS] + 1
        row = (add(worth.rows, key, zero, zero) or add(worth.rows, key, zero, new)) - 1
        worth.sieve[key & _SIEVE] = True
        for side in range(2):
            worth.by_key[row, side] += traced[at, FOR_FIRST + side]


@kernel
def _note_numbers(
    worth: _Worth, numbers: Numbers, features: Words, field: Ints, by_class: Floats
) -> None:
    worth.starts[field[SLOT]], entry = field[START], find(numbers.places, field[SLOT])
    for at in range(field[WIDTH]):
        read_moments(numbers, entry, at, by_class)
        worth.values[field[START] + at, _VALUE] = number_of(features, field, at)
        worth.values[field[START] + at, _VARIANCE] = max(pooled(by_class)[1], 1e-150)


@inner
def _nearness(values: Floats, features: Words, field: Ints) -> float:
    """exp(-the mean of (x - y)**2 / variance)."""
    total = 0.0
    for at in range(field[WIDTH]):
        total += (number_of(features, field, at) - values[at, _VALUE]) ** 2 / values[at, _VARIANCE]
    return math.exp(-total / field[WIDTH])


@kernel
def _add_up(
    worth: _Worth,
    directory: Ints,
    spaces: Spaces,
    lessons: Events,
    weights: Floats,
    scratch: tuple[Ints, Ints, Words],
) -> None:
    """Write each lesson's share in place of its probabilities. Its label is 0 or 1."""
    all_fields, keys, pairs = scratch
    for lesson in range(len(weights)):
        features, side = lessons.words[span_of(lessons, lesson)], lessons.given[LABEL, lesson]
        fields, share = all_fields[: field_count(features)], 0.0
        locate(directory, features, fields)
        if weights[lesson] > 0:
            made = pair_values(features, fields, fields, keys, pairs) if worth.paired else 0
            kept = 0
            for key in keys[: list_keys(features, fields, pairs[:made], spaces, keys)]:
                keys[kept], kept = key, kept + worth.sieve[key & _SIEVE]
            for at in range(kept):
                entry = find(worth.rows, keys[at])
                if entry != 0:
                    share += worth.by_key[cell_of(worth.rows.cells, entry, signed(0))[1] - 1, side]
            share *= weights[lesson]
        for field in fields:
            if holds_numbers(field) and worth.starts[field[SLOT]] >= 0:
                near = _nearness(worth.values[worth.starts[field[SLOT]] :], features, field)
                share += worth.by_slot[field[SLOT], side] * near
        lessons.probabilities[lesson, 0] = share
