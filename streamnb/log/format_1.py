"""Upgrading the records of format 1: the length of the JSON, the JSON, and the features."""

from itertools import accumulate, pairwise
from typing import Any

from pydantic_core import from_json

from streamnb.log.records import (
    NO_DIGEST,
    Lessons,
    Rebuild,
    Record,
    Remove,
    SetLimits,
    Steps,
    Undo,
)

UNCHECKED = 4  # the bytes of the length, which the checksum leaves out


def upgrade(body: memoryview) -> Record:
    start = UNCHECKED + int.from_bytes(body[:UNCHECKED], "little")
    facts = from_json(bytes(body[UNCHECKED:start]))
    if "command" in facts:
        return _command(**facts["command"])
    return _lessons(body[start:], **facts)


def spec_of(charter: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named the versions of the features and of the fold, which were always 1."""
    spec = dict(charter)
    for part in "features", "fold":
        if (version := spec.pop(part)) != 1:
            raise ValueError(f"it needs version {version} of the {part}")
    return spec | {"version": 1}


def _lessons(
    data: memoryview, /, stream: str | None, charters: dict[str, Any], lessons: list[list[Any]]
) -> Lessons:
    actions, offsets, models, ids, labels, sources, lengths = lessons
    features = [bytes(data[a:b]) for a, b in pairwise(accumulate(lengths, initial=0))]
    steps = Steps(actions, offsets, models, ids, labels, sources, features, [NO_DIGEST] * len(ids))
    specs = {model: spec_of(charter) for model, charter in charters.items()}
    return Lessons(0.0, stream, specs, steps)


def _command(
    name: str, model: str | None, source: str, since: int, limits: dict[str, int] | None
) -> Record:
    commands: dict[str, Record] = {
        "undo": Undo(model, source, since),
        "rebuild": Rebuild(model),
        "remove": Remove([model or ""]),
        "limits": SetLimits(limits or {}),
    }
    return commands[name]
