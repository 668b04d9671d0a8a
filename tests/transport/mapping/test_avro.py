import ssl
import subprocess
import sys
from decimal import Decimal
from uuid import UUID

import pytest

from streamnb.config.settings import Settings
from streamnb.errors import StreamnbError
from streamnb.transport.mapping import Record, RegistryDown, mappers_by_topic
from streamnb.transport.mapping import registry as client
from tests.support import free_port, program, wait_for
from tests.transport.files.reading import plain, write
from tests.transport.mapping.registry import StandInRegistry, framed


def record_of(name, /, **fields):
    listed = [{"name": field, "type": type} for field, type in fields.items()]
    return {"type": "record", "name": name, "namespace": "desk", "fields": listed}


NOTE = record_of("Note", body="string")
HELLO = Record(framed(1, NOTE, {"body": "Hello"}))


@pytest.fixture(autouse=True)
def steady(monkeypatch):
    monkeypatch.setattr(client, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(client, "FIRST_WAIT", 30)  # on a busy machine too


@pytest.fixture
def registry():
    with StandInRegistry() as registry:
        registry.add(1, NOTE, "desk/note")
        yield registry


def mapper(url, mapping=None, **login):
    inputs = {"a": {"topic": "t", "format": "avro"} | (mapping or {"text": "value.body"})}
    return mappers_by_topic(Settings(inputs=inputs, registry={"url": url, **login}))["t"]


def eventually(mapper, record):
    def attempt():
        try:
            return plain(mapper.payload(record))
        except RegistryDown:
            return None

    wait_for(attempt, seconds=10)
    return attempt()


def test_values_and_keys_are_read_by_their_schemas_which_are_fetched_once(registry):
    types = {
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "plan": {"type": "enum", "name": "Plan", "symbols": ["free", "pro"]},
        "tags": {"type": "array", "items": "string"},
        "vector": ["null", {"type": "array", "items": "float"}],
        "more": {"type": "map", "values": ["null", "double", "boolean"]},
        "hash": {"type": "fixed", "name": "Hash", "size": 2},
    }
    schema = record_of("Ticket", **types)
    registry.add(2, schema)
    registry.add(3, "long")
    features = {"price": -12.5, "at": 2**62, "plan": "pro", "tags": ["a"], "vector": [0.5, 1.0]}
    value = features | {"price": Decimal("-12.50"), "more": {"x": float("nan")}, "hash": b"ab"}
    paths = {name: f"value.{name}" for name in features} | {"x": "value.more.x"}
    tickets = mapper(registry.url, {"id": "key", "features": paths})
    for key in (framed(3, "long", 7), b"7"):
        event = eventually(tickets, Record(framed(2, schema, value), key))
        assert event == {"id": "7", "features": features | {"x": None}}
    assert sorted(registry.asked) == [
        "/schemas/ids/2?subject=t-value",
        "/schemas/ids/3?subject=t-key",
    ]


def test_references_are_followed_and_bytes_are_mail(registry):
    registry.add(2, record_of("Thread", first="Note"), "thread", ["desk/note"])
    top = record_of("Top", thread="desk.Thread", note=["null", "desk.Note"], raw="bytes")
    registry.add(3, top, references=["thread", "desk/note"])
    whole = record_of("Top", thread=record_of("Thread", first=NOTE), note=["null", "Note"])
    whole["fields"].append({"name": "raw", "type": "bytes"})
    value = {"thread": {"first": {"body": "a"}}, "note": {"body": "b"}, "raw": b"To: \xff\xfe"}
    paths = {"mail": "value.raw", "meta": "[value.thread.first.body, value.note.body]"}
    event = eventually(mapper(registry.url, paths), Record(framed(3, whole, value)))
    assert event == {"mail_base64": b"To: \xff\xfe", "meta": ["a", "b"]}


def test_a_topic_of_several_types_has_a_union_of_references(registry):
    registry.add(2, ["null", "desk.Note"], references=["desk/note"])
    notes = mapper(registry.url)
    assert eventually(notes, Record(framed(2, ["null", NOTE], {"body": "a"}))) == {"text": "a"}
    assert notes.payload(Record(framed(2, ["null", NOTE], None))) == "tombstone"


def test_an_id_is_looked_up_in_the_context_of_its_subject_and_so_are_its_references(registry):
    theirs = record_of("Note", title="string", body="string")
    registry.add(2, theirs, "desk/note", context=":.staging:")
    registry.add(1, "desk.Note", "t-value", ["desk/note"], context=":.staging:")
    record = Record(framed(1, theirs, {"title": "Hi", "body": "There"}))
    assert eventually(mapper(registry.url), record) == {"text": "There"}


def test_a_schema_may_be_named_in_a_header_or_by_its_guid(registry):
    registry.add(guid := UUID(int=7), NOTE)
    registry.add(2, "long")
    notes, body = mapper(registry.url, {"id": "key", "text": "value.body"}), HELLO.value[5:]
    key, key_header = framed(2, "long", 7)[5:], ("__key_schema_id", b"\0\0\0\0\2")
    for record in (
        Record(body, key, [("__value_schema_id", b"\1" + guid.bytes), key_header]),
        Record(body, b"7", [("__value_schema_id", HELLO.value[:5])]),
        Record(b"\1" + guid.bytes + body, b"7"),
    ):
        assert eventually(notes, record) == {"id": "7", "text": "Hello"}


def test_a_record_with_a_json_schema_is_read_among_avro(registry):
    registry.add(2, {"type": "object"}, schemaType="JSON")
    assert eventually(mapper(registry.url), Record(b'\0\0\0\0\2{"body": "Hi"}')) == {"text": "Hi"}


def test_a_long_is_told_from_an_avro_key_of_the_same_length(registry):
    registry.add(2, "long")
    paths = {"id": "key", "text": "value.body"}
    keys = {number: number.to_bytes(8) for number in (7, 2**24 + 5, 2**40)}
    for number, key in (keys | {100_000: framed(2, "long", 100_000)}).items():
        assert len(key) == 8
        assert eventually(mapper(registry.url, paths), HELLO._replace(key=key))["id"] == str(number)
    longs = mapper(registry.url, paths | {"key_format": "long"})
    assert eventually(longs, HELLO._replace(key=key))["id"] == str(int.from_bytes(key))


def test_a_registrys_certificate_is_checked(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=registry"
    command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED
    registry = StandInRegistry()
    registry.server.socket = context.wrap_socket(registry.server.socket, server_side=True)
    with registry:
        registry.add(1, NOTE)
        url = registry.url.replace("http", "https")
        files = {"tls_ca_file": certificate, "tls_cert_file": certificate, "tls_key_file": key}
        assert eventually(mapper(url, **files), HELLO) == {"text": "Hello"}
        with pytest.raises(RegistryDown, match="certificate verify failed"):
            mapper(url).payload(HELLO)


@pytest.mark.parametrize("status", [500, 503, 429, 404])
def test_an_outage_rejects_nothing_and_known_schemas_go_on_working(registry, status):
    notes = mapper(registry.url)
    eventually(notes, HELLO)
    registry.add(2, NOTE)
    registry.status, second = status, Record(framed(2, NOTE, {"body": "Again"}))
    with pytest.raises(RegistryDown, match=f"HTTP {status}"):
        notes.payload(second)
    assert plain(notes.payload(HELLO)) == {"text": "Hello"}
    registry.status = None
    assert eventually(notes, second) == {"text": "Again"}


def test_a_registry_that_is_not_there_or_hangs_is_down(registry, monkeypatch):
    with pytest.raises(RegistryDown, match="refused"):
        mapper(f"http://127.0.0.1:{free_port()}").payload(HELLO)
    monkeypatch.setattr(client, "FIRST_WAIT", 0.01)
    registry.awake.clear()
    notes = mapper(registry.url)
    with pytest.raises(RegistryDown, match="not answered"):
        notes.payload(HELLO)
    assert notes.records == 0
    registry.awake.set()
    assert eventually(notes, HELLO) == {"text": "Hello"}


def test_logins_are_sent_and_a_wrong_one_is_no_outage(registry, tmp_path):
    registry.authorization = "Basic YW5uOnNlY3JldA=="
    assert eventually(mapper(registry.url, username="ann", password="secret"), HELLO)["text"]
    with pytest.raises(StreamnbError, match="check the login"):
        eventually(mapper(registry.url, username="ann", password="wrong"), HELLO)
    renewed = mapper(registry.url, token_file=write(tmp_path / "token", "old\n"))
    write(tmp_path / "token", "new\n")
    registry.authorization = "Bearer new"
    assert eventually(renewed, HELLO) == {"text": "Hello"}
    registry.cluster = "lsrc-1"
    login = {"token_file": tmp_path / "token", "headers": {"target-sr-cluster": "lsrc-1"}}
    assert eventually(mapper(registry.url, **login), HELLO) == {"text": "Hello"}


def test_bad_records_and_schemas_are_rejected_quickly(registry):
    registry.add(2, {"type": "array", "items": "null"})
    registry.add(3, record_of("Link", next=["null", "Link"]))
    registry.add(4, {}, schemaType="PROTOBUF")
    registry.add(5, record_of("Lost", part="Unknown"))
    notes = mapper(registry.url)
    for value, reason in {
        b'{"body": "Hello"}': "not Avro in Confluent's framing",
        HELLO.value[:-1]: "does not fit",
        HELLO.value + b"x": "does not fit",
        HELLO.value[:-1] + b"\xff": "does not fit",
        b"\0\0\0\0\2" + b"\xfe" * 8 + b"\1\0": "limits.event_values",
        b"\0\0\0\0\3" + b"\2" * 90_000 + b"\0": "nested too deep",
        b"\0\0\0\0\3\1": "does not fit",
        b"\0\0\0\0\4": "only Avro",
        b"\0\0\0\0\5": "schema cannot be read",
        b"\0\0\0\0\6": "no schema at /schemas/ids/6",
        b"\0\x80\0\0\0": "no schema at /schemas/ids/-2147483648",
    }.items():
        assert reason in eventually(notes, Record(value))
    assert len(registry.asked) == 7


def test_avro_says_what_it_needs(monkeypatch):
    with pytest.raises(StreamnbError, match=r"needs registry\.url"):
        mapper(None)
    monkeypatch.setitem(sys.modules, "streamnb.transport.mapping.avro", None)
    with pytest.raises(StreamnbError, match=r"pip install -e '\.\[avro\]'"):
        mapper(f"http://127.0.0.1:{free_port()}")
