"""Content is read on further cores, with the same answers, whatever becomes of a reader."""

import os
import signal

import pytest

from streamnb.events import DeadLetter
from streamnb.runtime import reader as reader_module
from streamnb.runtime.readers import Readers
from tests.streams import lessons
from tests.support import wait_for

EVENTS = [
    {"mail": f"Subject: {e['id']}\n\n{(e['text'] + ' ') * 40}", "label": e["label"]}
    for e in lessons(300)
]
EVENTS[7:9] = [
    {"text": 5},
    {"id": 0, "text": {"a": "b", "c": None}, "features": {"x": 1, "t": ["u"]}},
]


@pytest.fixture
def reading(start, monkeypatch):
    """A worker whose reader dies on the word `fatal`, and hangs on `endless`."""
    read_portion, worker_pid = reader_module.read_portion, os.getpid()

    def frail(portion):
        for event in portion.events if os.getpid() != worker_pid else ():
            if "fatal" in (event.mail or ""):
                os.kill(os.getpid(), signal.SIGKILL)
            if "endless" in (event.mail or ""):
                signal.pause()
        return read_portion(portion)

    monkeypatch.setattr(reader_module, "read_portion", frail)
    worker = start()
    worker.worker._readers = pool = Readers(1)
    pool._start()
    worker.reader = pool._readers[0]
    wait_for(worker.reader.is_ready)
    yield worker
    pool._forker.close()
    for reader in pool._readers:
        reader.end()


@pytest.mark.parametrize("fate", [None, signal.SIGKILL, signal.SIGSTOP])
def test_the_answers_are_the_same_and_a_lost_reader_costs_none(start, reading, fate, monkeypatch):
    if fate:
        monkeypatch.setattr(reader_module, "HUNG_SECONDS", 2)
        os.kill(reading.reader.pid, fate)
    alone = start()
    assert reading.send(*EVENTS) == alone.send(*EVENTS) and reading.digest() == alone.digest()
    assert (reading.worker._readers._readers == [reading.reader]) == (fate is None)


@pytest.mark.parametrize("word", ["fatal", "endless"])
def test_a_message_that_ends_its_reader_is_a_dead_letter(start, reading, word, monkeypatch):
    monkeypatch.setattr(reader_module, "HUNG_SECONDS", 2)
    at = 150  # the worker reads the first part itself, and hands out the next ones
    answers = reading.send(*EVENTS[:at], {"mail": word, "label": "spam"}, *EVENTS[at:])
    letter, alone = answers.pop(at), start()
    assert isinstance(letter, DeadLetter) and "its reader died or hung" in letter.reason
    alone.send(*EVENTS)
    assert reading.digest() == alone.digest()


def test_a_reader_keeps_only_a_few_small_files_between_batches(reading):
    reading.send(*EVENTS[:150], {"mail": "\n" + "long " * 10**6}, *EVENTS[150:])
    reading.send(*EVENTS)
    sizes = [os.fstat(file).st_size for file in reading.reader._spare_files]
    assert 0 < len(sizes) <= 3 and max(sizes) <= 2 * 2**20
