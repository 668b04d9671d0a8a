"""Reading content on further cores, in processes whose death or hanging costs one event at most.

No library's pool is used. They replace a lost process by forking the worker, which is unsafe once
it has threads, or from a fresh interpreter, which takes over a second and 90 MB more. With pebble
the worker also spends twice as long on handing over a message. concurrent.futures cannot end one
process that hangs, and gives up the whole pool when one dies.
"""

import logging
import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from streamnb.runtime.content import Content, Portion, read_portion
from streamnb.runtime.reader import Reader, ReaderLost, start_forker

logger = logging.getLogger(__name__)

_MOST = 3  # readers, by default: more would only wait for the worker
_AHEAD = 3  # portions that one reader holds
_START_SECONDS = 300.0  # a first start may compile


@cache
def start_readers(count: int | None) -> "Readers":
    """Call this before any thread starts. Without a count, each further core gets one."""
    if not hasattr(os, "memfd_create"):
        return Readers(0)
    return Readers(min(len(os.sched_getaffinity(0)) - 1, _MOST) if count is None else count)


@dataclass(slots=True)
class _Work:
    """The portions of one call, by number."""

    portions: Sequence[Portion]
    waiting: deque[int]  # which nobody has begun
    done: dict[int, Content] = field(default_factory=dict)


class Readers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._readers: list[Reader] = []
        self._is_busy = False  # a listener may score in the middle of a batch, and reads for itself
        if count:
            self._forker = start_forker()

    def read(self, portions: Sequence[Portion]) -> Iterator[Content]:
        """The content of each portion, in order. The readers go on while the caller uses one."""
        if len(portions) < 2 or not self.count or self._is_busy:
            yield from map(read_portion, portions)
            return
        work = _Work(portions, waiting=deque(range(len(portions))))
        self._is_busy = True
        try:
            for number in range(len(portions)):
                yield self._content_of(number, work)
        finally:
            self._is_busy = False
            for reader in [reader for reader in self._readers if reader.tasks]:
                self._drop(reader)  # the caller gave up, and nobody will take these results

    def _content_of(self, needed: int, work: _Work) -> Content:
        """While the needed portion is not done, the worker reads one itself rather than wait."""
        self._exchange_keeping(needed, work)
        while needed not in work.done:
            if work.waiting:
                number = work.waiting.popleft()
                work.done[number] = read_portion(work.portions[number])
                self._exchange(work)
            else:
                self._exchange(work, wait_for=needed)
        return work.done.pop(needed)

    def _exchange_keeping(self, needed: int, work: _Work) -> None:
        """A portion that is needed at once is not handed out."""
        if work.waiting and work.waiting[0] == needed:
            work.waiting.popleft()
            self._exchange(work)
            work.waiting.appendleft(needed)
        else:
            self._exchange(work)

    def _exchange(self, work: _Work, wait_for: int | None = None) -> None:
        """Take the results that are there, and hand out portions."""
        self._start()
        for reader in list(self._readers):
            try:
                while reader.has_result() or any(task.number == wait_for for task in reader.tasks):
                    number, content = reader.take()
                    work.done[number] = content
                while work.waiting and len(reader.tasks) < _AHEAD and reader.is_ready():
                    reader.give(work.waiting[0], work.portions[work.waiting[0]])
                    work.waiting.popleft()
            except (ReaderLost, OSError):
                logger.warning("a reader died or hung; another reads its events one by one")
                self._drop(reader)
                for task in reader.tasks:
                    work.done[task.number] = self._one_by_one(task.portion)

    def _one_by_one(self, portion: Portion) -> Content:
        content = Content.empty()
        for row in range(len(portion.events)):
            content.extend(self._alone(portion.only(row)))
        return content

    def _alone(self, portion: Portion) -> Content:
        """An event is refused when two readers have failed on it: one may be killed by chance."""
        for _ in range(2):
            reader = self._idle_reader()
            if reader is None:
                return read_portion(portion)
            with suppress(ReaderLost, OSError):
                reader.give(0, portion)
                return reader.take()[1]
            self._drop(reader)
        return Content.unreadable("its reader died or hung on it")

    def _idle_reader(self) -> Reader | None:
        self._start()
        reader = next((reader for reader in self._readers if not reader.tasks), None)
        if reader is None:
            return None
        with suppress(ReaderLost, OSError):
            if reader.is_ready(_START_SECONDS):
                return reader
        self._drop(reader)
        return None

    def _start(self) -> None:
        try:
            while len(self._readers) < self.count:
                self._readers.append(Reader(self._forker))
        except OSError:  # the forker was killed
            self.count = len(self._readers)

    def _drop(self, reader: Reader) -> None:
        reader.end()
        self._readers.remove(reader)
        if not reader.pid:  # it could not even start, and another would fare no better
            self.count -= 1
