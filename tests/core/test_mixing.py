"""Lessons that come sorted by class are learned again in a mixed order, by themselves."""

import math
import random

import numpy as np
import pytest

from streamnb.core import teaching
from streamnb.core.mixing import CREDIT, Mixing, mixed_order
from tests.streams import lessons, unlabelled

ARCHIVE, LATER = lessons(500, classes=("ham", "ham", "ham", "spam")), lessons(300, 500)
SORTED = sorted(ARCHIVE, key=lambda event: event["label"])


def mixes(labels):
    mixing, done, found = Mixing(), 0, []
    while taken := mixing.take(labels[done:]):
        found.append(done := done + taken)
    return found


def loss(worker):
    answers = worker.send(*unlabelled(LATER))
    pairs = zip(answers, LATER, strict=True)
    return -sum(math.log(answer["probabilities"][event["label"]]) for answer, event in pairs)


@pytest.mark.parametrize("seed", range(20))
def test_lessons_are_counted_alike_in_batches_and_one_by_one(seed):
    chance, batched, single = random.Random(seed), Mixing(), Mixing()
    for _ in range(30):
        classes = chance.choice([["a", "b", "c", None], ["a", None], ["d"], [None]])
        labels = chance.choices(classes, k=chance.randrange(300))
        while labels:
            due = batched.take(labels)
            dues = [single.take([label]) for label in labels[:due]]
            assert dues == [None] * (len(dues) - 1) + [due and 1]
            assert batched == single
            labels = labels[len(dues) :]


def test_a_sorted_archive_gives_about_the_model_of_date_order(start, monkeypatch):
    dated, mixed, unmixed = start(), start(), start()
    dated.send(*ARCHIVE)
    mixed.send(*SORTED)
    monkeypatch.setattr(Mixing, "take", lambda *_: None)
    unmixed.send(*SORTED)
    assert loss(mixed) < 1.5 * loss(dated) < loss(unmixed)
    assert mixed.model()["version"] == 500


@pytest.mark.parametrize("at_once", [5000, 50], ids=["small", "larger than one slice"])
def test_it_depends_on_no_batch_size_or_kill_and_a_rebuild_finds_the_same_order(
    start, at_once, monkeypatch
):
    monkeypatch.setattr(teaching, "_MIX_AT_ONCE", at_once)
    results = []
    for size in 3, 47, 500:
        worker, answers = start(), []
        for at in range(0, 500, size):
            answers += worker.send(*SORTED[at : at + size])
            if size == 47:
                worker.restart(snapshot=at % 2)
        worker.command("finish", with_jobs=False)
        results.append((answers, worker.digest()))
    worker.command("rebuild")
    assert results[0] == results[1] == results[2] and worker.digest() == results[0][1]


@pytest.mark.parametrize("share", [0.5, 0.1, 0.007])
def test_a_class_that_is_only_rare_is_not_sorted(share):
    seeded = random.Random(2)
    assert not mixes(["ab"[seeded.random() < share] for _ in range(20_000)])


def test_the_last_mixing_is_near_the_end_and_all_of_it_is_bounded():
    assert mixes(["a"] * 1500 + ["b"] * 500)[-1] > 1875
    many = [str(n // 100) for n in range(10_000)]
    assert sum(mixes(many)) <= CREDIT * len(many) and mixes(many)[-1] > 9300


def test_before_version_3_each_class_keeps_its_order():
    order = mixed_order([range(300), range(300, 400)], version=2)
    assert [n for n in order if n < 300] + [n for n in order if n >= 300] == list(range(400))
    assert 15 < sum(n >= 300 for n in order[:100]) < 35


@pytest.mark.parametrize(
    "batches",
    [
        ["a" * 90 + "b" * 10, "a" * 20 + "b" * 80, "a" * 50 + "b" * 50],
        ["a" * 30 + "b" * 30 + "c" * 30, "b" * 30 + "c" * 30],
        ["a" * 40 + "b" + "a" * 40 + "b" * 40 + "aa" + "b" * 40],
        ["a" * 50 + "b" * 50 + "a" * 50],
    ],
    ids=["nights", "a class is missing", "stray labels", "a class alone at the end"],
)
def test_each_sorted_batch_is_shuffled_by_itself(batches):
    labels, start = "".join(batches), 0
    places = [[7 * at for at, label in enumerate(labels) if label == name] for name in "cab"]
    order = [place // 7 for place in mixed_order(places, version=3)]
    for batch in batches:
        rows = order[start : start + len(batch)]
        assert sorted(rows) == list(range(start, start + len(batch)))
        assert abs(np.corrcoef(rows, range(len(rows)))[0, 1]) < 0.3
        start += len(batch)


def test_a_table_that_changes_is_still_followed_when_its_nights_are_mixed(start):
    seeded, worker = random.Random(1), start()
    for night in range(12):
        high = "a" if night < 7 else "b"
        labels = sorted(seeded.choice("ab") for _ in range(150))
        values = [seeded.gauss(4 * (name == high), 1) for name in labels]
        rows = zip(values, labels, strict=True)
        worker.send(*({"features": {"x": x}, "label": name} for x, name in rows))
    worker.command("finish", with_jobs=False)
    assert worker.worker.fold.models["default"].facts.learners > 5
    answers = worker.send({"features": {"x": 0}}, {"features": {"x": 4}})
    assert [answer["label"] for answer in answers] == ["a", "b"]
    digest = worker.digest()
    worker.command("rebuild")
    assert worker.digest() == digest
