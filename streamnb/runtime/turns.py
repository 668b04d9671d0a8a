"""Which thread may be in the worker. This is the whole rule:

1. The worker's thread owns the fold and the store. Nobody else enters while it works.
2. It *rests* while it waits for a request, for Kafka or for the disk, and while it grows a table
   that no scan uses. That is always between two records, so the fold is whole. But it may be in the
   middle of a commit or of a snapshot.
3. While it rests, one listener at a time may enter, and gets a `Scorer`. That changes nothing in
   the fold, though the ledger's cache may store a segment to make room. It writes pending events
   and dead letters, which the commit that is under way does not wait for.
4. The listener holds the lock meanwhile, and the worker's thread needs it to end its rest.
5. As a rest begins, the worker's thread takes such a turn itself, for scans that are queued.
6. The observers hear of a rest's scans together: when it ends, when there are many, or when a
   listener is about to read what they keep. One at a time, they would cost a fifth of a scan.

Otherwise every scan would wait for the slowest disk write. And handing a lone request to the
worker's thread and back costs as much as scoring it.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from streamnb.events import Answer
from streamnb.runtime.ports import Batch
from streamnb.runtime.report import Report
from streamnb.runtime.worker import Worker

_MOST_UNTOLD = 32  # inputs


class Scorer:
    """All that a listener can do with the worker. It touches neither the log nor a model."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._untold: Report | None = None

    def score(self, batches: Sequence[Batch]) -> list[Answer]:
        """No input may carry a label, a forget or a retraction. `tell` must follow."""
        report = self._worker.score(batches)
        self._untold = self._untold or Report()
        self._untold.add_scoring(report)
        if len(self._untold.answers) >= _MOST_UNTOLD:
            self.tell()
        return report.answers

    def tell(self) -> None:
        """The observers, of what was scored."""
        untold, self._untold = self._untold, None
        if untold:
            self._worker.tell(untold)

    @property
    def follows_up(self) -> bool:
        return self._worker.follows_up


class Turns:
    def __init__(self, lock: threading.Condition) -> None:
        self.failure: Exception | None = None  # of a listener's turn. It ends the worker.
        self._lock = lock
        self._scorer: Scorer | None = None  # while the worker rests

    @contextmanager
    def rest(self, worker: Worker) -> Iterator[None]:
        """A listener's own commit may rest too, so this nests."""
        scorer = Scorer(worker)
        with self._lock:
            outer, self._scorer = self._scorer, scorer
        try:
            yield
        finally:
            with self._lock:
                self._scorer = outer
                scorer.tell()
        if self.failure:
            raise self.failure

    @contextmanager
    def listeners_turn(self) -> Iterator[Scorer | None]:
        """None unless the worker rests."""
        with self._lock:
            yield None if self.failure else self._scorer
