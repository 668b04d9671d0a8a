import asyncio

import httpx
import pytest
from fastapi import FastAPI
from prometheus_client import generate_latest

from streamnb.monitoring import monitor
from streamnb.monitoring.routes import router
from streamnb.runtime.access import Access
from streamnb.runtime.health import Health
from streamnb.runtime.inbox import Inbox
from streamnb.runtime.operations import Operation, carry_out
from tests.monitoring.watching import Scrape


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
