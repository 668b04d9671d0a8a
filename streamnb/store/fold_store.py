"""fold.db: the ledgers and the snapshots. One transaction runs from one snapshot to the next.

Users' text is only in the blobs. The index of votes has hashes.
"""

import os
import resource
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

from zlib_ng.zlib_ng import crc32

from streamnb.core.ports import Data
from streamnb.errors import Damaged
from streamnb.store.database import FOLD_FILE, Database, Rest
from streamnb.store.erasable import ErasableTable, Shape

_BLOBS = Shape(
    "blobs",
    "owner, name, piece, checksum, data",
    """owner INTEGER, name TEXT, piece INTEGER, checksum BLOB, data BLOB,
    UNIQUE (owner, name, piece)""",
    bulk="data",
)
_KEY = "owner = ? AND name = ? AND piece = ?"
_ANY_SOURCE = 0
_SWEPT_BYTES, _SLICE_BLOBS = 4 * 2**20, 100  # in one slice


class SqliteFoldStore(Database):
    PAGE_BYTES, WAL_BYTES = 32768, 64 * 2**20  # blobs are large, and each page costs a system call
    SCHEMA = f"""
        {_BLOBS.schema()};
        CREATE TABLE votes (
            owner INTEGER, segment INTEGER, source INTEGER, latest REAL,
            PRIMARY KEY (owner, segment, source)) WITHOUT ROWID;
        CREATE INDEX votes_by_source ON votes (owner, source, latest);
        CREATE TABLE discarded (owner INTEGER, name TEXT)"""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.scrubbed, self.swept_bytes = False, 0
        self._swept = False  # nothing that was discarded is left
        self._around_put: Rest = nullcontext

    @cached_property
    def _blobs(self) -> ErasableTable:
        """When it is first needed, and so within a reader's transaction."""
        return ErasableTable(self.db, _BLOBS)

    # Blobs.

    def has(self, owner: int, name: str, piece: int) -> bool:
        return bool(self._blobs.all(f"SELECT 1 FROM {{table}} WHERE {_KEY}", owner, name, piece))

    def get(self, owner: int, name: str, piece: int) -> bytes:
        query = f"SELECT checksum, data FROM {{table}} WHERE {_KEY}"
        checksum, data = next(iter(self._blobs.all(query, owner, name, piece)), (None, None))
        return _checked(owner, name, piece, checksum, data)

    def put(self, owner: int, name: str, piece: int, data: Data) -> None:
        with self._around_put():
            self._await_checkpoint()
            if self.has(owner, name, piece):
                # At the same size, only the pages that differ are written.
                update = f"UPDATE {{table}} SET checksum = ?, data = ? WHERE {_KEY}"
                self._blobs.change(update, _checksum(data), data, owner, name, piece)
            else:
                self._blobs.insert([(owner, name, piece, _checksum(data), data)])

    def delete(self, owner: int, name: str, first: int, last: int) -> None:
        self._await_checkpoint()
        statement = "DELETE FROM {table} WHERE owner = ? AND name = ? AND piece BETWEEN ? AND ?"
        self._blobs.change(statement, owner, name, first, last)

    def discard(self, owner: int, name: str = "") -> None:
        self._write("INSERT INTO discarded VALUES (?, ?)", owner, name)
        self._swept = False

    def pieces(self, owner: int, name: str) -> Iterator[tuple[int, bytes]]:
        query = "SELECT piece FROM {table} WHERE owner = ? AND name = ?"
        for (piece,) in sorted(self._blobs.rows(query, owner, name)):
            yield piece, self.get(owner, name, piece)

    def sizes(self, owner: int) -> Iterator[Counter[str]]:
        after = "", 0
        while rows := self._lengths(owner, "(name, piece) > (?, ?)", *after):
            sizes: Counter[str] = Counter()
            for name, _, length in rows:
                sizes[name] += length
            after = rows[-1][:2]
            yield sizes

    def verify(self) -> None:
        for row in self._blobs.rows("SELECT owner, name, piece, checksum, data FROM {table}"):
            _checked(*row)

    # The index of sources and times.

    def index_votes(self, owner: int, segment: int, latest: Mapping[str, float]) -> None:
        self._write("DELETE FROM votes WHERE owner = ? AND segment = ?", owner, segment)
        rows = [(_hashed(source), time) for source, time in latest.items()]
        rows += [(_ANY_SOURCE, max(latest.values()))] if latest else []
        self.db.executemany(f"INSERT INTO votes VALUES ({owner}, {segment}, ?, ?)", rows)

    def segments_with(
        self, owner: int, source: str | None, after: float, among: range
    ) -> list[int]:
        query = """SELECT segment FROM votes
            WHERE owner = ? AND source = ? AND latest >= ? AND segment >= ? AND segment < ?"""
        hashed = _ANY_SOURCE if source is None else _hashed(source)
        rows = self.db.execute(query, (owner, hashed, after, among.start, among.stop))
        return [segment for (segment,) in rows]

    # Snapshots, and the disk.

    def snapshot(self, save: Callable[[], None], scrub: bool) -> None:
        self.synced(wait=True)
        self._around_put = self.rest
        try:
            save()
        finally:
            self._around_put = nullcontext
        with self.rest():
            self.db.commit()
        self.scrubbed, self.swept_bytes = False, 0
        self._syncing = self._thread.submit(self._sync, scrub)

    def sweep(self) -> bool:
        query = "SELECT rowid, owner, name FROM discarded LIMIT 1"
        if not self._swept and (row := self.db.execute(query).fetchone()):
            if not self._sweep(*row[1:]):
                self._write("DELETE FROM discarded WHERE rowid = ?", row[0])
            return True
        self._swept = True
        return False

    def write_afresh(self) -> Iterator[None]:
        self._await_checkpoint()
        for size in self._blobs.write_afresh():
            self.swept_bytes += 2 * size
            yield None
            self._await_checkpoint()

    def free_bytes(self) -> int:
        disk, (largest, _) = os.statvfs(self.path), resource.getrlimit(resource.RLIMIT_FSIZE)
        free = (disk.f_bavail if os.geteuid() else disk.f_bfree) * disk.f_frsize
        return free if largest < 0 else min(free, max(largest - self.path.stat().st_size, 0))

    def _sweep(self, owner: int, name: str) -> bool:
        """False if there was nothing left."""
        size = 0
        for blob, piece, length in self._lengths(owner, "? IN ('', name)", name):
            if size < _SWEPT_BYTES:
                self.delete(owner, blob, piece, piece)
                size += length + 1
        self.swept_bytes += size
        if not (size or name):
            self._write("DELETE FROM votes WHERE owner = ?", owner)
        return size > 0

    def _lengths(self, owner: int, condition: str, *values: object) -> list[tuple[str, int, int]]:
        """The name, piece and bytes of the first few blobs that meet it. Each costs a page."""
        query = f"""SELECT name, piece, length(data) FROM {{table}}
            WHERE owner = ? AND {condition} ORDER BY name, piece LIMIT {_SLICE_BLOBS}"""
        return sorted(self._blobs.rows(query, owner, *values))[:_SLICE_BLOBS]

    def _write(self, statement: str, *values: object) -> None:
        self._await_checkpoint()
        self.db.execute(statement, values)

    def _await_checkpoint(self) -> None:
        """The WAL file starts afresh only if a transaction begins after the checkpoint."""
        if self._syncing and not self.db.in_transaction:
            self._syncing.result()

    def _sync(self, scrub: bool) -> bool:
        """Whether the WAL file is in the database and on the disk. If not, the log has it all."""
        busy, pages, copied = self._checkpoint("TRUNCATE" if scrub else "PASSIVE")
        self.scrubbed = scrub and not busy
        return pages == copied >= 0


def _checksum(data: Data) -> bytes:
    return crc32(data).to_bytes(4)


def _checked(owner: int, name: str, piece: int, checksum: object, data: object) -> bytes:
    if not isinstance(data, bytes) or _checksum(data) != checksum:
        raise Damaged(
            f"{FOLD_FILE}: part {piece} of the {name} of model {owner} fails its checksum"
        )
    return data


def _hashed(source: str) -> int:
    return int.from_bytes(blake2b(source.encode(), digest_size=8).digest(), signed=True)
