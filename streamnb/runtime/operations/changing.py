"""The operations that append commands to the log, and wait for them."""

import time
from fnmatch import fnmatchcase
from itertools import islice
from typing import Annotated, Any

from pydantic import Field, ValidationError

from streamnb.config.model import Learning, ModelSettings
from streamnb.core import jobs, ledger
from streamnb.core.entries import in_force, without_votes
from streamnb.core.named_model import NamedModel
from streamnb.errors import Rejected, nearest
from streamnb.events import Name
from streamnb.features.extract import Style
from streamnb.log import records
from streamnb.log.codec import RECORD_BYTES
from streamnb.log.spec import ModelSpec
from streamnb.packing import TEXT
from streamnb.runtime.operations.common import WAITING, Slices, chosen, model_named
from streamnb.runtime.upkeep import LEAST_FREE_BYTES
from streamnb.runtime.worker import Worker

Version = Annotated[int, Field(ge=0, lt=2**63)]
_REMOVED_AT_ONCE = 200
_READER_SECONDS = 10  # how long an erasure waits for a reader of the files
_SEGMENT_BYTES = 2**19


def preview(
    worker: Worker, source: str, model: str | None = None, since: Version = 0, after: float = 0
) -> Slices:
    """What `undo` would return."""
    undo, models = records.Undo(model, source, since, after), chosen(worker.fold, model)
    done = jobs.undo_waiting(worker.fold, undo, dry_run=True)
    for named in models:
        tally = done[named.name]
        for page in named.ledger.pages(0, named.ledger.head, source, after):
            for entry in page:
                votes = without_votes(entry.votes, undo)
                tally["labels"] += len(entry.votes) - len(votes)
                if in_force(votes) != entry.label:
                    tally["removed" if in_force(votes) is None else "restored"] += 1
            yield None
    return done


def undo(
    worker: Worker,
    source: Name,
    model: str | None = None,
    since: Version = 0,
    after: float = 0,
    erase: bool = False,
) -> Slices:
    models = chosen(worker.fold, model)
    yield from _check_space(worker, models, builds=erase)
    return (yield from _job(worker, records.Undo(model, source, since, after, erase)))


def rebuild(worker: Worker, model: str | None = None) -> Slices:
    yield from _check_space(worker, chosen(worker.fold, model), builds=True)
    return (yield from _job(worker, records.Rebuild(model)))


def remove(worker: Worker, names: list[str]) -> Slices:
    """A name that no model has may be a pattern, as in the shell."""
    fold, done = worker.fold, {}
    for name in names:
        matches = (
            [name] if name in fold.models else [n for n in fold.models if fnmatchcase(n, name)]
        )
        for named in [model_named(fold, match) for match in matches or [name]]:
            done[named.name] = {"lessons": named.lessons}
    left = iter(done)
    while own := list(islice(left, _REMOVED_AT_ONCE)):
        _submit(worker, records.Remove(own))
        yield None
    yield from _scrubbed(worker)
    return done


def challenge(
    worker: Worker, model: str, settings: dict[str, Any], without_frozen: bool = False
) -> Slices:
    named = model_named(worker.fold, model)
    spec = _challenger_spec(worker, named, settings)
    own, held = named.learner.facts, named.ledger.head - named.facts.floor
    lost = own.frozen or (named.facts.floor if named.model.spec.window else 0)
    if lost and spec != named.model.spec and not (0 < spec.window <= held or without_frozen):
        how = "are frozen (limits.ledger_lessons)" if own.frozen else "have left its window"
        raise Rejected(
            "invalid",
            f"{lost:,} lessons of model {model!r} {how}, and cannot be learned again. Nothing was "
            f"built. --without-frozen builds the challenger from the last {held:,} alone.",
        )
    yield from _check_space(worker, [named], builds=True)
    done = yield from _job(worker, records.Challenge(model, spec.as_record()))
    if (named := model_named(worker.fold, model)).challenger is None:
        raise Rejected("invalid", "the challenger was dropped while it was being built")
    return done.get(model, {}) | {
        "settings": spec.model_dump(),
        "model": named.model.spec.model_dump(),
    }


def drop_challenger(worker: Worker, model: str) -> Slices:
    _submit(worker, records.DropChallenger(model_named(worker.fold, model).name))
    yield None


def promote(worker: Worker, model: str) -> Slices:
    named = model_named(worker.fold, model)
    replaced = named.model.spec.model_dump()
    _submit(worker, records.Promote(model))
    promoted = {"version": named.version, "settings": named.model.spec.model_dump()}
    yield None
    return promoted | {"replaced": replaced}


def upload(
    worker: Worker,
    upload: str,
    number: Version,
    name: str,
    piece: Version,
    data: Annotated[bytes, Field(max_length=RECORD_BYTES)],
    left: int,
) -> Slices:
    """`left` is the bytes of this part and the later ones."""
    _need(worker, 2 * left)
    _submit(worker, records.Upload(upload, number, name, piece, data))
    yield None


