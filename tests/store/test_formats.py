"""What any release has stored opens whole, and means what it meant."""

import json
import zipfile
from contextlib import closing
from itertools import product

import pytest

from streamnb.features.extract import extract
from streamnb.packing import fields_of, header_of, pack_header
from streamnb.readings import IDENTITY, identity_in
from streamnb.store.backup import restore
from streamnb.store.database import FORMAT
from streamnb.store.state import open_state
from tests.harness import Harness
from tests.store.fixture import FIXTURES, MODELS, SETTINGS, observe, to_both
from tests.support import streamnb


def from_state(fixture, state):
    with zipfile.ZipFile(fixture / "state.zip") as archive:
        archive.extractall(state)


def from_backup(fixture, state):
    restore(fixture / "backup.zip", state)


def from_log(fixture, state):
    with zipfile.ZipFile(fixture / "log.zip") as archive, open_state(state) as empty:
        empty.journal.append([archive.read(name) for name in archive.namelist()])
        empty.journal.commit()


def from_exports(fixture, state):
    for model in MODELS:
        streamnb("import", fixture / f"{model}.snb", state=state)


def opened(source, version, state):
    source(FIXTURES / str(version), state)
    worker = Harness(state, **SETTINGS)
    worker.offset = 1000  # past what the fixture has read of the stream
    return closing(worker)


def read_without_identity(events, styles):
    """As the releases up to format 2 read a message, so that it teaches what it taught there."""
    read = []
    for features in extract(events, styles):
        header = header_of(features)
        *fields, last = fields_of(header)
        assert last == IDENTITY
        body = features[len(header) : -len(identity_in(features).packed())]
        read.append(pack_header(fields) + body)
    return read


VERSIONS = range(1, FORMAT + 1)


@pytest.mark.parametrize(
    ("source", "version"),
    [
        *product([from_state, from_backup, from_log], VERSIONS),
        *product([from_exports], VERSIONS[1:]),
    ],
)
def test_models_ledgers_and_waiting_labels_are_as_they_were(source, version, tmp_path, monkeypatch):
    if version < 3:
        monkeypatch.setattr("streamnb.runtime.content.extract", read_without_identity)
    expected = json.loads((FIXTURES / str(version) / "expected.json").read_text())
    expected["probes"] = [
        [pytest.approx(p, rel=1e-6, abs=0), known] for p, known in expected["probes"]
    ]
    with opened(source, version, tmp_path) as worker:
        assert observe(worker, version) == expected
        assert worker.model()["frozen_lessons"] > 0


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("source", [from_state, from_backup])
def test_pending_events_and_dead_letters_are_kept(source, version, tmp_path):
    with opened(source, version, tmp_path) as worker:
        receipts = worker.send(*to_both({"id": "late", "label": "ham"}))
        assert [receipt.outcome for receipt in receipts] == ["learned", "learned"]
        assert worker.inspect()["dead_letters"] == 1
