"""Late labels, corrections, forgets and undo, as their users see them."""

import logging

import pytest

from streamnb.events import DeadLetter, Receipt

CLASSIC = {"kind": "classic"}
BOTH = pytest.mark.parametrize("kind", ["classic", "adaptive"])


def lesson(id, label, source="default", text=None):
    return {"id": id, "text": text or f"words of {id}", "label": label, "source": source}


def label(id, label, source="default"):
    return {"id": id, "label": label, "source": source}


def outcomes(answers):
    return [answer.outcome for answer in answers if isinstance(answer, Receipt)]


def test_a_prediction_never_sees_its_own_label(start):
    first, second = start().send(lesson("a", "spam"), lesson("b", "ham"))
    assert first == {
        "id": "a",
        "model": "default",
        "version": 0,
        "label": None,
        "status": "warming_up",
        "probabilities": {},
    }
    assert (second["version"], second["probabilities"]) == (1, {"spam": pytest.approx(2 / 3)})


def test_integer_ids_and_boolean_labels_are_strings_and_meta_is_copied(start):
    worker = start()
    assert worker.ask(id=7, text="a", meta={"k": [1, 2.5, None]})["meta"] == {"k": [1, 2.5, None]}
    assert worker.ask(id="7", label=True) == Receipt("7", "default", "learned")
    assert worker.model()["classes"] == {"true": 1}


def test_equal_events_without_ids_are_two_but_equal_messages_are_one(start):
    worker = start()
    worker.send(*[{"text": "a", "label": "text"}, {"mail": "Subject: a\n\nb", "label": "mail"}] * 2)
    assert worker.model()["classes"] == {"text": 2, "mail": 1}


@BOTH
@pytest.mark.parametrize("order", [1, -1], ids=["label after", "label before"])
@pytest.mark.parametrize("restart", [None, False, True], ids=["running", "crash", "clean stop"])
def test_a_label_by_id_finds_its_event(start, kind, order, restart):
    worker, direct = start(model={"kind": kind}), start(model={"kind": kind})
    first, second = [{"id": "a", "text": "words of a"}, label("a", "spam")][::order]
    worker.send(first)
    if restart is not None:
        worker.restart(snapshot=restart)
    worker.send(second)
    direct.send(lesson("a", "spam"))
    assert worker.model()["digest"] == direct.model()["digest"]
    assert worker.inspect()["waiting_labels"] == 0


def test_a_label_past_the_window_waits_and_is_reported_when_it_is_given_up(start, caplog):
    worker = start(limits={"pending_events": 2, "waiting_labels": 1})
    events = [{"id": id, "text": id} for id in "ab"]
    assert outcomes(worker.send(*events, {"text": "c"}, label("b", "x"), label("a", "x"))) == [
        "learned",
        "waiting",
    ]
    with caplog.at_level(logging.WARNING):
        worker.send(label("never", "x"))
    assert "first id 'a'" in caplog.text
    worker.restart()
    assert (worker.inspect()["waiting_labels"], worker.inspect()["unmatched_labels"]) == (1, 1)


@BOTH
def test_corrections_repeats_and_forgets(start, kind):
    worker = start(model={"kind": kind})
    worker.send(lesson("other", "B"))
    learned = worker.ask(**lesson("a", "A"))
    forget = {"id": "a", "forget": True}
    steps = [
        (label("a", "A"), "repeated", 2, {"A": 1, "B": 1}),
        (label("a", "B"), "corrected", 3, {"B": 2}),
        (label("a", "A"), "corrected", 4, {"A": 1, "B": 1}),
        (label("a", "A", "second"), "repeated", 4, {"A": 1, "B": 1}),
        (forget, "forgotten", 5, {"B": 1}),
        (forget, "repeated", 5, {"B": 1}),
        ({"id": "unknown", "forget": True}, "unmatched", 5, {"B": 1}),
    ]
    for event, outcome, version, classes in steps:
        assert outcomes(worker.send(event)) == [outcome]
        assert (worker.model()["version"], worker.model()["classes"]) == (version, classes)
        if classes.get("A"):
            assert worker.ask(id="a", text="words of a") == learned | {"known_label": "A"}
    assert "known_label" not in worker.ask(id="a", text="words of a")


