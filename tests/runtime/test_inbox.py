import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamnb.events import Event
from streamnb.runtime.inbox import Busy, Inbox, Stopped
from tests.support import wait_for

QUESTION, LESSON = [Event(text="a")], [Event(text="a", label="b")]


def test_scoring_is_served_while_lessons_must_wait_for_the_log(start):
    worker, inbox = start().worker, Inbox(4)
    lesson, question = inbox.submit("test", LESSON), inbox.submit("test", QUESTION * 2)
    inbox.serve(worker, teach=False)
    assert len({answer["id"] for answer in question.result(0)}) == 2 and not lesson.done()
    inbox.serve(worker)
    assert lesson.result(0)[0]["label"] is None and worker.fold.models["default"].version == 1


def test_lessons_cannot_take_the_room_of_scoring_and_a_full_inbox_refuses():
    inbox = Inbox(2)
    taken = [inbox.submit("test", LESSON)]
    with pytest.raises(Busy):
        inbox.submit("test", LESSON)
    taken.append(inbox.submit("test", QUESTION))
    with pytest.raises(Busy):
        inbox.submit("test", QUESTION)
    inbox.close()
    assert all(isinstance(future.exception(0), Stopped) for future in taken)


@pytest.fixture
def resting(start):
    """An inbox whose worker waits in `serve` on another thread, and how that call ends."""
    worker, inbox = start().worker, Inbox(4)
    with ThreadPoolExecutor() as pool:
        assert not inbox.score_here()
        served = pool.submit(inbox.serve, worker, 120)
        wait_for(inbox.score_here)
        yield worker, inbox, served
        inbox.wake()


def test_while_the_worker_rests_its_caller_scores_and_leaves_lessons_to_it(resting):
    _, inbox, served = resting
    question = inbox.submit("test", QUESTION)
    assert inbox.score_here() and question.done() and not served.done()
    lesson = inbox.submit("test", LESSON)
    assert not inbox.score_here() and not lesson.done()
    inbox.wake()
    assert served.result(120) == 1 and lesson.done()


def test_a_failure_on_the_callers_thread_ends_the_worker(resting):
    worker, inbox, served = resting
    worker.replica.intake.db.execute("PRAGMA query_only = ON")
    question = inbox.submit("test", QUESTION)
    assert inbox.score_here() and isinstance(question.exception(0), Stopped)
    assert isinstance(served.exception(120), sqlite3.OperationalError) and not inbox.score_here()
    worker.replica.intake.db.execute("PRAGMA query_only = OFF")


def test_observers_hear_of_every_scan_before_they_are_read_and_when_the_rest_ends(resting):
    worker, inbox, served = resting
    heard = []
    worker.observers.append(lambda report: heard.append(len(report.answers)))

    def scan(times):
        for _ in range(times):
            inbox.submit("test", QUESTION)
            assert inbox.score_here()

    scan(40)
    assert heard == [32]
    inbox.tell_observers()
    scan(3)
    inbox.wake()
    served.result(120)
    assert heard == [32, 8, 3]
