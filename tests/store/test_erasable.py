"""A table that is written afresh loses every trace of what was deleted, and nothing else."""

import random
from contextlib import closing

import pytest

from streamnb.store import erasable, sqlite
from streamnb.store.erasable import ErasableTable, Shape

SHAPE = Shape("rows", "key, text", "key INTEGER PRIMARY KEY, text BLOB", bulk="text")


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Rows that came in any order, so that pages were rearranged. The secret ones are deleted."""
    monkeypatch.setattr(erasable, "_SLICE_ROWS", 300)
    seeded = random.Random(1)
    with closing(sqlite.connect(path := tmp_path / "rows.db", 1)) as db:
        sqlite.create(db, SHAPE.schema(), 1)
        table = ErasableTable(db, SHAPE)
        for key in seeded.sample(range(6000), 6000):
            table.insert([(key, (b"secret" if key % 2 else b"public") * seeded.randrange(1, 60))])
        table.change("DELETE FROM {table} WHERE key % 2")
        db.commit()
    return path


def keys(table):
    return [key for (key,) in table.rows("SELECT key FROM {table} ORDER BY key")]


def test_rows_can_be_read_and_changed_between_slices_and_after_a_kill(file):
    expected = list(range(0, 6000, 2))
    with closing(sqlite.connect(file, 1)) as db:
        table = ErasableTable(db, SHAPE)
        for number, _ in zip(range(3), table.write_afresh(), strict=False):
            table.insert([(6000 + number, b"new")])
            assert table.change("DELETE FROM {table} WHERE key = ?", expected.pop(0)) == 1
            assert keys(table) == (expected := [*expected, 6000 + number])
        table.insert([(7000, b"secret")])
        table.change("DELETE FROM {table} WHERE key = 7000")
        db.commit()
    with closing(sqlite.connect(file, 1)) as db:
        table = ErasableTable(db, SHAPE)
        assert keys(table) == expected and len(list(table.write_afresh())) > 10
        db.commit()
        assert keys(table) == expected
    assert b"secret" not in file.read_bytes()
