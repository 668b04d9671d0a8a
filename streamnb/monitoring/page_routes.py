"""What the live page asks for. The shapes are its own, and may change."""

from asyncio import to_thread
from collections import Counter
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic_core import to_json

from streamnb.errors import Rejected
from streamnb.events import DeadLetter
from streamnb.monitoring.lists import Gateway, Lists, source_of
from streamnb.monitoring.live import busiest, is_watched, live, model_names
from streamnb.monitoring.monitor import Monitor
from streamnb.monitoring.sources import across_layers
from streamnb.monitoring.watched import Facts
from streamnb.runtime.access import Access, readable_why
from streamnb.runtime.operations.common import chosen
from streamnb.runtime.worker import Worker
from streamnb.store.history import Search

_POLL_SECONDS = 1  # after which the page gets the figures alone, since they show a stalled worker


def page_router(monitor: Monitor, gateway: Gateway) -> APIRouter:
    routes, settings = APIRouter(prefix="/v1/live"), monitor.settings

    def lists_for(request: Request, seconds: float | None = None) -> Lists:
        return Lists(monitor, gateway, request.auth, seconds)

    async def facts_of(model: str, seconds: float = settings.http.answer_seconds) -> Facts:
        def read(worker: Worker) -> Facts:
            named = worker.fold.models.get(model)
            return Facts.of(named, monitor.settings.of_model(named.name)) if named else Facts()

        return await gateway.call(read, seconds)

    async def exists(model: str) -> bool:
        """The monitor's names are up to a second old, and the page loads a list only once."""
        seconds = settings.http.answer_seconds
        return model in monitor.names or await gateway.call(
            lambda worker: model in worker.fold.models, seconds
        )

    @routes.get("")
    async def overview(request: Request, model: str | None = None) -> Response:
        """Without a model, that of the busiest."""
        access: Access = request.auth
        model, facts, review = model or busiest(monitor, access), None, {}
        access.require_model(model)
        with suppress(Rejected):
            if monitor.health.can_score:
                review = await lists_for(request, _POLL_SECONDS).review(model)
                if not is_watched(monitor, model):
                    facts = await facts_of(model, _POLL_SECONDS)
        reader = {"name": access.name, "source": source_of(access), "may": sorted(access.rights)}
        figures = await to_thread(live, monitor, model, facts)
        return json_response(figures | review | {"reader": reader})

    @routes.get("/models")
    def models(request: Request) -> Response:
        return json_response(sorted(filter(request.auth.covers, model_names(monitor))))

    @routes.get("/labels")
    async def labels(request: Request, model: str, id: str) -> Response:
        """The page asks after it has labelled the event."""
        [event] = await lists_for(request).labelled([{"model": model, "id": id}])
        await to_thread(monitor.verdicts.hold, (model, id))
        return json_response(event["history"])

    @routes.get("/verdicts")
    async def verdicts(
        request: Request,
        model: str | None = None,
        text: str = "",
        label: str | None = None,
        source: str | None = None,
        since: float = 0,
        until: float = Search().until,
        after: Annotated[int, Query(ge=0, le=Search().before)] = Search().before,
    ) -> Response:
        search = Search(model, text, since, until, after)
        return json_response(await lists_for(request).verdicts(search, label, source))

    @routes.get("/lessons")
    async def lessons(
        request: Request,
        model: str,
        source: str | None = None,
        suspect: bool = False,
        after: str = "",
    ) -> Response:
        if not await exists(model):
            return json_response({"events": [], "next": None})
        lists = lists_for(request)
        return json_response(await lists.lessons(model, after, source=source, suspect=suspect))

    @routes.get("/mine")
    async def mine(
        request: Request, model: str, after: Annotated[int, Query(ge=0)] = 0
    ) -> Response:
        if not await exists(model):
            return json_response({"events": [], "next": None})
        return json_response(
            await lists_for(request).latest_of(source_of(request.auth), model, after)
        )

    @routes.get("/sources")
    async def sources(request: Request, model: str) -> Response:
        if not await exists(model):
            return json_response([])
        found = (await gateway.operate("sources", model=model, layers=True))["models"]
        shown = {name: sources for name, sources in found.items() if request.auth.covers(name)}
        return json_response(await to_thread(across_layers, model, shown))

    @routes.get("/classes")
    async def classes(request: Request, model: str) -> Response:
        def count(worker: Worker) -> Counter[str]:
            lessons = Counter[str]()
            for named in (
                chosen(worker.fold, model, layers=True) if model in worker.fold.models else ()
            ):
                if request.auth.covers(named.name):
                    lessons.update(named.model.class_lessons())
            return lessons

        return json_response(
            (await gateway.call(count, settings.http.answer_seconds)).most_common()
        )

    @routes.get("/why")
    async def why(request: Request, model: str, id: str, verdict: int | None = None) -> Response:
        found = await gateway.operate("why", model=model, id=id, verdict=verdict)
        lists = lists_for(request)
        [event] = await lists.described(await lists.labelled([{"model": model, "id": id}]))
        return json_response(readable_why(found, request.auth) | {"event": event})

    @routes.get("/moves")
    def moves(request: Request) -> Response:
        from streamnb.monitoring.moves import recent_moves  # most workers need no IMAP client

        return json_response(recent_moves(settings, of_model=request.auth.covers))

    @routes.post("/put-back")
    async def put_back(model: str, id: str) -> Response:
        from streamnb.monitoring.moves import put_back

        labels = await to_thread(put_back, settings, id, of_model=lambda name: name == model)
        for answer in await gateway.answers("http", labels, settings.http.answer_seconds):
            if isinstance(answer, DeadLetter):
                raise Rejected(answer.kind, f"it is back, but was not learned: {answer.reason}")
        return json_response({})

    return routes


def json_response(value: object) -> Response:
    return Response(to_json(value), 200, {"Cache-Control": "no-store"}, "application/json")
