"""Entering and relabelling lessons, with what falls due afterwards: expiry, and mixing."""

from collections.abc import Iterator, Mapping

from streamnb.core import building, expiry
from streamnb.core.entries import Entry
from streamnb.core.fold import Fold
from streamnb.core.mixing import CREDIT
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import Outcomes
from streamnb.core.votes import Vote
from streamnb.errors import Damaged
from streamnb.events import Outcome
from streamnb.log.records import Steps
from streamnb.models.protocol import Run

# Mixing goes by the count of lessons, and not by the clock, so that a file gives one result.
_MIX_AT_ONCE = 5000  # work, which is all of it for an archive of a few thousand
_MIX_EVERY = 16  # entries, after which it goes on
_MIX_EACH_TIME = 2 * CREDIT * _MIX_EVERY


def teach(
    fold: Fold,
    named: NamedModel,
    steps: Steps,
    time: float,
    histories: Mapping[int, list[Vote]],
    outcomes: Outcomes,
) -> list[tuple[list[int], Run]]:
    """`NamedModel.run`, in as few runs as give the result of one event at a time.

    Only the first step may bring a new class or field.
    """
    if not histories and not any(steps.labels):
        return [named.run(steps, time, fold.under(named), histories)]
    scores = []
    for rows, is_sorted in _runs(fold, named, steps, _labels_to_mix(steps, time, histories)):
        some = steps if len(rows) == len(steps) else steps.take(rows)
        votes = {row - rows.start: histories[row] for row in histories.keys() & rows}
        head = named.ledger.head
        scores.append(named.run(some, time, fold.under(named), votes))
        if named.ledger.head > head:
            _after_lessons(fold, named, is_sorted, outcomes)
    return scores


def revote(
    fold: Fold, named: NamedModel, entry: Entry, votes: list[Vote], outcomes: Outcomes
) -> Outcome:
    outcome = named.revote(entry, votes, fold.under(named))
    if outcome != "repeated":
        outcomes.changes.relabelled.append((named.name, entry.id, entry.label))
        fold.note(named)
    return outcome


def mix(fold: Fold, named: NamedModel, work: int, outcomes: Outcomes) -> None:
    try:
        for learner in named.mixing():
            building.advance(named, learner, work, fold.under(named))
    except Damaged as error:
        outcomes.damage = str(error)
        building.drop_replacements(named)
    fold.note(named)


def _runs(
    fold: Fold, named: NamedModel, steps: Steps, labels_to_mix: list[str | None]
) -> Iterator[tuple[range, bool]]:
    """The rows of each run, and whether it is time to mix after it.

    A run ends before a lesson that brings a new class or field, and after one that makes expiry or
    mixing due.
    """
    start = 0
    while start < len(steps):
        longest = expiry.entries_until_due(fold, named)
        if named.name in fold.mixing:
            longest = min(longest, _MIX_EVERY - named.ledger.head % _MIX_EVERY)
        stop = min(start + longest, len(steps))
        if start:  # expiry and mixing may have left the model without a class or a field
            stop = max(named.familiar(steps.features, steps.labels, start, stop), start + 1)
        until_sorted = named.facts.mixing.take(labels_to_mix[start:stop])
        if until_sorted is not None:
            stop = start + until_sorted
        yield range(start, stop), until_sorted is not None
        start = stop


def _labels_to_mix(
    steps: Steps, time: float, histories: Mapping[int, list[Vote]]
) -> list[str | None]:
    """Those of format 1, which have no time, are left out: a migrated replica has not seen them."""
    labels: list[str | None] = steps.labels[:] if time else [None] * len(steps)
    for row, votes in histories.items():
        labels[row] = votes[-1].label if votes[-1].time else None
    return labels


def _after_lessons(fold: Fold, named: NamedModel, is_sorted: bool, outcomes: Outcomes) -> None:
    expiry.expire(fold, named)
    if is_sorted:
        _start_mixing(named)
        mix(fold, named, _MIX_AT_ONCE, outcomes)
    elif named.name in fold.mixing and named.ledger.head % _MIX_EVERY == 0:
        mix(fold, named, _MIX_EACH_TIME, outcomes)
    elif named.name in fold.emptied or not named.lessons:
        fold.note(named)


def _start_mixing(named: NamedModel) -> None:
    for learner in named.following:
        is_being_rebuilt = learner.replacement and learner.replacement not in named.mixing()
        if learner.model.needs_mixing and not learner.facts.frozen and not is_being_rebuilt:
            building.start_replacement(named, learner, is_mixing=True)
