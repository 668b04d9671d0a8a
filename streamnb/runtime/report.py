"""What one call of the worker, or several, tell whoever is watching."""

import time
from collections import Counter
from collections.abc import Mapping
from itertools import compress, count
from typing import Any, cast

from msgspec import Struct, field

from streamnb.core.outcomes import Rows
from streamnb.events import Answer, Event, Outcome, Status
from streamnb.log.records import Steps
from streamnb.log.verdict import decode_verdict
from streamnb.runtime.pending import Pending


class Graded(Struct, gc=False):
    """An id's first label from a person, and its prediction from before that was known."""

    model: str
    id: str
    label: str
    predicted: str | None  # None before the model's first lesson
    probabilities: dict[str, float]
    delay: float | None  # the seconds from the event to its label, unless they came together
    source: str = ""
    status: Status | None = None  # these three are the verdict's
    audit: bool = False
    version: int | None = None


class Report(Struct):
    """With many workers, each lesson is in the reports of one of them."""

    seconds: list[dict[str, float]] = []  # of each call, by stage
    outcomes: Counter[tuple[str, Outcome]] = field(default_factory=Counter)  # by model
    graded: list[Graded] = []
    too_late: Mapping[str, int] = {}  # by model: see `Worker.complete`
    # A row for each input.
    events: list[Event] = []  # an empty one for what was not decoded
    answers: list[Answer] = []
    models: list[str] = []
    features: list[bytes] = []  # empty where it brought no content
    labels: list[str | None] = []

    def add_scoring(self, other: "Report") -> None:
        """Of a later call, which only scored."""
        self.seconds += other.seconds
        self.events += other.events
        self.answers += other.answers
        self.models += other.models
        self.features += other.features
        self.labels += other.labels
        if other.outcomes:  # an id was reused
            self.outcomes += other.outcomes

    def add_inputs(self, events: list[Event], steps: Steps) -> None:
        """Before the join, which gives labels the features of their events."""
        self.events += events
        self.models += steps.models
        self.features += steps.features
        self.labels += steps.labels

    def add_outcomes(self, steps: Steps, rows: Rows) -> None:
        if any(rows.outcomes):
            pairs = zip(steps.models, rows.outcomes, strict=True)
            self.outcomes.update(cast(Any, compress(pairs, rows.outcomes)))

    def outcomes_in_all(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for (_, outcome), number in self.outcomes.items():
            counts[outcome] += number
        return counts

    def add_grades(self, steps: Steps, rows: Rows, found: Mapping[int, Pending]) -> None:
        """`found` has the pending events of the late labels, by row."""
        now, graded = time.time(), self.graded
        for row in compress(count(), rows.graded):
            verdict, event = rows.graded[row], found.get(row)
            assert verdict
            if event and event.verdict:
                delay: float | None = now - event.time
                if event.verdict != steps.verdicts[row]:  # the log has only its likeliest classes
                    verdict = decode_verdict(event.verdict)
            else:
                delay = 0.0 if rows.is_late[row] else None
            p = verdict.probabilities
            graded.append(
                Graded(
                    steps.models[row],
                    steps.ids[row],
                    rows.first_labels[row] or "",
                    verdict.label or max(p, key=p.__getitem__, default=None),
                    p,
                    delay,
                    rows.first_sources[row],
                    verdict.status,
                    verdict.audit,
                    verdict.version,
                )
            )
