"""Giving a class another name. If that class exists the two are merged, and then relearned."""

from typing import Any

from streamnb.core import votes
from streamnb.core.fold import Fold
from streamnb.core.jobs.slices import Slice
from streamnb.core.named_model import NamedModel
from streamnb.log.records import Rename


def preview(named: NamedModel, command: Rename) -> dict[str, Any]:
    lessons = named.model.class_lessons().get(command.old, 0)
    return {"lessons": lessons, "merged": all(map(named.has_class, (command.old, command.new)))}


def rename_waiting(fold: Fold, command: Rename, models: list[NamedModel]) -> None:
    names = {named.name for named in models}
    for key, waiting in fold.waiting.items():
        if command.model is None or key[0] in names:
            waiting[:] = votes.renamed(waiting, command.old, command.new)


def rename_class(current: Slice, named: NamedModel) -> bool:
    """Also in a model without such a class, whose votes and verdicts may still name it."""
    command, facts = current.job.command, named.facts
    assert isinstance(command, Rename)
    old, new = command.old, command.new
    current.counts(named).update(preview(named, command))
    if named.has_class(old):
        for learner in named.learners():
            learner.rename(old, new)
        facts.version += 1
    named.ledger.rename(old, new)
    facts.mixing.rename(old, new)
    facts.disagreements = [
        (layer, id, new if label == old else label) for layer, id, label in facts.disagreements
    ]
    named.unsaved = True
    current.announce(named, old, new)
    return True
