"""The threshold, on made-up verdicts whose chance of being right is known."""

import random

import pytest
from msgspec import msgpack
from scipy.stats import binomtest

from streamnb.core.audits import AUDITS, Asked, Audits, is_marked

TARGET, SHARE = 0.95, 0.1


class Desk:
    """Labels what is unsure or marked for audit."""

    def __init__(self):
        self.audits, self.chance, self.number = Audits(), random.Random(1), 0

    def work(self, count, right=lambda certainty: certainty, source="ann"):
        """Returns whether each sure verdict was right."""
        sure = []
        for _ in range(count):
            self.number += 1
            id, certainty = str(self.number), 1 - self.chance.random() ** 3 / 2
            label = "a" if self.chance.random() < right(certainty) else "b"
            threshold = self.audits.threshold(TARGET)
            is_sure = threshold is not None and certainty >= threshold
            sure += [label == "a"] * is_sure
            if not is_sure or is_marked(id, SHARE):
                asked = Asked(id, self.number, "a", certainty, SHARE * is_sure)
                self.audits.add(asked, label, source)
        return sure

    def described(self):
        return self.audits.describe(TARGET, SHARE)


def labelled(count, version=None):
    chance = random.Random(2)
    for number in range(count):
        certainty = 1 - chance.random() ** 3 / 2
        label = "a" if chance.random() < certainty else "b"
        yield Asked(str(number), version or number, "a", certainty, 0), label, "ann"


def filled(labels):
    audits = Audits()
    for label in labels:
        audits.add(*label)
    return audits


@pytest.mark.parametrize(
    ("right", "least_share"),
    [(lambda p: p, 0.6), (lambda p: p**4, 0.3), (lambda p: p**0.25, 0.9)],
    ids=["calibrated", "too sure", "too modest"],
)
def test_the_target_is_kept_whatever_the_probabilities_claim(right, least_share):
    sure = Desk().work(6000, right)
    assert sum(sure) / len(sure) > TARGET - 0.01
    assert len(sure) > least_share * 6000


def test_nothing_is_sure_before_there_are_labels_or_where_no_threshold_would_do():
    desk = Desk()
    assert desk.work(30) == []
    assert "Too few" in desk.described()["reason"]
    assert len(desk.work(2000, lambda p: 0.8)) < 40
    assert not desk.described()["kept"]
    assert "even the surest" in desk.described()["reason"]


def test_a_rise_of_the_errors_is_noticed_and_so_is_its_end():
    desk = Desk()
    desk.work(4000)
    desk.work(300, lambda p: 0.6 * p)
    assert desk.work(300, lambda p: 0.6 * p) == []
    assert "since errors rose" in desk.described()["reason"]
    desk.work(3000)
    assert desk.described()["kept"]


def test_a_class_whose_verdicts_go_wrong_is_held_back_alone_until_they_are_right_again():
    audits = filled(labelled(1500))
    for number in range(4):
        audits.add(Asked(f"wrong{number}", 1500 + number, "c", 0.92, 0), "b", "ann")
    assert audits.threshold(TARGET, "a") < 0.9
    assert audits.threshold(TARGET, "c") > 0.99
    for number in range(40):
        audits.add(Asked(f"right{number}", 1600 + number, "c", 0.92, 0), "c", "ann")
    assert audits.threshold(TARGET, "c") == audits.threshold(TARGET)


def test_the_order_within_a_batch_of_labels_changes_nothing():
    night = list(labelled(600, version=1))
    errors_last = sorted(night, key=lambda each: each[1])
    assert filled(errors_last).threshold(TARGET) == filled(night).threshold(TARGET) is not None


def test_labels_that_are_taken_back_or_ignored_leave_no_trace():
    good = list(labelled(600))
    bad = [(Asked(f"x{n}", 600 + n, "a", 0.999, SHARE), "b", "bob") for n in range(30)]
    undone, ignoring = filled(good + bad), filled(good + bad)
    assert undone.threshold(TARGET) is None
    for asked, _, _ in bad:
        undone.relabel(asked.id, None, "bob")
    ignoring.ignore(["bob"])
    expected = filled(good).describe(TARGET, SHARE)
    assert undone.describe(TARGET, SHARE) == ignoring.describe(TARGET, SHARE) == expected


def test_merged_classes_no_longer_disagree_and_a_retired_one_leaves():
    audits = filled((Asked(c, 1, "a", 0.9, SHARE), c, "ann") for c in "abc")
    audits.rename("a", "b")
    assert audits.describe(None, SHARE)["audited"]["precision"] == 2 / 3
    audits.rename("c", None)
    assert audits.describe(None, SHARE)["audited"]["precision"] == 1


def test_the_interval_is_wilsons_over_the_latest_audits():
    labels = [(Asked(str(n), n, "a", 0.9, SHARE), "ab"[n % 20 == 0], "ann") for n in range(6000)]
    audits = filled(labels)
    expected = binomtest(475, AUDITS).proportion_ci(method="wilson")
    assert audits.describe(None, SHARE)["audited"] == pytest.approx(
        {"labels": AUDITS, "precision": 0.95, "low": expected.low, "high": expected.high}, abs=1e-4
    )
    assert len(msgpack.encode(audits)) < 130_000


def test_a_stored_copy_goes_on_alike_however_often_either_is_asked():
    labels = list(labelled(900))
    asked_often = Audits()
    for label in labels[:455]:
        asked_often.add(*label)
        asked_often.threshold(TARGET)
    stored = msgpack.decode(msgpack.encode(asked_often), type=Audits)
    for label in labels[455:]:
        assert stored.threshold(TARGET) == asked_often.threshold(TARGET)
        stored.add(*label)
        asked_often.add(*label)


def test_the_share_that_is_marked_is_the_one_asked_for():
    assert sum(is_marked(str(n), 0.05) for n in range(20_000)) == pytest.approx(1000, rel=0.1)
    assert not any(is_marked(str(n), 0) for n in range(100))
    assert all(is_marked(str(n), 1) for n in range(100))
