"""The parts of a worker on Kafka, wired together."""

import logging
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from streamnb.cli.common import Stop
from streamnb.cli.wiring import serving_commands
from streamnb.config.settings import Settings
from streamnb.errors import StreamnbError
from streamnb.runtime.facts import FOLDED, TOPIC_ID
from streamnb.runtime.health import Health
from streamnb.runtime.inbox import Inbox
from streamnb.runtime.readers import start_readers
from streamnb.runtime.warm_up import warm_up
from streamnb.runtime.worker import Worker
from streamnb.store.checkpoints import Checkpoints, finish_restoring
from streamnb.store.state import open_state
from streamnb.transport.kafka.loop import Loop
from streamnb.transport.kafka.watchdog import Interrupted

logger = logging.getLogger(__name__)


def run_on_kafka(
    settings: Settings, inbox: Inbox, health: Health, attach: Callable[[Worker], None], stop: Stop
) -> None:
    loop, log_name = (
        Loop(settings, inbox, health, lambda: bool(stop)),
        f"kafka:{settings.kafka.lessons}",
    )
    warm_up(settings)
    finish_restoring(settings.state)
    if settings.kafka.checkpoints:
        with suppress(Interrupted):
            _start_from_checkpoint(settings, loop, log_name)
    with open_state(settings.state) as state, serving_commands(settings, inbox), closing(inbox):
        if state.log_name:  # a new state is tied later, so that a wrong address leaves it free
            state.follow(log_name)

        def connected() -> Checkpoints | None:
            state.follow(log_name)
            wanted = settings.kafka.checkpoints
            return _checkpoints(settings, loop.lesson_topic_id()) if wanted else None

        replica = state.replica(settings.worker, loop.lesson_log(state.journal))
        worker = Worker(settings, replica, start_readers(settings.worker.readers))
        state.rest_with(partial(inbox.resting, worker))
        attach(worker)
        loop.run(worker, connected)


def _start_from_checkpoint(settings: Settings, loop: Loop, log_name: str) -> None:
    """If the state is empty, or so old that the records which it needs may be gone."""
    with open_state(settings.state) as state:
        if state.log_name:
            state.follow(log_name)
        folded, topic_id = int(state.journal.fact(FOLDED) or 0), state.journal.fact(TOPIC_ID)
        is_empty = not folded and not state.replica(settings.worker).fold.position
    if not is_empty and topic_id is None:
        return
    # A worker with a model does not wait long for Kafka here: it can score in an outage.
    checkpoints = _checkpoints(settings, loop.lesson_topic_id() if is_empty else str(topic_id))
    try:
        positions = [position for position, _ in checkpoints.kept()]
        if not positions or folded >= positions[-1]:
            return
        is_trimmed = settings.kafka.trim_lessons and folded < positions[0]
        if is_empty or is_trimmed or folded < (loop.first_kept() or 0):
            checkpoints.restore_newest()
    except StreamnbError as error:
        logger.error("%s: going on with the lesson topic alone", error)


def _checkpoints(settings: Settings, topic_id: str) -> Checkpoints:
    ours = settings.kafka
    return Checkpoints(ours.checkpoints or "", ours.lessons, topic_id, settings.state)
