import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.config.worker import Limits
from streamnb.errors import StreamnbError
from streamnb.transport.files.numbers import parse
from streamnb.transport.files.rows import read_rows
from tests.support import shared
from tests.transport.files.reading import by_offset, opened, read, write

CLEAN = 'id,text,price,plan,label\na,"Café, now",1234.5,pro,1\nb,Lunch?,-0.25,basic,0\n'
EVENTS = [
    {"id": "a", "text": "Café, now", "features": {"price": 1234.5, "plan": "pro"}, "label": "1"},
    {"id": "b", "text": "Lunch?", "features": {"price": -0.25, "plan": "basic"}, "label": "0"},
]
GERMAN = "id;text;price;plan;label\na;Café, now;1.234,5;pro;1\nb;Lunch?;-0,25;basic;0\n"
EXPORTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("-0.25", '"-0,25"'),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Tickets, March 2024\n\n" + CLEAN,
    "padded title": "\ufeffTickets;;;;\n;;;;\n" + GERMAN,
    "Excel's sep line": "sep=;\n" + GERMAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "a page of blank rows": "\n" * 3000 + CLEAN,
    "empty last column": CLEAN.replace("\n", ",\n"),
    "pandas index": "," + CLEAN.replace("\na,", "\n0,a,").replace("\nb,", "\n1,b,"),
    "spaces": CLEAN.replace(",", ", ").replace(",  now", ", now"),
    "capitals": CLEAN.replace("id,text", "ID,Text").replace("label", "Class"),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
    "labels as floats": CLEAN.replace(",1\n", ",1.0\n").replace(",0\n", ",0.0\n"),
    "header again": CLEAN.replace("\nb,", "\nid,text,price,plan,label\nb,"),
}


@pytest.fixture
def table(tmp_path):
    return lambda content: write(tmp_path / "t.csv", content)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_events_of_the_clean_file(table, name):
    assert read(table(EXPORTS[name])) == EVENTS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(table, encoding):
    path = table(CLEAN.encode(encoding))
    with pytest.raises(StreamnbError, match=r"line [12] is not utf-8 text.*--encoding"):
        read(path)
    assert read(path, encoding=encoding) == EVENTS


def test_flags_name_the_columns_and_the_note_says_what_each_became(table):
    path = table("Report\nNo;Title;Note;Zip;Size;Day;Queue\n7;Hi;Yo;1234;2,5;Mon;sales\n")
    input = opened(
        path,
        label_column="queue",
        id_column="No",
        text_columns=["Title", "Note"],
        category_columns=["Zip"],
        ignore_columns=["Day"],
        source="desk",
    )
    text, features = {"Title": "Hi", "Note": "Yo"}, {"Zip": "1234", "Size": 2.5}
    assert by_offset(input) == {
        3: {"id": "7", "label": "sales", "text": text, "features": features, "source": "desk"}
    }
    assert input.notes == [
        "header on line 2; label: Queue; id: No; text: Title, Note; "
        "numbers with a decimal comma: Size; categories: Zip; left out: Day"
    ]


def test_the_kind_of_a_column_comes_from_its_values(table):
    rows = ["one two three four,01234,2,TRUE,NA", "five six seven eight,98765,more,false,3"]
    first, second = read(table("\n".join(["v,zip,doors,vip,n", *rows])))
    assert first == {
        "text": "one two three four",
        "features": {"zip": "01234", "doors": "2", "vip": True, "n": None},
    }
    assert second["features"] == {"zip": "98765", "doors": "more", "vip": False, "n": 3}


def test_a_value_that_reads_like_a_column_name_is_not_the_header(table):
    assert read(table("kind,colour\ntext,red\n")) == [
        {"features": {"kind": "text", "colour": "red"}}
    ]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("x;label\n1.234;a\n", {}, r"'1.234' in column 'x' can be read in two ways.*--decimal"),
        ('x,label\n"1,234",a\n', {}, "two ways"),
        ("1.5,2,a\n2.5,3,b\n", {}, "no header row"),
        ("x,label,label\n1,a,b\n", {}, "several columns named 'label', and only one can be"),
        (CLEAN, {"label_column": "pln"}, "no column 'pln'; did you mean 'plan'"),
        (CLEAN, {"label_column": "plan", "ignore_columns": ["plan"]}, "two flags"),
        (CLEAN, {"encoding": "klingon"}, "--encoding klingon is unknown"),
    ],
)
def test_a_table_that_cannot_be_understood_names_the_cause(table, content, options, cause):
    with pytest.raises(StreamnbError, match=cause):
        opened(table(content), **options)


