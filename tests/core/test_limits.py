"""A model's numbers are bounded, and so is its ledger."""

import logging

import pytest

from streamnb.core import limits
from streamnb.events import DeadLetter
from streamnb.log import codec
from tests.streams import content, label, lesson, lessons


def wide(n, name="a"):
    return {"id": n, "features": {f"v{n}": [0.5] * 100}, "label": name}


def test_a_lesson_that_would_pass_the_numbers_is_refused_by_every_way(start):
    worker = start(limits={"numbers": 650})
    answers = worker.send(wide(0), wide(1, "b"), wide(2), wide(3), wide(2, "c") | {"id": "new"})
    answers += worker.send(label(0, "c"))
    assert [type(answer) is DeadLetter for answer in answers] == [False] * 3 + [True] * 3
    assert "would come to 800, over 650: raise limits.numbers" in answers[3].reason
    worker.send(label(4, "a"), {"id": 4, "features": wide(4)["features"]})
    assert worker.inspect()["unmatched_labels"] == 1
    assert worker.send(wide(2, "b") | {"id": "fits"})[0]["label"]
    assert worker.model()["classes"] == {"a": 2, "b": 2}


def test_all_models_together_are_bounded_too(start):
    worker = start(limits={"all_numbers": 650})
    spread = [wide(0, name) | {"model": model, "id": name} for model in "klmn" for name in "ab"]
    two_vectors = {"id": "x", "model": "o", "features": wide(0)["features"] | wide(1)["features"]}
    answers = worker.send(*spread, two_vectors | {"label": "a"}, lesson("1", "a", model="text"))
    assert [type(answer) is DeadLetter for answer in answers] == [False] * 7 + [True] * 2 + [False]
    assert "would come to 800, over 650: raise limits.all_numbers" in answers[7].reason
    worker.command("remove", names=["k"])
    assert type(worker.ask(**spread[7])) is dict


def test_the_first_lesson_of_a_model_is_bounded_as_the_others_are(start):
    worker = start(limits={"numbers": 99})
    assert "limits.numbers" in worker.ask(**wide(0)).reason
    assert worker.inspect()["models"] == {}


@pytest.mark.parametrize("way", ["undo", "retract"])
@pytest.mark.parametrize("returning", ["classes", "numbers", "fields"])
def test_earlier_labels_return_only_as_far_as_the_model_has_room(start, way, returning):
    worker = start(limits={"fields": 3} if returning == "fields" else {"numbers": 350})
    worker.send(wide(0) | {"id": "kept"})
    for n in range(1, 6):
        if returning == "classes":
            worker.send(wide(0, f"c{n}") | {"id": n}, label(n, "a", "evil"))
        else:
            worker.send(wide(n), {"id": n, "forget": True, "source": "evil"})
        worker.send(wide(0) | {"id": f"other{n}", "source": "other"})
        worker.command("undo", source="other")  # which learns the model afresh, and frees the room
    promised = worker.command("preview", source="evil")
    assert promised["default"]["restored"] == 2
    if way == "undo":
        assert worker.command("undo", source="evil") == promised
    else:
        worker.send(*({"id": n, "retract": True, "source": "evil"} for n in range(1, 6)))
    described = worker.model()
    assert len(described["classes"]) * len(described["fields"]) == 3


def test_a_worker_starts_on_an_earlier_log_that_holds_too_many_and_says_so(
    start, monkeypatch, caplog
):
    monkeypatch.setattr(limits, "_MOST_NUMBERS_BEFORE_FORMAT_3", 500)
    writer, replica = start(), start()
    with monkeypatch.context() as patch:
        patch.setattr(codec, "FORMAT", 2)
        writer.send(*map(wide, range(20)), lesson("text", "a"))
    replica.state.journal.append(writer.state.journal.read(0, wait=True))
    replica.state.journal.commit()
    with caplog.at_level(logging.WARNING):
        replica.restart()
    assert replica.model()["classes"] == {"a": 6}
    assert "15 lesson(s) that an earlier release put on the log are left out" in caplog.text


@pytest.mark.parametrize("challenger", [None, {}, {"window": 30}], ids=str)
def test_silence_is_frozen_before_any_label_of_a_person(start, challenger):
    silence = {"kind": "classic", "confirm_after_events": 5, "silence_means": "ham"}
    worker, roomy = start(model=silence, limits={"ledger_lessons": 100}), start(model=silence)
    for each in worker, roomy:
        each.send(*lessons(60))
        if challenger is not None:
            each.command("challenge", model="default", settings=challenger)
        each.send(*(content(n, "ham") | {"id": f"silent{n}"} for n in range(500)))
        each.restart(snapshot=True)
        assert each.ask(**label("0", "other")).outcome == "corrected"
        assert each.ask(**label("silent490", "other")).outcome == "corrected"
    described = worker.model()
    assert described["sources"]["default"] == 61 and sum(described["sources"].values()) <= 110
    worker.command("rebuild")
    assert worker.digest() == roomy.digest()
    worker.send(*lessons(200, 60))  # now the oldest of people's labels must go
    assert worker.ask(**label("1", "other")).outcome == "waiting"
    assert 100 <= sum(worker.model()["sources"].values()) <= 110
