"""From format 1, whose ledger had a row for each entry. Its files are copied to new ones."""

import io
import logging
import sqlite3
import struct
import zlib
from contextlib import closing
from itertools import accumulate, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray
from pydantic_core import from_json

from streamnb import packing
from streamnb.core.cache import Cache
from streamnb.core.entries import Entry
from streamnb.core.fold import FOLD, FoldFacts
from streamnb.core.learner import LearnerFacts
from streamnb.core.ledger import Ledger, LedgerFacts
from streamnb.core.named_model import FACTS, ModelFacts
from streamnb.core.segment import Segment
from streamnb.core.snapshots import save_dump
from streamnb.core.votes import Vote
from streamnb.errors import Damaged
from streamnb.log.records import NO_DIGEST
from streamnb.models.protocol import ENOUGH
from streamnb.runtime.pending import Pending
from streamnb.store.fold_store import SqliteFoldStore
from streamnb.store.journal import Journal

logger = logging.getLogger(__name__)

_PLACE_BITS = 40  # a ledger key was the model's number and then the place
# An entry was its version, its support, and the lengths of the next three parts; then the
# probabilities as float64, the contribution, the features, and the votes as JSON.
_HEAD = struct.Struct("<2q3I")


def _unjournalled(db: sqlite3.Connection) -> None:
    """A file that is not whole is thrown away, so it needs no journal, nor the space for one."""
    db.execute("PRAGMA journal_mode = OFF")


def copy_journal(old: sqlite3.Connection, path: Path) -> None:
    with closing(Journal(path)) as journal:
        journal.prepare()
        _unjournalled(journal.db)
        for table in "facts", "log", "lanes", "dead_letters", "streams":
            rows = old.execute(f"SELECT * FROM {table}")
            values = ", ".join("?" * len(rows.description))
            journal.db.executemany(f"INSERT INTO {table} VALUES ({values})", rows)
        rows = old.execute(
            """SELECT lane, model, id, features, place, time, probabilities FROM pending
            ORDER BY lane, place"""
        )
        while page := rows.fetchmany(1000):
            for window, some in groupby(page, key=lambda row: row[0]):
                events = [
                    Pending(model, id, features, NO_DIGEST, "", window, place, time, _verdict(p))
                    for _, model, id, features, place, time, p in some
                ]
                journal.pending.put(window, events)
        journal.db.commit()


def _verdict(probabilities: bytes | None) -> bytes:
    return b'{"probabilities":%b}' % probabilities if probabilities else b""


def copy_fold(old: sqlite3.Connection, path: Path) -> None:
    with closing(SqliteFoldStore(path)) as store:
        store.prepare()
        _unjournalled(store.db)
        [mark] = old.execute("PRAGMA application_id").fetchone()
        store.db.execute(f"PRAGMA application_id = {mark}")
        if dump := _dump(old, "fold"):
            facts, cache = dump[0], Cache(store)
            for model in facts["models"]:
                _copy_model(old, store, cache, model)
            facts["models"] = {model["name"]: model["number"] for model in facts["models"]}
            facts["waiting"] = [(*key, _votes(votes)) for *key, votes in facts["waiting"]]
            store.put(*FOLD, msgpack.encode(FoldFacts(**facts)))
        store.db.commit()


def _copy_model(
    old: sqlite3.Connection, store: SqliteFoldStore, cache: Cache, model: dict[str, Any]
) -> None:
    number, learner = model["number"], LearnerFacts(0, model["floor"], model["frozen"])
    if not (statistics := _dump(old, f"model {number}")):
        raise Damaged(f"the snapshot of model {number} in fold.db is missing")
    save_dump(store, number, learner.statistics, statistics)
    if base := _dump(old, f"base {number}"):
        save_dump(store, number, learner.base, base)
    classes = statistics[0]["classes"]
    facts = ModelFacts(
        learner, LedgerFacts(classes=[classes]), version=model["version"], oldest=model["floor"]
    )
    ledger, lost = Ledger(cache, number, facts.ledger), 0
    rows = old.execute(
        f"""SELECT key & {2**_PLACE_BITS - 1}, id, entry FROM ledger
        WHERE key >= ? AND key < ? ORDER BY key""",
        (number << _PLACE_BITS, (number + 1) << _PLACE_BITS),
    )
    while page := list(islice(rows, 256)):
        whole = [found for place, id, data in page if (found := _entry(place, id, data, classes))]
        lost += len(page) - len(whole)
        if whole:
            ledger.append(
                _segment([entry for entry, _ in whole]), [features for _, features in whole]
            )
        for entry, _ in whole:
            for vote in entry.votes:
                in_force = vote is entry.votes[-1] and vote.label is not None
                counts = facts.sources if in_force else facts.overridden
                counts[vote.source] = counts.get(vote.source, 0) + 1
    if lost:
        logger.warning(
            "%d lesson(s) of model %r are damaged. They cannot be taken back, and stay in the "
            "model until it is rebuilt.",
            *(lost, model["name"]),
        )
    cache.flush()
    ledger.save_index()
    facts.ledger.head = model["head"]
    store.put(number, FACTS, 0, msgpack.encode(facts))


def _dump(old: sqlite3.Connection, name: str) -> tuple[Any, dict[str, NDArray[Any]]] | None:
    """Piece 0 was JSON: the facts, and the arrays' types and shapes. Their bytes followed."""
    query = "SELECT checksum, data FROM snapshots WHERE name = ? ORDER BY piece"
    rows = old.execute(query, (name,)).fetchall()
    if any(not isinstance(data, bytes) or zlib.crc32(data) != checksum for checksum, data in rows):
        raise Damaged(f"the snapshot of {name} in fold.db fails its checksum")
    if not rows:
        return None
    (facts, shapes), data = (
        from_json(rows[0][1]),
        io.BytesIO(b"".join(piece for _, piece in rows[1:])),
    )
    arrays = {key: np.empty(shape, dtype) for key, (dtype, shape) in shapes.items()}
    if any(data.readinto(a.reshape(-1).view(np.uint8).data) < a.nbytes for a in arrays.values()):
        raise Damaged(f"the snapshot of {name} in fold.db is cut short")
    return facts, arrays


def _entry(place: int, id: str, data: bytes, classes: list[str]) -> tuple[Entry, bytes] | None:
    """None if it makes no sense. It had no checksum."""
    try:
        version, support, count, *lengths = _HEAD.unpack_from(data)
        start, a, b, c = accumulate([_HEAD.size, 8 * count, *lengths])
        score = (version, support, ENOUGH, 0, data[start:a])
        entry = Entry(place, id, NO_DIGEST, _votes(from_json(data[c:])), {}, *score)
        packing.check(data[b:c])
    except (struct.error, ValueError, TypeError):
        return None
    if entry.label is not None:
        entry.contributions[0] = data[a:b]
    return (entry, data[b:c]) if entry.label is None or entry.label in classes else None


def _segment(entries: list[Entry]) -> Segment:
    segment = Segment()
    for entry in entries:
        source = entry.votes[0].source if entry.votes else ""
        head = (entry.place, entry.id, NO_DIGEST, entry.label, source, 0.0, entry.version)
        for column, value in zip(segment.columns(), (*head, 0, 0, 0, b""), strict=True):
            column.append(value)
    for row, entry in enumerate(entries):
        segment.set(row, entry)
    return segment


def _votes(votes: list[list[Any]]) -> list[Vote]:
    return [Vote(source, label, version, 0.0) for source, label, version in votes]
