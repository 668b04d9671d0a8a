"""What the stored fixtures hold. `python -m tests.store.fixture` adds one of today's format."""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

from streamnb.log.records import Undo
from streamnb.store.backup import backup
from streamnb.store.database import FORMAT
from streamnb.store.export import export
from tests.harness import Harness

FIXTURES = Path(__file__).with_name("fixtures")
SETTINGS = {
    "models": {"classic": {"kind": "classic"}},
    "limits": {"ledger_lessons": 12},  # so that some lessons are frozen
}
MODELS = ("default", "classic")
_SPAM = '<b>Free</b> money, 무료 {n}000 <a href="http://deals.example/{n}">Now!</a>'
_HAM = "Minutes of meeting {n}: the café is closed."


def content(n):
    """Every third is spam."""
    kind, body = ("plain", _HAM) if n % 3 else ("html", _SPAM)
    head = f"From: s{n % 6}@example.org\nSubject: Number {n}\nContent-Type: text/{kind}"
    features = {"links": n % 3 + n / 7, "plan": "ab"[n % 2], "known": n % 3 > 0}
    return {"mail": f"{head}\n\n{body.format(n=n)}", "features": features}


def lesson(n):
    return {"id": n, "label": "ham" if n % 3 else "spam", "source": "users"} | content(n)


def to_both(*events):
    return [event | {"model": model} for model in MODELS for event in events]


def observe(worker, format=FORMAT):
    """What a user can see of the stored models, also after taking a source back."""

    def probe():
        answers = worker.send(*to_both({"id": "probe"} | content(100), {"id": 18} | content(18)))
        return [[a["probabilities"]["spam"], a.get("known_label", "")] for a in answers]

    seen = {"classes": worker.model()["classes"], "digest": worker.model("classic")["digest"]}
    seen["probes"] = probe()
    worker.send(*to_both({"id": "early"} | content(30)))
    worker.command_of_format(max(format, 2), Undo(None, "intruder"))
    seen["probes"] += probe()
    worker.command("rebuild")
    return seen | {"probes": seen["probes"] + probe(), "later": worker.model()["classes"]}


def make(folder, state):
    worker, records = Harness(state, **SETTINGS), []
    worker.send(*to_both(*map(lesson, range(16)), {"id": "late"} | content(40)), b"not JSON")
    records += worker.state.journal.read(0, wait=False)
    worker.restart(snapshot=True)
    worker.send(*to_both(*map(lesson, range(16, 20)), {"id": 16, "forget": True}))
    worker.send(*to_both({"id": 18, "label": "ham", "source": "intruder"}))
    worker.send(*to_both({"id": "early", "label": "spam"}))
    records += worker.state.journal.read(len(records), wait=False)
    worker.restart()  # as after a crash: the last lessons are on the log alone
    folder.mkdir(parents=True)
    backup(state, folder / "backup.zip")
    worker.close()
    with zipfile.ZipFile(folder / "state.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(state.glob("*.db")):
            archive.write(file, file.name)
    with zipfile.ZipFile(folder / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for position, record in enumerate(records):
            archive.writestr(str(position), record)
    worker.restart()
    worker.worker.replica.snapshot()
    for model in MODELS:
        export(state, model, folder / f"{model}.snb")
    (folder / "expected.json").write_text(json.dumps(observe(worker), indent=1) + "\n")
    worker.close()


if __name__ == "__main__":
    if (folder := FIXTURES / str(FORMAT)).exists():
        sys.exit(f"{folder} exists, and a fixture is never rewritten")
    with tempfile.TemporaryDirectory() as state:
        make(folder, Path(state))
