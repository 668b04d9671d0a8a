"""One SQLite file of a state directory: opening it, keeping its WAL file short, and its errors."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path

from streamnb.errors import Damaged, StreamnbError
from streamnb.store import sqlite

FORMAT = 3  # of both files, kept in SQLite's user_version
_SHRINK_SECONDS = 0.02  # of one slice
FOLD_FILE, JOURNAL_FILE = "fold.db", "journal.db"

# Surrounds a wait for the disk, during which events may be scored: see runtime/turns.py.
Rest = Callable[[], AbstractContextManager[None]]


class Database:
    SCHEMA: str
    PAGE_BYTES: int
    WAL_BYTES: int  # to which the WAL file is cut when it starts afresh

    def __init__(self, path: Path) -> None:
        self.path, self.db = path, sqlite.connect(path, FORMAT)
        self.format = sqlite.format_of(self.db)  # as it was found
        self.is_new = self.format == 0
        self.rest: Rest = nullcontext
        self._thread = ThreadPoolExecutor(1, path.name)
        self._syncing: Future[bool] | None = None

    def prepare(self) -> None:
        """Begin to write. Apart from `__init__`, so that damaged files are left as they are."""
        if self.is_new:
            self.db.executescript(
                f"PRAGMA page_size = {self.PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL"
            )
        # What is read again is cached above SQLite, so a larger cache here only costs page faults.
        self.db.executescript(
            f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -4096;
            PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {self.WAL_BYTES}"""
        )
        if self.is_new:
            sqlite.create(self.db, self.SCHEMA, FORMAT)
        # A commit outlives a kill at once. Each file sees to it when one must outlive a power cut.
        self.db.execute("PRAGMA synchronous = NORMAL")

    def settle(self) -> None:
        """Move a new file's schema out of its WAL file, lest a lost one look like a new state."""
        if self.is_new:
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def shrink(self) -> bool:
        """Give some free pages back to the file system. False when there are none."""
        [free] = self.db.execute("PRAGMA freelist_count").fetchone()
        if free:
            sqlite.begin(self.db)
        deadline = time.monotonic() + _SHRINK_SECONDS
        for _ in range(free):  # Python's sqlite3 frees one for each call
            self.db.execute("PRAGMA incremental_vacuum(1)").fetchall()
            if time.monotonic() > deadline:
                break
        return bool(free)

    def is_syncing(self) -> bool:
        return self._syncing is not None and not self._syncing.done()

    def synced(self, wait: bool) -> bool | None:
        if self._syncing is None:
            return True
        if not self._syncing.done():
            if not wait:
                return None
            with self.rest():
                self._syncing.result()
        return self._syncing.result()

    def close(self) -> None:
        self._thread.shutdown()
        self.db.close()

    def _checkpoint(self, mode: str) -> tuple[bool, int, int]:
        """For `_thread`. Whether it was held up, the WAL file's pages, and those now copied."""
        try:
            with closing(sqlite.connect(self.path, FORMAT, timeout=0.1)) as db:
                busy, pages, copied = db.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        except sqlite3.OperationalError:
            return True, -1, -1
        return bool(busy), pages, copied


@contextmanager
def explained(directory: Path) -> Iterator[None]:
    """Turn SQLite's errors into ones that say what to do."""
    try:
        yield
    except (sqlite3.DatabaseError, Damaged) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise StreamnbError(
                f"cannot write to {directory}: the disk is full or failing ({error}). All that was "
                "acknowledged is kept. Free some space and start again."
            ) from error
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY", "SQLITE_PERM")):
            raise StreamnbError(
                f"cannot use the state in {directory}: {error}. Check its permissions, and that no "
                "other program has it open."
            ) from error
        raise StreamnbError(
            f"the state in {directory} is damaged ({error}). Keep it as it is, and run "
            "`streamnb restore` into a new directory; on Kafka, an empty directory will do."
        ) from error
