"""The sorters of IMAP accounts, wired to their notes and to a worker."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from imapclient import IMAPClient

from streamnb.cli.common import Stop, say
from streamnb.cli.connection import Connection, connect
from streamnb.cli.imap_report import Progress, Reporter
from streamnb.config.imap import AccountSettings
from streamnb.config.settings import Settings
from streamnb.errors import StreamnbError
from streamnb.events import Answer, Event
from streamnb.runtime.ports import Batch
from streamnb.store.backup import backup, restore
from streamnb.store.database import FOLD_FILE
from streamnb.store.lock import InUse, locked
from streamnb.store.notes import NoteFile, notes_path
from streamnb.store.state import follows_kafka
from streamnb.transport.imap.login import hang_up
from streamnb.transport.imap.loop import first_login, rounds
from streamnb.transport.imap.model import Worker
from streamnb.transport.imap.notes import Notes
from streamnb.transport.imap.sorter import Sorter
from streamnb.transport.imap.voice import Voice

_Accounts = list[tuple[AccountSettings, Notes]]


@dataclass
class _Run:
    settings: Settings
    stop: Stop
    once: bool
    dry_run: bool
    client: IMAPClient | None  # of a lone account, which has logged in already

    def sort(self, account: AccountSettings, notes: Notes, connection: Connection) -> None:
        prefix = self._prefix(account)

        def warn(text: str) -> None:
            say(prefix + text)

        worker = Worker(partial(_process, connection), connection.operate)
        voice = Voice(warn, Progress(warn), self.stop.__bool__)
        sorter = Sorter(self.settings, account, notes, worker, voice, self.dry_run)
        report = Reporter(sorter, prefix, always=self.once)
        for done in rounds(sorter, self.client, self.once):
            report(done)
        if self.stop:
            return
        connection.operate("finish", with_jobs=False)
        if sorter.is_shut_out:
            raise StreamnbError(f"{account.host} gave no message, so nothing was learned")

    def in_turn(self, accounts: _Accounts) -> None:
        """One account's failure does not keep the others from being sorted."""
        problems = []
        with connect(self.settings, as_worker=True) as connection:
            for account, notes in accounts:
                try:
                    self.sort(account, notes, connection)
                except StreamnbError as error:
                    problems.append(f"{self._prefix(account)}{error}")
        if problems:
            raise StreamnbError("; ".join(problems))

    def until_stopped(self, account: AccountSettings, notes: Notes) -> None:
        try:
            with connect(self.settings, as_worker=True) as connection:
                self.sort(account, notes, connection)
        except StreamnbError:
            if not self.stop:  # or else it has only lost its worker, which was stopped with it
                raise
        finally:
            self.stop.set()

    def _prefix(self, account: AccountSettings) -> str:
        return f"{account.user}: " if len(self.settings.imap.each()) > 1 else ""


def sort_accounts(settings: Settings, stop: Stop, once: bool, dry_run: bool) -> None:
    named = settings.imap.each()
    with ExitStack() as stack:
        # First, so that a wrong password leaves nothing behind. Among several, it stops no other.
        client = first_login(named[0], Voice(say, stop=stop.__bool__)) if len(named) == 1 else None
        if client:
            stack.callback(hang_up, client)
        open_notes = _copied_notes if dry_run else _original_notes
        accounts = [
            (a, stack.enter_context(open_notes(notes_path(settings.state, a)))) for a in named
        ]
        if dry_run:
            settings = stack.enter_context(_copied_state(settings))
        run = _Run(settings, stop, once, dry_run, client)
        if has_worker := _worker_runs(settings):
            say(f"a worker is running on {settings.state}: it takes the mail, by its own settings")
        if not once:
            _side_by_side(run, accounts, has_worker)
        elif settings.kafka.brokers and not has_worker:
            raise StreamnbError("on Kafka, --once needs a running `streamnb serve` on its state")
        else:
            run.in_turn(accounts)


def _process(connection: Connection, events: Sequence[Event]) -> list[Answer]:
    return connection.process(Batch("imap", "imap", range(len(events)), events))[0]


@contextmanager
def _original_notes(path: Path) -> Iterator[Notes]:
    state = path.parents[2]
    state.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path.parent))
        except InUse:
            raise StreamnbError(
                f"another `streamnb imap` is sorting this account from {state}"
            ) from None
        file = stack.enter_context(closing(NoteFile(path)))
        yield Notes(file.read(), file.write)


@contextmanager
def _copied_notes(path: Path) -> Iterator[Notes]:
    stored = {}
    if path.exists():
        with closing(NoteFile(path)) as file:
            stored = file.read()
    yield Notes(stored, write=lambda _: None)


@contextmanager
def _copied_state(settings: Settings) -> Iterator[Settings]:
    """A dry run is a real one on a copy of the state, but for the moves."""
    has_state = (settings.state / FOLD_FILE).exists()
    if settings.kafka.brokers or (has_state and follows_kafka(settings.state)):
        raise StreamnbError("--dry-run learns on a copy of the state, which cannot follow Kafka")
    with TemporaryDirectory(prefix="streamnb-") as name:
        state, archive = Path(name, "state"), Path(name, "backup")
        if has_state:
            backup(settings.state, archive)
            restore(archive, state)
        yield settings.model_copy(update={"state": state})


def _worker_runs(settings: Settings) -> bool:
    with suppress(InUse), locked(settings.state, 2):  # a passing `inspect` is no worker
        return False
    return True


def _side_by_side(run: _Run, accounts: _Accounts, has_worker: bool) -> None:
    """Each account has a thread. If there is no worker, this one runs it as `serve` does."""
    started: list[Future[None]] = []
    with ThreadPoolExecutor(len(accounts), "imap") as threads:

        def start() -> None:
            if not has_worker:
                say(f"the live page is at http://{run.settings.http.address}/; Ctrl-C stops")
            started.extend(threads.submit(run.until_stopped, *pair) for pair in accounts)

        if has_worker:
            start()
        else:
            from streamnb.cli.service import run_service

            try:
                run_service(run.settings, run.stop, start)
            finally:
                run.stop.set()
    for sorting in started:
        sorting.result()
