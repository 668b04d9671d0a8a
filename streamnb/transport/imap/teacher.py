"""Bringing the model's lessons in line with what the user has done."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from streamnb.events import Answer, DeadLetter, Receipt
from streamnb.transport.imap.labels import NOTHING, Judge, Judgement
from streamnb.transport.imap.model import AccountModel
from streamnb.transport.imap.notes import HAM, Message, Notes
from streamnb.transport.imap.reader import Chunk, Reader
from streamnb.transport.imap.round import Round
from streamnb.transport.imap.survey import Survey
from streamnb.transport.imap.voice import Voice

_LABELS_AT_ONCE = 1000


@dataclass
class Teacher:
    notes: Notes
    survey: Survey
    reader: Reader
    model: AccountModel
    voice: Voice
    _unknown_to_worker: set[Message] = field(default_factory=set)
    _is_blind: bool = False  # the model knows too little good mail to be asked
    _read: int = 0  # of the messages that are being caught up with

    def teach(self, done: Round, seconds: float) -> bool:
        """Tells whether it has finished in that time, as far as the budget lets it."""
        self._judge = Judge(self.notes, self.survey.folders)
        self._judge.note_habit()
        self._is_blind = False
        due = self._due(self.notes.messages.values())
        self._teach_by_id({m: due[m] for m in due if not due[m].inferred}, done)
        if self.notes.facts.needs_rebuild:
            self.model.rebuild()
            self.notes.facts.needs_rebuild = False
            self.notes.save()
        due = self._due(due)
        if due and HAM in self.model.lacking():
            # It has no word to give yet, so mail that was read must do, unless history will serve.
            self._is_blind = not any(message.history for message in due)
        elif inferred := [m for m in due if due[m].inferred and m.id and not m.history]:
            self.model.score_again(inferred)
            self.notes.save(inferred)
        self._teach_by_id(self._due(due), done)
        return self._catch_up(self._due(due), done, time.monotonic() + seconds)

    def _due(self, messages: Iterable[Message]) -> dict[Message, Judgement]:
        """Those whose lesson is to change, or that the model must be asked about."""
        judged = ((message, self._judgement(message)) for message in messages)
        return {
            message: judgement
            for message, judgement in judged
            if judgement != (message.taught, message.inferred)
        }

    def _judgement(self, message: Message) -> Judgement:
        judgement = self._judge.judgement(message)
        if judgement.inferred and not (message.history or message.agreed):
            return NOTHING if message.agreed is False or message.taught else judgement
        return judgement

    def _needs_verdict(self, message: Message, judgement: Judgement) -> bool:
        return judgement.inferred and not (message.history or message.agreed or self._is_blind)

    def _teach_by_id(self, due: Mapping[Message, Judgement], done: Round) -> None:
        """The worker has kept the features of what it has seen, so this needs no download."""
        known = [
            (message, judgement)
            for message, judgement in due.items()
            if message.id
            and (judgement.label is None or message not in self._unknown_to_worker)
            and not self._needs_verdict(message, judgement)
        ]
        for start in range(0, len(known), _LABELS_AT_ONCE):
            self.voice.check_stop()
            lessons = known[start : start + _LABELS_AT_ONCE]
            events = [
                self.model.event(message, label=label, retract=label is None)
                for message, (label, _) in lessons
            ]
            for (message, judgement), answer in zip(lessons, self.model.ask(events), strict=True):
                if isinstance(answer, Receipt) and answer.outcome == "waiting":
                    self._unknown_to_worker.add(message)
                else:
                    self._note(message, judgement, answer, done)
            self.notes.save(message for message, _ in lessons)

    def _catch_up(self, due: Mapping[Message, Judgement], done: Round, deadline: float) -> bool:
        """What was read or archived under our eyes comes last: the model must judge it."""
        chosen, done.waiting = self.reader.within_budget(due)
        chosen.sort(key=lambda message: self._needs_verdict(message, due[message]))
        total = self._read + len(chosen)
        for chunk in self.reader.read(chosen):
            self._teach_chunk(chunk, done)
            self._read += len(chunk)
            self.voice.progress("read", self._read, total)
            if time.monotonic() > deadline:
                return False
        self._read = 0
        return True

    def _teach_chunk(self, chunk: Chunk, done: Round) -> None:
        doubtful = [(m, raw) for m, raw in chunk if self._needs_verdict(m, self._judgement(m))]
        self._teach_with_content([pair for pair in chunk if pair not in doubtful], done)
        self.model.score(doubtful)
        self._teach_with_content([(m, raw) for m, raw in doubtful if m.agreed is not False], done)
        self.notes.save(message for message, _ in chunk)

    def _teach_with_content(self, chunk: Chunk, done: Round) -> None:
        lessons = [
            (message, raw, judgement)
            for message, raw in chunk
            if (judgement := self._judgement(message)).label not in (None, message.taught)
        ]
        answers = self.model.ask(
            [self.model.event(m, mail_base64=raw, label=label) for m, raw, (label, _) in lessons]
        )
        conflicts = {}  # the id was learned from a copy that differs, as by its headers
        for (message, _, judgement), answer in zip(lessons, answers, strict=True):
            self._unknown_to_worker.discard(message)
            if isinstance(answer, dict) and done.first and message.guess is None:
                message.guess = (answer["label"] if answer["status"] == "ok" else None) or HAM
            if isinstance(answer, dict) and "conflict" in answer:
                conflicts[message] = judgement
            else:
                self._note(message, judgement, answer, done)
        self._teach_by_id(conflicts, done)

    def _note(self, message: Message, judgement: Judgement, answer: Answer, done: Round) -> None:
        if judgement.label is None:
            done.withdrawn += 1
        elif judgement.label != message.taught:
            done.learned += Counter({judgement.label: int(not isinstance(answer, DeadLetter))})
        message.taught, message.inferred = judgement
        if judgement.label:
            message.filed = None
        if judgement.inferred and not message.history:
            message.agreed = True
