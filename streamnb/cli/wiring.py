"""Putting a worker together."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Any, NamedTuple

from streamnb.cli.callers import answer_caller
from streamnb.config.settings import Settings
from streamnb.errors import StreamnbError
from streamnb.events import Answer
from streamnb.monitoring.verdicts import Verdicts
from streamnb.runtime.inbox import Inbox
from streamnb.runtime.operations import Operation, carry_out
from streamnb.runtime.ports import Batch
from streamnb.runtime.readers import start_readers
from streamnb.runtime.warm_up import warm_up
from streamnb.runtime.worker import Worker
from streamnb.store.history import StoredPast
from streamnb.store.requests import answering_callers
from streamnb.store.state import EMBEDDED, State, open_state

_TURN_SECONDS, _NEXT_SECONDS = 0.1, 0.002  # that callers have between batches, and for each step


class Embedded(NamedTuple):
    state: State
    worker: Worker
    between_batches: Callable[[], None]


def serving_commands(settings: Settings, inbox: Inbox) -> AbstractContextManager[None]:
    """While this lasts, other processes' commands come into the inbox. Hold the state first."""
    return answering_callers(settings.state, partial(answer_caller, inbox))


@contextmanager
def embedded_worker(
    settings: Settings, inbox: Inbox | None = None, seconds: float = 2
) -> Iterator[Embedded]:
    """A worker that has caught up with the embedded log, and takes a snapshot at the end.

    A caller that brings the `inbox` serves it, and any other calls `between_batches`.
    """
    warm_up(settings)
    readers = start_readers(settings.worker.readers)
    inbox = Inbox(settings.worker.queue_requests) if inbox is None else inbox
    with open_state(settings.state, seconds) as state:
        state.follow(EMBEDDED)
        worker = Worker(settings, state.replica(settings.worker), readers)
        state.rest_with(partial(inbox.resting, worker))
        worker.start()

        def between_batches() -> None:
            worker.tick(mix=False)
            deadline, wait = time.monotonic() + _TURN_SECONDS, 0.0
            while (
                (len(inbox) or wait) and inbox.serve(worker, wait) and time.monotonic() < deadline
            ):
                wait = _NEXT_SECONDS

        with serving_commands(settings, inbox), closing(inbox):
            yield Embedded(state, worker, between_batches)
        worker.replica.intake.commit()
        worker.replica.snapshot()


class Local:
    """A `Connection` to a worker in this process."""

    def __init__(
        self, worker: Worker, between_batches: Callable[[], None], refusal: str | None = None
    ) -> None:
        self.worker: Worker | None = worker
        self._worker, self._between_batches, self._refusal = worker, between_batches, refusal
        self.wrote = False

    def operate(
        self, name: str, on_progress: Callable[[float], None] | None = None, /, **arguments: Any
    ) -> Any:
        operation = Operation(name, arguments)
        if self._refusal and name in ("finish", "snapshot"):  # the files are all that there is
            return None
        if self._refusal and operation.writes and name != "clear_dead_letters":
            raise StreamnbError(self._refusal)
        self.wrote |= operation.writes
        return carry_out(self._worker, operation, on_progress or (lambda share: None))

    def process(self, batch: Batch) -> tuple[list[Answer], Counter[str]]:
        self._between_batches()
        if not batch.offsets:
            self._worker.upkeep.tick(mix=True)
            return [], Counter()
        # A file's position is committed with its labels. If a power cut takes both, it is read on
        # from an earlier line. So it need not wait for the disk until the command ends.
        report = self._worker.report([batch], sync=batch.read is None)
        return report.answers, report.outcomes_in_all()


@contextmanager
def _history(worker: Worker) -> Iterator[None]:
    """A command has no page, so it adds to the history only for the sake of `keep_subjects`."""
    if not worker.settings.monitoring.keeps_content:
        worker.recent.past = StoredPast(worker.settings.state)
        yield
        return
    with closing(Verdicts(worker.settings)) as verdicts:
        verdicts.attach(worker)
        yield
        verdicts.finish(math.inf)


@contextmanager
def local_connection(settings: Settings, as_worker: bool) -> Iterator[Local]:
    """Without `as_worker`, the settings change nothing, and other commands wait for this one."""
    if as_worker:
        with embedded_worker(settings, seconds=0) as (_, worker, between_batches), _history(worker):
            yield Local(worker, between_batches)
        return
    warm_up(settings)
    with open_state(settings.state, seconds=0) as state:
        worker, refusal = Worker(settings, state.replica(settings.worker)), None
        worker.rules.warns = False
        worker.recent.past = StoredPast(settings.state)
        if state.log_name in (EMBEDDED, None):
            worker.replica.catch_up(worker.replica.log.end())
        else:
            refusal = (
                f"the state in {state.directory} follows a lesson log on Kafka, and no worker is "
                "running on it. Start `streamnb serve --kafka` there, and give the command again."
            )
        yield (local := Local(worker, lambda: None, refusal))
        if local.wrote:
            worker.replica.snapshot()
