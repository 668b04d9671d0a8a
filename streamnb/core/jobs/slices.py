"""One slice of a job: what a stage works on, and the work that it may still do."""

from dataclasses import dataclass
from typing import Any

from streamnb.core.fold import Fold
from streamnb.core.jobs.stages import Job, Scan
from streamnb.core.learner import READS_PER_WORK
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import ClassChange, Outcomes


@dataclass(slots=True)
class Slice:
    fold: Fold
    job: Job
    outcomes: Outcomes
    work: int

    def counts(self, named: NamedModel) -> dict[str, Any]:
        return self.job.done.setdefault(named.name, {})

    def announce(self, named: NamedModel, old: str, new: str | None) -> None:
        """That a class has changed. What is said of a parent holds for its layers, and suffices."""
        if (named.model.spec.parent, old) not in self.job.announced:
            self.job.announced.add((named.name, old))
            self.outcomes.changes.classes.append(ClassChange(named.name, old, new))


def next_places(stage: Scan, named: NamedModel, work: int) -> tuple[int, int]:
    """As many as can be read with this work."""
    if stage.stop is None:
        stage.cursor, stage.stop = named.facts.oldest, named.ledger.head
    return stage.cursor, min(stage.cursor + READS_PER_WORK * work, stage.stop)
