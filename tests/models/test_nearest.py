"""Evidence from the nearest lessons: against its formulas, and in hard cases."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from streamnb.models import registry
from streamnb.models.adaptive import shelf
from streamnb.models.protocol import ENOUGH, UNFAMILIAR
from tests.models.driving import Driven


def checkers(count, seed=1, **extra):
    """No field says anything alone. `extra` makes further fields from the row's number."""
    chance = random.Random(seed)
    for row in range(count):
        x, y = chance.uniform(0, 3), chance.uniform(0, 3)
        values = {"x": x, "y": y} | {name: make(row) for name, make in extra.items()}
        yield {"features": values}, "ab"[(int(x) + int(y)) % 2]


def clusters(count, width=48, seed=1, spread=0.5):
    """Each class has two opposite clusters, so that its mean says nothing."""
    centres, chance = np.random.default_rng(0).normal(size=(3, width)), np.random.default_rng(seed)
    for label in chance.integers(3, size=count).tolist():
        vector = chance.choice([-1, 1]) * centres[label] + chance.normal(0, spread, width)
        yield {"features": {"v": vector.tolist()}}, str(label)


def accuracy(driven, lessons):
    events, labels = zip(*lessons, strict=True)
    told = [max(p, key=p.get) for p in driven.ask(*events)]
    return np.mean(np.array(told) == labels)


def explained(driven, event):
    return driven.model.explain(driven.features(event)[0], None, driven.parent)


def plain_parts(offsets, radius):
    """Of the mixture, as least squares in all parts but the last, which makes the sum 1."""
    terms = np.vstack([offsets.T / math.sqrt(radius), math.sqrt(0.1) * np.eye(len(offsets))])
    parts = np.linalg.lstsq(terms[:, :-1] - terms[:, -1:], -terms[:, -1])[0]
    return np.append(parts, 1 - parts.sum())


def plain_score(driven, lessons, distances, name, pair, offsets):
    """The log odds of one class against another that the nearest lessons give."""
    labels, nearest = [label for _, label in lessons], np.argsort(distances, kind="stable")[:24]
    weights, scores = driven.model.describe()["weights"], []
    for label in pair:
        rows = [row for row in nearest if labels[row] == label]
        apart = distances[rows] / distances[nearest[-1]]
        ages = np.array([labels[row + 1 :].count(label) / labels.count(label) for row in rows])
        evidence = {
            "votes": math.log1p(np.exp(-3 * apart).sum() / 0.1),
            "closest": -2 * math.log((apart.min(initial=1.2) + 0.01) / 1.21),
            "fresh votes": math.log1p((np.exp(-3 * apart) * 0.5 ** (4 * ages)).sum() / 0.1),
        }
        if offsets is not None:
            parts = plain_parts(offsets[nearest], distances[nearest[-1]])
            evidence["blend"] = 5 * parts[np.isin(nearest, rows)].sum()
        scores.append(sum(weights[f"{name}, {part}"] * row for part, row in evidence.items()))
    return scores[0] - scores[1]


def check_against_formulas(driven, lessons, event, distances, name, offsets=None):
    why = explained(driven, event)
    distances = (np.float32(distances).view(np.int32) >> 14 << 14).view(np.float32)
    [score] = [part["score"] for part in why["fields"] if part["field"] == "(nearest lessons)"]
    pair = why["label"], why["against"]
    expected = plain_score(driven, lessons, distances, name, pair, offsets)
    assert score == pytest.approx(expected, abs=1e-3 if offsets is None else 0.02)
    assert why["nearest"] == [
        {"place": row, "label": lessons[row][1], "distance": pytest.approx(distances[row], 1e-4)}
        for row in np.argsort(distances, kind="stable")[:5].tolist()
    ]


