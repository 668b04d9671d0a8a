"""Keeps the history: recent verdicts, those that wait for review, and the subjects of lessons.

The worker's thread only queues them. A thread of their own writes them, and so does whoever
is about to read.
"""

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from streamnb.config.settings import Settings
from streamnb.core.outcomes import Changes
from streamnb.core.ports import Key
from streamnb.monitoring.deciding import Deciding
from streamnb.monitoring.excerpts import Beginning, Excerpt, excerpt
from streamnb.monitoring.unwritten import QUEUED, Unwritten
from streamnb.runtime.past import About, Past, PastVerdict
from streamnb.runtime.report import Report
from streamnb.runtime.worker import Worker
from streamnb.store.history import FILE, History, Unusable, discard

logger = logging.getLogger(__name__)
T = TypeVar("T")

_SPARE = 5  # times as many are queued as are listed, since others label some of them
_LESSONS_FOR_A_VERDICT = 10
_HELD = 200  # excerpts of events that were labelled on the page
_WRITTEN_AT_ONCE = 250
_MOST_UNWRITTEN = 2000  # with their beginnings. The worker's thread then writes them itself.
_REST_SECONDS = 0.5  # when all is written
_PAUSE_SECONDS = 3  # without a verdict. Batches come closer than that, even on a busy cluster.
_REST_FACTOR = 50  # otherwise, times as long as the last write took


class Verdicts(Past):
    def __init__(self, settings: Settings) -> None:
        self._state, self._settings = settings.state, settings.monitoring
        self._keeps_content = self._settings.keeps_content
        self._unwritten = Unwritten(settings)
        # In memory only, of those that are queued or held. Each is read when it is first shown.
        self._excerpts: dict[Key, Excerpt | Beginning] = {}
        self._held: deque[Key] = deque(maxlen=_HELD)
        self._history = History(None)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self.queued_models: frozenset[str] = frozenset()

    def attach(self, worker: Worker) -> None:
        """Once the worker holds the state directory."""
        self._open()
        self._deciding = Deciding(worker, self._unwritten.add_words)
        worker.observers.append(self._observe)
        worker.tickers.append(self._deciding.tick)
        worker.replica.watchers.append(self._follow)
        worker.recent.past = self
        threading.Thread(target=self._write_now_and_then, name="history", daemon=True).start()

    def finish(self, seconds: float) -> None:
        """On the worker's thread, before it ends: work out the deciding words that are due."""
        self._deciding.work(seconds)

    def close(self) -> None:
        self.read(lambda _: self._swap(History(None)))
        self._closed.set()

    def read(self, use: Callable[[History], T], most: int = sys.maxsize) -> T:
        """After writing what is queued, or so much of it at most."""
        with self._lock:
            try:
                self._write(most)
                return use(self._history)
            except Unusable as error:
                self._begin_again(error)
                return use(self._history)

    def settle(self, id: str) -> None:
        self._deciding.settle(id)

    def verdicts_on(self, id: str) -> list[PastVerdict]:
        return self.read(lambda history: history.verdicts_on(id))

    def about(self, keys: Sequence[Key]) -> dict[Key, About]:
        return self.read(lambda history: history.about(keys))

    def excerpts(self, keys: Sequence[Key]) -> dict[Key, Excerpt]:
        """Those that are in memory."""
        with self._lock:
            for key in keys:
                if not isinstance(content := self._excerpts.get(key), Excerpt | None):
                    self._excerpts[key] = excerpt(content)
            found = ((key, self._excerpts.get(key)) for key in keys)
            return {key: read for key, read in found if isinstance(read, Excerpt)}

    def hold(self, key: Key) -> None:
        """Keep an excerpt in memory when its event has left the queue."""
        with self._lock:
            if key not in self._held:
                self._held.append(key)

    def _open(self) -> None:
        with self._lock:
            try:
                if self._settings.history:
                    self._swap(History(self._state))
                else:
                    discard(self._state)
                if not self._keeps_content:
                    self._history.erase_content()
                self._unwritten.number = self._history.last_number()
                self._trim()
            except Unusable as error:
                self._begin_again(error)

    def _observe(self, report: Report) -> None:
        if self._keeps_content:
            self._unwritten.add(report, self._deciding.add)
            if len(self._unwritten) > _MOST_UNWRITTEN:
                self.read(lambda _: None)
        else:
            self._unwritten.add(report, None)

    def _follow(self, changes: Changes) -> None:
        """The state has seen to the file. This is for what was not written yet, or is in memory."""

        def follow(history: History) -> None:
            history.follow(changes)
            self._held.clear()
            self._trim()

        if changes.erases or changes.classes:
            self.read(follow)

    def _write_now_and_then(self) -> None:
        """A little at a time, so that no event waits for Python's lock. Faster in a pause."""
        rest = _REST_SECONDS
        while not self._closed.wait(rest):
            start = time.thread_time()
            self.read(lambda _: None, _WRITTEN_AT_ONCE)
            is_pause = time.time() - self._unwritten.added_at > _PAUSE_SECONDS
            rest = (time.thread_time() - start) * (1 if is_pause else _REST_FACTOR)
            if not len(self._unwritten):
                rest = _REST_SECONDS

    def _write(self, most: int) -> None:
        if not len(self._unwritten):
            return
        rows = self._unwritten.take(most)
        self._excerpts |= rows.beginnings
        self._history.add(rows.scored, rows.labelled)
        if self._keeps_content:
            self._history.add_words(rows.words)
            self._history.add_lessons(rows.lessons, rows.late)
        self._trim()

    def _trim(self) -> None:
        history, settings = self._history, self._settings
        history.trim_queue(QUEUED, _SPARE * settings.unsure_events)
        history.trim(settings.history, _LESSONS_FOR_A_VERDICT * settings.history)
        queued = history.queued()
        kept = queued.union(self._held)
        self._excerpts = {key: read for key, read in self._excerpts.items() if key in kept}
        self.queued_models = frozenset(model for model, _ in queued)

    def _begin_again(self, error: Unusable) -> None:
        """A file that is left behind could not be erased from. The next start makes a new one."""
        logger.warning(
            "cannot use %s (%s). It is deleted, and the history of verdicts is kept in memory "
            "until the next start.",
            *(self._state / FILE, error),
        )
        self._swap(History(None))
        self._excerpts.clear()
        with suppress(OSError):
            discard(self._state)

    def _swap(self, history: History) -> None:
        self._history.close()
        self._history = history
