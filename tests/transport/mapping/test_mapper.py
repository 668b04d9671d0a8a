import json
import tomllib

import pytest

from streamnb.config.settings import Settings, load_settings
from streamnb.errors import StreamnbError
from streamnb.transport.mapping import Record, mappers_by_topic
from tests.transport.files.reading import plain, write
from tests.transport.mapping.manual import recipes


def mapper(*mappings, **limits):
    inputs = {name: its | {"topic": "t"} for name, its in zip("ab", mappings, strict=False)}
    return mappers_by_topic(Settings(inputs=inputs, limits=limits))["t"]


def mapped(mapper, value, *rest, **more):
    raw = value if isinstance(value, bytes | None) else json.dumps(value).encode()
    result = mapper.payload(Record(raw, *rest, **more))
    return result if isinstance(result, str) else plain(result)


def test_nested_keys_are_found_and_all_others_are_ignored():
    tickets = mapper(
        {
            "id": "key",
            "source": "'desk'",
            "text": {"subject": "value.t.subject", "body": "value.t.comments[*].body"},
            "features": {"plan": "value.plan", "tags": "value.tags", "age": "value.age"},
            "meta": {"at": "timestamp"},
        }
    )
    ticket = {"subject": 404, "comments": [{"body": "a"}, {}, {"body": "b"}]}
    value = {"t": ticket, "plan": "pro", "tags": ["vip"], "label": "x", "nan": float("nan")}
    assert mapped(tickets, value, b"T-1", timestamp=7) == {
        "id": "T-1",
        "source": "desk",
        "text": {"subject": "404", "body": "a\nb"},
        "features": {"plan": "pro", "tags": ["vip"], "age": None},
        "meta": {"at": 7},
    }
    assert tickets.never_matched() == ["inputs.a.features.age (value.age) never matched"]
    mapped(tickets, {"age": 0})
    assert tickets.never_matched() == []


@pytest.mark.parametrize(
    ("path", "key"),
    [
        *[("key", key) for key in (b"7", b'"7"', (7).to_bytes(8), (7).to_bytes(4))],
        ("key.id", b'{"id": 7.0}'),
        ("key.id", b'\0\0\0\0\1{"id": 7}'),
        ("key.id", b'{"schema": {"type": "struct"}, "payload": {"id": 7}}'),
        ("key.p.id", b'{"p": {"id": 7}}'),
    ],
)
def test_a_label_finds_its_id_in_the_key(path, key):
    routes = mapper({"id": path, "label": "value.queue"})
    assert mapped(routes, {"queue": "billing"}, key) == {"id": "7", "label": "billing"}
    assert "nothing at inputs.a.label (value.queue)" in mapped(routes, {"queue": None}, key)


def test_keys_of_eight_bytes_are_text_or_longs():
    paths = {"id": "key", "label": "value.queue"}
    for number in (0, -3, 2**40, int.from_bytes(b"\0\0\0\0\1" + b"123"), 2**63 - 1):
        key = number.to_bytes(8, signed=True)
        assert mapped(mapper(paths), {"queue": "a"}, key)["id"] == str(number)
    assert mapped(mapper(paths), {"queue": "a"}, b"ticket-7")["id"] == "ticket-7"
    longs = mapper(paths | {"key_format": "long"})
    assert mapped(longs, {"queue": "a"}, b"ticket-7")["id"] == str(int.from_bytes(b"ticket-7"))
    assert "the key has 2 bytes" in mapped(longs, {"queue": "a"}, b"t7")


def test_json_in_confluents_framing_needs_no_registry():
    assert mapped(mapper({"text": "value.body"}), b'\0\0\0\0\7{"body": "Hi"}') == {"text": "Hi"}


def test_forget_and_retract_go_with_the_id_alone():
    row = {"id": "value.no", "text": "value.body", "label": "value.queue", "source": "'desk'"}
    rows = mapper(row | {"forget": "value.gone", "retract": "value.queue == ''"})
    value, common = {"no": 1, "body": "Hi", "queue": "a"}, {"id": "1", "source": "desk"}
    assert mapped(rows, value) == common | {"text": "Hi", "label": "a"}
    assert mapped(rows, value | {"queue": ""}) == common | {"retract": True}
    assert mapped(rows, value | {"queue": "", "gone": True}) == common | {"forget": True}
    assert "nothing at inputs.a.id" in mapped(rows, {"gone": True})


