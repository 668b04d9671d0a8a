"""`erase` takes all of a source, and nothing of anyone else."""

import json
import zipfile

import pytest

from tests.store.fixture import FIXTURES
from tests.streams import content, label, lesson, lessons
from tests.support import streamnb


def scan(id, source, model="default"):
    return content(id, "ham") | {"id": id, "source": source, "model": model}


def pending(worker):
    return dict(worker.state.journal.pending.counts())


def letters(worker):
    return [json.loads(letter) for _, letter in worker.state.journal.dead_letters.all()]


def test_with_a_model_it_spares_the_sources_events_and_dead_letters_in_the_others(start):
    worker = start()
    for model in "one", "two":
        worker.send(lesson("a", "ham", "ann", model), scan("b", "ann", model))
        worker.send({"lable": "x", "source": "ann", "model": model})
    worker.send(scan("c", "ann", "user:ann"))
    worker.command("undo", source="ann", model="one", erase=True)
    assert pending(worker) == {"two": 1, "user:ann": 1}
    assert [json.loads(letter["input"])["model"] for letter in letters(worker)] == ["two"]


@pytest.mark.parametrize("teacher", ["sales", "bob"])
def test_a_model_that_merely_ends_in_its_name_keeps_what_others_have_there(start, teacher):
    worker = start()
    worker.send(lesson("a", "ham", teacher, "team:sales"), scan("b", "bob", "team:sales"))
    worker.send(scan("c", "sales", "team:sales"), label("early", "ham", "bob", "team:sales"))
    worker.command("undo", source="sales", erase=True)
    assert pending(worker) == {"team:sales": 1} and worker.inspect()["waiting_labels"] == 1
    assert worker.ask(**label("b", "ham", "bob", "team:sales")).outcome == "learned"


def test_a_dead_letter_goes_by_its_source_however_that_is_written(start):
    worker, name = start(), "zoë/secret"
    theirs = [
        json.dumps({"source": "bob", "lable": name, "meta": {"source": name}}).encode(),
        json.dumps({"source": "bob", "text": name})[:-1].encode(),
        json.dumps({"source": "bob", "meta": {"source": name}, "text": "cut"})[:-3].encode(),
        json.dumps({"text": "}", "meta": [{"source": name}], "label": "cut"})[:-3].encode(),
    ]
    event = {"source": name, "lable": "x", "text": "é"}
    as_written = json.dumps(event, ensure_ascii=False)
    worker.send(*theirs, json.dumps(event).replace("/", "\\/").encode(), as_written[:-9].encode())
    worker.send(*(as_written.encode(encoding) for encoding in ("utf-8", "latin-1", "utf-16")))
    worker.send(as_written.encode() + b"\xff")
    worker.send(*(as_written[:-9].encode(encoding) for encoding in ("latin-1", "utf-16")))
    worker.send(json.dumps({"text": '"{', "meta": {"a": {}}} | event)[:-9].encode())
    worker.send(json.dumps([{"source": "cy"}, event]).encode())
    assert len(letters(worker)) == 14
    worker.command("undo", source=name, erase=True)
    assert [letter["input"].encode() for letter in letters(worker)] == theirs


@pytest.mark.parametrize("kind", ["adaptive", "classic"])
@pytest.mark.parametrize("undone_first", [False, True])
@pytest.mark.parametrize("model", [None, "default"])
def test_a_class_that_only_it_taught_leaves_every_verdict(start, kind, undone_first, model):
    layers = {"user:*": {"parent": "default"}} if kind == "adaptive" else {}
    worker = start(model={"kind": kind}, models=layers)
    worker.send(*lessons(30), label("1", "secret-class", "ann"))
    for name in "default", "user:bob", "user:never-taught":
        worker.send(*(scan(f"later{n}", "bob", name) for n in range(9)))
    worker.send(label("later1", "ham"), label("later1", "ham", model="user:bob"), *lessons(9, 30))
    worker.restart(snapshot=True)
    if undone_first:
        worker.command("undo", source="ann")
    worker.command("undo", source="ann", model=model, erase=True)
    assert not worker.holds("secret-class")
    assert worker.ask(**label("later2", "ham")).outcome == "learned"
    assert set(
        worker.command("why", id="later1", model="default")["prediction"]["probabilities"]
    ) == {"ham", "spam"}


def test_it_says_that_the_pending_events_of_format_1_have_no_source(tmp_path):
    with zipfile.ZipFile(FIXTURES / "1" / "state.zip") as archive:
        archive.extractall(tmp_path)
    said = streamnb("erase", "--source", "intruder", state=tmp_path).stdout
    assert "Not erased: 2 pending events that the first release stored without a source" in said


def test_a_kill_before_the_log_was_let_go_leaves_nothing_in_it(start, monkeypatch):
    worker = start()
    worker.send(*lessons(9), lesson("secret-1", "spam", "ann"))
    with monkeypatch.context() as patch:
        patch.setattr(worker.state.journal, "release", lambda position: None)
        running = worker.begin("undo", source="ann", erase=True)
        while worker.worker.replica.snapshot_time is None:
            next(running)
        worker.restart()
    worker.command("finish", with_jobs=True)
    assert not worker.holds("secret-1")


def test_it_takes_the_name_of_a_source_whose_lessons_are_all_frozen(start):
    worker = start(limits={"ledger_lessons": 10})
    worker.send(*lessons(20, source="secret-ann"), *lessons(30, 20))
    worker.command("undo", source="secret-ann", erase=True)
    assert not worker.holds("secret-ann") and worker.model()["version"] > 50


def test_it_takes_a_personal_model_that_was_emptied_earlier(start):
    worker = start()
    worker.send(*lessons(9), lesson("a", "ham", "ann", "user:ann"))
    worker.command("undo", source="ann")
    worker.command("rebuild")
    worker.command("undo", source="ann", erase=True)
    assert list(worker.inspect()["models"]) == ["default"]
