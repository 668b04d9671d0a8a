"""Upkeep in slices: scoring and learning go on, replicas agree, and a kill changes nothing."""

import pytest

from streamnb.errors import Rejected
from streamnb.log.codec import pack
from streamnb.log.records import Rebuild
from streamnb.runtime import upkeep
from tests.streams import content, label, lesson, lessons

CLASSIC = {"kind": "classic"}
JOBS = {
    "undo": ("undo", {"source": "evil"}),
    "erase": ("undo", {"source": "evil", "erase": True}),
    "rebuild": ("rebuild", {}),
    "challenge": ("challenge", {"model": "default", "settings": {"hash_bits": 12}}),
}
jobs = pytest.mark.parametrize(("name", "arguments"), JOBS.values(), ids=JOBS)


@pytest.fixture(autouse=True)
def _small_slices(monkeypatch):
    monkeypatch.setattr(upkeep, "_WORK", 20)


def poisoned(start, **settings):
    worker = start(**settings)
    worker.send(*lessons(150), *lessons(60, 150, source="evil"), *lessons(90, 210))
    worker.send(*(label(str(n), "other", "evil") for n in range(0, 150, 10)))
    return worker


def essence(worker):
    described = worker.inspect()
    for model in described["models"].values():
        del model["pending_events"], model["bytes"]
    return described["models"], described["jobs"], described["waiting_labels"]


@jobs
def test_events_are_answered_between_slices_and_a_replica_agrees_at_every_position(
    start, name, arguments, monkeypatch
):
    worker, replica = poisoned(start), start(worker={"snapshot_lessons": 10})
    monkeypatch.setattr(worker.state.journal, "release", lambda position: None)

    def follow():
        journal, end = worker.state.journal, worker.state.journal.end()
        while (position := replica.state.journal.end()) < end:
            replica.state.journal.append(journal.read(position, wait=True))
        replica.worker.replica.catch_up(end)
        assert essence(replica) == essence(worker)

    slices = 0
    for n, _ in enumerate(worker.begin(name, **arguments)):
        if worker.worker.fold.jobs:
            slices += 1
            batch = worker.batch(lesson(f"new{n}", "ham"), label(str(299 - n), "spam", "late"))
            prediction, receipt = worker.worker.process([batch])
            assert prediction["label"] and receipt.outcome in ("corrected", "repeated")
            follow()
    assert slices > 5 and sum(worker.model()["classes"].values()) >= 240 + slices
    follow()


@jobs
@pytest.mark.parametrize("snapshot", [False, True], ids=["from the log", "from a snapshot"])
def test_the_next_worker_finishes_a_job_that_a_kill_cut_short(start, name, arguments, snapshot):
    worker, unbroken = poisoned(start), poisoned(start)
    unbroken.command(name, **arguments)
    begun = worker.begin(name, **arguments)
    while not worker.worker.fold.jobs:
        next(begun)
    kills = 0
    while worker.worker.fold.jobs:
        worker.restart(snapshot)
        worker.worker.tick()
        worker.worker.tick()
        kills += 1
    assert kills > 3 and essence(worker) == essence(unbroken)


@pytest.mark.parametrize("name", ["rebuild", "undo"])
def test_a_classic_model_is_exact_whatever_comes_between_the_slices(start, name):
    worker, fresh = poisoned(start, model=CLASSIC), start(model=CLASSIC)
    events = {event["id"]: event for event in lessons(300)}
    for n, _ in enumerate(worker.begin(name, **{"source": "evil"} if name == "undo" else {})):
        if worker.worker.fold.jobs:
            id = str(n * 37 % 140 + 1)
            events |= {f"new{n}": lesson(f"new{n}", "ham"), id: events[id] | {"label": "moved"}}
            worker.worker.process([worker.batch(events[f"new{n}"], label(id, "moved"))])
    worker.command("undo", source="evil")
    fresh.send(*(own for id, own in events.items() if not id.isdigit() or not 150 <= int(id) < 210))
    assert worker.digest() == fresh.digest()


def test_undo_since_a_date_keeps_what_the_source_said_before(start, monkeypatch):
    worker = start(model=CLASSIC)
    for time, first in (1000.0, 0), (2000.0, 5):
        monkeypatch.setattr("time.time", lambda time=time: time)
        worker.send(*lessons(5, first, source="s"))
    expected = {"default": {"labels": 5, "removed": 5, "restored": 0, "frozen": 0}}
    assert worker.command("preview", source="s", after=1500) == expected
    assert worker.command("undo", source="s", after=1500) == expected
    assert [own["id"] for own in worker.command("lessons")["lessons"]] == list("01234")


