"""Upkeep between batches, a slice at a time: the fold's jobs, mixing, and scrubbing the disk.

An operation drives the job that it started. If it is gone, the first worker to notice takes over.
"""

import time
from collections.abc import Generator, Iterator
from enum import Enum, auto

from streamnb.log.records import Advance, Cancel, Mix, Record
from streamnb.runtime.replica import SCRUB, Replica

_WORK = 500  # of one slice: about 30 ms
_STALLED_SECONDS = 2.0
_QUIET_SECONDS = 1.0  # without a lesson, after which mixing goes on by itself
_RETRY_SECONDS = 0.5
_COMMIT_BYTES = 64 * 2**20  # swept for one commit, which takes longer the more was overwritten
LEAST_FREE_BYTES = 4 * 2**20


class _Scrub(Enum):
    WORKED, WAITING, DONE = auto(), auto(), auto()


class Upkeep:
    def __init__(self, replica: Replica) -> None:
        self.busy = False  # the next tick has work to do
        self.blocked = False  # a reader keeps erased data on the disk
        self._replica, self._fold = replica, replica.fold
        self._scrubbing: Iterator[_Scrub] | None = None
        self._driven_at = -1.0

    def tick(self, mix: bool) -> None:
        replica, now = self._replica, time.monotonic()
        ours = replica.advanced_at == self._driven_at
        if self._fold.jobs and (ours or now - replica.advanced_at > _STALLED_SECONDS):
            self.busy = self.advance()
            self._driven_at = replica.advanced_at
        elif mix and self._fold.mixing and now - replica.taught_at > _QUIET_SECONDS:
            self.busy = self.mix()
        else:
            self.busy = not self._fold.jobs and self.scrub()

    # Each of these does one slice. It returns False if there is only waiting to do, or nothing.
    # While a snapshot reaches the disk a slice would wait for it, and labels with it.

    def advance(self) -> bool:
        """Of the oldest job."""
        if self._replica.store.free_bytes() < LEAST_FREE_BYTES:
            reason = "the disk of the state directory is full. Free some space, and try again"
            return self._submit(Cancel(self._fold.jobs[0].id, reason))
        self._grow_ahead(next(reversed(self._fold.jobs[0].tasks), ""))
        return self._submit(Advance(_WORK))

    def mix(self) -> bool:
        self._grow_ahead(name := min(self._fold.mixing))
        return self._submit(Mix(name, _WORK))

    def scrub(self) -> bool:
        if self._replica.store.is_syncing():
            return False
        if self._scrubbing is None:
            if not self._replica.scrub_due:
                return self._sweep()
            self._scrubbing = self._scrub()
        state = next(self._scrubbing, _Scrub.DONE)
        if state is _Scrub.DONE:
            self._scrubbing = None
        return state is _Scrub.WORKED

    def _grow_ahead(self, name: str) -> None:
        """No scan needs a learner that is being built, so scans go on while its table doubles."""
        named = self._fold.models.get(name)
        for learner in named.building() if named else ():
            if learner.model.is_about_to_grow:
                with self._replica.store.rest():
                    learner.model.grow()

    def _sweep(self) -> bool:
        """Delete what was discarded, and bring amendments to the pending events."""
        if self._replica.intake.pending.sweep():
            self._replica.intake.commit()
            return True
        return self._replica.store.sweep()

    def _scrub(self) -> Iterator[_Scrub]:
        """Leave no trace of what was erased. store/erasable.py says why deleting is not enough."""
        replica, store, intake = self._replica, self._replica.store, self._replica.intake
        while replica.scrub_due:
            erasure = intake.fact(SCRUB)
            # 1. Store the fold as it is without what was erased, and drop the log up to there.
            while not (yield from self._snapshot()):
                yield from self._wait_for_the_disk()
            # 2. Delete what is still stored, and move the rest to clean pages.
            self.blocked = False
            for _ in self._cleaning():
                intake.commit()
                yield _Scrub.WORKED
                if store.swept_bytes > min(_COMMIT_BYTES, store.free_bytes() // 4):
                    yield from self._snapshot()
            # 3. Empty the WAL files, which hold the pages as they were.
            while not ((yield from self._snapshot()) and store.scrubbed and intake.empty_wal()):
                yield from self._wait_for_the_disk()
            self.blocked = False
            if erasure == intake.fact(SCRUB):
                intake.set_fact(SCRUB, 0)
                intake.commit()
                replica.scrub_due = False

    def _cleaning(self) -> Iterator[object]:
        """It yields after each slice."""
        store, intake = self._replica.store, self._replica.intake
        yield from iter(self._sweep, False)
        yield from iter(store.shrink, False)  # first too, since the disk may be nearly full
        yield from store.write_afresh()
        yield from iter(store.shrink, False)
        yield from intake.write_afresh()
        yield from iter(intake.shrink, False)
        for cleaner in self._replica.cleaners:
            yield from cleaner()

    def _snapshot(self) -> Generator[_Scrub, None, bool]:
        """Returns whether it is on the disk."""
        self._replica.snapshot(wait=False, scrub=True)
        yield _Scrub.WAITING
        synced = self._replica.store.synced(wait=True)
        self._replica.release(wait=False)
        return bool(synced)

    def _wait_for_the_disk(self) -> Iterator[_Scrub]:
        self.blocked, retry = True, time.monotonic() + _RETRY_SECONDS
        while time.monotonic() < retry:
            yield _Scrub.WAITING

    def _submit(self, record: Record) -> bool:
        if self._replica.store.is_syncing():
            return False
        self._replica.submit(record)
        self._replica.intake.commit()
        return True
