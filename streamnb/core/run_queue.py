"""The one route by which events are scored and become lessons, whenever their label came.

A call of the model costs far more than an event in it. So the steps of a record only queue their
events here, and the queue goes through the model when a step needs to see its result.
"""

from collections.abc import Sequence
from itertools import compress

from streamnb.core import teaching
from streamnb.core.fold import Fold
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import Outcomes
from streamnb.core.votes import Vote
from streamnb.log.records import ASSUME, CONFIRM, Lessons, Steps

Content = tuple[bytes, int]  # an event's features and its digest


class RunQueue:
    """It holds rows of the record, in order, and all of one model."""

    def __init__(self, fold: Fold, record: Lessons, outcomes: Outcomes) -> None:
        self._fold, self._record, self._outcomes = fold, record, outcomes
        self._named: NamedModel | None = None
        self._rows: list[int] = []
        self._lessons = 0
        # By position in the queue, for a lesson that is not as its step has it.
        self._votes: dict[int, list[Vote]] = {}
        self._contents: dict[int, Content] = {}

    def version_of(self, named: NamedModel) -> int:
        """As it will be after the queue."""
        return named.version + (self._lessons if named is self._named else 0)

    def add_steps(self, named: NamedModel, rows: range) -> None:
        """Each is to be scored, and learned if it has a label."""
        self._turn_to(named)
        self._rows += rows
        self._lessons += len(rows) - self._record.steps.labels[rows.start : rows.stop].count(None)

    def add_lesson(
        self, named: NamedModel, row: int, votes: list[Vote], content: Content | None
    ) -> None:
        self._turn_to(named)
        self._votes[len(self._rows)] = votes
        if content:
            self._contents[len(self._rows)] = content
        self._rows.append(row)
        self._lessons += votes[-1].label is not None

    def flush(self) -> None:
        if not (self._named and self._rows):
            return
        rows: Sequence[int] = self._rows
        if rows[-1] - rows[0] < len(rows):
            rows = range(rows[0], rows[-1] + 1)
        steps, done = self._steps(rows), 0
        scores = teaching.teach(
            self._fold, self._named, steps, self._record.time, self._votes, self._outcomes
        )
        for versions, run in scores:
            self._outcomes.rows.set_scores(rows[done : done + len(versions)], versions, run)
            done += len(versions)
        if self._lessons:
            self._note_lessons(rows, steps)
        self._rows, self._lessons, self._votes, self._contents = [], 0, {}, {}

    def _turn_to(self, named: NamedModel) -> None:
        if named is not self._named:
            self.flush()
            self._named = named

    def _steps(self, rows: Sequence[int]) -> Steps:
        if len(rows) == len(self._record.steps) and not self._votes:
            return self._record.steps
        steps = self._record.steps.take(rows)
        for position, votes in self._votes.items():
            steps.labels[position], steps.sources[position] = votes[-1].label, votes[-1].source
        for position, content in self._contents.items():
            steps.features[position], steps.digests[position] = content
        return steps

    def _note_lessons(self, rows: Sequence[int], steps: Steps) -> None:
        results = self._outcomes.rows
        columns = zip(rows, steps.actions, steps.labels, steps.sources, strict=True)
        for row, action, label, source in compress(columns, steps.labels):
            results.outcomes[row] = "learned"
            if action != CONFIRM and action != ASSUME:
                results.first_labels[row] = label
                results.first_sources[row] = source
