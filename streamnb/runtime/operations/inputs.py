"""Events from another process: `run` and `imap` beside a running worker."""

import secrets
from collections import Counter
from collections.abc import Sequence
from typing import Any

from streamnb.errors import Rejected
from streamnb.events import Payload
from streamnb.runtime.operations.common import Slices
from streamnb.runtime.ports import Batch
from streamnb.runtime.wire import pack_answer, unpack_payload
from streamnb.runtime.worker import Worker

_EVENTS, _BYTES = 500, 2**19  # between two turns to the worker's own requests


def streams(worker: Worker, first: str) -> Slices:
    yield None
    return worker.replica.intake.streams(first)


def new_stream(worker: Worker, first: str | None) -> Slices:
    """A name for a file that starts with this hash, or for a pipe.

    Ids are derived from it, so where lessons may have come from another state it is random.
    """
    intake = worker.replica.intake
    if first is None:
        intake.set_fact("pipes", number := int(intake.fact("pipes") or 0) + 1)
        name, foreign = f"pipe{number}", worker.fold.imported
    else:
        name, foreign = f"{first}.{len(intake.streams(first))}", False
    yield None
    return name if worker.replica.alone and not foreign else f"{name}.{secrets.token_hex(4)}"


def process(
    worker: Worker,
    stream: str,
    origin: str,
    offsets: list[int],
    payloads: list[tuple[str, str, bytes]],
    replayable: bool,
    done: int,
    read: tuple[str, str] | None,
) -> Slices:
    """The payloads and answers are as `wire.py` packs them."""
    if len(offsets) != len(payloads):
        raise Rejected("invalid", "each payload needs an offset")
    answers: list[Any] = []
    outcomes: Counter[str] = Counter()
    start = size = 0
    for stop, payload in enumerate(payloads, 1):
        size += len(payload[2])
        if stop - start == _EVENTS or size >= _BYTES or stop == len(payloads):
            part = (offsets[start:stop], _unpacked(payloads[start:stop]))
            last = read if stop == len(payloads) else None
            report = worker.report([Batch(stream, origin, *part, replayable, done=done, read=last)])
            answers += map(pack_answer, report.answers)
            outcomes += report.outcomes_in_all()
            start, size = stop, 0
            yield None
    return {"answers": answers, "outcomes": outcomes}


def _unpacked(payloads: Sequence[tuple[str, str, bytes]]) -> list[Payload]:
    try:
        return list(map(unpack_payload, payloads))
    except Rejected:
        raise Rejected(
            "invalid", "this worker cannot read the events: is it of an older release?"
        ) from None
