"""What the metrics and the log say of precision and sources, and of labels that people chose."""

import random

import pytest

from tests.core.test_precision import MODEL, review, right_of, tickets
from tests.monitoring.watching import lessons


def label(worker, pairs, chosen, source="ann"):
    picked = (event for event, p in pairs if chosen(p, event["label"] == p["label"]))
    worker.send(*({"id": e["id"], "label": e["label"], "source": source} for e in picked))


def scored(worker, count, prefix):
    events = list(tickets(count, prefix))
    return list(zip(events, worker.send(*(e | {"label": None} for e in events)), strict=True))


HABITS = {
    "the unsure and the audits": lambda p, right: p["status"] != "ok" or "audit" in p,
    "and complaints too": lambda p, right: p["status"] != "ok" or "audit" in p or not right,
    "the unsure and some others": lambda p, right: p["status"] != "ok" or p["id"][-1] in "147",
}


@pytest.mark.parametrize("habit", HABITS)
def test_the_rolling_accuracy_is_that_of_all_verdicts_whichever_are_labelled(start, watch, habit):
    worker = start(model={"audit": 0.1, "confidence": 0.9})
    worker.send(*tickets(500))
    pairs = scored(watch(worker), 1500, "x")
    label(worker, pairs, HABITS[habit])
    truth = sum(right_of(pairs, bool)) / len(pairs)
    among_labelled = [e["label"] == p["label"] for e, p in pairs if HABITS[habit](p, True)]
    assert sum(among_labelled) / len(among_labelled) < truth - 0.05
    assert worker.scrape()("rolling_accuracy") == pytest.approx(truth, abs=0.025)
    assert worker.monitor.models["default"].window.accuracy() == pytest.approx(truth, abs=0.025)


@pytest.mark.parametrize(
    "chosen",
    [lambda p, right: p["status"] != "ok", lambda p, right: not right],
    ids=["the unsure", "the mistakes"],
)
def test_there_is_no_rolling_accuracy_where_the_sure_verdicts_have_no_sample(watch, chosen):
    worker = watch()
    worker.send(*tickets(300))
    label(worker, scored(worker, 600, "x"), chosen)
    assert (worker.scrape()("rolling_accuracy"), worker.scrape()("rolling_labels")) == (None, 0)


def test_the_audits_and_the_target_are_in_the_metrics_and_the_log(watch, caplog):
    worker = watch(model=MODEL)
    pairs = review(worker, tickets(1400))
    audits, metric = right_of(pairs, lambda p: p.get("audit")), worker.scrape()
    assert metric("audited_labels") == len(audits)
    assert metric.by("stage", "audits_total") == {"marked": len(audits), "labelled": len(audits)}
    low, high = (metric("audited_precision_bound", side=side) for side in ("low", "high"))
    assert low < metric("audited_precision") == sum(audits) / len(audits) <= high
    assert (metric("precision_target"), metric("precision_kept")) == (0.95, 1)
    alone = sum(p["status"] == "ok" and "audit" not in p for _, p in pairs[-1000:])
    assert worker.monitor.models["default"].window.needed_nobody() == alone / 1000

    caplog.clear()
    chance = random.Random(1)
    review(worker, (event | {"label": chance.choice("abc")} for event in tickets(400, "x")))
    assert (worker.scrape()("precision_kept"), worker.scrape()("precision_threshold")) == (0, None)
    assert caplog.text.count("cannot keep its precision of 0.95") == 1


def test_an_echo_is_named_once_and_leaves_the_rolling_accuracy(watch, caplog):
    worker = watch()
    worker.send(*tickets(200))
    before = worker.scrape()("rolling_accuracy")
    for day in range(6):
        verdicts = [p for _, p in scored(worker, 60, f"day{day}-")]
        worker.send(*({"id": p["id"], "label": p["label"], "source": "router"} for p in verdicts))
    assert worker.scrape().by("source", "source_echoes") == {"router": 1}
    assert worker.scrape()("rolling_accuracy") == before < 0.9
    assert caplog.text.count("the source 'router' agrees with the verdicts") == 1


def test_a_careless_source_has_a_series_among_many_until_it_is_erased(watch, caplog):
    worker, chance = watch(), random.Random(1)
    for number in range(30):
        worker.send(*lessons(50, noise=0.02, prefix=f"{number}-", source=f"agent{number}"))
    worker.send(*(e | {"label": chance.choice("ab")} for e in lessons(40, source="sloppy")))
    trust = worker.scrape().by("source", "source_trust")
    assert len([s for s in worker.scrape().samples if s.name == "streamnb_source_trust"]) == 20
    assert worker.scrape()("source_trust", source="sloppy") < 0.5 < trust["agent0"]
    assert caplog.text.count("the source 'sloppy' disagrees") == 1
    worker.command("undo", source="sloppy", erase=True)
    worker.send()
    assert "sloppy" not in worker.scrape().text


def test_a_class_that_only_an_erased_source_taught_leaves_the_metrics(watch):
    worker = watch()
    worker.send(*lessons(40), *lessons(20, ["secret"], prefix="s", source="eve"))
    worker.send({"id": "x", "text": "wordsecret"}, {"id": "x", "label": "a"})
    assert worker.scrape()("rolling_precision", class_="secret") is not None
    worker.command("undo", source="eve", erase=True)
    worker.send()
    assert "secret" not in worker.scrape().text
    assert worker.scrape()("rolling_labels") == 39


def test_an_erased_class_leaves_the_series_of_a_layer_that_has_no_lesson(watch):
    worker = watch(models={"user:*": {"parent": "default"}})
    worker.send(*lessons(40), *lessons(20, ["secret"], prefix="s", source="eve"))
    assert worker.ask(model="user:new", text="wordsecret")["label"] == "secret"
    worker.command("undo", source="eve", erase=True)
    worker.send()
    assert "secret" not in worker.scrape().text


def test_a_renamed_class_keeps_its_rolling_figures(watch):
    worker = watch()
    worker.send(*lessons(100, noise=0.3))
    before = worker.scrape()
    worker.command("rename", old="a", new="z")
    worker.send()
    assert worker.scrape()("rolling_recall", class_="z") == before("rolling_recall", class_="a")
    assert 'class="a"' not in worker.scrape().text


def test_labels_that_come_after_their_events_were_dropped_are_counted(watch):
    worker = watch(limits={"pending_events": 10})
    worker.send(*lessons(10))
    pairs = scored(worker, 8, "x")
    scored(worker, 50, "y")
    assert worker.scrape()("late_labels_total") == 0
    label(worker, pairs, lambda p, right: True)
    assert worker.scrape()("late_labels_total") == 8
