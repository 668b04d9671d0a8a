import sqlite3
import time
from base64 import b64encode
from contextlib import closing

import pytest
from pydantic_core import to_json

from tests.monitoring.watching import found, lessons, listed, message, on_disk, restarted


def test_the_latest_unsure_events_are_listed_until_they_get_a_label(watch):
    worker = watch(monitoring={"unsure_events": 3})
    worker.send(*lessons(100))
    assert worker.ask(id="sure", text="worda")["status"] == "ok"
    worker.send(*({"id": id, "text": "unheard of"} for id in "pqrs"))
    assert listed(worker) == ["s", "r", "q"]
    worker.send({"id": "r", "label": "a"}, {"id": "q", "text": "unheard of", "label": "b"})
    assert listed(worker) == ["s", "p"]
    worker.send({"id": "p", "label": "b"})
    worker.send({"id": "t", "text": "?"}, {"id": "t", "label": "a"})
    worker.send({"id": "r", "text": "unheard of"})
    assert listed(worker) == ["s"]
    worker.send({"id": "early", "label": "a"})
    worker.send({"id": "early", "text": "?"})
    assert listed(worker) == ["s"]
    worker.send({"id": "p", "retract": True}, {"id": "s", "label": "a", "source": "live-page"})
    assert listed(worker) == ["p", "s"]  # the page's own labels stay, to be taken back


def test_an_unsure_event_is_shown_by_its_beginning(watch):
    worker = watch()
    raw = b"From: a@example.org\nSubject: =?utf-8?q?caf=C3=A9?=\n\n" + b"long " * 100_000
    worker.send(
        {"features": {"height": 5.5, "vip": True, "plan": None}},
        {"text": {"subject": "Hi", "body": "Lunch?"}},
        {"text": "x" * 100_000},
        {"mail_base64": b64encode(raw).decode()},
    )
    worker.send({"mail": "Content-Type: text/plain; charset=latin-1\n\ncafé"})
    as_text, mail, long, fields, numbers = shown = worker.live()["unsure"]
    assert as_text["detail"] == "café"
    assert (mail["title"], mail["detail"][:25]) == ("café", "a@example.org · long long")
    assert long["title"].startswith("xxx")
    assert (fields["title"], fields["detail"]) == ("Hi", "body: Lunch?")
    assert numbers["detail"] == "height: 5.5 · vip: true"
    assert len(to_json(shown)) < 2500


def test_a_ticket_is_found_by_its_subject_whatever_its_columns_are_called(watch):
    worker = watch(monitoring={"keep_subjects": True})
    worker.send(
        {"id": "a", "text": {"Description": "Twice", "Subject": "Charged", "From": "Ann"}},
        {"id": "b", "text": {"Summary": "Locked out", "Details": "No code"}},
        {"id": "c", "features": {"plan": "pro"}},
    )
    worker = restarted(watch, worker)
    shown = [(event["title"], event["detail"]) for event in worker.live()["unsure"]]
    assert shown == [("", ""), ("Locked out", ""), ("Charged", "Ann")]
    assert found(worker, text="locked") == ["b"]


def test_the_list_can_be_turned_off(watch):
    worker = watch(monitoring={"unsure_events": 0})
    worker.send({"text": "private"})
    assert b"private" not in to_json(worker.live())


def test_a_model_lists_its_own_events_and_its_layers_and_a_busy_one_crowds_out_no_other(watch):
    worker = watch(
        monitoring={"history": 10, "unsure_events": 2}, models={"user:*": {"parent": "default"}}
    )
    worker.send(*({"id": model, "model": model, "text": "?"} for model in ("default", "user:a")))
    for part in range(3):
        worker.send(*({"id": f"{part}-{n}", "model": "busy", "text": "?"} for n in range(100)))
        assert listed(worker, model="busy") == [f"{part}-99", f"{part}-98"]
    assert listed(worker, model="default") == ["user:a", "default"]
    assert len(found(worker)) == 12


