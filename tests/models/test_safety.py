"""No input, and no stored model, takes a kernel out of its arrays, or costs more than it holds."""

import random
from contextlib import suppress

import numpy as np
import pytest

from streamnb import packing
from streamnb.models import registry
from streamnb.models.counts import count_pages
from tests.models.driving import Driven

KINDS = [{"kind": "adaptive"}, {"kind": "classic", "counts": "bernoulli"}]
BOTH = pytest.mark.parametrize("settings", KINDS, ids=lambda settings: settings["kind"])


def taught(settings):
    driven = Driven(**settings)
    events = [
        {"text": f"w{n} w{n % 4}", "features": {"x": n, "c": f"{n % 5}", "t": ["a"], "v": [n, 1]}}
        for n in range(12)
    ]
    labels = ["abc"[n % 3] for n in range(12)]
    contributions = driven.teach(zip(events, labels, strict=True))
    return driven, (driven.features(*events), labels, contributions)


def use(model, features, lessons):
    for own, label in [(features, "new"), (features, None), (lessons[0][1], "a")]:
        model.run([own], [label])
    model.explain(features, None)
    model.shares(features, ("a", "b"), lessons)
    model.unlearn(features, "b", lessons[2][4])


@BOTH
def test_a_dump_loads_as_the_same_model(settings):
    driven, lessons = taught(settings)
    loaded = registry.load(*driven.dumped())
    for model in (driven.model, loaded):
        use(model, lessons[0][0], lessons)
    assert loaded.describe() | {"bytes": 0} == driven.model.describe() | {"bytes": 0}


@BOTH
def test_a_damaged_dump_is_refused_or_harmless(settings):
    (driven, lessons), chance, refused = taught(settings), random.Random(1), 0
    for _ in range(400):
        facts, arrays = driven.dumped()
        name = chance.choice([name for name, array in arrays.items() if array.size])
        flat, how = arrays[name].reshape(-1), chance.random()
        if how < 0.2:
            arrays[name] = arrays[name][:-1] if how < 0.15 else arrays[name].astype(np.int32)
        elif name != "numbers.sums" and arrays[name].dtype == np.int64:
            flat[chance.choice(np.flatnonzero(flat).tolist() or [0])] ^= 1 << chance.randrange(63)
        try:
            model = registry.load(facts, arrays)
        except ValueError:
            refused += 1
        else:
            use(model, lessons[0][0], lessons)
    assert refused > 120


@BOTH
def test_features_that_pass_the_check_are_harmless(settings):
    (driven, lessons), passed = taught(settings), 0
    for bit in range(0, 8 * len(lessons[0][0]), 3):
        damaged = bytearray(lessons[0][0])
        damaged[bit // 8] ^= 1 << bit % 8
        with suppress(ValueError):
            packing.check(bytes(damaged))
            use(driven.model, bytes(damaged), lessons)
            passed += 1
    assert passed > 30


def test_a_field_that_comes_twice_in_an_event_is_subtracted_as_it_was_added():
    driven = Driven()
    [twice] = driven.features({"text": {"a": "x", "a (pairs)": "one two three"}})
    lessons = [(twice, "a"), (*driven.features({"text": {"b": "y"}}), "b")]
    contributions = driven.teach(lessons)
    model = registry.load(*driven.dumped())
    for lesson, contribution in zip(lessons, contributions, strict=True):
        model.unlearn(*lesson, contribution)
    assert not any(len(page) for page in count_pages(model.statistics.counts))
    assert not model.statistics.class_tokens.any()


@BOTH
def test_many_fields_and_many_classes_do_not_multiply(settings):
    driven = Driven(**settings)
    wide = {f"x{n}": n if n % 2 else str(n) for n in range(2000)}
    driven.teach(
        [({"features": wide}, "wide"), *(({"features": {"x1": n}}, f"{n}") for n in range(999))]
    )
    assert driven.model.summary()["bytes"] < 4_000_000
    assert len(driven.ask({"features": wide})[0]) == 1000


def test_scoring_leaves_no_trace_on_a_number_that_is_seldom_there():
    asked, quiet = Driven(), Driven()
    for n in range(60):
        lesson = {"features": {"x": n % 7} | ({} if n % 20 else {"rare": n})}, "ab"[n % 3 == 0]
        asked.ask({"features": {"rare": 1}})
        assert asked.teach([lesson]) == quiet.teach([lesson])
    assert asked.model.digest() == quiet.model.digest()
