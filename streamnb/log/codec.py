"""A record's bytes: "SNBL", the format (16 bits), the CRC-32 of the rest, and MessagePack."""

import struct

from msgspec import msgpack
from msgspec.structs import astuple
from zlib_ng.zlib_ng import crc32

from streamnb.config.worker import FoldLimits
from streamnb.errors import StreamnbError
from streamnb.log import format_1
from streamnb.log.records import FORMAT, LOGGED, Challenge, Lessons, Record, SetLimits
from streamnb.log.spec import ModelSpec

# A record fits Kafka's default limit of 1 MB, even if it is one lesson with the largest features.
RECORD_BYTES = MAX_FEATURE_BYTES = 900 * 1024
_MAGIC = b"SNBL"
_PREFIX = struct.Struct("<4sHI")

_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Record).decode


def pack(record: Record) -> bytes:
    body = _encode(record)
    return _PREFIX.pack(_MAGIC, FORMAT, crc32(body)) + body


def pack_lessons(lessons: Lessons) -> bytes | None:
    """The steps that belong on the log, or None if they are too many for one record."""
    actions = lessons.steps.actions
    if not LOGGED.issuperset(actions):
        lessons = lessons.take([row for row, action in enumerate(actions) if action in LOGGED])
    if len(lessons.steps) == 1:
        return pack(lessons)
    if sum(map(len, lessons.steps.features)) >= RECORD_BYTES:
        return None
    packed = pack(lessons)
    return packed if len(packed) <= RECORD_BYTES else None


def unpack(packed: bytes, position: int) -> Record:
    """The record, upgraded if it is old. What is not understood is an error, and never skipped."""
    where = f"record {position} of the lesson log"
    if len(packed) < _PREFIX.size or not packed.startswith(_MAGIC):
        raise StreamnbError(f"{where} was not written by streamnb. Restore from a backup.")
    _, version, checksum = _PREFIX.unpack_from(packed)
    if not 1 <= version <= FORMAT:
        raise StreamnbError(
            f"{where} has format {version}, and this streamnb reads up to {FORMAT}. "
            "Upgrade streamnb."
        )
    body = memoryview(packed)[_PREFIX.size :]
    if crc32(body[format_1.UNCHECKED :] if version == 1 else body) != checksum:
        raise StreamnbError(f"{where} is damaged. Restore from a backup.")
    try:
        record: Record = format_1.upgrade(body) if version == 1 else _decode(body)
        record.format = version
        _check(record)
    except (ValueError, KeyError, TypeError) as error:
        raise not_understood(position, " ".join(str(error).split()[:30])) from None
    return record


def not_understood(position: int, why: str) -> StreamnbError:
    return StreamnbError(
        f"this streamnb does not understand record {position} of the lesson log ({why}). "
        "A newer release wrote it: upgrade streamnb."
    )


def specs_in(record: Record) -> list[ModelSpec]:
    if isinstance(record, Lessons):
        return [ModelSpec(**spec) for spec in record.specs.values()]
    return [ModelSpec(**record.spec)] if isinstance(record, Challenge) else []


def _check(record: Record) -> None:
    specs_in(record)
    if isinstance(record, SetLimits):
        FoldLimits(**record.limits)
    if isinstance(record, Lessons):
        steps = record.steps
        lengths = set(map(len, astuple(steps)))
        if not steps or len(lengths) > 1 or not set(steps.models) <= set(record.specs):
            raise ValueError("its columns do not match")
        if not LOGGED.issuperset(steps.actions):
            raise ValueError("it has an unknown action")
