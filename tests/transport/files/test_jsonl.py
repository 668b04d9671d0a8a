import bz2
import gzip
import lzma
import os
import tracemalloc

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.config.worker import Limits
from streamnb.errors import StreamnbError
from streamnb.transport.files.source import split_lines
from tests.support import lines
from tests.transport.files.reading import by_offset, opened, plain, read, write

TWO = b'{"text": "a"}\n{"text": "b"}\n'


def test_offsets_are_line_numbers_whatever_the_line_ends(tmp_path):
    path = write(tmp_path / "a.jsonl", '\ufeff{"text": "a"}\r\n\r\n  \n{"text": "b"}')
    input = opened(path)
    assert by_offset(input) == by_offset(input) == {1: {"text": "a"}, 4: {"text": "b"}}
    assert (input.where(4), input.fraction(), input.replayable) == (f"{path} line 4", 1, True)


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstandard])
def test_compression_is_known_by_content_and_a_cut_file_is_named(tmp_path, module):
    packed = module.compress(TWO)
    assert read(write(tmp_path / "events", packed)) == [{"text": "a"}, {"text": "b"}]
    with pytest.raises(StreamnbError, match="cut: it is damaged or cut short"):
        read(write(tmp_path / "cut", packed[:-12]))


def test_a_chunk_is_bounded(tmp_path):
    path = write(tmp_path / "a.jsonl", TWO * 5)
    assert [len(offsets) for offsets, _ in opened(path).chunks(4)] == [4, 4, 2]


def test_a_long_line_is_rejected_without_being_held(tmp_path):
    path = write(tmp_path / "a.jsonl", b'{"text": "' + b"x" * 40_000_000 + b'"}\n' + TWO)
    tracemalloc.start()
    events = read(path, limits=Limits(event_bytes=1000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "too large" in events[0]
    assert events[1:] == [{"text": "a"}, {"text": "b"}]
    assert peak < 24_000_000


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab\n", max_size=6).map(str.encode)))
def test_lines_do_not_depend_on_how_the_bytes_arrive(blocks):
    lines = [line for lines in split_lines(blocks, 1000) for line in lines]
    assert lines == b"".join(blocks).splitlines()


def test_flags_fill_in_only_what_an_event_lacks(tmp_path):
    lines = '{"text":"a","meta":{"model":1}} \n{"text":"b","label":"x","source":"s"}\n'
    path = write(tmp_path / "a.jsonl", lines + '{"id":"c","forget":true}\n[')
    a, b, c, bad = read(path, label="L", source="S", model="M")
    assert a == {"text": "a", "meta": {"model": 1}, "label": "L", "source": "S", "model": "M"}
    assert b == {"text": "b", "label": "x", "source": "s", "model": "M"}
    assert c == {"id": "c", "forget": True, "source": "S", "model": "M"}
    assert bad.startswith("not JSON")


@pytest.mark.parametrize(
    ("first", "second"),
    [('{"text": "a"}\n{"te', 'xt": "b"}\n'), ('label,text\n,a\n,"b\n', '"\n')],
    ids=["jsonl", "csv"],
)
def test_a_pipe_is_answered_line_by_line_and_gives_empty_chunks_when_quiet(tmp_path, first, second):
    os.mkfifo(tmp_path / "pipe")
    input = opened(tmp_path / "pipe")
    chunks = input.chunks(100)
    assert (next(chunks), input.replayable, input.fraction()) == (([], []), False, None)
    events = (list(map(plain, payloads)) for _, payloads in chunks if payloads)
    with open(tmp_path / "pipe", "wb", buffering=0) as pipe:
        pipe.write(first.encode())
        assert next(events) == [{"text": "a"}]
        assert next(chunks) == ([], [])
        pipe.write(second.encode())
        assert next(events) == [{"text": "b"}]
    assert list(events) == []


@pytest.mark.parametrize("first", ["not json", "a,b", "Error: no", "[", "From here on"])
def test_a_bad_first_line_does_not_change_the_format(tmp_path, first):
    events = read(write(tmp_path / "events", first.encode() + b"\n" + TWO))
    assert events[0].startswith("not JSON")
    assert events[1:] == [{"text": "a"}, {"text": "b"}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", b"PK\x03\x04rest", "export the sheet as CSV"),
        ("a.zst", b"\x28\xb5\x2f\xfdrest", "damaged or cut short"),
        ("a.jsonl", TWO.decode().encode("utf-16"), "UTF-16"),
        ("a.jsonl", TWO.replace(b"\n", b"\r"), "CR alone"),
        ("a.json", b'[{"text": "a"}]', "one JSON document"),
        ("a.jsonl", b'[\n  {"text": "a"}\n]', "one JSON document"),
        ("a.mbox", b"Dear diary\n", "not an mbox"),
    ],
)
def test_a_file_that_no_reader_takes_is_named_before_any_is_read(tmp_path, name, content, cause):
    with pytest.raises(StreamnbError, match=cause):
        opened(write(tmp_path / "good.jsonl", TWO), write(tmp_path / name, content))


def test_a_missing_file_and_an_empty_label_are_named(tmp_path):
    with pytest.raises(StreamnbError, match="absent: No such file"):
        opened(tmp_path / "absent")
    with pytest.raises(StreamnbError, match="--label must have"):
        opened(write(tmp_path / "a.jsonl", TWO), label="")


def test_numbers_that_come_as_strings_stay_categories_and_get_a_note(tmp_path):
    rows = [
        {"amount": amount, "postcode": f"0{n}234", "plan": "pro", "seats": n}
        for n, amount in enumerate(["1250.5", "n/a", "10", "3.25", "7"])
    ]
    input = opened(write(tmp_path / "a.jsonl", lines({"features": row} for row in rows)))
    assert [event["features"] for event in by_offset(input).values()] == rows
    [note] = input.notes
    assert note.startswith("numbers come as strings in 'amount', and so are read as categories")
