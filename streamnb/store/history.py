"""Recent verdicts and the subjects of lessons, in a file of their own. No model depends on it."""

import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from streamnb.core.outcomes import Changes
from streamnb.core.ports import Key
from streamnb.runtime.past import About, Past, PastVerdict, Word
from streamnb.runtime.pending import Amendment
from streamnb.store import history_schema as schema
from streamnb.store.erasable import ErasableTable
from streamnb.store.history_schema import FORMAT, NO_ABOUT, extracted, folded, packed
from streamnb.store.sqlite import NewerFormat, connect, format_of

FILE = "history.db"
_VERDICTS_ON_AN_ID = 20
_SEARCHED_WORDS = 20
_BUSY_SECONDS = 60  # for which another connection may be writing it afresh
_KEYS = f"SELECT {extracted(2)} FROM json_each(:keys)"
_OF_MODEL = "(:model IS NULL OR :model IN (model, parent))"
_DROP_RETIRED = f"DELETE FROM verdicts WHERE {_OF_MODEL} AND label = :old AND :new IS NULL"
_CLASS = "json_extract(value, '$[0]')"
_RENAME = f"""
    UPDATE verdicts SET label = iif(label = :old, :new, label), classes = (
        SELECT json_group_array(json_array(name, p)) FROM (
            SELECT iif({_CLASS} = :old, :new, {_CLASS}) AS name,
                sum(json_extract(value, '$[1]')) AS p
            FROM json_each(verdicts.classes) GROUP BY name HAVING name IS NOT NULL
        )
    ) WHERE {_OF_MODEL}
    AND :old IN (SELECT {_CLASS} FROM json_each(verdicts.classes))
"""


class Unusable(Exception):
    """The file cannot be read or written."""


class Search(NamedTuple):
    model: str | None = None  # with its layers
    text: str = ""  # words, each a part of the id, the source or what `About` holds
    since: float = 0
    until: float = float("inf")
    before: int = 2**62  # a number


class Lesson(NamedTuple):
    model: str
    parent: str | None
    id: str
    source: str | None
    about: About


