"""The fold's state at one log position. Only `apply` changes it."""

from collections import OrderedDict
from collections.abc import Collection

from msgspec import Struct, msgpack

from streamnb.config.kinds import KINDS
from streamnb.config.worker import FoldLimits
from streamnb.core.cache import Cache
from streamnb.core.jobs.stages import Job, Revise
from streamnb.core.named_model import NamedModel
from streamnb.core.ports import FoldStore, Key
from streamnb.core.votes import Vote
from streamnb.log.records import FORMAT
from streamnb.log.spec import ModelSpec
from streamnb.models.protocol import Model

FOLD = (-1, "fold", 0)  # where its facts are stored


class Uploaded(Struct):
    """An export that is arriving."""

    upload: str
    number: int  # of the model that it will be
    parts: int = 0


class FoldFacts(Struct):
    position: int = 0
    limits: dict[str, int] = {}
    unmatched: int = 0
    models: dict[str, int] = {}
    next_number: int = 0
    waiting: list[tuple[str, str, list[Vote]]] = []
    marks: dict[str, int] = {}
    jobs: list[Job] = []
    uploaded: Uploaded | None = None
    imported: bool = False


decode_facts = msgpack.Decoder(FoldFacts).decode


class Fold:
    def __init__(self, store: FoldStore) -> None:
        facts = decode_facts(store.get(*FOLD)) if store.has(*FOLD) else FoldFacts()
        self.store, self.cache = store, Cache(store)
        self.position = facts.position  # of the next record
        self.format = FORMAT  # of the record that is being folded, whose rules hold meanwhile
        self.limits = FoldLimits(**facts.limits)
        self.unmatched = facts.unmatched  # labels that never found their event
        self.models = {
            name: NamedModel(self.cache, number, name, None)
            for name, number in facts.models.items()
        }
        self.waiting: OrderedDict[Key, list[Vote]] = OrderedDict(
            ((model, id), votes) for model, id, votes in facts.waiting
        )
        self.marks = facts.marks  # by stream, the highest offset whose lesson was folded
        self.jobs, self.uploaded = facts.jobs, facts.uploaded
        self.imported = facts.imported  # whether a model has ever come from another state
        self._next_number = facts.next_number
        # The names of some models. They follow from the models, and spare a search through them.
        self.emptied, self.mixing, self._disagreed_with = set[str](), set[str](), set[str]()
        for named in self.models.values():
            self.note(named)

    def new_number(self) -> int:
        self._next_number += 1
        return self._next_number - 1

    def create(self, name: str, spec: ModelSpec) -> None:
        self.models[name] = NamedModel(self.cache, self.new_number(), name, spec)

    def remove(self, name: str) -> None:
        self.models.pop(name).ledger.discard()
        for names in self.emptied, self.mixing, self._disagreed_with:
            names.discard(name)

    def note(self, named: NamedModel) -> None:
        """After a change that may have put a model into one of those sets, or taken it out."""
        for names, belongs in (
            (self.emptied, not named.lessons),
            (self.mixing, named.mixing()),
            (self._disagreed_with, named.facts.disagreements),
        ):
            (names.add if belongs else names.discard)(named.name)

    def forget_disagreements(self, layers: Collection[str]) -> None:
        """See layers.py."""
        for parent in map(self.models.__getitem__, self._disagreed_with):
            kept = [noted for noted in parent.facts.disagreements if noted[0] not in layers]
            if kept != parent.facts.disagreements:
                parent.facts.disagreements, parent.unsaved = kept, True

    def parent(self, name: str | None, of: str) -> NamedModel | None:
        """The model that a layer's spec names, if a layer can lie on it."""
        named = self.models.get(name) if name and name != of else None
        return named if named and "parent" in KINDS[named.model.spec.kind].settings else None

    def under(self, named: NamedModel) -> Model | None:
        """The statistics under a layer."""
        parent = self.parent(named.model.spec.parent, named.name)
        return parent.model if parent else None

    def layers_of(self, name: str) -> list[NamedModel]:
        models = self.models.values()
        return [named for named in models if named.model.spec.parent == name != named.name]

    def revisions_of(self, named: NamedModel) -> list[tuple[Job, Revise]]:
        """The jobs that have yet to take votes out of a model, and hold for their own position."""
        found = []
        for job in self.jobs:
            task = job.tasks.get(named.name)
            is_exact = job.command.format > 2
            if is_exact and task and task.number == named.ledger.number:
                found += [(job, stage) for stage in task.stages if isinstance(stage, Revise)]
        return found

    def save(self) -> None:
        """Write all to the store, for a snapshot."""
        self.cache.flush()
        for named in self.models.values():
            named.save()
        facts = FoldFacts(
            position=self.position,
            limits=self.limits.model_dump(),
            unmatched=self.unmatched,
            models={name: named.ledger.number for name, named in self.models.items()},
            next_number=self._next_number,
            waiting=[(*key, votes) for key, votes in self.waiting.items()],
            marks=self.marks,
            jobs=self.jobs,
            uploaded=self.uploaded,
            imported=self.imported,
        )
        self.store.put(*FOLD, msgpack.encode(facts))
