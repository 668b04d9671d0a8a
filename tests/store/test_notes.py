import sqlite3
from contextlib import closing

import pytest

from streamnb.errors import StreamnbError
from streamnb.store.notes import NoteFile


def test_notes_of_a_newer_format_or_damaged_ones_are_refused_by_name(tmp_path):
    with closing(sqlite3.connect(newer := tmp_path / "newer.db")) as db:
        db.execute("PRAGMA user_version = 3")
    (damaged := tmp_path / "damaged.db").write_bytes(b"not a database" * 100)
    for path, cause in {
        newer: "newer format version 3",
        damaged: "cannot use .*damaged.db",
    }.items():
        with pytest.raises(StreamnbError, match=cause):
            NoteFile(path)
