"""One worker on Kafka does what `streamnb run` does."""

import base64
import json

from kafka import KafkaProducer

from streamnb.transport.kafka.records import likeliest
from tests.support import parsed, shared, streamnb
from tests.transport.kafka.deployment import messages


def test_real_mail_gets_the_same_predictions_from_a_file_and_from_kafka(site):
    corpus = shared("corpora/spamassassin.jsonl.xz")
    from_file = parsed(site.command("run", corpus, worker="file").stdout)
    assert "6,046 events sent" in streamnb("send", corpus, **site.settings).stderr
    worker = site.start(kafka__compression="zstd")
    site.drain()
    records = site.records("predictions")
    assert len(from_file) == 6046
    assert [json.loads(record.value) for record in records] == from_file
    assert [record.key.decode() for record in records] == [p["id"] for p in from_file]
    assert site.count("dead_letters") == 0
    assert worker.stop() == 0


def test_a_clean_stop_commits_and_leaves_the_group_and_a_restart_repeats_nothing(site):
    events = list(messages(60))
    first = site.start()
    site.produce(events[:30])
    site.until(lambda: site.count("predictions") == 30)
    assert first.stop() == 0
    assert site.members() == {}
    site.produce(events[30:])
    second = site.start()
    site.drain()
    predictions, model = site.alone(events)
    assert site.values("predictions") == predictions
    assert second.models()["default"]["digest"] == model["digest"]
    assert "waiting for" not in first.log + second.log


def test_bad_records_become_dead_letters_with_their_keys_and_predictions_keep_the_trace(site):
    site.create("predictions", max_message_bytes=50_000)
    worker = site.start()
    key, headers = b"\xffkey", [("traceparent", b"00-ab-cd-01"), ("tenant", b"acme")]
    bad = [b"not json", b"\xff\xfe", b'{"text": "a", "lable": "x"}', b"\x01" * 900_000]
    site.produce([*bad, {"id": "big", "text": "a", "meta": "x" * 60_000}], key=key, headers=headers)
    site.producer.send(site.topic("events"), None, key=b"tombstone", partition=0)
    site.produce([{"id": "good", "text": "hello", "label": "ham"}], headers=headers)
    site.drain()
    letters = site.values("dead_letters")
    assert [letter["offset"] for letter in letters] == [0, 1, 2, 3, 4, 5]
    assert {letter["origin"] for letter in letters} == {f"{site.topic('events')}[0]"}
    assert letters[0]["input"] == "not json"
    assert base64.b64decode(letters[1]["input_base64"]) == bad[1]
    assert "did you mean 'label'" in letters[2]["reason"]
    assert "of 900,000 bytes" in letters[3]["reason"]
    assert "prediction is too large" in letters[4]["reason"]
    assert all((r.key, r.headers) == (key, headers) for r in site.records("dead_letters")[:5])
    assert [(r.key, r.headers) for r in site.records("predictions")] == [(b"good", headers[:1])]
    assert worker.models()["default"]["classes"] == {"ham": 1}


def test_raw_messages_take_their_id_from_the_key_and_their_label_from_a_header(site):
    more, mail = site.topic("more"), site.topic("mail")
    topics = {"kafka__more_events": json.dumps([more]), "kafka__mail_topics": json.dumps([mail])}
    worker = site.start(**topics)
    raw = b"From: a@example.org\nSubject: caf\xe9\n\nLunch?"
    rfc822 = ("Content-Type", b"message/rfc822")
    site.producer.send(mail, raw, b"one", [("label", b"ham"), ("source", b"ann")])
    site.producer.send(mail, raw + b" Now!", b"two")
    site.producer.send(mail, None, b"two", [("label", b"spam")])
    site.producer.send(mail, raw, b"\xff")
    site.producer.send(site.topic("events"), raw, None, [rfc822, ("model", b"other")])
    site.produce([{"id": "three", "text": "hi", "label": "ham"}], topic="more")
    for topic in ("events", "more", "mail"):
        site.drain(topic)
    ids = {(p["model"], p["id"].split("-")[0]) for p in site.values("predictions")}
    assert ids == {("default", "one"), ("default", "two"), ("default", "three"), ("other", "mail")}
    assert ["UTF-8" in letter["reason"] for letter in site.values("dead_letters")] == [True]
    model = worker.models()["default"]
    assert (model["classes"], model["sources"]) == ({"ham": 2, "spam": 1}, {"ann": 1, "default": 2})


def test_missing_topics_are_created_and_every_compression_and_key_works_as_in_other_clients(site):
    worker = site.start(kafka__partitions=3)
    sizes = {name: len(site.ends(name)) for name in ("events", "predictions", "lessons")}
    assert sizes == {"events": 3, "predictions": 3, "lessons": 1}
    keeps = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    assert site.configs("lessons") == keeps  # and nothing that a strict policy would refuse
    assert "has one replica" in worker.log
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        options = {"bootstrap_servers": site.broker.address, "compression_type": codec}
        with KafkaProducer(**options, linger_ms=100) as producer:
            for event in messages(30, codec):
                producer.send(
                    site.topic("events"), json.dumps(event).encode(), event["id"].encode()
                )
    site.drain()
    assert worker.models()["default"]["classes"] == {"ham": 80, "spam": 40}
    events, predictions = (site.records(name) for name in ("events", "predictions"))
    assert {r.key: r.partition for r in events} == {r.key: r.partition for r in predictions}


def test_predictions_can_be_limited_to_the_likeliest_classes_and_events_may_be_framed(site):
    lessons = [{"text": f"word{n % 6}", "label": f"class{n % 6}"} for n in range(60)]
    events = [*lessons, {"text": "word3 word1"}]
    site.start(kafka__prediction_classes=2)
    site.produce([b"\0\0\0\0\7" + json.dumps(event).encode() for event in events])
    site.drain()
    limited, whole = site.values("predictions")[-1], site.alone(events)[0][-1]
    assert len(whole["probabilities"]) == 6
    ranked = sorted(whole["probabilities"].items(), key=lambda pair: -pair[1])
    assert list(limited["probabilities"].items()) == ranked[:2]
    by_cost = likeliest(whole | {"label": "class5"}, 2)
    assert list(by_cost["probabilities"]) == [limited["label"], "class5"]
