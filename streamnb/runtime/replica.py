"""A replica: the fold, kept up with the lesson log, and saved from time to time."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from streamnb.config.worker import WorkerSettings
from streamnb.core.apply import apply
from streamnb.core.fold import Fold
from streamnb.core.outcomes import Changes, Ended, Outcomes, Rows
from streamnb.core.ports import Key
from streamnb.errors import Damaged, StreamnbError
from streamnb.log import codec
from streamnb.log.records import FORMAT, SCORE_FOR_LABEL, Advance, Lessons, Record, Steps, Verdicts
from streamnb.log.verdict import encode_verdict, shortened
from streamnb.models import registry
from streamnb.models.protocol import Terms
from streamnb.runtime.pending import Amendment
from streamnb.runtime.ports import Intake, Log, Snapshots

logger = logging.getLogger(__name__)

SCRUB = "scrub"  # a fact: the position of the last erasure, until it is scrubbed from the disk
_AMENDED = "erased"  # a fact: the position up to which erasures and renames have reached the intake
_CATCH_UP_SECONDS = 0.03  # after which the worker turns to its requests


class Replica:
    def __init__(
        self, store: Snapshots, intake: Intake, log: Log, every: WorkerSettings, alone: bool
    ) -> None:
        """`alone`: no other replica follows this log."""
        self.fold, self.store, self.intake, self.log = Fold(store), store, intake, log
        self.alone = alone
        self.watchers: list[Callable[[Changes], None]] = []
        # Each takes the traces of an erasure out of a file of its own, and yields after each slice.
        self.cleaners: list[Callable[[], Iterator[object]]] = []
        self.newly_waiting: list[Key] = list(self.fold.waiting)  # for the worker to take and join
        self.ended: deque[Ended] = deque(maxlen=100)  # for the operations that wait for them
        self.snapshot_time: float | None = None  # Unix time of this process's last one
        self.taught_at = self.advanced_at = 0.0  # by the monotonic clock
        self.append_seconds = 0.0  # that the log took, in all, to take lessons
        self.applying = False  # it stays so if the fold was left halfway through a record
        self.scrub_due = bool(intake.fact(SCRUB))
        self._every, self._unsaved_steps = every, 0
        self._saved = self._released = self.fold.position
        self._saved_at = time.monotonic()

    def catch_up(self, until: int | None = None) -> None:
        """Fold the records before `until`, waiting for them; without it, some that are at hand."""
        fold, deadline = self.fold, time.monotonic() + _CATCH_UP_SECONDS
        while until is None or fold.position < until:
            records = self.log.read(fold.position, wait=until is not None)
            for packed in records[: None if until is None else until - fold.position]:
                self._apply(self._understood(packed))
                if until is None and time.monotonic() > deadline:
                    break
            self.snapshot_if_due()
            if until is None:
                return

    def submit(self, record: Record) -> Outcomes:
        """Append a record, and fold the log up to and including it."""
        [position] = self.log.append([codec.pack(record)])
        self.catch_up(position)
        return self._apply(record)

    def teach(self, lessons: Lessons, explain: Mapping[int, Sequence[Terms]]) -> Rows:
        """Append the steps that belong on the log, and take all steps in order."""
        if lessons.teaches:
            started, packed = time.perf_counter(), codec.pack_lessons(lessons)
            if packed is None:
                return self._teach_in_halves(lessons, explain)
            [position] = self.log.append([packed])
            self.append_seconds += time.perf_counter() - started
            self.catch_up(position)
        return self._apply(lessons, explain).rows

    def snapshot(self, wait: bool = True, scrub: bool = False) -> None:
        if self.fold.position != self._saved or scrub:
            self.intake.commit()  # a snapshot is never ahead of the durable log
            self.store.snapshot(self.fold.save, scrub)
            self._saved, self._unsaved_steps = self.fold.position, 0
            self._released = -1  # even at the same position: a kill may have kept the log from it
            self.snapshot_time = time.time()
        self._saved_at = time.monotonic()
        self.release(wait)

    def snapshot_if_due(self) -> None:
        late = time.monotonic() - self._saved_at > self._every.snapshot_seconds
        if late or self._unsaved_steps >= self._every.snapshot_lessons:
            self.snapshot(wait=False)
        self.release(wait=False)

    def release(self, wait: bool) -> None:
        """Let the log go as far as the last snapshot, once that is on the disk."""
        if self._released != self._saved and self.store.synced(wait):
            self.log.release(self._saved)
            self.intake.commit()
            self._released = self._saved

    def _teach_in_halves(self, lessons: Lessons, explain: Mapping[int, Sequence[Terms]]) -> Rows:
        half, count = len(lessons.steps) // 2, len(lessons.steps)
        first, second = lessons.take(range(half)), lessons.take(range(half, count))
        rows = self.teach(first, {row: terms for row, terms in explain.items() if row < half})
        _carry_verdicts(first.steps, rows, second.steps)
        later = {row - half: terms for row, terms in explain.items() if row >= half}
        rows.extend(self.teach(second, later))
        return rows

    def _understood(self, packed: bytes) -> Record:
        record = codec.unpack(packed, self.fold.position)
        try:
            for spec in codec.specs_in(record):
                registry.check(spec)
        except StreamnbError as error:
            raise codec.not_understood(self.fold.position, str(error)) from None
        return record

    def _apply(
        self, record: Record, explain: Mapping[int, Sequence[Terms]] | None = None
    ) -> Outcomes:
        if not isinstance(record, Lessons | Verdicts):  # it may write, and would then wait halfway
            self.store.synced(wait=True)
        position, self.applying = self.fold.position, True
        outcomes = apply(self.fold, record, explain)
        self.applying = False
        if isinstance(record, Advance):
            self.advanced_at = time.monotonic()
        elif isinstance(record, Lessons) and self.fold.position > position:
            self.taught_at = time.monotonic()
            self._unsaved_steps += len(record.steps)
        if outcomes.damage and not self.alone:  # the other replicas have gone another way
            raise Damaged(outcomes.damage)
        self.newly_waiting += outcomes.waiting
        self.ended += outcomes.ended
        _warn(record, outcomes)
        self._pass_on(outcomes.changes, any(ended.erases for ended in outcomes.ended))
        return outcomes

    def _pass_on(self, changes: Changes, ends_erasure: bool) -> None:
        """To the pending events, the dead letters, and whoever watches."""
        erases = changes.erases or ends_erasure
        if erases:
            self.intake.set_fact(SCRUB, self.fold.position)
            self.scrub_due = True
        if erases or changes.classes:
            # After a crash the record is folded again. The intake and the watchers' files have had
            # it, and by now hold newer events, which it must not touch.
            if self.fold.position <= int(self.intake.fact(_AMENDED) or 0):
                return
            self._amend_intake(changes, ends_erasure)
        if changes or erases:
            for watcher in self.watchers:
                watcher(changes)

    def _amend_intake(self, changes: Changes, ends_erasure: bool) -> None:
        pending, amendment = self.intake.pending, Amendment.of(changes)
        self.intake.set_fact(_AMENDED, self.fold.position)
        pending.drop(pending.find(changes.erased).values())
        # Even one that names nothing has the bytes of the dropped events taken out of the store.
        if ends_erasure or amendment != Amendment():
            pending.amend(amendment)
        if changes.source is not None:
            self.intake.dead_letters.erase(changes.source, changes.source_models)


def _carry_verdicts(scored: Steps, rows: Rows, later: Steps) -> None:
    """To the labels that the end of a record has parted from their events."""
    given = {
        (scored.models[row], scored.ids[row]): verdict
        for row, verdict in enumerate(rows.verdicts)
        if scored.actions[row] == SCORE_FOR_LABEL
    }
    for row, key in enumerate(zip(later.models, later.ids, strict=True)):
        verdict = given.pop(key, None)
        if verdict and later.labels[row] is not None:
            later.verdicts[row] = shortened(encode_verdict(verdict))


def _warn(record: Record, outcomes: Outcomes) -> None:
    for ended in outcomes.ended:
        if ended.error:
            logger.warning("a command was given up: %s", ended.error)
    if lost := outcomes.given_up:
        logger.warning(
            "%d label(s) were dropped without finding their event, or past a limit; "
            "first id %r of model %r",
            *(len(lost), lost[0][1], lost[0][0]),
        )
    if record.format < FORMAT and (refused := list(filter(None, outcomes.rows.refusals))):
        logger.warning(
            "%d lesson(s) that an earlier release put on the log are left out: %s",
            *(len(refused), refused[0].reason),
        )
