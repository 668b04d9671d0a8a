"""journal.db: all that is committed batch by batch. It is the worker's intake and embedded log."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from streamnb.errors import Damaged
from streamnb.store import dead_letters, pending_store
from streamnb.store.database import Database
from streamnb.store.erasable import ErasableTable, Shape
from streamnb.store.pending import PendingEvents

# Beside the database: the log's end after the last commit. It tells of a WAL file that was lost.
ACKNOWLEDGED = "acknowledged"
_READ_RECORDS = 32
_WAL_BYTES_WHILE_BUSY = 128 * 2**20
_TRIM_RECORDS, _TRIM_BYTES = 500, 128 * 1024  # at one time
LOG = Shape("log", "position, record", "position INTEGER PRIMARY KEY, record BLOB", bulk="record")


class Journal(Database):
    # A batch pays for each page, and a lone scan for each byte of the five or so that it changes.
    PAGE_BYTES, WAL_BYTES = 16384, 16 * 2**20
    SCHEMA = f"""
        CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
        {LOG.schema()};
        {dead_letters.LETTERS.schema()};
        CREATE TABLE lanes (lane TEXT PRIMARY KEY, head INTEGER) WITHOUT ROWID;
        {";".join(pending_store.SCHEMA)};
        CREATE TABLE streams (
            first TEXT, name TEXT, offset INTEGER, digest TEXT, PRIMARY KEY (first, name)
        ) WITHOUT ROWID"""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.is_cache = False  # of a log elsewhere: it need not outlive a power cut
        # Nobody else writes, and with a batch of one event a query costs as much as its scoring.
        self._end: int | None = None
        self._to_sync = False
        self._spare_bytes = 0  # that trimming the log has freed, less those appended since
        self._may_trim = True
        self._descriptors: dict[str, int] = {}
        self.disk_is_busy: Callable[[], bool] = lambda: False

    # Its parts are opened when they are first needed, and so within a reader's transaction.

    @cached_property
    def pending(self) -> PendingEvents:
        return PendingEvents(self._pending_store)

    @cached_property
    def dead_letters(self) -> dead_letters.DeadLetters:
        return dead_letters.DeadLetters(self.db, self._sync_next_commit)

    @cached_property
    def _pending_store(self) -> pending_store.PendingStore:
        return pending_store.PendingStore(self.db)

    @cached_property
    def _log(self) -> ErasableTable:
        return ErasableTable(self.db, LOG)

    def commit(self, sync: bool = True) -> None:
        self.db.commit()
        wal = self._descriptor(f"{self.path.name}-wal", os.O_RDWR)
        if sync and self._to_sync and not self.is_cache:
            self._to_sync = False
            with self.rest():
                os.fsync(wal)
            noted = self._descriptor(ACKNOWLEDGED, os.O_WRONLY | os.O_CREAT)
            os.pwrite(noted, b"%020d\n" % self.end(), 0)
        self._bound_wal(wal)

    def write_afresh(self) -> Iterator[None]:
        while self._trim():
            yield None
        for table in self._log, self.dead_letters.table, self._pending_store.table:
            for _ in table.write_afresh():
                yield None

    def empty_wal(self) -> bool:
        self.commit()
        self.synced(wait=True)
        self.db.execute("PRAGMA busy_timeout = 0")
        try:
            return not self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.OperationalError:  # a full disk
            return False
        finally:
            self.db.execute("PRAGMA busy_timeout = 5000")

    def close(self) -> None:
        super().close()
        for descriptor in self._descriptors.values():
            os.close(descriptor)
        self._descriptors.clear()

    def fact(self, name: str) -> int | str | None:
        row = self.db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_fact(self, name: str, value: int | str) -> None:
        self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))

    def _bound_wal(self, wal: int) -> None:
        """SQLite's own checkpoints would hold up a request for 50 ms. So a thread does most of one.

        The WAL file starts afresh only if the last of it is copied between two transactions. The
        next commit then waits for the disk, even that of a scan. So it is put off while a snapshot
        keeps the disk busy.
        """
        if self.is_syncing():
            return
        mostly_copied, self._syncing = self._syncing is not None, None
        most = _WAL_BYTES_WHILE_BUSY if self.disk_is_busy() else self.WAL_BYTES
        if os.fstat(wal).st_size <= most:
            return
        if mostly_copied:
            with suppress(sqlite3.OperationalError):  # a full disk: the WAL file has it all
                self.db.execute("PRAGMA wal_checkpoint(PASSIVE)")
        else:
            database = self._descriptor(self.path.name, os.O_RDWR)
            self._syncing = self._thread.submit(self._copy_most, database)

    def _copy_most(self, database: int) -> bool:
        with suppress(OSError):  # SQLite will meet it too
            for _ in range(3):  # each round copies what came during the one before
                self._checkpoint("PASSIVE")
                os.fsync(database)  # which SQLite leaves to the checkpoint that copies the last
        return True

    def _sync_next_commit(self) -> None:
        self._to_sync = True

    def _descriptor(self, name: str, flags: int) -> int:
        if name not in self._descriptors:
            self._descriptors[name] = os.open(self.path.with_name(name), flags, 0o600)
        return self._descriptors[name]

    # The embedded lesson log. Records that a snapshot covers are released: the ledger has them.
    # They go when new ones need their pages, which SQLite then need not write as zeros first.

    def append(self, records: Sequence[bytes]) -> list[int]:
        size = sum(map(len, records))
        while self._spare_bytes < size and (freed := self._trim()):
            self._spare_bytes += freed
        self._spare_bytes = max(self._spare_bytes - size, 0)
        positions = list(range(end := self.end(), end + len(records)))
        self._log.insert(zip(positions, records, strict=True))
        self._end, self._to_sync = end + len(records), True
        return positions

    def read(self, start: int, wait: bool) -> list[bytes]:
        if start == self.end() and not wait:
            return []
        query = "SELECT position, record FROM {table} WHERE position >= ? ORDER BY position LIMIT ?"
        rows = self._log.all(query, start, _READ_RECORDS)[:_READ_RECORDS]
        if (wait and not rows) or any(row[0] != at for at, row in enumerate(rows, start)):
            raise Damaged(f"the lesson log in journal.db has a gap after record {start}")
        return [record for _, record in rows]

    def end(self) -> int:
        if self._end is None:
            last = self._log.all("SELECT position FROM {table} ORDER BY position DESC LIMIT 1")
            self._end = max(last)[0] + 1 if last else int(self.fact("released") or 0)
        return self._end

    def release(self, position: int) -> None:
        self.set_fact("released", position)
        self._may_trim = True

    def records(self) -> Iterator[tuple[int, bytes]]:
        """All that it holds, with their positions."""
        return self._log.rows("SELECT position, record FROM {table} ORDER BY position")

    def _trim(self) -> int:
        """Delete the oldest few of the released records. Returns their bytes."""
        if not self._may_trim:
            return 0
        query = "SELECT position, length(record) FROM {table} WHERE position < ? ORDER BY position"
        last = size = 0
        with closing(self._log.rows(query, int(self.fact("released") or 0))) as rows:
            for position, length in islice(rows, _TRIM_RECORDS):
                last, size = position, size + length
                if size >= _TRIM_BYTES:
                    break
        if size:
            self._log.change("DELETE FROM {table} WHERE position <= ?", last)
        self._may_trim = size > 0
        return size

    # How far each file has been read.

    def streams(self, first: str) -> list[tuple[str, int, str]]:
        query = "SELECT name, offset, digest FROM streams WHERE first = ? ORDER BY offset"
        return self.db.execute(query, (first,)).fetchall()

    def put_stream(self, first: str, name: str, offset: int, digest: str) -> None:
        row = (first, name, offset, digest)
        self.db.execute("INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?)", row)
