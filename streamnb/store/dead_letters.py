"""The dead letters in journal.db: the latest inputs that were refused."""

import json
import re
import sqlite3
from base64 import b64decode
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from streamnb.config.worker import Limits
from streamnb.decoding import JSON_STRING
from streamnb.events import NO_EVENT, DeadLetter
from streamnb.store.erasable import ErasableTable, Shape

LETTERS = Shape(
    "dead_letters", "number, letter", "number INTEGER PRIMARY KEY, letter BLOB", "letter"
)


class DeadLetters:
    def __init__(self, db: sqlite3.Connection, on_kept: Callable[[], None]) -> None:
        self.table, self._on_kept = ErasableTable(db, LETTERS), on_kept
        self._bytes: int | None = None  # of all of them, once that has been asked

    def __len__(self) -> int:
        return sum(count for (count,) in self.table.rows("SELECT count(*) FROM {table}"))

    def all(self) -> Iterator[tuple[int, bytes]]:
        """With their numbers, oldest first."""
        return self.table.rows("SELECT number, letter FROM {table} ORDER BY number")

    def keep(self, letters: Sequence[DeadLetter], limits: Limits) -> None:
        if not letters:
            return
        if self._bytes is None:
            sizes = self.table.rows("SELECT total(length(letter)) FROM {table}")
            self._bytes = int(sum(size for (size,) in sizes))
        newest = max(
            number or 0 for (number,) in self.table.rows("SELECT max(number) FROM {table}")
        )
        texts = [_fitting(letter, limits.dead_letter_bytes) for letter in letters]
        self.table.insert(enumerate(texts, newest + 1))
        self._bytes += sum(map(len, texts))
        first_kept, last_dropped = newest + len(texts) + 1 - limits.dead_letters, 0
        for number, size in self.table.rows(
            "SELECT number, length(letter) FROM {table} ORDER BY 1"
        ):
            if number >= first_kept and self._bytes <= limits.dead_letter_bytes:
                break
            last_dropped, self._bytes = number, self._bytes - size
        self.table.change("DELETE FROM {table} WHERE number <= ?", last_dropped)
        self._on_kept()

    def clear(self, last: int) -> int:
        self._bytes = None
        return self.table.change("DELETE FROM {table} WHERE number <= ?", last)

    def erase(self, source: str, models: Collection[str] | None) -> None:
        for number in [number for number, letter in self.all() if _is_of(letter, source, models)]:
            self.table.change("DELETE FROM {table} WHERE number = ?", number)
        self._bytes = None


def _fitting(letter: DeadLetter, limit: int) -> bytes:
    """JSON can make the input six times as long."""
    if len(whole := letter.json()) <= limit:
        return whole
    reason = f"{letter.reason}; the input is cut (limits.dead_letter_bytes)"
    return replace(letter, reason=reason, input=letter.input[: limit // 12]).json()


def _is_of(letter: bytes, source: str, models: Collection[str] | None) -> bool:
    stored = json.loads(letter)
    input = stored["input"].encode() if "input" in stored else b64decode(stored["input_base64"])
    if source not in _values_of(input, "source", NO_EVENT.source):
        return False
    return models is None or not _values_of(input, "model", NO_EVENT.model).isdisjoint(models)


def _values_of(input: bytes, key: str, default: str) -> set[str]:
    """An input that is not whole JSON may be cut short or in another encoding: we look for the key.

    Its bytes are then read both as Unicode and one to a character, since either may spell the name.
    """
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(input), dict):
            return {str(event.get(key, default))}
    texts = {input.decode(json.detect_encoding(input), "replace"), input.decode("latin-1")}
    values = {value for text in texts for value in _outer_values(text.encode(), key.encode())}
    return values or ({default} if key == "model" else set())


def _outer_values(text: bytes, key: bytes) -> Iterator[str]:
    """The strings that a key has in broken JSON, but not within an inner object such as `meta`."""
    depth = at = 0
    for found in re.finditer(rb'"%b"\s*:\s*("(?:[^"\\]|\\.){0,2000}")' % key, text):
        signs, at = JSON_STRING.sub(b"", text[at : found.start()]), found.end()
        depth += signs.count(b"{") - signs.count(b"}")
        if depth <= 1:
            with suppress(ValueError):
                yield json.loads(found[1])
