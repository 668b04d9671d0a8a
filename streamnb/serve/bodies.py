"""From the body of a POST /v1/events to the worker's payloads."""

import asyncio
import io
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from streamnb.config.worker import Limits
from streamnb.decoding import decode
from streamnb.errors import Rejected, nearest
from streamnb.events import Event, Payload
from streamnb.features.identity import READ_BYTES
from streamnb.serve.gateway import Hold

JSON, NDJSON, MAIL = "application/json", "application/x-ndjson", "message/rfc822"
MAIL_PARAMETERS = ("id", "model", "label", "source", "explain")
MAX_LINES = 10_000
_VALUE_BYTES = 64  # about what one JSON value takes once it is decoded
_DECODED_AT_ONCE = 200
_BOM = b"\xef\xbb\xbf"


def media_type(request: Request) -> str:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind not in (JSON, NDJSON, MAIL):
        raise Rejected("media_type", f"Content-Type must be {JSON}, {NDJSON} or {MAIL}")
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise Rejected("media_type", "Content-Encoding is not supported; send the body as it is")
    if kind != MAIL and request.query_params:
        raise Rejected("invalid", f"query parameters go with {MAIL}; put these in the event")
    return kind


async def read_payloads(request: Request, kind: str, hold: Hold) -> dict[int, Payload]:
    """The request's payloads, by line number."""
    body, limits = await _read(request, kind, hold), hold.gateway.settings.limits
    if kind == MAIL:
        return {1: _mail_event(body, request.query_params, limits)}
    if kind == JSON:
        return {1: _decoded(body.removeprefix(_BOM), limits, hold)}
    payloads = {}
    for number, line in enumerate(io.BytesIO(body.removeprefix(_BOM)), 1):
        if number > MAX_LINES:
            raise Rejected("too_large", f"the body has over {MAX_LINES:,} lines; send it in parts")
        if line.strip():
            payloads[number] = _decoded(line.rstrip(), limits, hold)
        if number % _DECODED_AT_ONCE == 0:
            await asyncio.sleep(0)  # let other clients in
    return payloads


async def _read(request: Request, kind: str, hold: Hold) -> bytes:
    settings = hold.gateway.settings
    if kind == MAIL:
        limit, name, kept = settings.http.message_bytes, "http.message_bytes", READ_BYTES
    else:
        limit = kept = settings.limits.event_bytes
        name = "limits.event_bytes"
    body, size = bytearray(), 0

    def check(size: int) -> None:
        if size > limit:
            raise Rejected("too_large", f"the body is too large: over {limit:,} bytes ({name})")

    check(int(request.headers.get("content-length", 0)))
    try:
        async with hold.gateway.transfer(seconds := settings.http.read_seconds):
            async for chunk in request.stream():
                check(size := size + len(chunk))
                hold.add(len(part := chunk[: kept - len(body)]))
                body += part
    except (TimeoutError, ClientDisconnect):
        reason = f"the body did not arrive within {seconds:g} seconds (http.read_seconds)"
        raise Rejected("too_slow", reason) from None
    return bytes(body)


def _decoded(raw: bytes, limits: Limits, hold: Hold) -> Payload:
    """What is no event still goes to the worker, which counts it and keeps it as a dead letter."""
    try:
        event = decode(raw, limits)
    except Rejected as rejected:
        return Rejected(rejected.kind, rejected.reason), raw  # without the frames of its traceback
    if event.meta is not None or event.features or isinstance(event.text, dict):
        values = raw.count(b",") + raw.count(b"[") + raw.count(b"{")
        hold.add(_VALUE_BYTES * min(values, limits.event_values))
    return event


def _mail_event(body: bytes, query: Mapping[str, str], limits: Limits) -> Event:
    if not body:
        raise Rejected("invalid", "the body is empty; with curl, use --data-binary @FILE")
    fields: dict[str, Any] = {"mail_base64": ""}
    for name, value in query.items():
        if name not in MAIL_PARAMETERS:
            hint = nearest(name, MAIL_PARAMETERS)
            raise Rejected("invalid", f"unknown parameter {name!r}; did you mean {hint!r}?")
        fields[name] = {"true": True, "false": False}.get(value) if name == "explain" else value
    event = decode(to_json(fields), limits)
    event.mail_base64 = body
    return event


def json_response(value: object) -> Response:
    return Response(to_json(value) + b"\n", media_type=JSON)
