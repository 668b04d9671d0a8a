"""Random faults on three Apache Kafka nodes and three workers, under load.

python -m benchmarks.kafka_faults --faults 200

Lessons come in three ways, each from a source of its own: without ids on the events topic, where
one that was counted twice would show; as late labels on a second topic, half of them keyed like
their events and half in any partition; and by HTTP. At the end each source must have as many
lessons as were acknowledged, and all workers the same digest. SIGTERM brings the end forward.
"""

import argparse
import itertools
import json
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import httpx
from kafka.errors import KafkaError

from streamnb.runtime.warm_up import warm_up
from tests.broker import VERSION, Cluster, own_brokers
from tests.support import wait_for
from tests.transport.kafka.deployment import Site, messages

_NAMES = "abc"
_SESSION_SECONDS = 6
_MOST_PARTITIONS = 9
_PATIENCE_SECONDS = 300


class Trial:
    def __init__(self, site: Any, nodes: list[Any], seed: int) -> None:
        self.site, self.nodes, self.chance = site, nodes, random.Random(seed)
        site.settings |= {
            "kafka__more_events": json.dumps([site.topic("labels")]),
            "kafka__partitions": 3,
            "kafka__replication_factor": 3,
            "kafka__session_seconds": _SESSION_SECONDS,
            "kafka__checkpoints": site.directory / "checkpoints",
            "kafka__checkpoint_seconds": 60,
            "kafka__trim_lessons": True,
            "limits__pending_events": 2000,
            "limits__waiting_labels": 5000,
        }
        self.workers = {name: self._start(name) for name in _NAMES}
        for worker in self.workers.values():
            worker.wait_until_ready()
        self.by_http = 0
        self.exits: list[str] = []  # of workers that nobody had stopped
        self.loaded = threading.Event()

    # The faults. Each is over when it returns, but the cluster need not have recovered.

    def kill_worker(self) -> None:
        self._restart(signal.SIGKILL)

    def stop_worker(self) -> None:
        self._restart(signal.SIGTERM)

    def wipe_worker(self) -> None:
        self._restart(signal.SIGKILL, wipe=True)

    def pause_worker(self) -> None:
        process = self.workers[self.chance.choice(_NAMES)].process
        process.send_signal(signal.SIGSTOP)
        self._hold()
        process.send_signal(signal.SIGCONT)

    def rebalance(self) -> None:
        """A worker is thrown out of the group, and now and then an input gets a partition."""
        with suppress(KafkaError):
            self.site.evict(self.chance.choice(_NAMES))
            count, topic = min(
                (len(self.site.ends(topic)), topic) for topic in ("events", "labels")
            )
            if count < _MOST_PARTITIONS and self.chance.random() < 0.3:
                self.site.admin.create_partitions({self.site.topic(topic): count + 1})

    def kill_broker(self) -> None:
        self._bounce(signal.SIGKILL)

    def stop_broker(self) -> None:
        self._bounce(signal.SIGTERM)

    def pause_broker(self) -> None:
        node = self._one_node()
        node.pause()
        self._hold()
        node.resume()

    FAULTS = (
        *(kill_worker, stop_worker, wipe_worker, pause_worker, rebalance),
        *(kill_broker, stop_broker, pause_broker),
    )

    def run(self, count: int) -> Iterator[str]:
        """The name of each fault, when it is over. Each kind comes once before any comes again."""
        threads = [threading.Thread(target=t, daemon=True) for t in (self._produce, self._post)]
        self.loaded.set()
        for thread in threads:
            thread.start()
        rounds = (self.chance.sample(self.FAULTS, len(self.FAULTS)) for _ in itertools.count())
        for fault in itertools.islice(itertools.chain.from_iterable(rounds), count):
            time.sleep(self.chance.uniform(0, 2))
            self._revive()
            if not self.loaded.is_set():
                break
            fault(self)
            yield fault.__name__
        self.loaded.clear()
        for thread in threads:
            thread.join()

    def outcome(self) -> tuple[dict[str, int], list[dict[str, Any]], int]:
        """The lessons due by source, each worker's model, and the events with no prediction."""
        site = self.site
        self._one_node()
        site.disconnect()
        events = site.values("events")
        due = Counter(event.get("source") for event in events + site.values("labels"))
        due = +Counter(nameless=due["nameless"], late=due["late"], http=self.by_http)

        def settled() -> bool:
            self._revive()
            ends = site.ends("events") | site.ends("labels")
            if (
                not {key: end for key, end in ends.items() if end}.items()
                <= site.committed().items()
            ):
                return False
            if any(worker.status("/readyz") != 200 for worker in self.workers.values()):
                return False
            models = self._models()
            return all(own["sources"] == due for own in models) and agree(models)

        with suppress(AssertionError):
            wait_for(lambda: time.sleep(0.5) or settled(), seconds=_PATIENCE_SECONDS)
        answered = {prediction["id"] for prediction in site.values("predictions")}
        return dict(due), self._models(), len(events) - len(answered)

    def _models(self) -> list[dict[str, Any]]:
        return [worker.models()["default"] for worker in self.workers.values()]

    def _produce(self) -> None:
        producer, topic = self.site.new_producer(delivery_timeout_ms=2**31 - 1), self.site.topic
        for number, event in enumerate(messages(10**9)):
            label = {"id": event["id"], "label": event.pop("label"), "source": "late"}
            nameless = {"text": event["text"], "label": label["label"], "source": "nameless"}
            producer.send(topic("events"), json.dumps(nameless).encode())
            key = event["id"].encode() if number % 2 else None
            producer.send(topic("events"), json.dumps(event).encode(), key)
            producer.send(topic("labels"), json.dumps(label).encode(), key)
            if number % 10 == 0:
                time.sleep(0.1)
                if not self.loaded.is_set():
                    break
        producer.close()

    def _post(self) -> None:
        """A label that gets no answer is sent again, to any worker."""
        for event in messages(10**9, "http"):
            while not self._is_acknowledged(event | {"source": "http"}):
                time.sleep(0.1)
            self.by_http += 1
            time.sleep(0.2)
            if not self.loaded.is_set():
                break

    def _is_acknowledged(self, event: dict[str, Any]) -> bool:
        worker = self.workers[random.choice(_NAMES)]
        with suppress(httpx.TransportError):
            return bool(worker.http.post("/v1/events", json=event, timeout=3).is_success)
        return False

    def _start(self, name: str) -> Any:
        return self.site.start(name, ready=False, kafka__instance_id=name)

    def _revive(self) -> None:
        for name, worker in self.workers.items():
            if worker.process.poll() is not None:
                self.exits.append(worker.log.strip().rpartition("\n")[2])
                self.workers[name] = self._start(name)

    def _restart(self, how: signal.Signals, wipe: bool = False) -> None:
        name = self.chance.choice(_NAMES)
        self.workers[name].stop(how)
        if wipe:
            shutil.rmtree(self.site.directory / name, ignore_errors=True)
        self._hold()
        self.workers[name] = self._start(name)

    def _bounce(self, how: signal.Signals) -> None:
        (node := self._one_node()).stop(how)
        self._hold()
        node.start(wait=False)

    def _one_node(self) -> Any:
        """When all are in sync again: Kafka promises nothing if two of three fail together."""

        def in_sync() -> bool:
            with suppress(KafkaError):
                topics = self.site.admin.describe_topics()
                return all(len(p["isr_nodes"]) == 3 for t in topics for p in t["partitions"])
            return False

        wait_for(lambda: time.sleep(0.3) or in_sync(), "the brokers", _PATIENCE_SECONDS)
        return self.chance.choice(self.nodes)

    def _hold(self) -> None:
        """Mostly short, and one time in four for longer than a session."""
        long = self.chance.random() < 0.25
        time.sleep(self.chance.uniform(0, 2) + long * _SESSION_SECONDS)


