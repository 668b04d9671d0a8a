import numpy as np
import pytest
from river import metrics, utils

from tests.monitoring.watching import lessons


def test_the_rolling_figures_are_those_of_river(watch):
    worker, events = watch(monitoring={"window": 100}), list(lessons(300, "abc", noise=0.4))
    pairs = [(e["label"], p) for e, p in zip(events, worker.send(*events), strict=True)][1:]
    metric = worker.scrape()

    def rolling(kind, updates):
        window = utils.Rolling(kind, window_size=100)
        for truth, guess in updates:
            window.update(truth, guess)
        return pytest.approx(window.get())

    guesses = [(label, prediction["label"]) for label, prediction in pairs]
    probabilities = [(label, prediction["probabilities"]) for label, prediction in pairs]
    assert metric("rolling_labels") == 100
    assert metric("rolling_accuracy") == rolling(metrics.Accuracy, guesses)
    assert metric("rolling_log_loss") == rolling(metrics.CrossEntropy, probabilities)
    for label in "abc":
        is_it = [(truth == label, guess == label) for truth, guess in guesses]
        assert metric("rolling_precision", class_=label) == rolling(metrics.Precision, is_it)
        assert metric("rolling_recall", class_=label) == rolling(metrics.Recall, is_it)
    right = np.array([label == p["label"] for label, p in pairs[-100:]])
    sure = np.array([max(p["probabilities"].values()) for _, p in pairs[-100:]])
    bins = [(sure >= n / 10) & (sure < (n + 1) / 10) for n in range(10)]
    gaps = [b.mean() * abs(right[b].mean() - sure[b].mean()) for b in bins if b.any()]
    assert metric("rolling_calibration_error") == pytest.approx(sum(gaps))


def test_a_late_label_grades_the_prediction_that_was_published_and_only_once(watch):
    worker = watch(monitoring={"window": 1})
    worker.send(*lessons(30))
    published = worker.ask(id="x", text="worda")
    worker.send(*({"text": "worda", "label": "b"} for _ in range(100)))
    assert (published["label"], worker.ask(text="worda")["label"]) == ("a", "b")
    worker.send({"id": "x", "label": "b"})
    again = [{"id": "x", "label": "a"}, {"id": "x", "forget": True}, {"id": "x", "label": "b"}]
    worker.send(*again, {"id": "x", "text": "worda", "label": "b"})
    metric = worker.scrape()
    assert metric("rolling_accuracy") == 0
    assert metric("rolling_log_loss") == pytest.approx(-np.log(published["probabilities"]["b"]))


def test_a_first_lesson_has_no_grade_and_a_new_class_is_an_error_without_a_loss(watch):
    worker = watch()
    worker.send({"text": "x", "label": "a"})
    assert (worker.scrape()("rolling_labels"), worker.scrape()("rolling_accuracy")) == (0, None)
    known, _ = worker.send({"text": "x", "label": "a"}, {"text": "y", "label": "b"})
    metric = worker.scrape()
    assert metric("rolling_accuracy") == 0.5
    assert metric("rolling_log_loss") == pytest.approx(-np.log(known["probabilities"]["a"]))


def test_a_label_that_is_taken_back_or_corrected_leaves_the_figures(watch):
    def figures():
        rolling = worker.live()["model"]["rolling"]
        return rolling["classes"], rolling["count"], rolling["accuracy"]

    worker = watch(monitoring={"window": 10})
    worker.send(*lessons(50), {"id": "x", "text": "worda"})
    worker.send({"id": "x", "label": "typo", "source": "ann"})
    assert figures() == (["a", "b", "typo"], 10, 0.9)
    worker.send({"id": "x", "retract": True, "source": "ann"})
    assert figures() == (["a", "b"], 9, 1)
    worker.send({"id": "x", "label": "a"}, {"id": "x", "label": "b", "source": "bob"})
    assert figures() == (["a", "b"], 10, 0.9)
    worker.command("undo", source="bob")
    assert figures() == (["a", "b"], 10, 1)


def test_costs_decide_the_class_that_is_graded(watch):
    worker = watch(model={"costs": {"b": 1e30}})
    worker.send(*lessons(100))
    assert worker.scrape()("rolling_recall", class_="a") < 0.1
