"""A state directory: two SQLite files, which one process holds."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from streamnb.config.worker import WorkerSettings
from streamnb.errors import Damaged, StreamnbError
from streamnb.runtime.ports import Log
from streamnb.runtime.replica import Replica
from streamnb.store import history_upkeep
from streamnb.store.database import FOLD_FILE, JOURNAL_FILE, Rest, explained
from streamnb.store.fold_store import SqliteFoldStore
from streamnb.store.journal import ACKNOWLEDGED, Journal
from streamnb.store.lock import hand_over, locked, require_state
from streamnb.store.migration import migrate

EMBEDDED = "embedded"


@dataclass
class State:
    directory: Path
    store: SqliteFoldStore
    journal: Journal

    @property
    def log_name(self) -> str | None:
        """Which lesson log this state follows: EMBEDDED, or a Kafka topic's identity."""
        name = self.journal.fact("log")
        return None if name is None else str(name)

    def follow(self, log_name: str) -> None:
        """Tie the state to a lesson log. Positions in one log mean nothing in another."""
        if self.log_name not in (None, log_name):
            raise StreamnbError(
                f"the state in {self.directory} follows the lesson log {self.log_name!r}, not "
                f"{log_name!r}. A state cannot change its log: `streamnb export` its models, and "
                "`streamnb import` them into another --state."
            )
        self.journal.set_fact("log", log_name)
        self.journal.commit()
        self.journal.is_cache = log_name != EMBEDDED

    def rest_with(self, rest: Rest) -> None:
        if sqlite3.threadsafety == 3:  # two threads may be in one connection at once
            self.store.rest = self.journal.rest = rest

    def replica(self, every: WorkerSettings, log: Log | None = None) -> Replica:
        """The last snapshot, on `log` or the embedded one. It has not caught up yet."""
        replica = Replica(self.store, self.journal, log or self.journal, every, alone=log is None)
        replica.watchers.append(partial(history_upkeep.follow, self.directory))
        replica.cleaners.append(partial(history_upkeep.cleaning, self.directory))
        released = int(self.journal.fact("released") or 0)
        if (
            self.log_name == EMBEDDED
            and not released <= replica.fold.position <= self.journal.end()
        ):
            raise Damaged(f"{FOLD_FILE} and {JOURNAL_FILE} are not of the same time")
        return replica


@contextmanager
def open_state(directory: Path, seconds: float = 2) -> Iterator[State]:
    """Lock and open the state, creating it if need be. What is not committed at the end is lost.

    It waits a little for the lock, so that a passing `inspect` cannot make a worker fail to start.
    """
    with locked(directory, seconds), explained(directory), ExitStack() as stack:
        with ExitStack() as first_look:
            _check(directory, *_open(directory, first_look))
        migrate(directory)
        store, journal = _open(directory, stack)
        store.prepare()
        journal.prepare()
        if not _is_marked(store):
            store.db.execute(f"PRAGMA application_id = {int.from_bytes(b'SNBS')}")
        store.settle()
        journal.settle()
        journal.disk_is_busy = store.is_syncing
        hand_over(directory)
        yield State(directory, store, journal)


def read_dead_letters(directory: Path) -> Iterator[tuple[int, bytes]]:
    """With their numbers. Needs no lock."""
    require_state(directory)
    with explained(directory), closing(Journal(directory / JOURNAL_FILE)) as journal:
        journal.db.execute("BEGIN")
        yield from journal.dead_letters.all()


def follows_kafka(directory: Path) -> bool:
    """Needs no lock."""
    require_state(directory)
    with explained(directory), closing(Journal(directory / JOURNAL_FILE)) as journal:
        return not journal.is_new and journal.fact("log") not in (None, EMBEDDED)


def _open(directory: Path, stack: ExitStack) -> tuple[SqliteFoldStore, Journal]:
    store = stack.enter_context(closing(SqliteFoldStore(directory / FOLD_FILE)))
    return store, stack.enter_context(closing(Journal(directory / JOURNAL_FILE)))


def _is_marked(store: SqliteFoldStore) -> bool:
    return bool(store.db.execute("PRAGMA application_id").fetchone()[0])


def _check(directory: Path, store: SqliteFoldStore, journal: Journal) -> None:
    noted, acknowledged = directory / ACKNOWLEDGED, 0
    with suppress(FileNotFoundError, ValueError):
        acknowledged = int(noted.read_bytes())
    # The files are made in this order, and then the first is marked.
    if (store.is_new and not journal.is_new) or (journal.is_new and _is_marked(store)):
        raise Damaged(f"{FOLD_FILE if store.is_new else JOURNAL_FILE} is missing or empty")
    if journal.is_new:
        noted.unlink(missing_ok=True)
    elif (lost := acknowledged - journal.end()) > 0:
        raise StreamnbError(
            f"the state in {directory} is damaged: the last {lost:,} records of its lesson log "
            f"were acknowledged, and are gone. {JOURNAL_FILE}-wal is missing or damaged, or "
            f"{JOURNAL_FILE} is an older copy. Restore a backup into a new directory, or delete "
            f"{noted} to go on without those labels."
        )
