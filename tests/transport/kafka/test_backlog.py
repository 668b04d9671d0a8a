"""Events on one topic and their labels on another, with windows much smaller than the backlog."""

import json
import time
from types import SimpleNamespace

import pytest
from kafka import TopicPartition

from streamnb.config.worker import Limits
from streamnb.transport.kafka.assignment import Assignment, Note
from streamnb.transport.kafka.pacing import Pacing, Survey
from streamnb.transport.kafka.topics import Topic
from tests.transport.kafka.deployment import messages

COUNT = 12_000


@pytest.mark.parametrize(("workers", "events", "labels"), [(1, 1, 1), (3, 2, 1)])
def test_every_label_meets_its_event_and_those_without_one_hold_up_nothing(
    site, workers, events, labels
):
    site.create("events", events)
    site.create("labels", labels)
    site.settings |= {
        "kafka__more_events": json.dumps([site.topic("labels")]),
        "limits__pending_events": 400,
        "limits__waiting_labels": 600,
    }

    start = int(time.time() * 1000) - 3_600_000

    def send(topic, event):
        site.producer.send(site.topic(topic), json.dumps(event).encode(), timestamp_ms=start + at)

    for at, event in enumerate(messages(COUNT)):
        label = {"id": event["id"], "label": event.pop("label")}
        send("events", event)
        send("labels", label)
        if at % 10 == 0:
            send("labels", label | {"id": f"never{at}"})
    site.producer.flush()
    servers = [site.start(f"w{number}", ready=False) for number in range(workers)]
    site.until(lambda: all(server.status("/readyz") == 200 for server in servers))
    site.drain("events")
    site.drain("labels")
    site.agreed(*servers, classes={"ham": COUNT * 2 // 3, "spam": COUNT // 3})
    state = servers[0].http.get("/v1/models").json()
    assert state["unmatched_labels"] + state["waiting_labels"] == COUNT // 10


class Held:
    """A worker that holds the partitions of the topic "here". Another holds that of "there"."""

    THERE = TopicPartition("there", 0)

    def __init__(self, *stamps, **limits):
        topics = [Topic("here", None, len(stamps), 1, (), {}), Topic("there", None, 1, 1, (), {})]
        self.pacing = Pacing(10, lambda: Limits(**limits), topics)
        self.held = [Assignment(own, 0, 0, Note()) for own in topics[0].all_partitions()]
        rest = {"size": 0, "leader_epoch": 0}
        for assignment, own in zip(self.held, stamps, strict=True):
            records = [SimpleNamespace(offset=n, timestamp=t, **rest) for n, t in enumerate(own)]
            assignment.add(records, [b""] * len(records))

    def hear(self, done, end, **note):
        ends = {own.partition: own.fetched for own in self.held} | {self.THERE: end}
        self.pacing.take_in(Survey(float("inf"), ends, {self.THERE: (done, Note(**note))}))

    def step(self, waiting=False):
        chosen = self.pacing.choose(self.held, 5, lambda assignment: True)
        for assignment, size in chosen:
            self.pacing.processed(assignment, size, size * waiting, size * waiting, 5)
            assignment.finish(size)
        return chosen

    def run(self, waiting=False):
        while self.step(waiting):
            pass
        return [assignment.done for assignment in self.held]


def test_records_are_taken_by_their_time_and_one_with_a_wrong_clock_blocks_nothing():
    worker = Held(range(0, 400, 10), [10**15 if at == 20 else at for at in range(100)])
    while worker.held[1].records:
        assert worker.step() and worker.held[0].done <= worker.held[1].done / 10 + 10  # a batch
    assert worker.held[0].done >= 9


def test_a_backlog_is_taken_in_large_pieces_but_no_small_one_waits_for_long():
    worker = Held(*(range(start, 3000, 3) for start in range(3)))
    sizes = [size for _ in range(60) for _, size in worker.step()]
    assert sum(sizes) / len(sizes) > 8  # of 10
    worker = Held(range(1000), range(5, 2000, 200))
    for _ in range(5):
        worker.step()
    assert worker.held[1].done == 1


def test_a_partition_stops_half_a_window_ahead_of_another_workers_unless_that_has_caught_up():
    worker = Held(range(1000, 2000), pending_events=100)
    worker.hear(done=0, end=500, time=0)
    assert worker.run() == [50]
    worker.hear(done=100, end=500, time=1100, folded=6)  # its labels have not been folded here
    assert worker.run() == [50]
    worker.hear(done=100, end=500, time=1100)
    assert worker.run() == [150]
    worker.hear(done=500, end=510, time=0)  # its clock is behind, and it is never quite idle
    assert worker.run() == [150]  # the last batches have only now been surveyed
    worker.hear(done=510, end=520, time=0)
    assert worker.run() == [200]


def test_labels_that_wait_stop_their_partition_until_the_other_worker_has_seen_them():
    worker = Held(range(1000), waiting_labels=80)
    worker.hear(done=9, end=9, time=5000, folded=4)
    assert worker.run(waiting=True) == [20]
    worker.hear(done=9, end=9, time=5000, folded=5)
    assert worker.run(waiting=True) == [1000]
