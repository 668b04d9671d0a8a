"""Answering one step of a `Lessons` record. Nothing here changes the fold."""

from collections.abc import Sequence

from streamnb.core.content import is_about
from streamnb.core.entries import Entry
from streamnb.core.fold import Fold
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import Rows
from streamnb.core.run_queue import RunQueue
from streamnb.errors import Rejected
from streamnb.events import Explanation
from streamnb.log.records import Lessons
from streamnb.models.protocol import Terms


class Scoring:
    def __init__(self, fold: Fold, record: Lessons, rows: Rows, queue: RunQueue) -> None:
        self._fold, self._record, self._steps = fold, record, record.steps
        self._rows, self._queue = rows, queue

    def model_of(self, row: int) -> NamedModel | None:
        """None before its first lesson."""
        return self._fold.models.get(self._steps.models[row])

    def parent_name(self, row: int) -> str | None:
        if named := self.model_of(row):
            return named.model.spec.parent
        return self._record.specs[self._steps.models[row]].get("parent")

    def parent_of(self, row: int) -> NamedModel | None:
        return self._fold.parent(self.parent_name(row), self._steps.models[row])

    def answer_from_ledger(self, row: int, entry: Entry | None) -> bool:
        """An event whose label is in force gets the score that it had before that was learned."""
        named, steps = self.model_of(row), self._steps
        if named is None or entry is None or entry.label is None:
            return False
        content = steps.features[row], steps.digests[row]
        if not is_about(named.ledger, entry, *content, self._record.format):
            self._rows.outcomes[row] = "conflict"
            return False
        self._rows.set_scores([row], [entry.version], named.score_of(entry))
        self._rows.known_labels[row] = entry.label
        return True

    def check_fit(self, row: int) -> None:
        """Refuse features that the model or its parent can neither score nor learn."""
        if features := self._steps.features[row]:
            for named in filter(None, (self.model_of(row), self.parent_of(row))):
                if reason := named.model.misfit(features):
                    raise Rejected("invalid", reason)

    def score(self, row: int) -> None:
        """Before its first lesson, a layer answers as its parent does."""
        named = self.model_of(row)
        if named and self._steps.labels[row] is None:
            self._queue.add_steps(named, range(row, row + 1))
        elif scorer := named or self.parent_of(row):
            self._queue.flush()
            run = scorer.model.run(
                [self._steps.features[row]], [None], None, self._fold.under(scorer)
            )
            self._rows.set_scores([row], [named.version if named else 0], run)

    def explain(self, row: int, terms: Sequence[Terms]) -> None:
        self._queue.flush()
        scorer, features = self.model_of(row) or self.parent_of(row), self._steps.features[row]
        if scorer and not scorer.model.misfit(features):
            explanation = scorer.model.explain(features, terms, self._fold.under(scorer))
            is_own = scorer is self.model_of(row)
            self._rows.explanations[row] = with_ids(explanation, scorer if is_own else None)


def with_ids(explanation: Explanation | None, named: NamedModel | None) -> Explanation | None:
    """A model knows its nearest lessons by their places. A parent's lessons are not named."""
    for lesson in explanation.get("nearest", ()) if explanation else ():
        place = lesson.pop("place", -1)
        if named is None:
            lesson["inherited"] = True
        elif not lesson.get("inherited") and (entry := named.ledger.at(place)):
            lesson["id"] = entry.id
    return explanation
