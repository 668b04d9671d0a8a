"""The steps of a batch. One thread at a time runs them: turns.py says which.

1. Prepare: decode the inputs, and read their content.
2. Join: give each label by id its pending event.
3. Teach: append the lessons to the log, and fold it up to them. That also scores the events, and
   decides their verdicts.
4. Answer, and keep the events without a label as pending.
5. Commit the local state. Then the caller flushes the predictions and dead letters.
6. The caller commits its input position.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from time import perf_counter

from streamnb.config.settings import Settings
from streamnb.config.worker import FoldLimits, Limits
from streamnb.core.expiry import most_entries
from streamnb.core.outcomes import Rows
from streamnb.events import Answer, DeadLetter
from streamnb.log.records import SCORE, SKIP, Lessons, SetLimits, Steps
from streamnb.models.protocol import Terms
from streamnb.runtime import silence
from streamnb.runtime.answers import answers_to, note_rules
from streamnb.runtime.join import LOCAL_WINDOW, Join
from streamnb.runtime.long_wait import LongWait
from streamnb.runtime.pending import Pending, completions, silent_lessons
from streamnb.runtime.ports import Batch
from streamnb.runtime.prepare import DecodedBatch, prepare
from streamnb.runtime.readers import Readers
from streamnb.runtime.recent import Recent
from streamnb.runtime.replica import Replica
from streamnb.runtime.report import Report
from streamnb.runtime.rules import Rules
from streamnb.runtime.sender_rules import any_rule_may_apply, apply_sender_rules
from streamnb.runtime.too_late import TooLate
from streamnb.runtime.upkeep import Upkeep

logger = logging.getLogger(__name__)

_ANY_LENGTH = 2**31
_STAGES = ("decode", "append", "walk", "commit")


class Worker:
    def __init__(
        self, settings: Settings, replica: Replica, readers: Readers | None = None
    ) -> None:
        self._readers = readers or Readers(0)
        self.settings, self.replica, self.fold = settings, replica, replica.fold
        self.observers: list[Callable[[Report], None]] = []
        self.tickers: list[Callable[[], None]] = []
        self.rules, self.upkeep, self.recent = Rules(settings, self.fold), Upkeep(replica), Recent()
        self.too_late = TooLate(replica.intake, settings.limits.pending_events)
        self._long_wait = LongWait()
        replica.watchers.append(self.recent.forget)
        tables = (settings.model, *settings.models.values())
        self._heeds_silence = any(map(silence.is_heeded, tables))
        # In a batch no longer than this, silence cannot fall due for one of its own events.
        delays = (table.confirm_after_events for table in tables)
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
            self.replica.submit(SetLimits(FoldLimits(**limits).model_dump(exclude_defaults=True)))
            self.replica.intake.commit()
        self.rules.start()
        self.complete(are_new=False)

    def process(self, batches: Sequence[Batch]) -> list[Answer]:
        """Steps 1 to 5. Returns an answer for each input, in order."""
        return self.report(batches).answers

    def report(self, batches: Sequence[Batch], sync: bool = True) -> Report:
        """Process the batches, and return all that the observers are told of them.

        Without `sync`, the caller acknowledges nothing until it has committed the intake again.
        """
        report = self._process(batches, teach=True, sync=sync)
        self.tell(report)
        return report

    def score(self, batches: Sequence[Batch]) -> Report:
        """No input may carry a label or a forget. The caller is to `tell` the report.

        The log is not touched, so this may be called while another call waits for the log.
        """
        return self._process(batches, teach=False, sync=True)

    def tell(self, report: Report) -> None:
        for observer in self.observers:
            observer(report)

    def prepare(self, batches: Sequence[Batch]) -> Iterator[DecodedBatch]:
        """Step 1, which changes nothing."""
        return prepare(batches, self.limits, self.rules, self._readers, self._longest)

    def remember(self, batch: Batch) -> None:
        """Make events pending again, without answering them: this worker gained their partition."""
        for decoded in self.prepare([batch]):
            steps = decoded.steps
            steps.actions = [SCORE if action == SCORE else SKIP for action in steps.actions]
            steps.labels = [None] * len(steps)
            join = Join(self.replica, decoded, self.limits.pending_events)
            join.match(teach=False)
            join.keep(Rows(len(steps)))
        self.replica.intake.commit()

    def tick(self, mix: bool = True) -> None:
        """What is due between batches, and also while idle. A file leaves `mix` to its end."""
        self.replica.catch_up()
        self.complete()
        if self._heeds_silence:
            self._teach_silence()
        self.upkeep.tick(mix)
        for ticker in self.tickers:
            ticker()

    def complete(self, are_new: bool = True) -> None:
        """Supply pending events to the labels that began to wait, on this worker or another.

        At the start they are not new: those that came too late were counted then.
        """
        began, self.replica.newly_waiting = self.replica.newly_waiting, []
        if not (waiting := set(filter(self.fold.waiting.__contains__, began))):
            return
        found = self.replica.intake.pending.find(waiting)
        report = Report(too_late=self.too_late.among(waiting - found.keys() if are_new else ()))
        events = sorted(found.values(), key=lambda event: event.number)
        if events or report.too_late:
            self._teach_pending(events, completions(events), report)

    def _process(self, batches: Sequence[Batch], teach: bool, sync: bool) -> Report:
        seconds, started = dict.fromkeys(_STAGES, 0.0), perf_counter()
        report = Report([seconds])
        for decoded in self.prepare(batches):
            seconds["decode"] += perf_counter() - started
            self._take(decoded, teach, report)
            started = perf_counter()
        self.replica.intake.commit(sync)
        seconds["commit"] += perf_counter() - started
        return report

    def _take(self, decoded: DecodedBatch, teach: bool, report: Report) -> None:
        """Steps 2 to 4."""
        started, appended = perf_counter(), self.replica.append_seconds
        report.add_inputs(decoded.events, decoded.steps)
        join = Join(self.replica, decoded, self.limits.pending_events)
        join.match(teach)
        rows = self._teach_inputs(decoded, join, teach, report)
        answers = self._answer(decoded, rows)
        answered = perf_counter()
        if self._heeds_silence:
            self._long_wait.note(join.found.values(), self.replica.intake.pending)
        join.keep(rows)
        self._keep_input(decoded, answers)
        report.answers += answers
        report.add_grades(decoded.steps, rows, join.found)
        appending = self.replica.append_seconds - appended
        [seconds] = report.seconds
        seconds["append"] += appending
        seconds["walk"] += answered - started - appending
        seconds["commit"] += perf_counter() - answered

    def _teach_inputs(self, decoded: DecodedBatch, join: Join, teach: bool, report: Report) -> Rows:
        """With the lessons of silence that fall due among them. Returns a row for each input."""
        steps, input_rows, explain = decoded.steps, None, decoded.terms
        if teach and self._heeds_silence:
            steps, input_rows = join.with_silence()
        if input_rows:
            explain = {input_rows[row]: terms for row, terms in explain.items()}
        batch = decoded.batch
        rows = self._teach(steps, batch.stream if batch.replayable else None, explain)
        report.add_outcomes(steps, rows)
        return rows.take(input_rows) if input_rows else rows

    def _teach(
        self, steps: Steps, stream: str | None, explain: Mapping[int, Sequence[Terms]]
    ) -> Rows:
        rules = {model: self.rules.of(model) for model in set(steps.models)}
        specs = {model: each.spec for model, each in rules.items()}
        policies = {model: each.policy for model, each in rules.items()}
        return self.replica.teach(Lessons(time.time(), stream, specs, steps, policies), explain)

    def _answer(self, decoded: DecodedBatch, rows: Rows) -> list[Answer]:
        if any(rows.refusals):
            decoded.rejected |= {row: why for row, why in enumerate(rows.refusals) if why}
        answers = answers_to(decoded, rows)
        if any_rule_may_apply(self.settings, self.fold, decoded.rules, rows.lacking):
            apply_sender_rules(self.settings, self.fold, decoded.events, rows.lacking, answers)
            note_rules(answers, rows)
        return answers

    def _keep_input(self, decoded: DecodedBatch, answers: list[Answer]) -> None:
        """Its dead letters, how far its file was read, and its words for `why`."""
        batch, intake = decoded.batch, self.replica.intake
        refused = (
            answers[row] for row in sorted(decoded.rejected) if batch.offsets[row] > batch.done
        )
        intake.dead_letters.keep([a for a in refused if isinstance(a, DeadLetter)], self.limits)
        if batch.read:
            intake.put_stream(batch.read[0], batch.stream, batch.offsets[-1], batch.read[1])
        self.recent.add(decoded)

    def _teach_silence(self) -> None:
        """What is due by the clock, or by inputs that were only scored."""
        pending, most = self.replica.intake.pending, silence.MOST_AT_ONCE // 4
        due = pending.due_by_place(LOCAL_WINDOW, pending.head(LOCAL_WINDOW), most)
        if due := due or pending.due_by_time(time.time(), most):
            self._teach_pending(due, silent_lessons(due), Report())

    def _teach_pending(self, events: list[Pending], steps: Steps, report: Report) -> None:
        """Steps that no input asked for."""
        if events:
            rows = self._teach(steps, None, {})
            self.replica.intake.pending.note_silenced(events)
            report.add_outcomes(steps, rows)
            report.add_grades(steps, rows, dict(enumerate(events)))
        self.replica.intake.commit()
        self.tell(report)

    def _say_what_freezes(self, limit: int) -> None:
        for name, named in self.fold.models.items():
            held = len(named.ledger)
            if not named.model.spec.window and held >= most_entries(limit):
                logger.warning(
                    "limits.ledger_lessons is now %s: with its next lesson, model %r will freeze "
                    "its oldest %s lessons, which then cannot be corrected or taken back",
                    *(f"{limit:,}", name, f"{held + 1 - limit:,}"),
                )
