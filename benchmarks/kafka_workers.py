"""What further workers gain, with events on one topic and their labels, later, on another.

Each worker's CPU time is measured, since a machine with few cores cannot show it in wall time.
A worker at rest also takes some, by the second. The costs and rates leave that out.
"""

import json
import os
import signal
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import sub
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.partitioner import murmur2

from benchmarks.kafka import deployment, enough, start_readers
from benchmarks.process import OURS, Python, cpu_seconds
from benchmarks.throughput import spread, times_as_fast
from streamnb.config.kafka import KafkaSettings
from streamnb.transport.kafka.clients import Clients
from tests import released
from tests.monitoring.watching import Scrape

_PARTITIONS = 6
_LATE = 500  # events between an event and its label
_SLICE = 50  # events that are sent at one time
_RESTING_SECONDS = 3


class Input(NamedTuple):
    events: list[tuple[bytes, bytes]]  # keys and values
    labels: list[tuple[bytes, bytes] | None]  # of each event


class Cost(NamedTuple):
    """A worker's microseconds for an event of the whole input."""

    in_all: float
    working: float  # less what it would have taken at rest


def _split(events: Sequence[bytes], every: int) -> Input:
    """With a label for one event in so many."""
    parts = Input([], [])
    for number, event in enumerate(map(json.loads, events)):
        key, label = event["id"].encode(), {"id": event["id"], "label": event.pop("label")}
        parts.events.append((key, json.dumps(event).encode()))
        parts.labels.append(None if number % every else (key, json.dumps(label).encode()))
    return parts


def _produce(site: Any, input: Input, partitions: int) -> None:
    producer = Clients(KafkaSettings(brokers=site.broker.address)).producer(2**18)
    topics = {"events": input.events, "labels": [None] * _LATE + input.labels}
    for start in range(0, len(input.events) + _LATE, _SLICE):
        parts = defaultdict(list)
        for topic, records in topics.items():
            for key, value in filter(None, records[start : start + _SLICE]):
                number = (murmur2(key) & 0x7FFFFFFF) % partitions
                parts[TopicPartition(site.topic(topic), number)].append((key, value, []))
        for partition, part in parts.items():
            producer.send_all(partition, part)
    producer.flush()
    producer.close()


def _wait_for_lessons(site: Any, count: int) -> None:
    """Asking a worker costs it some time, so first ask the broker."""
    site.drain("events")
    site.drain("labels")

    def has_all(worker: Any) -> bool:
        time.sleep(0.1)
        return bool(
            Scrape(worker.http.get("/metrics").text)("model_lessons", model="default") == count
        )

    for worker in site.servers:
        site.until(partial(has_all, worker), "the lessons")


def _used_during(pids: Sequence[int], action: Callable[[], None]) -> tuple[list[float], float]:
    """Each process's CPU seconds, and the wall time."""
    before, started = list(map(cpu_seconds, pids)), time.monotonic()
    action()
    return list(map(sub, map(cpu_seconds, pids), before)), time.monotonic() - started


def costs(
    input: Input, workers: int, python: Python = OURS, partitions: int = _PARTITIONS
) -> list[Cost]:
    """Of each worker, for an input that waits for them as a backlog."""
    with deployment(workers, partitions, python, ("events", "labels")) as site:
        start_readers(site, [event for _, event in input.events], partitions)
        pids = [server.process.pid for server in site.servers]
        at_rest, rested = _used_during(pids, partial(time.sleep, _RESTING_SECONDS))
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        _produce(site, input, partitions)

        def work() -> None:
            for pid in pids:
                os.kill(pid, signal.SIGCONT)
            _wait_for_lessons(site, sum(map(bool, input.labels)))

        used, worked = _used_during(pids, work)
    scale, resting = 1e6 / len(input.events), min(at_rest) * worked / rested
    return [Cost(scale * seconds, scale * (seconds - resting)) for seconds in used]


def _ratios(first: Sequence[Cost], second: Sequence[Cost]) -> str:
    """How many times the first the second is."""
    in_all, working = map(times_as_fast, zip(*first, strict=True), zip(*second, strict=True))
    return f"{in_all}, or without the time at rest {working}"


def measure(corpus: str, events: Sequence[bytes], rounds: int) -> Iterator[str]:
    """The runs take turns, so that they meet the same machine."""
    events = enough(events)
    inputs = {every: _split(events, every) for every in (1, 10)}
    latest = ["env", f"PYTHONPATH={released.installed(released.LATEST)}", *released.PYTHON]
    old, folding, alone, busiest = [], [], defaultdict(list), defaultdict(list)
    for _ in range(rounds):
        old += costs(inputs[1], 1, latest)
        for every, input in inputs.items():
            alone[every] += costs(input, 1)
            busiest[every].append(max(costs(input, 3)))
        folding.append(min(costs(inputs[1], 2, partitions=1)).working)  # of one that stands by

    yield f"Kafka, {len(events):,} of {corpus}, each label {_LATE} events late on a second topic"
    yield f"  times as fast as the release: {_ratios(alone[1], old)}"
    yield f"  folding another worker's lesson: {spread(folding)} µs"
    for every in inputs:
        working = [cost.working for cost in alone[every]]
        yield f"  1 in {every} labelled: one worker {spread(working)} µs an event"
        yield f"    the busiest of three, beside that: {_ratios(alone[every], busiest[every])}"
        by_all = statistics.median(folding) / every
        divided = statistics.median(working) - by_all
        rates = (f"{count}: {1e6 / (divided / count + by_all):,.0f}" for count in (1, 3, 10, 100))
        yield f"    so events a second, by the number of workers: {'; '.join(rates)}"
