"""Sources are believed as far as they have earned."""

import math
import random

import numpy as np
import pytest

from streamnb.models import registry
from streamnb.models.adaptive import sources
from tests.models.driving import Driven, lessons_of, of_class

OTHER = {"spam": "ham", "ham": "spam"}


def errors(driven, lessons):
    events, labels = zip(*lessons, strict=True)
    return sum(p[label] < 0.5 for p, label in zip(driven.ask(*events), labels, strict=True))


def taught(rows):
    """From features, labels and sources."""
    driven, (events, labels, names) = Driven(), zip(*rows, strict=True)
    driven.run(events, labels, sources=names)
    return driven


def distrusted(driven):
    return [name for name, source in driven.model.source_trust().items() if source.distrusted]


def test_a_careless_source_is_named_and_costs_next_to_nothing():
    sms, chance = lessons_of("sms"), random.Random(1)
    rows = [(*lesson, chance.choice("abcde")) for lesson in sms[:2000]]
    careless = taught((x, chance.choice(list(OTHER)) if s == "e" else y, s) for x, y, s in rows)
    without = taught(row for row in rows if row[2] != "e")
    assert distrusted(careless) == ["e"]
    assert errors(careless, sms[2000:]) <= errors(without, sms[2000:]) + 4


def test_one_account_that_junks_good_mail_costs_the_others_none_and_still_gets_its_way():
    mail = lessons_of("spamassassin")
    driven, good = taught((*lesson, "site") for lesson in mail[:1500]), of_class(mail[1500:], "ham")
    junked = driven.junked(good[94:400])
    for count, message in enumerate(good[:94], 1):
        driven.teach([(message, "spam")], source="angry")
        assert driven.ask(message)[0]["spam"] > 0.8
        assert count < 24 or distrusted(driven) == ["angry"]
    assert driven.junked(good[94:400]) <= junked + 3
    driven.teach(mail[2500:2600], source="angry")
    assert distrusted(driven) == []


def test_a_source_that_only_corrects_is_trusted():
    sms = lessons_of("sms")
    driven = taught((*lesson, "import") for lesson in sms[:300])
    for features, label in sms[300:]:
        is_wrong = driven.ask(features)[0][label] < 0.5
        driven.teach([(features, label)], source="person" if is_wrong else "import")
        assert distrusted(driven) == []
    assert driven.model.source_trust()["person"].labels > 20


def test_whoever_teaches_the_class_that_an_archive_lacked_is_trusted():
    mail = lessons_of("spamassassin")
    good = of_class(mail, "ham")
    driven = taught(
        [(good[0], "ham", "import")]
        + [(x, y, "import") for x, y in mail[:1500] if y == "spam"]
        + [(good[1], "ham", "import")]
    )
    for message in good[2:600]:
        if driven.ask(message)[0]["ham"] < 0.5:
            driven.teach([(message, "ham")], source="person")
            assert distrusted(driven) == []
    assert driven.model.source_trust()["person"].labels > 5


@pytest.mark.parametrize("names", ["a", "abcde"])
def test_surprises_are_news_when_all_sources_share_them(names):
    sms = lessons_of("sms")
    swapped = [(features, OTHER[label]) for features, label in sms[500:]]
    lessons = sms[:500] + swapped[:2000]
    driven = taught((*lesson, names[at % len(names)]) for at, lesson in enumerate(lessons))
    assert distrusted(driven) == []
    assert errors(driven, swapped[2000:]) < 25


def test_the_suspicion_follows_its_formula():
    sms, driven = lessons_of("sms"), Driven()
    given = [(x, OTHER[y], "b") if at % 9 == 8 else (x, y, "a") for at, (x, y) in enumerate(sms)]
    driven.run(*zip(*sms[:100], strict=True))
    seen, usual, suspicion = [], {name: [0, 0] for name in OTHER}, {"a": 0, "b": 0}
    for features, label, name in given[100:220]:
        lessons, p = driven.model.class_lessons(), driven.ask(features)[0]
        loser = min(p, key=p.get)
        m = (
            (usual[label][0] + 0.25) / (usual[label][1] + 1)
            + 0.02
            + 50 / (sum(lessons.values()) + 200)
        )
        known = (
            lessons[label]
            / (lessons[label] + 3)
            * min(10 * lessons[label] / lessons[OTHER[label]], 1)
        )
        clash = (label == loser) * known * (m - p[label]) / (m + p[label])
        others = [(0.99**age, z) for age, (who, z) in enumerate(seen[::-1]) if who != name]
        share = (sum(w * max(z, 0) for w, z in others) + 0.4) / (sum(w for w, _ in others) + 1)
        step = clash * max(math.log(0.4 / (share + 0.02)), 0) - 0.3
        suspicion[name] = np.clip(suspicion[name] + step, 0, 14)
        usual[loser] = [usual[loser][0] * 0.998 + p[loser], usual[loser][1] * 0.998 + 1]
        seen.append((name, clash))
        driven.teach([(features, label)], source=name)
    table = sources.in_use(driven.model.statistics.sources)
    assert table[:, sources.SUSPICION] == pytest.approx([suspicion["a"], suspicion["b"]], abs=0.05)
    assert suspicion["b"] > 5


def test_many_sources_take_bounded_room_and_do_not_push_a_careless_one_out():
    sms = lessons_of("sms")
    rows = [(*lesson, "site") for lesson in sms[:500]]
    rows += [(features, OTHER[label], "careless") for features, label in sms[500:540]]
    driven = taught(rows + [(*lesson, f"user {at}") for at, lesson in enumerate(sms)])
    assert len(driven.dumped()[0]["sources"]) == sources.MOST_SOURCES
    assert registry.load(*driven.dumped()).source_trust() == driven.model.source_trust()
    assert distrusted(driven) == ["careless"]
    driven.model.forget_source("careless")
    assert "careless" not in driven.dumped()[0]["sources"]


def test_a_distrusted_lesson_adds_no_numbers_and_takes_none_away():
    chance = random.Random(1)
    rows = [({"features": {"x": chance.gauss(5 * y, 1)}}, str(y), "a") for y in [0, 1] * 200]
    driven = taught(rows + [(event, str(1 - int(y)), "b") for event, y, _ in rows[:20]])
    before, [features] = driven.model.describe(), driven.features({"features": {"x": -1.0}})
    [contribution] = driven.teach([(features, "1")], source="b")
    assert driven.model.describe()["numbers"] == before["numbers"]
    driven.model.unlearn(features, "1", contribution)
    after = driven.model.describe()
    assert (after["numbers"], after["classes"]) == (before["numbers"], before["classes"])