@pytest.mark.parametrize(("decimal", "value"), [("point", 1.234), ("comma", 1234)])
def test_the_decimal_flag_settles_a_doubt(table, decimal, value):
    assert read(table("x;label\n1.234;a\n"), decimal=decimal)[0]["features"] == {"x": value}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("c,Hi,#DIV/0!,pro,1", "column 'price' holds numbers"),
        ("c,Hi,inf,pro,1", "column 'price' holds numbers"),
        ("c,Hi, you,1,pro,1", "the row has 6 cell(s), and the header 5"),
        ("c,Hi", "the row has 2 cell(s)"),
        ('c,"Hi,1,pro,1', "a quoted cell is not closed"),
        ("Total,,1234.25,,", "row of totals"),
        ("c,Hi,1," + "é" * 150 + ",1", "too large"),
        ("c," + "x" * 300 + ",1,pro,1", "too large"),
    ],
)
def test_a_bad_row_is_rejected_by_line_and_costs_no_other(table, row, cause):
    input = opened(table(CLEAN.replace("\nb,", f"\n{row}\nb,")), limits=Limits(event_bytes=200))
    events = by_offset(input)
    assert cause in events.pop(3)
    assert events == {2: EVENTS[0], 4: EVENTS[1]}


def test_a_doubtful_number_below_the_sample_is_not_guessed(table):
    events = read(table("x;label\n" + "1;a\n" * 1500 + "1.5;a\n1.234;a\n"))
    assert events[-2]["features"] == {"x": 1.5}
    assert "'1.234'" in events[-1]


def test_quotes_in_an_unquoted_tsv_are_text(table):
    texts = ['"Stop', 'say "hi" now', '"Hi" she said', '"open to the end']
    events = read(table("label\ttext\n" + "".join(f"a\t{text}\n" for text in texts)))
    assert [event["text"] for event in events] == texts


def test_what_a_spreadsheet_does_to_ids_and_labels_is_undone(table):
    events = read(table("id;text;label\n1.0;a;1.0\n2,00;b;TRUE\n3.10;c;Ham\n040;d;1.5\n"))
    assert [event["id"] for event in events] == ["1", "2", "3.10", "040"]
    assert [event["label"] for event in events] == ["1", "true", "Ham", "1.5"]


@pytest.mark.parametrize(
    ("cell", "point", "comma"),
    [
        ("1,234.5", 1234.5, None),
        ("1 234,5 €", None, 1234.5),
        ("1'234.5", 1234.5, None),
        ("0,125", None, 0.125),
        ("−1,5E-2", None, -0.015),
        ("12.5%", 0.125, None),
        ("3.5-", -3.5, None),
        ("１２．５", 12.5, None),
        ("1.2.3", None, None),
        ("2024-01-15", None, None),
    ],
)
def test_numbers_under_each_decimal_mark(cell, point, comma):
    assert (parse(cell, "point"), parse(cell, "comma")) == (point, comma)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.text('a,"\n', min_size=1).map("x".__add__), min_size=1)), st.data())
def test_rows_are_those_that_were_written_however_the_lines_arrive(rows, data):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    lines, step = text.getvalue().splitlines(keepends=True), data.draw(st.integers(1, 4))
    batches = [lines[at : at + step] for at in range(0, len(lines), step)]
    assert [cells for found in read_rows(batches, ",", Limits()) for _, cells, _ in found] == rows


def test_elec2_needs_no_flags():
    events = read(shared("corpora/elec2.csv.xz"))
    assert (len(events), {event["label"] for event in events}) == (45_312, {"0", "1"})
    assert events[1]["features"]["nswprice"] == 0.051699


def test_columns_of_one_name_are_tags_or_else_one_text(table):
    export = table(
        "Type,Labels,Note,Seats,Labels,Note,Sprint,Sprint\n"
        "billing,web,I was charged twice,3, urgent ,It is now paid back,,\n"
        "tech,,The app will not start,4,web,,,\n"
    )
    first, second = read(export, label_column="Type")
    assert first == {
        "label": "billing",
        "text": "I was charged twice\nIt is now paid back",
        "features": {"Labels": ["web", "urgent"], "Seats": 3, "Sprint": None},
    }
    assert (second["text"], second["features"]["Labels"]) == ("The app will not start", ["web"])
    assert "tags: Labels, Sprint" in opened(export, label_column="Type").notes[0]
    flags = {"ignore_columns": ["Labels", "Sprint"], "category_columns": ["Note"]}
    _, second = read(export, label_column="Type", **flags)
    assert second["features"] == {"Note": ["The app will not start"], "Seats": 4}
