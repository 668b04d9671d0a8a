"""Avro in Confluent's framing, with its schemas from a registry."""

import json
from decimal import Decimal
from io import BytesIO
from typing import Any, NamedTuple

import fastavro
from fastavro.read import LOGICAL_READERS

from streamnb.config.inputs import RegistrySettings
from streamnb.config.worker import Limits
from streamnb.decoding import too_large
from streamnb.errors import Rejected
from streamnb.transport.mapping.avro_limits import check_limits
from streamnb.transport.mapping.framing import Framed
from streamnb.transport.mapping.records import JsonFormat, Part
from streamnb.transport.mapping.registry import Registry

_DECIMAL = "streamnb-decimal"


class _Schema(NamedTuple):
    root: Any  # a record of one field, whose type is the schema
    named: dict[str, Any]


class AvroFormat(JsonFormat):
    def __init__(
        self, settings: RegistrySettings, topic: str, limits: Limits, long_keys: bool
    ) -> None:
        super().__init__(limits, long_keys)
        self._registry, self._topic = Registry(settings, _parse), topic

    def _read_bare(self, raw: bytes) -> Any:
        reason = "not Avro in Confluent's framing: a zero byte and a schema's id come first"
        raise Rejected("invalid", reason)

    def _read_framed(self, framed: Framed, part: Part) -> Any:
        id, body = framed
        if len(body) > self.limits.event_bytes:
            raise too_large(self.limits)
        schema = self._registry.schema(id, f"{self._topic}-{part}")
        if schema is None:
            return self._parse(body)
        if schema.root["fields"][0]["type"] in ("bytes", {"type": "bytes"}):
            return body  # Confluent's serializers write these without their length
        try:
            check_limits(body, schema.root, schema.named, self.limits)
            record: Any = fastavro.schemaless_reader(BytesIO(body), schema.root)
        except Rejected:
            raise
        except (ValueError, LookupError, ArithmeticError, EOFError):
            raise Rejected("invalid", f"the record does not fit its Avro schema, {id}") from None
        return record["value"]


def _parse(texts: list[str]) -> _Schema:
    named: dict[str, Any] = {}
    try:
        *references, own = (json.loads(text, object_hook=_plain) for text in texts)
        for reference in references:
            fastavro.parse_schema(reference, named)
        # fastavro keeps references only with a record, and a topic of several types has a union.
        around = {"type": "record", "name": "_Streamnb", "fields": [{"name": "value", "type": own}]}
        root = fastavro.parse_schema(around, named)
    except Exception as error:  # fastavro's own have no common base
        raise Rejected("invalid", f"the record's schema cannot be read: {error}") from None
    return _Schema(root, named)


def _plain(node: dict[str, Any]) -> dict[str, Any]:
    """Have only what JSON has: times stay the numbers that they are, and decimals become floats.

    Defaults serve only a reader with another schema, and fastavro refuses some that others accept.
    """
    node.pop("default", None)
    if node.pop("logicalType", None) == "decimal":
        node["logicalType"] = _DECIMAL
    return node


def _decimal(raw: bytes, schema: Any, _: Any) -> float | None:
    if len(raw) > 100:  # far beyond what a feature may be, and slow to convert
        return None
    return float(Decimal(int.from_bytes(raw, signed=True)).scaleb(-schema.get("scale", 0)))


LOGICAL_READERS.update({f"bytes-{_DECIMAL}": _decimal, f"fixed-{_DECIMAL}": _decimal})
