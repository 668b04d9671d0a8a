"""What the adaptive model keeps for each class, when classes come, merge or go."""

import numpy as np

from streamnb.jit import Ints
from streamnb.models import counts, numbers
from streamnb.models.adaptive import copies, shelf
from streamnb.models.adaptive.statistics import LAST, RUN, Statistics
from streamnb.models.evidence import move_column

ARRAYS = "class_weights", "class_tokens", "class_counts", "mislabelled", "overlaps"
_FEW = 8  # classes without lessons, which are not worth a pass over the counts


def fitted(s: Statistics) -> Statistics:
    """The shelf and the sources, with a column for each class."""
    classes = len(s.lessons)
    return s._replace(
        shelf=s.shelf._replace(by_class=shelf.padded(s.shelf.by_class, 1, classes)),
        sources=s.sources._replace(ruled_out=shelf.padded(s.sources.ruled_out, 1, classes)),
    )


def moved(s: Statistics, label: int, heir: int | None) -> Statistics:
    """See `Base._move_class`."""
    for name in ARRAYS:
        move_column(getattr(s, name), label, heir)
    shelf.move_class(s.shelf, label, heir)
    s.pinned[:, s.pinned[copies.LABEL] == label] = 0
    return s._replace(
        counts=counts.move_class(s.counts, len(s.lessons), label, heir),
        copies=counts.move_class(s.copies, len(s.lessons), label, heir),
    )


def worth_keeping(lessons: Ints) -> list[int] | None:
    """The classes to keep, once so many have no lessons left that they slow every event down.

    The first is always kept, because the combiner's bias is for it.
    """
    in_force = int(np.count_nonzero(lessons))
    if len(lessons) - in_force <= max(_FEW, in_force // 2):
        return None
    return [0, *(np.flatnonzero(lessons[1:]) + 1).tolist()]


def only(s: Statistics, kept: list[int], widths: list[int]) -> Statistics:
    """With these classes alone. The others must have no lessons."""
    indexes = np.full(len(s.lessons), -1)
    indexes[kept] = range(len(kept))
    on_shelf = s.shelf.lessons[shelf.LABEL, : s.shelf.used[0]]
    shelf.remove(s.shelf, np.flatnonzero(indexes[on_shelf] < 0))
    s.pinned[:, indexes[s.pinned[copies.LABEL]] < 0] = 0
    for labels in s.shelf.lessons[shelf.LABEL], s.pinned[copies.LABEL]:
        labels[:] = indexes[labels]
    s.history[LAST], s.history[RUN] = 0, 0
    return s._replace(
        **{name: getattr(s, name).take(kept, axis=-1) for name in ("lessons", *ARRAYS)},
        counts=counts.renumbered(s.counts, kept),
        copies=counts.renumbered(s.copies, kept),
        numbers=numbers.renumbered(s.numbers, widths, kept),
        shelf=s.shelf._replace(by_class=s.shelf.by_class.take(kept, axis=1)),
        sources=s.sources._replace(ruled_out=s.sources.ruled_out.take(kept, axis=1)),
    )
