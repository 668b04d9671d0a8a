"""While the worker waits for the disk, scoring goes on."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from streamnb.cli.wiring import local_connection
from streamnb.config.kinds import KINDS
from streamnb.config.settings import Settings
from streamnb.core import ledger, snapshots
from streamnb.events import Event
from streamnb.models import counts
from streamnb.runtime import upkeep
from streamnb.runtime.inbox import Inbox
from streamnb.runtime.ports import Batch
from streamnb.store.fold_store import SqliteFoldStore
from streamnb.store.journal import ACKNOWLEDGED, Journal
from tests.streams import content, lesson, lessons, unlabelled


def listening(harness):
    """Returns what scores an event as a listener does: None if it would have to wait."""
    inbox = Inbox(4)
    harness.state.rest_with(partial(inbox.resting, harness.worker))

    def score(**event):
        question = inbox.submit("test", [Event(**event)])
        with ThreadPoolExecutor() as listener:
            listener.submit(inbox.score_here).result()
        return None if question.cancel() else question.result()[0]

    return score


def test_events_are_scored_while_a_label_reaches_the_disk(start, monkeypatch):
    worker, answers, fsync = start(), [], os.fsync
    worker.send(*lessons(50))
    score = listening(worker)

    def slow_fsync(descriptor):
        answers.append(score(id="late", **content("late", "spam")))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", slow_fsync)
        worker.send(lesson("50", "ham"))
    assert [answer["label"] for answer in answers] == ["spam"] and score(text="a") is None
    worker.restart()
    assert worker.ask(id="late", label="spam").outcome == "learned"


@pytest.mark.parametrize(("kind", "version"), [("classic", 1), ("adaptive", 1), ("adaptive", 2)])
def test_a_snapshot_is_whole_though_events_are_scored_at_each_write(
    start, monkeypatch, kind, version
):
    monkeypatch.setitem(KINDS, kind, KINDS[kind]._replace(newest=version))
    monkeypatch.setattr(snapshots, "_SMALL_BYTES", 64)
    monkeypatch.setattr(ledger, "_SEGMENT_ENTRIES", 20)
    worker, twin, answers = start(model={"kind": kind}), start(model={"kind": kind}), []
    early = [own | {"features": {"a": n / 2, "b": n % 7}} for n, own in enumerate(lessons(100))]
    for each in worker, twin:
        each.send(*early, *lessons(100, 100))
    score, has = listening(worker), worker.state.store.has

    def before_write(owner, name, piece):
        answers.append(score(**unlabelled(early)[-1 - len(answers)]))
        if name.startswith("statistics"):
            answers.append(score(features={"a": 1.0, "b": 2.0}))
        return has(owner, name, piece)

    worker.state.store.has = before_write
    worker.restart(snapshot=True)
    assert len(answers) > 10 and all(answer["label"] for answer in answers)
    assert worker.worker.fold.position == worker.state.journal.fact("released")
    assert worker.digest() == twin.digest()


def test_a_job_waits_for_a_snapshot_to_reach_the_disk_and_labels_do_not(start, monkeypatch):
    worker, written, sync = start(), threading.Event(), SqliteFoldStore._sync
    monkeypatch.setattr(upkeep, "_WORK", 20)
    monkeypatch.setattr(SqliteFoldStore, "_sync", lambda *own: written.wait(120) and sync(*own))
    worker.send(*lessons(200))
    rebuilding = worker.begin("rebuild")
    while not worker.worker.fold.jobs:
        next(rebuilding)
    worker.worker.replica.snapshot(wait=False)
    position = worker.worker.fold.position
    try:
        next(rebuilding)
        worker.send(lesson("200", "ham"))
        assert worker.worker.fold.position == position + 1
    finally:
        written.set()
    assert list(rebuilding)[-1]["default"]["lessons"] == 201


def test_events_are_scored_while_the_table_of_a_rebuilt_model_grows(start, monkeypatch):
    worker, twin, answers, reindexed = start(), start(), [], counts.reindexed
    monkeypatch.setattr(upkeep, "_WORK", 2)
    for each in worker, twin:
        each.send(*[{"id": n, "text": f"word{n} x{n}", "label": "ab"[n % 2]} for n in range(300)])
    twin.command("rebuild")
    score = listening(worker)

    def slow_growth(table, slots):
        answers.append(score(text="word7"))
        return reindexed(table, slots)

    monkeypatch.setattr(counts, "_LARGE", 500)
    monkeypatch.setattr(counts, "reindexed", slow_growth)
    worker.command("rebuild")
    assert any(answers) and worker.digest() == twin.digest()


def test_what_is_removed_is_overwritten_in_several_snapshots(start, monkeypatch):
    worker, swept, snapshot = start(), [], SqliteFoldStore.snapshot

    def noted(store, *arguments):
        swept.append(store.swept_bytes)
        snapshot(store, *arguments)

    monkeypatch.setattr(ledger, "_SEGMENT_ENTRIES", 20)
    worker.send(*lessons(600))
    worker.restart(snapshot=True)
    monkeypatch.setattr(SqliteFoldStore, "snapshot", noted)
    monkeypatch.setattr("streamnb.store.fold_store._SWEPT_BYTES", 10_000)
    monkeypatch.setattr(upkeep, "_COMMIT_BYTES", 50_000)
    worker.command("remove", names=["default"])
    assert max(swept) < sum(swept) / 2


def test_the_journals_wal_file_stays_short_while_events_keep_coming(start, monkeypatch):
    monkeypatch.setattr(Journal, "WAL_BYTES", 2**17)
    worker, sizes = start(), []
    for event in unlabelled(lessons(300)):
        worker.send(event)
        sizes.append((worker.settings.state / "journal.db-wal").stat().st_size)
        if len(sizes) % 10 == 0:  # so that the disk's speed decides nothing
            worker.state.journal.synced(wait=True)
    assert 2**17 < max(sizes) < 2**20
    worker.restart()
    assert worker.state.journal.pending.counts() == {"default": 300}


def test_the_wal_file_grows_for_a_while_rather_than_wait_behind_a_snapshot(start, monkeypatch):
    monkeypatch.setattr(Journal, "WAL_BYTES", 2**17)
    monkeypatch.setattr("streamnb.store.journal._WAL_BYTES_WHILE_BUSY", 2**21)
    worker, sizes, disk = start(), [], threading.Event()
    monkeypatch.setattr(worker.state.store, "_sync", lambda scrub: disk.wait(60))
    worker.send(*lessons(5))
    worker.worker.replica.snapshot(wait=False)
    for event in unlabelled(lessons(200)):
        worker.send(event | {"id": f"scan {len(sizes)}"})
        sizes.append((worker.settings.state / "journal.db-wal").stat().st_size)
        worker.state.journal.synced(wait=True)
    disk.set()
    assert 2**21 < max(sizes) < 2**22


@pytest.mark.parametrize(("read", "syncs"), [(("first", "all"), [0, 0, 1]), (None, [1, 2, 2])])
def test_a_file_waits_for_the_disk_at_its_end_and_a_pipe_at_each_batch(
    tmp_path, monkeypatch, read, syncs
):
    synced, counts, fsync = [], [], os.fsync
    with local_connection(Settings(state=tmp_path), as_worker=True) as local:
        monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(fsync(descriptor)))
        for line, label in enumerate(("spam", "ham"), 1):
            events = [Event(text="a word", label=label)]
            local.process(Batch("stream", "input", [line], events, bool(read), read=read))
            counts.append(len(synced))
    assert [*counts, len(synced)] == syncs
    assert int((tmp_path / ACKNOWLEDGED).read_text()) == 2
