import re
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client import CollectorRegistry

from streamnb.monitoring.durations import Durations, quantile
from streamnb.monitoring.live import live
from tests.monitoring.watching import lessons
from tests.support import ROOT, program


def test_inputs_are_counted_by_kind_and_by_what_they_did(watch):
    worker = watch(limits={"classes": 2, "waiting_labels": 1})
    answers = worker.send(
        *lessons(30),
        {"id": "late", "text": "worda"},
        {"id": "late", "label": "a"},
        {"id": "late", "label": "b"},
        {"id": "late", "label": "b"},
        {"id": "late", "forget": True},
        {"id": "nobody", "label": "a"},
        {"id": "nobody else", "label": "a"},
        {"id": "third class", "text": "x", "label": "c"},
        b"not JSON",
        {"txet": "x"},
    )
    metric = worker.scrape()
    assert metric("events_total") == len(answers)
    kinds = {"labelled": 31, "unlabelled": 1, "label": 5, "forget": 1, "unreadable": 2}
    assert metric.by("kind", "events_total") == kinds
    assert metric("events_total", kind="labelled", outcome="rejected") == 1
    assert metric.by("reason", "dead_letters_total") == {"not_json": 1, "invalid": 1, "limit": 1}
    outcomes = {"learned": 31, "corrected": 1, "repeated": 1, "forgotten": 1, "waiting": 2}
    assert metric.by("outcome", "lessons_total") == outcomes
    assert (metric("waiting_labels"), metric("unmatched_labels_total")) == (1, 1)
    assert metric("label_delay_seconds_count") == 1
    predicted = Counter((a["label"] or "", a["status"]) for a in answers if isinstance(a, dict))
    assert metric("predictions_total") == 31
    for (label, status), count in predicted.items():
        assert metric("predictions_total", class_=label, status=status) == count


def test_the_figures_of_a_model_are_those_of_inspect_also_after_a_restart(watch):
    worker = watch()
    worker.send(*lessons(40, "aab", model="team"))
    assert worker.scrape()("snapshot_timestamp_seconds") == 0
    worker.worker.replica.snapshot()
    worker.worker.tick()
    assert worker.scrape()("snapshot_timestamp_seconds") > 0
    worker.restart()
    metric, model = watch(worker).scrape(), worker.model("team")
    assert metric.by("model", "model_version") == {"team": 40}
    assert metric.by("class", "model_prior") == pytest.approx(model["priors"])
    assert metric("model_size_bytes") == model["bytes"]
    assert metric("log_position") == worker.inspect()["log_position"]


def test_series_stop_growing_at_the_limits_and_nothing_goes_uncounted(watch):
    worker = watch(monitoring={"models": 3, "classes": 4}, models={"chosen": {}})
    worker.send(*({"model": f"never taught {n}", "text": "x"} for n in range(50)))
    for model in [*(f"m{n}" for n in range(30)), "(other)", "chosen"]:
        worker.send(*lessons(60, [*map(str, range(20)), "(other)"], model=model))
    metric = worker.scrape()
    assert len({sample.labels.get("model") for sample in metric.samples} - {None}) == 5
    assert metric.by("model", "lessons_total") == {
        "m0": 60,
        "m1": 60,
        "chosen": 60,
        "(other)": 29 * 60,
    }
    for model in "m0", "m1", "chosen", "(other)":
        own = {s.labels.get("class") for s in metric.samples if s.labels.get("model") == model}
        assert len(own - {None, "", "(other)"}) <= 4
    series = [(sample.name, *sample.labels.items()) for sample in metric.samples]
    assert len(set(series)) == len(series)
    assert metric("predictions_total") == 50 + 32 * 60
    assert metric("model_prior", model="m0") == pytest.approx(1)
    assert metric("models") == 32


