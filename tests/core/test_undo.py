"""`undo` takes exactly the labels that came before it, says so beforehand, and heals the model."""

import pytest

from streamnb.errors import Rejected
from streamnb.log.records import Cancel
from streamnb.runtime import upkeep
from tests.streams import label, lesson, lessons

LAYERS = {"user:*": {"parent": "default"}}


def histories(worker, **arguments):
    listed = worker.command("lessons", limit=1000, **arguments)["lessons"]
    return {each["id"]: [(v["source"], v["label"]) for v in each["history"]] for each in listed}


@pytest.mark.parametrize("erase", [False, True], ids=["undo", "erase"])
def test_it_misses_no_label_whose_lesson_moves_between_its_slices(start, erase, monkeypatch):
    monkeypatch.setattr(upkeep, "_WORK", 20)
    worker, ids = start(), list(map(str, range(200)))
    worker.send(
        *lessons(200, source="a"), *({"id": id, "forget": True, "source": "b"} for id in ids)
    )
    running = worker.begin("undo", source="a", erase=erase)
    while not worker.worker.fold.jobs:
        next(running)
    worker.worker.process([worker.batch(*(label(id, "ham", "b") for id in ids))])
    assert list(running)[-1]["default"]["labels"] == 200
    assert histories(worker, source="a") == {} and worker.model()["sources"] == {"b": 200}
    worker.send({"id": "199", "retract": True, "source": "b"})
    assert worker.model()["classes"] == {"ham": 199}


def test_it_spares_the_labels_that_its_source_gives_meanwhile(start, monkeypatch):
    monkeypatch.setattr(upkeep, "_WORK", 20)
    worker = start()
    worker.send(*lessons(200, source="a"))
    running = worker.begin("undo", source="a")
    while not worker.worker.fold.jobs:
        next(running)
    meanwhile = [label("0", "x", "a"), label("199", "x", "a"), lesson("new", "x", "a")]
    worker.worker.process([worker.batch(*meanwhile)])
    list(running)
    assert histories(worker) == {id: [("a", "x")] for id in ("0", "199", "new")}


def test_the_model_is_then_one_that_never_had_the_labels_and_the_history_is_kept(start):
    worker, clean = start(), start()
    bad = [event | {"label": "ham", "source": "evil"} for event in lessons(60, 500)]
    worker.send(*lessons(100), *bad, label("3", "other", "evil"), *lessons(100, 100))
    worker.send(lesson("gone", "spam", "ann"), {"id": "gone", "forget": True, "source": "bob"})
    clean.send(*lessons(200))
    worker.command("undo", source="evil")
    assert worker.digest() == clean.digest()
    assert histories(worker, source="ann") == {"gone": [("ann", "spam"), ("bob", None)]}


def test_the_preview_is_what_happens_even_at_the_class_limit(start):
    worker = start(limits={"classes": 3})
    worker.send(lesson("1", "a"), lesson("2", "b"), lesson("3", "c"))
    worker.send(label("2", "a", "evil"), label("3", "a", "evil"))
    worker.command("rebuild")
    worker.send(lesson("4", "d"))  # which leaves one place for "b" and "c"
    expected = {"default": {"labels": 2, "removed": 1, "restored": 1, "frozen": 0}}
    assert worker.command("preview", source="evil") == expected
    assert worker.command("undo", source="evil") == expected
    assert worker.model()["classes"] == {"a": 1, "b": 1, "d": 1}


def test_it_can_take_a_models_layers_too_and_holds_to_the_count_that_was_shown(start):
    worker = start(models=LAYERS)
    worker.send(*lessons(5, source="s"), *lessons(3, 5, source="s", model="user:ann"))
    worker.send(*lessons(2, source="s", model="other"))
    asked = {"source": "s", "model": "default", "layers": True}
    with pytest.raises(Rejected, match="there are 8 such labels now, and not 5"):
        worker.command("undo", labels=5, **asked)
    done = worker.command("undo", labels=8, **asked)
    assert {name: tally["labels"] for name, tally in done.items()} == {"default": 5, "user:ann": 3}
    assert worker.model("other")["sources"] == {"s": 2}


def test_a_promotion_holds_to_the_challenger_that_was_shown(start):
    worker = start()
    worker.send(*lessons(20))
    worker.command("challenge", model="default", settings={"hash_bits": 12})
    shown = worker.model()["challenger"]
    assert not shown["rollback"]
    assert not worker.command("promote", model="default", challenger=shown["number"])["rollback"]
    with pytest.raises(Rejected, match="someone has promoted"):
        worker.command("promote", model="default", challenger=shown["number"])
    assert (
        worker.model()["settings"]["hash_bits"] == 12 and worker.model()["challenger"]["rollback"]
    )


def test_a_rebuild_of_many_layers_takes_few_of_them_in_a_slice(start):
    worker = start(models=LAYERS)
    worker.send(*lessons(20), *(lesson("1", "spam", model=f"user:{n}") for n in range(100)))
    before = worker.worker.fold.position
    assert len(worker.command("rebuild")) == 101
    assert worker.worker.fold.position - before > 4


def test_one_that_was_given_up_heals_when_it_is_given_again(start, monkeypatch):
    monkeypatch.setattr(upkeep, "_WORK", 20)
    worker, clean = start(), start()
    worker.send(*lessons(50), *lessons(30, 500, classes=["ham"], source="evil"), *lessons(50, 50))
    clean.send(*lessons(100))
    running = worker.begin("undo", source="evil")
    while not worker.worker.fold.models["default"].building():
        next(running)
    worker.worker.replica.submit(Cancel(worker.worker.fold.jobs[0].id, "the disk is full"))
    worker.command("undo", source="evil")
    assert worker.digest() == clean.digest()
