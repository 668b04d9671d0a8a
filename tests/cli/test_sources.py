"""What `sources`, `inspect`, `run` and `evaluate` print about sources and precision."""

import json

from tests.core.test_precision import tickets
from tests.support import lines, parsed, streamnb

TARGET = {"model__precision": 0.95, "model__audit": 0.2}


def test_a_careless_source_and_an_echo_are_named_by_run_and_by_sources(tmp_path):
    state, router = ("--state", tmp_path), "rou\x1bter"
    good = [event | {"source": "ab"[number % 2]} for number, event in enumerate(tickets(600))]
    bad = [event | {"label": "a", "source": "eve"} for event in tickets(60, "e", "bc")]
    bare = [event | {"label": None} for event in tickets(400, "x")]
    taught = streamnb("run", *state, stdin=lines(good + bad + bare))
    assert "the source 'eve' disagrees" in taught.stderr
    verdicts = parsed(taught.stdout)[-400:]
    echoes = ({"id": p["id"], "label": p["label"], "source": router} for p in verdicts)
    assert "agrees with the verdicts" in streamnb("run", *state, stdin=lines(echoes)).stderr

    listed = json.loads(streamnb("sources", "--json", *state).stdout)["models"]["default"]
    found = {name: source["finding"] for name, source in listed.items()}
    assert found == {"a": None, "b": None, "eve": "careless", router: "echo"}
    assert listed["eve"]["trust"] < 0.5 < listed["a"]["trust"]
    shown = streamnb("sources", *state).stdout
    assert [line.split()[:2] for line in shown.splitlines()[3:5]] == [
        ["eve", "60"],
        [r"rou\x1bter", "400"],
    ]
    assert "undo --source" in shown


def test_inspect_says_why_a_target_is_not_kept_without_being_given_the_settings(tmp_path):
    state, events = ("--state", tmp_path), list(tickets(800))
    assert "cannot keep" in streamnb("run", *state, stdin=lines(events[:40]), **TARGET).stderr
    assert "Too few verdicts have been labelled" in streamnb("inspect", *state).stdout
    streamnb("run", *state, stdin=lines(events[40:]), **TARGET)
    shown = streamnb("inspect", *state).stdout
    assert "To keep a precision of 0.95" in shown
    assert "95% interval" in shown


def test_evaluate_replays_a_review_where_a_target_is_set():
    flags, events = ("--json", "--label-batch", 50), lines(tickets(1000))
    summary = json.loads(streamnb("evaluate", *flags, stdin=events, **TARGET).stdout)
    assert summary["precision"] > summary["precision_target"] - 0.02
    assert summary["audits"]["events"] > 20
    assert summary["needed_nobody"] == (1000 - summary["labels_given"]) / 1000 > 0.1
