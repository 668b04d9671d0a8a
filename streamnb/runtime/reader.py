"""One reader: a process that reads content for the worker, and the worker's end of it.

A process with threads cannot safely fork. So a *forker* is forked before there are any, and it
forks the readers when they are needed: they share the memory of all that was imported. A portion
and its result travel in a file in memory, so that neither side ever waits to write. The files are
used again, since new pages cost more than all the copying.

    the worker sends    a portion's size, with its file
    the reader sends    its process id, once it is ready; and then for each portion the size of the
                        result, which it has written over the portion, or DECLINED
"""

import gc
import os
import select
import signal
import socket
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from msgspec import msgpack

from streamnb.errors import Rejected, StreamnbError
from streamnb.events import Event
from streamnb.features.encoder import Encoder, load
from streamnb.features.extract import Style
from streamnb.runtime.content import Content, Portion, read_portion
from streamnb.runtime.warm_up import warm_up_reading

HUNG_SECONDS = 5.0  # after which a reader has hung
_ENCODER_SECONDS = 60.0  # more, to load and to run an encoder, which may be a large one
_DECLINED = -1  # the reader cannot load an encoder that the worker has loaded
_KEPT_BYTES = 2 * 2**20  # of a file that waits for its next portion


class ReaderLost(Exception):
    """It died, or it hung."""


class Task(NamedTuple):
    """A portion that a reader holds."""

    number: int
    portion: Portion
    file: int


class Reader:
    """Its methods raise ReaderLost or OSError if the process is of no more use."""

    def __init__(self, forker: socket.socket) -> None:
        self._socket, readers_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with readers_end:
            socket.send_fds(forker, [b"."], [readers_end.fileno()])
        self.pid = 0  # until it is ready
        self.tasks: deque[Task] = deque()
        self._spare_files: list[int] = []

    def is_ready(self, seconds: float = 0) -> bool:
        if not self.pid and self._has(select.POLLIN, seconds):
            self.pid = self._receive()
        return self.pid > 0

    def give(self, number: int, portion: Portion) -> None:
        file = self._spare_files.pop() if self._spare_files else os.memfd_create("streamnb")
        try:
            size = os.pwrite(file, _packed_portion(portion), 0)
            socket.send_fds(self._socket, [b"%d" % size], [file])
        except OSError:
            os.close(file)
            raise
        self.tasks.append(Task(number, portion, file))

    def has_result(self) -> bool:
        return bool(self.tasks) and self._has(select.POLLIN, 0)

    def take(self) -> tuple[int, Content]:
        """Wait for the result of its oldest task."""
        number, portion, file = self.tasks[0]
        if not self._has(select.POLLIN, _seconds_for(portion)):
            raise ReaderLost
        size = self._receive()
        content = read_portion(portion) if size == _DECLINED else _content(os.pread(file, size, 0))
        os.ftruncate(file, _KEPT_BYTES)
        self.tasks.popleft()
        self._spare_files.append(file)
        return number, content

    def end(self) -> None:
        with suppress(OSError):
            # Once it has hung up, its process id may be another's.
            if self.pid and not self._has(select.POLLHUP, 0):
                os.kill(self.pid, signal.SIGKILL)
        self._socket.close()
        for task in self.tasks:
            os.close(task.file)
        while self._spare_files:
            os.close(self._spare_files.pop())

    def _receive(self) -> int:
        message = self._socket.recv(32)
        if not message:
            raise ReaderLost
        return int(message)

    def _has(self, happening: int, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self._socket, happening)
        return bool(poll.poll(1000 * seconds))


def start_forker() -> socket.socket:
    """Each socket that is sent over the one returned gets a new reader at its other end."""
    workers_end, forkers_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if os.fork() == 0:
        _run_forker(forkers_end)
    forkers_end.close()
    return workers_end


def _run_forker(worker: socket.socket) -> NoReturn:
    """Until the worker has gone. Signals are for the worker, which finishes its batch first."""
    try:
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD:
            signal.signal(number, signal.SIG_IGN)
        with _only_open_file(worker) as requests:
            gc.freeze()
            while (file := _next_file(requests)) is not None:
                if os.fork() == 0:
                    requests.close()
                    _run_reader(socket.socket(fileno=file))
                    break
                os.close(file)
    finally:
        os._exit(0)


def _only_open_file(worker: socket.socket) -> socket.socket:
    """A reader must not keep the worker's lock, ports or output open."""
    kept = os.dup2(worker.fileno(), 3)
    nothing = os.open(os.devnull, os.O_RDWR)
    for standard in range(3):
        os.dup2(nothing, standard)
    os.closerange(4, os.sysconf("SC_OPEN_MAX"))
    return socket.socket(fileno=kept)


def _run_reader(worker: socket.socket) -> None:
    warm_up_reading()
    worker.send(b"%d" % os.getpid())
    while True:
        size, files, _, _ = socket.recv_fds(worker, 32, 1)
        if not files:  # the worker has gone
            return
        worker.send(b"%d" % _answer(files[0], int(size)))
        os.close(files[0])


def _answer(file: int, size: int) -> int:
    """Write the result over the portion, and return its size."""
    portion = _portion(os.pread(file, size, 0))
    signal.alarm(int(3 * _seconds_for(portion)) + 1)  # which ends it, if the worker cannot
    size = _DECLINED
    if _can_read(portion):
        size = os.pwrite(file, _packed_content(read_portion(portion)), 0)
    signal.alarm(0)
    return size


def _next_file(sender: socket.socket) -> int | None:
    """None once the sender has gone."""
    _, files, _, _ = socket.recv_fds(sender, 1, 1)
    return files[0] if files else None


def _can_read(portion: Portion) -> bool:
    try:
        for encoder in set().union(*portion.encoders.values()):
            load(encoder)
    except StreamnbError:
        return False
    return True


def _seconds_for(portion: Portion) -> float:
    return HUNG_SECONDS + (_ENCODER_SECONDS if portion.encoders else 0)


def _packed_portion(portion: Portion) -> bytes:
    """An id may be a number too large for msgpack."""
    events = [
        (e.id and str(e.id), e.text, e.mail, e.mail_base64, e.features) for e in portion.events
    ]
    return msgpack.encode((events, portion.styles, portion.encoders))


def _portion(packed: bytes) -> Portion:
    events, styles, encoders = msgpack.decode(
        packed, type=tuple[list[Any], list[Style], dict[int, list[Encoder]]]
    )
    events = [
        Event(id=id, text=text, mail=mail, mail_base64=mail_base64, features=features)
        for id, text, mail, mail_base64, features in events
    ]
    return Portion(events, styles, encoders)


def _packed_content(content: Content) -> bytes:
    rejected = {row: (why.kind, why.reason) for row, why in content.rejected.items()}
    return msgpack.encode((content.features, content.digests, content.ids, rejected))


def _content(packed: bytes) -> Content:
    features, digests, ids, reasons = msgpack.decode(packed)
    return Content(features, digests, ids, {row: Rejected(*why) for row, why in reasons.items()})
