"""Payloads and answers as plain data, on their way between two processes."""

from dataclasses import astuple
from typing import Any

from pydantic_core import from_json, to_json

from streamnb.decoding import input_of, validated
from streamnb.errors import Rejected
from streamnb.events import Answer, DeadLetter, Payload, Receipt

_RAW, _DECODED = "", "decoded"  # otherwise the kind of its rejection


def pack_payload(payload: Payload) -> tuple[str, str, bytes]:
    if isinstance(payload, tuple):
        return payload[0].kind, payload[0].reason, payload[1]
    return _RAW if isinstance(payload, bytes) else _DECODED, "", input_of(payload)


def unpack_payload(packed: tuple[str, str, bytes]) -> Payload:
    kind, reason, data = packed
    if kind == _DECODED:
        return validated(data)
    return data if kind == _RAW else (Rejected(kind, reason), data)


def pack_answer(answer: Answer) -> Any:
    return to_json(answer) if isinstance(answer, dict) else astuple(answer)


def unpack_answer(packed: Any) -> Answer:
    if isinstance(packed, bytes):
        prediction: Answer = from_json(packed)
        return prediction
    return Receipt(*packed) if len(packed) == 3 else DeadLetter(*packed)