def agree(models: list[dict[str, Any]]) -> bool:
    return len({model["digest"] for model in models}) == 1


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    given, started = parser.parse_args(), time.monotonic()
    warm_up()
    with own_brokers(3) as nodes, tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(",".join(node.address for node in nodes))
        with closing(Site(cluster, Path(folder))) as site:
            trial, faults = Trial(site, nodes, given.seed), Counter[str]()
            signal.signal(signal.SIGTERM, lambda *_: trial.loaded.clear())
            for name in trial.run(given.faults):
                faults[name] += 1
                print(faults.total(), name, *trial.exits[-1:], file=sys.stderr, flush=True)
            due, models, unanswered = trial.outcome()
            whole = all(model["sources"] == due for model in models) and not unanswered
            if not (whole and agree(models)) or trial.exits:
                print(*(server.log for server in site.servers), sep="\n", file=sys.stderr)
    print(
        f"Apache Kafka {VERSION}, {(time.monotonic() - started) / 60:.0f} minutes: {dict(faults)}"
    )
    print(f"acknowledged: {due}; events without a prediction: {unanswered}")
    for model in models:
        print(f"counted:      {model['sources']}, digest {model['digest']}")
    print(f"workers that exited by themselves: {len(trial.exits)}", *trial.exits, sep="\n")
    sys.exit(0 if whole and agree(models) else 1)


if __name__ == "__main__":
    main()
