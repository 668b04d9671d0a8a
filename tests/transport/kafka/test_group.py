"""Several workers: sharing the input, joining labels across them, and moving partitions."""

import json
import signal
import time
import zlib
from contextlib import closing

from kafka import KafkaConsumer
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from streamnb.config.settings import Settings
from streamnb.runtime.ports import Batch
from streamnb.runtime.worker import Worker
from streamnb.store.state import open_state
from tests.monitoring.watching import Scrape
from tests.transport.kafka.deployment import labels, last_words, messages


def test_labels_corrections_forgets_and_undo_work_across_workers(site):
    site.create("events", 2)
    workers = site.start("a", ready=False), site.start("b")
    site.share(1, 1)
    site.produce(messages(40, labelled=False), partition=0)
    site.produce(labels(10, "spam", "early"), partition=0)
    site.drain()
    site.produce([*labels(40, "ham"), *messages(10, "early", labelled=False)], partition=1)
    site.agreed(*workers, classes={"ham": 40, "spam": 10})
    site.produce(labels(15, "spam", source="vandal"), partition=0)
    site.produce([{"id": "m39", "forget": True}], partition=1)
    site.agreed(*workers, classes={"ham": 24, "spam": 25})
    assert "took back 15" in site.command("undo", "--source", "vandal", worker="b").stdout
    site.agreed(*workers, classes={"ham": 39, "spam": 10})
    workers[0].post({"id": "by-http", "text": "hello"})
    workers[1].post({"id": "by-http", "label": "spam"})
    site.agreed(*workers, classes={"ham": 39, "spam": 11})
    assert site.count("predictions") == 50


def numbers_by_member(site):
    """While the group is stable: each member's partition numbers, topic by topic."""
    group = site.admin.describe_groups([site.group])[site.group]
    shares = [member["member_assignment"] or {} for member in group["members"]]
    return [[t["partitions"] for t in share.get("assigned_partitions", ())] for share in shares]


def share_by_number(site, *counts):
    def together():
        shares = numbers_by_member(site)
        return all(len(share) == 2 and share[0] == share[1] for share in shares)

    site.share(*counts)
    site.until(together, "partitions of one number to come together")
    site.share(*counts)


def test_partitions_of_one_number_stay_together_so_that_no_label_waits(site):
    site.settings |= {"kafka__partitions": 4, "kafka__session_seconds": 60}
    both = {"kafka__more_events": json.dumps([site.topic("labels")])}
    workers = {name: site.start(name, kafka__instance_id=name) for name in "ab"}
    site.share(2, 2)
    for name, counts in (("a", (6, 2)), ("b", ())):  # a static member's restart is no rebalance
        workers[name].stop()
        workers[name] = site.start(name, kafka__instance_id=name, **both)
        if counts:
            site.share(*counts)
    share_by_number(site, 4, 4)
    workers["c"] = site.start("c", **both)
    site.admin.create_partitions({site.topic(name): 6 for name in ("events", "labels")})
    share_by_number(site, 4, 4, 4)
    site.disconnect()
    site.send(messages(60, labelled=False))
    site.drain()
    assert site.count("lessons") == 0
    site.send(labels(60, "ham"), kafka__events=site.topic("labels"))
    site.agreed(*workers.values(), classes={"ham": 60})
    metrics = [Scrape(worker.http.get("/metrics").text) for worker in workers.values()]
    assert sum(scrape("lessons_total", outcome="learned") for scrape in metrics) == 60
    assert not any(scrape("lessons_total", outcome="waiting") for scrape in metrics)


def test_inputs_that_are_not_partitioned_alike_are_named(site):
    site.create("events", 3)
    site.create("labels", 2)
    worker = site.start(kafka__more_events=json.dumps([site.topic("labels")]))
    assert "events has 3 partition(s), " in worker.log and "labels has 2 partition(s)" in worker.log
    site.send(messages(100, labelled=False))
    for label in labels(100, "ham"):
        key, value = label["id"].encode(), json.dumps(label).encode()
        site.producer.send(site.topic("labels"), value, key, partition=zlib.crc32(key) % 2)
    site.agreed(worker, classes={"ham": 100})
    assert "events is partitioned as the Java client does" in worker.log
    assert "labels is partitioned as librdkafka does" in worker.log


