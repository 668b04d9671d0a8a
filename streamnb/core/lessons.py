"""What each step of a `Lessons` record does to the fold. The rules, in order:

1. An event whose id is in force is answered from the ledger, unless its content is another.
2. A lesson at or below its stream's high-water mark is a duplicate. Completions and silence have no
   mark, and a duplicate serves as a completion for a label that waits.
3. A lesson that would pass a limit is refused, and changes nothing.
4. A label for an id that is in force is a vote, and the last vote decides. If it comes with other
   content it is a conflict, and changes nothing. Silence counts only as an id's first vote.
5. A label whose features are not known waits, until they come or it is the oldest of too many.

Each action has a handler here, and `votes.effect_of` says what a vote leads to. For most steps no
rule has anything to say, and they go straight to the queue, as the handlers would send them.
"""

from collections.abc import Callable, Mapping, Sequence

from streamnb.core import layers, limits, teaching
from streamnb.core.content import is_about
from streamnb.core.entries import Entry
from streamnb.core.fold import Fold
from streamnb.core.jobs import revising
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import Outcomes, Rows
from streamnb.core.ports import Key
from streamnb.core.run_queue import Content, RunQueue
from streamnb.core.scoring import Scoring
from streamnb.core.unusual import find_unusual
from streamnb.core.votes import Effect, Vote, effect_of, in_force, with_vote, without_source
from streamnb.errors import Rejected
from streamnb.log import records
from streamnb.log.records import SILENCE, Lessons
from streamnb.log.spec import ModelSpec
from streamnb.models.protocol import Terms


