"""Kafka to Kafka: time beside the release and a river loop, and latency.

The broker is the tests' Apache Kafka, or the cluster in STREAMNB_TEST_KAFKA. Its CPU time is not
counted, nor is either side's start-up. A short input is repeated, under new ids.
"""

import json
import random
import signal
import statistics
import tempfile
import time
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import accumulate, cycle
from pathlib import Path
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.file_runs import Seconds
from benchmarks.peers import RiverText
from benchmarks.process import OURS, Python, cpu_seconds, sides
from benchmarks.throughput import spread, times_as_fast
from streamnb.config.kafka import KafkaSettings
from streamnb.runtime.warm_up import warm_up
from streamnb.transport.kafka.clients import Clients
from tests.broker import cluster
from tests.transport.kafka.deployment import Site

_EVENTS, _BYTES = 60_000, 50 * 2**20  # to which an input is repeated
_RIVER_EVENTS = 3000
_FIRST, _READER_SECONDS = 500, 2


@contextmanager
def deployment(
    workers: int, partitions: int, python: Python = OURS, inputs: Sequence[str] = ("events",)
) -> Iterator[Any]:
    """Workers that have started, and have their shares."""
    warm_up()
    with (
        cluster() as broker,
        tempfile.TemporaryDirectory() as folder,
        closing(Site(broker, Path(folder))) as site,
    ):
        site.settings["kafka__session_seconds"] = 120  # they are suspended for a while
        site.settings["kafka__more_events"] = json.dumps(list(map(site.topic, inputs[1:])))
        # For latency the broker's clock counts. With several inputs the producer's does.
        clock = "CreateTime" if inputs[1:] else "LogAppendTime"
        for topic in (*inputs, "predictions"):
            site.create(topic, partitions, message_timestamp_type=clock)
        for number in range(workers):
            site.start(f"worker-{number}", command=[*python, "-m", "streamnb"])
        if workers:
            site.share(*(len(inputs) * len(range(n, partitions, workers)) for n in range(workers)))
        yield site


def _wait_for_predictions(site: Any, count: int) -> None:
    while site.count("predictions") < count:
        site.until(lambda: True)
        time.sleep(0.05)


def start_readers(site: Any, events: Sequence[bytes], partitions: int) -> int:
    """With a first backlog, for another model. Returns its length."""
    first = [json.dumps(json.loads(e) | {"model": "first"}).encode() for e in events[:_FIRST]]
    site.produce(first, partition=cycle(range(partitions)).__next__)
    _wait_for_predictions(site, len(first))
    time.sleep(_READER_SECONDS)
    return len(first)


def backlog(events: Sequence[bytes], python: Python) -> Seconds:
    """Of one worker, for events that wait."""
    with deployment(1, 1, python) as site:
        process, first = site.servers[0].process, start_readers(site, events, 1)
        process.send_signal(signal.SIGSTOP)
        site.produce(events)
        before, started = cpu_seconds(process.pid), time.monotonic()
        process.send_signal(signal.SIGCONT)
        _wait_for_predictions(site, first + len(events))
        return Seconds(cpu_seconds(process.pid) - before, time.monotonic() - started)


def river_seconds(events: Sequence[bytes]) -> float:
    """The CPU time of a loop that scores, learns in memory, publishes and commits."""
    with deployment(0, 1) as site:
        site.produce(events)
        site.disconnect()
        options = {"bootstrap_servers": site.broker.address, "metrics_enabled": False}
        producer = KafkaProducer(**options, linger_ms=100, batch_size=2**18)
        consumer = KafkaConsumer(
            site.topic("events"),
            **options,
            group_id=site.group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
        )
        peer, left, started = RiverText(), len(events), time.process_time()
        with closing(producer), closing(consumer):
            while left:
                for record in (r for own in consumer.poll(1000).values() for r in own):
                    event = json.loads(record.value)
                    example = peer.prepare(event)
                    answer = {"id": event.get("id"), "probabilities": peer.predict(example)}
                    key = str(answer["id"]).encode()
                    producer.send(site.topic("predictions"), json.dumps(answer).encode(), key)
                    peer.learn(example, str(event["label"]))
                    left -= 1
                producer.flush()
                consumer.commit()
            return time.process_time() - started


def delays(events: Sequence[bytes], rate: float, python: Python) -> list[float]:
    """From when the broker has each event until it has the prediction, by the broker's clock."""
    with deployment(1, 1, python) as site:
        first = start_readers(site, events, 1)
        # The worker's own producer, which is cheap enough to share two cores with it.
        producer = Clients(KafkaSettings(brokers=site.broker.address)).producer(2**18)
        chance, partition = random.Random(0), TopicPartition(site.topic("events"), 0)
        producer.partitions_for(partition.topic)
        due, sent = list(accumulate(chance.expovariate(rate) for _ in events)), 0
        started = time.monotonic()
        while sent < len(events):
            time.sleep(0.005)
            part = events[sent : bisect(due, time.monotonic() - started)]
            producer.send_all(partition, [(None, event, []) for event in part])
            producer.flush()
            sent += len(part)
        producer.close()
        _wait_for_predictions(site, first + len(events))
        pairs = zip(site.records("events"), site.records("predictions"), strict=True)
        return [(answer.timestamp - event.timestamp) / 1000 for event, answer in pairs][first:]


def measure(corpus: str, events: Sequence[bytes], rounds: int) -> Iterator[str]:
    """The sides take turns, so that they meet the same machine."""
    events = enough(events)
    runs = [[backlog(events, python) for python in sides()] for _ in range(rounds)]
    cpu = [[run[side].cpu for run in runs] for side in (0, 1)]
    wall = [[run[side].wall for run in runs] for side in (0, 1)]
    rate, full = (len(events) / statistics.median(own) for own in (cpu[0], wall[0]))
    yield f"Kafka, {len(events):,} of {corpus}: {rate:,.0f} a CPU second, {full:,.0f} a second"
    yield (
        f"  released, {len(events) / statistics.median(cpu[1]):,.0f}: {times_as_fast(*cpu)} times "
        f"as fast in CPU time, {times_as_fast(*wall)} in wall time"
    )
    sample = events[:_RIVER_EVENTS]
    river = len(sample) / river_seconds(sample)
    yield f"  river, on {len(sample):,}: {river:,.0f} a CPU second; {rate / river:.1f} times"

    mixed = random.Random(0).sample(events, len(events))  # or runs of large mail are more load
    half = len(events) / max(map(statistics.median, wall)) / 2  # of the slower side's rate
    turns = [[delays(mixed, half, python) for python in sides()] for _ in range(rounds)]
    for side, seconds in zip(("ours", "released"), zip(*turns, strict=True), strict=True):
        cuts = [statistics.quantiles(each, n=100) for each in seconds]
        p50, p99 = (spread([1000 * each[at] for each in cuts], 0) for at in (49, 98))
        yield f"  at {half:,.0f} a second, {side}: p50 {p50}, p99 {p99} ms"


def enough(events: Sequence[bytes]) -> list[bytes]:
    copies = max(min(_EVENTS // len(events), _BYTES // sum(map(len, events))), 1)
    parsed = [json.loads(event) for event in events[:_EVENTS]] * copies
    return [json.dumps(event | {"id": str(at)}).encode() for at, event in enumerate(parsed)]
