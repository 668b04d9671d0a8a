"""The steps of a batch. One thread at a time runs them, and owns the fold and the store.

1. Prepare: decode the inputs, and read their content.
2. Append their lessons to the log.
3. Apply them in order: score, and fold the log up to each lesson.
4. Commit the local state; then the caller flushes the predictions and dead letters.
5. The caller commits its input position.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from time import perf_counter
from typing import cast

from pydantic_core import from_json, to_json

from streamnb.config.settings import Settings
from streamnb.config.worker import FoldLimits, Limits
from streamnb.core.learner import kept_in_ledger
from streamnb.core.outcomes import Rows
from streamnb.events import Answer, DeadLetter
from streamnb.log.records import COMPLETE, CONFIRM, SCORE, SKIP, Lessons, SetLimits, Steps, Verdicts
from streamnb.runtime.answers import answers_to
from streamnb.runtime.join import LOCAL_LANE, MOST_CONFIRMED, Join, find_pending, steps_of
from streamnb.runtime.ports import Batch, Pending
from streamnb.runtime.prepare import DecodedBatch, prepare
from streamnb.runtime.readers import Readers
from streamnb.runtime.recent import Recent
from streamnb.runtime.replica import Replica
from streamnb.runtime.report import Report
from streamnb.runtime.rules import Rules
from streamnb.runtime.sender_rules import apply_sender_rules
from streamnb.runtime.upkeep import Upkeep

logger = logging.getLogger(__name__)

_VERDICT_CLASSES, _VERDICT_BYTES, _VERDICTS_AT_ONCE = 4, 1500, 200  # so that they fit a record
_ANY_LENGTH = 2**31


class Worker:
    def __init__(
        self, settings: Settings, replica: Replica, readers: Readers | None = None
    ) -> None:
        self._readers = readers or Readers(0)
        self.settings, self.replica, self.fold = settings, replica, replica.fold
        self.observers: list[Callable[[Report], None]] = []
        self.tickers: list[Callable[[], None]] = []
        self.rules, self.upkeep, self.recent = Rules(settings, self.fold), Upkeep(replica), Recent()
        replica.watchers.append(self.recent.forget)
        tables = (settings.model, *settings.models.values())
        self._confirms = any(t.confirm_after_events or t.confirm_after_seconds for t in tables)
        # A confirmation then needs no verdict of its own batch.
        delays = (t.confirm_after_events for t in tables)
        self._longest = min(filter(None, delays), default=_ANY_LENGTH)
        self._limits: tuple[FoldLimits | None, Limits] = (None, settings.limits)

    @property
    def busy(self) -> bool:
        """Whether the next `tick` has work to do."""
        return self.upkeep.busy

    @property
    def follows_up(self) -> bool:
        """Whether what was just scored may have made a lesson due at the next `tick`."""
        return bool(self.replica.newly_waiting) or self._longest < _ANY_LENGTH

    @property
    def limits(self) -> Limits:
        """The settings' limits, with those that the log decides as it has them."""
        if self._limits[0] is not (stored := self.fold.limits):
            self._limits = stored, self.settings.limits.model_copy(update=stored.model_dump())
        return self._limits[1]

    def start(self) -> None:
        """Catch up with the log, and put the limits that the settings name on it."""
        self.replica.catch_up(self.replica.log.end())
        self.replica.advanced_at = 0  # so that a job which was cut short goes on at once
        stored = self.fold.limits.model_dump()
        if (limits := stored | self.settings.limits.of_fold()) != stored:
            self._say_what_freezes(limits["ledger_lessons"])
            self.replica.submit(SetLimits(limits))
            self.replica.intake.commit()
        self.rules.start()
        self._complete()

    def process(self, batches: Sequence[Batch], teach: bool = True) -> list[Answer]:
        """Steps 1 to 4. Returns an answer for each input, in order.

        Without `teach` no input may carry a label or a forget. The log is then not touched, so such
        a call may be made while another one waits for the log.
        """
        return self.report(batches, teach).answers

    def report(self, batches: Sequence[Batch], teach: bool = True) -> Report:
        """`process`, with all that it tells the observers."""
        report, started = Report(), perf_counter()
        for decoded in self.prepare(batches):
            report.seconds["decode"] += perf_counter() - started
            self._take(decoded, teach, report)
            started = perf_counter()
        self.replica.intake.commit()
        report.seconds["commit"] += perf_counter() - started
        self._tell(report)
        return report

    def prepare(self, batches: Sequence[Batch]) -> Iterator[DecodedBatch]:
        """Step 1, which changes nothing."""
        return prepare(batches, self.limits, self.rules, self._readers, self._longest)

    def remember(self, batch: Batch) -> None:
        """Make events pending again, without answering them: this worker gained their partition."""
        for decoded in self.prepare([batch]):
            decoded.steps.actions = [SCORE if a == SCORE else SKIP for a in decoded.steps.actions]
            Join(self.replica, decoded, self.limits.pending_events, teach=False).keep([])
        self.replica.intake.commit()

    def tick(self, mix: bool = True) -> None:
        """What is due between batches, and also while idle. A file leaves `mix` to its end."""
        self.replica.catch_up()
        self._complete()
        if self._confirms:
            self._confirm()
        self.upkeep.tick(mix)
        for ticker in self.tickers:
            ticker()

    def _take(self, decoded: DecodedBatch, teach: bool, report: Report) -> None:
        started, batch, intake = perf_counter(), decoded.batch, self.replica.intake
        report.add_inputs(decoded.events, decoded.steps)
        join = Join(self.replica, decoded, self.limits.pending_events, teach)
        steps, inputs = (
            join.with_confirmations() if teach and self._confirms else (decoded.steps, None)
        )
        explain = (
            {inputs[row]: own for row, own in decoded.terms.items()} if inputs else decoded.terms
        )
        lessons = self._lessons(batch.stream if batch.replayable else None, steps)
        rows, waited = self.replica.teach(lessons, explain)
        report.add_outcomes(steps, rows)
        rows = rows.take(inputs) if inputs else rows
        if any(rows.refusals):
            decoded.rejected |= {row: why for row, why in enumerate(rows.refusals) if why}
        answers = answers_to(decoded, rows)
        apply_sender_rules(self.settings, self.fold, decoded.events, rows.lacking, answers)
        answered = perf_counter()
        join.keep(answers)
        if join.found:
            self._log_verdicts(rows, join.found)
        if decoded.rejected:
            refused = (row for row in sorted(decoded.rejected) if batch.offsets[row] > batch.done)
            letters = [cast(DeadLetter, answers[row]) for row in refused]
            intake.keep_dead_letters(letters, self.limits)
        if batch.read:
            intake.put_stream(batch.read[0], batch.stream, batch.offsets[-1], batch.read[1])
        self.recent.add(decoded)
        report.answers += answers
        report.add_grades(decoded.steps, rows, answers, join.found)
        report.seconds["append"] += waited
        report.seconds["walk"] += answered - started - waited
        report.seconds["commit"] += perf_counter() - answered

    def _lessons(self, stream: str | None, steps: Steps) -> Lessons:
        specs = {model: self.rules.of(model).spec for model in set(steps.models)}
        return Lessons(time.time(), stream, specs, steps)

    def _complete(self) -> None:
        """Supply the features of pending events to labels that wait for them."""
        if keys := self.replica.newly_waiting:
            self.replica.newly_waiting = []
            found = find_pending(self.replica.intake, filter(self.fold.waiting.__contains__, keys))
            self._teach_pending(list(found.values()), COMPLETE)

    def _confirm(self) -> None:
        """Those that are due by the clock, or by inputs that were only scored."""
        intake = self.replica.intake
        due = intake.pending.due_by_place(
            LOCAL_LANE, intake.pending.head(LOCAL_LANE), MOST_CONFIRMED // 4
        )
        due = due or intake.pending.due_by_time(time.time(), MOST_CONFIRMED // 4)
        self._teach_pending(due, CONFIRM)

    def _teach_pending(self, events: list[Pending], action: int) -> None:
        if not events:
            return
        report, steps, found = Report(), steps_of(events, action), dict(enumerate(events))
        rows, _ = self.replica.teach(self._lessons(None, steps), {})
        self._log_verdicts(rows, found)
        self.replica.intake.pending.confirmed([(event.model, event.id) for event in events])
        self.replica.intake.commit()
        report.add_outcomes(steps, rows)
        report.add_grades(steps, rows, [], found)
        self._tell(report)

    def _log_verdicts(self, rows: Rows, found: Mapping[int, Pending]) -> None:
        """The ledger has the score from when the label came. `why` needs the one that was given."""
        late = [e for row, e in found.items() if e.verdict and rows.first_labels[row] is not None]
        for start in range(0, len(late), _VERDICTS_AT_ONCE):
            own = late[start : start + _VERDICTS_AT_ONCE]
            verdicts = [_shortened(event.verdict or b"") for event in own]
            self.replica.submit(Verdicts([e.model for e in own], [e.id for e in own], verdicts))

    def _say_what_freezes(self, limit: int) -> None:
        for name, named in self.fold.models.items():
            held = named.ledger.head - named.learner.facts.floor
            if not named.model.spec.window and held >= kept_in_ledger(limit):
                logger.warning(
                    "limits.ledger_lessons is now %s: with its next lesson, model %r will freeze "
                    "its oldest %s lessons, which then cannot be corrected or taken back",
                    *(f"{limit:,}", name, f"{held + 1 - limit:,}"),
                )

    def _tell(self, report: Report) -> None:
        for observer in self.observers:
            observer(report)


def _shortened(verdict: bytes) -> bytes:
    if len(verdict) <= _VERDICT_BYTES:
        return verdict
    facts = from_json(verdict)
    likeliest = sorted(facts["probabilities"].items(), key=lambda item: -item[1])
    return to_json(facts | {"probabilities": dict(likeliest[:_VERDICT_CLASSES])})
