"""A log with every kind of record, and what a replica is after each of them.

`python -m tests.core.stored_log` stores one of today's format, as `python -P` does with a release
on the path. It is written once, by the release of that format, and never again.
"""

import json
import random
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path
from unittest import mock

from streamnb.log.codec import FORMAT
from streamnb.log.records import Cancel
from streamnb.store.export import export, open_export
from tests.harness import Harness
from tests.streams import content, label, lesson, lessons, unlabelled

FIXTURES = Path(__file__).with_name("fixtures")
SETTINGS = {
    "model": {"confirm_after_events": 40},
    "models": {
        "user:*": {"parent": "default"},
        "classic": {"kind": "classic"},
        "window": {"window": 30},
        "silent": {"silence_means": "ham"} if FORMAT > 2 else {},
        "audited": {"precision": 0.9, "audit": 0.3} if FORMAT > 2 else {},
    },
    "limits": {"waiting_labels": 25, "classes": 5},
}
MODELS = ("default", "classic", "window")
USERS = [f"user:{name}" for name in "abcde"]
PROBES = [content("probe", "spam") | {"features": {"x": 1.5}}, {"features": {"c": "v1"}}]
SOURCES = ("one", "two", "evil")


def everyday(seeded, first, count, models=MODELS):
    """Prompt, late and early labels, corrections, forgets, retractions and reused ids."""
    events = []
    for step in range(first, first + count):
        id = str(step // 2 + seeded.randrange(-20, 6))
        true = ("ham", "spam", "news")[int(id) % 3]
        event = content(id, true) | {"features": {"x": random.Random(id).gauss(int(id) % 3, 1)}}
        given = true if seeded.random() < 0.85 else seeded.choice(["ham", "spam", "a", "b", "c"])
        source = {"source": seeded.choice(SOURCES)}
        vote = {"label": given} | source
        kinds = [*[event | vote] * 3, *[event] * 4, *[vote] * 4, {"text": "other"} | vote]
        kinds += [{"forget": True} | source, {"retract": True} | source]
        chosen = seeded.choice(kinds)
        events += [{"id": id, "model": model} | chosen for model in models]
    return events


def reports(seeded, first, count):
    """Users junk good mail and campaigns, of which the parent is more or less sure."""
    events = []
    for n in range(first, first + count):
        user, campaign = seeded.choice(USERS), " ".join(f"k{n // 12}x{word}" for word in range(6))
        good, bad = (content(n, name)["text"].split() for name in ("ham", "spam"))
        share = seeded.randrange(6)
        text = " ".join([campaign, *good[:share], *bad[share:5]])
        event = {"id": f"u{n}", "model": user, "source": user[5:], "text": text}
        events += [event, label(f"u{n}", seeded.choice(["spam"] * 5 + ["ham"]), user[5:], user)]
        events.append(content(n, "ham") | {"id": f"read{n}", "model": seeded.choice(USERS)})
    return events


def archive(count):
    """Sorted by class, and more than is mixed at once."""
    labels = ["ham"] * (count - 300) + ["spam"] * 300
    return [
        {"id": n, "model": "sorted", "label": name, "features": {"c": f"v{n % 7 + len(name)}"}}
        for n, name in enumerate(labels)
    ]


def write(worker, seed=0):
    """Returns the records."""
    seeded, steps = random.Random(seed), iter(range(0, 10**6, 40))

    def send(events, size=45):
        for start in range(0, len(events), size):
            worker.send(*events[start : start + size])

    def with_labels_between_slices(name, /, **arguments):
        for _ in worker.begin(name, **arguments):
            if worker.worker.fold.jobs:
                events = everyday(seeded, seeded.randrange(300), 2)
                worker.worker.process([worker.batch(*events)])

    send(lessons(60, 1000))
    for _ in range(8):
        send(everyday(seeded, next(steps), 40))
    send(reports(seeded, 0, 70))
    send(archive(5400), size=1800)
    worker.command("finish", with_jobs=False)
    with_labels_between_slices("undo", source="evil")
    with_labels_between_slices("challenge", model="default", settings={"hash_bits": 12})
    send(everyday(seeded, next(steps), 40))
    worker.command("promote", model="default")
    with_labels_between_slices("undo", source="two", erase=True)
    worker.command("drop_challenger", model="default")
    _import(worker, "classic", "copy")
    with_labels_between_slices("rebuild")
    if FORMAT > 2:
        send(everyday(seeded, 0, 400, models=["silent", "audited"]), size=200)
        with_labels_between_slices("rename", old="news", new="lists")
        with_labels_between_slices("rename", old="a", new="ham")
        with_labels_between_slices("retire", label="b")
    cancelled = worker.begin("rebuild", model="default")
    while not worker.worker.fold.models["default"].building():
        next(cancelled)
    worker.worker.replica.submit(Cancel(worker.worker.fold.jobs[0].id, "for the test"))
    worker.command("remove", names=["user:e", "sorted"])
    worker.settings = type(worker.settings)(
        state=worker.settings.state, **SETTINGS | {"limits": {"ledger_lessons": 120}}
    )
    worker.restart()
    send([*unlabelled(lessons(90, 2000)), *reports(seeded, 70, 20), lesson("last", "ham")])
    send(everyday(seeded, next(steps), 120))
    return [record for (record,) in worker.state.journal.db.execute("SELECT record FROM log")]


def _import(worker, model, name):
    worker.worker.replica.snapshot()
    export(worker.settings.state, model, file := worker.settings.state / "model.snb")
    with open_export(file) as exported:
        for number, (blob, piece, _) in enumerate(blobs := exported.blobs()):
            part = {"name": blob, "piece": piece, "data": exported.read(blob, piece), "left": 0}
            worker.command("upload", upload="u", number=number, **part)
    worker.command("import", model=name, upload="u", parts=len(blobs), replace=False)


def observe(worker):
    """Whole numbers and names as they are, and probabilities, which a platform may round."""
    fold, counts, scores = worker.worker.fold, {}, []
    for name, named in fold.models.items():
        learners = [
            (learner.model.class_lessons(), learner.remaining()) for learner in named.learners()
        ]
        ledger = (named.ledger.head, named.lessons, dict(+named.sources), named.overridden())
        counts[name] = (named.version, learners, ledger)
    probes = [probe | {"model": name} for name in fold.models for probe in PROBES]
    for answer in worker.worker.score([worker.batch(*probes)]).answers:
        scores += [answer["probabilities"][name] for name in sorted(answer["probabilities"])]
    exact = (counts, len(fold.jobs), sorted(fold.waiting), fold.unmatched)
    return json.loads(json.dumps(exact)), scores


def replay(worker, records, restart_every=0):
    """What a new replica is after each record."""
    for position, record in enumerate(records, 1):
        worker.state.journal.append([record])
        worker.worker.replica.catch_up(position)
        if restart_every and position % restart_every == 0:
            worker.worker.replica.snapshot()
            worker.reopen()
        yield observe(worker)


def store(file, seed=0):
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("streamnb.store.journal.Journal.release"),
        mock.patch("streamnb.runtime.upkeep._WORK", 60),
        closing(Harness(Path(folder, "writer"), **SETTINGS)) as writer,
        closing(Harness(Path(folder, "replica"))) as replica,
        zipfile.ZipFile(file, "x", zipfile.ZIP_LZMA) as stored,
    ):
        records = write(writer, seed)
        stored.writestr("lengths.json", json.dumps(list(map(len, records))))
        stored.writestr("records", b"".join(records))
        expected = [
            (exact, [float(f"{p:.9g}") for p in ps]) for exact, ps in replay(replica, records)
        ]
        stored.writestr("expected.json", json.dumps(expected))


def load(file):
    """The records, and what `replay` gave."""
    with zipfile.ZipFile(file) as stored, stored.open("records") as data:
        records = list(map(data.read, json.loads(stored.read("lengths.json"))))
        return records, json.loads(stored.read("expected.json"))


if __name__ == "__main__":
    if (file := FIXTURES / f"log-{FORMAT}.zip").exists():
        sys.exit(f"{file} exists, and a fixture is never rewritten")
    store(file)
