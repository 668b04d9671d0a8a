"""Renaming, merging and retiring classes."""

import pytest

from streamnb.errors import Rejected
from tests.streams import content, label, lesson, lessons, unlabelled
from tests.support import lines, streamnb

LAYERS = {"user:*": {"parent": "default"}}
TAUGHT = lessons(150, classes=("a", "b", "c"))
PROBES = unlabelled(lessons(10, 900, classes=("a", "b", "c")))
BOTH = pytest.mark.parametrize("kind", ["adaptive", "classic"])


def relabelled(events, old, new):
    return [event | {"label": new} if event["label"] == old else event for event in events]


def scores(worker, model="default"):
    answers = worker.send(*(probe | {"model": model} for probe in PROBES))
    return [answer["probabilities"] for answer in answers]


@pytest.mark.parametrize("limits", [{}, {"ledger_lessons": 40}], ids=["whole", "frozen"])
def test_a_new_name_changes_nothing_else_in_a_model_its_challenger_and_its_layers(start, limits):
    renamed, born_so = (start(models=LAYERS, limits=limits) for _ in range(2))
    for worker, name in (renamed, "a"), (born_so, "z"):
        worker.send(*relabelled(TAUGHT, "a", name), label("140", name, "ann"), label("140", "b"))
        worker.send(*relabelled(lessons(9, 200, ("a", "b"), model="user:ann"), "a", name))
        worker.send(label("early", name))
        worker.command("challenge", model="default", settings={})
    renamed.restart(snapshot=True)
    preview = renamed.command("rename", old="a", new="z", model="default", dry_run=True)
    assert renamed.command("rename", old="a", new="z", model="default") == preview
    assert preview["default"] == {"lessons": born_so.model()["classes"]["z"], "merged": False}
    renamed.restart(snapshot=True)
    for worker in renamed, born_so:
        worker.send(content("early", "a") | {"id": "early"}, {"id": "140", "retract": True})
    assert scores(renamed, "user:ann") == scores(born_so, "user:ann")
    for worker in renamed, born_so:
        worker.command("promote", model="default")
        worker.command("rebuild")
    assert scores(renamed) == scores(born_so) and renamed.digest() == born_so.digest()


@BOTH
def test_a_merge_gives_the_model_of_one_class_from_the_start(start, kind):
    worker, fresh = start(model={"kind": kind}), start(model={"kind": kind})
    worker.send(*TAUGHT)
    fresh.send(*relabelled(TAUGHT, "a", "b"))
    assert worker.command("rename", old="a", new="b")["default"]["merged"]
    assert worker.digest() == fresh.digest() and scores(worker) == scores(fresh)


@BOTH
def test_a_retired_class_is_as_if_its_lessons_had_never_come(start, kind):
    worker, fresh = start(model={"kind": kind}), start(model={"kind": kind})
    worker.send(*TAUGHT, lesson("was", "a", "ann"), label("was", "c"), label("early", "c"))
    fresh.send(*(event for event in TAUGHT if event["label"] != "c"))
    preview = worker.command("retire", label="c", dry_run=True)
    assert worker.command("retire", label="c") == preview
    assert worker.digest() == fresh.digest() and worker.inspect()["waiting_labels"] == 0


@pytest.mark.parametrize("command", [{"label": "c"}, {"old": "c", "new": "b"}], ids=str)
def test_frozen_lessons_leave_their_class_too(start, command):
    worker = start(limits={"ledger_lessons": 40})
    worker.send(*TAUGHT)
    before = worker.model()["classes"]
    worker.command("retire" if "label" in command else "rename", **command)
    worker.command("rebuild")
    gained = 0 if "label" in command else before["c"]
    assert worker.model()["classes"] == {"a": before["a"], "b": before["b"] + gained}
    assert set(scores(worker)[0]) == {"a", "b"}


@pytest.mark.parametrize("new", ["z", None], ids=["renamed", "retired"])
def test_silence_does_not_bring_the_old_name_back_and_labels_grade_the_new(start, new):
    worker = start(model={"confirm_after_events": 20})
    worker.send(*TAUGHT)
    answers = worker.send(*(content(n, "c") | {"id": f"sure{n}"} for n in range(10)))
    assert sum(answer["probabilities"]["c"] > 0.95 for answer in answers) > 5
    worker.command("rename", old="c", new=new) if new else worker.command("retire", label="c")
    worker.restart()
    worker.send(label("sure0", new or "a"))
    assert "c" not in worker.reports[-1].graded[0].probabilities
    worker.send(*[{"text": "filler"}] * 30)
    assert "c" not in worker.model()["classes"]
    assert ("confirmed" in worker.model()["sources"]) == bool(new)


def test_a_class_that_is_not_there_or_a_count_that_has_changed_is_refused(start):
    worker = start()
    worker.send(*lessons(9))
    with pytest.raises(Rejected, match="no class 'spma'; did you mean 'spam'"):
        worker.command("retire", label="spma")
    with pytest.raises(Rejected, match="such lessons now, and not 99"):
        worker.command("rename", old="spam", new="junk", lessons=99)
    assert set(worker.model()["classes"]) == {"ham", "spam"}


def test_the_commands_say_what_they_do_and_what_still_names_the_class(tmp_path):
    streamnb("run", stdin=lines([lesson(n, "abc"[n % 3]) for n in range(9)]), state=tmp_path)
    done = streamnb("rename", "a", "b", "--dry-run", state=tmp_path, model__costs='{"a": 5}')
    assert done.stdout == "default: would merge 3 lessons of 'a' into 'b'\n"
    assert "The settings still name 'a', in costs" in done.stderr
    assert "renamed 3 lessons of 'a' to 'z'" in streamnb("rename", "a", "z", state=tmp_path).stdout
    assert "took out 3 lessons of 'z'" in streamnb("retire", "z", state=tmp_path).stdout