def test_a_removed_model_makes_room_for_another(watch):
    worker = watch(monitoring={"models": 2})
    worker.send(*lessons(5, model="first"))
    worker.send(*lessons(5, model="second"), {"model": "first", "text": "?"})
    assert worker.scrape().by("model", "model_version") == {"first": 5}
    worker.command("remove", names=["first"])
    worker.worker.tick()
    assert worker.scrape().by("model", "model_version") == {"second": 5}
    assert worker.live()["unsure"] == []


def test_scrapes_beside_a_busy_worker_never_fail_and_never_touch_a_model(watch, monkeypatch):
    worker, touchers = watch(monitoring={"window": 50}), set()

    def touch(model, name):
        touchers.add(threading.get_ident())
        return object.__getattribute__(model, name)

    worker.send(*lessons(1))
    monkeypatch.setattr(type(worker.worker.fold.models["default"].model), "__getattribute__", touch)

    def read():
        return [(worker.scrape()("events_total"), live(worker.monitor, "m1"))[0] for _ in range(15)]

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(1) as thread:
            reading, n = thread.submit(read), 0
            while not reading.done():
                n += 1
                events = lessons(8, [str(n % 30), "a"], prefix=f"{n}-", model=f"m{n % 5}")
                worker.send(*events, {"text": "?"})
    finally:
        sys.setswitchinterval(usual)
    totals = reading.result()
    assert totals == sorted(totals)
    assert totals[0] < totals[-1]
    assert touchers == {threading.get_ident()}


def test_a_challenger_is_compared_as_inspect_compares_it(watch):
    worker = watch()
    worker.send(*lessons(50))
    assert worker.scrape()("challenger_labels") is None
    worker.command("challenge", model="default", settings={"window": 1})
    worker.send(*lessons(100, prefix="later"))
    metric, compared = worker.scrape(), worker.model()["challenger"]["comparison"]
    assert metric("challenger_labels") == 100
    assert metric.by("of", "challenger_errors") == {"challenger": compared["challenger_errors"]}
    assert metric("challenger_accuracy_gain") == compared["difference"] < 0
    assert metric("challenger_p_value") < 0.05


NAMES = {
    'say "hi"\n': 'say "hi"\n',
    "back\\slash": "back\\slash",
    "스팸": "스팸",
    "\x1b[2J\r\x9b": r"\x1b[2J\x0d\xc2\x9b",
    "\x07": r"\x07",
    r"\x07": r"\x5cx07",
}


@pytest.fixture
def full_scrape(watch):
    worker, model = watch(model={"precision": 0.8, "audit": 1}), "a\nb\x1b"
    for prefix in "xy":
        events = lessons(120, list(NAMES), prefix=prefix, model=model, features={"\x08": 1})
        worker.send(*events)
        worker.command("challenge", model=model, settings={})
    worker.worker.tick()
    worker.monitor.health.skipped["in\tput", "filtered"] += 1
    worker.monitor.health.checkpoint_time = 0
    return worker.scrape()


def test_promtool_finds_nothing_to_say_whatever_the_names(full_scrape):
    command = [program("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=full_scrape.text.encode(), capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert set(full_scrape.by("class", "model_prior")) == set(NAMES.values())
    assert full_scrape.text.replace("\n", "").isprintable()


def test_the_manual_lists_exactly_the_metrics(full_scrape):
    served = set(re.findall(r"^# TYPE streamnb_(?!process_)(\w+)", full_scrape.text, re.M))
    table = (ROOT / "docs/monitoring.md").read_text().partition("## Metrics")[2].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.M)
    assert {name for cell in cells for name in re.findall(r"`(\w+)`", cell)} == served


def test_quantiles_are_of_all_listeners_and_are_interpolated():
    durations = Durations(CollectorRegistry())
    assert quantile(durations.latencies(), 0.5) is None
    for listener, seconds in ("kafka", -5), ("http", 0.6), ("spamd", 1), ("kafka", 500):
        durations.add_latency(listener, seconds)
    quantiles = [quantile(durations.latencies(), share) for share in (0.25, 0.5, 0.99)]
    assert quantiles == [0.0005, 0.75, 60]
