"""Silence confirms a sure verdict, and a person's label always beats that."""

import time

import pytest

from tests.streams import content, label, lessons, unlabelled

SURE = {"text": " ".join(content(n, "spam")["text"] for n in range(5))}
FILLER = {"text": "unknown"}


def taught(start, **settings):
    worker = start(model={"kind": "classic", "confirm_after_events": 3} | settings)
    worker.send(*lessons(60))
    return worker


def history(worker, id):
    return [(vote["source"], vote["label"]) for vote in worker.command("why", id=id)["history"]]


def test_a_sure_verdict_becomes_a_lesson_after_so_many_inputs(start):
    worker = taught(start)
    before = worker.digest()
    worker.send(SURE | {"id": "a"}, FILLER, FILLER)
    assert history(worker, "a") == []
    worker.restart()
    worker.send(FILLER, FILLER, FILLER, FILLER)
    assert history(worker, "a") == [("confirmed", "spam")]
    assert worker.model()["sources"] == {"confirmed": 1, "default": 60}
    assert len([one for report in worker.reports for one in report.graded]) == 60
    worker.command("undo", source="confirmed")
    worker.send(*[FILLER] * 5)
    assert worker.digest() == before


def test_it_is_off_by_default_and_never_while_the_model_warms_up(start):
    off, young = taught(start, confirm_after_events=0), taught(start, warm_up=100)
    for worker in off, young:
        worker.send(SURE, *[FILLER] * 9)
        assert worker.model()["sources"] == {"default": 60}


def test_it_can_go_by_the_clock(start, monkeypatch):
    worker = taught(start, confirm_after_events=0, confirm_after_seconds=3600)
    worker.send(SURE | {"id": "a"})
    assert history(worker, "a") == []
    monkeypatch.setattr("time.time", lambda now=time.time(): now + 3601)  # noqa: B008
    worker.worker.tick()
    worker.worker.tick()
    assert history(worker, "a") == [("confirmed", "spam")]


@pytest.mark.parametrize("first", ["person", "silence", "person through another worker"])
def test_a_persons_label_beats_it_whichever_comes_first(start, first, monkeypatch):
    worker = taught(start)
    worker.send(SURE | {"id": "a"}, *[FILLER] * (5 if first == "silence" else 0))
    if first == "person through another worker":  # so that it stays pending here
        monkeypatch.setattr(worker.state.journal.pending, "drop", lambda keys: None)
    worker.send(label("a", "ham", "ann"))
    worker.send(*[FILLER] * 5)
    assert history(worker, "a") == [("confirmed", "spam")] * (first == "silence") + [("ann", "ham")]
    graded = [one for report in worker.reports for one in report.graded if one.id == "a"]
    assert [(one.label, one.predicted) for one in graded] == [("ham", "spam")]


@pytest.mark.parametrize("size", [1, 2, 1000])
@pytest.mark.parametrize("between", [0, 2])
def test_an_event_that_is_forgotten_is_not_learned_from_silence(start, size, between):
    worker = taught(start, silence_means="ham")
    gone, kept = SURE | {"id": "gone"}, SURE | {"id": "kept"}
    events = [gone, *[FILLER] * between, {"id": "gone", "forget": True}, kept, *[FILLER] * 6]
    for at in range(0, len(events), size):
        worker.send(*events[at : at + size])
    assert (history(worker, "gone"), history(worker, "kept")) == ([], [("confirmed", "ham")])
    assert worker.ask(id="gone", label="spam").outcome == "learned"


@pytest.mark.parametrize(("wait", "warnings"), [(25, 0), (200, 1)])
def test_the_user_hears_once_that_silence_waits_far_longer_than_labels_take(
    start, caplog, wait, warnings
):
    worker = taught(start, silence_means="ham", confirm_after_events=wait)
    for n in range(130):
        worker.send(SURE | {"id": f"e{n}"}, *[label(f"e{n - 10}", "spam")] * (n >= 10))
    assert caplog.text.count("within half of the wait") == warnings


def test_it_does_not_depend_on_the_batch_size(start):
    events, results = [], []
    for n, event in enumerate(unlabelled(lessons(300, 60))):
        events += [
            event,
            *[label(str(55 + n), "ham")] * (n % 9 == 0),
            *events[-4:-3] * (n % 13 == 0),
        ]
    for size in 1, 7, 1000:
        worker = taught(start, kind="adaptive", confirm_after_events=10)
        answers = [
            a for at in range(0, len(events), size) for a in worker.send(*events[at : at + size])
        ]
        results.append((answers, worker.digest(), worker.model()["sources"]))
    assert results[0] == results[1] == results[2] and results[0][2]["confirmed"] > 20
