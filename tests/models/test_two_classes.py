"""The vector code for two classes gives what the code for any number of them gives."""

import random

import pytest

from tests.models.driving import Driven


def texts(count, seed):
    """Of up to 700 words, some of them common in both classes."""
    seeded = random.Random(seed)
    for _ in range(count):
        label, length = seeded.choice("ab"), seeded.choice([1, 7, 60, 700])
        words = (int(seeded.paretovariate(0.4)) for _ in range(length))
        yield {"text": " ".join(f"{label * (n % 3 == 0)}w{n}" for n in words)}, label


@pytest.mark.parametrize("is_layer", [False, True])
def test_a_third_class_without_lessons_changes_no_score(is_layer):
    parent = asked = Driven()
    parent.teach(texts(400, 1))
    if is_layer:
        asked = Driven(parent, parent="default")
        asked.teach((event, "a") for event, _ in texts(30, 2))
    events = [event for event, _ in texts(200, 3)]
    by_two = asked.ask(*events)
    parent.model.add_classes(["c"])
    assert by_two != (by_three := asked.ask(*events))  # in their last bits, so both ways were used
    assert by_two == [pytest.approx(each, rel=1e-9) for each in by_three]