def install(worker: Worker, model: Name, upload: str, parts: Version, replace: bool) -> Slices:
    done = yield from _job(worker, records.Import(model, upload, parts, replace))
    worker.replica.snapshot(wait=False)
    return done[model]


def finish(worker: Worker, with_jobs: bool) -> Slices:
    """Carry out the mixing that is under way, and the jobs with what they leave to scrub."""
    fold = worker.fold
    while with_jobs and fold.jobs:
        yield None if worker.upkeep.advance() else WAITING
    while fold.mixing:
        yield None if worker.upkeep.mix() else WAITING
    while with_jobs and worker.replica.scrub_due and not worker.upkeep.blocked:
        yield None if worker.upkeep.scrub() else WAITING


def snapshot(worker: Worker) -> Slices:
    """So that another process finds all in the files."""
    worker.replica.snapshot(wait=False)
    yield None


def clear_dead_letters(worker: Worker, last: Version) -> Slices:
    count = worker.replica.intake.clear_dead_letters(last)
    worker.replica.intake.commit()
    worker.replica.intake.scrub()
    yield None
    return count


def _submit(worker: Worker, record: records.Record) -> None:
    outcomes = worker.replica.submit(record)
    worker.replica.intake.commit()
    if outcomes.refusal:
        raise Rejected("invalid", outcomes.refusal)


def _job(worker: Worker, command: records.Command) -> Slices:
    _submit(worker, command)
    fold, id = worker.fold, worker.fold.position - 1
    while own := [job for job in fold.jobs if job.id == id]:
        yield jobs.progress(fold, own[0]) if worker.upkeep.advance() else WAITING
    ended = next((ended for ended in worker.replica.ended if ended.job == id), None)
    if ended and ended.error:
        raise Rejected("invalid", f"the command was given up: {ended.error}")
    if ended and ended.erases:
        yield from _scrubbed(worker)
    return ended.done if ended else {}


def _scrubbed(worker: Worker) -> Slices:
    upkeep, deadline = worker.upkeep, 0.0
    while worker.replica.scrub_due:
        deadline = deadline if upkeep.blocked and deadline else time.monotonic() + _READER_SECONDS
        if time.monotonic() > deadline:
            raise Rejected(
                "busy",
                "the models are changed, but the old data is still in the state's -wal files: "
                "another program, such as a backup, is reading them, or the disk is full. A "
                "running worker erases it as soon as it can, and so does the next one to start.",
            )
        yield None if upkeep.scrub() else WAITING


def _check_space(worker: Worker, models: list[NamedModel], builds: bool) -> Slices:
    """Rewritten blobs lie in the WAL file until the next snapshot, and new statistics twice."""
    needed = 0
    for named in models:
        sizes = worker.replica.store.size(named.ledger.number)
        features, entries = sizes.pop(ledger.FEATURES, 0), sizes.pop(ledger.ENTRIES, 0)
        unlabelled = named.ledger.head - named.facts.floor - named.sources.total()
        rewritten = min(features, unlabelled * _SEGMENT_BYTES)
        needed += entries + (entries + rewritten + 2 * sum(sizes.values()) if builds else 0)
        yield None
    _need(worker, needed)


def _need(worker: Worker, size: int) -> None:
    if (free := worker.replica.store.free_bytes()) < size + LEAST_FREE_BYTES:
        raise Rejected(
            "limit",
            f"this needs about {(size + LEAST_FREE_BYTES) / 2**20:,.0f} MB on the disk of "
            f"{worker.settings.state}, which has {free / 2**20:,.0f} MB free. Nothing was changed.",
        )


def _challenger_spec(worker: Worker, named: NamedModel, settings: dict[str, Any]) -> ModelSpec:
    for key in settings.keys() - Learning.model_fields.keys():
        if key in ModelSettings.model_fields:
            reason = f"{key} needs no challenger: change the setting, and restart the worker"
            raise Rejected("invalid", reason)
        hint = nearest(key, Learning.model_fields)
        raise Rejected("invalid", f"a model has no setting {key!r}; did you mean {hint!r}?")
    own = named.model.spec
    try:
        spec = worker.rules.challenger_spec(own, settings)
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ")
        raise Rejected("invalid", ": ".join([*map(str, first["loc"]), why])) from None
    if Style.of(spec) != Style.of(own) and any(f.kind == TEXT for f in named.model.fields):
        changed = ", ".join(f"{k} = {v!r}" for k, v in settings.items() if getattr(own, k) != v)
        raise Rejected(
            "invalid",
            f"{changed} needs other features of the text than the lessons of {named.name!r} have, "
            "and their text is not kept. Nothing was built: teach a new model from the events.",
        )
    return spec
