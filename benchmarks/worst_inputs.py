"""The worst inputs known, and those just past each limit, under a memory cap of 1 GB."""

import base64
import tempfile
import time
from pathlib import Path

from benchmarks.process import encoded, running
from streamnb.config.worker import Limits

_LIMITS = Limits()
_ROOM = _LIMITS.event_bytes - 1000
_HTML = "Content-Type: text/html\n\n"
_ATTACHED = "Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"


def _multipart(part: str, count: int) -> str:
    return "Content-Type: multipart/mixed; boundary=b\n\n" + f"--b\n{part}\n" * count


def _inputs() -> dict[str, bytes]:
    nested = (f"Content-Type: multipart/mixed; boundary={n}\n\n--{n}\n" for n in range(15_000))
    mail = {
        "15,000 nested multiparts": "".join(nested),
        "1 MB of nested messages": "Content-Type: message/rfc822\n\n" * 35_000,
        "150 nested messages around 200 KB": "Content-Type: message/rfc822\n\n" * 150
        + "\n"
        + "w " * 10**5,
        "50,000 parts": _multipart("\na", 50_000),
        "190 parts of broken base64": _multipart(
            "Content-Transfer-Encoding: base64\n\n" + "?" * 999, 190
        ),
        "a header of unfinished encoded words": "Subject: " + "=?a?" * 250_000,
        "the same in an encoded message": _ATTACHED
        + base64.encodebytes(b"Subject:" + b" =?a" * 45_000).decode(),
        "400 quoted messages around 8 MB": _ATTACHED.replace("base64", "quoted-printable") * 400
        + "word " * (_ROOM // 10),
        "100,000 headers": "".join(f"X-{n}: a\n" for n in range(100_000)),
        "unclosed tags": _HTML + "<a <b><i>" * 100_000,
        "100,000 different styles": _HTML
        + "".join(f"<p style='font-size:{n}px'>" for n in range(100_000)),
        "4 MB of invisible padding": _HTML + "&zwnj;" * 700_000,
        "a 5,000-digit entity": _HTML + "&#" + "9" * 5000,
        "a list of recipients that only opens comments": "To: " + "\\(" * 95_000,
        "100 parts of alternating quotes": _multipart("\n" + ">\nx\n" * 4000, 100),
        "6 MB of RTF": _multipart("Content-Type: text/rtf\n\n{\\rtf1 " + "x " * 350_000, 8),
        "the largest message": "\n" + "word " * (_ROOM // 5),
    }
    values = _LIMITS.event_values
    return {name: encoded(mail=raw, label="a") for name, raw in mail.items()} | {
        "the largest text": encoded(text="word " * (_ROOM // 5), label="a"),
        "text that grows 18 times when normalised": encoded(text="\ufdfa" * 10**6, label="a"),
        "33,000 words of mixed scripts": encoded(text="\u0430a " * 33_000, label="a"),
        "a million combining marks": encoded(text="a" + "\u0301\u0316" * 500_000, label="a"),
        "100,000 different words, explained": encoded(
            text="".join(chr(0x4E00 + n * n % 20_000 + n // 200) for n in range(10**5)),
            explain=True,
        ),
        "the most fields": encoded(features={f"f{n}": n for n in range(1900)}, label="a"),
        "the most values": encoded(text="", meta=[[]] * (values // 2 - 10)),
        "past limits.event_bytes": encoded(text="a" * _LIMITS.event_bytes),
        "past limits.event_values": encoded(text="", meta=[[]] * (_ROOM // 4)),
        "past limits.event_values, in strings": encoded(text="", meta=[""] * (_ROOM // 4)),
        "past limits.meta_depth": b'{"meta":' + b"[" * 90_000,
        "past limits.fields": encoded(features={f"f{n}": n for n in range(values - 10)}),
        "past limits.fields, in texts": encoded(text={f"f{n}": "a" for n in range(values - 10)}),
        "unknown keys": encoded(**{f"k{n}": n for n in range(values - 10)}),
        "wrong values": encoded(features={f"f{n}": {} for n in range(values // 2 - 10)}),
        "a number of 16 million digits": b'{"features":{"x":' + b"9" * _ROOM + b"}}",
    }


def worst_inputs() -> list[str]:
    rows = []
    with tempfile.TemporaryDirectory() as state, running(Path(state), memory_cap=10**9) as worker:
        worker.send(encoded(text=label, label=label) for label in "ab")
        for name, event in _inputs().items():
            started = time.monotonic()
            outcome = "answered" if worker.send([event]) else "refused"
            rows.append(f"{name}: {outcome} in {time.monotonic() - started:.2f} s")
        return [*rows, f"worst inputs: {worker.megabytes('VmHWM'):.0f} MB resident at most"]
