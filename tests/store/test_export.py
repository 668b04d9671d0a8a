"""An import is all or nothing, and an export that is not whole is refused before it begins."""

import zipfile

import pytest
from msgspec import msgpack

from streamnb.errors import Rejected, StreamnbError
from streamnb.store import export as exports
from streamnb.store.export import export, open_export
from tests.streams import label, lesson, lessons


@pytest.fixture
def source(start, monkeypatch):
    monkeypatch.setattr("streamnb.core.ledger._SEGMENT_ENTRIES", 100)
    worker = start(limits={"ledger_lessons": 500})
    worker.send(*lessons(700), label("650", "other", "evil"), {"id": "651", "forget": True})
    worker.command("challenge", model="default", settings={})
    worker.worker.replica.snapshot()
    worker.file = worker.settings.state.with_name("model.snb")
    assert export(worker.settings.state, "default", worker.file) == 699
    return worker


def upload(worker, file, name="u"):
    with open_export(file) as exported:
        exported.check()
        for number, (blob, piece, _) in enumerate(blobs := exported.blobs()):
            data = exported.read(blob, piece)
            worker.command(
                "upload",
                upload=name,
                number=number,
                name=blob,
                piece=piece,
                data=data[: 2**19],
                left=0,
            )
            assert len(data) <= 2**19
    return {"model": "default", "upload": name, "parts": len(blobs), "replace": True}


def test_it_goes_on_as_the_original_does_and_appears_in_one_step_through_kills(
    start, source, monkeypatch
):
    monkeypatch.setattr("streamnb.runtime.upkeep._WORK", 5)
    worker = start(limits={"ledger_lessons": 500})
    worker.send(lesson("old", "ham"))
    old, begun = worker.digest(), worker.begin("import", **upload(worker, source.file))
    next(begun)
    kills = 0
    while worker.worker.fold.jobs:
        assert worker.digest() == old
        worker.restart(snapshot=(kills := kills + 1) % 2)
        worker.worker.tick()
    assert kills > 1 and worker.command("lessons", limit=999) == source.command(
        "lessons", limit=999
    )
    worker.offset = source.offset
    for each in worker, source:
        each.answers = each.send(*lessons(200, 600))
        each.command("undo", source="evil")
        each.command("promote", model="default")
        each.command("rebuild")
    assert worker.answers == source.answers and worker.digest() == source.digest()


def test_an_upload_that_another_has_overtaken_changes_nothing(start, source):
    worker = start()
    first = upload(worker, source.file, "first")
    upload(worker, source.file, "second")
    with pytest.raises(Rejected, match="another import began"):
        worker.command("import", **first)
    assert worker.inspect()["models"] == {}


def edited(change):
    def edit(data):
        change(decoded := msgpack.decode(data))
        return msgpack.encode(decoded)

    return edit


@pytest.mark.parametrize(
    ("member", "harm", "message"),
    [
        ("streamnb-export.json", lambda data: b'{"format": 3}', "newer format version 3"),
        ("model/statistics 0/0", lambda data: data[:-8], "not a whole"),
        ("model/statistics 0/0", lambda data: data.replace(b'"<i8"', b'"|O"'), "not a whole"),
        ("model/entries/", None, "not a whole"),
        (
            "model/entries/",
            edited(lambda own: own["labels"].__setitem__(9, "x")),
            "not a whole",
        ),
        (
            "model/entries/",
            edited(lambda own: own["ids"].__setitem__(9, own["ids"][8])),
            "its ids",
        ),
        (
            "model/features/",
            edited(lambda own: own.append(own.pop()[:-4])),
            "not a whole",
        ),
    ],
)
def test_a_file_that_does_not_hold_together_is_refused(source, member, harm, message, tmp_path):
    with zipfile.ZipFile(source.file) as whole, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        chosen = next(name for name in whole.namelist() if name.startswith(member))
        for name in whole.namelist():
            if name != chosen or harm:
                bad.writestr(name, harm(whole.read(name)) if name == chosen else whole.read(name))
    with pytest.raises(StreamnbError, match=message), open_export(tmp_path / "bad") as exported:
        exported.check()


def test_a_file_that_is_cut_flipped_or_too_large_is_refused(source, tmp_path, monkeypatch):
    data, middle = source.file.read_bytes(), source.file.stat().st_size // 2
    for bad in data[:-30], data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :], b"":
        (tmp_path / "bad").write_bytes(bad)
        with (
            pytest.raises(StreamnbError, match="not a whole"),
            open_export(tmp_path / "bad") as own,
        ):
            own.check()
    monkeypatch.setattr(exports, "MAX_BYTES", 1000)
    with pytest.raises(StreamnbError, match="is too large"), open_export(source.file):
        pass
