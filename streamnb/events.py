"""What goes in and what comes out: events, predictions, receipts and dead letters."""

import math
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails, to_json
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from streamnb.config.worker import Limits
from streamnb.errors import Rejected, nearest
from streamnb.packing import MAX_MAGNITUDE

MAX_NAME = 256

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=r"^[^\x00]*$")]
FieldName = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
Whole = Annotated[int, Field(gt=-(10**50), lt=10**50)]
Number = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE, allow_inf_nan=False)]
_Item = TypeVar("_Item")
# Only the first error is told, and 50,000 would take seconds.
_Items = Annotated[_Item, Field(fail_fast=True)]
Value = Number | str | bool | _Items[list[Number]] | _Items[list[str]] | None


class Event(BaseModel):
    """Something to score, perhaps with a label; or a label, forget or retraction for an id."""

    model_config = ConfigDict(
        extra="forbid", strict=True, val_json_bytes="base64", ser_json_bytes="base64"
    )

    id: Name | Whole | None = None
    model: Name = "default"
    text: str | _Items[dict[FieldName, str | None]] | None = None
    mail: str | None = None
    mail_base64: bytes | None = None
    features: _Items[dict[FieldName, Value]] | None = None
    label: Name | bool | Whole | None = None
    source: Name = "default"
    forget: bool = False
    retract: bool = False
    explain: bool = False
    meta: Any = None

    @property
    def has_content(self) -> bool:
        return not (
            self.text is None
            and self.features is None
            and self.mail_base64 is None
            and self.mail is None
        )

    @property
    def teaches(self) -> bool:
        return self.label is not None or self.forget or self.retract


NO_EVENT = Event()


class Term(TypedDict):
    term: str
    score: float


class FieldEvidence(TypedDict):
    field: str
    score: float
    terms: list[Term]  # the strongest few
    rest: float  # what `terms` leave of `score`
    note: NotRequired[str]  # for a number: what is unusual about it, in words


class NearLesson(TypedDict):
    """The model names a lesson by its `place` in the ledger, and the fold by its `id` instead."""

    place: NotRequired[int]
    id: NotRequired[str]
    label: str
    distance: float
    inherited: NotRequired[bool]  # it is a lesson of the layer's parent, and is not named


class Explanation(TypedDict):
    """Why `label` and not `against`. The fields' scores add up to `score`, their log odds."""

    label: str
    against: str
    score: float
    fields: list[FieldEvidence]
    nearest: NotRequired[list[NearLesson]]  # for tables and vectors; the nearest comes first


Status = Literal["ok", "unsure", "warming_up"]


class Prediction(TypedDict):
    """The answer to an event with content."""

    id: str
    model: str
    version: int
    label: str | None
    status: Status
    probabilities: dict[str, float]
    needs: NotRequired[str]  # the class of which more lessons are needed
    unfamiliar: NotRequired[bool]  # the event is like no lesson
    audit: NotRequired[bool]  # it is to get a label, whether or not the verdict is right
    known_label: NotRequired[str]
    rule: NotRequired[str]  # what the sender of a message decided: see runtime/sender_rules.py
    conflict: NotRequired[bool]
    explanation: NotRequired[Explanation]
    meta: NotRequired[Any]


# What a label did. "waiting": its event is not here yet. "unmatched": a forget found no label.
Outcome = Literal[
    "learned", "corrected", "forgotten", "repeated", "waiting", "unmatched", "conflict"
]


@dataclass(slots=True)
class Receipt:
    """The answer to a label or a forget that came by id alone."""

    id: str
    model: str
    outcome: Outcome


# A JSON event; one that is decoded already; or what a reader could not turn into either.
Payload = bytes | Event | tuple[Rejected, bytes]


@dataclass(slots=True)
class DeadLetter:
    """A rejected input: why, where it came from, and the input, so that it can be sent again."""

    kind: str
    reason: str
    origin: str
    offset: int
    input: bytes

    def json(self) -> bytes:
        record = {key: getattr(self, key) for key in ("reason", "kind", "origin", "offset")}
        try:
            return to_json(record | {"input": self.input.decode()})
        except UnicodeDecodeError:
            return to_json(record | {"input_base64": b64encode(self.input).decode()})


Answer = Prediction | Receipt | DeadLetter


def as_name(value: str | int | bool) -> str:
    """An id, label or category as a string, spelled as JSON spells it."""
    return value if isinstance(value, str) else str(value).lower()


def input_of(payload: Payload) -> bytes:
    """The bytes to keep in a dead letter."""
    if isinstance(payload, Event):
        return payload.model_dump_json(exclude_defaults=True).encode()
    return payload if isinstance(payload, bytes) else payload[1]


# One call for a whole batch is no faster. msgspec is a little faster, but accepts other inputs.
_validate = Event.__pydantic_validator__.validate_json
_STRING = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?')


def decode(payload: Payload, limits: Limits) -> Event:
    """The event in a payload, or `Rejected` with the reason."""
    [event], rejected = decode_all([payload], limits)
    if rejected:
        raise rejected[0]
    return event


