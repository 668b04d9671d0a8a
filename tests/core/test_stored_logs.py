"""A log folds as it did in the release that wrote it, record by record."""

import logging

import pytest
from msgspec import inspect

from streamnb.log import codec
from streamnb.log.records import Record
from tests.core.stored_log import FIXTURES, load, replay

FORMATS = range(2, codec.FORMAT + 1)  # tests/store has the log of format 1


@pytest.fixture(autouse=True)
def _quiet(caplog):
    caplog.set_level(logging.ERROR)


def first_difference(worker, format, restart_every=0):
    records, expected = load(FIXTURES / f"log-{format}.zip")
    seen = replay(worker, records, restart_every)
    for position, ((counts, scores), wanted) in enumerate(zip(seen, expected, strict=True)):
        if counts != wanted[0] or scores != pytest.approx(wanted[1], rel=1e-6, abs=1e-12):
            return position, codec.unpack(records[position], position), counts, wanted[0]
    return None


@pytest.mark.parametrize("format", FORMATS)
def test_a_replica_is_what_it_was_after_every_record_though_it_restarts(start, format):
    assert first_difference(start(), format, restart_every=23) is None


def test_the_logs_hold_every_kind_of_record():
    records = [record for format in FORMATS for record in load(FIXTURES / f"log-{format}.zip")[0]]
    kinds = {type(codec.unpack(record, 0)) for record in records}
    assert kinds == {kind.cls for kind in inspect.type_info(Record).types}
