"""A worker on a real state directory, in the test's own process."""

import json
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager
from unittest import mock

from streamnb.config.settings import Settings
from streamnb.runtime.operations import Operation, carry_out
from streamnb.runtime.ports import Batch
from streamnb.runtime.worker import Worker
from streamnb.store.state import EMBEDDED, open_state


class Harness:
    def __init__(self, directory, **settings):
        self.settings = Settings(state=directory, **settings)
        self.offset = 0
        self.reports = []
        self._stack = ExitStack()
        try:
            self.restart()
        except Exception as error:  # open_state words the error as it closes the files
            self._stack.__exit__(type(error), error, error.__traceback__)
            raise

    def restart(self, snapshot=False):
        """Without a snapshot this is a crash: whatever was not committed is lost."""
        if snapshot:
            self.worker.replica.snapshot()
        self.reopen()
        self.worker.start()

    def reopen(self):
        """A worker that has appended nothing to the log."""
        self.close()
        self.state = self._stack.enter_context(open_state(self.settings.state))
        self.state.follow(EMBEDDED)
        self.worker = Worker(self.settings, self.state.replica(self.settings.worker))
        self.worker.observers.append(self.reports.append)

    def close(self):
        self._stack.close()

    def batch(self, *events):
        offsets = range(self.offset + 1, self.offset + 1 + len(events))
        self.offset += len(events)
        payloads = [e if isinstance(e, bytes) else json.dumps(e).encode() for e in events]
        return Batch("stream", "test", offsets, payloads, replayable=True)

    def process(self, batch):
        answers = self.worker.process([batch])
        self.worker.tick(mix=False)
        return answers

    def send(self, *events):
        return self.process(self.batch(*events))

    def ask(self, **event):
        return self.send(event)[0]

    def command(self, name, /, **arguments):
        return carry_out(self.worker, Operation(name, arguments))

    def command_of_format(self, format, record):
        """With the rules that it had in an earlier release."""
        record.format = min(format, record.format)
        position = self.worker.fold.position
        self.worker.replica.submit(record)
        self.command("finish", with_jobs=True)
        self.worker.replica.snapshot()  # the record's bytes do not tell that it is old
        return next(ended.done for ended in self.worker.replica.ended if ended.job == position)

    def inspect(self):
        return self.command("inspect")

    def model(self, name="default"):
        return self.inspect()["models"][name]

    def digest(self, name="default"):
        return self.worker.fold.models[name].model.digest()

    def begin(self, name, /, **arguments):
        """An operation that goes one slice further with each `next`, and then gives its result."""
        operation = Operation(name, arguments)
        while True:
            with mock.patch("streamnb.runtime.operations._SLICE_SECONDS", 0):
                step = operation.step(self.worker)
            if step.done:
                break
            yield None
        yield step.value

    def holds(self, secret):
        """Whether these bytes are in any file of the state."""
        files = [path for path in self.settings.state.rglob("*") if path.is_file()]
        # Another process reads them: closing a file here would give up SQLite's locks on it.
        search = ["grep", "--quiet", "--text", "--fixed-strings", secret, *files]
        return subprocess.run(search).returncode == 0

    @contextmanager
    def reader(self, file):
        """As a backup is one."""
        with closing(sqlite3.connect(self.settings.state / file)) as db:
            db.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
            yield

    def flip_bit(self, blob):
        """In the first stored blob of that name."""
        db, query = self.state.store.db, "SELECT rowid, data FROM blobs WHERE name = ?"
        row, data = db.execute(query, (blob,)).fetchone()
        flipped = data[:99] + bytes([data[99] ^ 16]) + data[100:]
        db.execute("UPDATE blobs SET data = ? WHERE rowid = ?", (flipped, row))
        db.commit()