def decode_all(
    payloads: Sequence[Payload], limits: Limits
) -> tuple[list[Event], dict[int, Rejected]]:
    """The events, with NO_EVENT in the rows that are rejected."""
    events, rejected = [], {}
    short = min(limits.event_bytes, limits.event_values, limits.fields)  # too short to pass one
    for row, payload in enumerate(payloads):
        try:
            if isinstance(payload, bytes):
                if is_long := len(payload) > short:
                    check_size(payload, limits)
                event: Event = _validate(payload)
                if is_long:
                    _check_field_count(event, limits.fields)
                _check_together(event.__dict__, limits)
            elif isinstance(payload, Event):
                event = payload
            else:
                event, rejected[row] = NO_EVENT, payload[0]
        except ValidationError as error:
            errors = error.errors(include_url=False, include_input=False)
            event, rejected[row] = NO_EVENT, _describe(errors)
        except Rejected as refusal:
            event, rejected[row] = NO_EVENT, refusal
        events.append(event)
    return events, rejected


def _check_together(keys: dict[str, Any], limits: Limits) -> None:
    """An event's keys. A dict is read three times as fast as a pydantic model."""
    if keys["meta"] is not None:
        _check_meta(keys["meta"], limits.meta_depth)
    absent = (keys["text"] is None) + (keys["mail"] is None) + (keys["mail_base64"] is None)
    if absent == 3 and keys["features"] is None:
        _check_bare(keys["id"], keys["label"] is not None, keys["forget"], keys["retract"])
    elif keys["forget"] or keys["retract"]:
        what = "forget" if keys["forget"] else "retract"
        raise Rejected("invalid", f"{what} goes with an id alone, without text, mail or features")
    elif absent < 2:
        raise Rejected("invalid", "give only one of text, mail and mail_base64")


def check_size(payload: bytes, limits: Limits) -> None:
    """Before parsing."""
    if len(payload) > limits.event_bytes:
        raise too_large(limits)
    if len(payload) > limits.event_values:
        _check_value_count(payload, limits.event_values)


def too_large(limits: Limits) -> Rejected:
    reason = f"the event is too large: over {limits.event_bytes:,} bytes (limits.event_bytes)"
    return Rejected("too_large", reason)


def _check_value_count(payload: bytes, limit: int) -> None:
    """Each JSON value becomes an object up to 30 times its size, so count before parsing."""

    def too_many(text: bytes) -> bool:
        return text.count(b",") + text.count(b"[") + text.count(b"{") > limit

    if too_many(payload) and too_many(_STRING.sub(b"", payload, count=2 * limit)):
        reason = f"the event is too large: over {limit:,} JSON values (limits.event_values)"
        raise Rejected("too_large", reason)


def _check_field_count(event: Event, limit: int) -> None:
    texts = len(event.text) if isinstance(event.text, dict) else 0
    if len(event.features or ()) + 3 * texts > limit:
        raise Rejected("limit", f"the event has over {limit:,} fields (limits.fields)")


def _check_meta(meta: Any, depth: int) -> None:
    level = [meta]
    for _ in range(depth + 1):
        if any(isinstance(value, float) and not math.isfinite(value) for value in level):
            raise Rejected("invalid", "meta holds NaN or an infinity, which JSON cannot carry")
        nested = [
            v.values() if isinstance(v, dict) else v for v in level if type(v) in (dict, list)
        ]
        if not nested:
            return
        level = [value for values in nested for value in values]
    raise Rejected("too_deep", f"meta is nested too deep: over {depth} levels (limits.meta_depth)")


def _check_bare(id: object, has_label: bool, forget: bool, retract: bool) -> None:
    if not (has_label or forget or retract):
        raise Rejected(
            "invalid", "the event needs text, mail, features, a label, forget or retract"
        )
    if id is None:
        raise Rejected(
            "invalid", "a label without content, forget or retract needs the id of its event"
        )
    if forget and has_label:
        raise Rejected("invalid", "give either label or forget, not both")
    if retract and (forget or has_label):
        raise Rejected("invalid", "retract goes without label and forget")


_NAME = f"a string of 1 to {MAX_NAME} characters other than NUL"
_EXPECTED = {
    "id": f"{_NAME}, or an integer",
    "label": f"{_NAME}, an integer or a boolean",
    "model": _NAME,
    "source": _NAME,
    "text": f"a string, or an object of strings whose keys have 1 to {MAX_NAME} characters",
    "mail": "a string",
    "mail_base64": "base64 text without line breaks",
    "features": "an object",
    "forget": "true or false",
    "retract": "true or false",
    "explain": "true or false",
}


def _describe(errors: list[ErrorDetails]) -> Rejected:
    error = errors[0]
    if error["type"] == "json_invalid":
        if "recursion limit" in error["msg"]:
            return Rejected("too_deep", "the JSON is nested too deep (limits.meta_depth)")
        why = error["msg"].removeprefix("Invalid JSON: ")
        hint = "; save it as UTF-8" if "unicode code point" in why else ""
        return Rejected("not_json", f"not JSON: {why}{hint}")
    if not error["loc"]:
        return Rejected("invalid", "an event must be a JSON object")
    key, *inner = (str(part)[:MAX_NAME] for part in error["loc"])
    if error["type"] == "extra_forbidden":
        hint = nearest(key, Event.model_fields)
        return Rejected("invalid", f"unknown key {key!r}; did you mean {hint!r}?")
    if key != "features" or not inner:
        return Rejected("invalid", f"{key} must be {_EXPECTED[key]}")
    if inner[-1] == "[key]":
        return Rejected(
            "invalid", f"the name of feature {inner[0]!r} must have 1 to {MAX_NAME} characters"
        )
    return bad_feature(inner[0])


def bad_feature(name: str) -> Rejected:
    expected = (
        f"a finite number within ±{MAX_MAGNITUDE:g}, a string, a boolean, null, or a list of "
        "strings or of such numbers"
    )
    return Rejected("invalid", f"feature {name!r} must be {expected}")
