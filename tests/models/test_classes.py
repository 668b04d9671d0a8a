"""Renaming, retiring and merging classes, and counting a model's numbers."""

import pytest

from streamnb.models import registry
from tests.models.driving import Driven

KINDS = [{}, {"kind": "classic"}, {"kind": "classic", "counts": "bernoulli"}]
TEXTS = {"a": "red apples", "b": "green pears", "c": "green plums"}


def taught(settings, names):
    """`names` gives the label under which each class is taught, if it is."""
    driven = Driven(**settings)
    lessons = [
        ({"text": f"{TEXTS[label]} {n}", "features": {"size": n + ord(label), "v": [n, 1.5]}}, name)
        for n in range(6)
        for label, name in names.items()
    ]
    driven.teach(lessons)
    return driven


@pytest.mark.parametrize("settings", KINDS)
def test_a_renamed_class_is_as_if_taught_under_that_name(settings):
    renamed = taught(settings, {"a": "a", "b": "b"})
    renamed.model.rename("a", "z")
    assert renamed.model.digest() == taught(settings, {"a": "z", "b": "b"}).model.digest()
    with pytest.raises(ValueError, match="already"):
        renamed.model.rename("z", "b")


@pytest.mark.parametrize("settings", KINDS)
@pytest.mark.parametrize("heir", ["b", None])
def test_a_merged_or_retired_class_leaves_its_statistics_to_the_heir(settings, heir):
    driven = taught(settings, {"a": "a", "b": "b", "c": "c"})
    driven.model.merge("c", heir) if heir else driven.model.retire("c")
    wanted = taught(settings, {"a": "a", "b": "b"} | ({"c": heir} if heir else {}))
    assert driven.model.class_lessons() == wanted.model.class_lessons()
    assert driven.model.describe()["numbers"]["size"]["b"] == pytest.approx(
        wanted.model.describe()["numbers"]["size"]["b"]
    )
    assert registry.load(*driven.dumped()).digest() == driven.model.digest()
    (ours,), (theirs,) = (each.ask({"text": "plums"}) for each in (driven, wanted))
    assert ours.keys() == theirs.keys()
    if settings:
        assert ours == pytest.approx(theirs)
        assert driven.model.digest() == wanted.model.digest()
    elif heir:
        assert ours[heir] > 0.5


def test_its_width_counts_each_number_of_a_vector():
    driven = taught({}, {"a": "a", "b": "b"})
    assert driven.model.width == 3
    driven.model.run(driven.features({"features": {"w": [0.5] * 10}}), ["a"])
    assert driven.model.width == 13


def test_classes_that_were_taught_and_forgotten_leave_the_model():
    driven = taught({}, {"a": "a", "b": "b"})
    passing = [({"text": f"word{n}", "features": {"size": n}}, f"passing {n}") for n in range(60)]
    contributions = driven.teach(passing)
    driven.teach([({"text": "blue berries", "features": {"size": 500}}, "late")] * 3)
    for (event, label), contribution in zip(passing, contributions, strict=True):
        driven.model.unlearn(driven.features(event)[0], label, contribution)
    assert len(driven.model.classes) <= 3 + 8
    assert driven.model.class_lessons() == {"a": 6, "b": 6, "late": 3}
    assert driven.model.describe()["numbers"]["size"]["late"]["mean"] == 500
    assert registry.load(*driven.dumped()).digest() == driven.model.digest()
    asked = {"text": "pears"}, {"text": "berries"}, {"features": {"size": 499}}
    assert [max(p, key=p.get) for p in driven.ask(*asked)] == ["b", "late", "late"]
