import json
import random
import tomllib

import pytest

from streamnb.cli.wiring import embedded_worker
from streamnb.config.settings import Settings
from streamnb.evaluation.figures import figures
from streamnb.evaluation.replay import Replay
from streamnb.evaluation.schedule import Schedule
from streamnb.evaluation.wording import conditions, headline, rare_classes, thresholds
from tests.support import lines, parsed, streamnb


def stream(count=300):
    chance = random.Random(1)
    for number in range(count):
        label = chance.choice(["ham", "ham", "spam"])
        words = [f"w{chance.randrange(20) + 8 * (label == 'spam')}" for _ in range(4)]
        yield {"id": str(number), "text": " ".join(words), "label": label}


EVENTS = list(stream())
LABELS = [event["label"] for event in EVENTS]


@pytest.fixture
def replayed(tmp_path_factory):
    def replay(events, size=1000, model=None, **schedule):
        payloads = [json.dumps(event).encode() for event in events]
        settings = Settings(state=tmp_path_factory.mktemp("state"), model=model or {})
        with embedded_worker(settings) as (_, worker, _):
            replay = Replay(worker, Schedule(**schedule), list_errors=True)
            for at in range(0, len(payloads), size):
                part = payloads[at : at + size]
                replay.feed("s", range(at, at + len(part)), part)
        summary = replay.summary()
        wrong = summary.pop("wrong")
        assert len(wrong) == summary["errors"]
        return summary

    return replay


def as_they_come(events, delay, passes):
    """The stream in which the labels really are late, or missing."""
    for at, event in enumerate(events):
        yield {"id": event["id"], "text": event["text"]}
        if at >= delay and passes[at - delay]:
            yield {"id": events[at - delay]["id"], "label": events[at - delay]["label"]}


@pytest.mark.parametrize(("delay", "fraction"), [(0, 1), (7, 0.5)])
def test_the_figures_are_those_of_the_predictions_that_run_gives(tmp_path, delay, fraction):
    chance = random.Random(3)
    passes = [chance.random() < fraction for _ in EVENTS]
    events = as_they_come(EVENTS, delay, passes) if delay else EVENTS
    predictions = parsed(streamnb("run", "--state", tmp_path, stdin=lines(events)).stdout)
    flags = ["--label-delay", delay, "--label-fraction", fraction, "--seed", 3]
    summary = json.loads(streamnb("evaluate", "--json", *flags, stdin=lines(EVENTS)).stdout)

    expected = figures(LABELS, [prediction["probabilities"] for prediction in predictions])
    assert {name: summary[name] for name in expected} == expected
    assert summary["labels_given"] == sum(passes[: len(passes) - delay])
    for status, counted in summary["statuses"].items():
        assert counted["events"] == sum(p["status"] == status for p in predictions)


def test_neither_ids_nor_the_batch_size_change_the_result(replayed):
    without_ids = [{"text": event["text"], "label": event["label"]} for event in EVENTS]
    schedule = {"delay": 5, "fraction": 0.7}
    assert replayed(without_ids, size=3, **schedule) == replayed(EVENTS, **schedule)
    assert replayed(EVENTS, seed=1, **schedule) != replayed(EVENTS, **schedule)


@pytest.mark.parametrize(("delay", "majority", "repeat_last"), [(0, 2, 4), (1, 0, 2)])
def test_the_baselines_get_the_labels_when_the_model_does(replayed, delay, majority, repeat_last):
    summary = replayed([{"text": "x", "label": label} for label in "aabbbba"], delay=delay)
    # Without delay the majority guesses -aaaabb and the last label is -aabbbb.
    assert summary["baselines"] == {"majority": majority / 7, "repeat_last": repeat_last / 7}


def test_labels_that_come_apart_from_their_events_are_graded(replayed):
    late = replayed(list(as_they_come(EVENTS, 0, [True] * len(EVENTS))))
    assert late == replayed(EVENTS)
    early = replayed([{"id": "a", "label": "ham"}, {"id": "a", "text": "x"}, {"text": "y"}])
    assert (early["events"], early["not_graded"]["unlabelled"]) == (1, 1)


def test_an_event_that_comes_again_is_graded_once(replayed):
    summary = replayed(EVENTS + EVENTS[:10])
    assert (summary["events"], summary["not_graded"]["repeated"]) == (len(EVENTS), 10)


