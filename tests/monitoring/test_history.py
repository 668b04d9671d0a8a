"""What the history keeps, so that a verdict can be explained the next day."""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from streamnb.monitoring import deciding
from tests.monitoring.watching import found, lessons, listed, message, on_disk, restarted
from tests.support import lines, streamnb

KEPT = {"keep_subjects": True}


def mails(count=60):
    for n, event in enumerate(lessons(count, ["ham", "spam"], source="archive")):
        subject = "lottery prize" if event["label"] == "spam" else "meeting agenda"
        yield event | {"text": None, "mail": f"Subject: {subject} {n}\n\n{event['text']}"}


def terms(answer):
    return {term["term"] for field in answer["explanation"]["fields"] for term in field["terms"]}


def test_a_file_of_the_last_release_opens_whole(watch, start):
    worker = start(monitoring=KEPT, models={"user:*": {"parent": "default"}})
    stored = Path(__file__).with_name("fixtures") / "history-1.db.xz"
    (path := worker.settings.state / "history.db").write_bytes(lzma.decompress(stored.read_bytes()))
    watch(worker).send({"id": "new", "text": "?"})
    assert listed(worker, model="default") == ["new", "waits", "sure"]
    assert found(worker) == ["new", "waits", "sure", *(f"e{n}" for n in reversed(range(40)))]
    [event] = worker.live("/verdicts", text="koln grüße zoe@")["events"]
    assert (event["title"], event["source"], event["label"]) == ("GRÜSSE aus Köln", "bob", "a")
    assert event["probabilities"]["a"] == pytest.approx(0.504651)
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)


def test_a_rescan_and_a_second_recipient_erase_no_verdict(watch):
    worker = watch(monitoring=KEPT)
    worker.send(*mails())
    mail = message("m", "lottery prize", "wordspam")
    assert worker.ask(**mail, source="ann")["label"] == "spam"
    worker.ask(**mail, source="bob")
    worker.send(*(message(f"h{n}", "lottery prize", "wordspam", label="ham") for n in range(60)))
    assert worker.ask(**mail, source="bob")["label"] == "ham"

    events = worker.live("/verdicts", text="m@example.org")["events"]
    assert [(e["source"], e["label"]) for e in events] == [
        ("bob", "ham"),
        ("bob", "spam"),
        ("ann", "spam"),
    ]
    assert found(worker, source="ann") == ["m"]
    last = worker.command("why", id="m")
    assert (last["prediction"]["label"], len(last["verdicts"])) == ("ham", 3)
    first = worker.command("why", id="m", verdict=events[-1]["number"])
    assert first["prediction"]["label"] == first["explanation"]["label"] == "spam"
    assert "lottery" in first["verdicts"][-1]["words"]


@pytest.mark.parametrize(
    "text",
    ["ÉTÉ", "ete", "strasse été", "ПРИВЕТ", "ann@home.example", "<Key.1@bücher>", "cy@", "uid7"],
)
def test_search_folds_any_script_and_finds_words_apart_recipients_and_the_message_id(watch, text):
    worker = watch(monitoring=KEPT)
    head = "To: Ann <ann@home.example>\nCc: cy@home.example\nMessage-ID:\n <key.1@bücher>"
    mail = f"{head}\nSubject: Été in der Straße, привет\n\nBody"
    worker.send({"id": "wanted", "mail": mail, "source": "uid7"}, message("other", "Lunch"))
    assert found(worker, text=text) == ["wanted"]
    assert found(worker, text=f"{text} lunch") == []


@pytest.mark.parametrize("keep_subjects", [True, False])
def test_after_a_restart_why_has_the_deciding_words_or_says_how_to_keep_them(watch, keep_subjects):
    worker = watch(monitoring={"keep_subjects": keep_subjects})
    worker.send(*mails())
    worker.send(message("junked", "lottery", "wordspam confidential"))
    worker = restarted(watch, worker)
    answer = worker.command("why", id="junked")
    assert answer["words_known"] == keep_subjects == ({"lottery", "wordspam"} <= terms(answer))
    assert ("monitoring.keep_subjects" in "".join(answer["notes"])) != keep_subjects
    assert answer["lessons"][0].get("subject", "").startswith("lottery") == keep_subjects
    assert (b"wordspam" in on_disk(worker)) == keep_subjects
    worker = restarted(watch, worker, keep_subjects=False)
    assert b"wordspam" not in on_disk(worker) and b"lottery" not in on_disk(worker)


def test_a_verdict_is_explained_after_its_event_has_left_the_window(watch):
    worker = watch(monitoring=KEPT, limits={"pending_events": 2})
    worker.send(*mails())
    worker.send(message("junked", "lottery", "wordspam"), *({"text": "x"} for _ in range(5)))
    answer = worker.command("why", id="junked")
    assert (answer["prediction"]["label"], answer["subject"]) == ("spam", "lottery")
    assert "lottery" in answer["verdicts"][0]["words"]
    assert "limits.pending_events" in answer["notes"][0]


