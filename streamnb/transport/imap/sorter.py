"""One round over an account: see what has moved, learn from it, and file what is new.

A round compares the account with the notes, and what is due follows from the two alone. So one
that is cut short anywhere is finished by the next: a lesson is noted after it is durable, and a
move before it is asked for.
"""

from contextlib import suppress

from streamnb.config.imap import AccountSettings
from streamnb.config.settings import Settings
from streamnb.transport.imap.account import Account
from streamnb.transport.imap.classes import follow_folders
from streamnb.transport.imap.fetcher import Fetcher
from streamnb.transport.imap.filer import Filer
from streamnb.transport.imap.model import AccountModel, Worker
from streamnb.transport.imap.notes import SPAM, Message, Notes
from streamnb.transport.imap.reader import Reader
from streamnb.transport.imap.round import Round
from streamnb.transport.imap.survey import Survey
from streamnb.transport.imap.teacher import Teacher
from streamnb.transport.imap.voice import Stopping, Voice

_TEACHING_SECONDS = 60  # after which new mail has its turn, in a long first run


class Sorter:
    def __init__(
        self,
        settings: Settings,
        account: AccountSettings,
        notes: Notes,
        worker: Worker,
        voice: Voice,
        dry_run: bool = False,
    ) -> None:
        self.account, self.notes, self.voice, self.dry_run = account, notes, voice, dry_run
        self.fetcher = fetcher = Fetcher(notes, account.daily_megabytes * 1e6, voice.warn)
        self._model = model = AccountModel(
            worker, account, settings.of_model(account.model), voice.warn
        )
        self._survey = survey = Survey(
            notes, fetcher, voice, settings.folders, account.user, model.note_sent
        )
        reader, keep_subjects = (
            Reader(notes, fetcher, survey, voice),
            settings.monitoring.keep_subjects,
        )
        self._teacher = Teacher(notes, survey, reader, model, voice)
        self._filer = Filer(
            notes, survey, fetcher, reader, model, voice, account, keep_subjects, dry_run
        )
        self._round = Round(notes.facts.first_run)
        self._is_settled = False  # nothing is left to do, until the account changes

    @property
    def is_shut_out(self) -> bool:
        """The server has refused messages, and has never given one."""
        return self.fetcher.has_failures and not self.notes.by_id

    def round(self, account: Account) -> Round:
        """Tells what was done, also by rounds before it that a lost connection cut short."""
        self.fetcher.account = account
        with suppress(Stopping):
            was_settled, self._is_settled = self._is_settled, False
            is_retry_due = self.fetcher.release_failures()
            if self._look() or is_retry_due or not was_settled:
                self._sort(self._round)
            self._is_settled = not (self._round.waiting or self._round.left)
        done, self._round = self._round, Round(self.notes.facts.first_run)
        return done

    def _sort(self, done: Round) -> None:
        """Each look may find further new mail. What stays new is tried once in a round."""
        tried: set[Message] = set()
        while True:
            has_caught_up = self._teacher.teach(done, _TEACHING_SECONDS)
            if not has_caught_up:
                self._look()
            elif self.notes.facts.first_run and not self.is_shut_out:
                self._end_first_run(done)
            self._filer.finish_moves()
            new = [message for message in self._filer.new_mail() if message not in tried]
            if has_caught_up and not new:
                break
            if new:
                tried.update(new)
                self._filer.file(new, done)
                self._look()  # for the places that the filed mail has now
        self._warn_of_labels(done)

    def _end_first_run(self, done: Round) -> None:
        self._filer.preview(done)
        self.notes.facts.first_run = False
        self.notes.save()

    def _look(self) -> bool:
        """Tells whether the account has changed."""
        survey = self._survey
        if has_changed := survey.run():
            self._round.renamed += follow_folders(self.notes, survey, self._model)
        if survey.statuses != self.notes.statuses:
            self.notes.save_statuses(survey.statuses)
        if SPAM not in survey.targets:
            self.voice.warn_once(
                "no Junk folder was found, so no spam is learned and nothing is filed. Make one, "
                "or name yours in the setting folders.junk."
            )
        return has_changed

    def _warn_of_labels(self, done: Round) -> None:
        for verdict in () if self.dry_run else done.filed:
            message = self.notes.by_id[verdict.id]
            if message.filed and message.in_inbox() and not message.back:
                self.voice.warn_once(
                    f"mail that is moved to {verdict.folder} also stays in INBOX: the server takes "
                    "that folder for a label. To file nothing there, name it in folders.ignored."
                )
