"""`model.precision` and `model.audit`, through a worker."""

import random

import pytest

MODEL = {"precision": 0.95, "audit": 0.2}


def tickets(count, prefix="t", classes="abc"):
    """Their words say more or less about their class."""
    chance = random.Random(prefix)
    for number in range(count):
        label = chance.choice(classes)
        about = [label if chance.random() < 0.55 else chance.choice(classes) for _ in range(4)]
        text = " ".join(f"{name}{chance.randrange(6)}" for name in about)
        yield {"id": f"{prefix}{number}", "text": text, "label": label}


def review(worker, events, source="ann", day=50):
    """Score a day's events, and then label what was asked for. Returns them with their verdicts."""
    events, done = list(events), []
    for start in range(0, len(events), day):
        today = events[start : start + day]
        pairs = list(zip(today, worker.send(*(e | {"label": None} for e in today)), strict=True))
        asked = (event for event, p in pairs if p["status"] != "ok" or p.get("audit"))
        worker.send(*({"id": e["id"], "label": e["label"], "source": source} for e in asked))
        done += pairs
    return done


def right_of(pairs, chosen):
    return [event["label"] == p["label"] for event, p in pairs if chosen(p)]


def test_the_target_is_kept_and_the_audits_alone_measure_it(start):
    worker = start(model=MODEL)
    pairs = review(worker, tickets(2500))
    sure = right_of(pairs, lambda p: p["status"] == "ok")
    audits = right_of(pairs, lambda p: p.get("audit"))
    assert sum(sure) / len(sure) > 0.94 > sum(right_of(pairs, bool)) / len(pairs)
    assert len(sure) > 700
    assert len(audits) == pytest.approx(0.2 * len(sure), rel=0.2)
    assert all(p["status"] == "ok" for _, p in pairs if "audit" in p)

    complaints = [e for e, p in pairs if p["status"] == "ok" and p["label"] != e["label"]]
    worker.send(*({"id": e["id"], "label": e["label"], "source": "ann"} for e in complaints))
    audited = worker.model()["precision"]["audited"]
    assert (audited["labels"], audited["precision"]) == (len(audits), sum(audits) / len(audits))


def test_a_class_whose_verdicts_go_wrong_must_be_surer_than_the_others(start):
    worker = start(model=MODEL)
    review(worker, tickets(1500))
    given = worker.send(*({"id": f"new{n}", "text": f"a4 a5 refund{n}"} for n in range(100)))
    asked = [p["id"] for p in given if p["status"] != "ok" or "audit" in p]
    worker.send(*({"id": id, "label": "c"} for id in asked[:3]))

    threshold = worker.model()["precision"]["threshold"]
    later = worker.send(*(event | {"label": None} for event in tickets(400, "later")))
    sure = [p for p in later if p["probabilities"][p["label"]] >= threshold]
    held_back = [p["label"] for p in sure if p["status"] != "ok"]
    assert held_back.count("a") > 20
    assert "b" not in held_back and any(p["label"] == "b" for p in sure)


def test_neither_batches_nor_a_crash_change_a_verdict(start):
    inputs, events = [], list(tickets(500))
    for number, event in enumerate(events):
        inputs.append(event if number % 3 == 0 else event | {"label": None})
        inputs.append({"id": events[number - 7]["id"], "label": events[number - 7]["label"]})
        if number % 10 == 9:
            inputs.append({"id": events[number - 9]["id"], "label": "a", "source": "bob"})
        if number % 20 == 19:
            inputs.append({"id": events[number - 9]["id"], "retract": True, "source": "bob"})
    model = {"precision": 0.85, "audit": 0.3, "costs": {"a": 2}}
    whole, parts, given = start(model=model), start(model=model), []
    for at in range(0, len(inputs), 11):
        given += parts.send(*inputs[at : at + 11])
        if at % 330 == 0:
            parts.restart(snapshot=at == 660)
    assert given == whole.send(*inputs)
    assert parts.model()["precision"] == whole.model()["precision"]
    assert whole.model()["precision"]["audited"]["labels"] > 20


