"""Whatever happens in whatever order, the model is that of the labels that survive."""

import random
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean, pvariance

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from streamnb.config.model import Learning
from streamnb.events import Event
from streamnb.features.extract import Style, extract
from streamnb.log.records import Advance, Challenge, Rebuild, Rename, Retire, Undo
from streamnb.models import registry
from tests.harness import Harness

MODELS = st.sampled_from(["default", "default", "layer"])
IDS = st.integers(0, 5)
LABELS = st.sampled_from("abc")
SOURCES = st.sampled_from(["one", "two", "three"])


def content(id):
    x = 1e12 if id == 0 else 1 + id / 7
    return {"text": f"w{id} w{id % 3} w{id % 3}", "features": {"x": x, "c": f"v{id % 2}"}}


class Reference:
    """What a model should hold: a list of votes for each id."""

    def __init__(self):
        self.seen = set()  # ids whose content the worker has
        self.votes = {}  # in the order in which the lessons came into force

    def in_force(self, id):
        return self.votes[id][-1][1] if id in self.seen and self.votes.get(id) else None

    def vote(self, id, source, label):
        votes = self.votes.get(id, [])
        if label and not self.in_force(id):
            self.votes.pop(id, None)
        if label or votes:
            self.votes[id] = [*votes, (source, label)]

    def see(self, id):
        if id not in self.seen and id in self.votes:
            self.votes[id] = self.votes.pop(id)
        self.seen.add(id)

    def revise(self, change):
        self.votes = {id: change(votes) for id, votes in self.votes.items()}

    def survivors(self):
        return [(id, self.in_force(id)) for id in self.votes if self.in_force(id)]


class Classic(RuleBasedStateMachine):
    """A command holds for the labels before it, whatever comes between the slices of its job.

    The model "layer" is a layer where the kind allows it. One alone never teaches its parent.
    """

    kind, layer = "classic", {}

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        tables = {"model": {"kind": self.kind}, "models": {"layer": self.layer}}
        self.worker = Harness(Path(self.folder.name), **tables)
        self.models = {"default": Reference(), "layer": Reference()}
        self.batches = []

    def teardown(self):
        try:
            self.finish_job()
            self.the_statistics_are_those_of_the_survivors()
            self.at_the_end()
        finally:
            self.worker.close()
            self.folder.cleanup()

    def at_the_end(self):
        pass

    @property
    def fold(self):
        return self.worker.worker.fold

    def process(self, batch):
        """Without a tick, which would carry a job on."""
        self.worker.worker.process([batch])
        self.worker.worker.complete()

    def send(self, **event):
        self.batches.append(self.worker.batch(event))
        self.process(self.batches[-1])

    def submit(self, record):
        self.worker.worker.replica.submit(record)
        self.worker.state.journal.commit()

    def finish_job(self):
        while self.fold.jobs:
            self.submit(Advance(500))

    @rule(model=MODELS, id=IDS, label=LABELS, source=SOURCES)
    def learn(self, model, id, label, source):
        self.send(model=model, id=id, label=label, source=source, **content(id))
        self.models[model].vote(id, source, label)
        self.models[model].seen.add(id)

    @rule(model=MODELS, id=IDS)
    def score(self, model, id):
        self.send(model=model, id=id, **content(id))
        self.models[model].see(id)

    @rule(model=MODELS, id=IDS, label=LABELS, source=SOURCES)
    def label_or_correct(self, model, id, label, source):
        self.send(model=model, id=id, label=label, source=source)
        self.models[model].vote(id, source, label)

    @rule(model=MODELS, id=IDS, source=SOURCES)
    def forget(self, model, id, source):
        self.send(model=model, id=id, forget=True, source=source)
        self.models[model].vote(id, source, None)

    @rule(model=MODELS, id=IDS, source=SOURCES)
    def retract(self, model, id, source):
        self.send(model=model, id=id, retract=True, source=source)
        if id in (votes := self.models[model].votes):
            votes[id] = [vote for vote in votes[id] if vote[0] != source]

    @rule(source=SOURCES)
    def begin_undo(self, source):
        self.finish_job()
        self.submit(Undo(None, source))
        for reference in self.models.values():
            reference.revise(lambda votes: [vote for vote in votes if vote[0] != source])

    @rule(label=LABELS)
    def begin_retire(self, label):
        def spared(votes):
            return [] if votes and votes[-1][1] == label else [v for v in votes if v[1] != label]

        self.finish_job()
        self.submit(Retire(None, label))
        for reference in self.models.values():
            reference.revise(spared)

    @rule(old=LABELS, new=LABELS)
    def rename(self, old, new):
        if old != new:
            self.finish_job()
            self.submit(Rename(None, old, new))
            self.finish_job()
            for reference in self.models.values():
                reference.revise(lambda votes: [(s, new if x == old else x) for s, x in votes])

    @rule(source=SOURCES)
    def erase(self, source):
        """It drops the entries without a label, so their events are sent again."""
        self.finish_job()
        self.submit(Undo(None, source, erase=True))
        self.finish_job()
        for model, reference in self.models.items():
            reference.revise(lambda votes: [vote for vote in votes if vote[0] != source])
            for id in sorted(reference.seen):
                if not reference.in_force(id):
                    reference.votes.pop(id, None)
                    self.send(model=model, id=id, **content(id))

    @precondition(lambda self: "default" in self.fold.models)
    @rule()
    def begin_challenge(self):
        self.finish_job()
        self.submit(Challenge("default", self.fold.models["default"].model.spec.as_record()))

    @precondition(lambda self: not self.fold.jobs and "default" in self.fold.models)
    @rule()
    def promote(self):
        if self.fold.models["default"].challenger:
            self.worker.command("promote", model="default")

    @precondition(lambda self: self.fold.jobs)
    @rule(work=st.integers(1, 6))
    def one_slice(self, work):
        self.submit(Advance(work))

    @precondition(lambda self: self.batches)
    @rule(data=st.data())
    def redeliver(self, data):
        self.process(data.draw(st.sampled_from(self.batches)))

    @rule(snapshot=st.booleans())
    def restart(self, snapshot):
        self.worker.restart(snapshot)

    def assert_is_a_fresh_fit(self, model):
        named, survivors = self.fold.models.get(model), self.models[model].survivors()
        fresh = registry.create(registry.newest_spec(Learning(kind=self.kind)))
        for id, label in survivors:
            features = extract([Event(**content(id))], [Style.of(fresh.spec)])
            fresh.run(features, [label], sources=[self.models[model].votes[id][-1][0]])
        digests = {learner.model.digest() for learner in named.following} if named else set()
        assert digests == {fresh.digest()} if named else not survivors

    @precondition(lambda self: not self.fold.jobs)
    @invariant()
    def the_statistics_are_those_of_the_survivors(self):
        described = self.worker.inspect()["models"]
        for model, reference in self.models.items():
            found, survivors = described.get(model, {"classes": {}}), reference.survivors()
            assert found["classes"] == Counter(label for _, label in survivors)
            for label in found["classes"]:
                xs = [content(id)["features"]["x"] for id, given in survivors if given == label]
                expected = {"count": len(xs), "mean": fmean(xs), "variance": pvariance(xs)}
                assert found["numbers"]["x"][label] == pytest.approx(expected, rel=1e-9, abs=1e-12)
            if self.kind == "classic":
                self.assert_is_a_fresh_fit(model)


