import json
import struct
import zlib

import pytest
from msgspec import msgpack

from streamnb.errors import StreamnbError
from streamnb.log.codec import RECORD_BYTES, pack, pack_lessons, unpack
from streamnb.log.records import LEARN, SCORE, Lessons, Steps, Undo
from streamnb.log.spec import ModelSpec

SPEC = ModelSpec().model_dump()
UNDO = pack(Undo(None, "s"))


def steps_of(rows):
    return Steps(*map(list, zip(*rows, strict=True)))


def lessons(spec=SPEC, action=LEARN):
    return Lessons(1.0, None, {"m": spec}, steps_of([(action, 0, "m", "a", "x", "s", b"f", 0)]))


def format_2(record, **more):
    body = msgpack.encode(msgpack.decode(pack(record)[10:]) | more)
    return struct.pack("<4sHI", b"SNBL", 2, zlib.crc32(body)) + body


def format_1(facts):
    head = json.dumps(facts).encode()
    return struct.pack("<4sHII", b"SNBL", 1, zlib.crc32(head), len(head)) + head


def test_a_record_has_a_bounded_size_and_only_the_steps_that_teach():
    rows = [
        (SCORE if n % 2 else LEARN, n, "m", f"é{n}", None, "s", bytes([n]) * 20_000, n)
        for n in range(199)
    ]
    whole = Lessons(5.0, "stream", {"m": SPEC}, steps_of(rows))
    assert pack_lessons(whole) is None
    packed = pack_lessons(whole.take(range(80)))
    record = unpack(packed, 0)
    assert len(packed) <= RECORD_BYTES and (record.time, record.stream) == (5.0, "stream")
    assert record.steps == steps_of(rows[:80:2])


OLD_UNDO = {"name": "undo", "model": None, "source": "s", "since": 3, "limits": None}
NOT_UNDERSTOOD = "does not understand record 5.*upgrade streamnb"


def test_a_command_of_format_1_is_upgraded():
    assert unpack(format_1({"command": OLD_UNDO}), 0) == Undo(None, "s", 3, format=1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"text": "sent to the wrong topic"}', "record 5 .* was not written by streamnb"),
        (UNDO[:4] + b"\x04" + UNDO[5:], "has format 4.*Upgrade"),
        (UNDO[:-1], "is damaged"),
        (format_2(Undo(None, "s"), until=5), NOT_UNDERSTOOD),
        (format_2(Undo(None, "s"), type="redo"), NOT_UNDERSTOOD),
        (pack(lessons(SPEC | {"momentum": 1})), NOT_UNDERSTOOD),
        (pack(lessons(action=99)), NOT_UNDERSTOOD),
        (format_1({"command": OLD_UNDO | {"until": 5}}), NOT_UNDERSTOOD),
        (format_1({"command": OLD_UNDO | {"name": "redo"}}), NOT_UNDERSTOOD),
    ],
)
def test_a_record_that_is_not_understood_is_never_skipped(data, message):
    with pytest.raises(StreamnbError, match=message):
        unpack(data, 5)


def test_arithmetic_of_a_later_release_stops_the_worker(start):
    worker = start()
    worker.state.journal.append([pack(lessons(SPEC | {"version": 99}))])
    with pytest.raises(StreamnbError, match=r"does not understand record 0.*version 99"):
        worker.worker.tick()
    assert worker.worker.fold.position == 0
