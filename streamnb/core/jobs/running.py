"""Starting a job, and carrying it out a slice at a time."""

from streamnb.core import building
from streamnb.core.fold import Fold
from streamnb.core.jobs import importing, rebuilding, renaming, revising, stages
from streamnb.core.jobs.slices import Slice
from streamnb.core.jobs.stages import Job, Stage, Task
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import ClassChange, Ended, Outcomes
from streamnb.errors import Damaged
from streamnb.log.records import Challenge, Command, Import, Rebuild, Rename, Retire, Undo


def start(fold: Fold, command: Command, outcomes: Outcomes) -> None:
    if isinstance(command, Import):
        if task := importing.claim_upload(fold, command, outcomes):
            fold.jobs.append(Job(fold.position - 1, command, {command.model: task}, total=1))
        return
    models = chosen_models(fold, command)
    tasks = {named.name: _task(named, _stages_for(command, named)) for named in models}
    if command.format > 2 and command.model is not None and _erases(command):
        for layer in fold.layers_of(command.model):  # their verdicts name its classes too
            tasks.setdefault(layer.name, _task(layer, [stages.ForgetClasses()]))
    total = sum(task.size * len(task.stages) for task in tasks.values())
    last_to_first = dict(reversed(tasks.items()))  # a dict gives up its last item cheaply
    job = Job(fold.position - 1, command, last_to_first, total)
    if isinstance(command, Undo | Retire):
        job.done = revising.revise_waiting(fold, command, models, dry_run=False)
    if isinstance(command, Retire):  # at once, lest silence bring the class back
        parents = (
            named.name
            for named in models
            if named.has_class(command.label) and not fold.under(named)
        )
        outcomes.changes.classes += [ClassChange(name, command.label, None) for name in parents]
    if isinstance(command, Rename):
        renaming.rename_waiting(fold, command, models)
    if isinstance(command, Undo) and command.erase:
        outcomes.changes.source = command.source
        if command.model is not None:
            outcomes.changes.source_models = [command.model, *(named.name for named in models)]
    if _erases(command):
        importing.discard_upload(fold)
    fold.jobs.append(job)


def chosen_models(fold: Fold, command: Command) -> list[NamedModel]:
    """In the order in which the job takes them. A layer is relearned on its parent, so after it."""
    if command.model is None:
        models = list(fold.models.values())
        if command.format > 2:
            models.sort(key=lambda named: named.model.spec.parent is not None)
        return models
    models = [fold.models[command.model]] if command.model in fold.models else []
    if isinstance(command, Rename | Retire) or (isinstance(command, Undo) and command.layers):
        models += fold.layers_of(command.model)
    return models


def advance(fold: Fold, work: int, outcomes: Outcomes) -> None:
    """One slice of the oldest job."""
    if not fold.jobs:
        return
    job = fold.jobs[0]
    current = Slice(fold, job, outcomes, work)
    try:
        while job.tasks and current.work > 0:
            _advance_task(current)
            current.work -= 1
    except (Damaged, ValueError) as error:  # a refusal, or an import that is not whole
        outcomes.damage = str(error) if isinstance(error, Damaged) else None
        cancel(fold, job.id, str(error), outcomes)
        return
    if not job.tasks:
        fold.jobs.pop(0)
        outcomes.ended.append(Ended(job.id, job.done, erases=_erases(job.command)))


def cancel(fold: Fold, id: int, reason: str, outcomes: Outcomes) -> None:
    """What was being built is dropped. What was undone stays so."""
    if not fold.jobs or fold.jobs[0].id != id:
        return
    job = fold.jobs.pop(0)
    outcomes.ended.append(Ended(job.id, job.done, reason))
    if not job.tasks:
        return
    name, task = job.tasks.popitem()
    if isinstance(job.command, Import):
        fold.store.discard(task.number)
    elif named := fold.models.get(name):
        building.drop_replacements(named)
        if any(isinstance(stage, stages.Relearn) for stage in task.stages):
            named.facts.relearning_was_cancelled = True
        if named.challenger and named.challenger.facts.build:
            building.drop_challenger(named)
        fold.note(named)


def progress(fold: Fold, job: Job) -> float:
    """The share of it that is done, about."""
    if not job.tasks:
        return 1.0
    name, task = next(reversed(job.tasks.items()))
    stage, named, within = task.stages[0], fold.models.get(name), 0.0
    if isinstance(stage, stages.Scan) and stage.stop:
        within = stage.cursor / stage.stop
    elif named and (learners := named.building()):
        within = 1 - max(learner.remaining() for learner in learners) / task.size
    return min(max((job.finished + within * task.size) / job.total, 0), 1)


def _stages_for(command: Command, named: NamedModel) -> list[Stage]:
    """Before format 3 an undo was not exact between its slices, and did not relearn."""
    if command.format < 3:
        revise, forget_classes = stages.Revise(), []
    else:
        revise = stages.Revise(cursor=named.facts.oldest, stop=named.ledger.head)
        forget_classes = [stages.ForgetClasses()]
    match command:
        case Undo(erase=True):
            return [revise, stages.Purge(), stages.Relearn(), *forget_classes]
        case Undo() if command.format < 3:
            return [revise]
        case Undo() | Retire():
            return [revise, stages.Relearn()]
        case Rename():
            return [stages.RenameClass(), stages.Relearn()]
        case Rebuild():
            return [stages.Purge(), stages.Relearn(), *forget_classes]
    assert isinstance(command, Challenge)
    return [stages.BuildChallenger()]


def _task(named: NamedModel, to_do: list[Stage]) -> Task:
    return Task(named.ledger.number, to_do, size=len(named.ledger) + 1)


def _advance_task(current: Slice) -> None:
    job = current.job
    name, task = next(reversed(job.tasks.items()))
    stage, named = task.stages[0], current.fold.models.get(name)
    if isinstance(stage, stages.Adopt):
        has_ended = importing.adopt(current, name, task.number, stage)
    elif named and named.ledger.number == task.number:
        has_ended = _advance_stage(current, named, stage)
    else:  # the model was removed meanwhile
        job.finished += len(task.stages) * task.size
        job.tasks.popitem()
        return
    if has_ended:
        del task.stages[0]
        job.finished += task.size
    if not task.stages:
        job.tasks.popitem()


def _advance_stage(current: Slice, named: NamedModel, stage: Stage) -> bool:
    """Returns whether the stage has ended."""
    match stage:
        case stages.Revise():
            return revising.revise(current, named, stage)
        case stages.Purge():
            return rebuilding.purge(current, named, stage)
        case stages.Relearn():
            return rebuilding.relearn(current, named, stage)
        case stages.ForgetClasses():
            return rebuilding.forget_classes(current, named, stage)
        case stages.BuildChallenger():
            return rebuilding.build_challenger(current, named, stage)
    return renaming.rename_class(current, named)


def _erases(command: Command) -> bool:
    return isinstance(command, Rebuild) or (isinstance(command, Undo) and command.erase)
