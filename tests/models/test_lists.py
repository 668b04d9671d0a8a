"""Tags and vectors."""

import random

import pytest

from streamnb import packing
from tests.models.driving import Driven

BOTH = pytest.mark.parametrize("kind", ["adaptive", "classic"])


def vectors(count, length):
    """The two classes lie in one direction, at different distances."""
    chance = random.Random(1)
    for label in chance.choices("ab", k=count):
        yield [chance.gauss(5 if label == "a" else 9, 1) for _ in range(length)], label


@BOTH
@pytest.mark.parametrize("length", [1, 3, 200])
def test_vectors_are_learned_and_subtracted(kind, length):
    driven = Driven(kind=kind)
    lessons = [({"features": {"v": own}}, label) for own, label in vectors(300, length)]
    driven.teach(lessons[:200])
    told = driven.ask(*(event for event, _ in lessons[200:]))
    assert sum(p[label] > 0.5 for p, (_, label) in zip(told, lessons[200:], strict=True)) >= 95
    sums = driven.dumped()[1]["numbers.sums"]
    [outlier] = driven.features({"features": {"v": [1e40] * length}})
    driven.model.unlearn(outlier, "a", *driven.teach([(outlier, "a")]))
    assert (driven.dumped()[1]["numbers.sums"] == sums).all()
    assert driven.ask(lessons[200][0])[0][lessons[200][1]] > 0.5


def test_a_classic_vector_is_as_many_numbers():
    as_vector, as_numbers = Driven(kind="classic"), Driven(kind="classic")
    for own, label in vectors(30, 3):
        [(told, _, _)] = as_vector.run([{"features": {"v": own}}], [label])
        numbers = {"features": dict(zip("xyz", own, strict=True))}
        assert told == pytest.approx(as_numbers.run([numbers], [label])[0][0])


@BOTH
def test_tags_are_a_set_of_categories(kind):
    driven = Driven(kind=kind)
    tagged = [(["refund", "vip"], "billing"), (["crash", "vip"], "bugs")] * 5
    driven.teach([({"features": {"tags": tags}}, label) for tags, label in tagged])
    one, same, empty, missing = driven.features(
        *(
            {"features": {"tags": t}}
            for t in (["new", "refund"], ["refund", "new", "new"], [], None)
        )
    )
    assert (one, empty) == (same, missing)
    assert driven.ask(one)[0]["billing"] > 0.8


@BOTH
def test_a_vector_of_another_length_is_named_and_changes_no_moment(kind):
    driven = Driven(kind=kind)
    driven.teach([({"features": {"v": [1, 2]}}, "a"), ({"features": {"v": [3, 4]}}, "b")])
    fit, misfit = driven.features({"features": {"v": [1, 1]}}, {"features": {"v": [1] * 999}})
    assert driven.model.misfit(fit) is None
    assert "'v' is a vector of 999 numbers" in driven.model.misfit(misfit)
    for label in ("a", None):
        assert driven.model.familiar([fit, misfit], ["a", label], 0, 2) == 1
    sums = driven.dumped()[1]["numbers.sums"]
    driven.model.run([fit, misfit], [None, "a"])
    assert (driven.dumped()[1]["numbers.sums"] == sums).all()


def test_features_are_read_back_and_checked():
    values = {"n": 1.5, "c": "x", "t": ["a", "b"], "v": [1, 2.5]}
    [features] = Driven(kind="classic").features({"text": "a b c", "features": values})
    fields = packing.fields_of(packing.header_of(features))
    assert [packing.KIND_NAMES[kind] for kind, _ in fields] == [
        "number",
        "category",
        "tags",
        "vector",
        "text",
    ]
    number, _, tags, vector, words = packing.values_of(features)
    assert (number, len(tags), list(vector), len(words)) == (1.5, 2, [1, 2.5], 3)
    packing.check(features)
    for damaged in [features + bytes(4), *(features[:size] for size in range(len(features)))]:
        with pytest.raises(ValueError, match="malformed"):
            packing.check(damaged)
