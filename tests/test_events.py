import base64
import json

import pytest
from msgspec.structs import asdict

from streamnb import decoding
from streamnb.config.worker import Limits
from streamnb.decoding import decode, decode_all, input_of
from streamnb.errors import Rejected
from streamnb.events import NO_EVENT, DeadLetter, Event

LIMITS = Limits(event_bytes=5000, event_values=100, meta_depth=3, fields=5)


@pytest.mark.parametrize(
    ("payload", "kind", "reason"),
    [
        (b"hello", "not_json", "not JSON"),
        (b'{"text": "\xff"}', "not_json", "not JSON"),
        (b'{"text": "\\ud800"}', "not_json", "not JSON"),
        (b"[1]", "invalid", "must be a JSON object"),
        (b"{}", "invalid", "needs text, mail, features, a label, forget or retract"),
        (b'{"text": "a", "lable": "b"}', "invalid", "unknown key 'lable'; did you mean 'label'"),
        (b'{"text": 5}', "invalid", "text must be"),
        (b'{"text": {"a": 5}}', "invalid", "text must be"),
        (b'{"text": "a", "label": 1.5}', "invalid", "label must be"),
        (b'{"text": "a", "label": ""}', "invalid", "label must be"),
        (b'{"text": "a", "id": true}', "invalid", "id must be"),
        (b'{"text": "a", "id": "a\\u0000"}', "invalid", "id must be"),
        (b'{"text": "a", "explain": "yes"}', "invalid", "explain must be true or false"),
        (b'{"mail_base64": "not base64!"}', "invalid", "mail_base64 must be"),
        (b'{"mail_base64": "QUJ\\u00e9"}', "invalid", "mail_base64 must be"),
        (b'{"features": {"x": NaN}}', "invalid", "feature 'x' must be a finite number"),
        (b'{"features": {"x": -Infinity}}', "invalid", "feature 'x'"),
        (b'{"features": {"x": 1e200}}', "invalid", "feature 'x'"),
        (b'{"features": {"x": [1, "a"]}}', "invalid", "feature 'x'"),
        (b'{"features": {"": 1}}', "invalid", "the name of feature ''"),
        (b'{"features": {"%b": 1}}' % (b"x" * 257), "invalid", "must have 1 to 256 characters"),
        (b'{"text": "a", "mail": "b"}', "invalid", "only one of"),
        (b'{"label": "a"}', "invalid", "needs the id"),
        (b'{"id": "a", "label": "a", "forget": true}', "invalid", "either label or forget"),
        (b'{"id": "a", "text": "a", "forget": true}', "invalid", "forget goes with an id alone"),
        (b'{"text": "a", "meta": [NaN]}', "invalid", "meta holds NaN"),
        (b'{"text": "a", "meta": [[{"a": []}]]}', "too_deep", "limits.meta_depth"),
        (b'{"text": "a", "meta": [' + b"0," * 100 + b"0]}", "too_large", "limits.event_values"),
        (b'{"text": "' + b"a" * 5000 + b'"}', "too_large", "limits.event_bytes"),
        (b'{"text": {"a": "", "b": ""}}', "limit", "limits.fields"),
        (b'{"text": {"a": ""}, "features": {"x": 1, "y": 2, "z": 3}}', "limit", "limits.fields"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_rejected_with_its_reason(payload, kind, reason):
    with pytest.raises(Rejected, match=reason) as raised:
        decode(payload, LIMITS)
    assert raised.value.kind == kind
    events, rejected = decode_all([b'{"mail_base64": "%b"}' % (b"QUJD" * 50), payload], LIMITS)
    assert events == [Event(mail_base64=b"ABC" * 50), NO_EVENT]
    assert {row: why.reason for row, why in rejected.items()} == {1: raised.value.reason}


def test_nesting_that_would_overflow_a_stack_is_too_deep():
    with pytest.raises(Rejected, match="too deep"):
        decode(b'{"meta": ' + b"[" * 50_000, Limits())


def test_input_at_the_limits_is_accepted():
    event = decode(json.dumps({"text": ',"[{' * 500, "meta": [[{"a": 1}]]}).encode(), LIMITS)
    assert event.meta == [[{"a": 1}]]


def test_a_decoded_event_can_be_sent_again():
    event = Event(id=7, mail_base64=b"\xfb\xff\x00", label=True)
    assert decode(input_of(event), LIMITS) == event


def test_a_dead_letter_keeps_input_that_is_not_text():
    letter = json.loads(DeadLetter("not_json", "why", "a.jsonl", 3, b"\xff").json())
    assert base64.b64decode(letter.pop("input_base64")) == b"\xff"
    assert letter == {"reason": "why", "kind": "not_json", "origin": "a.jsonl", "offset": 3}


_TEXTS = r"a é \u0000 \\u0000 \ud800 \ud83d\ude00 QQ== QQ -_8= QU\/D QUJD\n ==== =QUJ Q=== QQ==QQ=="
_LONG = [letter * count for letter in "a\t😀" for count in (256, 257)]
_STRINGS = [f'"{text}"' for text in ("", *_TEXTS.split(), *_LONG)]
_SPELLINGS = "0 -0 -0.0 1.0 1e2 01 1. +1 1e50 1.1e50 1e999 NaN 1e-999 0.30000000000000004"
_LARGE = [n + more for n in (2**53, 2**63, 2**64, 10**50) for more in (0, 1)]
_NUMBERS = [*_SPELLINGS.split(), *[str(sign * n) for n in _LARGE for sign in (1, -1)]]


@pytest.mark.parametrize("key", [*Event.__struct_fields__, "other"])
def test_the_quick_way_of_parsing_agrees_with_the_schema(key):
    def outcome(parse, value):
        try:
            return repr(parse(f'{{"{key}": {value}}}'.encode()))
        except Rejected as refusal:
            return refusal.reason

    scalars = [*_STRINGS, *_NUMBERS, "true", "null"]
    values = [*scalars, "[]", "{}", '[1, "a"]', *[f"[{scalar}]" for scalar in scalars]]
    values += [f'{{"a": {value}}}' for value in values] + [f"{{{name}: 1}}" for name in _STRINGS]
    values += [f'"a", "{key}": "b"', '{"a": 1, "b": 2, "a": 3}']
    for value in values:
        assert outcome(decoding._parse, value) == outcome(decoding.validated, value), value


def test_an_event_has_the_keys_and_defaults_of_the_schema():
    assert asdict(Event()) == vars(decoding.EventSchema())