def test_why_names_the_history_where_it_has_lost_the_words(watch):
    worker = watch(monitoring=KEPT | {"history": 5, "unsure_events": 0})
    worker.send(*mails(), {"id": "old", "text": "wordspam"}, *({"text": "x"} for _ in range(9)))
    notes = "".join(restarted(watch, worker).command("why", id="old")["notes"])
    assert "monitoring.history" in notes and "keep_subjects" not in notes


def test_why_shows_a_stored_number_as_it_shows_a_fresh_one(watch):
    worker = watch()
    worker.send(*({"features": {"x": n % 2 + n / 100}, "label": n % 2} for n in range(40)))
    worker.send({"id": "a", "features": {"x": 0.1 + 0.2}})
    assert "0.3" in terms(restarted(watch, worker).command("why", id="a"))


def test_an_event_given_to_a_parent_does_not_get_the_subject_of_a_layers_id(watch):
    worker = watch(monitoring=KEPT, models={"team:*": {"parent": "default"}})
    worker.send(*mails(), message("x", "Salaries") | {"model": "team:red", "label": "private"})
    assert worker.command("why", id="x", model="team:red")["subject"] == "Salaries"
    assert "subject" not in worker.command(
        "why", event=b'{"id": "x", "text": "?"}', model="default"
    )


def test_no_verdict_goes_without_its_words_when_more_wait_than_memory_may_hold(watch, monkeypatch):
    monkeypatch.setattr(deciding, "_BYTES", 0)
    monkeypatch.setattr(deciding, "_SLICE_SECONDS", 0)
    worker = watch(monitoring=KEPT)
    worker.send(*mails())
    worker.send(*(message(f"m{n}", "lottery") for n in range(3)))
    assert all(worker.monitor.verdicts.verdicts_on(f"m{n}")[0].words for n in range(3))


def test_the_subjects_of_lessons_outlast_their_verdicts_and_are_bounded_too(watch):
    worker = watch(monitoring=KEPT | {"history": 5, "unsure_events": 0})
    worker.send(message("late", "Labelled by id"))
    worker.send({"id": "late", "label": "ham"})
    worker.live()
    worker.send(*mails(40))

    def subjects():
        return worker.monitor.verdicts.about([("default", id) for id in ("late", "e0", "e99")])

    assert (len(found(worker)), subjects()["default", "late"].subject) == (5, "Labelled by id")
    worker.send(*list(mails(100))[40:])
    assert list(subjects()) == [("default", "e99")]


def test_erase_reaches_the_deciding_words_and_the_subjects_of_old_lessons(watch):
    worker = watch(monitoring=KEPT | {"history": 10})
    worker.send(message("old", "secretsubject", "secretword", label="spam", source="leaver"))
    worker.send(*mails())
    worker.send(message("new", "Hello", "secretword", source="leaver"))
    assert "secretword" in terms(worker.command("why", id="new"))
    assert b"secretsubject" in on_disk(worker) and b"secretword" in on_disk(worker)
    worker.command("undo", source="leaver", erase=True)
    assert b"secret" not in on_disk(worker) and b"lottery" in on_disk(worker)


def test_run_keeps_subjects_and_words_for_a_later_why(tmp_path):
    (config := tmp_path / "settings.toml").write_text("[monitoring]\nkeep_subjects = true")
    junked = {"id": "junked", "mail": "To: ann@example.org\nSubject: Your lottery\n\nwordspam"}
    (events := tmp_path / "events.jsonl").write_text(lines([*mails(), junked]))
    state = ("--state", tmp_path / "state")
    streamnb("run", events, "--config", config, *state)
    shown = streamnb("why", "junked", *state).stdout
    assert all(
        text in shown for text in ("Your lottery", "ann@example.org", "wordspam", '"lottery prize')
    )
    of_lesson = json.loads(streamnb("why", "e7", "--json", *state).stdout)
    assert terms(of_lesson) & {"lottery", "meeting"}
    assert "only the subject" in of_lesson["notes"][0]


def test_the_verdicts_on_an_id_are_those_of_a_model_and_its_layers(watch):
    worker = watch(models={"user:*": {"parent": "default"}})
    worker.send(*lessons(10), *lessons(10, model="other"))
    worker.send(*({"id": "x", "model": m, "text": "?"} for m in ("user:a", "other", "user:b")))
    verdicts = worker.command("why", id="x", model="user:a")["verdicts"]
    assert [verdict["model"] for verdict in verdicts] == ["user:b", "user:a"]


def test_an_erasure_takes_a_class_name_with_it_and_leaves_the_sources_other_models(watch):
    worker = watch(monitoring=KEPT)
    worker.send(*mails(), *lessons(4, model="other"))
    worker.send(message("odd", "Hello", label="secretclass", source="leaver"))
    worker.send(
        {"id": "near", "mail": "Subject: lottery prize\n\nwordspam"},
        message("far", "Elsewhere", model="other", source="leaver"),
    )
    assert "secretclass" in worker.live("/verdicts", text="near")["events"][0]["probabilities"]
    worker.command("undo", source="leaver", model="default", erase=True)
    assert (b"secretclass" in on_disk(worker), found(worker)[:2]) == (False, ["far", "near"])
    worker.worker.tick()
    assert "secretclass" not in json.dumps(worker.live(model="default")) + worker.scrape().text
