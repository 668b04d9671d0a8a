"""Inputs on which other naive Bayes code goes wrong."""

import math

import pytest

from streamnb.events import DeadLetter

BOTH = pytest.mark.parametrize("kind", ["classic", "adaptive"])


def xs(label, *values):
    return [{"features": {"x": value}, "label": label} for value in values]


def texts(label, *values):
    return [{"text": value, "label": label} for value in values]


def asked(worker, lessons, **event):
    *earlier, prediction = worker.send(*lessons, event)
    for own in [*earlier[1:], prediction]:
        assert all(map(math.isfinite, own["probabilities"].values()))
        total, is_alone = sum(own["probabilities"].values()), len(own["probabilities"]) == 1
        assert 0.5 < total <= 1 if is_alone else total == pytest.approx(1)
    return prediction


@BOTH
@pytest.mark.parametrize(
    ("lessons", "event", "label"),
    [
        (xs("a", 1, 1) + xs("b", 4, 6), {"features": {"x": 1}}, "a"),
        (xs("a", -1, 0, 1) + xs("b", 99, 100, 101), {"features": {"x": 90}}, "b"),
        (xs("b", 99, 100, 101) + xs("a", -1, 0, 1), {"features": {"x": 90}}, "b"),
        (xs("a", 1, 2) + xs("b", 5), {"features": {"x": 1.5}}, "a"),
        (xs("a", -1e50, -1e49) + xs("b", 1e50, 1e49), {"features": {"x": -1e50}}, "a"),
        (texts("a", ""), {"text": "hello"}, "a"),
        (texts("a", "u") + texts("b", "v") + texts("c", "w x"), {"text": "w x"}, "c"),
    ],
)
def test_the_obvious_class_wins(start, kind, lessons, event, label):
    assert asked(start(model={"kind": kind}), lessons, **event)["label"] == label


@BOTH
@pytest.mark.parametrize(
    ("lessons", "event", "priors"),
    [
        (xs("a", 1) + xs("b", 1), {"features": {"x": 1}}, [1 / 2, 1 / 2]),
        (xs("a", 1, 1) + xs("b", 1), {"features": {"x": 1e50}}, [2 / 3, 1 / 3]),
        (xs("a", "red", "red") + xs("b", "blue"), {"features": {"x": "green"}}, [2 / 3, 1 / 3]),
        (texts("a", "u " * 100) + texts("b", "v"), {"text": "z z z z z"}, [1 / 2, 1 / 2]),
        (texts("a", *["u"] * 100) + texts("b", "v"), {"text": "z z z z z"}, [100 / 101, 1 / 101]),
        (xs("a", 1, 2) + xs("b", 5), {"features": {"x": None, "y": 3}}, [2 / 3, 1 / 3]),
    ],
)
def test_without_evidence_classic_gives_the_priors(start, kind, lessons, event, priors):
    prediction = asked(start(model={"kind": kind}), lessons, **event)
    if kind == "classic":
        assert list(prediction["probabilities"].values()) == pytest.approx(priors)


@pytest.mark.parametrize("counts", ["multinomial", "bernoulli", "complement"])
def test_evidence_against_every_class_cancels_without_smoothing(start, counts):
    worker = start(model={"kind": "classic", "alpha": 0, "counts": counts})
    prediction = asked(worker, texts("a", "u") + texts("b", "v"), text="u v")
    assert prediction["probabilities"] == pytest.approx({"a": 0.5, "b": 0.5})


@BOTH
@pytest.mark.parametrize("value", [math.nan, math.inf, 1e200])
def test_an_impossible_number_changes_no_count(start, kind, value):
    worker = start(model={"kind": kind})
    worker.send(*xs("a", 1, 2))
    before = worker.model()
    [letter] = worker.send(*xs("a", value))
    assert isinstance(letter, DeadLetter) and "'x'" in letter.reason
    assert worker.model() == before
