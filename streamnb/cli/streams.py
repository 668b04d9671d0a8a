"""Recognising a file that was read before: it is the same stream while what was read matches."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from crc32c import CRC32CHash

from streamnb.cli.connection import Connection
from streamnb.events import Payload
from streamnb.runtime.ports import Batch
from streamnb.transport.files import Input

_FORMAT_1_DIGITS = 64  # it noted SHA-256, which took a twentieth of the time of a run on mail
_JOINED_AT_ONCE = 50  # inputs, which then stay in the processor's cache


def batches(worker: Connection, input: Input, size: int, again: bool) -> Iterator[Batch]:
    """A batch for each chunk. With `again`, it is a new stream even if it was read before."""
    name, first, done, digest = "", "", -1, CRC32CHash()
    for offsets, payloads in input.chunks(size):
        if offsets and not name and input.replayable:
            first = hashlib.sha256(_joined(input, payloads[:1])).hexdigest()[:12]
            known = [] if again else worker.operate("streams", first=first)
            name, done = _recognise(input, size, known) or (
                worker.operate("new_stream", first=first),
                -1,
            )
        elif offsets and not name:  # a pipe cannot be compared before it is read
            name = worker.operate("new_stream", first=None)
        read = None
        if offsets and input.replayable:
            _add([digest], input, payloads)
            read = (first, digest.hexdigest()) if offsets[-1] > done else None
        yield Batch(name, input.origin, offsets, payloads, input.replayable, done=done, read=read)


def _recognise(
    input: Input, size: int, known: list[tuple[str, int, str]]
) -> tuple[str, int] | None:
    """The known stream that matches furthest, and its last offset."""
    found, digests = None, list[Any]([CRC32CHash()])
    if any(len(expected) == _FORMAT_1_DIGITS for _, _, expected in known):
        digests.append(hashlib.sha256())
    for offsets, payloads in input.chunks(size) if known else ():
        start = 0
        while known and offsets and known[0][1] <= offsets[-1]:
            name, last, expected = known.pop(0)
            _add(digests, input, payloads[start : (start := bisect_right(offsets, last))])
            if any(digest.hexdigest() == expected for digest in digests):
                found = (name, last)
        if not known:
            break
        _add(digests, input, payloads[start:])
    return found


def _add(digests: list[Any], input: Input, payloads: Sequence[Payload]) -> None:
    for start in range(0, len(payloads), _JOINED_AT_ONCE):
        data = _joined(input, payloads[start : start + _JOINED_AT_ONCE])
        for digest in digests:
            digest.update(data)


def _joined(input: Input, payloads: Sequence[Payload]) -> bytes:
    lines: Sequence[Any] = payloads
    if set(map(type, payloads)) != {bytes}:
        lines = [line if isinstance(line, bytes) else input.identity(line) for line in payloads]
    return b"\n".join([*lines, b""])
