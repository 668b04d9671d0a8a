"""The routes that account for the models: what they hold, who taught it, and why a verdict came."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from streamnb.dates import unix_time
from streamnb.decoding import input_of
from streamnb.errors import Rejected
from streamnb.events import Event
from streamnb.runtime.access import Access, readable_why
from streamnb.runtime.operations.lessons import MOST
from streamnb.serve import bodies, openapi
from streamnb.serve.bodies import json_response
from streamnb.serve.gateway import Gateway, Hold

Model = Annotated[str | None, Query(description="The model's name.")]


def router(gateway: Gateway) -> APIRouter:
    routes = APIRouter()

    @routes.get("/v1/models", openapi_extra={"responses": openapi.QUEUED})
    async def models(request: Request) -> Response:
        """What `streamnb inspect --json` prints, with the token's models."""
        return json_response(_of_models(await gateway.operate("inspect"), request.auth))

    @routes.get("/v1/sources", openapi_extra=openapi.SOURCES)
    async def sources(request: Request, model: Model = None) -> Response:
        """What `streamnb sources --json` prints, with the token's models."""
        return json_response(
            _of_models(await gateway.operate("sources", model=model), request.auth)
        )

    @routes.get("/v1/lessons", openapi_extra=openapi.LESSONS)
    async def lessons(
        request: Request,
        model: Model = None,
        source: Annotated[
            str | None, Query(description="It labelled them, even if overridden.")
        ] = None,
        label: Annotated[str | None, Query(description="The label in force.")] = None,
        since: Annotated[str | None, Query(description="A date, as in ISO 8601.")] = None,
        suspect: Annotated[bool, Query(description="Only labels that are probably wrong.")] = False,
        after: Annotated[str, Query(description="The `next` of the page before.")] = "",
        limit: Annotated[int, Query(ge=1, le=MOST)] = 100,
    ) -> Response:
        """A page of lessons, by model and then oldest first."""
        request.auth.require_model(model)
        wanted = {"model": model, "source": source, "label": label, "suspect": suspect}
        start = unix_time(since) if since else 0
        return json_response(
            await gateway.operate("lessons", since=start, after=after, limit=limit, **wanted)
        )

    @routes.get("/v1/why", openapi_extra=openapi.WHY)
    async def why(
        request: Request,
        id: str,
        model: Model = None,
        verdict: Annotated[
            int | None, Query(description="The `number` of an earlier verdict on this id.")
        ] = None,
    ) -> Response:
        """What `streamnb why ID --json` prints."""
        request.auth.require_model(model)
        answer = await gateway.operate("why", id=id, model=model, verdict=verdict)
        return json_response(readable_why(answer, request.auth))

    @routes.post("/v1/why", openapi_extra=openapi.WHY_OF_CONTENT)
    async def why_of_content(request: Request) -> Response:
        """The same for an event or a message. It teaches nothing, and counts as no event."""
        if (kind := bodies.media_type(request)) == bodies.NDJSON:
            raise Rejected("media_type", f"send one event as {bodies.JSON} or {bodies.MAIL}")
        with Hold(gateway) as hold:
            [payload] = (await bodies.read_payloads(request, kind, hold)).values()
            if isinstance(payload, tuple):
                raise payload[0]
            assert isinstance(payload, Event)
            model = None if request.auth.has_all_models else payload.model
            request.auth.require_model(model)
            answer = await gateway.operate("why", event=input_of(payload), model=model)
            return json_response(readable_why(answer, request.auth))

    return routes


def _of_models(facts: dict[str, Any], access: Access) -> dict[str, Any]:
    return facts | {
        "models": {name: m for name, m in facts["models"].items() if access.covers(name)}
    }
