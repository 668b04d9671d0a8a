import gzip
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from streamnb.errors import StreamnbError
from tests.transport.files.reading import by_offset, opened, read, write


def parquet(path, **columns):
    write_table(pa.table(columns), path, row_group_size=700)
    return path


def test_a_table_gives_the_same_events_as_its_csv(tmp_path):
    path = parquet(
        tmp_path / "a.parquet",
        id=[1.0, 2.0, None],
        note=["one two three four five", "six seven eight nine ten", None],
        amount=[Decimal("1.50"), None, Decimal(3)],
        age=[float("nan"), 2.0, None],
        plan=pa.array(["pro", None, "free"]).dictionary_encode(),
        zip=[10115, 20095, None],
        new=[True, False, None],
        label=[True, False, None],
    )
    csv = """id,note,amount,age,plan,zip,new,label
1.0,one two three four five,1.50,NaN,pro,10115,TRUE,TRUE
2.0,six seven eight nine ten,,2,,20095,FALSE,FALSE
,,3,,free,,,
"""
    events = read(write(tmp_path / "a.csv", csv), category_columns=["zip"])
    assert [event.get("id") for event in events] == ["1", "2", None]
    assert read(path, category_columns=["zip"]) == events
    packed = write(tmp_path / "packed", gzip.compress(path.read_bytes()))
    assert read(packed, category_columns=["zip"]) == events


def test_lists_are_tags_and_vectors_and_structs_are_columns(tmp_path):
    input = opened(
        parquet(
            tmp_path / "a.parquet",
            tags=[["a", None, "b"], None],
            meaning=pa.array([[0.5, 1], [2, 3]], pa.list_(pa.float32(), 2)),
            customer=[{"plan": "pro"}, None],
            features=[{"age": 1}, {"age": 2}],
            at=[datetime(2024, 1, 1, tzinfo=UTC)] * 2,
            picture=[b"\xff", None],
            __index_level_0__=[4, 9],
        )
    )
    assert [event["features"] for event in by_offset(input).values()] == [
        {"tags": ["a", "b"], "meaning": [0.5, 1], "customer.plan": "pro", "age": 1},
        {"tags": None, "meaning": [2, 3], "customer.plan": None, "age": 2},
    ]
    assert "tags: tags; vectors: meaning; left out: at, picture, __index" in input.notes[0]


def test_rows_are_numbered_across_groups(tmp_path):
    input = opened(parquet(tmp_path / "a", x=[*range(2499), float("inf")]))
    events = by_offset(input, size=300)
    assert list(events) == list(range(1, 2501))
    assert (events[2499], "finite number" in events[2500]) == ({"features": {"x": 2498}}, True)
    assert (input.where(2500), input.fraction()) == (f"{tmp_path / 'a'} row 2500", 1)


def test_rows_can_be_mapped(tmp_path):
    path = parquet(
        tmp_path / "a",
        t=[{"parts": [{"body": "Hi", "price": Decimal("1.5")}], "at": datetime(2024, 1, 1)}],
        m=pa.array([[("k", "v")]], pa.map_(pa.string(), pa.string())),
    )
    features = {"price": "sum(value.t.parts[*].price)", "k": "value.m.k"}
    mapping = {"text": "value.t.parts[*].body", "features": features, "meta": "value.t.at"}
    assert read(path, mappings=["a"], settings={"inputs": {"a": mapping}}) == [
        {"text": "Hi", "features": {"price": 1.5, "k": "v"}, "meta": "2024-01-01 00:00:00.000000"}
    ]


def test_what_cannot_be_read_is_named(tmp_path, monkeypatch):
    path = parquet(tmp_path / "a.parquet", label=[["a", "b"]], x=[1])
    with pytest.raises(StreamnbError, match="column 'label' holds lists"):
        opened(path)
    with pytest.raises(StreamnbError, match=r"cannot read .*cut as Parquet"):
        opened(write(tmp_path / "cut", path.read_bytes()[:-20]))
    monkeypatch.setitem(sys.modules, "streamnb.transport.files.parquet", None)
    with pytest.raises(StreamnbError, match=r"pip install -e '\.\[parquet\]'"):
        opened(path)
