"""The operations that take labels back, or give a class another name.

Each has a preview. A caller that has shown one can pass its count on, and is refused if that has
changed, so that a confirmation holds to what was shown.
"""

from typing import Any

from pydantic import StrictBool

from streamnb.core.jobs import renaming, revising
from streamnb.core.named_model import NamedModel
from streamnb.decoding import Name
from streamnb.errors import Rejected, nearest
from streamnb.log.records import Rename, Retire, Undo
from streamnb.runtime.operations.common import Count, Slices, chosen
from streamnb.runtime.operations.submitting import check_space, run_job
from streamnb.runtime.worker import Worker


def preview(
    worker: Worker,
    source: str,
    model: str | None = None,
    since: Count = 0,
    after: float = 0,
    layers: bool = False,
) -> Slices:
    """What `undo` would return."""
    command = Undo(model, source, since, after, layers=layers)
    return (yield from revising.preview(worker.fold, command, chosen(worker.fold, model, layers)))


def undo(
    worker: Worker,
    source: Name,
    model: str | None = None,
    since: Count = 0,
    after: float = 0,
    erase: bool = False,
    layers: bool = False,
    labels: Count | None = None,
) -> Slices:
    command, models = (
        Undo(model, source, since, after, erase, layers),
        chosen(worker.fold, model, layers),
    )
    changing = models if erase else [named for named in models if named.votes_of(source)]
    yield from check_space(worker, changing)
    if labels is not None:
        before = _votes_of(source, chosen(worker.fold, model, layers))
        tallies = yield from revising.preview(worker.fold, command, models)
        meanwhile = _votes_of(source, chosen(worker.fold, model, layers)) - before
        _hold_to(labels, _total(tallies, "labels") + meanwhile, "labels")
    return (yield from run_job(worker, command))


def unsourced(worker: Worker, model: str | None = None) -> Slices:
    """How many pending events an erasure cannot tell the source of."""
    yield None
    return worker.replica.intake.pending.without_source(None if model is None else [model])


def rename(
    worker: Worker,
    old: Name,
    new: Name,
    model: str | None = None,
    dry_run: StrictBool = False,
    lessons: Count | None = None,
) -> Slices:
    """By model: the lessons of the class, and whether they were merged with others."""
    if old == new:
        raise Rejected("invalid", f"the class is called {new!r} already")
    command, models = Rename(model, old, new), _with_class(worker, model, old)
    if dry_run:
        return {named.name: renaming.preview(named, command) for named in models}
    yield from check_space(worker, [named for named in models if named.has_class(new)])
    _hold_to(lessons, _lessons_of(old, models), "lessons")
    done = yield from run_job(worker, command)
    return {named.name: done[named.name] for named in models if named.name in done}


def retire(
    worker: Worker,
    label: Name,
    model: str | None = None,
    dry_run: StrictBool = False,
    lessons: Count | None = None,
) -> Slices:
    """By model: the lessons of the class, and the counts of `undo`."""
    command, models = Retire(model, label), _with_class(worker, model, label)
    if dry_run:
        done = yield from revising.preview(
            worker.fold, command, chosen(worker.fold, model, layers=True)
        )
    else:
        yield from check_space(worker, models)
        _hold_to(lessons, _lessons_of(label, models), "lessons")
        done = yield from run_job(worker, command)
    return {name: tally for name, tally in done.items() if tally["lessons"] or tally["labels"]}


def _with_class(worker: Worker, model: str | None, label: str) -> list[NamedModel]:
    models = chosen(worker.fold, model, layers=True)
    if found := [named for named in models if named.has_class(label)]:
        return found
    classes = {name for named in models for name in named.model.classes}
    hint = f"; did you mean {nearest(label, classes)!r}?" if classes else ""
    raise Rejected("not_found", f"there is no class {label!r}{hint}")


def _votes_of(source: str, models: list[NamedModel]) -> int:
    return sum(named.votes_of(source) for named in models)


def _lessons_of(label: str, models: list[NamedModel]) -> int:
    return sum(named.model.class_lessons().get(label, 0) for named in models)


def _total(tallies: dict[str, dict[str, Any]], key: str) -> int:
    return sum(tally[key] for tally in tallies.values())


def _hold_to(shown: int | None, now: int, what: str) -> None:
    if shown not in (None, now):
        raise Rejected(
            "changed", f"there are {now:,} such {what} now, and not {shown:,}. Nothing was changed"
        )