def test_a_mapping_that_only_forgets_leaves_other_records_to_the_next_and_may_take_tombstones():
    rows = mapper({"id": "key", "forget": "!value"}, {"id": "key", "text": "value.body"})
    assert mapped(rows, {"body": "Hi"}, b"7") == {"id": "7", "text": "Hi"}
    for tombstone in (None, b"null", b'{"schema": null, "payload": null}'):
        assert mapped(rows, tombstone, b"7") == {"id": "7", "forget": True}
        assert mapped(rows, tombstone) == "tombstone"
    assert mapped(mapper({"id": "key", "retract": "!(value.queue)"}), None, b"7") == "tombstone"


def test_cloudevents_of_two_types_share_a_topic_in_either_mode():
    kind, id = "(headers.ce_type || value.type)", "headers.ce_subject || value.subject"
    both = mapper(
        {"when": f"{kind} == 'opened'", "id": id, "text": "(value.data || value).body"},
        {"when": f"{kind} == 'routed'", "id": id, "label": "(value.data || value).queue"},
    )
    structured = {"specversion": "1.0", "type": "opened", "subject": "1", "data": {"body": "Hi"}}
    assert mapped(both, structured) == {"id": "1", "text": "Hi"}
    assert both.never_matched() == [
        f"inputs.b.when ({kind} == 'routed') never matched: it held for no record"
    ]
    headers = [("ce_type", b"routed"), ("ce_subject", b"1"), ("none", None), ("raw", b"\xff")]
    assert mapped(both, {"queue": "a"}, headers=headers) == {"id": "1", "label": "a"}
    assert mapped(both, {"type": "closed"}) == "filtered"


def test_what_is_filtered_by_its_headers_need_not_be_json():
    some = mapper({"when": "starts_with(headers.ce_type, 'ticket')", "text": "value.body"})
    assert mapped(some, b"\x89PNG", b"\xff", [("ce_type", b"picture")]) == "filtered"
    assert mapped(some, b"\x89PNG") == "filtered"


@pytest.mark.parametrize("envelope", [False, True])
def test_debezium_changes_are_events_and_deletions_are_skipped(envelope):
    at = "value.payload" if envelope else "value"
    row = {"id": f"{at}.after.id", "text": f"{at}.after.body", "label": f"{at}.after.queue"}
    changes = mapper(row | {"when": f"{at}.op != 'd'"})

    def change(op, **after):
        payload = {"op": op, "before": None, "after": after or None, "source": {"db": "desk"}}
        return mapped(changes, {"schema": {}, "payload": payload} if envelope else payload)

    assert change("c", id=1, body="Hi", queue=None) == {"id": "1", "text": "Hi"}
    assert change("u", id=1, body="Hi", queue="a") == {"id": "1", "text": "Hi", "label": "a"}
    assert change("u", id=1, queue="b") == {"id": "1", "label": "b"}
    assert change("d") == "filtered"
    for tombstone in (None, b"", b"null", b'{"schema": null, "payload": null}'):
        assert mapped(changes, tombstone) == "tombstone"
    assert (changes.records, changes.skipped) == (8, {"filtered": 1, "tombstone": 4})