def test_a_class_must_also_reach_its_own_confidence_and_its_share_of_the_cost(start):
    worker = start(model=MODEL | {"class_confidence": {"a": 0.995}, "costs": {"b": 20}})
    sure = [(e, p) for e, p in review(worker, tickets(2000)) if p["status"] == "ok"]
    assert {p["label"] for _, p in sure} >= {"b", "c"}
    assert all(p["probabilities"]["a"] >= 0.995 for _, p in sure if p["label"] == "a")
    assert sum(right_of(sure, bool)) / len(sure) > 0.94


def test_audit_alone_measures_and_moves_no_threshold(start):
    events = list(tickets(300))
    plain, audited = start().send(*events), (worker := start(model={"audit": 0.5})).send(*events)
    marks = [prediction.pop("audit", False) for prediction in audited]
    assert audited == plain
    assert worker.model()["precision"]["audited"]["labels"] == sum(marks) > 20


def test_wrong_labels_stop_the_ok_verdicts_and_undoing_them_brings_those_back(start):
    worker = start(model=MODEL)
    review(worker, tickets(1400))
    before = worker.model()["precision"]
    assert before["kept"]
    chance = random.Random(1)
    review(worker, (e | {"label": chance.choice("abc")} for e in tickets(400, "x")), source="bob")
    assert "since errors rose" in worker.model()["precision"]["reason"]
    assert worker.ask(text="a1 a2 a3 a4")["status"] == "unsure"
    worker.command("undo", source="bob")
    assert worker.model()["precision"]["audited"] == before["audited"]
    assert worker.ask(text="a1 a2 a3 a4")["status"] == "ok"


def test_a_renamed_class_keeps_its_audits_when_they_are_labelled_again(start):
    worker = start(model=MODEL)
    pairs = review(worker, tickets(800))
    before = worker.model()["precision"]["audited"]
    worker.command("rename", old="a", new="z")
    again = (e for e, p in pairs if p.get("audit") and e["label"] == "a")
    worker.send(*({"id": event["id"], "label": "z", "source": "bob"} for event in again))
    assert worker.model()["precision"]["audited"] == before


def test_a_router_that_writes_verdicts_back_is_named_and_does_not_count(start):
    worker = start(model=MODEL)
    worker.send(*tickets(500))
    earlier = worker.model()["precision"]["audited"]["labels"]
    events = list(tickets(400, "x"))
    verdicts = worker.send(*(event | {"label": None} for event in events))
    worker.send(*({"id": p["id"], "label": p["label"], "source": "router"} for p in verdicts))
    assert worker.command("sources")["models"]["default"]["router"]["finding"] == "echo"
    assert worker.model()["precision"]["audited"]["labels"] == earlier
    audits = [event for event, p in zip(events, verdicts, strict=True) if p.get("audit")]
    worker.send(*({"id": event["id"], "label": event["label"]} for event in audits))
    assert worker.model()["precision"]["audited"]["labels"] == earlier + len(audits) > earlier
    worker.command("undo", source="router", erase=True)
    worker.command("snapshot")
    assert not worker.holds("router")


def test_where_silence_means_a_class_it_counts_as_that_label(start):
    worker = start(model={"audit": 1, "silence_means": "a", "confirm_after_events": 5})
    worker.send(*tickets(100))
    before = worker.model()["precision"]["audited"]["labels"]
    worker.send({"id": "x", "text": "a1 a2 a3 a4"}, *[{"text": ""}] * 6)
    silent = worker.model()["precision"]["audited"]
    worker.send({"id": "x", "label": "b"})
    reported = worker.model()["precision"]["audited"]
    assert silent["labels"] == reported["labels"] == before + 1
    assert silent["precision"] - reported["precision"] == pytest.approx(1 / (before + 1))
