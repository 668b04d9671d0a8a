"""The numbers in core/ decide what a log means, and replicas of different releases must agree.

To change one, give records a new format, and keep the old value for the old formats.
"""

import ast
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest

from streamnb import core
from streamnb.config.kinds import KINDS
from streamnb.config.worker import FoldLimits
from streamnb.core.jobs.rebuilding import personal_models
from streamnb.log import codec
from streamnb.log.verdict import Policy
from tests.core.test_stored_logs import first_difference

PINNED = {
    "apply._ALL_AT_ONCE": 10000,
    "audits.AUDITS": 500,
    "audits._MOST_ROWS": 2700,
    "audits._NO_LABEL": 0,
    "audits._REFIT_AFTER": 20,
    "audits._TELLING": 0.9,
    "audits._UNSURE": 2000,
    "comparison._LEAST_PROBABILITY": 1e-15,
    "content._SAME_MESSAGE": 0.6666666666666666,
    "echoes._LEAST_EXPECTED": 20,
    "echoes._MOST_ERRORS": 160,
    "echoes._MOST_LABELS": 3000,
    "echoes._RATIO": 0.05,
    "echoes._SOURCES": 1000,
    "echoes._SUREST": 0.99,
    "error_curve._AGEING": 0.4,
    "error_curve._BLOCK": 50,
    "error_curve._CHANGE": 4.5,
    "error_curve._FIRST_HALF_LIFE": 100,
    "error_curve._FOUND_ERRORS": 30,
    "error_curve._HALF_LIFE": 600,
    "error_curve._LEAST_BLOCKS": 6,
    "error_curve._LEAST_LABELS": 60,
    "error_curve._LUCK": 0.5,
    "error_curve._MARGIN": 0.6,
    "error_curve._PROOF": 1.2,
    "error_curve._SPARE_ERRORS": 0.5,
    "expiry._MOST_SLACK": 20000,
    "expiry._SLACK_SHARE": 10,
    "fold.FOLD": (-1, "fold", 0),
    "jobs.importing._SEGMENT_WORK": 5,
    "jobs.rebuilding._NEW_LEARNER_WORK": 20,
    "jobs.rebuilding._PURGE_WORK": 10,
    "jobs.revising._REVOTE_WORK": 3,
    "layers.SURE": 0.95,
    "layers._AGREES": 0.9,
    "layers._ALIKE": 1.5,
    "layers._EACH": 3,
    "layers._LAYERS": 64,
    "layers._OF_OWN_TURN": 0.3,
    "layers._OTHERS": 2,
    "layers._TINY": 1e-15,
    "layers._TURN": 0.5,
    "learner.READS_PER_WORK": 16,
    "learner._BYTES_PER_WORK": 4096,
    "learner._CLASSES_PER_WORK": 64,
    "ledger._INDEX_PIECE_BYTES": 1048576,
    "limits._FEW_NUMBERS": 100,
    "limits._MOST_NUMBERS_BEFORE_FORMAT_3": 2000000,
    "mixing.CREDIT": 16,
    "mixing._GROWTH": 1.25,
    "mixing._HASH_FACTORS": (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB),
    "mixing._HASH_SHIFT": 29,
    "mixing._LEAST_GROWTH": 8,
    "mixing._LEAST_RUN": 5,
    "mixing._SORTED": 0.1,
    "segment._COLUMNS": (
        "places",
        "ids",
        "digests",
        "labels",
        "sources",
        "times",
        "versions",
        "supports",
        "lacking",
        "classes",
        "probabilities",
    ),
    "setbacks._BY_CHANCE": 0.7,
    "setbacks._FEW_LABELS": 10,
    "setbacks._HALF_LIFE": 5,
    "setbacks._LONGEST_STEP": 1.5,
    "setbacks._NEWS": 4,
    "setbacks._PRIOR_WEIGHT": 0.1,
    "setbacks._STEPS": 6,
    "snapshots._PIECE_BYTES": 1048576,
    "snapshots._SMALL_BYTES": 262144,
    "teaching._MIX_AT_ONCE": 5000,
    "teaching._MIX_EACH_TIME": 512,
    "teaching._MIX_EVERY": 16,
    "votes._MOST_VOTES": 32,
}
FREE = {  # no result depends on them
    "cache": {"_CACHE_BYTES"},
    "comparison": {"_CHANCE"},
    "id_index": {"_HASHED_AT_ONCE"},
    "ledger": {"_ENTRY_BYTES", "_SEGMENT_BYTES", "_SEGMENT_ENTRIES"},
    "mixing": {"_MANY"},
}


def constants():
    found = {}
    for info in pkgutil.walk_packages(core.__path__, "streamnb.core."):
        module, short = import_module(info.name), info.name.removeprefix("streamnb.core.")
        statements = ast.parse(Path(module.__file__).read_text()).body
        targets = [t for node in statements if isinstance(node, ast.Assign) for t in node.targets]
        names = [n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)]
        for name in sorted(set(names) - FREE.get(short, set())):
            if isinstance(value := getattr(module, name), int | float | tuple):
                found[f"{short}.{name}"] = value
    return found


def test_no_constant_of_the_fold_has_changed_and_no_new_one_is_unpinned():
    assert constants() == PINNED


def test_the_prefixes_by_which_an_erasure_finds_a_users_models_have_not_changed():
    assert personal_models("ann") == ["user:ann", "folders:ann", "sent:user:ann"]


def test_the_kinds_that_can_have_layers_have_not_changed():
    assert "parent" in KINDS["adaptive"].settings
    assert "parent" not in KINDS["classic"].settings


def test_the_defaults_that_records_leave_out_have_not_changed():
    assert Policy() == Policy(5, 0.8, {}, {}, None, 0.0)
    assert FoldLimits().model_dump() == {
        "models": 10_000,
        "classes": 1000,
        "fields": 2000,
        "numbers": 1_000_000,
        "all_numbers": 4_000_000,
        "waiting_labels": 100_000,
        "ledger_lessons": 1_000_000,
    }


def test_a_record_of_limits_leaves_out_those_at_their_default(start):
    [(_, packed)] = start(limits={"classes": 7}).state.journal.records()
    assert codec.unpack(packed, 0).limits == {"classes": 7}


@pytest.mark.parametrize(
    ("name", "value"),
    [("mixing._HASH_SHIFT", 30), ("layers._AGREES", 0.8), ("jobs.revising._REVOTE_WORK", 4)],
)
def test_the_stored_log_tells_when_a_rule_has_changed(start, monkeypatch, name, value):
    monkeypatch.setattr(f"streamnb.core.{name}", value)
    assert first_difference(start(), format=2)
