"""Bringing a state of an earlier format up to date. A kill loses nothing.

Each file is whole in one format or another at any moment, and the next start goes on from there.
"""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from streamnb.store import from_format_1, from_format_2, sqlite
from streamnb.store.database import FOLD_FILE, FORMAT, JOURNAL_FILE
from streamnb.store.files import sync

logger = logging.getLogger(__name__)

_COPIES: dict[str, Callable[[sqlite3.Connection, Path], None]] = {
    FOLD_FILE: from_format_1.copy_fold,
    JOURNAL_FILE: from_format_1.copy_journal,
}
_UPGRADES = {FOLD_FILE: from_format_2.upgrade_fold, JOURNAL_FILE: from_format_2.upgrade_journal}


def migrate(directory: Path) -> None:
    """The caller holds the lock."""
    formats = {directory / name: _format_of(directory / name) for name in _COPIES}
    if any(0 < format < FORMAT for format in formats.values()):
        logger.warning(
            "upgrading the state in %s to format %d, which takes a moment", directory, FORMAT
        )
    _write_anew([path for path, format in formats.items() if format == 1])
    for path in (path for path, format in formats.items() if format == 2):
        _UPGRADES[path.name](path)


def _write_anew(old: list[Path]) -> None:
    """Each beside the old file. Nothing is replaced until all have been read."""
    try:
        for path in old:
            _remove_new(path)
            with closing(sqlite.connect(path, FORMAT)) as db:
                _COPIES[path.name](db, _new(path))
                # Its WAL file must be gone before another database has its name.
                if db.execute("PRAGMA journal_mode = DELETE").fetchone()[0] != "delete":
                    raise sqlite3.OperationalError("database is locked")
            sync(_new(path))
        for path in old:
            _new(path).replace(path)
            sync(path.parent)
    finally:
        for path in old:
            _remove_new(path)


def _format_of(path: Path) -> int:
    with closing(sqlite.connect(path, FORMAT)) as db:
        return sqlite.format_of(db)


def _new(path: Path) -> Path:
    return path.with_suffix(".new")


def _remove_new(path: Path) -> None:
    for file in path.parent.glob(f"{_new(path).name}*"):
        file.unlink()
