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
WORK = st.integers(1, 6)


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

    def rename(self, old, new, ids):
        for id in self.votes.keys() & ids:
            self.votes[id] = [(s, new if x == old else x) for s, x in self.votes[id]]

    def taken_back(self):
        return {id: v for id, v in self.votes.items() if id in self.seen and not self.in_force(id)}

    def survivors(self):
        return [(id, self.in_force(id)) for id in self.votes if self.in_force(id)]


class Classic(RuleBasedStateMachine):
    """An undo holds for the labels before it, whatever comes between the slices of its job.

    A rule that begins a job sends labels between its first slices, and leaves the rest of it open
    to the other rules.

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
        self.after_slice = None  # for a job that the references follow as it goes

    def teardown(self):
        try:
            self.finish_job()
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

    def advance(self, work):
        self.submit(Advance(work))
        if self.after_slice:
            self.after_slice()

    def finish_job(self):
        while self.fold.jobs:
            self.advance(500)
            if not self.fold.jobs:
                self.the_statistics_are_those_of_the_survivors()

    def begin(self, command):
        self.finish_job()
        self.submit(command)
        self.after_slice = None

    def label_between_slices(self, data):
        """For ids that have had votes. The first labels come before the first slice."""
        voted = [(model, id) for model, each in self.models.items() for id in each.votes]
        labels = st.lists(st.tuples(st.sampled_from(voted), LABELS, SOURCES), max_size=3)
        for _ in range(data.draw(st.integers(1, 3), label="slices") if voted else 0):
            for (model, id), label, source in data.draw(labels, label="labels"):
                self.label_or_correct(model, id, label, source)
            self.advance(data.draw(WORK, label="work"))
            if not self.fold.jobs:
                break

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

    @rule(source=SOURCES, erase=st.booleans(), data=st.data())
    def begin_undo(self, source, erase, data):
        self.begin(Undo(None, source, erase=erase))
        for reference in self.models.values():
            reference.revise(lambda votes: [vote for vote in votes if vote[0] != source])
        if erase:
            at_first = {model: each.taken_back() for model, each in self.models.items()}
            self.after_slice = lambda: self.follow_erasure(at_first)
        self.label_between_slices(data)

    def follow_erasure(self, at_first):
        """It drops an entry without a label when it comes to it, so that event is sent again."""
        for model, reference in self.models.items():
            for id, votes in reference.taken_back().items():
                if self.fold.models[model].ledger.get(str(id)):
                    is_untouched = votes is at_first[model].get(id)
                    assert self.fold.jobs or not is_untouched
                else:
                    del reference.votes[id]
                    self.score(model, id)

    @rule(label=LABELS, data=st.data())
    def begin_retire(self, label, data):
        def spared(votes):
            return [] if votes and votes[-1][1] == label else [v for v in votes if v[1] != label]

        self.begin(Retire(None, label))
        for reference in self.models.values():
            reference.revise(spared)
        self.label_between_slices(data)

    @rule(names=st.permutations("abc"), data=st.data())
    def begin_rename(self, names, data):
        """Waiting labels are renamed at once, and a model's own when the job comes to it."""

        def follow():
            for model in list(ahead):
                if not self.fold.jobs or model in self.fold.jobs[0].done:
                    self.models[model].rename(old, new, self.models[model].seen)
                    ahead.remove(model)

        old, new, _ = names
        self.begin(Rename(None, old, new))
        for reference in self.models.values():
            reference.rename(old, new, reference.votes.keys() - reference.seen)
        ahead, self.after_slice = set(self.fold.models), follow
        self.label_between_slices(data)

    @precondition(lambda self: "default" in self.fold.models)
    @rule()
    def begin_challenge(self):
        self.begin(Challenge("default", self.fold.models["default"].model.spec.as_record()))

    @precondition(lambda self: not self.fold.jobs and "default" in self.fold.models)
    @rule()
    def promote(self):
        if self.fold.models["default"].challenger:
            self.worker.command("promote", model="default")

    @precondition(lambda self: self.fold.jobs)
    @rule(work=WORK)
    def one_slice(self, work):
        self.advance(work)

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
        self.begin(Rebuild(None))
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
