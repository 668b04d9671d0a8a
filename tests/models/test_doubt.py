"""Labels that are wrong, lopsided, or nobody's."""

import math
import random

import numpy as np
import pytest

from streamnb.models.protocol import BLIND, CONFIRMED, CORROBORATED, ENOUGH
from tests.models.driving import Driven, lessons_of, of_class

OTHER = {"spam": "ham", "ham": "spam"}


@pytest.fixture
def sms():
    return lessons_of("sms")


def flipped(lessons, rate):
    chance = random.Random(2)
    return [(own, OTHER[label] if chance.random() < rate else label) for own, label in lessons]


def errors(driven, lessons):
    told = driven.ask(*(features for features, _ in lessons))
    return sum(p[label] < 0.5 for p, (_, label) in zip(told, lessons, strict=True))


def test_wrong_labels_are_suspect_and_leave_the_model_sure(sms):
    driven, given = Driven(), flipped(sms[:2000], 0.05)
    suspect = np.array(list(map(driven.model.is_suspect, driven.teach(given))))
    wrong = np.array([own != true for own, true in zip(given, sms, strict=False)])
    assert wrong[suspect].mean() > 0.9 and suspect[wrong].mean() > 0.4
    spam = of_class(sms[2000:], "spam")
    assert driven.junked(spam) > 0.75 * len(spam)
    assert driven.junked(of_class(sms[2000:], "ham")) <= 2


@pytest.mark.parametrize("rate", [0, 0.05])
def test_a_correction_changes_the_verdict_on_its_message_until_it_is_taken_back(sms, rate):
    driven = Driven()
    driven.teach(flipped(sms[:2000], rate))
    for features, _ in sms[2000:2020]:
        [before] = driven.ask(features)
        label = min(before, key=before.get)
        [contribution] = driven.teach([(features, label)])
        [after] = driven.ask(features)
        assert after[label] > (0.8 if rate else 0.9)
        explained = driven.model.explain(features, None)
        assert explained["score"] == pytest.approx(np.log(after[label] / after[OTHER[label]]))
        driven.model.unlearn(features, label, contribution)
        assert driven.ask(features)[0][label] < 0.7
        driven.teach(sms[:20])


def test_a_stream_whose_classes_change_places_is_followed(sms):
    driven, swapped = Driven(), flipped(sms[1500:], 1)
    driven.teach(sms[:1500] + swapped[:700])
    assert errors(driven, swapped[700:]) < 0.06 * 800


def test_confirmations_say_nothing_of_how_often_people_are_wrong(sms):
    driven = Driven()
    driven.teach(flipped(sms[:1000], 0.05))
    rates = driven.model.statistics.mislabelled.copy()
    driven.teach(sms[1000:], CONFIRMED)
    assert (driven.model.statistics.mislabelled == rates).all()


def test_three_corroborated_lessons_turn_a_campaign_that_looked_like_good_mail(sms):
    driven = Driven()
    driven.teach(flipped(sms, 0.05))
    copies = [
        {"text": f"hey are you home? call me later, love you. Sorry {name}"} for name in "abcd"
    ]
    assert driven.ask(copies[3])[0]["ham"] > 0.99
    contributions = driven.teach([(copy, "spam") for copy in copies[:3]], CORROBORATED)
    assert driven.junked(copies[3:]) == 1
    assert not any(map(driven.model.is_suspect, contributions))


@pytest.mark.parametrize(("spam", "ham"), [(200, 5), (700, 10), (700, 30)])
def test_after_lopsided_lessons_no_junk_verdict_is_trusted(spam, ham):
    mail, driven = lessons_of("spamassassin"), Driven()
    good = of_class(mail, "ham")
    driven.teach([(own, "spam") for own in of_class(mail, "spam")[:spam]])
    driven.teach([(own, "ham") for own in good[:ham]])
    junked = [
        row[1] for row in driven.run(good[ham:], [None] * len(good[ham:])) if row[0]["spam"] > 0.5
    ]
    assert set(junked) == {driven.model.classes.index("ham")}


def test_a_class_that_is_truly_rare_leaves_most_verdicts_trusted(sms):
    chance = random.Random(1)
    rare = [lesson for lesson in sms if lesson[1] == "ham" or chance.random() < 0.05]
    numbers = [({"features": {"x": chance.gauss(2 * (y == "spam"), 1)}}, y) for _, y in rare]
    for lessons in (rare, numbers):
        lacking = [row[1] for row in Driven().run(*zip(*lessons, strict=True))][1000:]
        assert lacking.count(ENOUGH) > 0.75 * len(lacking)


@pytest.mark.parametrize("kind", ["adaptive", "classic"])
def test_an_event_with_no_known_field_is_told_apart(kind):
    driven = Driven(kind=kind)
    driven.teach([({"features": {"x": 1}}, "a"), ({"features": {"x": 2}}, "b")])
    events = [{"features": values} for values in ({"y": 1}, {"x": None}, {"x": 1, "y": 1})]
    assert [row[1] for row in driven.run(events, [None] * 3)] == [BLIND, BLIND, ENOUGH]


def test_spam_is_less_sure_while_it_has_nearly_all_the_lessons():
    def log_odds(large):
        driven = Driven()
        driven.teach([({"text": f"offer {n}"}, large) for n in range(90)])
        driven.teach([({"text": f"lunch {n}"}, "ham") for n in range(5)])
        [features], [p] = driven.features({"text": "offer"}), driven.ask({"text": "offer"})
        explained = driven.model.explain(features, None, classes=(large, "ham"))["score"]
        assert explained == pytest.approx(math.log(p[large] / p["ham"]))
        return explained

    assert log_odds("ads") - log_odds("spam") == pytest.approx(math.log(6) * 195 / 200)