def test_erase_leaves_nothing_of_a_source_in_any_file(start):
    worker, clean = start(models={"user:*": {"parent": "default"}}), start()
    for first in range(0, 6000, 500):
        events = lessons(500, first)
        for event in events[::3]:
            event |= {"id": f"secret-{event['id']}", "source": "secret-ann"}
        scans = [
            content(n, "x") | {"id": f"scan-{n * 7919 % 6007}"} for n in range(first, first + 500)
        ]
        for scan in scans[::3]:
            scan |= {"id": f"{scan['id']}-secret-", "source": "secret-ann"}
        worker.send(*events, *scans)
        worker.send(
            *(
                {"id": scan["id"], "label": "ham", "source": scan.get("source", "x")}
                for scan in scans[::4]
            )
        )
        clean.send(*(event for event in events if event["source"] == "default"))
        clean.send(*(scan | {"label": "ham"} for scan in scans[::4] if "source" not in scan))
        worker.worker.replica.snapshot()
    own = {"model": "user:secret-ann", "source": "secret-ann"}
    worker.send(lesson("secret-own", "spam") | own, content(1, "x") | own | {"id": "secret-scan"})
    worker.send(label("1", "secret-class", "secret-ann"), label("secret-early", "x", "secret-ann"))
    worker.send({"lable": "secret-letter", "source": "secret-ann"})
    assert worker.holds("secret-")
    worker.command("undo", source="secret-ann", erase=True)
    assert not worker.holds("secret-")
    assert list(worker.inspect()["models"]) == ["default"] and worker.digest() == clean.digest()
    assert worker.inspect()["pending_events"] == 3000


def test_erase_also_reaches_what_an_earlier_undo_took_back(start):
    worker = start()
    worker.send(*lessons(9), lesson("secret-1", "spam", "ann"))
    worker.command("undo", source="ann")
    assert worker.command("undo", source="ann", erase=True)["default"]["erased"] == 1
    assert not worker.holds("secret-")


def test_remove_takes_names_and_patterns(start):
    worker = start()
    worker.send(*(lesson("secret-id", "x", model=name) for name in ("user:a", "user:b", "c", "d*")))
    worker.send(lesson("kept", "x", model="dd"))
    with pytest.raises(Rejected, match="no model 'cc'; did you mean 'c'"):
        worker.command("remove", names=["user:*", "cc"])
    assert list(worker.command("remove", names=["user:*", "c", "d*"])) == [
        "user:a",
        "user:b",
        "c",
        "d*",
    ]
    assert list(worker.inspect()["models"]) == ["dd"] and not worker.holds("secret-id")


def test_an_erasure_waits_for_a_reader_and_says_so(start, monkeypatch):
    monkeypatch.setattr("streamnb.runtime.operations.submitting._READER_SECONDS", 0.2)
    worker = start()
    worker.send(*lessons(9), lesson("secret-1", "spam"), {"id": "secret-1", "forget": True})
    worker.worker.replica.snapshot()
    with worker.reader("fold.db"), worker.reader("journal.db"):
        with pytest.raises(Rejected, match="still in the state's -wal files"):
            worker.command("rebuild")
        assert worker.holds("secret-1") and worker.ask(text="a")["label"]
    while worker.worker.replica.scrub_due:
        worker.worker.tick()
    assert not worker.holds("secret-1")


def test_a_job_that_does_not_fit_the_disk_is_refused_or_given_up(start, monkeypatch):
    worker = poisoned(start)
    before, store = essence(worker), worker.state.store
    begun = worker.begin("rebuild")
    while not worker.worker.fold.models["default"].building():
        next(begun)
    monkeypatch.setattr(store, "free_bytes", lambda: 2**20)
    with pytest.raises(Rejected, match="given up: the disk of the state directory is full"):
        list(begun)
    with pytest.raises(
        Rejected, match=r"needs about \d+ MB on the disk of .*state0, which has 1 MB"
    ):
        worker.command("rebuild")
    worker.restart()
    assert essence(worker) == before and not worker.worker.fold.models["default"].building()


@pytest.mark.parametrize("blob", ["entries", "features"])
def test_a_flipped_bit_in_the_ledger_stops_a_rebuild_and_no_start(start, blob):
    worker = poisoned(start)
    worker.restart(snapshot=True)
    digest = worker.digest()
    worker.flip_bit(blob)
    with pytest.raises(Rejected, match=r"given up: fold.db: .* fails its checksum"):
        worker.command("rebuild")
    worker.state.journal.append([pack(Rebuild(None))])
    worker.state.journal.commit()
    worker.restart()
    worker.command("finish", with_jobs=True)
    assert worker.digest() == digest and worker.ask(**lesson("new", "ham"))["label"]
