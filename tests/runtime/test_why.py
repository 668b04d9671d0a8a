"""Which lessons stand behind a verdict."""

import pytest

from streamnb.core import ledger
from tests.streams import label, lessons

ODD = {"text": "quince medlar loquat"}


@pytest.fixture
def worker(start, monkeypatch):
    monkeypatch.setattr(ledger, "_SEGMENT_ENTRIES", 8)
    worker = start()
    worker.send(*lessons(100))
    return worker


def teachers(worker, id):
    return [lesson["id"] for lesson in worker.command("why", id=id)["lessons"]]


def test_only_lessons_from_before_the_verdict_are_named_whether_stored_or_not(worker):
    worker.send(label("waited", "spam"), {"id": "early", "label": "spam"} | ODD, *lessons(20, 100))
    assert worker.ask(id="asked", **ODD)["label"] == "spam"
    worker.send({"id": "waited"} | ODD, {"id": "late", "label": "spam"} | ODD, *lessons(20, 120))
    named = teachers(worker, "asked")
    assert named[0] == "early" and not {"waited", "late"} & set(named)
    worker.restart(snapshot=True)
    assert teachers(worker, "asked") == named


def test_the_ledger_is_read_no_further_than_the_verdict(worker):
    worker.restart(snapshot=True)
    worker.state.store.delete(0, ledger.FEATURES, 64, 2**62)
    assert teachers(worker, "40") and max(map(int, teachers(worker, "40"))) < 40


def test_with_many_classes_the_evidence_is_for_the_verdict_in_the_headline(start):
    worker = start()
    worker.send(*({"text": f"word{n % 9}", "label": n % 9} for n in range(90)))
    given = worker.ask(id="asked", text="word0 quince")["label"]
    worker.send(*({"text": f"word0 quince {n}", "label": 1 + n % 2} for n in range(60)))
    answer = worker.command("why", id="asked")
    today = answer["now"]["probabilities"]
    assert given not in sorted(today, key=today.get)[-2:]
    assert answer["prediction"]["label"] == answer["explanation"]["label"] == given
    assert answer["explanation"]["against"] == answer["now"]["label"]


def test_a_lesson_is_not_said_to_share_a_number_that_it_does_not_have(start):
    worker = start()
    worker.send(*({"features": {"x": n + 50 * (n % 2), "y": 0}, "label": n % 2} for n in range(40)))
    worker.ask(id="asked", features={"x": 0.5, "y": 0})
    named = worker.command("why", id="asked")["lessons"]
    assert named and not any(lesson["words"] for lesson in named)


def test_a_verdict_that_was_like_no_lesson_still_says_so_after_its_label(worker):
    assert worker.ask(id="strange", text="Кто там")["unfamiliar"]
    assert worker.command("why", id="strange")["prediction"]["unfamiliar"]
    worker.send(label("strange", "spam"))
    answer = worker.command("why", id="strange")
    assert answer["prediction"]["unfamiliar"] and "unfamiliar" not in answer["now"]
