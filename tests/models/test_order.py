"""The order in which labels arrive is not evidence, even without the worker's mixing."""

import random

import pytest

from streamnb.models.protocol import ENOUGH
from tests.models.driving import Driven, lessons_of

DAY = 300


def nightly_errors(lessons, arrange, **settings):
    driven, errors = Driven(**settings), 0
    for start in range(0, len(lessons), DAY):
        events, labels = zip(*(day := lessons[start : start + DAY]), strict=True)
        if start >= 2 * DAY:
            told = [max(p, key=p.get) for p in driven.ask(*events)]
            errors += sum(label != truth for label, truth in zip(told, labels, strict=True))
        driven.teach(arrange(day))
    return errors


def by_class(day):
    return sorted(day, key=lambda lesson: lesson[1])


def swept(day):
    return day[15:] + [(features, "misc") for features, _ in day[:15]]


@pytest.mark.parametrize("name", ["claims", "spoken-digits", "sms"])
def test_sorted_and_swept_batches_cost_little(name):
    lessons = lessons_of(name)
    mixed = nightly_errors(lessons, list)
    assert nightly_errors(lessons, by_class) <= 1.2 * mixed + 10
    assert nightly_errors(lessons, lambda day: by_class(day)[::-1]) <= 1.2 * mixed + 10
    assert nightly_errors(lessons, swept) <= mixed + 0.02 * len(lessons) + 10
    assert nightly_errors(lessons, swept, version=2) > 2 * mixed


def test_recency_follows_the_last_few_labels():
    chance, label, lessons = random.Random(1), "up", []
    for _ in range(1500):
        label = chance.choice(["up", "down"]) if chance.random() < 0.05 else label
        lessons.append(({"features": {"noise": chance.random()}}, label))

    def accuracy(driven):
        rows = zip(driven.run(*zip(*lessons, strict=True)), lessons, strict=True)
        return sum(row[0].get(label, 0) > 0.5 for row, (_, label) in rows) / len(lessons)

    assert accuracy(Driven(recency=True)) > 0.8 > accuracy(Driven())


def test_a_lone_class_is_not_certain_and_no_odds_pass_the_limit():
    driven = Driven()
    assert [row[1] for row in driven.run([{"text": "hello"}] * 8, ["ham"] * 8)] == [ENOUGH] * 8
    assert driven.ask({"text": "anything"}) == [{"ham": pytest.approx(0.9)}]
    driven = Driven()
    driven.teach((mail := lessons_of("spamassassin"))[:1000])
    least = min(min(p.values()) for p in driven.ask(*(features for features, _ in mail)))
    assert 1e-10 < least < 1e-7
