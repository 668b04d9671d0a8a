"""Putting a command on the log, and waiting until it is carried out."""

import time
from collections import Counter

from streamnb.core import cache
from streamnb.core.jobs import running
from streamnb.core.named_model import NamedModel
from streamnb.errors import Rejected
from streamnb.log import records
from streamnb.runtime.operations.common import WAITING, Slices
from streamnb.runtime.upkeep import LEAST_FREE_BYTES
from streamnb.runtime.worker import Worker

_READER_SECONDS = 10  # how long an erasure waits for a reader of the files
_SEGMENT_BYTES = 2**19


def submit(worker: Worker, record: records.Record) -> None:
    outcomes = worker.replica.submit(record)
    worker.replica.intake.commit()
    if outcomes.refusal:
        raise outcomes.refusal


def run_job(worker: Worker, command: records.Command) -> Slices:
    """Start it, and carry out its slices and those of earlier jobs. Returns its counts by model."""
    submit(worker, command)
    fold, id = worker.fold, worker.fold.position - 1
    while job := next((job for job in fold.jobs if job.id == id), None):
        yield running.progress(fold, job) if worker.upkeep.advance() else WAITING
    ended = next((ended for ended in worker.replica.ended if ended.job == id), None)
    if ended and ended.error:
        raise Rejected("invalid", f"the command was given up: {ended.error}")
    if ended and ended.erases:
        yield from scrubbed(worker)
    return ended.done if ended else {}


def scrubbed(worker: Worker) -> Slices:
    """Until no trace of what was erased is left on the disk."""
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


def check_space(worker: Worker, models: list[NamedModel]) -> Slices:
    """Rewritten blobs lie in the WAL file until the next snapshot, and new statistics twice."""
    needed = 0
    for named in models:
        sizes: Counter[str] = Counter()
        for some in worker.replica.store.sizes(named.ledger.number):
            sizes += some
            yield None
        features, entries = sizes.pop(cache.FEATURES, 0), sizes.pop(cache.ENTRIES, 0)
        unlabelled = len(named.ledger) - named.ledger_lessons
        rewritten = min(features, unlabelled * _SEGMENT_BYTES)
        needed += 2 * entries + rewritten + 2 * sizes.total()
    need_space(worker, needed)


def need_space(worker: Worker, size: int) -> None:
    if (free := worker.replica.store.free_bytes()) < size + LEAST_FREE_BYTES:
        raise Rejected(
            "limit",
            f"this needs about {(size + LEAST_FREE_BYTES) / 2**20:,.0f} MB on the disk of "
            f"{worker.settings.state}, which has {free / 2**20:,.0f} MB free. Nothing was changed.",
        )
