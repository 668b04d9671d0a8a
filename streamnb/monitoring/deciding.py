"""Works out the words that decided each verdict, for the history to keep.

That costs about ten times as much as the verdict and needs the model. So the worker's thread does
it between batches, in a small share of its time, and events wait here meanwhile.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from streamnb.events import Event, Prediction
from streamnb.runtime.past import Word
from streamnb.runtime.words import contest, deciding_words, has_words
from streamnb.runtime.worker import Worker

_SLICE_SECONDS = 0.02
_REST_FACTOR = 4  # times as long as the last slice took
_BYTES = 64 * 2**20  # past which scoring waits, so that no verdict goes without its words


class _Waiting(NamedTuple):
    number: int
    event: Event
    features: bytes
    prediction: Prediction
    size: int


class Deciding:
    def __init__(self, worker: Worker, keep: Callable[[int, list[Word]], None]) -> None:
        """`keep` takes a verdict's number, and its words."""
        self._worker, self._keep = worker, keep
        self._waiting: deque[_Waiting] = deque()
        self._size, self._rest_until = 0, 0.0

    def add(self, number: int, event: Event, features: bytes, prediction: Prediction) -> None:
        if len(prediction["probabilities"]) < 2 or not has_words(features):
            return
        content = event.mail_base64 or event.mail or str(event.text)
        size = len(content) + len(features) + len(str(event.meta))
        self._waiting.append(_Waiting(number, event, features, prediction, size))
        self._size += size
        if self._waiting[0].number <= number - self._worker.settings.monitoring.history:
            self._take()  # its verdict has left the history
        while self._size > _BYTES:
            self._work_out(self._take())

    def tick(self) -> None:
        if self._waiting and (start := time.monotonic()) >= self._rest_until:
            self.work(_SLICE_SECONDS)
            now = time.monotonic()
            self._rest_until = now + _REST_FACTOR * (now - start)

    def work(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._waiting and time.monotonic() < deadline:
            self._work_out(self._take())

    def settle(self, id: str) -> None:
        for waiting in [waiting for waiting in self._waiting if waiting.prediction["id"] == id]:
            self._waiting.remove(waiting)
            self._size -= waiting.size
            self._work_out(waiting)

    def _take(self) -> _Waiting:
        waiting = self._waiting.popleft()
        self._size -= waiting.size
        return waiting

    def _work_out(self, waiting: _Waiting) -> None:
        number, event, features, prediction, _ = waiting
        fold, rules = self._worker.fold, self._worker.rules.of(name := prediction["model"])
        scorer = fold.models.get(name) or fold.parent(rules.spec.get("parent"), name)
        if scorer is None or scorer.model.misfit(features):
            return
        if classes := contest(prediction["label"], prediction["probabilities"]):
            spelled = rules.terms(event)
            if explanation := scorer.model.explain(features, spelled, fold.under(scorer), classes):
                self._keep(number, deciding_words(explanation, features, spelled))
