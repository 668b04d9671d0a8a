"""Finding the messages in mailboxes, and their order."""

import gzip
import json
import mailbox
import os
import threading
import tracemalloc
from base64 import b64encode

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.config.worker import Limits
from streamnb.decoding import input_of
from streamnb.errors import StreamnbError
from streamnb.transport.files.mbox import spans, unquoted
from tests.transport.files.mailboxes import SEPARATOR, emlx, mail, mbox
from tests.transport.files.reading import by_offset, opened, read, write


def messages(*paths, **options):
    return [event["mail_base64"] for event in read(*paths, **options)]


def placeless(events):
    return [{key: value for key, value in event.items() if key != "meta"} for event in events]


def test_every_container_gives_the_same_message(tmp_path):
    message = mail(1, "Hi\n\nFrom me\nNote: none\n")
    box = mbox(tmp_path / "a.mbox", message)
    mailbox.Maildir(tmp_path / "dir").add(message)
    packed = write(tmp_path / "archive.gz", gzip.compress(box.read_bytes()))
    write(tmp_path / "zstd/cur/1:2,S", zstandard.compress(message))
    apple = write(tmp_path / "1.emlx", emlx(message))
    single = write(tmp_path / "a.eml", message)
    for path in (box, packed, tmp_path / "dir", tmp_path / "zstd", apple, single):
        assert placeless(read(path)) == [{"mail_base64": message}]


def test_an_emlx_whose_line_ends_were_changed_is_read_to_its_end(tmp_path):
    path = write(tmp_path / "1.emlx", emlx(mail(1)).replace(b"\n", b"\r\n"))
    assert messages(path) == [mail(1).replace(b"\n", b"\r\n")]


def test_mailboxes_are_merged_in_date_order(tmp_path):
    ham = mbox(tmp_path / "ham.mbox", mail(4), mail(1))
    spam = mbox(tmp_path / "spam", mail(2), mail(5))
    write(spam, gzip.compress(spam.read_bytes()))
    loose = write(tmp_path / "news/a.eml", mail(3))
    input = opened(ham, spam, loose.parent)
    events = list(by_offset(input).values())
    assert [event["mail_base64"] for event in events] == [mail(day) for day in range(1, 6)]
    assert [event["label"] for event in events] == ["ham", "spam", "news", "ham", "spam"]
    assert [input.where(1), input.where(3)] == [f"{ham} message 2", str(loose)]


def test_the_date_is_that_of_receipt_in_any_zone_or_else_the_files(tmp_path):
    forged = b"Received: from a\n by b; Wed, 3 Jan 2024 10:00:00 +0000\n" + mail(1)
    east = b"Date: Tue, 2 Jan 2024 12:00:00 +0900\n\nEarlier than ten in London\n"
    undated = b"Date: someday\nSubject: x\n\nHi\n"
    for name, message in {"a": forged, "b": mail(2), "c": east, "d": undated}.items():
        write(tmp_path / f"{name}.eml", message)
    os.utime(tmp_path / "d.eml", (0, 1_000_000))
    assert messages(tmp_path) == [undated, east, mail(2), forged]


def test_other_files_in_a_folder_are_counted_and_a_folder_without_mail_is_an_error(tmp_path):
    write(tmp_path / "events.jsonl", '{"text": "a"}\n')
    with pytest.raises(StreamnbError, match=r"holds no mail.*events\.jsonl"):
        opened(tmp_path)
    write(tmp_path / "a.eml", mail(1))
    (tmp_path / "loop").symlink_to(tmp_path)
    assert messages(tmp_path) == [mail(1)]
    assert "left out 1 file(s) that are not mail" in opened(tmp_path).notes[0]


def test_a_message_that_went_away_is_rejected_alone(tmp_path):
    gone, kept = write(tmp_path / "a.eml", mail(1)), write(tmp_path / "b.eml", mail(2))
    input = opened(gone, kept)
    gone.unlink()
    reason, event = by_offset(input).values()
    assert ("No such file" in reason, event["mail_base64"]) == (True, mail(2))


def test_what_a_mail_program_has_deleted_is_passed_over(tmp_path):
    gone = ["X-IMAP: 1700000000 0000000003", "X-Mozilla-Status: 0009", "X-Status: AD"]
    kept = b"X-Mozilla-Status: 0001\nX-Status: A\n" + mail(2)
    deleted = [f"{header}\n".encode() + mail(1) for header in gone]
    assert messages(mbox(tmp_path / "Inbox", *deleted, kept)) == [kept]
    assert messages(write(tmp_path / "1.emlx", emlx(mail(1), flags=3))) == []


