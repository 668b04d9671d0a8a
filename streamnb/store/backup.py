"""Backups: one zip file with a manifest and a consistent copy of both databases."""

import json
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import ExitStack, closing
from pathlib import Path

from streamnb.errors import Damaged, StreamnbError
from streamnb.log import codec
from streamnb.store import sqlite
from streamnb.store.database import FOLD_FILE, FORMAT, JOURNAL_FILE, explained
from streamnb.store.files import has_member, new_archive, sync
from streamnb.store.fold_store import SqliteFoldStore
from streamnb.store.journal import Journal
from streamnb.store.lock import LOCK_FILE, locked, require_state

_MANIFEST = "streamnb-backup.json"
_FILES = (FOLD_FILE, JOURNAL_FILE)
_RESTORING = "restoring"
_HARMLESS = {LOCK_FILE, _RESTORING, "lost+found"}


def backup(directory: Path, target: Path) -> None:
    """Needs no lock, and does not hold up a running worker. It refuses a damaged state."""
    require_state(directory)
    with (
        new_archive(target, _MANIFEST, "a backup") as archive,
        explained(directory),
        ExitStack() as stack,
    ):
        store = stack.enter_context(closing(SqliteFoldStore(directory / FOLD_FILE)))
        journal = stack.enter_context(closing(Journal(directory / JOURNAL_FILE)))
        files = dict(zip(_FILES, (store, journal), strict=True))
        for name, file in files.items():
            if file.is_new:
                raise Damaged(f"{name} is missing or empty")
        _begin_together(store.db, journal.db)
        for name, file in files.items():
            if (finding := file.db.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise Damaged(f"{name}: {finding}")
        if store.format > 1:
            store.verify()
        for position, record in journal.records():
            codec.unpack(record, position)
        archive.writestr(_MANIFEST, json.dumps({"format": max(store.format, journal.format)}))
        for name, file in files.items():
            _add(archive, name, file.db, target.parent)


def _begin_together(fold: sqlite3.Connection, journal: sqlite3.Connection) -> None:
    """The two views belong together if no snapshot was committed while they were taken."""
    while True:
        before = fold.execute("PRAGMA data_version").fetchone()
        journal.executescript("BEGIN; SELECT count(*) FROM facts")
        fold.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
        if fold.execute("PRAGMA data_version").fetchone() == before:
            return
        fold.rollback()
        journal.rollback()


def _add(archive: zipfile.ZipFile, name: str, db: sqlite3.Connection, folder: Path) -> None:
    """Through a copy that loses its name before it holds anything, so that a kill leaves none."""
    descriptor, path = tempfile.mkstemp(dir=folder)
    with open(descriptor, "rb") as file, closing(sqlite.connect(path, FORMAT)) as copy:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        Path(path).unlink()
        db.backup(copy)
        db.rollback()  # an erasure waits for its readers
        with archive.open(name, "w", force_zip64=True) as packed:
            shutil.copyfileobj(file, packed, 2**20)


def restore(source: Path, directory: Path) -> None:
    """Into an empty directory. If this is cut short, the state there refuses to open."""
    _check_empty(directory)
    if source.is_file() and not has_member(source, _MANIFEST):
        raise StreamnbError(
            f"{source} is not a whole streamnb backup. If it is an export, `streamnb import` it."
        )
    with locked(directory):
        _check_empty(directory)
        shutil.rmtree(folder := directory / _RESTORING, ignore_errors=True)
        try:
            folder.mkdir()
            with zipfile.ZipFile(source) as archive:
                if (version := json.loads(archive.read(_MANIFEST))["format"]) > FORMAT:
                    raise StreamnbError(
                        f"{source} has the newer format version {version}. Upgrade streamnb."
                    )
                for name in _FILES:
                    sync(Path(archive.extract(name, folder)))
            for name in _FILES:
                (folder / name).replace(directory / name)
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError) as error:
            raise StreamnbError(f"{source} is not a whole streamnb backup: {error}") from None
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        sync(directory)


def _check_empty(directory: Path) -> None:
    names = {path.name for path in directory.iterdir()} - _HARMLESS if directory.is_dir() else ()
    if names:
        what = (
            "a state already"
            if any(".db" in name for name in names)
            else f"other files ({min(names)})"
        )
        raise StreamnbError(f"{directory} holds {what}. Restore into a new or empty directory.")
