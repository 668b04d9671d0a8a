"""The worker's thread on Kafka: connect, catch up with the lesson log, work, and leave."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing

from kafka import TopicPartition

from streamnb.config.settings import Settings
from streamnb.errors import StreamnbError
from streamnb.runtime.facts import Facts
from streamnb.runtime.health import Health
from streamnb.runtime.inbox import Inbox
from streamnb.runtime.worker import Worker
from streamnb.transport.kafka.batches import Batches
from streamnb.transport.kafka.checkpointer import Checkpointer, Checkpoints
from streamnb.transport.kafka.clients import Clients, retrying
from streamnb.transport.kafka.connection import Connection
from streamnb.transport.kafka.group import Group
from streamnb.transport.kafka.log import KafkaLog
from streamnb.transport.kafka.records import Decoder
from streamnb.transport.kafka.topics import Topics
from streamnb.transport.kafka.watchdog import (
    FIRST_CONTACT_SECONDS,
    SLICE_SECONDS,
    Interrupted,
    Watchdog,
)

logger = logging.getLogger(__name__)

_ASKING_SECONDS = _LEAVING_SECONDS = 5
_LOG_LAG_RECORDS = 4


class Loop:
    """Make the worker on `lesson_log`, and then `run` it."""

    def __init__(
        self, settings: Settings, inbox: Inbox, health: Health, stop: Callable[[], bool]
    ) -> None:
        self._settings, self._inbox, self._health, self._stop = settings, inbox, health, stop
        self._inputs = Decoder(settings).topics
        self._clients = Clients(settings.kafka)
        self._watchdog = Watchdog(self._clients, stop, self._while_waiting, inbox.wake)
        self._phase: str | None = "connecting to Kafka"  # a reason not to be ready
        self._connection: Connection | None = None
        self._worker: Worker | None = None
        self._group: Group | None = None

    def lesson_topic_id(self) -> str:
        """It waits for Kafka, and may raise `Interrupted`."""
        return self._connect().lessons.id or ""

    def first_kept(self) -> int | None:
        """The first position that the lesson topic still has. None unless Kafka soon tells."""
        log = TopicPartition(self._settings.kafka.lessons, 0)

        def ask() -> int:
            with closing(Topics(self._clients)) as topics:
                return retrying(lambda: topics.starts([log]))[log]

        try:
            return self._watchdog.call("Kafka", ask, _ASKING_SECONDS)
        except StreamnbError:  # if the trouble lasts, connecting meets it again
            return None

    def lesson_log(self, facts: Facts) -> KafkaLog:
        self._facts, self._log = facts, KafkaLog(self._clients, self._watchdog, facts)
        return self._log

    def run(self, worker: Worker, connected: Callable[[], Checkpoints | None]) -> None:
        self._worker, self._health.can_score = worker, bool(worker.fold.models)
        try:
            link = self._connect()
            self._log.open(link.topics, link.lessons, link.publisher, worker.fold.position)
            checkpoints = connected()
            if self._catch_up(worker):
                self._work(worker, link, checkpoints)
        except Interrupted:
            logger.warning("stopped while waiting for Kafka; nothing acknowledged is lost")
        finally:
            self._watchdog.closed = True
        worker.replica.snapshot()  # the fold waits only between records, so it is whole

    def _connect(self) -> Connection:
        if self._connection is None:
            outage_seconds = self._settings.kafka.outage_seconds
            limit = outage_seconds if self._health.can_score else FIRST_CONTACT_SECONDS
            self._connection = Connection(
                self._settings, self._clients, self._watchdog, self._inputs, limit
            )
        return self._connection

    def _catch_up(self, worker: Worker) -> bool:
        """Before joining the group, so that no partition waits for it. False if told to stop."""
        self._phase = "catching up with the lesson log"
        replica, end = worker.replica, self._log.known_end
        while replica.fold.position < end:
            if self._stop():
                return False
            self._log.read(replica.fold.position, wait=True)
            replica.catch_up()
            self._while_waiting(0)
        worker.start()
        self._phase, self._health.can_score = "joining the consumer group", True
        return True

    def _work(self, worker: Worker, link: Connection, checkpoints: Checkpoints | None) -> None:
        watchdog, health, log = self._watchdog, self._health, self._log
        batches = Batches(worker, self._facts, health, self._clients, watchdog, link)
        self._group = group = batches.group
        first = TopicPartition(self._inputs[0], 0)
        checkpointer = checkpoints and Checkpointer(
            self._settings.kafka, checkpoints, link.topics, watchdog, lambda: first in group.grants
        )
        busy = False
        try:
            while not self._stop():
                watchdog.check()
                if group.has_joined:
                    self._phase = None
                self._report()
                busy = busy or worker.busy or log.at_hand(worker.fold.position) > 0
                self._inbox.serve(worker, 0 if busy else SLICE_SECONDS)
                worker.tick()
                if checkpointer:
                    checkpointer.tick(worker, self._facts, health)
                # A stale model is worse than a late prediction.
                busy = log.at_hand(worker.fold.position) > _LOG_LAG_RECORDS or batches.step()
            self._phase = "stopping"
            self._report()
            self._inbox.serve(worker)
            worker.replica.intake.commit()
            worker.replica.catch_up(log.end())  # so that stopped replicas can be compared
        finally:
            watchdog.closed = True
            wait([group.finished], _LEAVING_SECONDS)  # for its last commit

    def _while_waiting(self, seconds: float) -> None:
        self._report()
        if self._worker:
            self._inbox.serve(self._worker, seconds, teach=False)
        else:
            time.sleep(seconds / 10)

    def _report(self) -> None:
        health, held = self._health, self._group.assignments() if self._group else ()
        health.not_ready = self._watchdog.trouble or self._phase
        health.consumer_lag = {tuple(own.partition): max(own.end - own.done, 0) for own in held}
        if self._worker:
            health.log_lag = max(self._log.known_end - self._worker.fold.position, 0)
