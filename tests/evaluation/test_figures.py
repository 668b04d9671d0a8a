import math
import tomllib

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from streamnb.config.settings import Settings
from streamnb.evaluation.figures import figures


def sample(classes, seed, votes=None):
    """Labels drawn from overconfident probabilities. `votes` makes many of those equal."""
    random = np.random.default_rng(seed)
    honest = random.dirichlet([0.6] * len(classes), 1500)
    labels = [str(random.choice(classes, p=row)) for row in honest]
    said = honest**2 if votes is None else random.multinomial(votes, honest) + 0.1
    said /= said.sum(axis=1, keepdims=True)
    return labels, said, figures(labels, [dict(zip(classes, row, strict=True)) for row in said])


@pytest.mark.parametrize("count", [2, 3, 40])
def test_figures_agree_with_scikit_learn(count):
    classes = [f"c{number:02}" for number in range(count)]
    labels, said, ours = sample(classes, seed=count)
    guesses = [classes[at] for at in said.argmax(axis=1)]
    precision, recall, _, support = metrics.precision_recall_fscore_support(labels, guesses)
    matrix = [[ours["confusion"][true].get(guess, 0) for guess in classes] for true in classes]

    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(labels, guesses))
    assert ours["errors"] == metrics.zero_one_loss(labels, guesses, normalize=False)
    assert ours["log_loss"] == pytest.approx(metrics.log_loss(labels, said))
    assert matrix == metrics.confusion_matrix(labels, guesses).tolist()
    for name, expected in {"precision": precision, "recall": recall, "events": support}.items():
        assert [ours["classes"][c][name] for c in classes] == pytest.approx(expected)
    assert (ours["one_minus_roca_percent"] is None) == (count > 2)

    right, confidence = np.equal(labels, guesses), said.max(axis=1)
    accuracies, confidences = calibration_curve(right, confidence, n_bins=10)
    sizes = np.histogram(confidence, bins=10, range=(0, 1))[0]
    expected = np.average(abs(accuracies - confidences), weights=sizes[sizes > 0])
    assert ours["calibration_error"] == pytest.approx(expected)


@pytest.mark.parametrize("votes", [None, 3], ids=["distinct scores", "ties"])
@pytest.mark.parametrize("seed", range(4))
def test_roc_area_agrees_with_scikit_learn(seed, votes):
    labels, said, ours = sample(["ham", "spam"], seed, votes)
    area = metrics.roc_auc_score(labels, said[:, 1])
    assert ours["one_minus_roca_percent"] == pytest.approx(100 * (1 - area))


def test_a_class_not_yet_learned_is_an_error_but_has_no_log_loss():
    ours = figures(["a", "b", "b", "a"], [{}, {"a": 1}, {"a": 0.2, "b": 0.8}, {"a": 0.6, "b": 0.4}])
    assert (ours["errors"], ours["new_class_events"]) == (2, 2)
    assert ours["log_loss"] == pytest.approx(-(math.log(0.8) + math.log(0.6)) / 2)
    assert ours["calibration_error"] == pytest.approx((1 + 0.2 + 0.4) / 3)
    assert ours["one_minus_roca_percent"] == 50  # b scores 0 and 0.8, a scores 0.5 and 0.4
    assert ours["confusion"] == {"a": {"a": 1}, "b": {"a": 1, "b": 1}}
    assert ours["classes"]["a"] == {"events": 2, "precision": 0.5, "recall": 0.5}


def test_the_class_that_is_still_to_come_has_the_probability_that_is_left():
    ours = figures("aba", [{"a": 0.9}, {"a": 0.6}, {"a": 0.8, "b": 0.2}])
    assert ours["one_minus_roca_percent"] == 0


def test_a_certain_mistake_has_a_finite_loss_and_a_perfect_ranking_scores_zero():
    assert figures(["a"], [{"a": 0.0, "b": 1.0}])["log_loss"] == pytest.approx(15 * math.log(10))
    assert figures("ab", [{"a": 1, "b": 0}, {"a": 0, "b": 1}])["one_minus_roca_percent"] == 0


def test_what_the_data_leaves_undefined_is_none():
    ours = figures(["a"], [{}])
    assert ours["log_loss"] is ours["calibration_error"] is ours["one_minus_roca_percent"] is None
    assert ours["classes"] == {"a": {"events": 1, "precision": None, "recall": 0}}


@pytest.mark.parametrize("classes", [["a", "b c"], ["a", "b c", "d"]])
def test_each_threshold_is_what_its_setting_gives(classes):
    labels, said, ours = sample(classes, seed=5)
    assert {row["class"] for row in ours["thresholds"]} == set(classes)
    assert min(row["threshold"] for row in ours["thresholds"]) == (0.001, 0.5)[len(classes) > 2]
    for row in ours["thresholds"]:
        at, truth = classes.index(name := row["class"]), np.equal(labels, name)
        model = Settings(**tomllib.loads(row["setting"])).model
        taken = (said * [model.costs.get(c, 1) for c in classes]).argmax(axis=1) == at
        taken &= said[:, at] >= model.class_confidence.get(name, 0)
        assert (taken == (said[:, at] >= row["threshold"])).all()
        assert row["precision"] == pytest.approx(metrics.precision_score(truth, taken))
        assert row["recall"] == pytest.approx(metrics.recall_score(truth, taken))
        assert row["coverage"] == pytest.approx(taken.mean())


@pytest.mark.parametrize(
    ("labels", "is_sorted"),
    [
        ("a" * 20 + "b" * 20, True),
        ("a" * 5000 + "b" * 30, True),
        (("a" * 300 + "b" * 100) * 2, True),
        (("a" * 99 + "b") * 20 + "b" * 2000, True),
        (("a" * 140 + "b") * 30, False),
        (("a" * 3000 + "b" * 25) * 5, False),
        ("a" * 2000 + "b" + "a" * 2000, False),
        ("aab" * 50, False),
        ("a" * 50, False),
    ],
    ids=lambda value: str(value)[-6:],
)
def test_input_counts_as_sorted_when_it_is_and_not_when_a_class_is_rare(labels, is_sorted):
    assert figures(labels, [{}] * len(labels))["sorted"] is is_sorted