def test_verdicts_are_found_by_id_class_source_and_date_a_page_at_a_time(watch):
    worker = watch()
    worker.send(*lessons(500))
    start = time.time()
    worker.send(
        {"id": "sure_a", "text": "worda", "source": "ann"}, {"id": "sure%b", "text": "wordb"}
    )
    worker.send({"id": "e7", "label": "c", "source": "bob"})
    assert found(worker, text="SURE") == found(worker, since=start) == ["sure%b", "sure_a"]
    assert found(worker, text="%") == found(worker, since=start, label="b") == ["sure%b"]
    assert found(worker, source="ann") == ["sure_a"]
    assert found(worker, source="bob") == found(worker, label="c") == ["e7"]
    ids, query = [], {"until": start}
    while query.get("after", True):
        page = worker.live("/verdicts", **query)
        ids, query["after"] = ids + [event["id"] for event in page["events"]], page["next"]
    assert ids == [f"e{number}" for number in reversed(range(500))]


def test_a_message_that_is_taught_later_keeps_the_verdict_that_it_was_given(watch):
    worker = watch()
    worker.send(*lessons(50))
    worker.send({"id": "x", "text": "worda"})
    [given] = worker.live("/verdicts", text="x")["events"]
    worker.send({"id": "x", "text": "worda", "label": "b"})
    [later] = worker.live("/verdicts", text="x")["events"]
    assert (later["number"], later["label"]) == (given["number"], "a")


def test_the_queue_outlives_a_restart_and_subjects_do_only_while_a_setting_asks(watch):
    worker = watch()
    worker.send(message("ann", "Diagnosis", "confidential"))
    assert worker.live()["unsure"][0]["title"] == "Diagnosis"
    assert b"Diagnosis" not in on_disk(worker)
    worker = restarted(watch, worker, keep_subjects=True)
    worker.send(message("bob", "Salary", "confidential"))
    worker = restarted(watch, worker)
    shown = [(e["id"], e["title"], e["detail"]) for e in worker.live()["unsure"]]
    assert shown == [("bob", "Salary", "bob@example.org"), ("ann", "", "")]
    assert found(worker, text="salary") == ["bob"]
    assert b"confidential" not in on_disk(worker)
    worker = restarted(watch, worker, keep_subjects=False)
    assert (listed(worker), b"Salary" in on_disk(worker)) == (["bob", "ann"], False)
    worker = restarted(watch, worker, history=0)
    worker.send(message("eve", "Hello"))
    assert (listed(worker), on_disk(worker)) == (["eve"], b"")


@pytest.mark.parametrize("page_is_served", [True, False])
@pytest.mark.parametrize(
    ("events", "operation"),
    [
        ([{"source": "leaver"}], ("undo", {"source": "leaver", "erase": True})),
        ([{}, {"source": "leaver", "label": "a"}], ("undo", {"source": "leaver", "erase": True})),
        ([{"model": "gone"}], ("remove", {"names": ["gone"]})),
        ([{}, {"label": "a"}, {"mail": None, "forget": True}], ("rebuild", {})),
    ],
)
def test_nothing_of_what_was_erased_is_on_the_page_or_in_its_file(
    watch, events, operation, page_is_served
):
    worker = watch(monitoring={"keep_subjects": True})
    worker.send(*lessons(3), *lessons(3, model="gone"), message("stays", "Lunch"))
    for event in events:
        worker.send(message("secret-id", "secret subject", "secret words") | event)
    assert "secret-id" in found(worker)
    assert b"secret subject" in on_disk(worker)
    if not page_is_served:
        worker.monitor.close()
        worker.restart()
    worker.command(operation[0], **operation[1])
    assert b"secret" not in on_disk(worker)
    worker = worker if page_is_served else watch(worker)
    assert b"secret" not in to_json([worker.live(), worker.live("/verdicts")])
    assert listed(worker) == ["stays"]


@pytest.mark.parametrize("newer", [True, False])
def test_a_file_that_cannot_be_used_does_not_stop_the_worker(watch, start, caplog, newer):
    worker = start()
    path = worker.settings.state / "history.db"
    path.write_bytes(b"" if newer else b"damaged" * 1000)
    if newer:
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 3")
    watch(worker).send({"id": "x", "text": "?"})
    assert (listed(worker), path.exists()) == (["x"], False)
    assert "history.db" in caplog.text
