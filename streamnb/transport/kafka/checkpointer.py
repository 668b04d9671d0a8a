"""When a checkpoint is written, and how far the lesson topic is trimmed. A thread does both."""

import logging
import threading
import time
from collections.abc import Callable
from math import inf
from typing import Protocol

from kafka import TopicPartition
from kafka.errors import KafkaError

from streamnb.config.kafka import KafkaSettings
from streamnb.errors import StreamnbError
from streamnb.runtime.facts import FOLDED, Facts
from streamnb.runtime.health import Health
from streamnb.runtime.worker import Worker
from streamnb.transport.kafka.clients import explain
from streamnb.transport.kafka.topics import Topics
from streamnb.transport.kafka.watchdog import Watchdog

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 60
_SKEW_SECONDS = 60  # by which the workers' clocks may differ without remark


class Checkpoints(Protocol):
    """Those of one lesson topic. Each is known by its log position and its Unix time."""

    def kept(self) -> list[tuple[int, float]]:
        """Oldest first."""

    def write(self) -> tuple[int, float]:
        """The state's last snapshot. It is among those kept only when it has been read back."""

    def verify(self, checkpoint: tuple[int, float]) -> None: ...

    def remove(self, checkpoint: tuple[int, float]) -> None: ...


class Ages:
    """How old the checkpoints are. Their names tell, but by a clock that can be set back."""

    def __init__(self) -> None:
        self._written: dict[tuple[int, float], float] | None = None  # by time.monotonic

    def of_newest(self, kept: list[tuple[int, float]]) -> float:
        """In seconds."""
        known = self._written or {}
        self._written = {
            checkpoint: known[checkpoint] if checkpoint in known else self._when(checkpoint)
            for checkpoint in kept
        }
        return time.monotonic() - max(self._written.values(), default=-inf)

    def _when(self, checkpoint: tuple[int, float]) -> float:
        age = time.time() - checkpoint[1]
        if age < -_SKEW_SECONDS:
            logger.warning(
                "the checkpoint at log position %d is dated %.1f hours ahead of this clock: check "
                "the workers' clocks. Checkpoints go on regardless.",
                *(checkpoint[0], -age / 3600),
            )
            if self._written is None:  # otherwise it has come since the last look
                return -inf
        return time.monotonic() - max(age, 0)


class Checkpointer:
    def __init__(
        self,
        settings: KafkaSettings,
        checkpoints: Checkpoints,
        topics: Topics,
        watchdog: Watchdog,
        is_writer: Callable[[], bool],
    ) -> None:
        """`is_writer` holds for one worker of the group. Two at once would do no harm."""
        self._settings, self._checkpoints, self._topics = settings, checkpoints, topics
        self._watchdog, self._is_writer = watchdog, is_writer
        self._log, self._ages = TopicPartition(settings.lessons, 0), Ages()
        self._position, self._newest = 0, 0.0
        self._wanted, self._taken = threading.Event(), threading.Event()  # a snapshot
        self._syncing: int | None = None  # its position, until it is on the disk
        watchdog.repeat(self._turn, min(settings.checkpoint_seconds / 4, _LOOK_SECONDS))

    def tick(self, worker: Worker, facts: Facts, health: Health) -> None:
        """On the worker's thread."""
        self._position, health.checkpoint_time = worker.fold.position, self._newest
        if self._wanted.is_set() and not worker.replica.scrub_due:  # or erased bytes would be in it
            self._wanted.clear()
            worker.replica.snapshot(wait=False)
            self._syncing = self._position
        if self._syncing is not None and int(facts.fact(FOLDED) or 0) >= self._syncing:
            self._syncing = None
            self._taken.set()

    def _turn(self) -> None:
        """A failure costs a checkpoint, and never the worker."""
        try:
            kept = self._checkpoints.kept()
            age = self._ages.of_newest(kept)
            self._newest = max(time.time() - age, 0.0)
            # Until all are current, so that what was erased leaves also when nothing else comes.
            oldest = kept[0][0] if len(kept) >= self._settings.checkpoints_kept else 0
            wanted = self._is_writer() and self._position > oldest
            if wanted and (age >= self._settings.checkpoint_seconds or self._is_outrun(kept)):
                self._write()
        except (StreamnbError, KafkaError) as error:
            logger.error("checkpoints: %s", explain(error, self._settings))

    def _is_outrun(self, kept: list[tuple[int, float]]) -> bool:
        newest = kept[-1][0]
        if outrun := self._topics.starts([self._log])[self._log] > newest:
            logger.error(
                "the lesson topic has dropped records that no checkpoint holds, so one is written "
                "now. Raise the topic's retention, or lower kafka.checkpoint_seconds."
            )
        return outrun

    def _write(self) -> None:
        self._taken.clear()
        self._wanted.set()
        while not self._taken.wait(1):
            if self._watchdog.closed:
                return
        position, self._newest = self._checkpoints.write()
        logger.info("wrote and verified a checkpoint at log position %d", position)
        kept, most = self._checkpoints.kept(), self._settings.checkpoints_kept
        if self._settings.trim_lessons and len(kept) >= most:
            self._trim(kept[-most])
        for old in kept[:-most]:
            self._checkpoints.remove(old)

    def _trim(self, oldest: tuple[int, float]) -> None:
        """Never up to the newest: the other workers need time to pass a position."""
        self._checkpoints.verify(oldest)
        self._topics.delete_before(self._log, oldest[0])