def test_a_label_that_two_workers_append_is_learned_if_either_holds_its_event(tmp_path):
    def batch(stream, event):
        return Batch(stream, stream, [0], [json.dumps(event).encode()], True, own_window=True)

    with open_state(tmp_path / "a") as a, open_state(tmp_path / "b") as b:
        settings = Settings()
        zombie, heir = (Worker(settings, s.replica(settings.worker, a.journal)) for s in (a, b))
        heir.process([batch("p0", {"id": "x", "text": "hello"})])
        for worker in (zombie, heir):
            worker.process([batch("p1", {"id": "x", "label": "ham"})])
        for worker in (heir, zombie):
            worker.tick()
            assert worker.fold.models["default"].model.class_lessons() == {"ham": 1}


def test_a_rebalance_while_old_events_are_read_again_loses_none(site):
    site.create("events", 2)
    first = site.start("gone")
    site.produce(messages(600, labelled=False), partition=iter([0, 1] * 300).__next__)
    site.drain()
    assert first.stop() == 0
    held = site.directory / "held"
    busy = site.start("a", ready=False, fault=("streamnb.runtime.worker:Worker.remember", 1, held))
    site.until(held.exists)
    other = site.start("b")
    site.share(1, 1)
    held.unlink()
    site.produce(labels(600, "ham"))
    site.agreed(busy, other, classes={"ham": 600})


def test_no_partition_is_left_unread_when_an_evicted_worker_comes_back(site):
    site.create("events", 6)
    zombie, *_ = [site.start(name, ready=False, kafka__instance_id=name) for name in "abc"]
    for _ in range(2):
        site.share(2, 2, 2)
        zombie.process.send_signal(signal.SIGSTOP)
        site.evict("a")
        site.share(3, 3)
        zombie.process.send_signal(signal.SIGCONT)
    site.produce(messages(6), partition=iter(range(6)).__next__)
    site.drain()
    assert site.count("predictions") >= 6


def test_static_members_keep_their_places_over_a_restart_and_still_take_up_new_partitions(site):
    site.create("events")
    site.settings["kafka__session_seconds"] = 60
    workers = {name: site.start(name, ready=False, kafka__instance_id=name) for name in "ab"}
    site.share(1, 0)
    before = site.members()
    for name, how in (("a", signal.SIGTERM), ("b", signal.SIGKILL)):  # then neither knows who leads
        workers[name].stop(how)
        workers[name] = site.start(name, kafka__instance_id=name)
    site.until(lambda: any("add partitions" in worker.log for worker in workers.values()))
    assert site.members() == before
    site.admin.create_partitions({site.topic("events"): 2})
    site.share(1, 1)
    site.disconnect()
    site.produce(messages(3), partition=1)
    site.agreed(*workers.values(), classes={"ham": 2, "spam": 1})

    site.start("double", ready=False, kafka__instance_id="a")
    assert "same kafka.instance_id" in last_words(workers["a"])


def test_a_worker_takes_its_place_back_from_a_request_to_join_that_came_late(site):
    site.create("events")
    worker = site.start("a", kafka__instance_id="a")
    options = {"bootstrap_servers": site.broker.address, "group_instance_id": "a"}
    options["partition_assignment_strategy"] = [CooperativeStickyAssignor]
    with closing(KafkaConsumer(site.topic("events"), group_id=site.group, **options)) as late:
        site.until(lambda: late.poll(100) or late.group_metadata().member_id, "it to join")
    site.produce(messages(3))
    site.drain()
    site.agreed(worker, classes={"ham": 2, "spam": 1})


def test_a_healthy_worker_reads_on_while_a_rebalance_waits_for_a_crashed_member(site):
    site.create("events", 2)
    site.settings["kafka__session_seconds"] = 600
    crashed = site.start("crashed", ready=False, kafka__instance_id="crashed")
    site.start("healthy", ready=False, kafka__instance_id="healthy")
    site.share(1, 1)
    crashed.stop(signal.SIGKILL)
    joining = site.start("joining", ready=False)
    site.until(lambda: not site.members(), "the rebalance to start")
    time.sleep(1.5)  # a heartbeat later, the healthy worker has joined it
    site.produce(messages(6), partition=iter([0, 1] * 3).__next__)
    site.until(lambda: site.count("predictions") == 3)
    assert not site.members() and "consumer group" in joining.http.get("/readyz").text
    site.evict("crashed")
    site.agreed(joining, classes={"ham": 4, "spam": 2})
