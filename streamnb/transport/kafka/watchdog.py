"""Waiting for Kafka without blocking the worker's thread, and giving up after a deadline."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import TypeVar

from kafka.errors import KafkaError

from streamnb.errors import StreamnbError
from streamnb.transport.kafka.clients import PASSING, Clients, explain

logger = logging.getLogger(__name__)
T = TypeVar("T")

SLICE_SECONDS = 0.1
FIRST_CONTACT_SECONDS = 20.0  # where nothing depends on us yet, a wrong address should fail soon
_GRACE_SECONDS = 3.0


class Interrupted(Exception):
    """The process was told to stop, and Kafka does not let it finish what it was doing."""


@dataclass(eq=False)
class Expectation:
    """Something that should happen now and again. Any thread may say that it has."""

    what: str  # follows "waiting for"
    grace: float  # seconds until it is overdue
    deadline: float
    silence: float = 0.0  # seconds

    def met(self) -> None:
        self.silence = 0.0


class Watchdog:
    """All but `wake` and `closed` is for the thread that waits."""

    def __init__(
        self,
        clients: Clients,
        stop: Callable[[], bool],
        pause: Callable[[float], object],
        wake: Callable[[], None],
    ) -> None:
        """`pause(seconds)` does what must go on during a wait, and returns early after `wake()`."""
        self.trouble: str | None = None  # what is overdue
        self.closed = False  # tells the threads to end
        self.wake = wake
        self._clients, self._stop, self._pause = clients, stop, pause
        self._expected: list[Expectation] = []
        self._tasks: list[Future[None]] = []
        self._checked = time.monotonic()

    def expect(self, what: str, grace: float = _GRACE_SECONDS, limit: float = inf) -> Expectation:
        deadline = min(limit, self._clients.settings.outage_seconds)
        self._expected.append(expectation := Expectation(what, grace, deadline))
        return expectation

    def start(self, task: Callable[[], None]) -> Future[None]:
        """Run a task until `closed`. If it fails, so does the next `check`."""
        self._tasks.append(future := self._spawn(task))
        return future

    def repeat(self, task: Callable[[], None], seconds: float) -> None:
        """Run a task again and again, whether or not the brokers answer."""

        def run() -> None:
            while not self.closed:
                with suppress(*PASSING):
                    task()
                time.sleep(seconds)

        self.start(run)

    def call(self, what: str, function: Callable[[], T], limit: float = inf) -> T:
        """The result of a function that blocks."""
        future = self._spawn(function)
        self.until(what, future.done, limit)
        return future.result()

    def until(self, what: str, done: Callable[[], object], limit: float = inf) -> None:
        self.check()
        expectation = self.expect(what, limit=limit)
        try:
            while not done():
                if self._stop() and expectation.silence > expectation.grace:
                    raise Interrupted
                self._pause(SLICE_SECONDS)
                self.check()
        finally:
            self._expected.remove(expectation)

    def check(self) -> None:
        """Raise if a task has failed, or if something is overdue beyond the deadline."""
        for task in self._tasks:
            if task.done():
                task.result()
        # Time in which this process was busy or suspended says nothing about the brokers.
        now = time.monotonic()
        step, self._checked = min(now - self._checked, 0.5), now
        for expectation in self._expected:
            expectation.silence += step
        overdue = [e for e in self._expected if e.silence > e.grace]
        complaints = self._clients.complaints
        if overdue and complaints.refusal and now - complaints.refused_at < _GRACE_SECONDS:
            raise explain(complaints.refusal, self._clients.settings)
        self._tell(f"waiting for {overdue[0].what}" if overdue else None)
        for expectation in overdue:
            if expectation.silence > expectation.deadline:
                raise StreamnbError(
                    f"gave up after {expectation.silence:.0f} s of waiting for {expectation.what} "
                    f"{self._where()}. Check that the brokers run, and whether they need kafka.tls "
                    "or a login. Then start again: nothing acknowledged is lost."
                )

    def _tell(self, trouble: str | None) -> None:
        if trouble and not self.trouble:
            logger.warning("%s %s", trouble, self._where())
        elif self.trouble and not trouble:
            logger.warning("Kafka answers again")
            self._clients.complaints.text = ""
        self.trouble = trouble

    def _where(self) -> str:
        complaint = self._clients.complaints.text
        return f"at {self._clients.settings.brokers}" + (f" ({complaint})" if complaint else "")

    def _spawn(self, function: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(function())
            except KafkaError as error:
                future.set_exception(explain(error, self._clients.settings))
            except BaseException as error:
                future.set_exception(error)
            self.wake()

        # A daemon, because a call that never returns must not keep the process alive.
        threading.Thread(target=run, daemon=True).start()
        return future
