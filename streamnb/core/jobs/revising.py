"""Taking votes out of the ledger: a source's for `undo`, and a class's for `retire`.

The command holds for the votes that were given before its record, although the job comes to them
later. A preview goes through the same tally, and changes nothing.
"""

from collections.abc import Generator, Iterator
from typing import Any

from streamnb.core import limits, teaching
from streamnb.core.entries import Entry
from streamnb.core.fold import Fold
from streamnb.core.jobs.slices import Slice, next_places
from streamnb.core.jobs.stages import Job, Revise
from streamnb.core.learner import READS_PER_WORK, cost
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import Outcomes
from streamnb.core.votes import Vote, in_force
from streamnb.log.records import Retire, Undo

Revision = Undo | Retire
Tallies = dict[str, dict[str, Any]]  # by model

_REVOTE_WORK = 3  # beside a lesson that is learned in a run


def revise(current: Slice, named: NamedModel, stage: Revise) -> bool:
    fold, command = current.fold, _revision_of(current.job)
    start, stop = next_places(stage, named, current.work)
    for page in _pages(named, command, start, stop):
        for entry in page:
            if entry.place in stage.done_early:
                continue
            if _revise_entry(fold, current.job, named, entry, current.outcomes):
                current.work -= _REVOTE_WORK * cost(named.ledger.features(entry), named.model)
            if current.work <= 0:
                stage.cursor = entry.place + 1
                return stage.cursor == stage.stop
    stage.cursor = stop
    current.work -= (stop - start) // READS_PER_WORK
    return stage.cursor == stage.stop


def revise_early(fold: Fold, named: NamedModel, entry: Entry, outcomes: Outcomes) -> None:
    """Before a new vote changes an entry that a job has not come to yet.

    Otherwise the job would take the new vote too, or miss the old ones if the entry moved.
    """
    for job, stage in fold.revisions_of(named):
        is_ahead = stage.cursor <= entry.place < (stage.stop or 0)
        if is_ahead and entry.place not in stage.done_early:
            stage.done_early.add(entry.place)
            _revise_entry(fold, job, named, entry, outcomes)


def revise_waiting(
    fold: Fold, command: Revision, models: list[NamedModel], dry_run: bool
) -> Tallies:
    """The labels that wait for their events. Returns the tallies that the ledgers then add to."""
    tallies = {named.name: _new_tally(command, named) for named in models}
    for (model, id), votes in list(fold.waiting.items()):
        kept = _spared(votes, command)
        if len(kept) == len(votes) or not (command.model in (None, model) or model in tallies):
            continue
        tallies.setdefault(model, _new_tally(command, None))["labels"] += len(votes) - len(kept)
        if dry_run:
            continue
        if kept:
            fold.waiting[model, id] = kept
        else:
            del fold.waiting[model, id]
    return tallies


def preview(
    fold: Fold, command: Revision, models: list[NamedModel]
) -> Generator[None, None, Tallies]:
    """What the job would count. It yields after each page."""
    tallies = revise_waiting(fold, command, models, dry_run=True)
    for named in models:
        restored = limits.Restored()
        for page in _pages(named, command, 0, named.ledger.head):
            for entry in page:
                votes = _tally(fold, command, named, entry, tallies[named.name], restored)
                if votes and (label := in_force(votes)):
                    restored.add(named, entry, label)
            yield None
    return tallies


def _revise_entry(
    fold: Fold, job: Job, named: NamedModel, entry: Entry, outcomes: Outcomes
) -> bool:
    """False if it has no such vote."""
    votes = _tally(fold, _revision_of(job), named, entry, job.done[named.name])
    if votes is not None:
        teaching.revote(fold, named, entry, votes, outcomes)
    return votes is not None


def _tally(
    fold: Fold,
    command: Revision,
    named: NamedModel,
    entry: Entry,
    tally: dict[str, Any],
    restored: limits.Restored | None = None,
) -> list[Vote] | None:
    """Count what the command does to an entry. Returns its new votes, or None if they stay."""
    votes = _spared(entry.votes, command)
    if len(votes) == len(entry.votes):
        return None
    tally["labels"] += len(entry.votes) - len(votes)
    if command.format > 1:
        votes = limits.restorable(fold, named, entry, votes, restored)
    if in_force(votes) != entry.label:
        tally["removed" if in_force(votes) is None else "restored"] += 1
    return votes


def _new_tally(command: Revision, named: NamedModel | None) -> dict[str, Any]:
    tally = {"labels": 0, "removed": 0, "restored": 0}
    if isinstance(command, Undo):
        return tally | {"frozen": named.learner.facts.frozen if named else 0}
    return tally | {"lessons": named.model.class_lessons().get(command.label, 0) if named else 0}


def _spared(votes: list[Vote], command: Revision) -> list[Vote]:
    if isinstance(command, Undo):
        source, since, after = command.source, command.since, command.after
        return [v for v in votes if v.source != source or v.version < since or v.time < after]
    if in_force(votes) == command.label:  # the labels that it overrode were found wrong
        return []
    return [vote for vote in votes if vote.label != command.label]


def _pages(named: NamedModel, command: Revision, start: int, stop: int) -> Iterator[list[Entry]]:
    if isinstance(command, Undo):
        return named.ledger.pages(start, stop, command.source, command.after)
    return named.ledger.pages(start, stop)


def _revision_of(job: Job) -> Revision:
    assert isinstance(job.command, Undo | Retire)
    return job.command