class LessonRules:
    def __init__(self, fold: Fold, record: Lessons, outcomes: Outcomes) -> None:
        self._fold, self._record, self._steps = fold, record, record.steps
        self._outcomes = outcomes
        self._rows = outcomes.rows = Rows(len(record.steps))
        self._queue = RunQueue(fold, record, outcomes)
        self._scoring = Scoring(fold, record, self._rows, self._queue)
        self._unusual = find_unusual(fold, record)

    def follow(self, explain: Mapping[int, Sequence[Terms]]) -> None:
        """`explain` has the rows that ask for an explanation, with the spelling of their tokens."""
        row, count = 0, len(self._steps)
        for unusual_row in [*sorted({*self._unusual.rows, *explain}), count]:
            while row < unusual_row:
                row = self._queue_usual(row, unusual_row)
            if row in explain:
                self._scoring.explain(row, explain[row])
            if row < count:
                self._handle(row)
                row += 1
        self._queue.flush()

    def _queue_usual(self, start: int, stop: int) -> int:
        """Take at least one step, and return the next.

        A handler still gets one that brings a new model, class or field, since there are limits to
        those, and a layer's lesson, since that may reach its parent.
        """
        steps, named = self._steps, self._scoring.model_of(start)
        if named:
            stop = self._end_of_model(named, start, stop)
            stop = named.familiar(steps.features, steps.labels, start, stop)
        if named is None or stop == start:
            self._handle(start)
            return start + 1
        self._queue.add_steps(named, range(start, stop))
        if self._record.stream is not None:
            given = (
                row
                for row in reversed(range(start, stop))
                if steps.actions[row] in records.LABELLING
            )
            if (last := next(given, None)) is not None:
                self._fold.marks[self._record.stream] = steps.offsets[last]
        return stop

    def _end_of_model(self, named: NamedModel, start: int, stop: int) -> int:
        """The first step that is another model's, or a lesson of a layer."""
        steps, is_layer = self._steps, named.model.spec.parent is not None
        if len(self._record.specs) == 1 and not is_layer:
            return stop
        for row in range(start, stop):
            if steps.models[row] != named.name or (is_layer and steps.labels[row]):
                return row
        return stop

    def _handle(self, row: int) -> None:
        try:
            _HANDLERS[self._steps.actions[row]](self, row)
        except Rejected as refusal:
            self._rows.refusals[row] = refusal

    # A handler for each action.

    def _on_score(self, row: int) -> None:
        if not self._scoring.answer_from_ledger(row, self._entry(row)):
            self._scoring.check_fit(row)
            self._scoring.score(row)

    def _on_learn(self, row: int) -> None:
        entry = self._entry_to_change(row)
        if self._scoring.answer_from_ledger(row, entry):
            self._vote_once(row, entry)
            return
        self._scoring.check_fit(row)
        if self._rows.outcomes[row] == "conflict":
            self._pass_mark(row)
        elif self._vote_once(row, entry):
            return
        self._scoring.score(row)

    def _on_label(self, row: int) -> None:
        """Also a forget, and a retraction."""
        self._scoring.check_fit(row)
        self._vote_once(row, self._entry_to_change(row))

    def _on_complete(self, row: int) -> None:
        if self._entry(row) or self._key(row) not in self._fold.waiting:  # the label has gone
            self._on_score(row)
            return
        self._scoring.check_fit(row)
        if not self._complete(row):
            self._scoring.score(row)

    def _on_silence(self, row: int) -> None:
        self._scoring.check_fit(row)
        if self._entry(row) or self._key(row) in self._fold.waiting:
            return
        if self._steps.actions[row] == records.ASSUME:
            self._vote(row, None)
        elif self._scoring.parent_name(row):
            self._queue.flush()
            if parent := self._scoring.parent_of(row):
                layers.confirm(self._fold, parent, self._record, row, self._outcomes)
        elif self._scoring.model_of(row):
            self._vote(row, None)

    def _on_skip(self, row: int) -> None:
        pass

    # Votes. Each of these returns whether the event was queued as a lesson, and so gets its score.

    def _vote_once(self, row: int, entry: Entry | None) -> bool:
        """Rule 2."""
        if self._pass_mark(row):
            return self._vote(row, entry)
        features = self._steps.features[row]
        if entry is None and self._steps.actions[row] == records.LEARN:
            self._check_limits(row, self._steps.labels[row], features)  # for a lost dead letter
        return bool(features) and self._key(row) in self._fold.waiting and self._complete(row)

    def _pass_mark(self, row: int) -> bool:
        """Raise the stream's high-water mark to a step. False if it was there already."""
        stream, offset = self._record.stream, self._steps.offsets[row]
        if stream is None:
            return True
        if offset <= self._fold.marks.get(stream, -1):
            return False
        self._fold.marks[stream] = offset
        return True

    def _vote(self, row: int, entry: Entry | None) -> bool:
        fold, steps, key = self._fold, self._steps, self._key(row)
        before = entry.votes if entry else fold.waiting.get(key, [])
        if self._record.format == 2 and steps.sources[row] == SILENCE and before:
            return False  # that format took every source of this name for silence
        if steps.actions[row] == records.RETRACT:
            votes = without_source(before, steps.sources[row])
        else:
            votes = with_vote(before, self._new_vote(row))
        label, features = steps.labels[row], steps.features[row]
        effect = effect_of(before, votes, label, entry is not None, bool(features))
        match effect:
            case Effect.UNMATCHED:
                fold.unmatched += 1
                self._rows.outcomes[row] = "unmatched"
            case Effect.REVOTE if entry:
                self._revote(row, entry, votes)
            case Effect.REENTER if entry:
                self._reenter(row, entry, votes)
            case Effect.ENTER:
                self._check_limits(row, label, features)
                self._enter(row, votes)
            case Effect.WAIT:
                self._wait(row, votes)
            case Effect.STOP_WAITING:
                del fold.waiting[key]
                self._rows.outcomes[row] = "forgotten"
        return effect in (Effect.ENTER, Effect.REENTER)

    def _complete(self, row: int) -> bool:
        votes = self._fold.waiting[self._key(row)]
        try:
            self._check_limits(row, in_force(votes), self._steps.features[row])
        except Rejected:  # the label was acknowledged long ago: all we can do is say so
            self._give_up(self._key(row))
            return False
        self._enter(row, votes)
        return True

    def _new_vote(self, row: int) -> Vote:
        steps, named = self._steps, self._scoring.model_of(row)
        source, version = steps.sources[row], self._queue.version_of(named) if named else 0
        is_persons = self._record.format > 2 and steps.actions[row] in records.LABELLING
        namesake = is_persons and source == SILENCE
        return Vote(source, steps.labels[row], version, self._record.time, namesake=namesake)

    # The effects of a vote.

    def _enter(self, row: int, votes: list[Vote], content: Content | None = None) -> None:
        fold, (model, id) = self._fold, self._key(row)
        fold.waiting.pop((model, id), None)
        if model not in fold.models:
            self._outcomes.changes.removed += limits.make_room_for_model(fold)
            fold.create(model, ModelSpec(**self._record.specs[model]))
        named = fold.models[model]
        features = content[0] if content else self._steps.features[row]
        is_familiar = named.familiar([features], [in_force(votes)], 0, 1)
        if not is_familiar:
            self._queue.flush()
        self._queue.add_lesson(named, row, votes, content)
        if named.model.spec.parent or not is_familiar:  # later steps depend on what it changes
            self._queue.flush()
            layers.share(fold, named, id, self._record.time, self._outcomes)

    def _reenter(self, row: int, entry: Entry, votes: list[Vote]) -> None:
        steps, named = self._steps, self._fold.models[self._steps.models[row]]
        features, digest = steps.features[row], steps.digests[row]
        if not features:
            features, digest = named.ledger.features(entry), entry.digest
        elif not is_about(named.ledger, entry, features, digest, self._record.format):
            votes = votes[-1:]
        self._check_limits(row, steps.labels[row], features)
        named.drop([entry])
        self._enter(row, votes, (features, digest))
        self._queue.flush()
        self._rows.first_labels[row], self._rows.revotes[row] = None, votes
        self._outcomes.changes.relabelled.append((named.name, entry.id, steps.labels[row]))

    def _revote(self, row: int, entry: Entry, votes: list[Vote]) -> None:
        fold, rows, label = self._fold, self._rows, self._steps.labels[row]
        named = fold.models[self._steps.models[row]]
        if label is not None and not all(x.model.has_class(label) for x in named.learners()):
            limits.check(fold, named, label, named.ledger.features(entry))
        if label is not None and entry.is_silence:
            rows.first_labels[row], rows.first_sources[row] = label, self._steps.sources[row]
            rows.set_scores([row], [entry.version], named.score_of(entry))
        votes = rows.revotes[row] = limits.restorable(fold, named, entry, votes)
        rows.outcomes[row] = teaching.revote(fold, named, entry, votes, self._outcomes)
        layers.share(fold, named, entry.id, self._record.time, self._outcomes)

    def _wait(self, row: int, votes: list[Vote]) -> None:
        waiting, key = self._fold.waiting, self._key(row)
        waiting[key], self._rows.outcomes[row] = votes, "waiting"
        self._outcomes.waiting.append(key)
        while len(waiting) > self._fold.limits.waiting_labels:
            self._give_up(next(iter(waiting)))

    def _give_up(self, key: Key) -> None:
        del self._fold.waiting[key]
        self._fold.unmatched += 1
        self._outcomes.given_up.append(key)

    # What a step is about.

    def _key(self, row: int) -> Key:
        return self._steps.models[row], self._steps.ids[row]

    def _entry(self, row: int) -> Entry | None:
        if row not in self._unusual.may_have_entry:
            return None
        self._queue.flush()
        named = self._scoring.model_of(row)
        return named.ledger.get(self._steps.ids[row]) if named else None

    def _entry_to_change(self, row: int) -> Entry | None:
        if entry := self._entry(row):
            named = self._fold.models[self._steps.models[row]]
            revising.revise_early(self._fold, named, entry, self._outcomes)
        return entry

    def _check_limits(self, row: int, label: str | None, features: bytes) -> None:
        named = self._scoring.model_of(row)
        if named is None:
            self._queue.flush()  # which may refill a model that would have given way
            limits.check_first_lesson(self._fold, features)
        elif not named.familiar([features], [label], 0, 1) or named.building():
            if self._record.format > 2:
                self._queue.flush()  # which may change a new learner, or any model's numbers
            limits.check(self._fold, named, label, features)


_HANDLERS: dict[int, Callable[[LessonRules, int], None]] = {
    records.LEARN: LessonRules._on_learn,
    records.LABEL: LessonRules._on_label,
    records.RETRACT: LessonRules._on_label,
    records.COMPLETE: LessonRules._on_complete,
    records.CONFIRM: LessonRules._on_silence,
    records.ASSUME: LessonRules._on_silence,
    records.SCORE_FOR_LABEL: LessonRules._on_score,
    records.SCORE: LessonRules._on_score,
    records.SKIP: LessonRules._on_skip,
}