@pytest.mark.parametrize("delay", [0, 3])
def test_corrections_only_teaches_as_a_person_who_only_corrects(replayed, start, delay):
    worker, verdicts, given = start(), [], 0
    for at, event in enumerate(EVENTS):
        verdicts.append(worker.ask(id=event["id"], text=event["text"]))
        if (late := at - delay) >= 0:
            verdict = verdicts[late]
            if late < 30 or verdict["status"] == "warming_up" or verdict["label"] != LABELS[late]:
                worker.send({"id": verdict["id"], "label": LABELS[late]})
                given += 1
    summary = replayed(EVENTS, size=70, delay=delay, first=30, corrections_only=True)
    expected = figures(LABELS, [verdict["probabilities"] for verdict in verdicts])
    assert {name: summary[name] for name in expected} == expected
    assert summary["labels_given"] == given < len(EVENTS) / 2


def test_labels_in_batches_teach_as_a_nightly_job_does(replayed, start):
    worker, verdicts = start(), []
    for day in (EVENTS[at : at + 70] for at in range(0, len(EVENTS), 70)):
        verdicts += worker.send(*({"id": e["id"], "text": e["text"]} for e in day))
        worker.send(*({"id": e["id"], "label": e["label"]} for e in day))
    summary = replayed(EVENTS, size=33, batch=70)
    expected = figures(LABELS, [verdict["probabilities"] for verdict in verdicts])
    assert {name: summary[name] for name in expected} == expected
    assert summary["labels_given"] == 280  # the last day does not end
    assert "in a batch after every 70 events" in conditions(summary)


def test_a_batch_holds_the_labels_that_are_late_enough():
    schedule, batches = Schedule(delay=2, batch=3), []
    for number in range(9):
        schedule.hold(number)
        batches.append(schedule.step())
    assert batches == [[], [], [0], [], [], [1, 2, 3], [], [], [4, 5, 6]]


def test_repeated_rows_are_counted_and_the_accuracy_is_also_given_without_them(replayed):
    chance = random.Random(2)
    rows = [
        {"text": " ".join(f"w{chance.random()}" for _ in range(8)), "label": chance.choice("abc")}
        for _ in range(150)
    ]
    summary = replayed([row for row in rows for _ in range(2)])
    shown = {name: value for name, value, _ in headline(summary)}
    assert summary["repeats"]["events"] == 150
    assert float(shown["Without repeats"][:-1]) < 42 < 55 < float(shown["Accuracy"][:-1])
    assert "150 events only repeated" in conditions(summary)
    assert replayed(rows)["repeats"] == {"events": 0, "errors": 0}


@pytest.mark.parametrize("key", ["text", "features"])
def test_a_row_is_a_repeat_whatever_the_order_of_its_fields_and_its_nulls(replayed, key):
    rows = {"x": "1", "y": "2"}, {"y": "2", "x": "1"}, {"x": "1", "y": "2", "z": None}
    events = [{key: row, "label": "a"} for row in (*rows, {"x": "2", "y": "1"})]
    assert replayed(events)["repeats"]["events"] == 2


def test_a_printed_setting_works_under_the_model_table(replayed):
    table = thresholds(replayed(EVENTS))
    assert table.rows
    for *_, setting in table.rows:
        model = Settings(**tomllib.loads(f"[model]\nwarm_up = 5\n{setting}")).model
        assert model.costs or model.class_confidence


def test_a_class_of_a_few_events_gets_no_thresholds():
    sizes = {"large": 2000, "rare": 40, "tiny": 4}
    summary = {"events": 2044, "classes": {name: {"events": n} for name, n in sizes.items()}}
    assert rare_classes(summary) == ["rare"]


def test_errors_go_by_the_label_that_costs_decide(replayed):
    plain, costly = replayed(EVENTS), replayed(EVENTS, model={"costs": {"spam": 19}})
    [row] = [r for r in plain["thresholds"] if r["setting"] == "model.costs.spam = 19"]
    assert costly["classes"]["spam"]["recall"] == row["recall"] > plain["classes"]["spam"]["recall"]
    assert costly["errors"] == sum(its["errors"] for its in costly["statuses"].values())
    assert costly["errors"] > plain["errors"]
    assert costly["log_loss"] == plain["log_loss"]
