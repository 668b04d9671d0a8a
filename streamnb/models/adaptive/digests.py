"""The arrays that go into an adaptive model's digest. Stored models must keep theirs for ever."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import Floats
from streamnb.models import counts
from streamnb.models.adaptive.shelf import PLACE, Shelf
from streamnb.models.adaptive.statistics import SCALES, Statistics
from streamnb.models.adaptive.values import catch_up
from streamnb.models.digest import checksum


def arrays_of(s: Statistics, classes: list[str]) -> Iterator[NDArray[Any]]:
    """The sources show only by what they did to the rest, so their names make no difference."""
    yield from (s.history, s.class_weights, s.class_counts)
    if s.rules.version == 1:
        yield from _dense_moments(s)
    else:
        yield from (s.numbers.moments[: s.numbers.used[0]], s.clocks, s.mislabelled, s.surprise)
        yield from (s.overlaps, np.array([checksum(s.copies, classes)], np.uint64))
    yield from (s.weights, s.covariance)
    if s.rules.version > 2:
        yield from map(np.ascontiguousarray, (s.pinned, *_in_use(s.shelf)))


def _in_use(shelf: Shelf) -> Iterator[NDArray[Any]]:
    used = shelf.used[0]
    yield from (shelf.lessons[:PLACE, :used], shelf.by_class, shelf.columns, shelf.spaces)
    yield from (shelf.values[:, :used], shelf.codes[:, :used], shelf.lengths[:, :used])


def _dense_moments(s: Statistics) -> Iterator[Floats]:
    """As version 1 was first kept, and so hashed: by slot, with spare slots at the end."""
    slots = 0
    while slots < len(s.clocks):
        slots = (slots + 1) * 5 // 4
    places = np.zeros(len(s.lessons), np.int64)
    for slot in range(slots):
        dense = np.zeros((SCALES, len(s.lessons), 3))
        if counts.gather(s.numbers.places, slot, places):
            catch_up(s, slot)
            dense[:, places > 0] = s.numbers.moments[places[places > 0] - 1].swapaxes(0, 1)
        yield dense
