"""Importing a model: its blobs arrive as `Upload` records, and an `Import` then makes it appear."""

from msgspec import msgpack

from streamnb.core import limits, teaching
from streamnb.core.fold import Fold, Uploaded
from streamnb.core.jobs.slices import Slice
from streamnb.core.jobs.stages import Adopt, Task
from streamnb.core.learner import READS_PER_WORK
from streamnb.core.ledger import Ledger
from streamnb.core.named_model import FACTS, NamedModel, decode_facts
from streamnb.core.outcomes import Outcomes
from streamnb.core.votes import Vote
from streamnb.errors import Rejected
from streamnb.log.records import Import, Upload

WAITING = "waiting"  # the blob in which an import brings its waiting labels, by id
decode_waiting = msgpack.Decoder(dict[str, list[Vote]]).decode
_SEGMENT_WORK = 5  # beside that of reading its entries


def upload(fold: Fold, part: Upload) -> None:
    """One upload arrives at a time: the first part of another ends it."""
    if part.number == 0:
        discard_upload(fold)
        fold.uploaded = Uploaded(part.upload, fold.new_number())
    uploaded, store = fold.uploaded, fold.store
    if uploaded and (uploaded.upload, uploaded.parts) == (part.upload, part.number):
        blob = (uploaded.number, part.name, part.piece)
        store.put(*blob, (store.get(*blob) if store.has(*blob) else b"") + part.data)
        uploaded.parts += 1


def discard_upload(fold: Fold) -> None:
    if fold.uploaded:
        fold.store.discard(fold.uploaded.number)
    fold.uploaded = None


def claim_upload(fold: Fold, command: Import, outcomes: Outcomes) -> Task | None:
    uploaded = fold.uploaded
    if not uploaded or (uploaded.upload, uploaded.parts) != (command.upload, command.parts):
        reason = "another import began meanwhile. Nothing was changed: try again"
        outcomes.refusal = Rejected("invalid", reason)
        return None
    fold.uploaded = None
    return Task(uploaded.number, [Adopt()])


def adopt(current: Slice, name: str, number: int, stage: Adopt) -> bool:
    fold = current.fold
    facts = decode_facts(fold.store.get(number, FACTS, 0)).ledger
    ledger = Ledger(fold.cache, number, facts)
    while stage.indexed < len(facts.starts) and current.work > 0:
        current.work -= _SEGMENT_WORK + ledger.adopt(facts.starts[stage.indexed]) // READS_PER_WORK
        stage.indexed += 1
    if current.work <= 0:
        return False
    named = _install(current, name, number)
    _join_waiting(fold, named, current.outcomes)
    fold.note(named)
    current.counts(named)["lessons"] = named.lessons
    return True


def _install(current: Slice, name: str, number: int) -> NamedModel:
    fold, command = current.fold, current.job.command
    assert isinstance(command, Import)
    if name in fold.models and not command.replace:
        raise Rejected("invalid", f"there is a model {name!r} already; --replace replaces it")
    if name not in fold.models:
        limits.check_new_model(fold, command.format)
    named = NamedModel(fold.cache, number, name, None)
    if name in fold.models:
        fold.remove(name)
    current.outcomes.changes.removed += limits.make_room_for_model(fold)
    fold.models[name], fold.imported = named, True
    return named


def _join_waiting(fold: Fold, named: NamedModel, outcomes: Outcomes) -> None:
    """The labels that it brings begin to wait, and those that waited here may find their event."""
    name, number = named.name, named.ledger.number
    for id, votes in decode_waiting(fold.store.get(number, WAITING, 0)).items():
        fold.waiting.setdefault((name, id), votes)
        outcomes.waiting.append((name, id))
    fold.store.discard(number, WAITING)
    for id in named.ledger.places([id for model, id in fold.waiting if model == name]):
        entry, waited = named.ledger.get(id), fold.waiting.pop((name, id))
        if entry:
            votes = limits.restorable(fold, named, entry, [*entry.votes, *waited])
            teaching.revote(fold, named, entry, votes, outcomes)
