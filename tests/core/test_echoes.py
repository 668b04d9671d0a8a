import random

from streamnb.core.echoes import Echoes


def test_a_source_that_never_disagrees_is_named_within_a_hundred_labels():
    echoes, chance = Echoes(), random.Random(1)
    for version in range(100):
        for source in "router", "imap:ann":
            echoes.add(source, version, True, 0.75)
        echoes.add("ann", version, chance.random() < 0.75, 0.75)
    assert echoes.named() == ["router"]


def test_agreeing_with_verdicts_that_are_nearly_certain_is_no_echo():
    echoes = Echoes()
    assert not any(echoes.add("ann", version, True, 0.995) for version in range(20_000))


def test_an_echo_of_a_model_that_is_nearly_always_sure_is_named_by_the_other_verdicts():
    echoes = Echoes()
    for version in range(10_000):
        probability = 0.9999 if version % 100 else 0.75
        echoes.add("router", version, True, probability)
        echoes.add("ann", version, version % 400 > 0, probability)
    assert echoes.named() == ["router"]


def test_a_batch_whose_agreeing_labels_come_first_is_no_echo():
    echoes = Echoes()
    echoes.add("ann", 0, False, 0.9)
    echoes.add("ann", 0, False, 0.9)
    for night in range(1, 30):
        assert not any(echoes.add("ann", night, n < 180, 0.9) for n in range(200))


def test_a_source_that_begins_to_echo_is_named_and_one_that_stops_is_cleared():
    echoes = Echoes()
    for version in range(5000):
        echoes.add("desk", version, version % 4 > 0 or version > 3500, 0.75)
    assert echoes.named() == ["desk"]
    for version in range(5000, 5040):
        echoes.add("desk", version, version % 4 > 0, 0.75)
    assert echoes.named() == []


def test_only_the_latest_sources_are_kept():
    echoes = Echoes()
    for number in range(3000):
        echoes.add(f"user{number}", number, True, 0.75)
        echoes.add("router", number, True, 0.75)
    assert (len(echoes.sources), echoes.named()) == (1000, ["router"])
