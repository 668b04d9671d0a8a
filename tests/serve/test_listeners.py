"""Opening, limits and closing. Here the test stands where the worker would, and can stall."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import pytest

from streamnb.config.settings import load_settings
from streamnb.errors import Rejected, StreamnbError
from streamnb.runtime.health import Health
from streamnb.runtime.inbox import Inbox
from streamnb.serve.gateway import SMALL_BYTES, Gateway, Hold
from streamnb.serve.listeners import open_listeners
from tests.serve.mail import connect, exchange, http_request, message, read_all, request
from tests.server import serving
from tests.support import free_port, lines, parsed, streamnb, wait_for

CHECK = request("CHECK", message("ham", 1))
TEMPFAIL = b"SPAMD/1.1 75 EX_TEMPFAIL"


@contextmanager
def listeners(capacity=10, health=None, http=(), spamd=(), **both):
    ports = SimpleNamespace(http=free_port(), spamd=free_port())
    settings = load_settings(
        http={"address": f"127.0.0.1:{ports.http}"} | both | dict(http),
        spamd={"address": f"127.0.0.1:{ports.spamd}"} | both | dict(spamd),
    )
    inbox = Inbox(capacity)
    gateway = Gateway(settings, inbox, health or Health(None, can_score=True))
    with (
        open_listeners(gateway, [], lambda: False, lambda: None),
        httpx.Client(
            base_url=f"http://127.0.0.1:{ports.http}", timeout=120, trust_env=False
        ) as web,
    ):
        try:
            yield SimpleNamespace(ports=ports, inbox=inbox, gateway=gateway, web=web)
        finally:
            inbox.close()


def test_while_the_worker_starts_it_is_alive_and_says_why_it_is_not_ready():
    with listeners(health=Health("catching up"), answer_seconds=0.1) as d:
        assert d.web.get("/healthz").status_code == 200
        for response in (d.web.get("/readyz"), d.web.post("/v1/events", json={"text": "a"})):
            assert response.status_code == 503
            assert "catching up" in response.json()["error"]
        assert exchange(d.ports.spamd, CHECK).startswith(TEMPFAIL)
        assert len(d.inbox) == 0


def test_a_full_queue_refuses_at_once():
    with listeners(capacity=1, answer_seconds=600) as d, connect(d.ports.spamd) as waiting:
        waiting.sendall(CHECK)
        wait_for(lambda: len(d.inbox) == 1)
        response = d.web.post("/v1/events", json={"text": "a"})
        assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
        assert b"worker.queue_requests" in exchange(d.ports.spamd, CHECK)


def test_a_label_that_waited_too_long_is_refused_and_never_learned(start):
    with listeners(answer_seconds=0.1) as d:
        assert d.web.post("/v1/events", json={"text": "a", "label": "b"}).status_code == 429
        tell = request("TELL", b"a", Set="local", Message_class="ham")
        assert exchange(d.ports.spamd, tell).startswith(TEMPFAIL)
        assert d.inbox.serve(start().worker) == 0


def test_a_long_request_is_queued_in_parts_and_says_which_lines_were_not_taken(start):
    worker, events = start().worker, [{"text": "a", "label": "b"}] * 300
    with listeners(answer_seconds=600) as d, ThreadPoolExecutor() as pool:
        headers = {"Content-Type": "application/x-ndjson"}
        asked = pool.submit(d.web.post, "/v1/events", content=lines(events), headers=headers)
        assert d.inbox.serve(worker, timeout=120) == 1
        d.inbox.close()
        answers = parsed(asked.result().text)
    assert [answer.get("kind") for answer in answers] == [None] * 250 + ["unavailable"] * 50
    assert worker.fold.models["default"].model.class_lessons() == {"b": 250}


def test_an_answer_that_nobody_reads_counts_as_held(start):
    with listeners(answer_seconds=600) as d:
        with connect(d.ports.http) as client:
            client.sendall(http_request({"text": "a", "meta": "x" * 15_000_000}))
            d.inbox.serve(start().worker, timeout=120)
            assert client.recv(12) == b"HTTP/1.1 200"
            d.web.get("/healthz")  # a turn of the listeners' loop
            assert d.gateway.held_bytes > 15_000_000
        wait_for(lambda: d.gateway.held_bytes == 0)


def test_a_client_that_stalls_is_dropped():
    post = http_request({"text": "a"})
    with listeners(read_seconds=0.5, answer_seconds=0.1) as d, ExitStack() as stack:
        sent = [(d.ports.spamd, CHECK[:-1]), (d.ports.http, post[:30])]
        clients = [stack.enter_context(connect(port)) for port, _ in sent]
        for client, (_, data) in zip(clients, sent, strict=True):
            client.sendall(data)
        assert read_all(clients[0]).startswith(TEMPFAIL)
        assert read_all(clients[1]) == b""
    with listeners(read_seconds=0.5, answer_seconds=100) as d, connect(d.ports.http) as client:
        client.sendall(post[:-1])
        assert read_all(client).startswith(b"HTTP/1.1 408")
        wait_for(lambda: d.gateway.held_bytes == 0)


def test_connections_past_the_limit_are_told_to_try_again():
    with listeners(connections=1) as d:
        with connect(d.ports.http), connect(d.ports.spamd), connect(d.ports.spamd) as second:
            assert b"spamd.connections" in read_all(second)
            assert "http.connections" in d.web.get("/healthz").json()["error"]
        wait_for(lambda: d.web.get("/healthz").status_code == 200)


def test_large_requests_cannot_take_the_memory_that_small_ones_need():
    gateway = Gateway(load_settings(), Inbox(1), Health())
    with Hold(gateway) as large, Hold(gateway) as small:
        large.add(gateway.large_bytes)
        small.add(SMALL_BYTES)
        with pytest.raises(Rejected, match="try again"):
            small.add(1)
        with pytest.raises(Rejected, match="in parts"):
            large.add(1)
    assert gateway.held_bytes == 0


def test_only_the_allowed_networks_reach_spamd():
    with listeners(spamd={"allow": ["127.0.0.2/32"]}) as d:
        with connect(d.ports.spamd) as stranger:
            assert read_all(stranger).startswith(b"SPAMD/1.1 77 EX_NOPERM")
        with connect(d.ports.spamd, source="127.0.0.2") as known:
            known.sendall(b"PING SPAMC/1.5\r\n\r\n")
            assert b"PONG" in read_all(known)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"http": {"address": "0.0.0.0:0"}}, "STREAMNB_HTTP__TOKEN"),
        ({"http": {"address": "[::]:0"}}, "STREAMNB_HTTP__TOKEN"),
        ({"http": {"token": " "}}, "not empty"),
        ({"spamd": {"address": "0.0.0.0:0"}}, "STREAMNB_SPAMD__ALLOW"),
        ({"spamd": {"allow": ["everyone"]}}, "spamd.allow"),
        ({"http": {"address": "8480"}}, "HOST:PORT"),
        ({"spamd": {"address": "localhost:99999"}}, "HOST:PORT"),
    ],
)
def test_an_unprotected_or_malformed_address_is_refused(settings, named):
    with pytest.raises(StreamnbError, match=named), listeners(**settings):
        pass


def test_a_socket_path_that_is_taken_is_left_alone(tmp_path):
    (tmp_path / "file").write_text("mine")
    with listeners(spamd={"address": str(tmp_path / "live")}):
        for name in ("file", "live"):
            with (
                pytest.raises(StreamnbError, match="in use"),
                listeners(spamd={"address": str(tmp_path / name)}),
            ):
                pass
            assert (tmp_path / name).exists()


def test_a_port_in_use_is_a_clear_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = streamnb("serve", "--state", tmp_path, "--http", address, expect=2)
    assert f"cannot listen on {address}" in done.stderr


def test_sigterm_answers_what_was_accepted_and_waits_for_no_idler(tmp_path):
    tell = request("TELL", message("ham", 1), Set="local", Message_class="ham")
    post = http_request({"text": "a", "label": "spam"})
    patient = {"http__read_seconds": 600, "spamd__read_seconds": 600}
    with serving(tmp_path, spamd=True, **patient) as server, ExitStack() as stack:
        sent = [(server.spamd_port, tell), (server.port, post)] * 2
        clients = [stack.enter_context(connect(port)) for port, _ in sent]
        for client, (_, data) in zip(clients, sent, strict=True):
            client.sendall(data[:-1])
        exchange(server.spamd_port, CHECK), server.models()  # so the four have been accepted
        server.process.send_signal(signal.SIGTERM)
        wait_for(lambda: server.status("/healthz") is None, "the listener to shut")
        clients[0].sendall(tell[-1:]), clients[1].sendall(post[-1:])
        assert b"DidSet" in read_all(clients[0])
        assert read_all(clients[1]).startswith(b"HTTP/1.1 200")
        assert server.process.wait(120) == 0
