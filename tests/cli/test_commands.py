"""The commands and routes that account for a model and move it, through a running worker."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from streamnb import Classifier
from streamnb.errors import StreamnbError
from streamnb.store.requests import ask, call_worker
from tests.server import serving
from tests.streams import content, label, lesson, lessons, unlabelled
from tests.support import COMMAND, environment, lines, missing, parsed, streamnb, wait_for

POISON = f"cheap replica watches {content(1, 'spam')['text']}"
MESSAGE = f"From: shop@example.net\nSubject: {POISON}\n\n{POISON} for you"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    state = tmp_path_factory.mktemp("long" * 20) / "state"  # too long for a socket's address
    with serving(state, http__token="secret") as server:
        server.state = state
        yield server


def run(server, *arguments, **keywords):
    return streamnb(*arguments, "--state", server.state, **keywords)


def test_run_goes_through_it_and_learns_a_file_once(server, tmp_path):
    events = [
        *({"model": "bulk"} | {k: e[k] for k in ("text", "label")} for e in lessons(1200)),
        {"id": 5},
    ]
    (file := tmp_path / "events.jsonl").write_text(lines(events))
    alone = parsed(streamnb("run", file, "--state", tmp_path / "alone", expect=1).stdout)
    first, again = run(server, "run", file, expect=1), run(server, "run", file, expect=1)
    assert parsed(first.stdout) == alone and "line 1201: rejected" in first.stderr
    assert "learned 1,200" in first.stderr and "learned 0" in again.stderr
    assert server.models()["bulk"]["version"] == 1200


def test_a_wrong_verdict_is_traced_to_the_source_that_taught_it(server, tmp_path):
    def mail(id, text, **keys):
        return {"id": id, "mail": f"From: s{id}@example.org\nSubject: {text}\n\n{text}"} | keys

    server.post_all(
        [mail(e["id"], e["text"], label=e["label"], source="staff") for e in lessons(150)]
    )
    server.post_all(
        [mail(f"p{n}", f"{POISON} {n}", label="ham", source="\x1bevil") for n in range(12)]
    )
    given = server.post({"id": "wrong", "mail": MESSAGE})
    server.post_all(
        [lesson("later", "ham"), label("wrong", "spam", "ann"), label("p5", "spam", "ann")]
    )
    before, events = (
        server.models(),
        server.http.get("/metrics").text.count("streamnb_events_total"),
    )
    why = json.loads(run(server, "why", "wrong", "--json").stdout)
    assert why == server.http.get("/v1/why", params={"id": "wrong"}).json()
    assert why["prediction"] == given and given["label"] == "ham"
    assert [(vote["source"], vote["label"]) for vote in why["history"]] == [("ann", "spam")]
    scores = [own["score"] for own in why["lessons"]]
    assert scores == sorted(scores, reverse=True) and why["lessons"][0]["source"] == "\x1bevil"
    assert set(POISON.split()) & set(" ".join(why["lessons"][0]["words"]).split())
    shown = run(server, "why", "wrong").stdout
    assert "Today, for ham (+)" in shown
    assert (
        "spam" in shown and "by ann on 20" in shown and "\\x1bevil" in shown and "\x1b" not in shown
    )

    (file := tmp_path / "message.eml").write_text(MESSAGE + " today")
    of_file = json.loads(run(server, "why", file, "--json").stdout)
    posted = server.http.post(
        "/v1/why", content=file.read_bytes(), headers={"Content-Type": "message/rfc822"}
    )
    assert of_file == posted.json() and not of_file["stored"] and of_file["words_known"]
    assert "knows no id 'nothing'" in run(server, "why", "nothing", expect=2).stderr
    assert server.models() == before
    assert server.http.get("/metrics").text.count("streamnb_events_total") == events

    listed = parsed(run(server, "lessons", "--source", "\x1bevil", "--json").stdout)
    assert [(own["id"], own["source"], len(own["history"])) for own in listed[5:7]] == [
        ("p5", "ann", 2),
        ("p6", "\x1bevil", 1),
    ]
    assert server.models()["default"]["overridden_labels"] == {"\x1bevil": 1}
    since = listed[5]["time"]
    assert [
        own["id"]
        for own in parsed(
            run(server, "lessons", "--since", since, "--label", "spam", "--json").stdout
        )
    ] == ["p5", "wrong"]
    assert (
        "would take back 2 labels"
        in run(server, "undo", "--source", "ann", "--since", since, "--dry-run").stdout
    )
    assert (
        "write it as 2026"
        in run(server, "undo", "--source", "ann", "--since", "1/2/26", expect=2).stderr
    )


def test_lessons_come_in_pages_behind_the_token(server):
    server.post_all(lessons(25, model="paged"))
    found, asked = [], {"model": "paged", "limit": 10}
    while asked.get("after", "") is not None:
        page = server.http.get("/v1/lessons", params=asked).json()
        found, asked["after"] = [*found, *(own["id"] for own in page["lessons"])], page["next"]
    assert found == [str(n) for n in range(25)]
    for path, status in ("?limit=0", 422), ("?after=x", 422), ("?since=x", 422), ("?model=x", 404):
        assert server.status(f"/v1/lessons{path}") == status
    for path in "/v1/lessons", "/v1/why?id=1":
        assert server.http.get(path, headers={"Authorization": ""}).status_code == 401
    assert {"/v1/lessons", "/v1/why"} <= server.http.get("/openapi.json").json()["paths"].keys()


def test_a_model_moves_with_its_history_and_is_changed_while_it_runs(server, tmp_path):
    offline, file, model = (
        ("--state", tmp_path / "offline"),
        tmp_path / "model.snb",
        ("--model", "moved"),
    )
    events = [*lessons(700, source="staff"), label("3", "other", "evil"), label("early", "ham")]
    streamnb("run", *offline, stdin=lines(events))
    streamnb("export", file, *offline)
    digest = json.loads(streamnb("inspect", "--json", *offline).stdout)["models"]["default"][
        "digest"
    ]
    assert (
        run(server, "import", file, *model).stdout
        == f"Imported moved with 700 lessons from {file}\n"
    )
    assert "--replace" in run(server, "import", file, *model, expect=2).stderr
    moved = server.models()["moved"]
    assert (moved["digest"], moved["waiting_labels"]) == (digest, 1)
    probes = unlabelled(lessons(5, 900, model="moved"))
    library = Classifier.load(file)
    assert [library.predict_proba_one(probe["text"]) for probe in probes] == [
        answer["probabilities"] for answer in server.post_all(probes)
    ]
    assert "1 earlier label restored" in run(server, "undo", "--source", "evil", *model).stdout
    assert (
        "window 50 in place of 0" in run(server, "challenge", "--set", "window=50", *model).stdout
    )
    server.post_all(lessons(20, 700, model="moved"))
    assert "On the same 20 labels" in run(server, "inspect", *model).stdout
    run(server, "promote", *model)
    assert sum(server.models()["moved"]["classes"].values()) == 50
    run(server, "import", file, *model, "--replace")
    assert server.models()["moved"]["digest"] == digest


def test_a_layer_that_is_imported_without_its_parent_says_so(tmp_path):
    events = lines([*lessons(10), lesson("own", "ham", model="ann")])
    streamnb("run", stdin=events, state=tmp_path / "a", models__ann__parent="default")
    streamnb("export", file := tmp_path / "ann.snb", "--model", "ann", state=tmp_path / "a")
    done = streamnb("import", file, state=tmp_path / "b")
    assert "with 1 lesson from" in done.stdout and "a layer on 'default'" in done.stderr
    assert streamnb("import", file, "--replace", state=tmp_path / "a").stderr == ""


def test_a_mapping_that_is_left_unused_is_named(tmp_path):
    mapping = {"inputs__desk__topic": "tickets", "inputs__desk__text": "value.body"}
    done = streamnb("run", stdin='{"body": "Hi"}', state=tmp_path, expect=1, **mapping)
    assert "--input desk" in done.stderr
    with serving(tmp_path, **mapping) as server:
        assert "tickets will not be read" in server.log


def test_a_name_that_the_locale_cannot_write_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    streamnb("run", stdin=lines([lesson("a", "Büro")]), state=tmp_path)
    assert "B\\xfcro" in streamnb("lessons", state=tmp_path, command=COMMAND).stdout


def test_why_names_the_source_that_did_most_and_not_the_one_with_most_lessons(tmp_path):
    poison = {"id": "p", "text": POISON, "label": "ham", "source": "evil"}
    events = [*lessons(150, source="staff"), poison, {"id": "wrong", "text": POISON}]
    streamnb("run", stdin=lines(events), state=tmp_path)
    shown = streamnb("why", "wrong", state=tmp_path).stdout
    assert shown.count("staff") > 5 and "of that came from evil" in shown


def test_the_list_of_commands_cuts_no_summary_short():
    assert "..." not in streamnb("--help").stdout.partition("Commands:")[2]


def test_no_request_ends_it(server):
    (server.state / "requests" / "1.ask").write_text('{"what": "command"}')
    channel = call_worker(server.state)
    for request in (
        ("undo", {"source": "s", "until": 1}),
        ("redo", {}),
        ("undo", 5),
        ("promote", {}),
    ):
        with pytest.raises(StreamnbError):
            ask(channel, server.state, request, print)
    channel.send("not", "a", "request")
    channel.close()
    assert server.post(content(1, "ham"))["id"]


def test_a_command_whose_caller_has_gone_is_not_carried_out(server):
    server.post(lesson("a", "ham", model="spared"))
    server.process.send_signal(signal.SIGSTOP)
    try:
        with subprocess.Popen(
            [*COMMAND, "remove", "spared", "--state", server.state], env=environment()
        ) as caller:
            wait_for(lambda: list(server.state.glob("requests/*.socket")), "the request")
            caller.kill()
    finally:
        server.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not list(server.state.glob("requests/*.socket")), "the worker to look")
    assert "spared" in server.models()


def test_root_can_look_after_another_users_worker():
    if os.geteuid():
        missing("root")
    script = """
import os, sys
from streamnb.cli.main import main
from streamnb.runtime.warm_up import warm_up
import streamnb.cli.wiring, streamnb.cli.streams, streamnb.monitoring.drift
warm_up()
sys.argv[2] == "run" and (os.setgid(65534), os.setuid(65534))
os.umask(0o027)
sys.argv[1:] = [*sys.argv[2:], "--state", sys.argv[1]]
main()
"""
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 65534, 65534)
        state = Path(folder, "state")
        command, pipes = (
            [sys.executable, "-c", script, state],
            dict.fromkeys(("stdin", "stdout"), subprocess.PIPE),
        )
        with subprocess.Popen([*command, "run"], text=True, env=environment(), **pipes) as worker:
            worker.stdin.write(lines(lessons(1)))
            worker.stdin.flush()
            assert worker.stdout.readline()
            assert b"version 1" in subprocess.check_output([*command, "inspect"], env=environment())
            worker.stdin.close()
            assert worker.wait(60) == 0
        (state / "acknowledged").unlink()
        subprocess.check_output([*command, "rebuild"], env=environment())
        assert {path.stat().st_uid for path in state.rglob("*")} == {65534}
