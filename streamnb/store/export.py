"""Exports: one model with its ledger, as a zip file of its blobs and a manifest. No pickle.

streamnb-export.json    the format, and the model's name
model/NAME/PIECE        its facts, statistics, segments and waiting labels
parent/statistics/...   for a layer, so that the library can predict as the worker does
"""

import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import msgpack

from streamnb import packing
from streamnb.core import fold, named_model
from streamnb.core.cache import ENTRIES, FEATURES
from streamnb.core.entries import Entry
from streamnb.core.jobs.importing import WAITING, decode_waiting
from streamnb.core.learner import LearnerFacts
from streamnb.core.ledger import IDS
from streamnb.core.named_model import FACTS, ModelFacts
from streamnb.core.segment import decode_features, decode_segment
from streamnb.core.snapshots import load_model, stored_parent
from streamnb.errors import Damaged, Rejected, StreamnbError, nearest
from streamnb.log.verdict import decode_verdict
from streamnb.models.protocol import Model
from streamnb.store.database import FOLD_FILE, explained
from streamnb.store.files import new_archive
from streamnb.store.fold_store import SqliteFoldStore

FORMAT = 2
MAX_BYTES, MAX_STATISTICS_BYTES, MAX_BLOB_BYTES = 64 * 2**30, 4 * 2**30, 64 * 2**20  # unpacked
_MANIFEST = "streamnb-export.json"
_MODEL, _PARENT = 0, 1  # the owners of its blobs
_OF_LEDGER = (ENTRIES, FEATURES, IDS)
_FOLDERS = ("model", "parent")


def export(directory: Path, name: str, target: Path) -> int:
    """From the state's last snapshot. Needs no lock. Returns the number of lessons."""
    with (
        new_archive(target, _MANIFEST, "an export") as archive,
        explained(directory),
        closing(SqliteFoldStore(directory / FOLD_FILE)) as store,
    ):
        store.db.execute("BEGIN")
        state = (
            fold.decode_facts(store.get(*fold.FOLD)) if store.has(*fold.FOLD) else fold.FoldFacts()
        )
        if (number := state.models.get(name)) is None:
            hint = f"; did you mean {nearest(name, state.models)!r}?" if state.models else ""
            raise Rejected("not_found", f"there is no model {name!r}{hint}")
        facts = _finished(named_model.decode_facts(store.get(number, FACTS, 0)))
        waiting = {id: votes for model, id, votes in state.waiting if model == name}
        archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "model": name}))
        archive.writestr(_member(_MODEL, FACTS, 0), msgpack.encode(facts))
        archive.writestr(_member(_MODEL, WAITING, 0), msgpack.encode(waiting))
        for blob in [*_statistics_of(facts), *_OF_LEDGER]:
            for piece, data in store.pieces(number, blob):
                archive.writestr(_member(_MODEL, blob, piece), data)
        parent = stored_parent(store, number, facts.learner.statistics)
        if parent != name and (number := state.models.get(parent or "")) is not None:
            blob = named_model.decode_facts(store.get(number, FACTS, 0)).learner.statistics
            for piece, data in store.pieces(number, blob):
                archive.writestr(_member(_PARENT, "statistics", piece), data)
    return sum(facts.sources.values()) + facts.learner.frozen


