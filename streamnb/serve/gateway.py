"""What both listeners share: the way to the worker, and the bound on what their clients hold."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, TypeVar

from streamnb.config.settings import Settings
from streamnb.errors import Damaged, Rejected
from streamnb.events import Answer, Payload
from streamnb.runtime.health import Health
from streamnb.runtime.inbox import Busy, Inbox, Stopped
from streamnb.runtime.operations import REST_SECONDS, Operation
from streamnb.runtime.worker import Worker

T = TypeVar("T")
_POOL_BYTES = 128 * 2**20  # for large requests, and as much again that only small ones may use
SMALL_BYTES = 512 * 1024
_START_POLL_SECONDS = 0.02
_TURN_SECONDS = 0.005
CLOSING_SECONDS = 2  # what a client that is still sending or receiving has after SIGTERM


class Gateway:
    """For the listeners' thread only. It refuses with `Rejected`, of kind busy or unavailable."""

    def __init__(self, settings: Settings, inbox: Inbox, health: Health) -> None:
        self.settings, self.health = settings, health
        self._inbox = inbox
        self._transfers: set[asyncio.Timeout] = set()
        self._queued: list[Future[Any]] = []  # in this turn of the loop
        self._closing = False
        self.held_bytes = 0
        self.large_bytes = max(
            _POOL_BYTES, 2 * settings.limits.event_bytes, settings.spamd.message_bytes
        )

    async def answers(
        self, listener: str, payloads: Sequence[Payload], seconds: float
    ) -> list[Answer]:
        """Returns when all that the payloads caused is durable."""
        return await self._ask(lambda: self._inbox.submit(listener, payloads), seconds)

    async def tell_observers(self) -> None:
        """So that what a route reads has all the events that were answered."""
        self._inbox.tell_observers()

    async def call(
        self, function: Callable[[Worker], T], seconds: float, teaches: bool = False
    ) -> T:
        """On the worker's thread."""
        return await self._ask(lambda: self._inbox.call(function, teaches), seconds)

    async def operate(self, name: str, /, **arguments: Any) -> Any:
        """One of `runtime.operations`. It may take long: only each slice has a deadline."""
        operation, seconds = Operation(name, arguments), self.settings.http.answer_seconds
        try:
            while not (step := await self.call(operation.step, seconds, operation.writes)).done:
                if self._closing:
                    raise Rejected("unavailable", "the worker is stopping; ask again")
                await asyncio.sleep(REST_SECONDS if step.waiting else 0)
        except Damaged as error:
            raise Rejected("unavailable", f"the state is damaged ({error})") from None
        return step.value

    @asynccontextmanager
    async def transfer(self, seconds: float) -> AsyncIterator[None]:
        """A timeout for waiting on a client, which `close` brings forward."""
        async with asyncio.timeout(CLOSING_SECONDS if self._closing else seconds) as timeout:
            self._transfers.add(timeout)
            try:
                yield
            finally:
                self._transfers.remove(timeout)

    def close(self) -> None:
        self._closing = True
        for timeout in self._transfers:
            if not timeout.expired():
                timeout.reschedule(asyncio.get_running_loop().time() + CLOSING_SECONDS)

    async def _ask(self, put: Callable[[], Future[T]], seconds: float) -> T:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        try:
            while not self.health.can_score:  # mail would rather wait out a restart
                if self._closing or loop.time() > deadline:
                    raise Rejected("unavailable", f"the worker is not ready: {self._state()}")
                await asyncio.sleep(_START_POLL_SECONDS)
            queued = put()
            if not self._queued:
                loop.call_soon(self._give_way)
            self._queued.append(queued)
            await asyncio.sleep(0)
            if queued.done() or await _finished(queued, deadline):
                return queued.result()
        except Busy:
            reason = "the queue is full (worker.queue_requests), and nothing was taken"
            raise Rejected("busy", f"{reason}; try again") from None
        except Stopped:
            raise Rejected("unavailable", "the worker is stopping; send it again") from None
        reason = f"no answer in {seconds:g} seconds (answer_seconds): {self._state()}"
        if queued.cancel():
            raise Rejected("busy", f"{reason}. Nothing was taken; try again")
        raise Rejected("unavailable", f"{reason}. Send it again")

    def _state(self) -> str:
        return self.health.not_ready or "the worker is overloaded"

    def _give_way(self) -> None:
        """Score this turn's requests as one batch, or rest while the worker answers them.

        Two threads that run at once pass Python's lock to and fro, which costs more than a scan.
        """
        queued, self._queued = self._queued, []
        if self.held_bytes > SMALL_BYTES or not self._inbox.score_here():
            self._inbox.wake()
            wait(queued, _TURN_SECONDS)


async def _finished(queued: Future[Any], deadline: float) -> bool:
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def tell(_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(done.set)

    queued.add_done_callback(tell)
    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            await done.wait()
    return queued.done()


class Hold:
    """One request's part of the bytes that all may hold. It counts what came, not what was said."""

    def __init__(self, gateway: Gateway, size: int = 0) -> None:
        """`size` is held already, so it cannot be refused."""
        self.gateway, self.size = gateway, size

    def __enter__(self) -> Self:
        self.gateway.held_bytes += self.size
        return self

    def __exit__(self, *error: object) -> None:
        self.gateway.held_bytes -= self.size

    def add(self, size: int) -> None:
        gateway = self.gateway
        self.size += size
        gateway.held_bytes += size
        if self.size > gateway.large_bytes:
            reason = f"the request would take over {gateway.large_bytes:,} bytes; send it in parts"
            raise Rejected("too_large", reason)
        reserve = _POOL_BYTES if self.size <= SMALL_BYTES else 0
        if gateway.held_bytes > gateway.large_bytes + reserve:
            raise Rejected("busy", "other requests hold all the memory for input; try again")
