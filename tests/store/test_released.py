"""What the released commits wrote opens whole, and goes on as it would have there."""

import json
import pickle
import random
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from streamnb.log.records import Rebuild, Undo
from streamnb.store.backup import restore
from tests.harness import Harness
from tests.released import FIRST, LATEST, PYTHON, released
from tests.support import environment, lines, streamnb

SETTINGS = {
    "models": {"classic": {"kind": "classic"}, "window": {"window": 40}},
    "limits": {"ledger_lessons": 150},
}
ROOMY = SETTINGS | {"limits": {"ledger_lessons": 5000}}  # today, other lessons would be frozen
# Their commands in one process, since each start takes seconds. It ends as a kill would.
IN_RELEASE = {
    FIRST: """
from streamnb.config import load_settings
from streamnb.worker.ports import Batch
from streamnb.worker.records import Command
command = lambda **arguments: worker.replica.command(Command(**arguments))
describe = lambda: worker.replica.describe()
""",
    LATEST: """
from streamnb.config.settings import load_settings
from streamnb.runtime.operations import Operation, carry_out
from streamnb.runtime.ports import Batch
command = lambda name, **arguments: carry_out(worker, Operation(name, arguments))
describe = lambda: command("inspect")
""",
}
DRIVER = """
import json, os, sys
from streamnb.store.backup import backup
from streamnb.cli.wiring import embedded_worker
settings, seen = load_settings(), []
with embedded_worker(settings) as (state, worker, tick):
    for step in json.load(sys.stdin):
        if "command" in step:
            seen.append(command(**step["command"]))
        elif "backup" in step:
            backup(settings.state, settings.state.with_name(step["backup"]))
        elif "snapshot" in step:
            worker.replica.snapshot()
        elif "backup each slice" in step:
            from streamnb.log import records
            kind, arguments = step["backup each slice"]
            worker.replica.submit(getattr(records, kind)(**arguments))
            while worker.fold.jobs:
                worker.replica.snapshot()
                backup(settings.state, settings.state.with_name(f"{kind}-{worker.fold.position}"))
                worker.replica.submit(records.Advance(500))
            seen.append(describe())
        else:
            payloads = [json.dumps(event).encode() for event in step["events"]]
            offsets = range(step["offset"], step["offset"] + len(payloads))
            answers = worker.process([Batch("stream", "test", offsets, payloads, replayable=True)])
            seen.append([a if type(a) is dict else getattr(a, "outcome", 0) for a in answers])
            tick()
    print(json.dumps([seen, describe()]), flush=True)
    os._exit(0)
"""


def events(seed, first, count):
    """Lessons, late and early labels, corrections, forgets and reused ids, for three models."""
    seeded, made = random.Random(seed), []
    for step in range(first, first + count):
        id = step // 4 + seeded.randrange(-25, 8)
        own = random.Random(id)
        label = "abc"[id % 3] if seeded.random() < 0.85 else seeded.choice("abc")
        words = " ".join(f"w{own.randrange(30) + 12 * (id % 3)}" for _ in range(8))
        content = {"text": words, "features": {"x": own.gauss(id % 3, 1)}}
        vote = {"label": label, "source": seeded.choice(["one", "two", "evil"])}
        kinds = [*[content | vote] * 5, content, content, vote, vote, {"forget": True}]
        kinds.append({"text": "other content"} | vote)
        event = {"id": id} | seeded.choice(kinds)
        made += [event | {"model": model} for model in ("default", "classic", "window")]
    return {"events": made, "offset": 3 * first + 1}


BEFORE = [
    events(1, 0, 700),
    {"snapshot": True},
    events(2, 700, 100),
    {"command": {"name": "undo", "source": "two", "since": 150}},
    events(3, 800, 100),
    {"backup": "backup.zip"},
]
AFTER = [
    events(4, 900, 150),
    {"command": {"name": "undo", "source": "evil"}},
    events(5, 1050, 150),
    {"command": {"name": "rebuild"}},
    events(6, 1200, 100),
]


def drive(commit, state, steps, settings):
    tables = {name: json.dumps(table) for name, table in settings.items()}
    script = ("-c", IN_RELEASE[commit] + DRIVER)
    done = released(
        *script, commit=commit, command=PYTHON, stdin=json.dumps(steps), state=state, **tables
    )
    return json.loads(done.stdout)


@pytest.fixture(scope="module", params=[FIRST, LATEST])
def commit(request):
    return request.param


@pytest.fixture(scope="module")
def old(commit, tmp_path_factory):
    """A state as a kill left it, a backup, and how the release goes on from there."""
    folder = tmp_path_factory.mktemp("released")
    _, before = drive(commit, folder / "state", BEFORE, SETTINGS)
    shutil.copytree(folder / "state", folder / "further")
    return folder, before, *drive(commit, folder / "further", AFTER, ROOMY)


def essentials(described):
    keys = ("version", "digest", "classes", "sources", "frozen_lessons", "pending_events")
    models = {name: {key: own[key] for key in keys} for name, own in described["models"].items()}
    return models, described["waiting_labels"], described["unmatched_labels"]


def go_on(worker):
    for step in AFTER:
        if "command" in step:
            source = step["command"].get("source")  # today an undo would also relearn
            yield worker.command_of_format(2, Undo(None, source) if source else Rebuild(None))
        else:
            worker.offset = step["offset"] - 1
            answers = worker.send(*step["events"])
            yield [a if isinstance(a, dict) else getattr(a, "outcome", 0) for a in answers]


