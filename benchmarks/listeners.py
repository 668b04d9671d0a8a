"""The listeners' cost and latency, on mail that is labelled spam and ham.

Of a sample, half is taught and half is scanned. CPU time is the servers' alone, and includes the
connection.
"""

import asyncio
import json
import random
import shutil
import socket
import statistics
import tempfile
import time
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count

from benchmarks.peers import raw_mail
from benchmarks.process import OURS, Python, cpu_seconds, sides
from benchmarks.rspamd import trained_rspamd
from benchmarks.throughput import spread, times_as_fast
from tests.serve.mail import request
from tests.server import Server, serving

Mail = Sequence[tuple[bytes, str]]
CLIENTS = 8  # at once, for full load
_SAMPLE = 3000
_calls = count()


def measure(events: Sequence[bytes], rounds: int) -> Iterator[str]:
    sample = map(json.loads, random.Random(0).sample(events, min(_SAMPLE, len(events))))
    mail = [(raw_mail(e) or b"", "spam" if e["label"] == "spam" else "ham") for e in sample]
    taught, scanned = mail[::2], mail[1::2]
    yield from _one_client(taught, scanned, rounds)
    if shutil.which("rspamd") and shutil.which("redis-server"):
        yield from _scan_cost(taught, scanned, rounds)
    else:
        yield "spamd: the comparison needs the programs rspamd and redis-server"
    yield from _latency(taught, scanned, rounds)
    yield f"`streamnb serve` is ready after {spread(_ready_seconds(taught, rounds), 2)} s"


def _one_client(taught: Mail, scanned: Mail, rounds: int) -> Iterator[str]:
    """Beside the released commit. The servers take turns."""

    def seconds(server: Server, port: int, requests: list[bytes]) -> tuple[float, float]:
        cpu, wall = cpu_seconds(server.process.pid), time.perf_counter()
        asyncio.run(_flood(port, requests, 1))
        return cpu_seconds(server.process.pid) - cpu, time.perf_counter() - wall

    ours, released = sides()
    with _trained(taught, ours) as new, _trained(taught, released) as old:
        for listener in "spamd", "HTTP":
            runs = [
                [seconds(server, *_listeners(server, scanned)[listener]) for server in (new, old)]
                for _ in range(rounds)
            ]
            cpu, wall = ([[run[side][at] for run in runs] for side in (0, 1)] for at in (0, 1))
            rate, old_rate = (len(scanned) / statistics.median(own) for own in cpu)
            yield (
                f"{listener}, one client: {rate:,.0f} a CPU second, released {old_rate:,.0f}: "
                f"{times_as_fast(*cpu)} times as fast, {times_as_fast(*wall)} in wall time"
            )


def _listeners(server: Server, mail: Mail) -> dict[str, tuple[int, list[bytes]]]:
    """Each call gives the messages a last line of their own, since few are scanned twice in use."""
    last_line = b"\n%d\n" % next(_calls)
    mail = [(raw + last_line, label) for raw, label in mail]
    return {
        "spamd": (server.spamd_port, _spamd_requests(mail)),
        "HTTP": (server.port, _http_requests(mail)),
    }


def _scan_cost(taught: Mail, scanned: Mail, rounds: int) -> Iterator[str]:
    """The servers take turns."""

    def seconds(port: int, pids: list[int], clients: int) -> float:
        before = cpu_seconds(*pids)
        replies = asyncio.run(_flood(port, _spamd_requests(scanned), clients))
        _check_verdicts(scanned, replies)
        return cpu_seconds(*pids) - before

    with _trained(taught) as server, trained_rspamd(taught) as rspamd:
        sides = ((server.spamd_port, [server.process.pid]), rspamd)
        for clients in (64, CLIENTS, 1):
            pairs = [[seconds(*side, clients) for side in sides] for _ in range(rounds)]
            ours, theirs = (len(scanned) / statistics.median(s) for s in zip(*pairs, strict=True))
            yield (
                f"spamd, {clients} at once: {ours:,.0f} a second, rspamd {theirs:,.0f}: "
                f"{spread([peer / own for own, peer in pairs])} times as fast"
            )