class Adaptive(Classic):
    kind, layer = "adaptive", {"parent": "default"}

    def at_the_end(self):
        self.submit(Rebuild(None))
        self.finish_job()
        self.assert_is_a_fresh_fit("default")


TestClassic, TestAdaptive = Classic.TestCase, Adaptive.TestCase
TestClassic.settings = TestAdaptive.settings = settings(
    derandomize=True, deadline=None, max_examples=40, stateful_step_count=50
)


MODELS_IN_BATCHES = [
    *({}, {"window": 15}, {"kind": "classic"}),
    {"confirm_after_events": 9, "silence_means": "a"},
    {"precision": 0.6, "audit": 0.5, "warm_up": 1},
]


@pytest.mark.parametrize("model", MODELS_IN_BATCHES, ids=str)
def test_answers_do_not_depend_on_the_batch_size(start, model):
    seeded, events = random.Random(3), []
    for step in range(600):
        id, label = step // 6 + seeded.randrange(12), {"label": seeded.choice("abc")}
        kinds = [content(id), content(id) | label, label, label, {"forget": True}, {"text": 5}]
        kinds += [content(id + 1) | label, content(id) | {"explain": True}]
        events.append({"id": id, "model": "ab"[id % 2], **seeded.choice(kinds)})
    results = []
    for size in (1, 7, 600):
        limits = {"pending_events": 20, "waiting_labels": 5, "ledger_lessons": 12}
        worker = start(model=model, limits=limits)
        answers = [a for at in range(0, 600, size) for a in worker.send(*events[at : at + size])]
        worker.restart()
        results.append((answers, {name: worker.model(name)["digest"] for name in "ab"}))
    assert results[0] == results[1] == results[2]
