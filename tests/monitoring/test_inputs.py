import random

import pytest

from streamnb.monitoring.inputs import Inputs
from tests.monitoring.watching import payments
from tests.support import lines, streamnb


def changed(change, count=300):
    return [{"features": change(e["features"])} for e in payments(count, "later")]


@pytest.fixture
def taught(watch):
    worker = watch()
    worker.send(*payments(1000))
    return worker


@pytest.mark.parametrize("batch", [1, 60, 2000])
def test_a_steady_stream_raises_no_alarm_though_fields_are_often_absent(watch, batch):
    worker = watch()
    inputs = Inputs(worker.worker.fold, worker.settings)
    worker.worker.observers.append(inputs.observe)
    events = [*payments(300), *changed(dict, 300 if batch == 1 else 3000)]
    for at in range(0, len(events), batch):
        worker.worker.process([worker.batch(*events[at : at + batch])])
    worker.worker.tick()
    metric = worker.scrape()
    assert metric("input_faults_total") == 0
    assert all(
        metric("input_drift", field=name) < 0.1 for name in ("amount", "shop", "card", "coupon")
    )
    assert not worker.live()["model"]["input"]["is_broken"]
    assert inputs.summary(pending=3000) == []


@pytest.mark.parametrize(
    ("change", "faults"),
    [
        (
            lambda f: {f"payment.{k}": f[k] for k in ("amount", "shop")} | {"card": f["card"]},
            {"missing": 600, "unknown": 600},
        ),
        (lambda f: f | {"amount": None}, {"missing": 300}),
        (lambda f: f | {"amount": str(f["amount"])}, {"wrong_type": 300}),
    ],
)
def test_renamed_null_and_retyped_fields_are_counted_also_after_a_restart(
    watch, taught, change, faults
):
    taught.restart(snapshot=True)
    watch(taught).send(*changed(lambda f: change(f) | {"coupon": f.get("coupon")}))
    metric = taught.scrape()
    assert metric.by("fault", "input_faults_total") == faults
    assert metric("input_events_total") == 300
    assert metric("input_drift", field="amount") > 0.9 > 0.1 > metric("input_drift", field="card")
    assert taught.live()["model"]["input"]["is_broken"]


@pytest.mark.parametrize("batch", [1, 1000])
@pytest.mark.parametrize("broken", [{"amount": None}, {"amount": "9"}, {"tip": 1}])
def test_the_input_counts_as_broken_until_fifty_events_are_sound(taught, broken, batch):
    def is_broken(events):
        for at in range(0, len(events), batch):
            taught.worker.process([taught.batch(*events[at : at + batch])])
        input = taught.live()["model"]["input"]
        assert input["is_broken"] == any(fault["recent"] for fault in input["faults"])
        return input["is_broken"]

    assert is_broken([*changed(lambda f: f | broken, 100), *changed(dict, 10)])
    assert not is_broken(changed(dict, 40))
    assert not is_broken(changed(lambda f: f | broken, 1))


def test_drift_alone_is_no_broken_input(taught):
    taught.send(*changed(lambda f: f | {"amount": 100 * f["amount"]}))
    input = taught.live()["model"]["input"]
    assert (input["drift"][0][0], input["is_broken"]) == ("amount", False)
    assert input["drift"][0][1] > input["drifted"]


def test_an_optional_field_is_missing_when_it_stops_coming(taught):
    taught.send(*changed(lambda f: f | {"coupon": None}))
    assert taught.scrape()("input_faults_total", fault="missing") == pytest.approx(150, abs=25)


def test_the_scores_collapse_when_every_value_is_null(taught):
    before = taught.scrape()("score_spread")
    taught.send(*changed(dict.fromkeys))
    assert taught.scrape()("score_spread") < before / 100


