"""Named tokens, on a real worker, by every route that it has."""

import json
import re

import pytest

from streamnb.config.settings import load_settings
from streamnb.errors import StreamnbError
from streamnb.serve.guard import OPEN_PATHS
from tests.monitoring.watching import lessons
from tests.server import serving
from tests.support import free_port, lines, streamnb

TOKENS = {
    "gateway": {"may": ["score"]},
    "helpdesk": {"may": ["score", "teach"], "models": ["tickets", "user:*"]},
    "reporter": {"may": ["teach"]},
    "ann": {"may": ["read", "manage"], "models": ["user:ann"]},
    "lead": {"may": ["read", "manage"], "models": ["secret-site"]},
    "auditor": {"may": ["read"]},
}
PAGE_ROUTES = (
    "",
    "/models",
    "/labels",
    "/verdicts",
    "/lessons",
    "/mine",
    "/sources",
    "/classes",
    "/why",
    "/moves",
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    tokens = {name: rights | {"token": f"{name}-key"} for name, rights in TOKENS.items()}
    with serving(
        tmp_path_factory.mktemp("state"),
        http__token="all-key",
        http__tokens=json.dumps(tokens),
        models=json.dumps({"user:*": {"parent": "secret-site"}}),
        monitoring__keep_subjects=True,
    ) as server:
        server.post_all(lessons(60, prefix="secret-id", model="secret-site", source="secret-user"))
        server.post_all(
            {"id": f"secret-row{n}", "model": "tickets", "features": {"x": n, "y": n % 7}}
            | {"label": "ab"[n < 30]}
            for n in range(60)
        )
        server.post({"id": "waits", "model": "user:bob", "text": "secret subject"})
        server.post({"id": "secret-bob", "model": "user:bob", "text": "worda", "label": "a"})
        server.post({"id": "waits", "model": "user:ann", "text": "her subject"})
        server.post({"id": "hers", "model": "user:ann", "text": "worda"})
        yield server


def ask(server, name, method, path, **request):
    headers = {"Authorization": f"Bearer {name}-key"} | request.pop("headers", {})
    return server.http.request(method, path, headers=headers, **request)


def send(server, name, event):
    return ask(server, name, "POST", "/v1/events", json=event)


def routes(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    stable = [(m.upper(), path) for path in paths.keys() - OPEN_PATHS for m in paths[path]]
    return stable + [("GET", f"/v1/live{path}") for path in PAGE_ROUTES]


@pytest.mark.parametrize("name", ["gateway", "helpdesk", "reporter"])
def test_a_token_that_scores_or_teaches_gets_403_from_every_other_route(server, name):
    asked = {"params": {"model": "tickets", "id": "secret-row1"}, "json": {"text": "worda"}}
    others = [route for route in routes(server) if route != ("POST", "/v1/events")]
    assert {("GET", "/metrics"), ("GET", "/v1/review"), ("POST", "/v1/undo")} <= set(others)
    assert {ask(server, name, *route, **asked).status_code for route in others} == {403}


@pytest.mark.parametrize(
    ("name", "event", "status"),
    [
        ("gateway", {"text": "x"}, 200),
        ("gateway", {"text": "x", "label": "a"}, 403),
        ("gateway", {"id": "secret-id1", "forget": True}, 403),
        ("gateway", {"id": "secret-id1", "retract": True}, 403),
        ("reporter", {"text": "x"}, 403),
        ("reporter", {"text": "x", "label": "a"}, 200),
        ("helpdesk", {"text": "x"}, 403),
        ("helpdesk", {"text": "x", "model": "user:eve"}, 200),
        ("helpdesk", {"text": "x", "model": "tickets2"}, 403),
        ("auditor", {"text": "x"}, 403),
        ("auditor", {"txet": "x"}, 403),
        ("nobody", {"text": "x"}, 401),
    ],
)
def test_an_event_needs_its_right_and_its_model(server, name, event, status):
    assert send(server, name, event).status_code == status


def test_one_forbidden_line_refuses_all_of_them(server):
    events = [{"model": "user:new", "text": "x", "label": "a"}, {"text": "x"}]
    ndjson = {"headers": {"Content-Type": "application/x-ndjson"}, "content": lines(events)}
    refused = ask(server, "helpdesk", "POST", "/v1/events", **ndjson)
    assert (refused.status_code, refused.json()["error"][:7]) == (403, "line 2:")
    assert "user:new" not in server.models()


def test_labels_carry_the_name_of_their_token_so_that_undo_finds_them(server):
    model = {"model": "user:cy"}
    send(server, "helpdesk", {"id": "kept", "text": "wordb"} | model)
    server.post({"id": "kept", "label": "b", "source": "boss"} | model)
    send(server, "helpdesk", {"id": "kept", "retract": True, "source": "boss"} | model)
    send(server, "helpdesk", {"text": "worda", "label": "a", "source": "boss"} | model)
    mail = {"headers": {"Content-Type": "message/rfc822"}, "content": "Subject: Hi\n\nworda"}
    ask(server, "helpdesk", "POST", "/v1/events?model=user:cy&label=a&source=boss", **mail)
    assert server.models()["user:cy"]["sources"] == {"boss": 1, "helpdesk": 2}
    assert "sends labels in another source's name" in server.log

    undo = "/v1/undo?model=user:cy&source=helpdesk"
    shown = server.http.post(f"{undo}&dry_run=true").json()
    assert (shown["labels"], shown["removed"], list(shown["models"])) == (2, 2, ["user:cy"])
    assert server.http.post(undo).json() == shown
    assert server.models()["user:cy"]["sources"] == {"boss": 1}


def test_an_explanation_names_no_other_event_to_a_token_that_may_not_read(server):
    event = {"model": "tickets", "features": {"x": 3, "y": 3}, "explain": True}
    answer = send(server, "helpdesk", event)
    assert answer.json()["explanation"]["fields"]
    assert "secret" not in answer.text
    assert "nearest" not in answer.json()["explanation"]


@pytest.mark.parametrize("model", [None, "user:ann", "secret-site", "user:bob"])
@pytest.mark.parametrize("id", ["waits", "hers"])
def test_a_token_for_one_layer_sees_nothing_of_other_models_by_any_route(server, model, id):
    query = {"id": id, "source": "nobody", "dry_run": True} | ({"model": model} if model else {})
    for method, path in routes(server):
        if path == "/v1/why" and method == "POST":
            answer = ask(server, "ann", method, path, json={"text": "worda", "model": model or "x"})
        else:
            answer = ask(server, "ann", method, path, params=query)
        if model in ("secret-site", "user:bob"):
            assert answer.status_code == 403, path
        else:
            assert not re.search("secret-id|secret subject|user:bob|tickets", answer.text), path


def test_a_token_sees_the_queue_of_its_own_models_and_changes_no_layer_of_others(server):
    [event] = ask(server, "ann", "GET", "/v1/review").json()["events"]
    assert (event["id"], event["subject"], event["audit"]) == ("waits", "her subject", False)
    assert ask(server, "lead", "GET", "/v1/review?model=secret-site").json() == {"events": []}
    assert "secret subject" in ask(server, "auditor", "GET", "/v1/review").text
    assert ask(server, "lead", "POST", "/v1/undo?model=secret-site&source=x").status_code == 403
    assert ask(server, "auditor", "POST", "/v1/promote?model=tickets").status_code == 403
    metrics = ask(server, "lead", "GET", "/metrics").text
    assert 'model="secret-site"' in metrics and "streamnb_ready 1" in metrics


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('token = "k"\nmay = ["write"]', "http.tokens.a.may.0: Input should be 'score'"),
        ('token = "k"\nmay = []', "at least 1 item"),
        ('token = " "\nmay = ["read"]', "not empty"),
        ('token = "k"\nmay = ["read"]\nmodels = ["*:a"]', "a star in models must come last"),
        ('token = "all"\nmay = ["read"]', "http.tokens.a has the same token as http.token"),
    ],
)
def test_a_mistake_in_a_token_is_named(tmp_path, table, message):
    (file := tmp_path / "a.toml").write_text(f'[http]\ntoken = "all"\n[http.tokens.a]\n{table}')
    with pytest.raises(StreamnbError, match=message):
        load_settings(file)


def test_the_secret_may_come_from_the_environment(tmp_path, monkeypatch):
    (file := tmp_path / "a.toml").write_text('[http.tokens.helpdesk]\nmay = ["read"]')
    monkeypatch.setenv("STREAMNB_HTTP__TOKENS__HELPDESK__TOKEN", "12345")
    http = load_settings(file).http
    assert (http.has_tokens, http.tokens["helpdesk"].token.get_secret_value()) == (True, "12345")


def test_only_the_worker_that_listens_needs_the_secrets(tmp_path):
    tables = '[http.tokens.desk]\nmay = ["teach"]\n[http.tokens.ann]\nmay = ["read"]'
    (file := tmp_path / "a.toml").write_text(tables)
    flags = "--config", file, "--state", tmp_path / "state"
    assert "learned 3," in streamnb("run", *flags, stdin=lines(lessons(3))).stderr
    serve = "serve", *flags, "--http", f"127.0.0.1:{free_port()}"
    refused = streamnb(*serve, expect=2, http__tokens__desk__token="key")
    assert "STREAMNB_HTTP__TOKENS__ANN__TOKEN" in refused.stderr
