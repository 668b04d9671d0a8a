"""The log alone decides what a model is, and what its limits are."""

from contextlib import closing

import pytest

from streamnb.config.kinds import KINDS
from streamnb.events import DeadLetter
from streamnb.features.identity import mail_id
from tests.harness import Harness
from tests.streams import label, lesson, lessons

CLASSIC = {"kind": "classic"}
MAIL = "From: ann@example.org\nSubject: Lunch\n\nAt noon?"


def reopened(worker, **settings):
    worker.close()
    again = Harness(worker.settings.state, **settings)
    again.offset = worker.offset
    return closing(again)


def test_a_worker_with_other_settings_warns_and_goes_on_with_the_model_as_it_is(start, caplog):
    worker, same = start(model=CLASSIC), start(model=CLASSIC)
    worker.send(*lessons(20))
    same.send(*lessons(20))
    with reopened(worker, model={"window": 5}) as other:
        assert "kind = 'classic', but the setting model.kind is 'adaptive'" in caplog.text
        assert other.send(*lessons(20, 20)) == same.send(*lessons(20, 20))
        other.send(lesson("a", "x", model="new"))
        assert other.model("new")["settings"]["window"] == 5


def test_a_name_that_was_removed_may_come_back_as_another_kind(start, monkeypatch):
    worker, replica = start(model=CLASSIC), start(model=CLASSIC)
    monkeypatch.setattr("streamnb.store.journal.Journal.release", lambda *_: None)
    worker.send(*lessons(5))
    worker.command("remove", names=["default"])
    with reopened(worker) as other:
        other.send(*lessons(5))
        replica.state.journal.append(other.state.journal.read(0, wait=True))
        replica.worker.start()
        assert replica.digest() == other.digest()
        assert replica.model()["settings"]["kind"] == "adaptive"


def test_a_limit_that_is_not_named_keeps_its_value_and_a_lower_one_says_what_it_freezes(
    start, caplog
):
    worker = start(limits={"classes": 3, "ledger_lessons": 5000})
    worker.send(*lessons(50))
    with reopened(worker, limits={"ledger_lessons": 20}) as other:
        assert "model 'default' will freeze its oldest 31 lessons" in caplog.text
        other.send(lesson("a", "third"))
        assert other.model()["frozen_lessons"] == 31
        assert "limits.classes" in other.ask(**lesson("b", "fourth")).reason
    with reopened(worker) as other:
        assert other.inspect()["limits"]["ledger_lessons"] == 20


@pytest.mark.parametrize("how", ["undo", "retract"])
def test_an_earlier_label_does_not_return_past_the_limit_of_classes(start, how):
    worker = start(limits={"classes": 2})
    worker.send(lesson("1", "a"), lesson("2", "b"), label("1", "b", "editor"))
    worker.command("rebuild")
    worker.send(lesson("3", "c"))
    if how == "undo":
        worker.command("undo", source="editor")
    else:
        worker.send({"id": "1", "retract": True, "source": "editor"})
    assert worker.model()["classes"] == {"b": 1, "c": 1}


def test_a_model_that_was_emptied_gives_up_its_place(start):
    worker = start(limits={"models": 2})
    worker.send(lesson("1", "x", model="kept"), lesson("1", "x", "evil", model="junk"))
    assert isinstance(worker.ask(**lesson("1", "x", model="new")), DeadLetter)
    worker.command("undo", source="evil")
    worker.restart(snapshot=True)
    worker.send(lesson("1", "x", model="new"))
    assert list(worker.inspect()["models"]) == ["kept", "new"]


@pytest.mark.parametrize("other", [{"text": "Other"}, {"mail": "Subject: Other\n\nOther"}])
@pytest.mark.parametrize("id", ["mail-1", mail_id(MAIL.encode())])
def test_an_id_that_looks_like_a_messages_vouches_for_nothing(start, id, other):
    worker = start()
    worker.send({"id": id, "mail": MAIL, "label": "ham"})
    assert worker.ask(id=id, label="spam", **other)["conflict"]
    assert worker.model()["classes"] == {"ham": 1}


def test_a_message_with_the_headers_of_its_delivery_is_no_conflict(start):
    worker = start()
    worker.send({"mail": MAIL, "label": "ham"})
    assert worker.ask(mail=f"Received: by mx\n{MAIL}", label="spam")["known_label"] == "ham"
    assert worker.model()["classes"] == {"spam": 1}


@pytest.mark.parametrize("event", [{"text": "Lunch at noon"}, {"mail": MAIL}])
def test_a_better_reader_makes_no_conflict_of_an_event_that_comes_again(start, event, monkeypatch):
    worker = start()
    worker.send(event | {"id": "a", "label": "ham"})
    monkeypatch.setattr("streamnb.features.texts.normalise", lambda text: "read better")
    assert worker.ask(id="a", **event)["known_label"] == "ham"
    assert worker.ask(id="a", **event, features={"x": 1})["conflict"]


def test_the_log_says_why_an_older_model_should_be_promoted_until_it_is(start, monkeypatch, caplog):
    with monkeypatch.context() as earlier:
        earlier.setitem(KINDS, "adaptive", KINDS["adaptive"]._replace(newest=1))
        worker = start()
        worker.send(*lessons(10))
    worker.restart()
    assert "has version 1 of the adaptive" in caplog.text and "a careless source" in caplog.text
    worker.command("challenge", model="default", settings={})
    worker.command("promote", model="default")
    caplog.clear()
    worker.restart()
    worker.send(*lessons(5, 10))
    assert not caplog.text
