"""A small durable map of JSON values, in a file of its own: what `streamnb imap` remembers."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamnb.config.imap import AccountSettings
from streamnb.errors import StreamnbError
from streamnb.store.sqlite import connect, create, format_of

FORMAT = 2  # kept in SQLite's user_version
_SCHEMA = "CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID"


def notes_path(state: Path, account: AccountSettings) -> Path:
    name = hashlib.sha256(f"{account.user} {account.host}".lower().encode()).hexdigest()[:16]
    return state / "imap" / name / "notes.db"


class NoteFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explained():
            self._db = connect(path, FORMAT)
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            if not format_of(self._db):
                create(self._db, _SCHEMA, FORMAT)

    def read(self, prefix: str = "") -> dict[str, Any]:
        """Those whose keys start so."""
        with self._explained():
            query = "SELECT key, value FROM notes WHERE key BETWEEN ?1 AND ?1 || char(0x10FFFF)"
            rows = self._db.execute(query, [prefix])
            return {key: json.loads(value) for key, value in rows}

    def write(self, notes: Mapping[str, Any]) -> None:
        """All of them or none, and durable when this returns. None removes a key."""
        with self._explained(), self._db:
            rows = ((key, json.dumps(value, separators=(",", ":"))) for key, value in notes.items())
            self._db.executemany("REPLACE INTO notes VALUES (?, ?)", rows)
            removed = ([key] for key, value in notes.items() if value is None)
            self._db.executemany("DELETE FROM notes WHERE key = ?", removed)
            if (
                format_of(self._db) < FORMAT
            ):  # only now, so that reading leaves an old file as it is
                self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise StreamnbError(
                f"cannot use {self._path}: {error}. Check the disk and the permissions. If the "
                "file is damaged, remove it: the next run is then a first run."
            ) from None
