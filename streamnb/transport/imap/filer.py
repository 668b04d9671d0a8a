"""Scoring new mail, and moving or tagging it. A move is noted before it is asked for."""

import re
import time
from dataclasses import dataclass

from streamnb.config.imap import AccountSettings
from streamnb.events import Prediction
from streamnb.features.mail import FIELDS, read_mail
from streamnb.features.sender import read_sender
from streamnb.runtime.sender_rules import REASONS
from streamnb.transport.folders import Role
from streamnb.transport.imap.fetcher import Fetcher
from streamnb.transport.imap.model import AccountModel
from streamnb.transport.imap.notes import HAM, SPAM, Message, Move, Notes
from streamnb.transport.imap.reader import Reader
from streamnb.transport.imap.refusals import Refused, will_pass
from streamnb.transport.imap.round import Round, Verdict
from streamnb.transport.imap.sketch import ANSWERED, FLAGGED, INBOX, SEEN, Sketch
from streamnb.transport.imap.survey import Survey
from streamnb.transport.imap.voice import Voice

_PREVIEWED = 200  # the newest unread messages of INBOX, in a first run
_HANDLED = {SEEN, ANSWERED, FLAGGED}
_MOST_REFUSALS = 3  # of one move, unless the server says that they will pass
_MOVES_AT_ONCE = 50  # between two looks at their flags
_SHOWN_CHARACTERS = 200
_WARY = 0.97  # about halves the good mail that is junked, where none was kept to learn from


