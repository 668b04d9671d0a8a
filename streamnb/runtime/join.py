"""The join of a batch: each label by id gets the features and the verdict of its pending event.

What it decides for an input depends on the inputs before it, and never on where a batch ends.
Only the fold knows whether a label is refused, so after one that may be, the steps suit either way.
"""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress, count, islice

from streamnb.core import limits
from streamnb.core.outcomes import Rows
from streamnb.core.ports import Key
from streamnb.log.records import COMPLETE, LABEL, LEARN, SCORE, SCORE_FOR_LABEL, Steps
from streamnb.log.verdict import encode_verdict, shortened
from streamnb.runtime import silence
from streamnb.runtime.pending import Pending
from streamnb.runtime.prepare import DecodedBatch
from streamnb.runtime.replica import Replica

LOCAL_WINDOW = ""  # files, standard input, HTTP and spamd share one


class Join:
    """`match` comes before the steps are folded, and `keep` after they are answered."""

    def __init__(self, replica: Replica, decoded: DecodedBatch, window_size: int) -> None:
        self._replica, self._pending = replica, replica.intake.pending
        self._decoded, self._size, self._now = decoded, window_size, time.time()
        # Labels, by their row.
        self.found: dict[int, Pending] = {}  # whose event came in an earlier batch
        self._paired: dict[int, int] = {}  # whose event is in this batch, with that row
        # Events.
        self._scored: dict[Key, int] = {}  # the last row of each
        self._earlier: dict[int, int] = {}  # where an id is scored again, the row before
        self._replaced: list[Pending] = []  # by one of this batch that got its label too
        self._silenced: list[Pending] = []
        self._forgotten: dict[Key, int] = {}  # the last row of each forget
        batch = decoded.batch
        self._window = batch.stream if batch.own_window else LOCAL_WINDOW
        self._first = bisect_right(batch.offsets, batch.done)  # earlier rows are only answered
        self._head = self._pending.head(self._window)
        start = self._head + 1 - self._first
        self._places = (
            batch.offsets if batch.own_window else range(start, start + len(batch.offsets))
        )
        if self._first < len(batch.offsets):
            self._head = max(self._head, self._places[-1])

    def match(self, teach: bool) -> None:
        """Change the steps: a label gets its event, and an event whose label waits completes it."""
        steps = self._decoded.steps
        keys, stored = list(zip(steps.models, steps.ids, strict=True)), {}
        if any(steps.labels) and len(self._pending):
            stored = self._pending.find(compress(keys, steps.labels))
        if not stored and set(steps.actions) == {LEARN}:
            return
        scored, waiting, will_wait = self._scored, self._replica.fold.waiting, set[Key]()
        columns = zip(count(), keys, steps.actions, steps.labels)
        for row, key, action, label in islice(columns, self._first, None):
            if action == SCORE:  # it is kept even if it completes: the label may have gone by then
                if key in scored:
                    self._earlier[row] = scored[key]
                scored[key] = row
                if (waiting and key in waiting) or (will_wait and key in will_wait):
                    self._complete(row, key, teach)
            elif label is not None:
                event = stored.pop(key, None)
                if key in scored and not self._is_misfit(scored[key]):
                    self._pair(row, key, event)
                elif event:
                    self._attach(row, event)
                if not steps.features[row]:
                    will_wait.add(key)
            elif action == LABEL:
                self._forgotten[key] = row
        if 0 < len(self.found) + len(self._paired) < len(keys) - steps.labels.count(None):
            self._offer_again(keys)

    def with_silence(self) -> tuple[Steps, list[int] | None]:
        """The steps, with the lessons of silence that fall due among them; and the inputs' rows."""
        steps, size = self._decoded.steps, len(self._decoded.steps)
        most = size + silence.MOST_AT_ONCE
        self._silenced = self._pending.due_by_place(self._window, self._head, most)
        if not self._silenced:
            return steps, None
        spoken = self._first_rows_about_events()
        due, after = [], []
        for event in self._silenced:
            row = min(bisect_left(self._places, event.due_place or 0), size - 1)
            if spoken.get((event.model, event.id), size) > row:
                due.append(event)
                after.append(row)
        return silence.among(steps, due, after)

    def keep(self, rows: Rows) -> None:
        """Store the events that were scored, and drop those whose label was not refused."""
        rejected = self._decoded.rejected
        labelled = self._return_refused() if rejected else self.found.values()
        kept = sorted(self._last_accepted() if rejected else self._scored.values())
        if self._silenced:
            self._pending.note_silenced(self._silenced)
        if self._forgotten:  # so that silence teaches nothing of them
            self._pending.note_silenced(self._pending.find(self._forgotten).values())
        if gone := [*labelled, *self._replaced]:
            self._pending.drop(gone)
        self._pending.put(self._window, self._as_pending(kept, rows))
        self._pending.advance(self._window, self._head, self._size)

    def _complete(self, row: int, key: Key, teach: bool) -> None:
        if teach:
            self._decoded.steps.actions[row] = COMPLETE
        else:  # the worker's next tick does it
            self._replica.newly_waiting.append(key)

    def _reaches(self, row: int, place: int) -> bool:
        """Whether the event at a place is still in the window when this label comes."""
        return self._places[row] - place <= self._size

    def _attach(self, row: int, event: Pending) -> None:
        """A label whose event came in an earlier batch."""
        if event.window == self._window and not self._reaches(row, event.place):
            return
        steps = self._decoded.steps
        self.found[row], steps.verdicts[row] = event, shortened(event.verdict)
        if not steps.features[row]:
            steps.features[row], steps.digests[row] = event.features, event.digest

    def _pair(self, row: int, key: Key, stored: Pending | None) -> None:
        """A label whose event is in this batch. It has no verdict yet, so the fold finds that."""
        if stored:
            self._replaced.append(stored)
        event_row = self._scored[key]
        if not self._reaches(row, self._places[event_row]):
            return
        del self._scored[key]
        self._copy_event(row, event_row)

    def _copy_event(self, row: int, event_row: int) -> None:
        steps = self._decoded.steps
        self._paired[row] = event_row
        if steps.actions[event_row] == SCORE:
            steps.actions[event_row] = SCORE_FOR_LABEL
        if not steps.features[row]:
            steps.features[row] = steps.features[event_row]
            steps.digests[row] = steps.digests[event_row]

    def _offer_again(self, keys: list[Key]) -> None:
        """The event that went to a label which may be refused goes to the id's next label too."""
        takers: dict[Key, int] = {}
        for row in compress(count(), self._decoded.steps.labels):
            taker = takers.pop(keys[row], None)
            if taker is not None and not self._has_event(row) and self._may_be_refused(taker):
                self._share_event(taker, row)
            if self._has_event(row):
                takers[keys[row]] = row

    def _has_event(self, row: int) -> bool:
        return row in self.found or row in self._paired

    def _share_event(self, taker: int, row: int) -> None:
        if event := self.found.get(taker):
            self._attach(row, event)
        elif self._reaches(row, self._places[self._paired[taker]]):
            self._copy_event(row, self._paired[taker])

    def _is_misfit(self, row: int) -> bool:
        """The fold will refuse such an event, so it is not there for its label."""
        steps = self._decoded.steps
        named = self._replica.fold.models.get(steps.models[row])
        return named is not None and named.model.misfit(steps.features[row]) is not None

    def _may_be_refused(self, row: int) -> bool:
        steps, fold = self._decoded.steps, self._replica.fold
        named = fold.models.get(steps.models[row])
        return limits.may_refuse(fold, named, steps.labels[row], steps.features[row], self._classes)

    @cached_property
    def _classes(self) -> set[str]:
        return set(filter(None, self._decoded.steps.labels))

    def _return_refused(self) -> list[Pending]:
        """An event whose labels were all refused stays. Returns the stored events that go."""
        rejected, steps = self._decoded.rejected, self._decoded.steps
        keys = list(zip(steps.models, steps.ids, strict=True))
        accepted = sorted((self.found.keys() | self._paired.keys()) - rejected.keys())
        last_label = {keys[row]: row for row in accepted}
        for row, event_row in sorted(self._paired.items(), reverse=True):
            if event_row > last_label.get(keys[row], -1):
                self._scored.setdefault(keys[row], event_row)
        return [event for row, event in self.found.items() if keys[row] in last_label]

    def _last_accepted(self) -> Iterator[int]:
        """For each id that was scored, its last row that was not refused."""
        row: int | None
        for row in self._scored.values():
            while row is not None and row in self._decoded.rejected:
                row = self._earlier.get(row)
            if row is not None:
                yield row

    def _first_rows_about_events(self) -> dict[Key, int]:
        """An event that is scored again, labelled or forgotten is no longer met with silence.

        After a label that may be refused it is, and the fold ignores that if the label was learned.
        """
        steps, first_rows = self._decoded.steps, dict[Key, int]()
        due = {(event.model, event.id) for event in self._silenced}
        for row in range(self._first, len(steps)):
            if (key := (steps.models[row], steps.ids[row])) in due:
                is_labelled = row in self.found and not self._may_be_refused(row)
                is_forgotten = steps.actions[row] == LABEL and steps.labels[row] is None
                is_scored = steps.actions[row] in (SCORE, SCORE_FOR_LABEL, COMPLETE)
                if is_labelled or is_forgotten or is_scored:
                    first_rows.setdefault(key, row)
        return first_rows

    def _as_pending(self, kept: Sequence[int], rows: Rows) -> list[Pending]:
        steps, rules = self._decoded.steps, self._decoded.rules
        window, places, now, verdicts = self._window, self._places, self._now, rows.verdicts
        events = [
            Pending(
                steps.models[row],
                steps.ids[row],
                steps.features[row],
                steps.digests[row],
                steps.sources[row],
                window,
                places[row],
                now,
                encode_verdict(verdicts[row]) if verdicts[row] else b"",
            )
            for row in kept
        ]
        has_layers = any(model.spec.get("parent") for model in rules.values())
        if has_layers or any(silence.is_heeded(model.settings) for model in rules.values()):
            for row, event in zip(kept, events, strict=True):
                model, verdict = rules[event.model], verdicts[row]
                event.parent = model.spec.get("parent")
                is_unlabelled = not rows.known_labels[row] and not rows.outcomes[row]
                is_forgotten = self._forgotten.get((event.model, event.id), -1) > row
                if verdict and is_unlabelled and not is_forgotten:
                    silence.schedule(event, verdict, model.settings)
        return events
