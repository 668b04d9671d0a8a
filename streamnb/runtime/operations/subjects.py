"""Reading the history from an operation. That may wait for the disk, so another thread does it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from streamnb.runtime.operations.common import WAITING, Slices
from streamnb.runtime.past import About
from streamnb.runtime.worker import Worker

_PATIENCE_SECONDS = 0.002
_reader = ThreadPoolExecutor(1, "subjects")


def with_subjects(worker: Worker, events: list[dict[str, Any]]) -> Slices:
    """Each with the fields of `About`, where the history has them."""
    keys = [(event["model"], event["id"]) for event in events]
    known = yield from _aside(lambda: worker.recent.past.about(keys))
    return [event | described(known.get(key)) for event, key in zip(events, keys, strict=True)]


def past_verdicts(worker: Worker, id: str) -> Slices:
    worker.recent.past.settle(id)
    return (yield from _aside(lambda: worker.recent.past.verdicts_on(id)))


def described(about: About | None) -> dict[str, str]:
    return {name: text for name, text in about._asdict().items() if text} if about else {}


def _aside(read: Callable[[], Any]) -> Slices:
    reading = _reader.submit(read)
    while not wait([reading], _PATIENCE_SECONDS).done:
        yield WAITING
    return reading.result()
