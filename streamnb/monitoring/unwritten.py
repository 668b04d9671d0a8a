"""What is still to be written to the history, and the rows that it becomes.

`add` runs for every event on the worker's thread, so it does as little as it can. `take` is for
one other thread at a time.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from operator import itemgetter
from typing import Any, TypeVar, cast

from streamnb.config.listeners import SENT_PREFIX
from streamnb.config.settings import Settings
from streamnb.core.ports import Key
from streamnb.events import Event, Prediction
from streamnb.monitoring.excerpts import Beginning, beginning, excerpt
from streamnb.runtime.past import About, PastVerdict, Word
from streamnb.runtime.report import Report
from streamnb.store.history import Lesson

QUEUED = 1000  # for review, of all models
_CLASSES = 3
_MARKS = {"audit", "unfamiliar", "rule"}
_NO_ABOUT = About()

# The number, time, prediction and source; whether the event came with a label; and its beginning.
# A plain tuple, because one is made for every event.
Fresh = tuple[int, float, Prediction, str, bool, Beginning | None]
Numbered = TypeVar("Numbered", bound=tuple[Any, ...])
WantWords = Callable[[int, Event, bytes, Prediction], None]


@dataclass
class Rows:
    scored: list[PastVerdict] = field(default_factory=list)
    labelled: list[PastVerdict] = field(default_factory=list)  # of events that brought their label
    lessons: list[Lesson] = field(default_factory=list)
    late: list[Key] = field(default_factory=list)  # labelled by id
    words: list[tuple[int, list[Word]]] = field(default_factory=list)
    beginnings: dict[Key, Beginning] = field(default_factory=dict)  # of those for review


class Unwritten:
    """Without content to keep, the oldest are dropped when the writer falls behind."""

    def __init__(self, settings: Settings) -> None:
        self._settings, monitoring = settings, settings.monitoring
        self._keeps_content = monitoring.keeps_content
        self._fresh: deque[Fresh] = deque(
            maxlen=None if self._keeps_content else monitoring.history
        )
        self._for_review: deque[Fresh] = deque(maxlen=None if self._keeps_content else QUEUED)
        # Each follows the verdict of its number.
        self._late: deque[tuple[int, Key]] = deque()
        self._words: deque[tuple[int, list[Word]]] = deque()
        self.number, self.added_at = 0, 0.0  # of the last verdict, and the time of the last batch

    def __len__(self) -> int:
        return len(self._fresh) + len(self._for_review) + len(self._late) + len(self._words)

    def add(self, report: Report, want_words: WantWords | None) -> None:
        now, number, reviews = time.time(), self.number, self._settings.monitoring.unsure_events
        for event, answer, features in zip(
            report.events, report.answers, report.features, strict=True
        ):
            if not isinstance(answer, dict):
                continue
            number += 1
            if "meta" in answer:  # it may be large
                answer = cast(Prediction, {**answer, "meta": None})
            has_label = event.label is not None
            is_open = not has_label and "known_label" not in answer
            if reviews and is_open and (answer["status"] != "ok" or "audit" in answer):
                self._for_review.append(
                    (number, now, answer, event.source, False, beginning(event))
                )
            else:
                content = beginning(event) if want_words else None
                self._fresh.append((number, now, answer, event.source, has_label, content))
            if want_words and is_open:
                self.number = number
                want_words(number, event, features, answer)
        self.number, self.added_at = number, now
        if want_words:
            self._late.extend([(number, (graded.model, graded.id)) for graded in report.graded])

    def add_words(self, number: int, words: list[Word]) -> None:
        self._words.append((number, words))

    def take(self, most: int) -> Rows:
        """The oldest, and about so many of each kind at most."""
        queues = self._for_review, self._fresh
        ends = (queue[most - 1][0] for queue in queues if len(queue) > most)
        last = min(ends, default=self.number)
        for_review, fresh = (_drained(queue, last) for queue in queues)
        rows = Rows(words=_drained(self._words, last))
        rows.late = [key for _, key in _drained(self._late, last)]
        parent_of = cache(lambda model: self._settings.of_model(model).parent)
        queued = {number for number, *_ in for_review}
        for number, when, prediction, source, has_label, content in for_review + fresh:
            model, id = prediction["model"], prediction["id"]
            if model.startswith(SENT_PREFIX):  # an address book gives no verdicts
                continue
            queue = None
            if number in queued and content is not None:
                queue = "audit" if "audit" in prediction else "unsure"
                rows.beginnings[model, id] = content
            label, status = prediction["label"], prediction["status"]
            verdict = PastVerdict(
                *(number, when, model, parent_of(model), id, prediction["version"], label, status),
                _likeliest(prediction["probabilities"], label),
                {mark: prediction.get(mark) for mark in _MARKS & prediction.keys()},
                source if has_label or source != "default" else None,
                queue,
                excerpt(content).about if content and self._keeps_content else _NO_ABOUT,
            )
            (rows.labelled if has_label else rows.scored).append(verdict)
            if has_label and any(verdict.about) and "conflict" not in prediction:
                rows.lessons.append(Lesson(model, verdict.parent, id, source, verdict.about))
        return rows


def _likeliest(probabilities: dict[str, float], label: str | None) -> list[tuple[str, float]]:
    """A few, and among them the label, which costs or a rule may have chosen."""
    if len(probabilities) <= _CLASSES:
        return list(probabilities.items())
    classes = sorted(probabilities.items(), key=itemgetter(1), reverse=True)[:_CLASSES]
    if label is not None and label in probabilities and label not in dict(classes):
        classes[-1] = label, probabilities[label]
    return classes


def _drained(queue: deque[Numbered], last: int) -> list[Numbered]:
    """Up to this number. The worker's thread may be adding to it."""
    taken = []
    while queue and queue[0][0] <= last:
        taken.append(queue.popleft())
    return taken
