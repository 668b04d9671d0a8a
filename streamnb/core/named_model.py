"""One named model: its ledger, and the learners over it. They change together, here."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, compress

from msgspec import Struct, field, msgpack

from streamnb.core.audits import Audits
from streamnb.core.cache import Cache
from streamnb.core.comparison import Comparison
from streamnb.core.echoes import Echoes
from streamnb.core.entries import Entry, pack_floats, unpack_floats
from streamnb.core.learner import Learner, LearnerFacts
from streamnb.core.ledger import Ledger, LedgerFacts
from streamnb.core.mixing import Mixing
from streamnb.core.segment import Segment
from streamnb.core.votes import Vote, in_force
from streamnb.events import Outcome
from streamnb.log.records import SILENCE, Steps, picker
from streamnb.log.spec import ModelSpec
from streamnb.log.verdict import Verdict, encode_verdict
from streamnb.models import protocol, registry
from streamnb.models.protocol import Model, Run

FACTS = "facts"  # the name of their blob


class ModelFacts(Struct):
    learner: LearnerFacts
    ledger: LedgerFacts = field(default_factory=LedgerFacts)
    challenger: LearnerFacts | None = None
    comparison: Comparison = field(default_factory=Comparison.new)
    challengers: int = 0  # that it has had, which numbers them; a promotion makes the next
    was_promoted: bool = False  # so its challenger is the model that it had before
    relearning_was_cancelled: bool = False  # so the next undo or erase makes up for it
    learners: int = 1  # that it has had, which numbers them
    version: int = 0
    oldest: int = field(default=0, name="floor")  # the entries before it have left the ledger
    oldest_silence: int = 0  # the lessons of silence before this place are frozen
    sources: dict[str, int] = {}  # the ledger's lessons in force
    overridden: dict[str, int] = {}  # its other votes, by source
    mixing: Mixing = field(default_factory=Mixing)
    disagreements: list[tuple[str, str, str]] = field(default_factory=list, name="dissents")
    audits: Audits = field(default_factory=Audits)
    echoes: Echoes = field(default_factory=Echoes)


decode_facts = msgpack.Decoder(ModelFacts).decode


class NamedModel:
    """`parent` is the statistics of the model on which this one is a layer, if it is one."""

    def __init__(self, cache: Cache, number: int, name: str, spec: ModelSpec | None) -> None:
        """Without a spec it is loaded."""
        self.name, self.store, self.unsaved = name, cache.store, spec is not None
        store = cache.store
        facts = ModelFacts(LearnerFacts(0)) if spec else decode_facts(store.get(number, FACTS, 0))
        self.facts, self.ledger = facts, Ledger(cache, number, facts.ledger)
        self.sources, self._overridden = Counter(facts.sources), Counter(facts.overridden)
        self.ledger_lessons = self.sources.total()  # in force
        if spec:
            self.learner = Learner(store, self.ledger, facts.learner, registry.create(spec))
        else:
            self.learner = Learner.load(store, self.ledger, facts.learner)
        stored = facts.challenger
        self.challenger = Learner.load(store, self.ledger, stored) if stored else None

    @property
    def model(self) -> Model:
        return self.learner.model

    @property
    def version(self) -> int:
        return self.facts.version

    @property
    def lessons(self) -> int:
        return self.ledger_lessons + self.learner.facts.frozen

    @property
    def following(self) -> list[Learner]:
        """The learners that have caught up."""
        if self.challenger and not self.challenger.facts.build:
            return [self.learner, self.challenger]
        return [self.learner]

    def learners(self) -> Iterator[Learner]:
        for learner in filter(None, (self.learner, self.challenger)):
            yield learner
            if learner.replacement:
                yield learner.replacement

    def building(self) -> list[Learner]:
        return [learner for learner in self.learners() if learner.facts.build]

    def mixing(self) -> list[Learner]:
        """The learners that are being built because lessons came sorted."""
        builds = ((learner, learner.facts.build) for learner in self.learners())
        return [learner for learner, build in builds if build and build.is_mixing]

    def has_class(self, label: str) -> bool:
        return any(learner.model.has_class(label) for learner in self.learners())

    def familiar(
        self, features: Sequence[bytes], labels: Sequence[str | None], start: int, stop: int
    ) -> int:
        """The first lesson from `start` on that brings a new class or field, or else `stop`."""
        for learner in self.following:
            stop = learner.model.familiar(features, labels, start, stop)
        return stop

    def overridden(self) -> dict[str, int]:
        return dict(sorted((+self._overridden).items()))

    def votes_of(self, source: str) -> int:
        return self.sources[source] + self._overridden[source]

    def score_of(self, entry: Entry) -> Run:
        classes, p = self.facts.ledger.classes[entry.classes], unpack_floats(entry.probabilities)
        return Run(classes, [p], [entry.support], [entry.lacking], [b""])

    def save(self) -> None:
        if not self.unsaved:
            return
        facts, self.sources = self.facts, +self.sources
        facts.sources, facts.overridden = dict(self.sources), self.overridden()
        facts.learner = self.learner.save()
        facts.challenger = self.challenger.save() if self.challenger else None
        self.ledger.save_index()
        self.store.put(self.ledger.number, FACTS, 0, msgpack.encode(facts))
        self.unsaved = False

    def run(
        self, steps: Steps, time: float, parent: Model | None, histories: Mapping[int, list[Vote]]
    ) -> tuple[list[int], Run]:
        """Score each event, and then learn and enter it if it has a label. Those ids are new.

        A row may bring its history of votes, and is then entered even if none is in force.
        Returns the version that scored each, and the scores.
        """
        if not histories and not any(steps.labels):
            run = self.model.run(steps.features, steps.labels, None, parent)
            return [self.version] * len(steps), run
        learned = [label is not None for label in steps.labels]
        entered = learned.copy()
        for row in histories:
            entered[row] = True
        *versions, self.facts.version = accumulate(learned, initial=self.version)
        *places, _ = accumulate(entered, initial=self.ledger.head)
        standings = _standings(steps.sources, histories)
        runs = {}
        for learner in self.following:
            runs[learner.number] = learner.model.run(
                steps.features, steps.labels, standings, parent, steps.sources, places
            )
            learner.unsaved = self.unsaved = True
        run, *challenger_runs = runs.values()
        for challenger_run in challenger_runs:
            self.facts.comparison.add(_of_people(steps.labels, standings), run, challenger_run)
        rows, count = range(len(steps)), sum(entered)
        kept = picker(rows if count == len(rows) else list(compress(rows, entered)))
        new = Segment(
            places=kept(places),
            ids=kept(steps.ids),
            digests=kept(steps.digests),
            labels=kept(steps.labels),
            sources=kept(steps.sources),
            times=[time] * count,
            versions=kept(versions),
            supports=kept(run.supports),
            lacking=kept(run.lacking),
            classes=[self.ledger.number_for(run.classes)] * count,
            probabilities=pack_floats(kept(run.probabilities)),
            contributions={number: kept(each.contributions) for number, each in runs.items()},
        )
        if any(steps.verdicts):
            verdicts = kept(steps.verdicts)
            new.verdicts = dict(compress(zip(new.places, verdicts, strict=True), verdicts))
        by_row = {places[row] - self.ledger.head: votes for row, votes in histories.items()}
        self._enter(new, kept(steps.features), by_row)
        return versions, run

    def revote(self, entry: Entry, votes: list[Vote], parent: Model | None) -> Outcome:
        """Give an entry other votes, and the learners the label that is then in force."""
        before, after = entry.label, in_force(votes)
        if before != after:
            features = self.ledger.features(entry)
            for learner in self.learners():
                run = learner.revote(entry, features, votes, parent)
                if run and learner.facts.build:
                    self.on_built(learner, [entry], run)
            self.facts.version += 1
        if votes != entry.votes:
            self._count(entry.votes, -1)
            self._count(votes, 1)
            entry.votes, self.unsaved = votes, True
            self.ledger.put(entry)
        if before == after:
            return "repeated"
        return "learned" if before is None else "forgotten" if after is None else "corrected"

    def drop(self, page: list[Entry]) -> None:
        """Take entries out of the ledger. No learner holds them, except as frozen lessons."""
        for entry in page:
            self._count(entry.votes, -1)
            self.unsaved = True
        self.ledger.drop(page)

    def on_built(self, learner: Learner, entries: list[Entry], run: Run) -> None:
        """After a learner that is being built has learned entries.

        A rebuild of the model makes their scores anew. The old score is kept as the verdict.
        """
        live = {other.number for other in self.learners()}
        for entry in entries:
            for number in entry.contributions.keys() - live:
                del entry.contributions[number]
        build = learner.facts.build
        if learner is not self.learner.replacement or build is None or build.is_mixing:
            return
        classes, packed = self.ledger.number_for(run.classes), pack_floats(run.probabilities)
        for row, entry in enumerate(entries):
            entry.verdict = entry.verdict or self._score_as_verdict(entry)
            entry.support, entry.lacking = run.supports[row], run.lacking[row]
            entry.classes, entry.probabilities = classes, packed[row]

    def _enter(self, new: Segment, features: list[bytes], histories: dict[int, list[Vote]]) -> None:
        sources = new.sources
        if histories:
            sources = [source for row, source in enumerate(sources) if row not in histories]
        self.sources.update(sources)
        self.ledger_lessons += len(sources)
        for row, votes in histories.items():
            new.set_votes(row, votes)
            self._count(votes, 1)
        self.ledger.append(new, features)

    def _count(self, votes: list[Vote], sign: int) -> None:
        overridden = votes
        if in_force(votes) is not None:
            self.sources[votes[-1].source] += sign
            self.ledger_lessons += sign
            overridden = votes[:-1]
        for vote in overridden:
            self._overridden[vote.source] += sign

    def _score_as_verdict(self, entry: Entry) -> bytes:
        score, probabilities = self.score_of(entry), dict[str, float]()
        for name, p in zip(score.classes, score.probabilities[0], strict=False):
            if name and p != protocol.NOT_IN_FORCE:  # two that were merged have the same name
                probabilities[name] = probabilities.get(name, 0.0) + p
        return encode_verdict(Verdict(probabilities, entry.version, support=entry.support))


def _standings(sources: list[str], histories: Mapping[int, list[Vote]]) -> list[int] | None:
    """None if a person gave each label."""
    if not histories and SILENCE not in sources:
        return None
    standings = [protocol.CONFIRMED if name == SILENCE else protocol.GIVEN for name in sources]
    for row, votes in histories.items():
        standings[row] = votes[-1].standing
    return standings


def _of_people(labels: list[str | None], standings: list[int] | None) -> list[str | None]:
    if standings is None:
        return labels
    pairs = zip(labels, standings, strict=True)
    return [None if standing == protocol.CONFIRMED else label for label, standing in pairs]
