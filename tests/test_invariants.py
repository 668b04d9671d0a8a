"""One test for each invariant of docs/architecture.md. Other files go into each of them."""

import random
from operator import itemgetter

import pytest

from streamnb.errors import StreamnbError
from streamnb.events import DeadLetter
from streamnb.log.codec import pack
from streamnb.log.records import (
    Advance,
    Cancel,
    Import,
    Mix,
    Promote,
    Remove,
    Undo,
    Upload,
    Verdicts,
)
from tests.streams import content, label, lesson, lessons, unlabelled


def mixed(count=240):
    seeded, events = random.Random(4), []
    for n, event in enumerate(lessons(count)):
        late = label(str(n + seeded.randrange(-20, 5)), seeded.choice(["ham", "spam"]), "late")
        events += seeded.choice([[event], [event], unlabelled([event]), [event, late]])
    return events


def follow(worker, replica):
    journal = worker.state.journal
    while (position := replica.state.journal.end()) < journal.end():
        replica.state.journal.append(journal.read(position, wait=True))
    replica.worker.replica.catch_up(journal.end())


def test_1_no_prediction_sees_its_own_label(start):
    told, untold = start(), start()
    for worker in told, untold:
        worker.send(*lessons(50))
    event = lesson("new", "spam")
    assert told.send(event) == untold.send(*unlabelled([event]))


def test_2_a_label_counts_once_however_often_it_is_delivered(start):
    worker, once = start(), start()
    batch = worker.batch(*mixed())
    for _ in range(3):
        worker.process(batch)
        worker.restart()
    once.send(*mixed())
    assert worker.digest() == once.digest()


def test_3_replicas_at_one_position_hold_the_same_model(start):
    worker, replica = start(), start(model={"kind": "classic", "window": 3})
    for at in range(0, len(events := mixed()), 50):
        worker.send(*events[at : at + 50])
        worker.command("undo", source="late", since=at // 2)
        follow(worker, replica)
        assert replica.digest() == worker.digest()


def test_4_what_was_answered_outlives_a_kill(start):
    worker = start()
    worker.worker.process([worker.batch(lesson("a", "ham"), content(1, "x") | {"id": "b"}, b"{")])
    worker.restart()
    assert worker.ask(**label("b", "spam")).outcome == "learned"
    assert (worker.model()["version"], worker.inspect()["dead_letters"]) == (2, 1)


def test_5_predictions_do_not_depend_on_the_batch_size(start):
    events, one_by_one = mixed(), start()
    assert start().send(*events) == [one_by_one.send(event)[0] for event in events]


def test_6_a_bad_event_stops_nothing_and_changes_nothing(start):
    worker, clean = start(limits={"classes": 2}), start()
    bad = [b"\xff", {"label": "x"}, lesson("z", "third"), {"features": {"x": 1e99}, "label": "ham"}]
    answers = worker.send(*lessons(20), *bad, *lessons(20, 20))
    clean.send(*lessons(40))
    assert [type(answer) for answer in answers[20:24]] == [DeadLetter] * 4
    assert worker.digest() == clean.digest()


def test_7_scoring_changes_no_model_and_keeps_to_its_window(start):
    worker = start(limits={"pending_events": 10})
    worker.send(*lessons(20))
    before = worker.digest(), worker.worker.fold.position
    worker.send(*unlabelled(lessons(99, 20)), content(1, "x") | {"model": "new", "explain": True})
    assert (worker.digest(), worker.worker.fold.position) == before
    assert (list(worker.inspect()["models"]), worker.inspect()["pending_events"]) == (
        ["default"],
        11,
    )


def test_8_a_record_that_is_not_understood_stops_every_replica_at_it(start):
    worker, replica = start(), start()
    worker.send(*lessons(5))
    newer = pack(Undo(None, "default"))
    worker.state.journal.append([newer[:4] + b"\x09" + newer[5:]])
    with pytest.raises(StreamnbError, match="record 1 of the lesson log has format 9"):
        follow(worker, replica)
    assert (replica.worker.fold.position, replica.digest()) == (1, worker.digest())


def test_9_upkeep_lets_scoring_go_on_and_no_record_keeps_a_worker_from_starting(start, monkeypatch):
    monkeypatch.setattr("streamnb.runtime.upkeep._WORK", 10)
    worker = start()
    worker.send(*lessons(100))
    scored = [worker.ask(text="a") for _ in worker.begin("rebuild") if worker.worker.fold.jobs]
    assert len(scored) > 3 and {answer["version"] for answer in scored} <= {100, 101}
    out_of_place = [
        *(Advance(5), Cancel(99, "?"), Mix("none", 5), Promote("default"), Promote("none")),
        *(Remove(["none"]), Undo("none", "s"), Verdicts(["none"], ["a"], [b"{}"])),
        *(Import("m", "none", 1, False), Upload("u", 0, "facts", 0, b"junk")),
        *(Import("m", "u", 1, False), Advance(500), Advance(500)),
    ]
    worker.state.journal.append(list(map(pack, out_of_place)))
    worker.state.journal.commit()
    digest = worker.digest()
    worker.restart()
    assert (worker.digest(), worker.inspect()["jobs"]) == (digest, [])


@pytest.mark.parametrize("kind", ["adaptive", "classic"])
def test_10_a_wide_event_does_not_make_later_ones_large(start, kind):
    wide, narrow = start(model={"kind": kind}), start(model={"kind": kind})
    wide.send({"features": {f"x{n}": n for n in range(2000)}, "label": "first"})
    first = wide.model()["bytes"]
    for worker in wide, narrow:
        worker.send(*({"features": {"x1": n}, "label": f"c{n}"} for n in range(200)))
    assert wide.model()["bytes"] < 2 * (first + narrow.model()["bytes"])


def test_11_a_batch_of_labels_teaches_about_the_same_in_any_order(start):
    def errors(order):
        worker, wrong = start(), []
        for first in range(0, 800, 100):
            day = lessons(100, first)
            answers = worker.send(*unlabelled(day))
            wrong += [a["label"] != e["label"] for a, e in zip(answers, day, strict=True)]
            worker.send(*(label(e["id"], e["label"]) for e in sorted(day, key=itemgetter(order))))
        return sum(wrong[200:])

    assert errors("label") <= 1.2 * errors("id") + 5 < 100


def test_13_complaints_about_wrong_verdicts_do_not_bend_the_audited_precision(start):
    worker, events = start(model={"audit": 0.3}), lessons(300, 100)
    worker.send(*lessons(100))
    answers = worker.send(*unlabelled(events))
    worker.send(*(label(a["id"], a["label"]) for a in answers if a.get("audit")))
    before = worker.model()["precision"]["audited"]
    others = [a for a in answers if a["status"] == "ok" and not a.get("audit")]
    worker.send(*(label(a["id"], "other") for a in others[:50]))
    assert before["labels"] > 30 and worker.model()["precision"]["audited"] == before
