"""A record, and how its bytes become the JSON values that expressions see."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

from streamnb.config.worker import Limits
from streamnb.decoding import check_size
from streamnb.errors import Rejected
from streamnb.transport.mapping.framing import Framed, unframe

Part = Literal["key", "value"]

_NUMBER_BYTES = (4, 8)  # Kafka's Integer and Long
_CONTROL = re.compile("[\0-\x08\x0e-\x1f\ufffd]")  # the last stands for bytes that are not UTF-8


class Record(NamedTuple):
    value: bytes | None
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()
    timestamp: int | None = None

    def framed(self, part: Part) -> Framed | None:
        header = dict(self.headers).get(f"__{part}_schema_id") if self.headers else None
        return unframe(getattr(self, part) or b"", header)


class JsonFormat:
    """Reads a record's value and key, or raises `Rejected`."""

    def __init__(self, limits: Limits, long_keys: bool = False) -> None:
        self.limits, self._long_keys = limits, long_keys

    def value(self, record: Record) -> Any:
        if framed := record.framed("value"):
            return self._read_framed(framed, "value")
        return self._read_bare(record.value or b"")

    def key(self, record: Record) -> Any:
        """Most keys are plain text. Kafka Connect writes an object, or a string in quotes."""
        raw = record.key or b""
        if self._long_keys:
            return _number(raw)
        framed = record.framed("key")
        if len(raw) in _NUMBER_BYTES and _CONTROL.search(raw.decode(errors="replace")):
            # A Long starts as a frame does. Where values name no schema, keys do not either.
            if framed and framed.schema != 0 and (record.framed("value") or not record.value):
                with suppress(Rejected):
                    return self._read_framed(framed, "key")
            return _number(raw)
        if framed:
            return self._read_framed(framed, "key")
        if raw.startswith((b"{", b'"')):
            check_size(raw, self.limits)
            with suppress(ValueError):
                return from_json(raw)
        try:
            return raw.decode()
        except UnicodeDecodeError:
            raise Rejected("invalid", "the record's key is not UTF-8 text") from None

    def _read_framed(self, framed: Framed, part: Part) -> Any:
        """JSON can be read without its schema."""
        return self._parse(framed.body, '; if it is Avro, set format = "avro"')

    def _read_bare(self, raw: bytes) -> Any:
        return self._parse(raw)

    def _parse(self, raw: bytes, hint: str = "") -> Any:
        check_size(raw, self.limits)
        try:
            return from_json(raw)
        except ValueError as error:
            if "recursion limit" in str(error):
                raise too_deep() from None
            raise Rejected("not_json", f"not JSON: {error}{hint}") from None


def too_deep() -> Rejected:
    return Rejected("too_deep", "the record is nested too deep")


def _number(raw: bytes) -> int:
    if len(raw) not in _NUMBER_BYTES:
        raise Rejected("invalid", f'the key has {len(raw):,} bytes, and key_format is "long"')
    return int.from_bytes(raw, signed=True)