def test_a_table_follows_the_formulas():
    lessons = list(checkers(300, z=lambda row: "pqr"[row % 3]))
    for event, _ in lessons[1::7]:
        del event["features"]["y"]
    driven = Driven()
    driven.teach(lessons)
    weights, spreads, _ = driven.model.statistics.shelf.columns
    for event, _ in checkers(10, seed=2, z=lambda row: "p"):
        asked, distances = event["features"], np.zeros(len(lessons))
        for row, (lesson, _) in enumerate(lessons):
            kept = lesson["features"]
            apart = [
                min(abs(kept[name] - asked[name]) / spreads[column], 3) if name in kept else 1
                for column, name in enumerate("xy")
            ]
            distances[row] = weights @ [*apart, 1.5 * (kept["z"] != asked["z"])]
        check_against_formulas(driven, lessons, event, distances, "(nearest lessons)")


def test_a_vector_follows_the_formulas():
    def rounded(event):
        vector = np.array(event["features"]["v"])
        step = abs(vector).max() / 127
        return np.round(vector / step) * step

    driven, lessons = Driven(), list(clusters(150, spread=2))
    driven.teach(lessons)
    assert driven.model.describe()["weights"]["v (nearest lessons), blend"] > 0.1
    for event, _ in clusters(5, seed=2, spread=2):
        offsets = np.array([rounded(kept) - rounded(event) for kept, _ in lessons])
        distances = (offsets**2).sum(axis=1)
        check_against_formulas(driven, lessons, event, distances, "v (nearest lessons)", offsets)


def test_ids_clocks_noise_and_an_outlier_do_not_hide_the_pattern():
    chance = random.Random(5)
    extra = {f"noise{n}": lambda row: chance.gauss(0, 1) for n in range(6)}
    extra |= {"clock": lambda row: 1.7e9 + 60 * row, "id": lambda row: f"id{row}"}
    lessons, driven = list(checkers(2400, **extra)), Driven()
    lessons[0][0]["features"]["x"] = 1e40
    driven.teach(lessons[:2000])
    assert accuracy(driven, lessons[2000:]) > 0.88


@pytest.mark.parametrize("width", [8, 48, 1500])
def test_vectors_of_any_width_are_told_apart_by_their_neighbours(width):
    driven = Driven()
    driven.teach(clusters(120, width))
    assert accuracy(driven, clusters(40, width, seed=2)) > 0.9


def test_a_full_shelf_keeps_the_latest_of_every_class_however_they_were_sorted():
    driven = Driven()
    features = driven.features(*(event for event, _ in checkers(500)))
    driven.teach(zip(features * 13, ["a"] * 100 + ["b"] * 2400 + ["c"] * 4000, strict=True))
    kept = driven.model.statistics.shelf.lessons
    assert sorted(Counter(kept[shelf.LABEL].tolist()).items()) == [(0, 100), (1, 1486), (2, 1486)]
    assert set(kept[shelf.PLACE]) == {*range(100), *range(1014, 2500), *range(5014, 6500)}


@pytest.mark.parametrize("period", [1, 64, 128, 1000])
def test_the_nearest_are_found_among_rows_that_repeat(period):
    driven = Driven()
    driven.teach(({"features": {"x": row % period}}, "ab"[row % 3 == 0]) for row in range(2000))
    nearest = explained(driven, {"features": {"x": 0}})["nearest"]
    by_distance = sorted(range(2000), key=lambda row: row % period)
    assert [lesson["place"] for lesson in nearest] == by_distance[:5]


def test_a_lesson_that_is_taken_back_leaves_the_shelf_without_a_trace():
    driven, lessons = Driven(), list(checkers(100))
    contributions, (event, label) = driven.teach(lessons), lessons[40]
    assert explained(driven, event)["nearest"][0] == {"place": 40, "label": label, "distance": 0}
    driven.model.unlearn(driven.features(event)[0], label, contributions[40])
    assert explained(driven, event)["nearest"][0]["distance"] > 0
    assert explained(driven, lessons[99][0])["nearest"][0]["place"] == 99
    assert np.float32(event["features"]["x"]) not in driven.dumped()[1]["shelf.values"]


