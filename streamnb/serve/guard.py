"""Who may use the HTTP listener. Every route is behind this, whoever added it.

A GET needs the right to read, and any other method the right to manage, but for `_OTHER_RIGHTS`.
The parameter `model` must be one of the token's. A route that reaches further than that model
finds the sender's `Access` in `request.auth`.
"""

import hashlib
from collections.abc import Mapping
from functools import lru_cache

from pydantic_core import to_json
from starlette.datastructures import Headers, QueryParams
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamnb.config.listeners import HttpSettings, Right
from streamnb.errors import Rejected
from streamnb.runtime.access import Access
from streamnb.serve.listen import host_of, is_loopback

# They hold no user's data, and change nothing.
OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/openapi.json"})
# For a POST. Each event needs the right to score or to teach, which its route sees to.
_OTHER_RIGHTS: dict[str, Right | None] = {
    "/v1/events": None,
    "/v1/why": "read",
}
# A page that could frame ours could have its buttons clicked.
_ALWAYS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]
_EVERYTHING = Access()
_STATUS = {
    "not_json": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method": 405,
    "too_slow": 408,
    "changed": 409,
    "too_large": 413,
    "media_type": 415,
    "busy": 429,
    "unavailable": 503,
}


def refusal(kind: str, reason: str, headers: Mapping[str, str] | None = None) -> Response:
    status = _STATUS.get(kind, 422)
    if status in (429, 503):
        headers = {"Retry-After": "1"}
    elif status == 401:
        headers = {"WWW-Authenticate": "Bearer"}
    return Response(to_json({"error": reason, "kind": kind}), status, headers, "application/json")


def right_for(method: str, path: str) -> Right | None:
    return "read" if method in ("GET", "HEAD") else _OTHER_RIGHTS.get(path, "manage")


class Guard:
    def __init__(self, app: ASGIApp, settings: HttpSettings) -> None:
        self._app, self._own_host = app, host_of(settings.address)
        self._by_digest = {
            _digest(named.token.get_secret_value()): Access(
                name, frozenset(named.may), tuple(named.models)
            )
            for name, named in settings.tokens.items()
            if named.token
        }
        if settings.token:
            self._by_digest[_digest(settings.token.get_secret_value())] = _EVERYTHING

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_ALWAYS]
            await send(message)

        app = self._app
        if scope["path"] not in OPEN_PATHS:
            try:
                scope["auth"] = self._admit(scope)
            except Rejected as rejected:
                app = refusal(rejected.kind, rejected.reason)
        await app(scope, receive, send_marked)

    def _admit(self, scope: Scope) -> Access:
        access = self._sender(Headers(scope=scope))
        if right := right_for(scope["method"], scope["path"]):
            access.require(right)
        if not access.has_all_models:
            for model in QueryParams(scope["query_string"]).getlist("model"):
                access.require_model(model)
        return access

    def _sender(self, headers: Headers) -> Access:
        if _is_cross_origin(headers):
            raise Rejected("forbidden", "a page on another origin may not use this worker")
        if not self._by_digest:
            # A page whose own name is made to resolve to this machine is of the same origin.
            if _is_local(headers.get("host", "localhost"), self._own_host):
                return _EVERYTHING
            raise Rejected("forbidden", "the Host header must name loopback, or set http.token")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (access := self._by_digest.get(_digest(given))):
            return access
        reason = "send http.token, or one of http.tokens, in the header Authorization: Bearer TOKEN"
        raise Rejected("unauthorized", reason)


@lru_cache(maxsize=8)
def _is_local(authority: str, own_host: str) -> bool:
    return is_loopback(host := host_of(authority)) or host == own_host


def _digest(token: str) -> bytes:
    """The time that it takes to look a digest up tells nothing about any token."""
    return hashlib.sha256(token.strip().encode()).digest()


def _is_cross_origin(headers: Headers) -> bool:
    """Browsers say so themselves, which holds behind a proxy too. Other clients send neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
