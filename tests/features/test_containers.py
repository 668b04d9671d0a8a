import base64
import random
import struct

import pytest
from asn1crypto import cms
from compressed_rtf import compress

from streamnb.features.mail import FIELDS, read_mail

TEXT = "Das Päckchen fehlt"
RTF = rb"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0\fcharset0 Calibri;}}\f0 Das P\'e4ckchen fehlt\par}"
PAGE = f"<meta charset=utf-8><p>{TEXT}</p>".encode()
MESSAGE = f"Content-Type: text/plain; charset=utf-8\r\n\r\n{TEXT}".encode()
CALENDAR = "BEGIN:VCALENDAR\r\nTZID:Mars\r\nDESCRIPTION;LANGUAGE=de:Das\\nPäck\r\n chen fehlt\r\n"


def attribute(name, data, level=1):
    return struct.pack("<BHHI", level, name, 6, len(data)) + data + b"\0\0"


def tnef(*attributes):
    codepage = attribute(0x9007, struct.pack("<II", 1252, 0))
    return b"\x78\x9f\x3e\x22\1\0" + codepage + b"".join(attributes)


def binary_property(name, data):
    value = struct.pack("<II", 1, len(data)) + data + b"\0" * (-len(data) % 4)
    return attribute(0x9003, struct.pack("<IHH", 1, 0x102, name) + value)


def signed(content):
    inside = {"content_type": "data", "content": content}
    data = {"version": "v1", "digest_algorithms": [], "encap_content_info": inside}
    info = {"content_type": "signed_data", "content": data | {"signer_infos": []}}
    return cms.ContentInfo(info).dump()


def streamed(content, size):
    """As programs write it that do not know the length beforehand."""
    chunks = (content[at : at + size] for at in range(0, len(content), size))
    start = "308006092a864886f70d010702a08030800201013100308006092a864886f70d010701a0802480"
    octets = b"".join(b"\4" + bytes([len(chunk)]) + chunk for chunk in chunks)
    return bytes.fromhex(start) + octets + bytes(6) + b"\x31\0" + bytes(6)


def body(content_type, data):
    header = f"Content-Type: {content_type}\nContent-Transfer-Encoding: base64\n\n".encode()
    part = header + base64.encodebytes(data)
    mixed = b"Content-Type: multipart/mixed; boundary=b\n\n--b\n" + part + b"--b--\n"
    alone, attached = (read_mail(raw)[FIELDS.index("body")].split() for raw in (part, mixed))
    assert alone == attached
    return " ".join(alone)


ATTACHED = [attribute(0x9002, bytes(14), 2), attribute(0x8010, b"NOTE.HTM\0", 2)]
CONTAINERS = [
    ("application/octet-stream; name=NOTE.HTM", PAGE),
    ('application/octet-stream; name="=?utf-8?q?n=C3=B6te.html?="', PAGE),
    ("application/xhtml+xml", PAGE),
    ("image/svg+xml", f"<svg><text>{TEXT}</text></svg>".encode()),
    ("application/octet-stream; name=a.eml", MESSAGE),
    ("application/ics", CALENDAR.encode()),
    ("text/calendar", CALENDAR.encode()),
    ("text/rtf", RTF),
    ("application/msword; name=a.rtf", RTF),
    ("application/rtf", RTF.replace(b"Das", rb"{\pict " + b"0a1b" * 100_000 + b"}Das")),
    ("application/ms-tnef", tnef(attribute(0x800C, TEXT.encode("cp1252")))),
    ("application/ms-tnef", tnef(binary_property(0x1013, f"<p>{TEXT}".encode("cp1252")))),
    ("application/octet-stream; name=winmail.dat", tnef(binary_property(0x1009, compress(RTF)))),
    ("application/vnd.ms-tnef", tnef(*ATTACHED, attribute(0x800F, PAGE, 2))),
    ("application/pkcs7-mime; smime-type=signed-data", signed(MESSAGE)),
    ("application/x-pkcs7-mime", streamed(MESSAGE, 7)),
]


@pytest.mark.parametrize(("content_type", "data"), CONTAINERS, ids=range(len(CONTAINERS)))
def test_the_text_in_a_container_is_the_body(content_type, data):
    assert body(content_type, data) == TEXT


def test_a_damaged_container_is_read_as_far_as_it_can_be_and_logs_nothing(caplog):
    chance = random.Random(1)
    for content_type, data in CONTAINERS:
        for _ in range(15 if len(data) < 1000 else 0):
            damaged = bytearray(data[: chance.randint(len(data) // 2, len(data))])
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 0x7F, 0xFF])
            assert len(body(content_type, bytes(damaged))) < 2 * len(data)
    assert not caplog.records


@pytest.mark.parametrize(
    ("content_type", "data"),
    [
        ("application/ms-tnef", tnef(attribute(0x9003, b"\xff\xff\xff\xff"))),
        ("application/ms-tnef", tnef(attribute(0x9003, struct.pack("<IHHI", 1, 0x1003, 1, 2**31)))),
        ("application/pkcs7-mime", streamed(b"a" * 300_000, 1)),
        ("text/rtf", rb"{\rtf1{\fonttbl" + rb"\f1\fcharset0" * 2000 + b"}}"),
        ("text/rtf", rb"{\rtf1" + rb'{\field{\*\fldinst{HYPERLINK "' * 2000),
        ("application/pdf; name=a.pdf", PAGE),
    ],
    ids=range(6),
)
def test_a_container_that_would_take_hours_gives_no_words(content_type, data):
    assert not any(map(str.isalpha, body(content_type, data)[:1000]))
