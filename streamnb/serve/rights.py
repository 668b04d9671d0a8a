"""What a named token may send to POST /v1/events, and what it may see of the answers."""

import logging
from collections.abc import Mapping
from functools import cache

from streamnb.errors import Rejected
from streamnb.events import Answer, Event, Payload
from streamnb.runtime.access import Access

logger = logging.getLogger(__name__)


def require_any_event(access: Access) -> None:
    """Before the body is read."""
    if "teach" not in access.rights:
        access.require("score")


def admit(payloads: Mapping[int, Payload], access: Access) -> None:
    """Refuse them all if one is not allowed, and make the token the source of their labels."""
    if access.name is None:
        return
    for line, event in payloads.items():
        if not isinstance(event, Event):
            continue
        try:
            access.require("teach" if event.teaches else "score")
            access.require_model(event.model)
        except Rejected as refusal:
            where = f"line {line}: " if len(payloads) > 1 else ""
            raise Rejected(refusal.kind, f"{where}{refusal.reason}; nothing was taken") from None
        if event.teaches:
            if event.source not in ("default", access.name):
                _warn_of_source(access.name)
            event.source = access.name


def readable(answer: Answer, access: Access) -> Answer:
    """An explanation may name other events."""
    if "read" in access.rights or not isinstance(answer, dict) or "explanation" not in answer:
        return answer
    explanation = answer["explanation"].copy()
    explanation.pop("nearest", None)
    return {**answer, "explanation": explanation}


@cache
def _warn_of_source(name: str) -> None:
    logger.warning(
        "the token %r sends labels in another source's name. They are kept under %r: give each "
        "source a token of its own (http.tokens).",
        *(name, name),
    )
