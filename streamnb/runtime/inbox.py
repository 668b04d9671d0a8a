"""The bounded queue through which other threads reach the worker's."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse
from typing import Any, TypeVar

from streamnb.errors import Rejected
from streamnb.events import Answer, Event, Payload
from streamnb.runtime.ports import Batch
from streamnb.runtime.turns import Turns
from streamnb.runtime.worker import Worker

T = TypeVar("T")


class Busy(Exception):
    """The queue is full. Nothing of the request was taken."""


class Stopped(Exception):
    """The worker has stopped. The request may or may not have been applied."""


@dataclass(slots=True)
class _Request:
    future: Future[Any]
    origin: str = ""
    payloads: Sequence[Payload] = ()
    teaches: bool = False
    call: Callable[[Worker], Any] | None = None


class Inbox:
    def __init__(self, capacity: int) -> None:
        """`capacity` counts requests. Those that teach may fill half, to leave room to score."""
        self._capacity = capacity
        self._requests: list[_Request] = []
        self._changed = threading.Condition()
        self._closed = self._woken = False
        self._turns = Turns(self._changed)
        self._stream, self._offset = secrets.token_hex(8), 0

    def __len__(self) -> int:
        return len(self._requests)

    def submit(self, origin: str, payloads: Sequence[Payload]) -> Future[list[Answer]]:
        """Queue events, until `wake`. The future is done when all that they caused is durable."""
        teaches = any(
            isinstance(p, bytes) or (isinstance(p, Event) and p.teaches) for p in payloads
        )
        return self._put(_Request(Future(), origin, payloads, teaches))

    def call(self, function: Callable[[Worker], T], teaches: bool = False) -> Future[T]:
        """Queue a function, until `wake`. Unless it `teaches`, it may only read the worker."""
        return self._put(_Request(Future(), teaches=teaches, call=function))

    def wake(self) -> None:
        """From any thread: end the current or the next wait of `serve`."""
        with self._changed:
            self._woken = True
            self._changed.notify()

    def score_here(self) -> bool:
        """From any thread: do the scoring that is queued, if the worker rests. True if all is."""
        with self._turns.listeners_turn() as scorer:
            if scorer is None:
                return False
            taken = self._take(lambda request: not (request.teaches or request.call))
            try:
                with _failing(taken):
                    self._process(scorer.score, taken)
            except Exception as error:
                self._turns.failure = error
            if self._turns.failure or scorer.follows_up:
                self.wake()
            return not self._requests

    def tell_observers(self) -> None:
        """From any thread, before it reads what they keep."""
        with self._turns.listeners_turn() as scorer:
            if scorer:
                scorer.tell()

    @contextmanager
    def resting(self, worker: Worker) -> Iterator[None]:
        """Around a wait for the disk, between two records: scoring goes on meanwhile."""
        with self._turns.rest(worker):
            if self._requests:
                self.score_here()
            yield

    def serve(self, worker: Worker, timeout: float = 0, teach: bool = True) -> int:
        """On the worker's thread: answer what is queued, or comes within `timeout` seconds.

        Without `teach`, requests that need the lesson log stay queued. Returns how many it served.
        """

        def is_wanted(request: _Request) -> bool:
            return teach or not request.teaches

        with self._changed:
            with self._turns.rest(worker):
                self._changed.wait_for(
                    lambda: self._woken or any(map(is_wanted, self._requests)), timeout
                )
                self._woken = False
            taken = self._take(is_wanted)
        with _failing(taken):
            events = [request for request in taken if not request.call]
            # Scoring goes first and alone, so that it never waits for the log.
            self._process(partial(_score, worker), [r for r in events if not r.teaches])
            self._process(worker.process, [r for r in events if r.teaches])
            for request in taken:
                if request.call:
                    _call(request, request.call, worker)
        return len(taken)

    def close(self) -> None:
        with self._changed:
            self._closed, left, self._requests = True, self._requests, []
        _fail([request for request in left if request.future.set_running_or_notify_cancel()])

    def _put(self, request: _Request) -> Future[Any]:
        with self._changed:
            if self._closed:
                raise Stopped
            room = (self._capacity + 1) // 2 if request.teaches else self._capacity
            if len(self._requests) >= room:  # drop what its senders have given up on
                self._requests = [r for r in self._requests if not r.future.cancelled()]
            if len(self._requests) >= room:
                raise Busy
            self._requests.append(request)
        return request.future

    def _take(self, is_wanted: Callable[[_Request], bool]) -> list[_Request]:
        """Hold the lock. Those that their senders have given up on are dropped."""
        taken = list(filter(is_wanted, self._requests))
        self._requests = list(filterfalse(is_wanted, self._requests))
        return [request for request in taken if request.future.set_running_or_notify_cancel()]

    def _process(
        self, answer: Callable[[list[Batch]], list[Answer]], requests: list[_Request]
    ) -> None:
        if not requests:
            return
        payloads = [payload for request in requests for payload in request.payloads]
        offsets = range(self._offset + 1, self._offset + 1 + len(payloads))
        self._offset += len(payloads)
        origin = " or ".join(sorted({request.origin for request in requests}))
        answers = answer([Batch(self._stream, origin, offsets, payloads)])
        start = 0
        for request in requests:
            request.future.set_result(answers[start : start + len(request.payloads)])
            start += len(request.payloads)


def _score(worker: Worker, batches: list[Batch]) -> list[Answer]:
    """Unlike a listener's `Scorer`, it tells the observers before anyone has the answers."""
    report = worker.score(batches)
    worker.tell(report)
    return report.answers


def _call(request: _Request, function: Callable[[Worker], Any], worker: Worker) -> None:
    """No request ends the worker, unless it fails halfway through a change."""
    try:
        request.future.set_result(function(worker))
    except Exception as error:
        if request.teaches and not isinstance(error, Rejected):
            raise
        request.future.set_exception(error)


@contextmanager
def _failing(requests: list[_Request]) -> Iterator[None]:
    """If the worker fails, those that it has not answered are told so."""
    try:
        yield
    except BaseException:
        _fail(requests)
        raise


def _fail(requests: list[_Request]) -> None:
    for request in requests:
        if not request.future.done():
            request.future.set_exception(Stopped())
