"""The HTTP listener's connections: uvicorn, with a bound on their number and on their silence."""

import asyncio
from typing import Any

import h11
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from streamnb.config.listeners import HttpSettings
from streamnb.serve.gateway import CLOSING_SECONDS
from streamnb.serve.guard import refusal
from streamnb.serve.listen import BACKLOG


# httptools is faster than h11, but loses the body of a request that offers HTTP/2, and sets no
# limit on headers.
class _InOnePiece(h11.Connection):
    """A response's head leaves with its body. Apart, they would wake the client twice."""

    _head = b""

    def send(self, event: h11.Event) -> Any:
        data, self._head = self._head + (super().send(event) or b""), b""
        if isinstance(event, h11.Response):
            data, self._head = b"", data
        return data


def http_server(app: ASGIApp, settings: HttpSettings) -> uvicorn.Server:
    full = refusal("busy", "too many connections (http.connections); try again")
    lines = [b"HTTP/1.1 429 Too Many Requests", *map(b": ".join, full.raw_headers)]
    too_many = b"\r\n".join([*lines, b"connection: close", b"", full.body])

    class Connection(H11Protocol):
        """uvicorn alone waits for ever for a request's headers, and for a client to read."""

        _watch: asyncio.TimerHandle

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self.conn = _InOnePiece(h11.SERVER)
            self._is_refused = len(self.connections) > settings.connections
            if self._is_refused:
                transport.write(too_many)
                transport.write_eof()
                self._watch = self.loop.call_later(CLOSING_SECONDS, transport.abort)
            else:
                self._start_watch()

        def data_received(self, data: bytes) -> None:
            if not self._is_refused:
                super().data_received(data)

        def on_response_complete(self) -> None:
            self._watch.cancel()
            self._start_watch()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._watch.cancel()
            super().connection_lost(exc)

        def shutdown(self) -> None:
            super().shutdown()
            if self.transport.get_write_buffer_size():
                self.loop.call_later(CLOSING_SECONDS, self.transport.abort)

        def _start_watch(self) -> None:
            seconds = 2 * settings.read_seconds + settings.answer_seconds  # headers, body, answer
            self._watch = self.loop.call_later(seconds, self.transport.abort)

    config = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_graceful_shutdown=round(2 * CLOSING_SECONDS + settings.answer_seconds),
    )
    return uvicorn.Server(config)