def test_a_reused_id_with_other_content_is_scored_and_not_learned(start):
    worker = start()
    worker.send(lesson("a", "spam"))
    before = worker.model()
    prediction = worker.ask(**lesson("a", "ham", text="something else"))
    assert (prediction["conflict"], prediction["version"]) == (True, 1)
    assert "known_label" not in prediction and worker.model() == before


def test_undo_takes_back_a_source_and_the_labels_that_it_overrode_return(start):
    worker, clean = start(model=CLASSIC), start(model=CLASSIC)
    honest = [lesson(id, "ham", "honest") for id in "abc"]
    clean.send(*honest)
    worker.send(*honest, label("a", "spam", "evil"), lesson("d", "spam", "evil"))
    worker.send({"id": "b", "forget": True, "source": "evil"}, label("later", "spam", "evil"))
    assert worker.model()["sources"] == {"evil": 2, "honest": 1}
    done = worker.command("undo", source="evil")
    assert done == {"default": {"labels": 4, "removed": 1, "restored": 2, "frozen": 0}}
    worker.send({"id": "later", "text": "its label was undone while it waited"})
    assert worker.model()["digest"] == clean.model()["digest"]
    assert worker.model()["sources"] == {"honest": 3}


def test_undo_since_a_version_keeps_what_the_source_said_before(start):
    worker = start(model=CLASSIC)
    worker.send(lesson("a", "ham"), lesson("b", "ham"))
    good = worker.model()
    worker.send(label("a", "spam"), lesson("c", "spam"))
    worker.command("undo", source="default", since=good["version"])
    assert worker.model()["digest"] == good["digest"]


def test_a_source_that_keeps_voting_cannot_push_out_the_label_of_another(start):
    worker = start(model=CLASSIC)
    worker.send(lesson("a", "ham", "honest"), *(label("a", f"x{n % 2}", "evil") for n in range(99)))
    worker.command("undo", source="evil")
    assert worker.model()["classes"] == {"ham": 1}


def test_rebuild_erases_forgotten_features_from_every_file(start):
    worker = start()
    secret = {"id": "gone-id", "features": {"gone-field": 1.5}}
    worker.send(lesson("a", "ham"), secret | {"label": "gone-class"}, secret)
    worker.restart(snapshot=True)
    worker.send({"id": "gone-id", "forget": True})
    assert worker.holds("gone-field")
    assert worker.command("rebuild") == {"default": {"lessons": 1, "erased": 1}}
    assert not worker.holds("gone-")


def test_models_are_independent_and_removable(start):
    worker = start(models={"b": {"kind": "classic"}}, limits={"models": 2})
    worker.send(lesson("x", "one") | {"model": "a"}, lesson("x", "two") | {"model": "b"})
    assert [worker.model(name)["classes"] for name in "ab"] == [{"one": 1}, {"two": 1}]
    assert [worker.model(name)["settings"]["kind"] for name in "ab"] == ["adaptive", "classic"]
    assert "limits.models" in worker.ask(**lesson("x", "three"), model="c").reason
    worker.command("remove", names=["a"])
    worker.restart()
    assert worker.ask(**lesson("x", "three"), model="c")["label"] is None
    assert sorted(worker.inspect()["models"]) == ["b", "c"]


@pytest.mark.parametrize(
    ("event", "setting"),
    [
        ({"features": {"x": 1}, "label": "third"}, "limits.classes"),
        ({"id": "a", "label": "third"}, "limits.classes"),
        ({"features": {"y": 1, "z": 1}, "label": "one"}, "limits.fields"),
        ({"features": {"x": 1, "y": 1, "z": 1}}, "limits.fields"),
    ],
)
def test_a_lesson_past_a_limit_is_a_dead_letter_and_changes_nothing(start, event, setting):
    worker = start(limits={"classes": 2, "fields": 2})
    worker.send(
        *({"id": id, "features": {"x": 1}, "label": c} for id, c in [("a", "one"), ("b", "two")])
    )
    before = worker.model()
    letter, prediction = worker.send(event, {"features": {"x": 2}, "id": "b"})
    assert isinstance(letter, DeadLetter) and setting in letter.reason and prediction["label"]
    worker.restart()
    assert worker.model() | {"pending_events": 0} == before
    assert worker.inspect()["dead_letters"] == 1


