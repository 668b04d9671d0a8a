"""Telling the user that `silence_means` waits far longer than people take to label.

The latest lessons are then all of the class that people report. So whatever marks an event as
recent, such as its month, speaks for that class, and every new event has that mark.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterable

from streamnb.runtime.pending import Pending
from streamnb.runtime.ports import PendingEvents

logger = logging.getLogger(__name__)

_LABELS = 50  # of a model, that are judged together
_EARLY, _NEARLY_ALL = 0.5, 0.9  # a share of the wait, and of those labels


class LongWait:
    def __init__(self) -> None:
        self._labels: Counter[str] = Counter()  # by model, as are the early ones among them
        self._early: Counter[str] = Counter()
        self._has_warned = False

    def note(self, labelled: Iterable[Pending], pending: PendingEvents) -> None:
        """Of events that have just got their label."""
        for event in labelled:
            if event.is_assumed and not self._has_warned:
                self._labels[event.model] += 1
                self._early[event.model] += _share_waited(event, pending) < _EARLY
                if self._labels[event.model] == _LABELS:
                    self._judge(event.model)

    def _judge(self, model: str) -> None:
        if self._early.pop(model) >= _NEARLY_ALL * self._labels.pop(model):
            self._has_warned = True
            logger.warning(
                "model %r: nearly all labels come within half of the wait for silence_means. So "
                "its latest lessons are all reports, and it may take new events for such. Shorten "
                "confirm_after_events or confirm_after_seconds to the time that a label usually "
                "takes: a later label still beats silence.",
                model,
                extra={"model": model},
            )


def _share_waited(event: Pending, pending: PendingEvents) -> float:
    shares = []
    if event.due_place is not None:
        shares.append((pending.head(event.window) - event.place) / (event.due_place - event.place))
    if event.due_time is not None:
        shares.append((time.time() - event.time) / max(event.due_time - event.time, 1e-6))
    return max(shares)
