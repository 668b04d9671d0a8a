"""From JSON to events: what is valid, and the reason for refusing what is not."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar, cast

from msgspec import MsgspecError, json
from msgspec.structs import asdict
from pybase64 import b64decode
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from streamnb.config.worker import Limits
from streamnb.errors import Rejected, nearest
from streamnb.events import MAX_NAME, NO_EVENT, Event, Payload
from streamnb.packing import MAX_MAGNITUDE

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=r"^[^\x00]*$")]
FieldName = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
Whole = Annotated[int, Field(gt=-(10**50), lt=10**50)]
Number = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE, allow_inf_nan=False)]
_Item = TypeVar("_Item")
# Only the first error is told, and 50,000 would take seconds.
_Items = Annotated[_Item, Field(fail_fast=True)]
Value = Number | str | bool | _Items[list[Number]] | _Items[list[str]] | None

_parse_usual = json.Decoder(Event).decode
_BACKSLASH, _NUL = ord("\\"), rb"\u0000"  # which no name may hold
JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?')


class EventSchema(BaseModel):
    """Something to score, perhaps with a label; or a label, forget or retraction for an id."""

    model_config = ConfigDict(
        title="Event", extra="forbid", strict=True, val_json_bytes="base64", ser_json_bytes="base64"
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


def input_of(payload: Payload) -> bytes:
    """The bytes to keep in a dead letter."""
    if isinstance(payload, Event):
        schema = EventSchema.model_construct(**asdict(payload))
        return schema.model_dump_json(exclude_defaults=True).encode()
    return payload if isinstance(payload, bytes) else payload[1]


def decode(payload: Payload, limits: Limits) -> Event:
    """The event in a payload, or `Rejected` with the reason."""
    if isinstance(payload, Event):
        return payload
    if not isinstance(payload, bytes):
        raise payload[0]
    check_size(payload, limits)
    event = _parse(payload)
    _check_field_count(event, limits.fields)
    _check_together(event, limits)
    return event


def decode_all(
    payloads: Sequence[Payload], limits: Limits
) -> tuple[list[Event], dict[int, Rejected]]:
    """The events, with NO_EVENT in the rows that are rejected."""
    events, rejected = _small_and_usual(payloads, limits), {}
    if events is not None:
        may_have_too_many_fields = max(map(len, cast(Sequence[bytes], payloads))) > limits.fields
        for row, event in enumerate(events):
            try:
                if may_have_too_many_fields:
                    _check_field_count(event, limits.fields)
                _check_together(event, limits)
            except Rejected as refusal:
                events[row], rejected[row] = NO_EVENT, refusal
        return events, rejected
    events = [NO_EVENT] * len(payloads)
    for row, payload in enumerate(payloads):
        try:
            events[row] = decode(payload, limits)
        except Rejected as refusal:
            rejected[row] = refusal
    return events, rejected


def checked(**keys: Any) -> Event:
    """From Python's objects. Raises pydantic's ValidationError, which is a ValueError."""
    return Event(**vars(EventSchema(**keys)))


def validated(payload: bytes) -> Event:
    """By the schema alone, without the limits that the settings give."""
    try:
        return Event(**vars(EventSchema.model_validate_json(payload)))
    except ValidationError as error:
        raise _describe(error.errors(include_url=False, include_input=False)) from None


def _parse(payload: bytes) -> Event:
    usual = _usual([payload])
    return usual[0] if usual else validated(payload)


def _small_and_usual(payloads: Sequence[Any], limits: Limits) -> list[Event] | None:
    """Most batches can be parsed at once: none of their events comes near the limits of size."""
    if set(map(type, payloads)) != {bytes} or max(map(len, payloads)) > limits.event_bytes:
        return None
    most = limits.event_values
    if any(_may_hold_more(payload, most) for payload in payloads if len(payload) > most):
        return None
    return _usual(payloads)


def _usual(payloads: Sequence[bytes]) -> list[Event] | None:
    """msgspec reads the usual events at an eighth of the cost. The schema judges all the others."""
    if any(_NUL in payload for payload in payloads if _BACKSLASH in payload):
        return None
    try:
        events = list(map(_parse_usual, payloads))
        for event in events:
            if event.mail_base64 is not None:
                event.mail_base64 = b64decode(event.mail_base64, validate=True)
    except (MsgspecError, ValueError, RecursionError):
        return None
    if tables := [event.features for event in events if event.features]:
        names = set[str]().union(*tables)
        if "" in names or max(map(len, names)) > MAX_NAME:
            return None
    return events


def _check_together(event: Event, limits: Limits) -> None:
    if event.meta is not None:
        _check_meta(event.meta, limits.meta_depth)
    is_mail = event.mail is not None or event.mail_base64 is not None
    if not is_mail and event.text is None and event.features is None:
        if event.id is None or event.label is None or event.forget or event.retract:
            _check_bare(event.id, event.label is not None, event.forget, event.retract)
    elif event.forget or event.retract:
        what = "forget" if event.forget else "retract"
        raise Rejected("invalid", f"{what} goes with an id alone, without text, mail or features")
    elif is_mail and [event.text, event.mail, event.mail_base64].count(None) < 2:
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
    if not _may_hold_more(payload, limit):
        return
    if _may_hold_more(JSON_STRING.sub(b"", payload, count=2 * limit), limit):
        reason = f"the event is too large: over {limit:,} JSON values (limits.event_values)"
        raise Rejected("too_large", reason)


def _may_hold_more(text: bytes, values: int) -> bool:
    return text.count(b",") + text.count(b"[") + text.count(b"{") > values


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
        hint = nearest(key, EventSchema.model_fields)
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
