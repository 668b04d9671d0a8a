"""The sorter on a real account and a real state, in the test's own process."""

import itertools
from contextlib import closing, contextmanager

from streamnb.decoding import input_of
from streamnb.store.notes import NoteFile, notes_path
from streamnb.transport.imap.account import Account
from streamnb.transport.imap.login import hang_up, log_in
from streamnb.transport.imap.model import Worker
from streamnb.transport.imap.notes import Notes
from streamnb.transport.imap.sorter import Sorter
from streamnb.transport.imap.voice import Voice


class Killed(BaseException):
    pass


def killing_after(steps):
    """For `around`."""
    taken = itertools.count(1)

    def around(function):
        def step(*arguments, **keywords):
            function(*arguments, **keywords)
            if next(taken) == steps:
                raise Killed

        return step

    return around


class Sorting:
    """Each call is a run of its own, which knows only what the notes on disk say."""

    def __init__(self, harness):
        self.harness, self.settings, self.warnings = harness, harness.settings, []
        self.path = notes_path(self.settings.state, self.settings.imap)
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def process(self, events):
        lines = list(map(input_of, events))
        return self.harness.send(*lines)

    def lessons(self):
        return {name: n for name, n in self.harness.model()["classes"].items() if n}

    @contextmanager
    def sorter(self, around=lambda function: function):
        with closing(NoteFile(self.path)) as file:
            notes = Notes(file.read(), around(file.write))
            worker, voice = Worker(self.process, self.harness.command), Voice(self.warnings.append)
            yield Sorter(self.settings, self.settings.imap, notes, worker, voice)

    def __call__(self, around=lambda function: function):
        """`around` wraps each step that changes the account or the notes."""
        client = log_in(self.settings.imap)
        for name in ("move", "copy", "delete_messages", "uid_expunge", "expunge", "add_flags"):
            setattr(client, name, around(getattr(client, name)))
        try:
            with self.sorter(around) as sorter:
                return sorter.round(Account(client, self.warnings.append))
        finally:
            hang_up(client)
