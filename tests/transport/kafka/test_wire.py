"""Our reading and writing of records, beside kafka-python's own."""

import random

import pytest
from kafka import TopicPartition
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from streamnb.transport.kafka.client_patches import _append, _Fetched

PARTITION, NOW = TopicPartition("t", 3), 1_700_000_000_000


def made_up(count):
    chance = random.Random(count)

    def some():
        return chance.randbytes(chance.choice([0, 1, 63, 64, 200, 9000]))

    return [
        (chance.choice([None, some()]), some(), [("näme", some())] * chance.randrange(3))
        for _ in range(count)
    ]


def built(builder):
    builder.close()
    return bytes(builder.buffer())


@pytest.mark.parametrize(("magic", "compression"), [(2, 0), (2, 4), (1, 0)])
def test_records_are_read_as_the_client_reads_them_and_from_any_offset(magic, compression):
    builder = MemoryRecordsBuilder(magic, compression, 2**24)
    for number, (key, value, headers) in enumerate(made_up(200)):
        timestamp = NOW + (-number) ** 3
        builder.append(timestamp, key, value or None, [*headers, ("no", None)] * (magic - 1))
    data = built(builder)
    theirs = [record for batch in MemoryRecords(data) for record in batch][70:]
    fetched = _Fetched(70, PARTITION, MemoryRecords(data))
    ours = fetched.take(30)
    assert fetched.next_fetch_offset == 100
    ours += fetched.take(1000)
    assert fetched.next_fetch_offset == 200 and not fetched
    for mine, other in zip(ours, theirs, strict=True):
        assert mine[3:7] == (other.offset, other.timestamp, other.key, other.value)
        assert list(mine.headers) == other.headers


@pytest.mark.parametrize("size", [100, 50_000, 2**24])
def test_records_are_written_as_the_client_writes_them_while_they_fit(size):
    records = made_up(200)
    ours, theirs = (MemoryRecordsBuilder(2, 0, size) for _ in range(2))
    ours.append(NOW, *records[0])
    taken = 1 + _append(ours, records, 1, NOW)
    assert all(theirs.append(NOW, *record) for record in records[:taken])
    assert taken == 200 or not theirs.append(NOW, *records[taken])
    assert built(ours) == built(theirs)
