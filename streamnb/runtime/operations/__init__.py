"""What the commands and the HTTP routes ask of a worker.

An operation is a generator that yields whenever the worker may turn to other things, and returns
plain data. So none holds up scoring, and each is written once for every way in.
"""

import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

from pydantic import ConfigDict, ValidationError, validate_call

from streamnb.errors import Rejected
from streamnb.runtime.operations import (
    challenging,
    changing,
    inputs,
    inspecting,
    lessons,
    rescore,
    revising,
    sources,
    why,
)
from streamnb.runtime.operations.common import WAITING, Slices
from streamnb.runtime.worker import Worker

_SLICE_SECONDS = 0.02
REST_SECONDS = 0.005  # after a step that is `waiting`

_READING: dict[str, Callable[..., Slices]] = {
    "inspect": inspecting.inspect,
    "models": inspecting.models,
    "sources": sources.sources,
    "lessons": lessons.lessons,
    "why": why.why,
    "rescore": rescore.rescore,
    "preview": revising.preview,
    "unsourced": revising.unsourced,
    "streams": inputs.streams,
}
_WRITING: dict[str, Callable[..., Slices]] = {
    "undo": revising.undo,
    "rename": revising.rename,
    "retire": revising.retire,
    "rebuild": changing.rebuild,
    "remove": changing.remove,
    "challenge": challenging.challenge,
    "drop_challenger": challenging.drop_challenger,
    "promote": challenging.promote,
    "upload": changing.upload,
    "import": changing.install,
    "finish": changing.finish,
    "snapshot": changing.snapshot,
    "clear_dead_letters": changing.clear_dead_letters,
    "new_stream": inputs.new_stream,
    "process": inputs.process,
}


class Step(NamedTuple):
    done: bool
    value: Any  # the result; until then the share that is done, if that is known
    waiting: bool = False


class Operation:
    """Made on any thread. `step` is for the worker's."""

    def __init__(self, name: str, arguments: Mapping[str, Any]) -> None:
        if name not in _READING and name not in _WRITING:
            raise Rejected("invalid", f"this worker cannot {name!r}: is it of an older release?")
        self.name, self._arguments = name, arguments
        self.writes = name in _WRITING and arguments.get("dry_run") is not True
        self._slices: Slices | None = None

    def step(self, worker: Worker) -> Step:
        """Arguments that make no sense are refused, so that no request can end the worker."""
        try:
            self._slices = self._slices or _validating(self.name)(worker, **self._arguments)
            return self._run(self._slices)
        except (TypeError, ValueError, OverflowError) as error:
            if worker.replica.applying or isinstance(error, Rejected):
                raise
            if isinstance(error, ValidationError):
                first = error.errors()[0]
                raise Rejected("invalid", f"{first['loc'][0]}: {first['msg']}") from None
            raise Rejected("invalid", f"cannot {self.name}: {error}") from None

    def _run(self, slices: Slices) -> Step:
        deadline = time.monotonic() + _SLICE_SECONDS
        try:
            while (share := next(slices)) != WAITING and time.monotonic() < deadline:
                pass
        except StopIteration as end:
            return Step(True, end.value)
        return Step(False, None if share == WAITING else share, share == WAITING)


def carry_out(
    worker: Worker,
    operation: Operation,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Any:
    """For a worker that has nothing else to do."""
    while not (step := operation.step(worker)).done:
        if step.value is not None:
            on_progress(step.value)
        time.sleep(REST_SECONDS if step.waiting else 0)
    return step.value


@cache
def _validating(name: str) -> Callable[..., Slices]:
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(
        (_READING | _WRITING)[name]
    )
