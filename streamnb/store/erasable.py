"""The one way to erase from SQLite: a table whose rows can be written afresh, in slices.

SQLite overwrites a row that is deleted. But when it rearranges a table it may leave copies of rows
in the gaps of the pages, and no deletion reaches those. So after an erasure the remaining rows move
to a new table, and the old one is dropped, which overwrites all its pages. Every table that holds
users' text is one of these.
"""

import sqlite3
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from streamnb.store.sqlite import begin

_SLICE_ROWS, _SLICE_BYTES = 500, 2 * 2**20


class Shape(NamedTuple):
    """An index must be a UNIQUE constraint, which moves with its table."""

    name: str
    columns: str  # their names, with commas
    definition: str  # what CREATE TABLE has in its brackets
    bulk: str  # the column that makes up most of a row's size

    def schema(self, name: str | None = None) -> str:
        return f"CREATE TABLE {name or self.name} ({self.definition})"


class ErasableTable:
    """In a statement, `{table}` stands for its name. Nothing here commits.

    While rows move there are two tables, and a statement runs on each. The earlier rows are in the
    first, so rows that are sorted by their rowid come out in order.
    """

    def __init__(self, db: sqlite3.Connection, shape: Shape) -> None:
        self._db, self._shape, self._fresh = db, shape, f"{shape.name}_afresh"
        query = "SELECT 1 FROM sqlite_master WHERE name = ?"
        is_moving = db.execute(query, [self._fresh]).fetchone()
        self._names = [self._fresh, shape.name] if is_moving else [shape.name]
        values = ", ".join("?" for _ in shape.columns.split(","))
        self._insert = f"INSERT INTO {shape.name} ({shape.columns}) VALUES ({values})"

    def rows(self, query: str, *values: object) -> Generator[Any, None, None]:
        for name in self._names:
            yield from self._db.execute(query.format(table=name), values)

    def all(self, query: str, *values: object) -> list[Any]:
        return list(self.rows(query, *values))

    def change(self, statement: str, *values: object) -> int:
        """An UPDATE or a DELETE. Returns how many rows it met."""
        done = (self._db.execute(statement.format(table=name), values) for name in self._names)
        return sum(cursor.rowcount for cursor in done)

    def insert(self, rows: Iterable[Sequence[object]]) -> None:
        """Their keys are new."""
        self._db.executemany(self._insert, rows)

    def write_afresh(self) -> Iterator[int]:
        """Leaves no trace of what was deleted before the call. Yields each slice's bytes."""
        if len(self._names) > 1:  # cut short, and perhaps begun before the last deletion
            yield from self._move_rows()
        begin(self._db)
        self._db.execute(self._shape.schema(self._fresh))
        self._names = [self._fresh, self._shape.name]
        yield from self._move_rows()

    def _move_rows(self) -> Iterator[int]:
        name, columns = self._shape.name, self._shape.columns
        while len(self._names) > 1:
            last, size = self._next_slice()
            chosen = f"FROM {name} WHERE rowid <= {last}"
            self._db.execute(f"INSERT INTO {self._fresh} ({columns}) SELECT {columns} {chosen}")
            self._db.execute(f"DELETE {chosen}")
            if not self._db.execute(f"SELECT 1 FROM {name} LIMIT 1").fetchall():
                self._db.execute(f"DROP TABLE {name}")
                self._db.execute(f"ALTER TABLE {self._fresh} RENAME TO {name}")
                self._names = [name]
            yield size

    def _next_slice(self) -> tuple[int, int]:
        """Its last rowid, and its bytes."""
        shape, last, size = self._shape, 0, 0
        query = f"SELECT rowid, length({shape.bulk}) FROM {shape.name} ORDER BY rowid LIMIT ?"
        with closing(self._db.execute(query, [_SLICE_ROWS])) as rows:
            while size < _SLICE_BYTES and (row := rows.fetchone()):
                last, size = row[0], size + (row[1] or 0)
        return last, size
