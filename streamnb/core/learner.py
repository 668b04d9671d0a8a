"""A learner is one set of statistics over a ledger: the model, its challenger, or a replacement for
one of them. A new one is built in slices, and then follows every lesson.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, field

from streamnb.core.entries import Entry
from streamnb.core.ledger import Ledger
from streamnb.core.mixing import Mixing, mixed_order
from streamnb.core.ports import FoldStore
from streamnb.core.snapshots import load_model, save_dump
from streamnb.core.votes import Vote, in_force
from streamnb.models import registry
from streamnb.models.protocol import Model, Run

# Work is counted in units that are the same on every replica. A short lesson is one.
READS_PER_WORK = 16  # entries that are only looked at
_BYTES_PER_WORK, _CLASSES_PER_WORK = 4096, 64

OnLearned = Callable[[list[Entry], Run], None]


def cost(features: bytes, model: Model) -> int:
    """The work of learning one lesson."""
    return 1 + len(features) // _BYTES_PER_WORK + len(model.classes) // _CLASSES_PER_WORK


class Build(Struct):
    """How far a learner has come: it surveys the labels, learns `order`, and then the rest."""

    is_mixing: bool = field(name="automatic")  # sorted lessons started it, and no command
    end: int = 0  # the ledger's head when it began
    surveyed: int = 0  # the place of the next entry to survey
    cursor: int = 0  # the place of the next entry to learn after `order`
    mixing: Mixing = field(default_factory=Mixing)
    places: dict[str, list[int]] = {}  # by class
    order: list[int] = []  # the last is the next


class LearnerFacts(Struct):
    number: int  # within its model
    oldest: int = field(default=0, name="floor")  # earlier places are frozen, or left its window
    frozen: int = 0  # lessons in its base, which cannot be taken back
    build: Build | None = None
    replacement: "LearnerFacts | None" = field(default=None, name="successor")

    @property
    def statistics(self) -> str:
        return f"statistics {self.number}"

    @property
    def base(self) -> str:
        return f"base {self.number}"


class Learner:
    def __init__(self, store: FoldStore, ledger: Ledger, facts: LearnerFacts, model: Model) -> None:
        self.facts, self.number, self.model = facts, facts.number, model
        self.replacement: Learner | None = None
        self.unsaved = True
        self._store, self._ledger = store, ledger

    @classmethod
    def load(cls, store: FoldStore, ledger: Ledger, facts: LearnerFacts) -> "Learner":
        learner = cls(store, ledger, facts, load_model(store, ledger.number, facts.statistics))
        if facts.replacement:
            learner.replacement = cls.load(store, ledger, facts.replacement)
        learner.unsaved = False
        return learner

    def save(self) -> LearnerFacts:
        if self.unsaved:
            save_dump(self._store, self._ledger.number, self.facts.statistics, self.model.dump())
            self.unsaved = False
        self.facts.replacement = self.replacement.save() if self.replacement else None
        return self.facts

    def discard(self) -> None:
        self.drop_replacement()
        for name in self.facts.statistics, self.facts.base:
            self._store.discard(self._ledger.number, name)

    def drop_replacement(self) -> None:
        if self.replacement:
            self.replacement.discard()
        self.replacement = None

    # The base: the statistics of the frozen lessons alone, from which a rebuild starts.

    def load_base(self) -> Model:
        if self.facts.frozen:
            return load_model(self._store, self._ledger.number, self.facts.base)
        return registry.create(self.model.spec)

    def save_base(self, base: Model) -> None:
        self.facts.frozen = sum(base.class_lessons().values())
        save_dump(self._store, self._ledger.number, self.facts.base, base.dump())

    def change_base(self, change: Callable[[Model], None]) -> None:
        if self.facts.frozen:
            change(base := self.load_base())
            self.save_base(base)

    # Changes to what it has learned.

    def revote(
        self, entry: Entry, features: bytes, votes: list[Vote], parent: Model | None
    ) -> Run | None:
        """Move a lesson to the label in `votes`. One that is being built learns it at once."""
        if entry.place < self.facts.oldest:
            return None
        self.unsaved = True
        contribution = entry.contributions.pop(self.number, None)
        if contribution is not None and entry.label is not None:
            self.model.unlearn(features, entry.label, contribution)
        if in_force(votes) is None:
            return None
        run = _run(self.model, [features], [votes[-1]], [entry.place], parent)
        entry.contributions[self.number] = run.contributions[0]
        return run

    def rename(self, old: str, new: str) -> None:
        def rename_in(model: Model) -> None:
            if model.has_class(old):
                (model.merge if model.has_class(new) else model.rename)(old, new)

        rename_in(self.model)
        self.change_base(rename_in)
        self.unsaved = True
        if build := self.facts.build:
            build.mixing.rename(old, new)
            if old in build.places:
                build.places[new] = sorted(build.places.pop(old) + build.places.get(new, []))

    # Being built.

    def start(self, oldest: int, is_mixing: bool, like: "Learner | None") -> None:
        """Begin to build from a place on. It shares the frozen lessons of `like`."""
        head, window = self._ledger.head, self.model.spec.window
        self.facts.oldest = oldest = max(oldest, head - window) if window else oldest
        surveyed = oldest if self.model.needs_mixing else head
        self.facts.build = Build(is_mixing, end=head, surveyed=surveyed, cursor=oldest)
        if like and like.facts.frozen:
            self.model = like.load_base()
            self.save_base(self.model)

    def remaining(self) -> int:
        """Lessons that are still to be learned."""
        build = self.facts.build
        if build is None:
            return 0
        if build.surveyed < build.end:
            return self._ledger.head - self.facts.oldest
        return len(build.order) + self._ledger.head - build.cursor

    def advance(self, work: int, parent: Model | None, on_learned: OnLearned) -> int:
        """Build on. Returns the work that is left over; `facts.build` is None when it is done."""
        build = self.facts.build
        assert build is not None
        if build.surveyed < build.end:
            work -= self._survey(build, work)
        entries, features, work = self._next_lessons(build, work)
        for learned, run in learn(self.model, entries, features, parent):
            on_learned(learned, run)
            for entry, contribution in zip(learned, run.contributions, strict=True):
                entry.contributions[self.number] = contribution
                self._ledger.put(entry)
        self.unsaved = True
        if not self.remaining():
            self.facts.build = None
        return work

    def _survey(self, build: Build, work: int) -> int:
        """Find the lessons that a fresh run would have mixed. Returns the work that it took."""
        start, stop = build.surveyed, min(build.surveyed + READS_PER_WORK * work, build.end)
        for page in self._ledger.pages(start, stop):
            labels, seen = [entry.label for entry in page], 0
            for entry, label in zip(page, labels, strict=True):
                if label is not None:
                    build.places.setdefault(label, []).append(entry.place)
            while not build.is_mixing and (until_mixed := build.mixing.take(labels[seen:])):
                seen += until_mixed
                build.cursor = page[seen - 1].place + 1
        build.surveyed = stop
        if stop < build.end:
            return work
        if build.is_mixing:
            build.cursor = stop
        mixed = [places[: bisect_left(places, build.cursor)] for places in build.places.values()]
        build.order, build.places = mixed_order(mixed, self.model.spec.version)[::-1], {}
        return (stop - start) // READS_PER_WORK

    def _next_lessons(self, build: Build, work: int) -> tuple[list[Entry], list[bytes], int]:
        """As many as the work pays for, with their features, and the work that is left over."""
        entries, features = list[Entry](), list[bytes]()
        if work <= 0:
            return entries, features, work
        for entry in self._upcoming(build):
            if entry and self._lacks(entry):
                entries.append(entry)
                features.append(self._ledger.features(entry))
                work -= cost(features[-1], self.model)
            else:
                work -= 1
            if work <= 0:
                break
        return entries, features, work

    def _lacks(self, entry: Entry) -> bool:
        return entry.label is not None and self.number not in entry.contributions

    def _upcoming(self, build: Build) -> Iterator[Entry | None]:
        """None for one that has left the ledger since the survey."""
        while build.order:
            yield self._ledger.at(build.order.pop())
        for page in self._ledger.pages(build.cursor, self._ledger.head):
            for entry in page:
                build.cursor = entry.place + 1
                yield entry
        build.cursor = self._ledger.head


def learn(
    model: Model, entries: list[Entry], features: Sequence[bytes], parent: Model | None
) -> Iterator[tuple[list[Entry], Run]]:
    """Teach entries that have labels, in as few runs as their classes and fields allow."""
    labels, start = [entry.label for entry in entries], 0
    while start < len(entries):
        stop = max(model.familiar(features, labels, start, len(entries)), start + 1)
        some = entries[start:stop]
        votes, places = [entry.votes[-1] for entry in some], [entry.place for entry in some]
        yield some, _run(model, features[start:stop], votes, places, parent)
        start = stop


def _run(
    model: Model,
    features: Sequence[bytes],
    votes: list[Vote],
    places: list[int],
    parent: Model | None,
) -> Run:
    labels, standings = [vote.label for vote in votes], [vote.standing for vote in votes]
    return model.run(features, labels, standings, parent, [vote.source for vote in votes], places)
