"""The operations that rebuild, remove or import whole models, and those of upkeep."""

from fnmatch import fnmatchcase
from itertools import islice
from typing import Annotated

from pydantic import Field

from streamnb.decoding import Name
from streamnb.log import records
from streamnb.log.codec import RECORD_BYTES
from streamnb.runtime.operations.common import WAITING, Count, Slices, chosen, model_named
from streamnb.runtime.operations.submitting import (
    check_space,
    need_space,
    run_job,
    scrubbed,
    submit,
)
from streamnb.runtime.worker import Worker

_REMOVED_AT_ONCE = 200


def rebuild(worker: Worker, model: str | None = None) -> Slices:
    yield from check_space(worker, chosen(worker.fold, model))
    return (yield from run_job(worker, records.Rebuild(model)))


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
    while some := list(islice(left, _REMOVED_AT_ONCE)):
        submit(worker, records.Remove(some))
        yield None
    yield from scrubbed(worker)
    return done


def upload(
    worker: Worker,
    upload: str,
    number: Count,
    name: str,
    piece: Count,
    data: Annotated[bytes, Field(max_length=RECORD_BYTES)],
    left: int,
) -> Slices:
    """`left` is the bytes of this part and the later ones."""
    need_space(worker, 2 * left)
    submit(worker, records.Upload(upload, number, name, piece, data))
    yield None


def install(worker: Worker, model: Name, upload: str, parts: Count, replace: bool) -> Slices:
    done = yield from run_job(worker, records.Import(model, upload, parts, replace))
    worker.replica.snapshot(wait=False)
    return done[model]


def finish(worker: Worker, with_jobs: bool) -> Slices:
    """Carry out the mixing that is under way, and the jobs with what they leave to scrub."""
    fold = worker.fold
    worker.complete()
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


def clear_dead_letters(worker: Worker, last: Count) -> Slices:
    intake = worker.replica.intake
    count = intake.dead_letters.clear(last)
    for _ in intake.write_afresh():
        intake.commit()
        yield None
    intake.empty_wal()
    return count
