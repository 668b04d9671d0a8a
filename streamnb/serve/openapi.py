"""The OpenAPI document. Routes read their bodies themselves, so FastAPI cannot infer it all."""

from typing import Any, Literal, NotRequired

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from streamnb.decoding import EventSchema
from streamnb.events import Explanation, Prediction, Receipt, Status
from streamnb.serve.bodies import JSON, MAIL, MAIL_PARAMETERS, MAX_LINES, NDJSON
from streamnb.serve.guard import OPEN_PATHS, right_for

_REFERENCE = "#/components/schemas/{model}"


class Error(TypedDict):
    """Why a request, or one line of it, was refused."""

    error: str
    kind: str
    line: NotRequired[int]


class Label(TypedDict):
    """`label` is null for a forget, and `time` for a label from before times were kept."""

    label: str | None
    source: str
    time: str | None


class Described(TypedDict):
    """With `monitoring.keep_subjects`, and as far as the history has them."""

    subject: NotRequired[str]
    sender: NotRequired[str]
    recipients: NotRequired[str]
    message_id: NotRequired[str]


class Lesson(Label, Described):
    """With the label in force, and all its labels, oldest first."""

    id: str
    model: str
    suspect: bool
    history: list[Label]


class Lessons(TypedDict):
    lessons: list[Lesson]
    next: str | None


class Teacher(Lesson):
    """`score` is what it adds to the verdict's log odds, through these `words`."""

    score: float
    words: list[str]


class Neighbour(Lesson):
    distance: float


class PastVerdict(Described):
    """`source` is whom it was for, and `words` are those that decided it, if they are kept."""

    number: int
    time: str
    model: str
    source: str | None
    version: int | None
    label: str | None
    status: Status
    probabilities: dict[str, float]
    words: list[str]


class Why(Described):
    """`prediction` is as it was given if `stored`, and else as `now`.

    `verdict` is its number among `verdicts`. `notes` say what was not read, or is not kept.
    """

    prediction: Prediction
    verdict: int | None
    stored: bool
    scored: str | None
    now: dict[str, Any]
    history: list[Label]
    explanation: Explanation | None
    words_known: bool
    notes: list[str]
    lessons: list[Teacher]
    nearest: list[Neighbour]
    verdicts: list[PastVerdict]


class Tally(TypedDict):
    """`labels` go. That has `removed` lessons, and `restored` earlier labels."""

    labels: int
    removed: int
    restored: int
    frozen: int


class Undone(Tally):
    """In all, and for each model that changes."""

    models: dict[str, Tally]


class Retired(Undone):
    lessons: int


class Renamed(TypedDict):
    """The `lessons` of the class, in all and for each model that has it."""

    merged: bool
    lessons: int
    models: dict[str, dict[str, Any]]


class Source(TypedDict):
    """`trust` is from 0 to 1, or null where the model does not judge this source."""

    lessons: int
    overridden_labels: int
    trust: float | None
    finding: Literal["careless", "echo"] | None


class Sources(TypedDict):
    """By model, and then by source."""

    models: dict[str, dict[str, Source]]


class Promoted(TypedDict):
    """The `settings` of the model that answers now, and those that it has `replaced`."""

    version: int
    settings: dict[str, Any]
    replaced: dict[str, Any]
    rollback: bool


def _named(name: str) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=name)}


def _text(description: str) -> dict[str, Any]:
    return {"schema": {"type": "string", "description": description}}


def _errors(descriptions: dict[int, str]) -> dict[str, Any]:
    content = {JSON: {"schema": _named("Error")}}
    return {str(n): {"description": text, "content": content} for n, text in descriptions.items()}


_GUARDED = _errors(
    {
        401: "The token is missing or wrong.",
        403: "The token may not do this, or it is another origin or host.",
    }
)
UNAVAILABLE = _errors({503: "The worker cannot answer now. A label may have been learned."})
QUEUED = UNAVAILABLE | _errors({429: "The worker is busy, and took nothing. Try again."})
EVENTS = {
    "parameters": [
        {
            "name": name,
            "in": "query",
            "description": f"The event's `{name}`. Only with {MAIL}.",
            "schema": {"type": "boolean" if name == "explain" else "string"},
        }
        for name in MAIL_PARAMETERS
    ],
    "requestBody": {
        "required": True,
        "content": {
            JSON: {"schema": _named("Event"), "example": {"text": "Free promotion"}},
            NDJSON: _text(f"One Event a line, up to {MAX_LINES:,} lines."),
            MAIL: _text("A whole message."),
        },
    },
    "responses": {
        "200": {
            "description": "A Prediction for an event with content, and a Receipt otherwise.",
            "content": {
                JSON: {"schema": {"oneOf": [_named("Prediction"), _named("Receipt")]}},
                NDJSON: _text("For each event, in order: a Prediction, a Receipt or an Error."),
            },
        },
        **QUEUED,
        **_errors(
            {
                400: "The body is not JSON.",
                408: "The body came too slowly.",
                413: "The body or the event is too large.",
                415: "Another media type.",
                422: "The event is invalid, or past a limit. The error names the field.",
            }
        ),
    },
}


def _answers(name: str, errors: dict[int, str] | None = None) -> dict[str, Any]:
    found = {"description": name, "content": {JSON: {"schema": _named(name)}}}
    refused = _errors({404: "There is no such model or id.", 422: "A parameter is invalid."})
    return {"responses": {"200": found, **QUEUED, **refused, **_errors(errors or {})}}


LESSONS, WHY, SOURCES = _answers("Lessons"), _answers("Why"), _answers("Sources")
_CHANGED = {409: "The model has changed since it was shown. Nothing was done."}
UNDO, PROMOTE = _answers("Undone", _CHANGED), _answers("Promoted", _CHANGED)
RENAME, RETIRE = _answers("Renamed", _CHANGED), _answers("Retired", _CHANGED)
_ONE_EVENT = {JSON: {"schema": _named("Event")}, MAIL: _text("A whole message.")}
WHY_OF_CONTENT = WHY | {
    "parameters": EVENTS["parameters"],
    "requestBody": {"required": True, "content": _ONE_EVENT},
}


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, routes=app.routes)
    shapes: TypeAdapter[Any] = TypeAdapter(
        EventSchema
        | Prediction
        | Receipt
        | Error
        | Lessons
        | Why
        | Sources
        | Undone
        | Promoted
        | Renamed
        | Retired
    )
    schemas = shapes.json_schema(ref_template=_REFERENCE)["$defs"]
    schemas["Event"] = schemas.pop(EventSchema.__name__)
    components = document.setdefault("components", {})
    components.setdefault("schemas", {}).update(schemas)
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items() if path not in OPEN_PATHS else ():
            right = right_for(method.upper(), path) or "score, or teach for a label"
            operation["description"] += f"\n\nA named token needs the right to {right}."
            operation["security"] = [{"token": []}, {}]  # none is needed unless one is set
            operation["responses"] |= _GUARDED
    return document