@pytest.mark.parametrize("kind", ["state", "backup"])
def test_its_models_give_the_same_answers_through_lessons_corrections_and_undo(old, kind, tmp_path):
    folder, before, answers, after = old
    if kind == "state":
        shutil.copytree(folder / "state", tmp_path / "state")
    else:
        restore(folder / "backup.zip", tmp_path / "state")
    with closing(Harness(tmp_path / "state", **ROOMY)) as worker:
        assert before["waiting_labels"] and before["pending_events"]
        assert before["models"]["default"]["frozen_lessons"]
        assert essentials(worker.inspect()) == essentials(before)
        assert list(go_on(worker)) == answers
        worker.restart()
        assert essentials(worker.inspect()) == essentials(after)
        assert worker.model()["upgrade"] == 3


JOBS = {
    "Undo": {"model": None, "source": "evil", "erase": True},
    "Challenge": {"model": "default", "spec": {"hash_bits": 12, "version": 2}},
    "Rebuild": {"model": None},
}


def test_a_job_that_the_latest_release_left_at_any_slice_ends_as_it_would_have(tmp_path):
    steps = [events(1, 0, 1500), *({"backup each slice": job} for job in JOBS.items())]
    (_, *ends), _ = drive(LATEST, tmp_path / "state", steps, ROOMY)
    for kind, end in zip(JOBS, ends, strict=True):
        backups = sorted(tmp_path.glob(f"{kind}-*"))
        assert backups
        for file in backups:
            restore(file, state := tmp_path / f"from {file.name}")
            with closing(Harness(state, **ROOMY)) as worker:
                assert worker.inspect()["jobs"]
                worker.command("finish", with_jobs=True)
                assert essentials(worker.inspect()) == essentials(end)
                challengers = (worker.model()["challenger"], end["models"]["default"]["challenger"])
                assert len({challenger and challenger["digest"] for challenger in challengers}) == 1


def test_a_file_that_it_has_read_is_recognised_and_only_its_new_labels_count(commit, tmp_path):
    file, state = tmp_path / "events.jsonl", tmp_path / "state"
    events = [{"text": f"word {n}", "label": "ab"[n % 2]} for n in range(7)]
    file.write_text(lines(events[:3]))
    released("run", file, commit=commit, state=state)
    for count, read in (5, 3), (7, 5):
        file.write_text(lines(events[:count]))
        said = streamnb("run", file, state=state).stderr
        assert f"an earlier run has read {read} of these" in said and "learned 2," in said


def test_a_kill_at_any_step_of_the_migration_loses_nothing(old, tmp_path):
    script = """
import os, signal, sys
from pathlib import Path
from streamnb.store import from_format_2, migration, state
watched = migration._write_anew, from_format_2.upgrade_fold, from_format_2.upgrade_journal
def watch(frame, event, argument):
    if any(frame.f_code is function.__code__ for function in watched):
        global left
        if event == "line" and not (left := left - 1):
            os._exit(9)
        return watch
for left in range(1, 80):
    if not (child := os.fork()):
        sys.settrace(watch)
        with state.open_state(Path(sys.argv[1]) / str(left)):
            os._exit(0)
    if not os.waitpid(child, 0)[1]:
        break
print(left)
"""
    folder, before, _, _ = old
    for step in range(1, 80):
        shutil.copytree(folder / "state", tmp_path / str(step))
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], env=environment(), capture_output=True
    )
    assert 15 < int(done.stdout) < 79, done.stderr
    for step in range(1, int(done.stdout) + 1):
        with closing(Harness(tmp_path / str(step), **SETTINGS)) as worker:
            assert essentials(worker.inspect()) == essentials(before)
        assert not list((tmp_path / str(step)).glob("*.new*"))


def test_it_stops_with_a_message_on_a_migrated_state(old, commit, tmp_path):
    shutil.copytree(old[0] / "state", state := tmp_path / "state")
    Harness(state, **SETTINGS).close()
    said = released(
        "run", "--state", state, commit=commit, stdin=lines([{"text": "a"}]), expect=2
    ).stderr
    assert "newer format version 3" in said and "Upgrade streamnb" in said


def test_its_pickled_classifiers_go_on_as_they_would_have(tmp_path):
    script = """
import json, pickle, sys
from streamnb import Classifier
rows, seen = json.load(sys.stdin), {}
for kind in "adaptive", "classic":
    model = Classifier(kind=kind, text=["t"])
    for x, y in rows[:60]:
        model.learn_one(x, y)
    open(f"{sys.argv[1]}/{kind}", "wb").write(pickle.dumps(model))
    for x, y in rows[60:]:
        model.learn_one(x, y)
    model.unlearn_one(*rows[3])
    seen[kind] = [model.predict_proba_one(x) for x, _ in rows[:10]]
print(json.dumps(seen))
"""
    seeded = random.Random(7)
    rows = [
        (
            {
                "t": f"w{seeded.randrange(9) + n % 2} w{n % 7}",
                "x": seeded.gauss(n % 2, 1),
                "c": f"v{n % 5}",
            },
            "ab"[n % 2],
        )
        for n in range(90)
    ]
    seen = json.loads(
        released("-c", script, tmp_path, command=PYTHON, stdin=json.dumps(rows)).stdout
    )
    for kind, expected in seen.items():
        model = pickle.loads((tmp_path / kind).read_bytes())
        for x, y in rows[60:]:
            model.learn_one(x, y)
        model.unlearn_one(*rows[3])
        assert [model.predict_proba_one(x) for x, _ in rows[:10]] == expected