@pytest.mark.parametrize(
    ("value", "kind", "reason"),
    [
        (b"{", "not_json", "not JSON"),
        (b"\0\0\0\0\1x", "not_json", 'format = "avro"'),
        (b"[" * 900, "too_deep", "nested too deep"),
        (b"[" + b"0," * 1001 + b"0]", "too_large", "limits.event_values"),
        (b'"' + b"x" * 5000 + b'"', "too_large", "limits.event_bytes"),
        (b'{"tags": 5}', "invalid", "join() takes array-string, not number"),
        (b'{"other": 5}', "invalid", "nothing at inputs.a.text"),
    ],
)
def test_a_bad_record_is_rejected_with_its_own_bytes(value, kind, reason):
    tags = mapper({"text": "join(' ', value.tags)"}, event_values=1000, event_bytes=5000)
    error, kept = tags.payload(Record(value))
    assert (error.kind, kept) == (kind, value)
    assert reason in error.reason


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('text = "value.a["', r"inputs.a.text: 'value.a\[' is not JMESPath"),
        ('text = {b = "value.ce-id"}', "inputs.a.text.b: 'value.ce-id' is not JMESPath"),
        ('text = ""', "inputs.a.text: '' is not JMESPath"),
        ("features = {b = 3}", "inputs.a.features.b: Input should be a valid string"),
        ('text = "ticket.body"', "inputs.a.text: .* write value.ticket"),
        ("when = 'value.op == \"c\"'", "inputs.a.when: .* or 'c' for a constant"),
        ('text = "lenght(value)"', "inputs.a.text: .* did you mean length"),
        ('text = "join(value)"', r"inputs.a.text: .* join\(\) takes 2"),
        ('id = "key"', "inputs.a: a mapping needs text"),
        ('forget = "value.gone"', "inputs.a: forget and retract need an id"),
        ('txet = "value"', "unknown setting inputs.a.txet"),
    ],
)
def test_a_wrong_mapping_is_a_settings_error_that_names_it(tmp_path, line, message):
    with pytest.raises(StreamnbError, match=message):
        load_settings(write(tmp_path / "settings.toml", f"[inputs.a]\n{line}"))


def test_names_inside_filters_and_pipes_are_not_taken_for_parts_of_the_record():
    last = mapper({"text": "sort_by(value.parts[?kind == 'a'], &at)[-1:] | [0].body"})
    parts = [{"kind": "a", "at": 2, "body": "late"}, {"kind": "a", "at": 1}, {"kind": "b"}]
    assert mapped(last, {"parts": parts}) == {"text": "late"}


def recipe(topic):
    return mappers_by_topic(Settings(**tomllib.loads(recipes())))[topic]


def test_the_cloudevents_recipe_skips_other_types_whatever_they_hold():
    desk = recipe("desk")
    assert mapped(desk, b"\x89PNG", headers=[("ce_type", b"picture.added")]) == "filtered"
    opened = [("ce_type", b"ticket.opened"), ("ce_subject", b"1")]
    assert mapped(desk, {"body": "Hi"}, headers=opened) == {"id": "1", "text": "Hi"}
    for headers in (opened, []):
        assert "not JSON" in mapped(desk, b"\x89PNG", headers=headers)


def ticket(queue=None, by=None, **more):
    return {"id": 1, "body": "Hi", "queue": queue, "queue_set_by": by, **more}


NEW, LABEL = {"id": "1", "text": "Hi"}, {"id": "1", "source": "helpdesk"}


@pytest.mark.parametrize("envelope", [False, True])
@pytest.mark.parametrize(
    ("op", "before", "after", "expected"),
    [
        ("c", None, ticket(), NEW),
        ("c", None, ticket("a", "ann"), NEW | LABEL | {"label": "a"}),
        ("r", None, ticket("a", "streamnb"), NEW),
        ("u", ticket(), ticket("a", "streamnb"), "filtered"),
        ("u", ticket("a", "streamnb"), ticket("a", "streamnb", closed=True), "filtered"),
        ("u", ticket("a", "streamnb"), ticket("a", "ann"), LABEL | {"label": "a"}),
        ("u", ticket("a", "ann"), ticket("b", "ann"), LABEL | {"label": "b"}),
        ("u", ticket("a", "ann"), ticket("a", "ann", closed=True), "filtered"),
        ("u", ticket("a", "ann"), ticket("a", "bob"), "filtered"),
        ("u", ticket("a", "ann"), ticket(None, "ann"), LABEL | {"retract": True}),
        ("u", ticket(), ticket(closed=True), "filtered"),
        ("d", ticket("a", "ann"), None, LABEL | {"forget": True}),
    ],
)
def test_the_debezium_recipe_learns_only_what_people_changed(envelope, op, before, after, expected):
    change = {"op": op, "before": before, "after": after}
    value = {"schema": {"type": "struct"}, "payload": change} if envelope else change
    assert mapped(recipe("db.public.tickets"), value) == expected


def test_an_update_that_lacks_the_row_before_is_no_label_and_is_warned_of():
    changes = recipe("db.public.tickets")
    assert mapped(changes, {"op": "c", "before": None, "after": ticket()}) and not changes.warnings
    assert mapped(changes, {"op": "u", "before": None, "after": ticket("a", "ann")}) == "filtered"
    assert "REPLICA IDENTITY FULL" in changes.warnings[0]