def test_only_the_field_that_changed_drifts_whatever_its_kind(watch):
    chance, words = random.Random(1), [f"word{n}" for n in range(300)]

    def event(odd=None, **extra):
        def pick(field, count, among=300):
            return [w + "x" * (odd == field) for w in chance.choices(words[:among], k=count)]

        features = {
            "number": chance.gauss(odd == "number", 1),
            "category": pick("category", 1, 40)[0],
            "tags": pick("tags", 3, 20),
            "vector": [chance.gauss(2 * (odd == "vector"), 1) for _ in range(4)],
        }
        return {"features": features, "text": " ".join(pick("text", 12)), **extra}

    worker = watch()
    worker.send(*(event(label=chance.choice("ab")) for _ in range(500)))
    for odd in "number", "category", "tags", "vector", "text":
        worker.send(*(event(odd) for _ in range(250)))
        drift = worker.scrape().by("field", "input_drift")
        assert drift.pop(odd) > 0.25 > 0.1 > max(drift.values(), default=0)
    assert worker.scrape()("input_faults_total") == 0


def test_series_and_names_stay_bounded_whatever_fields_come(watch):
    worker = watch(monitoring={"fields": 2})
    worker.send(*payments(200))
    worker.send(*({"features": {f"key{n}": 1}} for n in range(1000)))
    metric = worker.scrape()
    assert len(metric.by("field", "input_drift")) == 3
    assert metric("input_faults_total", fault="unknown") == 1000
    assert len(worker.monitor.models["default"].inputs.faults) <= 200


def test_the_input_of_a_layer_counts_as_its_parents(watch):
    worker = watch(models={"user:*": {"parent": "default"}})
    worker.send(*payments(200))
    worker.send(*(e | {"model": "user:a"} for e in changed(lambda f: f | {"tip": 1}, 5)))
    assert worker.scrape().by("model", "input_faults_total") == {"default": 5}


def test_run_names_the_fields_and_a_class_that_looks_like_another(tmp_path):
    def broken(f):
        return {
            "amount": 100 * f["amount"],
            "store": f["shop"],
            "card": 5,
            "coupon": f.get("coupon"),
        }

    slip = next(payments(1, "slip")) | {"label": "Fraud"}
    said = streamnb("run", "--state", tmp_path, stdin=lines([*payments(500), slip])).stderr
    assert "'Fraud' and 'fraud'" in said
    assert "fields that" not in said
    said = streamnb("run", "--state", tmp_path, stdin=lines(changed(broken))).stderr
    for words in (
        "were missing: 'shop' (300 events)",
        "were unknown to the model: 'store' (300 events)",
        "were of another type: 'card' (300 events)",
        "have drifted from the lessons (0 to 1): 'amount'",
    ):
        assert words in said


@pytest.mark.parametrize(("labelled", "window"), [(900, 1000), (600, 1000), (600, 10)])
def test_run_names_drift_only_while_events_lack_their_labels(tmp_path, labelled, window):
    events = []
    for number, event in enumerate(payments(900)):
        features, label = event["features"], event.pop("label")
        features["amount"] *= 100 if number >= 600 else 1
        events.append(event)
        if number < labelled:
            events.append({"id": event["id"], "label": label})
    settings = {"limits__pending_events": window, "worker__batch_size": 100}
    said = streamnb("run", "--state", tmp_path, stdin=lines(events), **settings).stderr
    assert ("have drifted from the lessons (0 to 1): 'amount'" in said) == (labelled < 900)


@pytest.mark.parametrize("share", [1, 0.5])
def test_mail_without_hidden_text_is_no_broken_input(watch, share):
    def mail(number, hides):
        hidden = "<p hidden>filler words</p>" * hides
        return f"From: a@example.org\nContent-Type: text/html\n\n<p>letter {number}</p>{hidden}"

    worker = watch()
    worker.send(*({"mail": mail(n, n < 400 * share), "label": "ab"[n % 2]} for n in range(400)))
    worker.send(*({"mail": mail(n, False)} for n in range(400, 800)))
    assert worker.scrape()("input_faults_total") == 0
    assert not worker.live()["model"]["input"]["is_broken"]
