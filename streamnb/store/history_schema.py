"""The tables of history.db, the rows that go into them, and the migration from format 1."""

import sqlite3
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import json

from streamnb.runtime.past import About, PastVerdict, Word
from streamnb.store.erasable import Shape

FORMAT = 2
# `about`, `classes`, `marks` and `words` are JSON. `searched` is what `folded` makes of the row.
_FACTS = f"{', '.join(PastVerdict._fields[1:])}, searched"
_LESSON = "model, parent, id, source, about"
TABLES = (
    Shape(
        "verdicts",
        f"number, {_FACTS}",
        f"number INTEGER PRIMARY KEY, {_FACTS}, UNIQUE (id, number), UNIQUE (queue, number)",
        bulk="words",
    ),
    Shape(
        "lessons",
        f"number, {_LESSON}",
        f"number INTEGER PRIMARY KEY, {_LESSON}, UNIQUE (id, model)",
        bulk="about",
    ),
)
_JSON = ("classes", "marks", "about", "words")
AS_JSON = ", ".join(f"json({name})" if name in _JSON else name for name in PastVerdict._fields)
NO_ABOUT = json.encode(About()).decode()


def create(db: sqlite3.Connection, version: int) -> None:
    """In one transaction, and with the rows of an older format."""
    with db:
        db.execute("BEGIN")
        verdicts = _format_1(db) if version == 1 else []
        db.execute("DROP TABLE IF EXISTS verdicts")
        for table in TABLES:
            db.execute(table.schema())
        insert_verdicts(db, verdicts)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def insert_verdicts(
    db: sqlite3.Connection, verdicts: Sequence[PastVerdict], only: str = "1"
) -> None:
    """`only` is a condition, in which `value` is the row as JSON."""
    rows = [(*verdict, _searched(verdict)) for verdict in verdicts]
    columns = extracted(len(PastVerdict._fields) + 1)
    db.execute(
        f"INSERT INTO verdicts SELECT {columns} FROM json_each(?) WHERE {only}", [packed(rows)]
    )


def verdict_of(row: list[Any]) -> PastVerdict:
    *facts, about, words = row
    kept = None if words is None else [Word(*word) for word in words]
    return PastVerdict._make((*facts, About(*about), kept))


def packed(rows: Iterable[Any]) -> str:
    """Rows go in and out as one JSON text. Python's sqlite3 gives up the interpreter's lock for
    every row, and beside a busy worker each of those would cost milliseconds."""
    return json.encode(list(rows)).decode()


def extracted(count: int) -> str:
    """The first columns of a row that `json_each` takes from `packed`."""
    return ", ".join(f"json_extract(value, '$[{at}]')" for at in range(count))


def folded(text: str) -> str:
    """Without case and accents, so that "grusse" finds "GRÜSSE" and "Grüße"."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _searched(verdict: PastVerdict) -> str:
    """The first line holds no content, so it stays when subjects are no longer kept."""
    names = f"{verdict.id} {verdict.source or ''}".replace("\n", " ")
    return folded(f"{names}\n{' '.join(verdict.about)}")


def _format_1(db: sqlite3.Connection) -> list[PastVerdict]:
    """It held one verdict for each id, with the subject and the sender."""
    verdicts = []
    for row in db.execute("SELECT * FROM verdicts"):
        number, time, model, parent, id, label, status, classes, source, queued, *about = row
        queue = "unsure" if queued else None
        given = label, status, json.decode(classes)
        verdicts.append(
            PastVerdict(
                number, time, model, parent, id, None, *given, {}, source, queue, About(*about)
            )
        )
    return verdicts
