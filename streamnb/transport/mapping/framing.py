"""Confluent's framing: which schema a key or a value has.

A zero byte and the schema's id in four bytes, or a one and its GUID in sixteen, come before the
body. Newer clients may put them in a header, and leave the body bare.
"""

from typing import NamedTuple
from uuid import UUID

_LENGTHS = {b"\0": 5, b"\1": 17}  # by the first byte


class Framed(NamedTuple):
    schema: int | UUID
    body: bytes


def unframe(raw: bytes, header: bytes | None = None) -> Framed | None:
    """None if it names no schema."""
    source = header or raw
    length = _LENGTHS.get(source[:1])
    if length is None or len(source) < length:
        return None
    name = source[1:length]
    schema = UUID(bytes=name) if source[0] else int.from_bytes(name, signed=True)
    return Framed(schema, raw if header else raw[length:])


def bare_event(raw: bytes) -> bytes:
    """A JSON event, without the framing that a serializer for JSON Schema has given it."""
    framed = unframe(raw)
    return framed.body if framed and framed.body.startswith(b"{") else raw
