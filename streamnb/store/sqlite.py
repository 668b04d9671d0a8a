"""The one way to open a SQLite file of ours: its settings, its format version and its schema."""

import sqlite3
from pathlib import Path

from streamnb.errors import StreamnbError


class NewerFormat(StreamnbError):
    """A later release wrote the file."""


def connect(path: Path | str, newest: int, timeout: float = 5) -> sqlite3.Connection:
    """It writes nothing, so a damaged file stays as it is. `newest` is the format that we write.

    One thread at a time may use the connection, though not always the one that opened it.
    """
    db = sqlite3.connect(path, timeout=timeout, check_same_thread=False)
    try:
        if (format := format_of(db)) > newest:
            raise NewerFormat(
                f"{path} has the newer format version {format}, and this streamnb reads up to "
                f"{newest}. Upgrade streamnb; nothing was changed."
            )
        # What is deleted is overwritten, and no copy goes into a temporary file. See erasable.py.
        db.executescript("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
    except BaseException:
        db.close()
        raise
    return db


def format_of(db: sqlite3.Connection) -> int:
    """0 for a new file."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def create(db: sqlite3.Connection, schema: str, format: int) -> None:
    """Give a new file its tables and its format, all or nothing."""
    db.executescript(f"BEGIN; {schema}; PRAGMA user_version = {format}; COMMIT")


def begin(db: sqlite3.Connection) -> None:
    """Python begins a transaction by itself only before it changes rows."""
    if not db.in_transaction:
        db.execute("BEGIN")
