"""A label that comes apart from its event: its verdict, its silence, and when it is too late."""

import logging
import random

import pytest

from streamnb.log import codec
from tests.streams import content, label, lesson, lessons, unlabelled
from tests.support import lines, streamnb

EVENTS = lessons(120, 100)


def apart(delay):
    """Each event, and its label so many events later, or earlier."""
    steps = [(n, event) for n, event in enumerate(unlabelled(EVENTS))]
    steps += [(n + delay + 0.5, label(e["id"], e["label"])) for n, e in enumerate(EVENTS)]
    return [event for _, event in sorted(steps, key=lambda step: step[0])]


@pytest.mark.parametrize("delay", [0, 30, -30])
def test_late_and_early_labels_go_through_the_model_in_runs(start, delay, monkeypatch):
    worker, prompt, calls = start(), start(), []
    for each in worker, prompt:
        each.send(*lessons(100))
    prompt.send(*EVENTS)
    model = worker.worker.fold.models["default"].model
    run = model.run
    monkeypatch.setattr(model, "run", lambda *arguments: calls.append(1) or run(*arguments))
    worker.send(*apart(delay))
    assert len(calls) == 1 and worker.digest() == prompt.digest()


@pytest.mark.parametrize("size", [1, 50, 240])
@pytest.mark.parametrize("record_bytes", [5000, codec.RECORD_BYTES])
def test_every_replica_keeps_the_verdict_that_was_given(start, size, record_bytes, monkeypatch):
    monkeypatch.setattr(codec, "RECORD_BYTES", record_bytes)
    worker, replica, events = start(model={"confidence": 0.999}), start(), apart(20)
    worker.send(*lessons(100))
    answers = [
        a for at in range(0, len(events), size) for a in worker.send(*events[at : at + size])
    ]
    given = {answer["id"]: answer for answer in answers if isinstance(answer, dict)}
    graded = [graded for report in worker.reports for graded in report.graded][100:]
    assert [(g.id, g.probabilities) for g in graded] == [
        (id, a["probabilities"]) for id, a in given.items()
    ]
    replica.state.journal.append([record for _, record in worker.state.journal.records()])
    replica.worker.replica.catch_up(worker.worker.fold.position)
    for id in list(given)[::10]:
        assert replica.command("why", id=id)["prediction"] == given[id]


@pytest.mark.parametrize("together", [False, True], ids=["in two batches", "in one"])
def test_a_label_that_comes_too_late_is_told_from_one_that_comes_early(start, caplog, together):
    worker, scans = start(limits={"pending_events": 50}), unlabelled(EVENTS)
    labels = [label("100", "ham"), label("101", "ham"), label("219", "ham"), label("early", "ham")]
    with caplog.at_level(logging.WARNING):
        for batch in [scans + labels] if together else [scans, labels]:
            worker.send(*batch)
    assert "labels come too late" in caplog.text and "Raise limits.pending_events" in caplog.text
    assert worker.reports[-1].too_late == {"default": 2}
    worker.restart()
    assert (worker.inspect()["late_labels"], worker.inspect()["waiting_labels"]) == (2, 3)


def test_a_label_is_known_to_be_too_late_although_its_event_expired_in_an_earlier_run(start):
    worker = start(limits={"pending_events": 5})
    for first in range(0, 1200, 300):
        worker.send(*[{"id": id, "text": "a"} for id in range(first, first + 300)])
        worker.restart()
    worker.send(*[label(id, "ham") for id in ("0", "700", "1100", "early")])
    assert worker.reports[-1].too_late == {"default": 3}


def test_a_run_says_at_its_end_how_many_came_too_late(tmp_path):
    said = streamnb("run", stdin=lines(apart(30)), state=tmp_path, limits__pending_events=9).stderr
    assert "labels too late for limits.pending_events 120" in said


def test_a_source_that_has_the_name_of_silence_is_a_person(start):
    worker, other = start(), start()
    for each, name in (worker, "confirmed"), (other, "ann"):
        each.send(*lessons(30), *lessons(30, 30, source=name))
        receipts = each.send(label("1", "other", name), label("31", "other", name))
        receipts += each.send({"id": "2", "forget": True, "source": name})
        receipts += each.send({"id": "32", "retract": True, "source": name})
        assert [r.outcome for r in receipts] == ["corrected"] * 2 + ["forgotten"] * 2
        each.command("rebuild")
    assert worker.send(*unlabelled(EVENTS)) == other.send(*unlabelled(EVENTS))
    assert sum(len(report.graded) for report in worker.reports) == 60


