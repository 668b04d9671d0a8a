"""What contrary labels do to the near-copies of a text."""

import random

import numpy as np
import pytest

from tests.models.driving import Driven

OTHER = {"spam": "ham", "ham": "spam"}


def words(chance, label, count):
    """Mostly common to both classes, or rare."""
    kinds = chance.choices([(label, 30), ("common", 300), ("rare", 10**6)], [1, 6, 3], k=count)
    return [f"{kind}{chance.randrange(size)}" for kind, size in kinds]


def taught(ham=300, spam=300):
    chance, driven = random.Random(1), Driven()
    labels = chance.sample(["ham"] * ham + ["spam"] * spam, ham + spam)
    driven.teach([({"text": " ".join(words(chance, label, 60))}, label) for label in labels])
    return driven


def near_copies(label, length=300):
    chance = random.Random(2)
    body = words(chance, label, length)
    while True:
        yield {"text": " ".join(body + words(chance, "common", 3))}


def chance_of(driven, label, event):
    return driven.ask(event)[0][label]


@pytest.mark.parametrize("label", ["ham", "spam"])
@pytest.mark.parametrize("length", [300, 1000])
@pytest.mark.parametrize("agreeing", [0, 5])
def test_one_contrary_label_shakes_the_near_copies_and_two_turn_them(label, length, agreeing):
    driven, copies = taught(), near_copies(label, length)
    for _ in range(agreeing):
        driven.teach([(next(copies), label)])
    assert chance_of(driven, label, next(copies)) > 0.999

    driven.teach([(corrected := next(copies), OTHER[label])])
    assert chance_of(driven, label, corrected) < 0.1
    assert 0.5 < chance_of(driven, label, next(copies)) < 0.97

    driven.teach([(next(copies), OTHER[label])])
    assert chance_of(driven, label, next(copies)) < 0.1


def test_the_lighter_lesson_is_subtracted_exactly():
    driven, event = taught(), next(near_copies("ham"))
    before = driven.model.statistics.class_tokens.copy()
    [features] = driven.features(event)
    [contribution] = driven.teach([(features, "spam")])
    assert not np.array_equal(driven.model.statistics.class_tokens, before)
    driven.model.unlearn(features, "spam", contribution)
    assert np.array_equal(driven.model.statistics.class_tokens, before)
    assert chance_of(driven, "ham", event) > 0.9999


@pytest.mark.parametrize(("verdict", "is_turned"), [("spam", True), ("ham", False)])
def test_one_label_rescues_from_junk_that_was_not_very_sure(verdict, is_turned):
    driven, copies = taught(), near_copies(verdict, 100)
    assert 0.999 < chance_of(driven, verdict, next(copies)) < 0.99987
    driven.teach([(next(copies), OTHER[verdict])])
    assert (chance_of(driven, verdict, next(copies)) < 0.5) == is_turned


def test_one_label_is_enough_for_a_class_that_lacks_lessons():
    driven, copies = taught(ham=100, spam=500), near_copies("spam")
    assert chance_of(driven, "spam", next(copies)) > 0.999
    driven.teach([(next(copies), "ham")])
    assert chance_of(driven, "ham", next(copies)) > 0.9


def test_one_label_is_enough_after_many_surprises():
    driven, chance, copies = taught(), random.Random(3), near_copies("spam")
    driven.teach([({"text": " ".join(words(chance, OTHER[y], 60))}, y) for y in [*OTHER] * 2])
    assert chance_of(driven, "spam", next(copies)) > 0.999
    driven.teach([(next(copies), "ham")])
    assert chance_of(driven, "ham", next(copies)) > 0.9