class History:
    """One thread at a time may use it. Without a directory it is kept in memory."""

    def __init__(self, directory: Path | None) -> None:
        with _usable():
            path = directory / FILE if directory else ":memory:"
            self._db = connect(path, FORMAT, timeout=_BUSY_SECONDS)
        try:
            self._prepare()
        except Unusable:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def last_number(self) -> int:
        with _usable():
            return int(self._db.execute("SELECT max(number) FROM verdicts").fetchone()[0] or 0)

    def add(self, scored: Sequence[PastVerdict], labelled: Sequence[PastVerdict]) -> None:
        """A message that comes again with its label keeps the verdict that it was given."""
        is_new = """NOT EXISTS (SELECT 1 FROM verdicts
            WHERE verdicts.id = json_extract(value, '$[4]')
            AND model = json_extract(value, '$[2]'))"""
        with _usable(), self._db:
            schema.insert_verdicts(self._db, scored)
            schema.insert_verdicts(self._db, labelled, only=is_new)

    def add_words(self, words: Sequence[tuple[int, list[Word]]]) -> None:
        """By the verdict's number."""
        with _usable(), self._db:
            self._db.execute(
                """UPDATE verdicts SET words = json_extract(value, '$[1]') FROM json_each(?)
                WHERE number = json_extract(value, '$[0]')""",
                [packed(words)],
            )

    def add_lessons(self, lessons: Sequence[Lesson], late: Sequence[Key]) -> None:
        """`late` got their labels by id, so what is known of them is with their verdicts."""
        into, columns = "INTO lessons (model, parent, id, source, about)", extracted(5)
        with _usable(), self._db:
            self._db.execute(
                f"INSERT OR REPLACE {into} SELECT {columns} FROM json_each(?)", [packed(lessons)]
            )
            self._db.execute(
                f"""INSERT OR IGNORE {into} SELECT model, parent, id, source, about FROM verdicts
                WHERE (model, id) IN ({_KEYS}) AND about != :nothing ORDER BY number DESC""",
                {"keys": packed(late), "nothing": NO_ABOUT},
            )

    def trim_queue(self, most: int, most_alike: int) -> None:
        """Only an id's last verdict waits for review. Those of one model and kind are alike."""
        with _usable(), self._db:
            self._db.execute(
                """UPDATE verdicts SET queue = NULL WHERE queue > '' AND EXISTS (
                    SELECT 1 FROM verdicts AS later WHERE later.id = verdicts.id
                    AND later.model = verdicts.model AND later.number > verdicts.number)"""
            )
            for among, kept in ("PARTITION BY model, queue", most_alike), ("", most):
                self._db.execute(
                    f"""UPDATE verdicts SET queue = NULL WHERE number IN (SELECT number FROM (
                        SELECT number, row_number() OVER ({among} ORDER BY number DESC) AS age
                        FROM verdicts WHERE queue > ''
                    ) WHERE age > ?)""",
                    [kept],
                )

    def trim(self, verdicts: int, lessons: int) -> None:
        """Keep so many of the latest, and beside them those that wait for review."""
        with _usable(), self._db:
            for table, kept, spent in (
                ("verdicts", verdicts, "queue IS NULL"),
                ("lessons", lessons, 1),
            ):
                last = f"(SELECT max(number) FROM {table})"
                self._db.execute(f"DELETE FROM {table} WHERE {spent} AND number <= {last} - {kept}")

    def search(self, search: Search, limit: int) -> list[PastVerdict]:
        """The newest first."""
        words = folded(search.text).split()[:_SEARCHED_WORDS]
        wanted = {f"word{at}": word for at, word in enumerate(words)}
        conditions = [_OF_MODEL, "number < :before AND time >= :since AND time < :until"]
        conditions += [f"instr(searched, :{name})" for name in wanted]
        return self._select(" AND ".join(conditions), search._asdict() | wanted, limit)

    def queue(self, model: str | None) -> list[PastVerdict]:
        return self._select(f"queue > '' AND {_OF_MODEL}", {"model": model})

    def queued(self) -> set[Key]:
        rows = self._rows("model, id", "SELECT * FROM verdicts WHERE queue > ''", {})
        return {(model, id) for model, id in rows}

    def verdicts_on(self, id: str) -> list[PastVerdict]:
        return self._select("id = :id", {"id": id}, _VERDICTS_ON_AN_ID)

    def latest(self, keys: Sequence[Key]) -> dict[Key, PastVerdict]:
        found = self._select(f"(model, id) IN ({_KEYS})", {"keys": packed(keys)})
        return {(verdict.model, verdict.id): verdict for verdict in reversed(found)}

    def about(self, keys: Sequence[Key]) -> dict[Key, About]:
        """A layer passes lessons on to its parent, under the same id."""
        values = {"ids": packed(id for _, id in keys), "nothing": NO_ABOUT}
        known = {}
        for table in "verdicts", "lessons":
            query = f"""SELECT * FROM {table} WHERE about != :nothing
                AND id IN (SELECT value FROM json_each(:ids)) ORDER BY number"""
            for model, parent, id, about in self._rows(
                "model, parent, id, json(about)", query, values
            ):
                known[model, id] = About(*about)
                known.setdefault((parent, id), known[model, id])
        return {key: known[key] for key in keys if key in known}

    def follow(self, changes: Changes) -> None:
        """Delete what was erased, and give classes their new names."""
        amendment = Amendment.of(changes)
        erased = f"""(model, id) IN ({_KEYS}) OR model IN (SELECT value FROM json_each(:models))
            OR source = :source AND (:all OR model IN (SELECT value FROM json_each(:chosen)))"""
        values = {
            "keys": packed(changes.erased),
            "models": packed(amendment.models),
            "source": amendment.source,
            "all": amendment.source_models is None,
            "chosen": packed(amendment.source_models or ()),
        }
        with _usable(), self._db:
            for table in schema.TABLES if changes.erases else ():
                self._db.execute(f"DELETE FROM {table.name} WHERE {erased}", values)
            for change in changes.classes:
                self._db.execute(_DROP_RETIRED, change._asdict())
                self._db.execute(_RENAME, change._asdict())

    def erase_content(self) -> None:
        """All that only `monitoring.keep_subjects` keeps."""
        blank = """UPDATE verdicts SET about = :nothing, words = NULL,
            searched = substr(searched, 1, instr(searched, char(10)))
            WHERE about != :nothing OR words IS NOT NULL"""
        with _usable(), self._db:
            changed = self._db.execute(blank, {"nothing": NO_ABOUT}).rowcount
            if changed + self._db.execute("DELETE FROM lessons").rowcount:
                self.write_afresh()

    def write_afresh(self) -> None:
        """In one transaction, so that no other connection sees the rows on their way."""
        with _usable(), self._db:
            if not self._db.in_transaction:
                self._db.execute("BEGIN IMMEDIATE")
            for table in schema.TABLES:
                deque(ErasableTable(self._db, table).write_afresh(), maxlen=0)

    def _prepare(self) -> None:
        with _usable():
            # It is whole after a kill. A power cut may damage it, and it is then begun again.
            self._db.execute("PRAGMA synchronous = OFF")
            if (version := format_of(self._db)) < FORMAT:
                schema.create(self._db, version)

    def _select(self, where: str, values: dict[str, Any], limit: int = -1) -> list[PastVerdict]:
        query = f"SELECT * FROM verdicts WHERE {where} ORDER BY number DESC LIMIT {limit}"
        verdicts = map(schema.verdict_of, self._rows(schema.AS_JSON, query, values))
        return sorted(verdicts, key=lambda verdict: -verdict.number)

    def _rows(self, columns: str, query: str, values: dict[str, Any]) -> list[list[Any]]:
        with _usable():
            in_one = f"SELECT json_group_array(json_array({columns})) FROM ({query})"
            rows: list[list[Any]] = from_json(self._db.execute(in_one, values).fetchone()[0])
        return rows


class StoredPast(Past):
    """For a command that adds nothing to the history. A file that cannot be read holds nothing."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def verdicts_on(self, id: str) -> list[PastVerdict]:
        with suppress(Unusable), self._opened() as history:
            return history.verdicts_on(id)
        return []

    def about(self, keys: Sequence[Key]) -> dict[Key, About]:
        with suppress(Unusable), self._opened() as history:
            return history.about(keys)
        return {}

    def _opened(self) -> "closing[History]":
        return closing(History(self._directory if (self._directory / FILE).exists() else None))


def discard(directory: Path) -> None:
    for name in FILE, f"{FILE}-journal":
        (directory / name).unlink(missing_ok=True)


@contextmanager
def _usable() -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, NewerFormat) as error:
        raise Unusable(str(error)) from error
