"""Lesson topics that outlive a release, or the settings that they were taught under."""

import json

import pytest

from tests import released
from tests.transport.kafka.checkpoints import first_kept, wait_until_all_are_current
from tests.transport.kafka.deployment import labels, last_words, messages, nameless


def command_of(commit):
    return ["env", f"PYTHONPATH={released.installed(commit)}", *released.COMMAND]


def summary(models):
    return {name: (model["digest"], model["version"]) for name, model in models.items()}


@pytest.mark.parametrize("commit", [released.FIRST, released.LATEST])
def test_a_new_worker_folds_a_released_topic_and_a_released_one_stops_at_a_new_record(site, commit):
    command = command_of(commit)
    site.create("events", 2)
    old = site.start("old", command=command, models=json.dumps({"plain": {"kind": "classic"}}))
    site.produce([*messages(60), *nameless(30, "n"), *messages(10, "late", labelled=False)])
    site.produce([event | {"model": "plain"} for event in messages(30)], partition=1)
    site.drain()
    old.post_all([*labels(20, "spam", source="vandal"), {"id": "m59", "forget": True}])
    old.post_all([*labels(5, "ham", "late"), *labels(1, "ham", "early")])
    released.released("undo", "--source", "vandal", commit=commit, state=site.directory / "old")
    before = old.models()

    new = site.start("new")
    assert summary(new.models()) == summary(before)
    assert new.models()["default"]["waiting_labels"] == 1
    site.share(1, 1)

    new.post({"id": "fresh", "text": "hello", "label": "ham"})
    assert "Upgrade streamnb" in last_words(old)
    upgraded = site.start("old")  # on the state that it left
    site.produce([*labels(10, "ham", "late")[5:], {"id": "early0", "text": "at last"}])
    classes = before["default"]["classes"]
    site.agreed(new, upgraded, classes=classes | {"ham": classes["ham"] + 7})
    assert site.count("predictions") == 131  # the new workers went on at the old one's offsets


def test_a_new_worker_starts_from_a_released_checkpoint_and_the_records_after_it(site):
    site.settings["kafka__checkpoints"] = site.directory / "shared"
    often = {
        "kafka__checkpoint_seconds": 1,
        "kafka__checkpoints_kept": 2,
        "kafka__trim_lessons": True,
    }
    command = command_of(released.LATEST)
    old = site.start("old", command=command, **often)
    site.produce([*messages(60), *messages(10, "late", labelled=False)])
    site.drain()
    old.post_all([*labels(20, "spam", source="vandal"), *labels(1, "ham", "early")])
    wait_until_all_are_current(site)
    site.until(lambda: first_kept(site), "the log to be trimmed")
    assert old.stop() == 0
    old = site.start("old", command=command)
    old.post_all(labels(5, "ham", "late"))
    before = old.models()
    assert old.stop() == 0

    new = site.start("new", **often)
    assert "starting from the checkpoint" in new.log
    assert summary(new.models()) == summary(before)
    assert "took back 20" in site.command("undo", "--source", "vandal", worker="new").stdout
    site.produce([*labels(10, "ham", "late")[5:], {"id": "early0", "text": "at last"}])
    site.agreed(new, classes={"ham": 51, "spam": 20})
    wait_until_all_are_current(site)
    site.agreed(new, site.start("empty"), site.start("old"))


def test_a_name_can_be_used_again_for_another_kind_of_model(site):
    first = site.start(model__kind="classic")
    first.post_all(messages(10))
    site.command("remove", "default")
    assert first.stop() == 0
    second = site.start()
    second.post_all(messages(6, "again"))
    empty = [site.start(kind, ready=False, model__kind=kind) for kind in ("classic", "adaptive")]
    for worker in empty:
        worker.wait_until_ready()
    model = site.agreed(second, *empty, classes={"ham": 4, "spam": 2})
    assert model["settings"]["kind"] == "adaptive"
    assert "kind" in empty[0].log  # a warning