@dataclass
class Filer:
    notes: Notes
    survey: Survey
    fetcher: Fetcher
    reader: Reader
    model: AccountModel
    voice: Voice
    settings: AccountSettings
    keep_subjects: bool
    dry_run: bool
    _least_for_spam: float = 0

    def preview(self, done: Round) -> None:
        self._take_stock(done)
        inbox = dict.fromkeys(self.notes.by_folder[INBOX].values())
        old = [m for m in inbox if not (m.new or m.away or m.read or m.id)]
        for chunk in self.reader.read(self.reader.within_budget(old)[0][:_PREVIEWED]):
            for (message, raw), prediction in zip(chunk, self.model.score(chunk), strict=True):
                if prediction and (label := self._destination(prediction, done)):
                    done.previewed.append(self._verdict(message, label, raw))
            self.notes.save(message for message, _ in chunk)

    def new_mail(self) -> list[Message]:
        inbox = self.notes.by_folder[INBOX]
        return list(dict.fromkeys(inbox[place] for place in sorted(inbox) if inbox[place].new))

    def file(self, new: list[Message], done: Round) -> None:
        self._take_stock(done)
        for chunk in self.reader.read(message for message in new if not message.destination):
            unscored = [(message, raw) for message, raw in chunk if message.new]
            for (message, _), prediction in zip(unscored, self.model.score(unscored), strict=True):
                if prediction and (label := self._destination(prediction, done)):
                    message.destination, message.reason = label, _reason(prediction, label)
                else:
                    self._leave(message, done)
            self.notes.save(message for message, _ in chunk)
        due = [message for message in new if message.new and message.destination]
        for start in range(0, len(due), _MOVES_AT_ONCE):
            if not self._file_some(due[start : start + _MOVES_AT_ONCE], done):
                break

    def finish_moves(self) -> None:
        """Those that a lost connection or a kill cut short."""
        account, folders = self.fetcher.account, self.survey.folders
        for message in [m for m in self.notes.messages.values() if m.moving and not self.dry_run]:
            originals, inbox = message.moving, message.in_inbox()
            if originals[0].validity != account.open(INBOX).validity:
                originals, message.back = inbox, False
            others = [place for place in message.places if place not in originals]
            if any(folders[place.folder].role is not Role.ALL for place in others):  # it was copied
                if originals and not account.can_move:
                    account.remove(originals)
            elif inbox:  # nothing was done, so it is still new
                self._take_back(message)
                continue
            message.moving, message.destination, message.reason = [], None, ""
            self.notes.save([message])

    def _lacking(self) -> list[str]:
        """Nothing is filed while the model knows too little of ham or of spam.

        New mail that the user has sorted into folders counts as good: it is of every kind.
        """
        if HAM not in (lacking := self.model.lacking()):
            return lacking
        labels = (message.taught for message in self.notes.messages.values() if message.left)
        return self.model.lacking(sum(label not in (None, HAM, SPAM) for label in labels))

    def _take_stock(self, done: Round) -> None:
        """Good mail that the model has let in itself has few of the kinds that look like spam."""
        done.lacking = self._lacking()
        let_in = sum(m.inferred and not m.history for m in self.notes.messages.values())
        self._least_for_spam = _WARY if HAM in self.model.lacking(-let_in) else 0

    def _destination(self, prediction: Prediction, done: Round) -> str | None:
        label = prediction.get("known_label", prediction["label"])
        if "known_label" not in prediction and prediction.get("rule") != "senders.junk":
            if done.lacking:
                return None
            if prediction["status"] == "warming_up":
                done.needs.add(prediction.get("needs", "mail of each class"))
            if prediction["status"] != "ok":
                return None
            if label == SPAM and prediction["probabilities"][SPAM] < self._least_for_spam:
                return None
        return label if label in self.survey.targets else None

    def _file_some(self, messages: list[Message], done: Round) -> bool:
        """Tells whether the server is fit for more."""
        sketches = self.fetcher.sketches(message.in_inbox()[0] for message in messages)
        for message in messages:
            self.voice.check_stop()
            if (sketch := sketches.get(message.in_inbox()[0])) is None:
                continue
            label = message.destination
            if sketch.flags & _HANDLED or message.answered or label not in self.survey.targets:
                self._leave(message, done)
                self.notes.save([message])
                continue
            verdict = self._verdict(message, label, sketch.header)
            try:
                self._file(message, label, sketch)
                done.filed.append(verdict)
            except Refused as refusal:
                self._after_refusal(message, verdict, refusal, done)
                if will_pass(refusal):
                    return False
        return True

    def _file(self, message: Message, label: str, sketch: Sketch) -> None:
        assert message.id
        action, account, places = self.settings.action, self.fetcher.account, message.in_inbox()
        target = keyword_of(label) if action == "tag" else self.survey.targets[label]
        words = sender_and_subject(sketch.header) if self.keep_subjects else ("", "")
        move = Move(message.id, message.key, time.time(), action, target, message.reason, *words)
        if action == "tag":
            if not self.dry_run:
                account.tag(places, target)
            message.new, message.keyword = False, target
        else:
            message.new, message.moving, message.filed, message.away = False, places, label, True
            self.notes.save_move(message, move)
            if not self.dry_run:
                account.move(places, target)
        message.moving, message.destination, message.reason = [], None, ""
        self.notes.save_move(message, move)

    def _after_refusal(
        self, message: Message, verdict: Verdict, refusal: Refused, done: Round
    ) -> None:
        self._take_back(message)
        message.refusals += not will_pass(refusal)
        problem = f"cannot file {message.id} under {verdict.folder}, so it stays in INBOX"
        if message.refusals < _MOST_REFUSALS:
            self.voice.warn(f"{problem} until the next round: {refusal}")
            done.left += 1
        else:
            self.voice.warn(f"{problem}: {refusal}")
            self._leave(message, done)
        self.notes.save([message])

    def _take_back(self, message: Message) -> None:
        message.new, message.moving, message.filed, message.away = True, [], None, False
        self.notes.drop_move(message)

    def _leave(self, message: Message, done: Round) -> None:
        message.new, message.left, message.destination, message.reason = False, True, None, ""
        done.left += 1

    def _verdict(self, message: Message, label: str, raw: bytes) -> Verdict:
        assert message.id
        folder = self.survey.folders[self.survey.targets[label]].name
        target = keyword_of(label) if self.settings.action == "tag" else folder
        return Verdict(message.id, label, target, sender_and_subject(raw)[1])


def keyword_of(label: str) -> str:
    """Mail programs know $Junk (RFC 9051). A keyword has only some of ASCII's characters."""
    if label == SPAM:
        return "$Junk"
    spelled = re.sub(rb"[^\w./-]", lambda sign: b"=%02X" % sign[0][0], label.encode())
    return f"streamnb-{spelled.decode()}"[:50]  # Dovecot takes no longer ones


def sender_and_subject(raw: bytes) -> tuple[str, str]:
    sender, subject = read_sender(raw), " ".join(read_mail(raw)[FIELDS.index("subject")].split())
    shown = f"{sender.name} <{sender.address}>" if sender.name else sender.address
    return shown[:_SHOWN_CHARACTERS], subject[:_SHOWN_CHARACTERS]


def _reason(prediction: Prediction, label: str) -> str:
    if "known_label" in prediction:
        return "this very message was labelled so before"
    rule = prediction.get("rule")
    if rule == "senders.junk":
        return REASONS[rule]
    likeness = "it looks like spam" if label == SPAM else f"it is like the mail in {label}"
    reason = f"{likeness} ({min(prediction['probabilities'][label], 0.999):.1%})"
    return f"{reason}, and {REASONS[rule]}" if rule and label == SPAM else reason