@pytest.mark.parametrize("is_mbox", [True, False])
def test_mail_can_come_through_a_pipe(tmp_path, is_mbox):
    content = mbox(tmp_path / "a", mail(2), mail(1)).read_bytes() if is_mbox else mail(1)
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=write, args=(tmp_path / "pipe", content))
    writer.start()
    events = placeless(read(tmp_path / "pipe", label="ham"))
    writer.join()
    assert events == [{"mail_base64": mail(day), "label": "ham"} for day in (1, 2)[: 1 + is_mbox]]


def test_a_large_mailbox_is_not_held_in_memory_and_a_message_is_cut_to_fit_an_event(tmp_path):
    path = mbox(tmp_path / "a.mbox", *[mail(1, "x" * 1_500_000 + "\n")] * 50)
    tracemalloc.start()
    chunks = opened(path, limits=Limits(event_bytes=1_800_000)).chunks(1000)
    sizes = [len(input_of(payload)) for _, payloads in chunks for payload in payloads]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(sizes) == 50
    assert 1_700_000 < max(sizes) < 1_800_000
    assert peak < 30_000_000


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(["From here on\n", "\n", "To: x\n", "y" * 700 + "\n"]))),
    st.sampled_from(["From a@example.org Mon Jan  1 10:00:00 2024\n", "From - \n"]),
    st.sampled_from([b"\n", b"\r\n"]),
    st.integers(7, 3000),
)
def test_an_mbox_splits_at_separators_only_however_it_arrives(bodies, separator, line_end, step):
    written = [mail(1, "".join(body) + "End\n").replace(b"\n", line_end) for body in bodies]
    start = separator.encode().replace(b"\n", line_end)
    content = b"".join(start + message + line_end for message in written)
    found = filter(None, spans(content[at : at + step] for at in range(0, len(content), step)))
    entries = [(content[start:end], head) for start, end, head in found]
    assert [unquoted(entry) for entry, _ in entries] == written
    assert all(entry.startswith(head) and b"Subject" in head for entry, head in entries)


PATCH = b"From %b Mon Sep 17 00:00:00 2001\n" % (b"0a" * 20)


@pytest.mark.parametrize(
    "line", [PATCH, b"From London\n", b"From 10:30 on, until 2025\n", SEPARATOR]
)
def test_an_unquoted_line_in_a_body_does_not_split_a_message(tmp_path, line):
    body = b"See:\n\n" + (line + b"To: you\n\nText\n\n") * 2 + b"End\n"
    length = b"Content-Length: %d\n" % len(body) if line is SEPARATOR else b""
    written = [b"Content-Length: 9000\n" + mail(1), length + mail(2, body.decode()), mail(3)]
    content = b"".join(SEPARATOR + message + b"\n" for message in written)
    assert messages(write(tmp_path / "a.mbox", content)) == written


@pytest.mark.parametrize("separator", [PATCH, b"From ann\n"])
def test_a_mailbox_may_have_unusual_separators_throughout(tmp_path, separator):
    content = separator + mail(1) + b"\n" + separator + mail(2)
    assert messages(write(tmp_path / "a.mbox", content)) == [mail(1), mail(2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"CRYPTED\x03\x07\x02\nTo: x", "encrypted"),
        (b"\x89PNG\r\n", "not mail"),
        (b"Note: not a message\n", "not mail"),
        (gzip.compress(gzip.compress(mail(1), mtime=0), mtime=0), "not mail"),
        (zstandard.compress(mail(1))[:-3], "cut short"),
    ],
)
def test_bytes_that_are_not_mail_are_rejected(tmp_path, content, cause):
    for path in (tmp_path / "box/cur/1", tmp_path / "spam.mbox"):
        write(path, content if path.name == "1" else SEPARATOR + mail(1))
    assert cause in read(tmp_path, label="spam")[0 if "short" in cause else 1]


def test_an_event_says_where_its_message_lies_but_is_recognised_without_that(tmp_path):
    path = mbox(tmp_path / "Junk.mbox", mail(2), message := mail(1, "???>>>~~~\n"))
    assert read(path)[0]["meta"] == {"file": str(path), "message": 2, "folder": "Junk"}
    for options, keys in [
        ({"folder_labels": "none"}, {}),
        ({"source": "me"}, {"source": "me", "label": "spam"}),
        (
            {"source": "me", "label": "a", "model": "m"},
            {"model": "m", "label": "a", "source": "me"},
        ),
    ]:
        input = opened(path, **options)
        first = next(payloads[0] for _, payloads in input.chunks(1) if payloads)
        stored = keys | {"mail_base64": b64encode(message).decode()}
        assert input.identity(first) == json.dumps(stored, separators=(",", ":")).encode()
