"""How a command reaches the worker that holds the state.

The caller listens on a Unix socket in the state directory, and the worker calls it. Whoever may
write there may change the models anyway, so this needs no port and no secret; and what a caller
asks ends with it, so nothing is left for a later worker to find.

The caller sends [operation, arguments]. The worker sends [PROGRESS, share] until it sends
[RESULT, value] or [ERROR, reason].
"""

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from msgspec import msgpack

from streamnb.errors import StreamnbError
from streamnb.store.lock import InUse, hand_over, locked

PROGRESS, RESULT, ERROR = "progress", "result", "error"
_FOLDER, _ENDING = "requests", ".socket"
_START_SECONDS = 120  # for the worker to start on a request; it may be compiling
_POLL_SECONDS = 0.1
_LONGEST_ADDRESS = 100


class Channel:
    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(True)
        self._connection = Connection(connected.detach())

    def send(self, *message: Any) -> None:
        self._connection.send_bytes(msgpack.encode(message))

    def receive(self) -> Any:
        return msgpack.decode(self._connection.recv_bytes())

    def is_readable(self, seconds: float | None = 0) -> bool:
        """A message has come, or the other side has gone."""
        return self._connection.poll(seconds)

    def close(self) -> None:
        self._connection.close()


def call_worker(directory: Path, seconds: float = _START_SECONDS) -> Channel | None:
    """None if whoever held the state has let it go meanwhile."""
    (folder := directory / _FOLDER).mkdir(exist_ok=True)
    hand_over(directory)
    path, deadline = folder / secrets.token_hex(6), time.monotonic() + seconds
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            with _address(path) as address:
                listener.bind(address)
            listener.listen()
            listener.settimeout(_POLL_SECONDS)
            path.chmod(0o666)  # the worker may be another user's, and the directory guards it
            path = path.rename(path.with_suffix(_ENDING))
            while time.monotonic() < deadline:
                with suppress(TimeoutError):
                    return Channel(listener.accept()[0])
                with suppress(InUse), locked(directory):
                    return None
        finally:
            path.unlink(missing_ok=True)
    raise _not_taken(directory)


def ask(
    channel: Channel,
    directory: Path,
    request: tuple[str, Any],
    on_progress: Callable[[float], None],
    seconds: float = _START_SECONDS,
) -> Any:
    try:
        channel.send(*request)
        if not channel.is_readable(seconds):
            raise _not_taken(directory)
        while (reply := channel.receive())[0] == PROGRESS:
            if reply[1] is not None:
                on_progress(reply[1])
    except UnicodeEncodeError:
        raise StreamnbError("the command's arguments must be UTF-8") from None
    except (EOFError, ConnectionError):
        raise StreamnbError(
            "the worker stopped during the command. What it had begun, it finishes when it starts "
            "again. Then give the command again, if `streamnb inspect` shows that it is needed."
        ) from None
    if reply[0] == ERROR:
        raise StreamnbError(reply[1])
    return reply[1]


@contextmanager
def answering_callers(directory: Path, answer: Callable[[Channel], None]) -> Iterator[None]:
    """The worker's side: `answer` runs on a thread for each caller."""
    folder, ended = directory / _FOLDER, threading.Event()

    def serve(channel: Channel) -> None:
        with closing(channel), suppress(EOFError, OSError):  # the caller has gone
            answer(channel)

    def watch() -> None:
        while True:
            with suppress(OSError):
                for name in os.listdir(folder):
                    if channel := _connect(folder / name):
                        threading.Thread(target=serve, args=[channel], daemon=True).start()
            if ended.wait(_POLL_SECONDS):
                return

    folder.mkdir(exist_ok=True)
    hand_over(directory)
    watcher = threading.Thread(target=watch, name="requests", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _connect(path: Path) -> Channel | None:
    """Whatever else lies there is removed: an older release's request, or a dead caller's."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as own:
        if path.suffix == _ENDING:
            try:
                own.settimeout(1)
                with _address(path) as address:
                    own.connect(address)
                return Channel(own)
            finally:
                path.unlink(missing_ok=True)
        if path.lstat().st_mtime < time.time() - 2 * _START_SECONDS:
            path.unlink()
    return None


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's address is short, and a path need not be."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def _not_taken(directory: Path) -> StreamnbError:
    return StreamnbError(
        f"the worker on {directory} did not take the command within {_START_SECONDS} s: it is "
        "catching up, waits for its broker or its output, or is of an older release. Nothing was "
        "changed."
    )
