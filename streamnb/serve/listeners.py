"""Both listeners on one event loop, in a thread beside the worker's."""

import asyncio
import resource
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext

import uvloop
from fastapi import APIRouter

from streamnb.config.listeners import HttpSettings, SpamdSettings
from streamnb.config.settings import Settings
from streamnb.errors import StreamnbError
from streamnb.serve.gateway import Gateway
from streamnb.serve.http import create_app
from streamnb.serve.http_server import http_server
from streamnb.serve.listen import BACKLOG, listen_tcp, listen_unix
from streamnb.serve.spamd.server import SpamdServer

_POLL_SECONDS = 0.1


@contextmanager
def open_listeners(
    gateway: Gateway,
    routers: Sequence[APIRouter],
    stop: Callable[[], bool],
    on_closed: Callable[[], None],
) -> Iterator[None]:
    """Listen until `stop()` or the end of the block, answer what was accepted, and say so."""
    settings, left = gateway.settings, False
    _require_secrets(settings.http)
    _allow_descriptors(settings)
    lacks = None if settings.http.has_tokens else "set a token first, in STREAMNB_HTTP__TOKEN"
    with (
        listen_tcp("http", settings.http.address, lacks) as http,
        _listen_spamd(settings.spamd) as spamd,
        ThreadPoolExecutor(1, "listeners") as thread,
    ):
        serve = _serve(gateway, routers, http, spamd, lambda: left or stop())
        running = thread.submit(uvloop.run, serve)
        running.add_done_callback(lambda _: on_closed())
        try:
            yield
        finally:
            left = True
        running.result()


def _require_secrets(settings: HttpSettings) -> None:
    for name, named in settings.tokens.items():
        if named.token is None:
            raise StreamnbError(
                f"the token {name!r} has no secret: set http.tokens.{name}.token, or "
                f"STREAMNB_HTTP__TOKENS__{name.upper()}__TOKEN"
            )


def _listen_spamd(settings: SpamdSettings) -> AbstractContextManager[socket.socket | None]:
    if not settings.address:
        return nullcontext()
    if "/" in settings.address:
        return listen_unix("spamd", settings.address)
    lacks = "name the clients first, as in STREAMNB_SPAMD__ALLOW='[\"10.0.0.0/24\"]'"
    return listen_tcp("spamd", settings.address, None if settings.allow else lacks)


def _allow_descriptors(settings: Settings) -> None:
    """The usual soft limit is 1,024, and clients must never leave the store without any."""
    wanted = settings.http.connections + settings.spamd.connections + 2 * BACKLOG
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard)
        )


async def _serve(
    gateway: Gateway,
    routers: Sequence[APIRouter],
    http: socket.socket,
    spamd: socket.socket | None,
    stop: Callable[[], bool],
) -> None:
    spamd_server = spamd and SpamdServer(gateway, spamd)
    server = http_server(create_app(gateway, routers), gateway.settings.http)
    serving = asyncio.create_task(server.serve([http]))
    while not (stop() or serving.done()):
        await asyncio.sleep(_POLL_SECONDS)
    gateway.close()
    server.should_exit = True
    if spamd_server:
        await spamd_server.close()
    await serving