def test_places_change_no_digest():
    placed, unplaced, (events, labels) = Driven(), Driven(), zip(*checkers(50), strict=True)
    placed.run(events, labels)
    for features, label in zip(unplaced.features(*events), labels, strict=True):
        unplaced.model.run([features], [label])
    assert registry.load(*placed.dumped()).digest() == unplaced.model.digest()
    assert "place" not in explained(unplaced, events[0])["nearest"][0]


def test_the_nearest_lessons_get_the_largest_shares_of_a_verdict():
    driven, lessons = Driven(), list(checkers(400))
    contributions, [(event, _)] = driven.teach(lessons), checkers(1, seed=2)
    why, (events, labels) = explained(driven, event), zip(*lessons, strict=True)
    taught = driven.features(*events), labels, contributions
    shares = driven.model.shares(driven.features(event)[0], (why["label"], why["against"]), taught)
    assert shares.argmax() in [lesson["place"] for lesson in why["nearest"]]


@pytest.mark.parametrize("settings", [{}, {"recency": True}, {"version": 2}])
def test_a_layer_is_searched_beside_its_parent(settings):
    site = Driven(**settings)
    site.teach(checkers(600))
    user, here = Driven(site, parent="site"), {"features": {"x": 0.5, "y": 0.5}}
    user.teach([({"features": {"x": 0.5 + n / 500, "y": 0.51}}, "mine") for n in range(12)])
    assert accuracy(user, checkers(100, seed=2)) > accuracy(site, checkers(100, seed=2)) - 0.1
    if "version" not in settings:
        assert explained(user, here)["label"] == "mine"
        assert explained(user, {"features": {"x": 2.5, "y": 2.5}})["nearest"][0]["inherited"]


def test_an_event_like_no_lesson_is_unfamiliar():
    def lacking(driven, *events):
        return [row[1] for row in driven.run(events, [None] * len(events))]

    vectors, table, words = Driven(), Driven(), Driven()
    vectors.teach(clusters(400))
    table.teach(checkers(400))
    words.teach([({"text": "red apples"}, "a"), ({"text": "green pears"}, "b")] * 3)
    assert lacking(vectors, *(event for event, _ in clusters(100, seed=2))).count(ENOUGH) >= 88
    assert set(lacking(table, *(event for event, _ in checkers(100, seed=2)))) == {ENOUGH}
    assert lacking(vectors, {"features": {"v": [1.0] * 48}}) == [UNFAMILIAR]
    assert lacking(table, {"features": {"x": 50, "y": -50}}) == [UNFAMILIAR]
    assert lacking(words, {"text": "Кто там"}, {"text": "apples"}) == [UNFAMILIAR, ENOUGH]


def test_an_explanation_says_what_is_unusual_about_a_number():
    driven = Driven()
    rows = [(90, "honest"), (110, "honest"), (800, "fraud"), (1000, "fraud")] * 5
    driven.teach([({"features": {"amount": amount, "age": 40}}, label) for amount, label in rows])
    fields = explained(driven, {"features": {"amount": 950, "age": 40}})["fields"]
    assert [field["note"] for field in fields if "note" in field] == [
        "950 is unusually high for honest (100 ± 10), and usual for fraud"
    ]


def test_a_correction_changes_the_verdict_on_that_row_unless_such_rows_repeat():
    driven, row = Driven(), {"features": {"x": 0.5, "y": 0.5}}
    driven.teach([*checkers(500), (row, "b")])
    assert driven.ask(row)[0]["b"] > 0.8
    driven, row = Driven(), {"features": {"plan": "free"}}
    driven.teach([(row, "a"), ({"features": {"plan": "pro"}}, "b")] * 50 + [(row, "b")])
    assert driven.ask(row)[0]["a"] > 0.8