def claims(count):
    """One in twenty is fraud, and its amount tends to be larger."""
    seeded = random.Random(5)
    for id in range(count):
        is_fraud = seeded.random() < 0.05
        yield {"id": id, "features": {"amount": seeded.gauss(1.5 * is_fraud, 1)}}, is_fraud


def test_where_only_frauds_are_reported_silence_teaches_how_rare_they_are(start):
    worker, events = start(model={"confirm_after_events": 60, "silence_means": "honest"}), []
    made = list(claims(3000))
    for n, (event, _) in enumerate(made):
        events.append(event)
        if n >= 20 and made[n - 20][1]:
            events.append(label(n - 20, "fraud"))
    answers = [answer for answer in worker.send(*events) if isinstance(answer, dict)][1000:]
    assert 0.03 < sum(answer["probabilities"]["fraud"] for answer in answers) / 2000 < 0.08
    assert sum(worker.model()["classes"].values()) > 2900
    assert worker.ask(**label(2900, "fraud")).outcome == "corrected"


def test_silence_makes_a_model_and_teaches_a_layer_itself(start):
    silent = {"confirm_after_events": 2, "silence_means": "ham"}
    worker = start(model=silent, models={"user:*": {"parent": "other"}})
    worker.send(lesson("a", "spam", model="other"))
    for model in "default", "user:ann":
        worker.send(*(content(n, "ham") | {"id": n, "model": model} for n in range(4)))
        assert worker.model(model)["classes"].keys() == {"ham"}


def test_an_event_that_is_refused_does_not_displace_one_of_its_id(start):
    worker = start()
    worker.send({"features": {"v": [1, 2]}, "label": "a"})
    worker.send({"id": "x", "features": {"v": [1, 2]}}, {"id": "x", "features": {"v": [1, 2, 3]}})
    assert worker.ask(**label("x", "b")).outcome == "learned"


@pytest.mark.parametrize("cut", [1, 2])
@pytest.mark.parametrize("again", [[], [content(1, "ham") | {"id": "x"}]], ids=["once", "twice"])
def test_a_refused_label_leaves_its_event_to_the_next_label(start, cut, again):
    event = content(1, "ham") | {"id": "x"}
    events = [event, label("x", "typo"), *again, label("x", "typo"), label("x", "ham")]
    events += [label("x", "spam"), content(2, "ham")]
    results = []
    for batches in [events], [events[:cut], events[cut:]], [[event] for event in events]:
        worker = start(limits={"classes": 2})
        worker.send(*lessons(20))
        answers = [answer for batch in batches for answer in worker.send(*batch)]
        assert [answer.outcome for answer in answers[-3:-1]] == ["learned", "corrected"]
        results.append((answers, worker.digest(), worker.inspect()["pending_events"]))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("cut", [1, 2], ids=["in a later batch", "in the same batch"])
def test_the_label_of_a_refused_event_waits_until_the_event_is_sent_again(start, cut):
    worker = start()
    worker.send({"features": {"v": [1.0, 2.0]}, "label": "a"})
    inputs = [{"id": "x", "features": {"v": [1.0, 2.0, 3.0]}}, {"id": "x", "label": "b"}]
    letter, receipt = worker.send(*inputs[:cut]) + worker.send(*inputs[cut:])
    assert "vector of 3 numbers" in letter.reason
    assert receipt.outcome == "waiting"
    worker.send({"id": "x", "features": {"v": [3.0, 1.0]}})
    assert worker.model()["version"] == 2


def test_a_refused_label_does_not_keep_silence_from_its_event(start):
    silent = {"confirm_after_events": 3, "silence_means": "ham"}
    worker = start(model=silent, limits={"classes": 2})
    worker.send(*lessons(20))
    worker.send(content(1, "ham") | {"id": "x"})
    worker.send(label("x", "typo"), *lessons(2, 20))
    assert worker.ask(**label("x", "spam")).outcome == "corrected"


def test_the_labels_after_a_refused_one_do_not_reach_past_the_window(start):
    worker = start(limits={"classes": 2, "pending_events": 1})
    worker.send(*lessons(20))
    labels = [label("x", name) for name in ("typo", "ham", "spam")]
    answers = worker.send(content(1, "ham") | {"id": "x"}, *labels)
    assert [answer.outcome for answer in answers[2:]] == ["waiting", "waiting"]
