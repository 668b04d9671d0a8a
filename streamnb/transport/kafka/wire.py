"""Records as they lie in a batch of Kafka's format 2, read and written a batch at a time.

kafka-python makes three objects and thirty calls for each record, which takes longer than scoring a
short text. It still sees to all that is around them: checksums, compression and transactions.

    record = length, attributes (a byte), timestamp delta, offset delta, key, value, headers

Numbers are zigzag varints. Bytes come after their length, which is -1 for null.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.record.util import encode_varint

Headers = list[tuple[str, bytes]]
Outgoing = tuple[bytes | None, bytes, Headers]  # key, value, headers

_NULL = b"\1"  # the length -1


class Incoming(NamedTuple):
    topic: str
    partition: int
    leader_epoch: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]
    size: int  # in bytes


def read_records(partition: TopicPartition, batch: Any, data: bytes) -> list[Incoming]:
    """`data` is what follows the batch's header, uncompressed. LookupError or ValueError if bad."""
    (topic, number), epoch, first_offset = partition, batch.leader_epoch, batch.base_offset
    first_time = batch.first_timestamp
    brokers_time = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    records, at, new = [], 0, tuple.__new__  # which skips the matching of arguments
    for _ in range(batch.records_count):
        size, at = _read_number(data, at)
        end = at + size
        time_delta, at = _read_number(data, at + 1)
        offset_delta, at = _read_number(data, at)
        key, at = _read_bytes(data, at)
        value, at = _read_bytes(data, at)
        headers, at = _read_headers(data, at) if data[at] else ((), at + 1)
        if at != end:
            raise ValueError("a record is not as long as it says")
        offset, time = first_offset + offset_delta, brokers_time or first_time + time_delta
        records.append(
            new(Incoming, (topic, number, epoch, offset, time, key, value, headers, size))
        )
    if at != len(data):
        raise ValueError("a batch is not as long as its records")
    return records


def write_records(
    records: Sequence[Outgoing], start: int, offset_delta: int, time_delta: int, room: int
) -> list[bytes]:
    """Each record's bytes, from `start` on, for as many as fit the room."""
    written, lead = [], b"\0" + _number(time_delta)
    for at in range(start, len(records)):
        key, value, headers = records[at]
        record = b"".join(
            (
                lead,
                _number(offset_delta + at - start),
                _NULL if key is None else _number(len(key)) + key,
                _number(len(value)),
                value,
                _headers(headers) if headers else b"\0",
            )
        )
        record = _number(len(record)) + record
        if (room := room - len(record)) < 0:
            break
        written.append(record)
    return written


def _read_number(data: bytes, at: int) -> tuple[int, int]:
    zigzag = byte = data[at]
    if byte > 0x7F:
        zigzag, shift = byte & 0x7F, 7
        while byte > 0x7F:
            at += 1
            byte = data[at]
            zigzag |= (byte & 0x7F) << shift
            shift += 7
    return (zigzag >> 1) ^ -(zigzag & 1), at + 1


def _read_bytes(data: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = _read_number(data, at)
    return (None, at) if length < 0 else (data[at : at + length], at + length)


def _read_headers(data: bytes, at: int) -> tuple[Sequence[tuple[str, bytes | None]], int]:
    headers = []
    count, at = _read_number(data, at)
    for _ in range(count):
        name, at = _read_bytes(data, at)
        value, at = _read_bytes(data, at)
        headers.append(((name or b"").decode(errors="replace"), value))
    return headers, at


@lru_cache(maxsize=2**13)
def _number(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


def _headers(headers: Headers) -> bytes:
    parts = [part for name, value in headers for part in (name.encode(), value)]
    return _number(len(headers)) + b"".join(_number(len(part)) + part for part in parts)
