"""The routes of the HTTP listener."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from time import perf_counter

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from streamnb.errors import Rejected
from streamnb.events import Answer, DeadLetter, Payload
from streamnb.runtime.access import Access
from streamnb.serve import accounting, bodies, changes, openapi, rights
from streamnb.serve.gateway import Gateway, Hold
from streamnb.serve.guard import Guard, refusal

_EVENTS = "/v1/events"
_LINES_AT_ONCE = 250
_UNCOUNTED_BYTES = 4096  # of a response, which a socket takes at once


def create_app(gateway: Gateway, routers: Sequence[APIRouter] = ()) -> FastAPI:
    # FastAPI's pages of documentation would load scripts from outside.
    app = FastAPI(title="streamnb", version="1", docs_url=None, redoc_url=None)

    @app.post(_EVENTS, openapi_extra=openapi.EVENTS)
    async def events(request: Request) -> Response:
        """Score events, and learn their labels. The answer comes when all is durable."""
        rights.require_any_event(access := request.auth)
        start, kind = perf_counter(), bodies.media_type(request)
        with Hold(gateway) as hold:
            payloads = await bodies.read_payloads(request, kind, hold)
            rights.admit(payloads, access)
            if kind == bodies.NDJSON:
                body = await _answer_lines(payloads, hold, access)
            else:
                body = await _answer_one(payloads[1], gateway, access)
        gateway.health.on_latency("http", perf_counter() - start)
        kind = kind if kind == bodies.NDJSON else bodies.JSON
        if len(body) > _UNCOUNTED_BYTES:
            return _HeldResponse(gateway, body, kind)
        return Response(body, media_type=kind)

    @app.get("/healthz")
    async def healthz() -> Response:
        """200 while the process runs."""
        return bodies.json_response({"status": "ok"})

    @app.get("/readyz", openapi_extra={"responses": openapi.UNAVAILABLE})
    async def readyz() -> Response:
        """200 when the worker can score and learn. Otherwise 503, with the reason."""
        reason = gateway.health.not_ready
        return (
            refusal("unavailable", reason) if reason else bodies.json_response({"status": "ready"})
        )

    @app.exception_handler(Rejected)
    async def rejected(request: Request, error: Rejected) -> Response:
        if error.kind == "not_found" and not request.auth.has_all_models:
            return refusal(error.kind, error.reason.partition("; did you mean")[0])  # another model
        return refusal(error.kind, error.reason)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal("invalid", f"{first['loc'][-1]}: {first['msg']}")

    @app.exception_handler(404)
    @app.exception_handler(405)
    async def no_route(request: Request, error: HTTPException) -> Response:
        if error.headers:
            return refusal("method", f"this route takes {error.headers['Allow']}", error.headers)
        return refusal("not_found", "no such route; /openapi.json lists them")

    for router in (accounting.router(gateway), changes.router(gateway), *routers):
        app.include_router(router, dependencies=[Depends(gateway.tell_observers)])
    app.openapi = cache(partial(openapi.describe, app))  # type: ignore[method-assign]
    app.add_middleware(_EventsFirst, events=events, rejected=rejected)
    app.add_middleware(Guard, settings=gateway.settings.http)
    return app


async def _answer_one(payload: Payload, gateway: Gateway, access: Access) -> bytes:
    [answer] = await gateway.answers("http", [payload], gateway.settings.http.answer_seconds)
    if isinstance(answer, DeadLetter):
        raise Rejected(answer.kind, answer.reason)
    return to_json(rights.readable(answer, access)) + b"\n"


async def _answer_lines(payloads: dict[int, Payload], hold: Hold, access: Access) -> bytes:
    """A part at a time, so that mail is scanned in between."""
    gateway, numbers, lines = hold.gateway, list(payloads), list[bytes]()
    try:
        while part := numbers[len(lines) : len(lines) + _LINES_AT_ONCE]:
            seconds = gateway.settings.http.answer_seconds
            answers = await gateway.answers("http", [payloads[n] for n in part], seconds)
            lines += map(_line, part, [rights.readable(answer, access) for answer in answers])
            hold.add(sum(map(len, lines[-len(part) :])))
    except Rejected as rejected:
        if not lines:
            raise
        lines += [_line(number, rejected) for number in numbers[len(lines) :]]
    return b"".join(lines)


def _line(number: int, answer: Answer | Rejected) -> bytes:
    if isinstance(answer, DeadLetter | Rejected):
        return to_json({"error": answer.reason, "kind": answer.kind, "line": number}) + b"\n"
    return to_json(answer) + b"\n"


@dataclass
class _EventsFirst:
    """FastAPI's routing and its layers would add a tenth to the cost of scoring one event."""

    app: ASGIApp
    events: Callable[[Request], Awaitable[Response]]
    rejected: Callable[[Request, Rejected], Awaitable[Response]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] != _EVENTS or scope["method"] != "POST":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await self.events(request)
        except Rejected as error:
            response = await self.rejected(request, error)
        await response(scope, receive, send)


class _HeldResponse(Response):
    """It counts among the bytes that clients hold, until its own has read it."""

    def __init__(self, gateway: Gateway, body: bytes, media_type: str) -> None:
        super().__init__(body, media_type=media_type)
        self._gateway = gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with Hold(self._gateway, len(self.body)):
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await send({"type": "http.response.body", "body": self.body, "more_body": True})
            await send({"type": "http.response.body"})  # waits until the buffer has drained
