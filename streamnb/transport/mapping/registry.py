"""Schemas from a registry with Confluent's API, fetched on a thread: scoring must go on."""

import json
import math
import re
import ssl
import time
from base64 import b64encode
from collections.abc import Callable
from http.client import HTTPException
from threading import Event, Thread
from typing import Any, Generic, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen
from uuid import UUID

from streamnb.config.inputs import RegistrySettings
from streamnb.errors import Rejected, StreamnbError

FIRST_WAIT = 1.0  # seconds for which the first record of a schema waits for it
RETRY_SECONDS = 1.0  # after a fetch that failed
REFUSAL_SECONDS = 30.0  # for which "there is no such schema" is believed
TIMEOUT = 10.0
_KEPT = 1000
_MAX_ANSWER = 16 * 2**20
_MAX_REFERENCES = 200
_NOT_FOUND = (40401, 40402, 40403)  # the registry's codes for a subject, a version and a schema
_CONTEXT = re.compile(r":\.[^:]*:")  # before a subject's name

Schema = TypeVar("Schema")


class RegistryDown(StreamnbError):
    """A schema cannot be had now. The record is good, so it is to be read again later."""


class _Fetch(Generic[Schema]):
    result: Schema | Exception | None

    def __init__(self) -> None:
        self.done = Event()
        self.expires = math.inf  # the schema of an id never changes


class Registry(Generic[Schema]):
    """`parse` gets the texts of a schema's references, each after its own, and then the schema."""

    def __init__(self, settings: RegistrySettings, parse: Callable[[list[str]], Schema]) -> None:
        self._settings, self._parse = settings, parse
        self._url = (settings.url or "").rstrip("/")
        self._tls = _tls(settings) if self._url.lower().startswith("https:") else None
        self._fetches: dict[tuple[int | UUID, str], _Fetch[Schema]] = {}
        self._outage: str | None = None
        self._authorization()  # a file that cannot be read stops us now

    def schema(self, id: int | UUID, subject: str) -> Schema | None:
        """None for a JSON Schema. `Rejected` if there is no such schema, or `RegistryDown`.

        Each context of a registry counts its own ids, and the subject leads to the right one.
        """
        fetch = self._fetches.get((id, subject))
        if fetch is None or fetch.expires < time.monotonic():
            fetch = self._start(id, subject)
        if not fetch.done.is_set():
            raise RegistryDown(self._outage or f"the registry at {self._url} has not answered yet")
        if isinstance(fetch.result, Exception):
            raise fetch.result.with_traceback(None)
        return fetch.result

    def _start(self, id: int | UUID, subject: str) -> _Fetch[Schema]:
        if len(self._fetches) >= _KEPT:
            del self._fetches[next(iter(self._fetches))]
        fetch = self._fetches[id, subject] = _Fetch[Schema]()
        seconds = 0 if self._outage else FIRST_WAIT
        Thread(target=self._run, args=(id, subject, fetch), name="registry", daemon=True).start()
        fetch.done.wait(seconds)
        return fetch

    def _run(self, id: int | UUID, subject: str, fetch: _Fetch[Schema]) -> None:
        try:
            texts = self._texts(id, subject)
            fetch.result = self._parse(texts) if texts else None
        except Exception as error:  # `schema` raises it, on the caller's thread
            fetch.result = error
            if isinstance(error, Rejected | RegistryDown):
                seconds = REFUSAL_SECONDS if isinstance(error, Rejected) else RETRY_SECONDS
                fetch.expires = time.monotonic() + seconds
        self._outage = str(fetch.result) if isinstance(fetch.result, RegistryDown) else None
        fetch.done.set()

    def _texts(self, id: int | UUID, subject: str) -> list[str]:
        """No text is needed of a JSON Schema."""
        texts: list[str] = []
        seen: set[str] = set()

        def add(path: str, context: str) -> None:
            seen.add(path)
            if len(seen) > _MAX_REFERENCES:
                raise Rejected("limit", f"schema {id} has over {_MAX_REFERENCES} references")
            answer = self._get(path)
            if (kind := answer.get("schemaType") or "AVRO") == "JSON":
                return
            if kind != "AVRO":
                raise Rejected("invalid", f"schema {id} is {kind}, and only Avro and JSON are read")
            context = _context_of(answer.get("subject") or "") or context
            for reference in answer.get("references") or ():
                name, version = reference["subject"], int(reference["version"])
                name = name if _context_of(name) else context + name
                # Old records still need a version that has been deleted from its subject.
                inner = f"/subjects/{quote(name, safe='')}/versions/{version}?deleted=true"
                if inner not in seen:
                    add(inner, _context_of(name))
            texts.append(answer["schema"])

        try:
            if isinstance(id, UUID):
                add(f"/schemas/guids/{id}", "")
            else:
                add(f"/schemas/ids/{id}?subject={quote(subject, safe='')}", "")
        except (KeyError, TypeError, AttributeError):
            raise RegistryDown(f"{self._url} does not answer as a schema registry does") from None
        return texts

    def _get(self, path: str) -> Any:
        accept = "application/vnd.schemaregistry.v1+json, application/json"
        request = Request(self._url + path, headers={"Accept": accept})
        for name, value in self._settings.headers.items():
            request.add_unredirected_header(name, value)
        if authorization := self._authorization():
            request.add_unredirected_header("Authorization", authorization)
        try:
            with urlopen(request, timeout=TIMEOUT, context=self._tls) as answer:
                return json.loads(answer.read(_MAX_ANSWER))
        except HTTPError as error:
            with error:
                raise self._refusal(path, error) from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise RegistryDown(f"cannot read from the registry at {self._url}: {cause}") from None

    def _refusal(self, path: str, error: HTTPError) -> Exception:
        if error.code in (401, 403):
            return StreamnbError(
                f"the registry at {self._url} refused {path} (HTTP {error.code}): check the login "
                "in [registry], and its right to read the schema"
            )
        try:
            code = json.loads(error.read(_MAX_ANSWER))["error_code"]
        except (OSError, HTTPException, ValueError, KeyError, TypeError):
            code = None
        # A 404 without such a code comes from a proxy or a wrong address, and says nothing.
        # But a negative id comes from bytes that are no frame, and registries differ on those.
        is_negative = path.startswith("/schemas/ids/-") and error.code in (400, 404, 422)
        if is_negative or (error.code == 404 and code in _NOT_FOUND):
            return Rejected("invalid", f"the registry has no schema at {path}")
        return RegistryDown(f"the registry at {self._url} answered {path} with HTTP {error.code}")

    def _authorization(self) -> str | None:
        settings = self._settings
        if settings.token_file:  # read anew each time, since tokens expire
            try:
                return "Bearer " + "".join(settings.token_file.read_text("ascii").split())
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", "it is not a token")
                raise StreamnbError(f"cannot read registry.token_file: {cause}") from None
        if settings.password is not None:
            login = f"{settings.username}:{settings.password.get_secret_value()}"
            return "Basic " + b64encode(login.encode()).decode()
        return None


def _context_of(subject: str) -> str:
    return found[0] if (found := _CONTEXT.match(subject)) else ""


def _tls(settings: RegistrySettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file)
        if settings.tls_cert_file:
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password="")
    except OSError as error:
        raise StreamnbError(f"cannot use the tls_ files of [registry]: {error}") from None
    return context