class Export:
    """An export that is being read. It is nobody's word until `check` has passed."""

    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._archive, self._sizes = (
            archive,
            {member.filename: member.file_size for member in archive.infolist()},
        )
        statistics = sum(
            n for name, n in self._sizes.items() if "/statistics" in name or "/base" in name
        )
        for size, limit in (
            (sum(self._sizes.values()), MAX_BYTES),
            (statistics, MAX_STATISTICS_BYTES),
            (max(self._sizes.values(), default=0), MAX_BLOB_BYTES),
        ):
            if size > limit:
                raise StreamnbError(
                    f"{path} is too large: it unpacks {size:,} bytes where {limit:,} may be"
                )
        if "streamnb-backup.json" in self._sizes:
            raise StreamnbError(f"{path} is a backup: `streamnb restore` it, and export from there")
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] > FORMAT:
            raise StreamnbError(
                f"{path} has the newer format version {manifest['format']}. Upgrade streamnb."
            )
        self.name = str(manifest["model"])
        self.facts = named_model.decode_facts(self.get(_MODEL, FACTS, 0))

    def get(self, owner: int, name: str, piece: int) -> bytes:
        return self._archive.read(_member(owner, name, piece))

    def model(self) -> Model:
        return load_model(self, _MODEL, self.facts.learner.statistics)

    def parent(self) -> Model | None:
        has = _member(_PARENT, "statistics", 0) in self._sizes
        return load_model(self, _PARENT, "statistics") if has else None

    def blobs(self) -> list[tuple[str, int, int]]:
        """Those that an import stores: name, piece and size."""
        wanted = {FACTS, WAITING, *_OF_LEDGER, *_statistics_of(self.facts)}
        members = ((member.split("/"), size) for member, size in self._sizes.items())
        return [
            (parts[1], int(parts[2]), size)
            for parts, size in members
            if parts[0] == _FOLDERS[_MODEL] and parts[1] in wanted
        ]

    def read(self, name: str, piece: int) -> bytes:
        return self.get(_MODEL, name, piece)

    def check(self) -> None:
        """All that the fold relies on, since a record on the log cannot be taken off it."""
        facts, learners = self.facts, _learners(self.facts)
        _require(
            facts == _finished(named_model.decode_facts(self.read(FACTS, 0))),
            "a build is under way",
        )
        _require(
            len({learner.number for learner in learners if 0 <= learner.number < facts.learners})
            == len(learners),
            "its learners",
        )
        _require(
            all(0 <= facts.oldest <= learner.oldest <= facts.ledger.head for learner in learners),
            "its oldest places",
        )
        decode_waiting(self.read(WAITING, 0))
        counts: dict[int, Counter[str]] = {learner.number: Counter() for learner in learners}
        index = facts.ledger.open_index(self, _MODEL)
        for start, stop in pairwise([*facts.ledger.starts, facts.ledger.head]):
            segment = facts.ledger.caught_up(decode_segment(self.read(ENTRIES, start)))
            features, places = decode_features(self.read(FEATURES, start)), segment.places
            columns = [features, *segment.columns(), *segment.contributions.values()]
            _require(set(map(len, columns)) == {len(places)}, "a segment's columns")
            _require(all(a < b for a, b in pairwise([start - 1, *places, stop])), "its places")
            _require(index.has_stored(segment.ids, places), "its ids")
            for row, packed in enumerate(features):
                packing.check(packed)
                _require((entry := segment.entry(row)).label == segment.labels[row], "a label")
                self._check_entry(entry, learners, counts)
        for learner in learners:
            base = load_model(self, _MODEL, learner.base).class_lessons() if learner.frozen else {}
            lessons = load_model(self, _MODEL, learner.statistics).class_lessons()
            _require(
                counts[learner.number] + Counter(base) <= Counter(lessons),
                "its lessons are not its model's",
            )

    def _check_entry(
        self, entry: Entry, learners: list[LearnerFacts], counts: dict[int, Counter[str]]
    ) -> None:
        names = self.facts.ledger.classes[entry.classes]
        _require(len(entry.probabilities) % 8 == 0 and entry.lacking < len(names), "a score")
        if entry.verdict:
            decode_verdict(entry.verdict)
        for learner in learners:
            if entry.label is not None and entry.place >= learner.oldest:
                _require(len(entry.contributions[learner.number]) == 16, "a contribution")
                counts[learner.number][entry.label] += 1


@contextmanager
def open_export(path: Path) -> Iterator[Export]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield Export(archive, path)
    except Rejected:
        raise
    except _NOT_WHOLE as error:
        raise StreamnbError(f"{path} is not a whole streamnb export: {error}") from None


def read_model(path: Path) -> tuple[Model, Model | None]:
    """The model, and the parent of a layer."""
    with open_export(Path(path)) as exported:
        return exported.model(), exported.parent()


_NOT_WHOLE: tuple[type[Exception], ...] = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),
    *(Damaged, LookupError, ValueError, TypeError, MemoryError),
)


def _member(owner: int, name: str, piece: int) -> str:
    return f"{_FOLDERS[owner]}/{name}/{piece}"


def _finished(facts: ModelFacts) -> ModelFacts:
    """Without what is still being built, and without the other models' disagreements."""
    if facts.challenger and facts.challenger.build:
        facts.challenger = None
    for learner in _learners(facts):
        learner.build = learner.replacement = None
    facts.disagreements = []
    return facts


def _learners(facts: ModelFacts) -> list[LearnerFacts]:
    return [facts.learner, *filter(None, [facts.challenger])]


def _statistics_of(facts: ModelFacts) -> list[str]:
    return [name for learner in _learners(facts) for name in (learner.statistics, learner.base)]


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"it does not hold together ({what})")
