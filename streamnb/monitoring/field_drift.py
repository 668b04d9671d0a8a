"""How far each field of some events lies from that field in a model's lessons.

Every value becomes one number, by a scale made from half of the lessons. The drift is the
Kolmogorov-Smirnov distance between the other half and the events, less what chance alone gives.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.log.spec import is_meaning
from streamnb.packing import CATEGORY, NUMBER, TEXT, VECTOR, Field, fields_of, header_of, values_of
from streamnb.readings import DERIVED, IDENTITY

LEAST_EVENTS = 50  # and as many lessons
DRIFTED = 0.25  # as in the alert
_TOKENS = 100  # of a text
_OWNER_BITS = 24  # that number the texts
_CHANCE = 0.87  # the mean of Kolmogorov's distribution

Scale = Callable[[list[Any]], Sequence[float]]


def is_sent(field: Field) -> bool:
    """Not one of those that are derived from a text."""
    if is_meaning(field) or field == IDENTITY:
        return False
    return field.kind != TEXT or not field.name.endswith(DERIVED)


class Baseline:
    def __init__(self, lessons: Sequence[bytes]) -> None:
        lessons = random.Random(0).sample(lessons, len(lessons))  # a stream may have a period
        held_out = _columns(lessons[1::2])
        self._scales = {f: _scale(f, values) for f, values in _columns(lessons[::2]).items()}
        self._usual = {
            field: _ordered(scale(held_out[field]), len(lessons) // 2)
            for field, scale in self._scales.items()
        }

    def drift(self, events: Sequence[bytes]) -> dict[str, float]:
        """By the field's name, from 0 to 1."""
        columns, drift = _columns(events), dict[str, float]()
        for field, usual in self._usual.items():
            now = _ordered(self._scales[field](columns[field]), len(events))
            drift[field.name] = max(drift.get(field.name, 0), _distance(usual, now))
        return drift


def _columns(events: Sequence[bytes]) -> defaultdict[Field, list[Any]]:
    rows, columns = defaultdict(list), defaultdict[Field, list[Any]](list)
    for features in events:
        rows[header_of(features)].append(values_of(features))
    for header, own in rows.items():
        for field, values in zip(fields_of(header), zip(*own, strict=True), strict=True):
            if is_sent(field):
                columns[field] += values
    return columns


def _scale(field: Field, seen: list[Any]) -> Scale:
    """A number is itself, and a category its rank by frequency. A vector is its distance from the
    mean, and a text or a set of tags its share of new tokens."""
    if field.kind == NUMBER:
        return list
    if field.kind == CATEGORY:
        ranks = {value: rank for rank, (value, _) in enumerate(Counter(seen).most_common())}
        return lambda values: [ranks.get(value, len(ranks)) for value in values]
    if field.kind == VECTOR:
        mean = np.mean([vector for vector in seen if len(vector) == len(seen[-1])], axis=0)
        return lambda values: [
            float(np.linalg.norm(v - mean)) for v in values if len(v) == len(mean)
        ]
    return partial(_novelty, np.sort(np.concatenate([tokens[:_TOKENS] for tokens in seen])))


def _novelty(known: NDArray[Any], lists: list[NDArray[Any]]) -> list[float]:
    """For each list, the share of its distinct tokens that are not known. -1 if it has none."""
    if not lists:
        return []
    starts = [tokens[:_TOKENS] for tokens in lists]
    owners = np.repeat(np.arange(len(starts)), list(map(len, starts)))
    pairs = np.sort(np.concatenate(starts).astype(np.int64) << _OWNER_BITS | owners)
    tokens, owners = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], 1 << _OWNER_BITS)
    distinct = np.bincount(owners, minlength=len(starts))
    is_new = np.append(known, -1)[known.searchsorted(tokens)] != tokens
    new = np.bincount(owners[is_new], minlength=len(starts))
    return list(np.where(distinct, new / np.maximum(distinct, 1), -1).tolist())


def _ordered(values: Sequence[float], count: int) -> NDArray[Any]:
    """An event without the field ranks below every value."""
    return np.concatenate([np.full(count - len(values), -np.inf), np.sort(values)])


def _distance(a: NDArray[Any], b: NDArray[Any]) -> float:
    points = np.concatenate([a, b])
    below_a, below_b = (np.searchsorted(own, points, "right") / len(own) for own in (a, b))
    chance = _CHANCE * math.sqrt(1 / len(a) + 1 / len(b))
    return max(float(np.abs(below_a - below_b).max()) - chance, 0) / (1 - chance)
