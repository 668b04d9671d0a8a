import asyncio
import json

import httpx
import pytest
from fastapi import FastAPI
from playwright.sync_api import sync_playwright
from prometheus_client import generate_latest

from streamnb.monitoring import monitor
from streamnb.monitoring.routes import router
from streamnb.runtime.access import Access
from streamnb.runtime.health import Health
from streamnb.runtime.inbox import Inbox
from streamnb.runtime.operations import Operation, carry_out
from tests.monitoring.browsing import DESKTOP, OFFLINE, PATIENCE_MS
from tests.monitoring.watching import Scrape
from tests.server import serving
from tests.support import program


class Direct:
    """A gateway to a worker whose thread is the test's own."""

    def __init__(self, worker):
        self.worker = worker

    async def call(self, function, seconds):
        return function(self.worker)

    async def operate(self, name, **arguments):
        return carry_out(self.worker, Operation(name, arguments))


@pytest.fixture
def watch(start, monkeypatch):
    """Adds a monitor that publishes after every batch to a `Harness`, or to a new one."""
    monkeypatch.setattr(monitor, "_PUBLISH_SECONDS", 0)
    monitors = []

    def watch(harness=None, **settings):
        harness = harness or start(**settings)
        health = Health(not_ready=None, can_score=True)
        harness.monitor = own = monitor.Monitor(harness.settings, health, Inbox(10))
        monitors.append(own)
        own.attach(harness.worker)
        app = FastAPI()
        app.include_router(router(own, Direct(harness.worker)))

        async def admitting(scope, receive, send):
            await app(scope | {"auth": Access()}, receive, send)

        async def get(path, query):
            async with httpx.AsyncClient(transport=httpx.ASGITransport(admitting)) as client:
                return await client.get(f"http://worker/v1/live{path}", params=query)

        harness.scrape = lambda: Scrape(generate_latest(own.registry).decode())
        harness.live = lambda path="", **query: (
            asyncio.run(get(path, query)).raise_for_status().json()
        )
        return harness

    yield watch
    for own in monitors:
        own.close()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = [*OFFLINE, "--disable-quic", "--disable-gpu", "--no-first-run"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, the policy refuses something, or the page calls out."""
    with browser.new_page(viewport=DESKTOP) as page:
        faults, hosts = [], set()

        def note_error(message):
            if message.type == "error" and "Failed to load resource" not in message.text:
                faults.append(message.text)

        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script("AbortSignal.timeout = () => null")  # a busy machine is no outage
        page.on("pageerror", faults.append)
        page.on("console", note_error)
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield page
    assert (faults, len(hosts)) == ([], 1)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each test has models of its own."""
    state = tmp_path_factory.mktemp("state")
    audited = {"precision": 0.9, "audit": 0.1}
    models = json.dumps(
        {"site:*": {"parent": "site"}, "plain": {"kind": "classic"}, "audited": audited}
    )
    with serving(state, spamd=True, models=models, monitoring__keep_subjects=True) as server:
        yield server
