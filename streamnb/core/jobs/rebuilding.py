"""The stages that build a learner, and those that leave nothing of what was taken back."""

from collections.abc import Collection

from streamnb.config.listeners import FOLDERS_PREFIX, PERSONAL_PREFIX, SENT_PREFIX
from streamnb.core import building
from streamnb.core.fold import Fold
from streamnb.core.jobs.slices import Slice, next_places
from streamnb.core.jobs.stages import BuildChallenger, ForgetClasses, Purge, Relearn
from streamnb.core.learner import READS_PER_WORK, Learner
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import Outcomes
from streamnb.log.records import Challenge, Rebuild, Rename, Retire, Undo
from streamnb.log.spec import ModelSpec
from streamnb.models.protocol import Model

_PURGE_WORK = 10  # beside a read: one entry that goes has its whole segment written again
_NEW_LEARNER_WORK = 20  # from format 3 on


def purge(current: Slice, named: NamedModel, stage: Purge) -> bool:
    counts = current.counts(named)
    start, stage.cursor = next_places(stage, named, current.work // _PURGE_WORK + 1)
    counts.setdefault("erased", 0)
    for page in named.ledger.pages(start, stage.cursor):
        gone = [entry for entry in page if entry.label is None]
        named.drop(gone)
        current.outcomes.changes.erased += [(named.name, entry.id) for entry in gone]
        counts["erased"] += len(gone)
    current.work -= _PURGE_WORK * (stage.cursor - start) // READS_PER_WORK
    return stage.cursor == stage.stop


def relearn(current: Slice, named: NamedModel, stage: Relearn) -> bool:
    fold, command = current.fold, current.job.command
    if not stage.begun:
        is_needed = _needs_relearning(current, named)
        if is_needed and named.model.spec.parent:
            fold.forget_disagreements({named.name})
        if (is_needed or command.format > 2) and _remove_if_its_own(current, named):
            return True
        if not is_needed:
            return True
        stage.begun = True
        _clean_bases(current, named)
        for learner in named.following:
            building.start_replacement(named, learner, is_mixing=False)
        current.work -= _NEW_LEARNER_WORK if command.format > 2 else 0
    ended = _build(current, named)
    if isinstance(command, Rebuild) or (isinstance(command, Undo) and command.erase):
        current.counts(named)["lessons"] = named.ledger_lessons
    if ended and isinstance(command, Retire):  # for what was scored since the job began
        current.announce(named, command.label, None)
    return ended


def build_challenger(current: Slice, named: NamedModel, stage: BuildChallenger) -> bool:
    assert isinstance(current.job.command, Challenge)
    if not stage.begun:
        stage.begun = True
        building.start_challenger(named, ModelSpec(**current.job.command.spec))
    current.counts(named)["lessons"] = named.ledger_lessons
    return _build(current, named)


def forget_classes(current: Slice, named: NamedModel, stage: ForgetClasses) -> bool:
    ledger = named.ledger
    if stage.stop is None:
        for name in _classes_that_are_gone(current.fold, named):
            ledger.rename(name, None)
            current.announce(named, name, None)
        if not ledger.facts.latest_renames:
            return True
    start, stage.cursor = next_places(stage, named, current.work)
    ledger.rewrite(start, stage.cursor)
    current.work -= (stage.cursor - start) // READS_PER_WORK
    named.unsaved = True
    if stage.cursor == stage.stop:
        ledger.facts.latest_renames.clear()
    return stage.cursor == stage.stop


def remove(fold: Fold, names: Collection[str], outcomes: Outcomes) -> None:
    """Models, with all that is kept for them."""
    gone = set(names)
    for name in fold.models.keys() & gone:
        fold.remove(name)
    for key in [key for key in fold.waiting if key[0] in gone]:
        del fold.waiting[key]
    fold.forget_disagreements(gone)
    outcomes.changes.removed += names
    outcomes.changes.erased_models += names


def personal_models(source: str) -> list[str]:
    """The models that hold nothing but one user's mail, and whom that user has written to."""
    return [
        prefix + source
        for prefix in (PERSONAL_PREFIX, FOLDERS_PREFIX, SENT_PREFIX + PERSONAL_PREFIX)
    ]


def _needs_relearning(current: Slice, named: NamedModel) -> bool:
    command, counts = current.job.command, current.counts(named)
    models = [learner.model for learner in named.following]
    match command:
        case Undo() if command.format < 3:
            return bool(counts["erased"] or counts["labels"])
        case Undo() if named.facts.relearning_was_cancelled:
            return True
        case Undo(erase=True):
            has_trace = any(_has_trace_of(command.source, model) for model in models)
            return bool(counts["erased"] or counts["labels"] or has_trace)
        case Undo():  # later lessons were weighed by a model that had the bad ones
            return bool(counts["labels"]) and not all(m.subtracts_exactly for m in models)
        case Retire():
            return named.has_class(command.label)
        case Rename():
            return bool(counts["merged"])
    return True


def _has_trace_of(source: str, model: Model) -> bool:
    """Its name, or that of a class without lessons, which it may have taught."""
    return source in model.source_trust() or len(model.class_lessons()) < len(model.classes)


def _remove_if_its_own(current: Slice, named: NamedModel) -> bool:
    """A model that is named after an erased source, as `user:ann` is, goes once it is empty."""
    erase = current.job.command
    if not (isinstance(erase, Undo) and erase.erase):
        return False
    is_personal = erase.format > 2 and named.name in personal_models(erase.source)
    if named.lessons or not (is_personal or named.name.partition(":")[2] == erase.source):
        return False
    if is_personal or erase.format < 3:
        remove(current.fold, [named.name], current.outcomes)
    else:  # such as `team:sales`, in which others may have pending events and waiting labels
        current.fold.remove(named.name)
        current.outcomes.changes.removed.append(named.name)
    return True


def _clean_bases(current: Slice, named: NamedModel) -> None:
    """Of the frozen lessons, from which the new learners start."""
    command = current.job.command

    def clean(base: Model) -> None:
        if isinstance(command, Retire) and base.has_class(command.label):
            base.retire(command.label)
        if isinstance(command, Undo):
            base.forget_source(command.source)

    if isinstance(command, Retire) or (isinstance(command, Undo) and command.erase):
        for learner in named.following:
            learner.change_base(clean)


def _build(current: Slice, named: NamedModel) -> bool:
    def left() -> list[Learner]:
        return [learner for learner in named.building() if learner not in named.mixing()]

    for learner in left():
        if current.work > 0:
            parent = current.fold.under(named)
            current.work = building.advance(named, learner, current.work, parent)
    current.fold.note(named)
    return not left()


def _classes_that_are_gone(fold: Fold, named: NamedModel) -> list[str]:
    models = [fold.under(named), *(learner.model for learner in named.learners())]
    kept = {name for model in models if model for name in model.classes}
    named_in_scores = {name for classes in named.ledger.facts.classes for name in classes if name}
    return sorted(named_in_scores - kept)