def test_a_sliding_window_holds_the_last_lessons(start):
    events = [
        lesson(str(n), "ab"[n % 3 > 0]) | {"features": {"x": 1e12 / 10**n}} for n in range(30)
    ]
    worker, last = start(model=CLASSIC | {"window": 7}), start(model=CLASSIC)
    worker.send(*events[:20])
    worker.restart(snapshot=True)
    worker.send(*events[20:])
    last.send(*events[-7:])
    assert worker.model()["digest"] == last.model()["digest"]


@BOTH
def test_lessons_that_left_the_ledger_stay_in_the_model_through_a_rebuild(start, kind):
    events = [lesson(str(n), "ab"[n % 2]) for n in range(30)]
    worker, fresh = (
        start(model={"kind": kind}, limits={"ledger_lessons": 10}),
        start(model={"kind": kind}),
    )
    worker.send(*events)
    forgets = [{"id": id, "forget": True} for id in ("0", "29")]
    assert outcomes(worker.send(*forgets)) == ["unmatched", "forgotten"]
    worker.restart(snapshot=True)
    worker.command("rebuild")
    fresh.send(*events[:-1])
    assert worker.model()["digest"] == fresh.model()["digest"]
    assert worker.model()["frozen_lessons"] == 20


def test_status_follows_the_lessons_and_the_confidence_of_each_class(start):
    worker = start(
        model=CLASSIC | {"warm_up": 2, "confidence": 0.7, "class_confidence": {"spam": 0.9}}
    )
    pair = [{"text": "pills", "label": "spam"}, {"text": "lunch", "label": "ham"}]
    assert {answer["status"] for answer in worker.send(*pair, *pair)} == {"warming_up"}
    statuses = [worker.ask(text=text)["status"] for text in ("lunch", "pills", "pills " * 3, "?")]
    assert statuses == ["ok", "unsure", "ok", "unsure"]


def test_each_id_is_graded_once_by_the_prediction_that_was_published(start):
    worker = start()
    worker.send(lesson("a", "ham"), lesson("b", "spam"))
    published = worker.ask(id="late", text="words of b")["probabilities"]
    worker.send(lesson("c", "ham"), label("late", "spam"), label("late", "ham"))
    worker.send({"id": "late", "forget": True}, label("late", "spam"))
    graded = [one for report in worker.reports for one in report.graded]
    assert [one.label for one in graded] == ["ham", "spam", "ham", "spam"]
    assert graded[-1].probabilities == published and graded[-1].delay >= 0


def test_a_retraction_withdraws_a_sources_labels_and_the_one_before_returns(start):
    worker = start()
    worker.send(lesson("a", "ham", "owner"), label("a", "spam", "desk"), label("a", "x", "desk"))
    steps = [
        ("stranger", "unmatched", {"x": 1}),
        ("desk", "corrected", {"ham": 1}),
        ("desk", "unmatched", {"ham": 1}),
        ("owner", "forgotten", {}),
    ]
    for source, outcome, classes in steps:
        assert outcomes(worker.send({"id": "a", "retract": True, "source": source})) == [outcome]
        assert worker.model()["classes"] == classes
    worker.send(label("early", "spam"), {"id": "early", "retract": True})
    assert worker.inspect()["waiting_labels"] == 0


def test_costs_decide_the_label_and_leave_the_probabilities_alone(start):
    plain, costly = start(model=CLASSIC), start(model=CLASSIC | {"costs": {"fraud": 50}})
    events = [
        {"features": {"x": "a"}, "label": "fraud" if n % 20 == 0 else "fine"} for n in range(200)
    ]
    cheap, dear = (worker.send(*events)[-1] for worker in (plain, costly))
    assert (cheap["label"], dear["label"]) == ("fine", "fraud")
    assert cheap["probabilities"] == dear["probabilities"] and plain.digest() == costly.digest()
    assert costly.reports[-1].graded[-1].predicted == "fraud"


@BOTH
@pytest.mark.parametrize("features", [{"renamed": 1}, {"x": None}])
def test_an_event_of_which_the_model_knows_nothing_is_not_ok(start, kind, features):
    worker = start(model={"kind": kind, "confidence": 0.5})
    worker.send(*({"features": {"x": n % 10}, "label": n % 10 == 0} for n in range(600)))
    assert worker.ask(features={"x": 5})["status"] == "ok"
    assert worker.ask(features=features)["status"] == "unsure"
