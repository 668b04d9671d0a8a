"""When a long vector or a text is like no lesson, and the search among vectors that repeat."""

import numpy as np
import pytest

from streamnb.models.protocol import UNFAMILIAR
from tests.models.driving import Driven

CENTRES = dict(zip("abc", np.random.default_rng(0).normal(size=(3, 48)), strict=True))


def around(label, spread, count, seed=1):
    vectors = CENTRES[label] + np.random.default_rng(seed).normal(0, spread, (count, 48))
    return [({"features": {"v": vector.tolist()}}, label) for vector in vectors]


def taught(*groups):
    driven, lessons = Driven(), [lesson for group in groups for lesson in group]
    driven.teach(lessons[at] for at in np.random.default_rng(1).permutation(len(lessons)))
    return driven


def unfamiliar(driven, lessons):
    rows = driven.run([event for event, _ in lessons], [None] * len(lessons))
    return np.mean([lacking == UNFAMILIAR for _, lacking, _ in rows])


def test_each_class_is_held_to_its_own_breadth():
    driven = taught(around("a", 0.2, 600), around("b", 0.8, 60))
    assert unfamiliar(driven, around("a", 0.2, 200, seed=2)) < 0.07
    assert unfamiliar(driven, around("b", 0.8, 200, seed=2)) < 0.07
    assert unfamiliar(driven, around("a", 0.5, 200, seed=2)) > 0.95
    assert unfamiliar(driven, around("b", 1.6, 200, seed=2)) > 0.95


def test_copies_do_not_make_the_rest_of_their_class_unfamiliar():
    driven = taught(around("a", 0.5, 1) * 200, around("a", 0.5, 100), around("b", 0.5, 600))
    assert unfamiliar(driven, around("a", 0.5, 200, seed=2)) < 0.15


def test_a_class_of_one_lesson_is_held_to_the_breadth_of_the_others():
    driven = taught(around("a", 0.3, 200), around("b", 0.3, 200), around("c", 0.3, 1))
    assert unfamiliar(driven, around("c", 0.2, 100, seed=2)) < 0.1
    assert unfamiliar(driven, around("c", 0.8, 100, seed=2)) > 0.95


def test_a_layer_knows_its_own_class():
    user = Driven(taught(around("a", 0.3, 200), around("b", 0.3, 200)), parent="site")
    user.teach(around("c", 0.3, 30))
    assert unfamiliar(user, around("c", 0.3, 100, seed=2)) < 0.1
    assert unfamiliar(user, around("c", 0.8, 100, seed=2)) > 0.95


@pytest.mark.parametrize("spread", [0, 1e-9, 1e-3])
def test_neighbours_that_all_coincide_give_a_sure_verdict(spread):
    driven = taught(around("a", spread, 100), around("b", spread, 100))
    [copy, near] = driven.ask(around("a", spread, 1)[0][0], around("a", 0.1, 1)[0][0])
    assert copy["a"] > 0.95 < near["a"]
    assert unfamiliar(driven, around("c", 0.1, 10)) == 1


@pytest.mark.parametrize("is_layer", [False, True])
def test_a_text_in_another_script_is_unfamiliar_though_its_signs_and_length_are_known(is_layer):
    driven = Driven()
    for n in range(12):
        driven.teach([({"text": f"{'red ' * n}apples, and more."}, "a")])
        driven.teach([({"text": f"{'green ' * n}pears"}, "b")])
    if is_layer:
        driven = Driven(driven, parent="default")
        driven.teach([({"text": "quince"}, "b")])
    strange = ["안녕하세요", "Ваш счёт заблокирован, позвоните нам.", "Καλημέρα τι κάνεις σήμερα"]
    assert unfamiliar(driven, [({"text": text}, None) for text in strange]) == 1
    known = ["apples", "pears for Ann", "more green apples today", *["quince"] * is_layer]
    assert unfamiliar(driven, [({"text": text}, None) for text in known]) == 0
