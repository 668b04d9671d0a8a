"""Stored data keeps opening, and data that cannot be trusted is refused and left alone."""

import json
import os
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import pytest

from streamnb.errors import StreamnbError
from streamnb.store.backup import backup, restore
from tests.harness import Harness
from tests.streams import lessons


@pytest.fixture
def state(start):
    worker = start()
    worker.send({"id": "a", "text": "before the snapshot", "label": "a"})
    worker.restart(snapshot=True)
    worker.send({"id": "b", "text": "after it", "label": "b"})
    worker.close()
    return worker.settings.state


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(statement)


def assert_refused(state, message):
    def contents():
        return {path.name: path.read_bytes() for path in state.glob("*.db") if path.stat().st_size}

    before = contents()
    with pytest.raises(StreamnbError, match=message):
        Harness(state)
    assert contents() == before


@pytest.mark.parametrize("name", ["fold.db", "journal.db"])
@pytest.mark.parametrize(
    "harm",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: b"junk" * 999, None],
    ids=["emptied", "cut", "overwritten", "deleted"],
)
def test_a_damaged_file_is_refused(state, name, harm):
    path = state / name
    path.write_bytes(harm(path.read_bytes())) if harm else path.unlink()
    assert_refused(state, "is damaged")


@pytest.mark.parametrize(
    ("name", "statement"),
    [
        ("fold.db", "UPDATE blobs SET data = zeroblob(length(data)) WHERE owner = 0"),
        ("fold.db", "DELETE FROM blobs"),
        ("journal.db", "UPDATE log SET record = CAST(record || 'x' AS BLOB)"),
        ("journal.db", "UPDATE log SET position = position + 1"),
    ],
)
def test_a_file_that_reads_well_and_holds_the_wrong_bytes_is_refused(state, name, statement):
    execute(state / name, statement)
    assert_refused(state, "is damaged")


@pytest.mark.parametrize("name", ["fold.db", "journal.db"])
def test_a_newer_format_is_refused(state, name):
    execute(state / name, "PRAGMA user_version = 4")
    assert_refused(state, "newer format version 4.*Upgrade")


def test_restore_overwrites_no_state_and_takes_only_a_whole_backup(state, tmp_path):
    backup(state, file := tmp_path / "backup.zip")
    with pytest.raises(StreamnbError, match="holds a state already"):
        restore(file, state)
    shutil.copy(file, cut := tmp_path / "cut.zip")
    cut.write_bytes(cut.read_bytes()[:-100])
    with zipfile.ZipFile(newer := tmp_path / "newer.zip", "w") as archive:
        archive.writestr("streamnb-backup.json", '{"format": 4}')
    for source, message in (cut, "not a whole streamnb backup"), (newer, "newer format version 4"):
        with pytest.raises(StreamnbError, match=message):
            restore(source, tmp_path / "new")
    with zipfile.ZipFile(other := tmp_path / "model.snb", "w"):
        pass
    with pytest.raises(StreamnbError, match="streamnb import"):
        restore(other, tmp_path / "never made")
    assert not (tmp_path / "never made").exists()
    restore(file, tmp_path / "new")
    with closing(Harness(tmp_path / "new")) as worker:
        assert worker.model()["classes"] == {"a": 1, "b": 1}


def test_restore_writes_among_no_other_files(state, tmp_path):
    backup(state, file := tmp_path / "backup.zip")
    (home := tmp_path / "home").mkdir()
    (home / "letter.txt").touch()
    with pytest.raises(StreamnbError, match=r"holds other files \(letter.txt\)"):
        restore(file, home)
    assert [path.name for path in home.iterdir()] == ["letter.txt"]


def test_backup_overwrites_nothing_but_a_backup(state, tmp_path):
    with zipfile.ZipFile(photos := tmp_path / "photos.zip", "w") as archive:
        archive.writestr("cat.jpg", "cat")
    for target in photos, state / "fold.db", tmp_path:
        with pytest.raises(StreamnbError, match="is not a backup"):
            backup(state, target)
    backup(state, tmp_path / "backup.zip")
    backup(state, tmp_path / "backup.zip")


def test_a_backup_that_is_killed_leaves_no_copy_behind(state, tmp_path, monkeypatch):
    (folder := tmp_path / "backups").mkdir()
    seen, copy = [], shutil.copyfileobj
    monkeypatch.setattr(
        "shutil.copyfileobj", lambda *a: seen.append(os.listdir(folder)) or copy(*a)
    )
    backup(state, folder / "backup.zip")
    assert seen[:2] == [[], []] and os.listdir(folder) == ["backup.zip"]


@pytest.mark.parametrize("blob", ["entries", "features", "statistics 0"])
def test_backup_refuses_a_flipped_bit(start, blob, tmp_path):
    worker = start()
    worker.send(*lessons(20))
    worker.worker.replica.snapshot()
    worker.flip_bit(blob)
    with pytest.raises(StreamnbError, match=r"is damaged .* fails its checksum"):
        backup(worker.settings.state, tmp_path / "backup.zip")
    assert not (tmp_path / "backup.zip").exists()


@pytest.mark.parametrize("harm", [None, lambda data: data[:-3000], lambda data: b"x" + data[1:]])
def test_labels_that_went_with_the_wal_file_are_missed(start, harm, tmp_path):
    worker = start()
    worker.send(*lessons(5))
    worker.restart(snapshot=True)
    worker.send(*lessons(5, 5))
    subprocess.run(["cp", "-r", worker.settings.state, killed := tmp_path / "killed"], check=True)
    wal = killed / "journal.db-wal"
    wal.write_bytes(harm(wal.read_bytes())) if harm else wal.unlink()
    for _ in range(2):
        with pytest.raises(StreamnbError, match="1 records of its lesson log were acknowledged"):
            Harness(killed)
    (killed / "acknowledged").unlink()
    with closing(Harness(killed)) as worker:
        assert worker.model()["sources"] == {"default": 5}


def test_dead_letters_are_capped_by_count_and_by_bytes_and_can_be_cleared(start):
    worker = start(limits={"dead_letters": 5, "dead_letter_bytes": 10_000})

    def kept():
        return [letter for _, letter in worker.state.journal.dead_letters.all()]

    worker.send(*(b"%d" % n for n in range(9)))
    assert [json.loads(letter)["input"] for letter in kept()] == list("45678")
    worker.restart()
    worker.send(*[b"x" * 4000] * 3)
    assert len(kept()) == 2
    worker.send(b"\0" * 9000)
    assert sum(map(len, kept())) <= 10_000 and b"the input is cut" in kept()[-1]
    assert worker.command("clear_dead_letters", last=99) and not kept()
