"""The latest inputs, in memory only. On the disk words are hashed, so this is how `why` can spell
them for an id."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import compress

from streamnb.core.outcomes import Changes
from streamnb.events import Payload
from streamnb.runtime.past import Past
from streamnb.runtime.prepare import DecodedBatch

_BYTES = 8 * 2**20
_INPUT_BYTES = 1000  # in memory, beside its text


class Recent:
    def __init__(self) -> None:
        self._batches: deque[tuple[int, list[str], Sequence[Payload]]] = deque()  # size, ids
        self._size = 0
        self.past = Past()  # which reaches further back, where a history is kept

    def add(self, decoded: DecodedBatch) -> None:
        size = _INPUT_BYTES * len(decoded.events) + decoded.size
        self._batches.append((size, decoded.steps.ids, decoded.batch.payloads))
        self._size += size
        while self._size > _BYTES:
            self._size -= self._batches.popleft()[0]

    def with_id(self, id: str) -> Iterator[Payload]:
        """The latest first."""
        for _, ids, payloads in reversed(self._batches):
            if id in ids:
                yield from compress(payloads, (other == id for other in ids))

    def forget(self, changes: Changes) -> None:
        if changes.erases:
            self._batches.clear()
            self._size = 0