def _latency(taught: Mail, scanned: Mail, rounds: int) -> Iterator[str]:
    """With requests that arrive at random, at one rate for both sides. The servers take turns."""

    def percentiles(server: Server, listener: str, rate: float) -> list[float]:
        seconds = asyncio.run(_paced(*_listeners(server, scanned)[listener], rate))
        return statistics.quantiles(seconds, n=100)

    def full_rate(server: Server, listener: str) -> float:
        port, requests = _listeners(server, scanned)[listener]
        start = time.perf_counter()
        asyncio.run(_flood(port, requests, CLIENTS))
        return len(requests) / (time.perf_counter() - start)

    ours, released = sides()
    with _trained(taught, ours) as new, _trained(taught, released) as old:
        for listener in "spamd", "HTTP":
            rate = min(full_rate(server, listener) for server in (new, old)) / 2
            runs = [[percentiles(s, listener, rate) for s in (new, old)] for _ in range(rounds)]
            for side, cuts in zip(("ours", "released"), zip(*runs, strict=True), strict=True):
                p50, p99 = (spread([1000 * each[at] for each in cuts]) for at in (49, 98))
                yield f"{listener} at {rate:,.0f} a second, {side}: p50 {p50}, p99 {p99} ms"


def _ready_seconds(taught: Mail, rounds: int) -> list[float]:
    """From the start of the process to /readyz, with a stored model and compiled kernels."""
    with tempfile.TemporaryDirectory() as state:
        with serving(state) as server:
            _teach(server, taught)
        seconds = []
        for _ in range(rounds):
            start = time.perf_counter()
            with serving(state):
                seconds.append(time.perf_counter() - start)
    return seconds


@contextmanager
def _trained(taught: Mail, python: Python = OURS) -> Iterator[Server]:
    options = {"spamd": True, "command": [*python, "-m", "streamnb"]}
    with tempfile.TemporaryDirectory() as state, serving(state, **options) as server:
        _teach(server, taught)
        yield server


def _teach(server: Server, taught: Mail) -> None:
    events = [{"mail_base64": b64encode(raw).decode(), "label": label} for raw, label in taught]
    for at in range(0, len(events), 100):
        server.post_all(events[at : at + 100])


def _check_verdicts(mail: Mail, replies: list[bytes]) -> None:
    """A server that did not classify would be fast for nothing."""
    scores = [float(reply.split(b" ; ")[1].split()[0]) for reply in replies]
    spam, ham = (
        statistics.mean(
            score for score, (_, label) in zip(scores, mail, strict=True) if label == kind
        )
        for kind in ("spam", "ham")
    )
    if spam <= ham:
        raise RuntimeError("a server does not tell spam from ham")


def _spamd_requests(mail: Mail) -> list[bytes]:
    return [request("CHECK", raw, "1.5") for raw, _ in mail]


def _http_requests(mail: Mail) -> list[bytes]:
    head = b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: message/rfc822\r\n"
    return [head + b"Content-Length: %d\r\n\r\n%b" % (len(raw), raw) for raw, _ in mail]


class _Client:
    """It keeps HTTP connections open, as libraries do. spamd has one for each request."""

    def __init__(self, port: int) -> None:
        self._port, self._idle = port, list[socket.socket]()

    async def ask(self, data: bytes) -> bytes:
        loop, is_http, reply = asyncio.get_running_loop(), data.startswith(b"POST"), b""
        if self._idle:
            connection = self._idle.pop()
        else:
            connection = socket.create_connection(("127.0.0.1", self._port))
            connection.setblocking(False)
        await loop.sock_sendall(connection, data)
        while not (is_http and reply.endswith(b"}\n")) and (
            piece := await loop.sock_recv(connection, 2**16)
        ):
            reply += piece
        self._idle.append(connection) if is_http else connection.close()
        if not reply.startswith((b"SPAMD/1.1 0 ", b"HTTP/1.1 200 ")):
            raise RuntimeError(f"a scan was refused: {reply[:200]!r}")
        return reply

    def close(self) -> None:
        for connection in self._idle:
            connection.close()


async def _flood(port: int, requests: list[bytes], clients: int) -> list[bytes]:
    replies, left = [b""] * len(requests), enumerate(requests)

    async def ask_all() -> None:
        with closing(_Client(port)) as client:
            for at, data in left:
                replies[at] = await client.ask(data)

    await asyncio.gather(*(ask_all() for _ in range(clients)))
    return replies


async def _paced(port: int, requests: list[bytes], rate: float) -> list[float]:
    """Each is sent when it is due, whatever is unanswered, so a stall cannot hide later ones."""

    async def timed(data: bytes, sent: float) -> float:
        await client.ask(data)
        return time.perf_counter() - sent

    chance, due, asked = random.Random(0), time.perf_counter(), []
    with closing(_Client(port)) as client:
        for data in requests:
            due += chance.expovariate(rate)
            await asyncio.sleep(due - time.perf_counter())
            asked.append(asyncio.create_task(timed(data, time.perf_counter())))
        return await asyncio.gather(*asked)
