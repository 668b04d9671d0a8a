"""Other programs' topics, read by mappings."""

import json

from tests.support import streamnb
from tests.transport.mapping.registry import StandInRegistry, framed

TICKETS = """
[inputs.tickets]
topic = "{tickets}"
when = "value.op == 'c'"
id = "key"
text = {{ subject = "value.after.subject" }}
features = {{ plan = "value.after.paln" }}

[inputs.routed]
topic = "{routes}"
id = "key"
label = "value.queue"
"""
ORDERS = """
[registry]
url = "{url}"

[inputs.orders]
topic = "{orders}"
format = "avro"
id = "value.id"
text = "value.note"
"""
FIELDS = [{"name": "id", "type": "string"}, {"name": "note", "type": "string"}]
SCHEMA = {"type": "record", "name": "Order", "fields": FIELDS}


def configured(site, text, **more):
    topics = {name: site.topic(name) for name in ("tickets", "routes", "orders")}
    (file := site.directory / "streamnb.toml").write_text(text.format(**topics, **more))
    return "--config", file


def test_change_records_and_their_labels_are_read_from_their_own_topics(site):
    config = configured(site, TICKETS)
    site.create("events", 2)
    worker = site.start(arguments=config)
    assert "not partitioned alike" not in worker.log  # nothing is on that topic
    created = {"op": "c", "after": {"subject": "a refund please", "plan": "pro"}, "ts_ms": 1}
    site.produce([created, created | {"op": "u"}], topic="tickets", key=b"t1")
    site.produce([b"not json"], topic="tickets", key=b"t2")
    site.produce([created], topic="tickets", key=b"t" * 300)  # it maps, and is no valid event
    site.producer.send(site.topic("tickets"), None, key=b"t1")
    site.produce([{"queue": "billing"}], topic="routes", key=b"t1")
    site.agreed(worker, classes={"billing": 1})
    site.drain("tickets")
    assert [prediction["id"] for prediction in site.values("predictions")] == ["t1"]
    assert [own["input"] for own in site.values("dead_letters")] == [
        "not json",
        json.dumps(created),
    ]
    site.until(lambda: "inputs.tickets.features.plan" in worker.log, "the path to be reported")
    assert "inputs.tickets.text" not in worker.log
    assert f"there was no topic {site.topic('routes')}" in worker.log
    for reason in ("filtered", "tombstone"):
        sample = f'skipped_records_total{{input="tickets",reason="{reason}"}} 1'
        assert sample in worker.http.get("/metrics").text

    site.produce([created], topic="tickets", key=b"t3")
    site.drain("tickets")
    assert worker.stop() == 0
    heir = site.start("b", arguments=config)  # it reads the old records by the mapping too
    site.produce([{"queue": "sales"}], topic="routes", key=b"t3")
    site.agreed(heir, classes={"billing": 1, "sales": 1})


def test_send_maps_a_file_to_plain_events(site):
    config = configured(site, TICKETS.replace('id = "key"', 'id = "value.n"'))
    text = json.dumps({"op": "c", "n": "t1", "after": {"subject": "hi", "paln": "pro"}}) + "\n"
    streamnb("send", *config, "--input", "tickets", stdin=text + '{"op": "d"}\n', **site.settings)
    expected = {"id": "t1", "text": {"subject": "hi"}, "features": {"plan": "pro"}}
    assert site.values("events") == [expected]


def test_a_registry_that_is_down_pauses_its_input_and_nothing_else(site):
    with StandInRegistry() as registry:
        registry.add(7, SCHEMA)
        registry.status = 503
        worker = site.start(arguments=configured(site, ORDERS, url=registry.url))
        orders = [framed(7, SCHEMA, {"id": f"o{n}", "note": "two shoes"}) for n in range(3)]
        site.produce(orders, topic="orders")
        site.until(lambda: "is paused" in worker.log)
        site.produce([{"id": "plain", "text": "hello", "label": "ham"}])
        site.drain()
        assert worker.post({"text": "hello"})["version"] == 1 and worker.status("/readyz") == 200
        assert site.count("predictions") == 1
        registry.status = None
        site.drain("orders")
    assert [own["id"] for own in site.values("predictions")] == ["plain", "o0", "o1", "o2"]
    assert site.count("dead_letters") == 0
