"""The lessons that did most for a verdict.

It reads all that came before it: an index from words to lessons would cost every lesson.
"""

import heapq
from typing import Any

import numpy as np

from streamnb.core.entries import Entry
from streamnb.core.named_model import NamedModel
from streamnb.runtime.operations.common import Slices, lesson_of
from streamnb.runtime.worker import Worker

_LESSONS = 10


def strongest(
    worker: Worker,
    teachers: list[tuple[NamedModel, int | None]],
    features: bytes,
    classes: tuple[str, str],
    id: str,
) -> Slices:
    """Of the lessons that were in force at the verdict's version, and still are."""
    best: list[tuple[float, tuple[str, int], dict[str, Any], bytes]] = []
    for named, before in teachers:
        before = named.version + 1 if before is None else before
        head, parent = named.ledger.head, worker.fold.under(named)
        for segment, packed in named.ledger.segments(before):
            held = segment.contributions.get(named.learner.number) or [b""] * len(segment)
            shares = named.model.shares(features, classes, (packed, segment.labels, held), parent)
            least = best[0][0] if len(best) == _LESSONS else 0.0
            for row in np.flatnonzero(shares > least).tolist():
                if (entry := segment.entry(row)).id != id and _given_at(entry) < before:
                    rank = float(shares[row]), (named.name, -entry.place)
                    found = (*rank, lesson_of(named, entry), bytes(packed[row]))
                    (heapq.heappush if len(best) < _LESSONS else heapq.heappushpop)(best, found)
            yield min(segment.places[-1] / head, 1)
    return sorted(best, reverse=True)


def _given_at(entry: Entry) -> int:
    """The version at which its label came into force."""
    same = 1
    while same < len(entry.votes) and entry.votes[-1 - same].label == entry.label:
        same += 1
    return max(entry.votes[-same].version, entry.version)  # it may have waited for its event
