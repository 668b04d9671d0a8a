"""The cells of a CSV file as values. The first rows show what kind each column holds."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import isfinite
from typing import Any

from streamnb.errors import Rejected, StreamnbError
from streamnb.transport.files.base import Decimal, InputOptions
from streamnb.transport.files.columns import Columns, Role, categories, is_prose, plain_label
from streamnb.transport.files.header import Header
from streamnb.transport.files.numbers import MISSING, is_code, number_reader, parse, readings
from streamnb.transport.files.repeats import Repeats, tags

_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt):?")

Errors = dict[tuple[int, int], Rejected]  # by row and column


class Cells:
    def __init__(
        self, origin: str, header: Header, sample: list[list[str]], options: InputOptions
    ) -> None:
        self._repeats = repeats = Repeats(header.names)
        self.columns = columns = Columns(origin, repeats.names, options)
        sample = repeats.merged(sample)
        values = {
            at: [cell for row in sample if (cell := row[at].strip()).lower() not in MISSING]
            for at in range(len(columns.names))
            if at not in columns.roles
        }
        for at in repeats.repeated:
            role = _role_of_repeated(columns.roles.get(at), values.pop(at, []), options)
            if role in ("label", "id"):
                raise StreamnbError(
                    f"{origin} has several columns named {columns.names[at]!r}, and only one can "
                    f"be the {role}; rename the others, or give another --{role}-column"
                )
            columns.roles[at] = role
        for at, cells in values.items():
            columns.roles[at] = _role_of(cells, may_be_text=not options.text_columns)
        numbers = {columns.names[at]: values[at] for at in columns.having("numbers")}
        shown = options.decimal or _decimal_mark(origin, numbers, header.delimiter)
        self._decimal: Decimal = shown or ("comma" if header.delimiter == ";" else "point")
        self._sure = shown is not None

    def __str__(self) -> str:
        remark = " with a decimal comma" if self._decimal == "comma" else ""
        return self.columns.describe({"numbers": remark})

    def events(self, rows: list[list[str]]) -> list[bytes | Rejected]:
        rows = self._repeats.merged(rows)
        columns, errors = self._values(rows)
        events: list[bytes | Rejected] = list(self.columns.events(columns, len(rows)))
        for (place, _), error in reversed(errors.items()):  # the first in its row stays
            events[place] = error
        for at in self.columns.having("label"):
            for place, row in enumerate(rows):
                if not row[at].strip() and _TOTAL.fullmatch(row[0].strip()):
                    events[place] = _totals()
        return events

    def records(self, rows: list[list[str]]) -> Iterator[dict[str, Any] | Rejected]:
        """Each row as an object. A bad cell is its error, which matters if a mapping reads it."""
        rows = self._repeats.merged(rows)
        columns, errors = self._values(rows)
        for at in self.columns.having("id", "label"):
            columns[at] = list(map(plain_label, columns[at]))
        for place, row in enumerate(rows):
            record = {}
            for at, values in columns.items():
                value = errors.get((place, at), values[place])
                if type(value) is float and row[at].strip().isdecimal():
                    value = int(row[at])  # a long id has more digits than a float
                record[self.columns.names[at]] = None if value == "" else value
            is_total = _TOTAL.fullmatch(row[0].strip()) and None in record.values()
            yield _totals() if is_total else record

    def _values(self, rows: list[list[str]]) -> tuple[dict[int, Sequence[Any]], Errors]:
        columns: dict[int, Sequence[Any]] = {}
        errors: Errors = {}
        for at, cells in enumerate(zip(*rows, strict=True)):
            match self.columns.roles[at]:
                case "numbers":
                    columns[at] = self._numbers(at, cells, errors)
                case "categories":
                    columns[at] = categories(cells)
                case "tags":
                    columns[at] = list(map(tags, cells))
                case "empty at first":
                    columns[at] = list(map(self._number_or_category, cells))
                case "label" | "id" | "text":
                    columns[at] = cells
        return columns, errors

    def _numbers(self, at: int, cells: Sequence[str], errors: Errors) -> Sequence[float | None]:
        if self._decimal == "point":
            with suppress(ValueError):
                if isfinite(sum(plain := list(map(float, cells)))):
                    return plain
        read = number_reader(self.columns.names[at], self._decimal, self._sure)
        values: list[float | None] = [None] * len(cells)
        for place, cell in enumerate(cells):
            try:
                values[place] = read(cell)
            except Rejected as error:
                errors[place, at] = error
        return values

    def _number_or_category(self, cell: str) -> float | str | None:
        if cell.strip().lower() in MISSING:
            return None
        number = parse(cell, self._decimal)
        return categories([cell])[0] if number is None else number


def _totals() -> Rejected:
    return Rejected("invalid", "this is a row of totals, not an event; remove it")


def _role_of_repeated(named: Role | None, cells: list[str], options: InputOptions) -> Role:
    """Tags, as a helpdesk writes a ticket's labels; or text, as it writes its comments."""
    if named:
        return "tags" if named == "categories" else named
    parts = [part for cell in cells for part in tags(cell) or ()]
    return "text" if parts and not options.text_columns and is_prose(parts) else "tags"


def _role_of(cells: list[str], may_be_text: bool) -> Role:
    if not cells:
        return "empty at first"
    numbers = [cell for cell in cells if readings(cell)]
    if any(map(is_code, numbers)):
        return "categories"
    # Among measurements a word is a mistake. Among a few whole numbers it is a value: 2, 4, more.
    measured = any(not cell.isdigit() for cell in numbers)
    if len(numbers) >= len(cells) * (0.5 if measured else 0.9):
        return "numbers"
    return "text" if may_be_text and is_prose(cells) else "categories"


def _decimal_mark(origin: str, numbers: dict[str, list[str]], delimiter: str) -> Decimal | None:
    """The mark that the cells show. 1,234 and 1.234 alone show nothing."""
    votes: Counter[Decimal] = Counter()
    doubtful = None
    for name, cells in numbers.items():
        for cell in cells:
            values = readings(cell)
            if len(values) == 1:
                votes.update(values.keys())
            elif len(set(values.values())) == 2 and ("," in cell or delimiter == ";"):
                doubtful = doubtful or (name, cell)
    if votes:
        return votes.most_common(1)[0][0]
    if doubtful:
        raise StreamnbError(
            f"{origin}: {doubtful[1]!r} in column {doubtful[0]!r} can be read in two ways; "
            "give --decimal comma or --decimal point"
        )
    return None
