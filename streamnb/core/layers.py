"""What a layer's lessons do to its parent.

One user's taste must not cost the others their mail, so a lesson stays in its layer. The parent
only notes the lessons that *disagree* with it. When the layers of two other users turn the same
event the same way, it is no matter of taste: the parent learns it, and their lessons that are like
it.
"""

import math

from streamnb.core import limits, teaching
from streamnb.core.entries import Entry
from streamnb.core.fold import Fold
from streamnb.core.jobs import revising
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import Outcomes
from streamnb.core.run_queue import Content
from streamnb.core.votes import Vote
from streamnb.errors import Rejected
from streamnb.log.records import LEARN, SILENCE, Lessons, Steps
from streamnb.models.protocol import Model, by_name

SURE = 0.95  # a verdict that silence may confirm
_AGREES = 0.9  # the parent's probability of a label that does not disagree with it
_OTHERS = 2
_LAYERS, _EACH = 64, 3  # whose disagreements are kept, and how many of each
_TURN, _OF_OWN_TURN = 0.5, 0.3  # the least, in log odds, and as a share of the teacher's own
_ALIKE = 1.5  # the turn of an earlier disagreement, for it to be passed on too
_TINY = 1e-15


def share(fold: Fold, layer: NamedModel, id: str, time: float, outcomes: Outcomes) -> None:
    """After a vote in a model that may be a layer."""
    parent = fold.parent(layer.model.spec.parent, layer.name)
    entry = layer.ledger.get(id) if parent else None
    if parent is None or entry is None:
        return
    if parents_entry := parent.ledger.get(id):
        _withdraw(fold, parent, parents_entry, entry, outcomes)
        if parents_entry.votes:
            return
    if entry.label is None or entry.votes[-1].is_silence:
        return
    label, features = entry.label, layer.ledger.features(entry)
    parents_p = _probability(parent.model, fold.under(parent), features, label)
    if parents_p is None or parents_p >= _AGREES:
        return
    earlier = _earlier_disagreements(fold, parent, layer, label)
    _note_disagreement(fold, parent, (layer.name, id, label))
    if len(earlier) < _OTHERS:
        return
    least = max(_TURN, _OF_OWN_TURN * _turn(layer, parent, features, label, parents_p))
    agreeing = {
        other: ids
        for other, ids in earlier.items()
        if _turn(other, parent, features, label, parents_p) >= least
    }
    if len(agreeing) < _OTHERS:
        return
    for teacher, lesson in [
        (layer, entry),
        *_alike(fold, layer, parent, agreeing, label, outcomes),
    ]:
        last = lesson.votes[-1]
        vote = Vote(last.source, label, parent.version, time, True, last.namesake)
        _teach(
            fold,
            parent,
            lesson.id,
            (teacher.ledger.features(lesson), lesson.digest),
            vote,
            outcomes,
        )


def confirm(fold: Fold, parent: NamedModel, record: Lessons, row: int, outcomes: Outcomes) -> None:
    """A layer would learn nothing from its own sure verdict. Its parent does, if it is sure too."""
    steps = record.steps
    features, label, id = steps.features[row], steps.labels[row] or "", steps.ids[row]
    parents_p = _probability(parent.model, fold.under(parent), features, label) or 0
    if parents_p >= SURE and parent.ledger.get(id) is None:
        vote = Vote(SILENCE, label, parent.version, record.time)
        _teach(fold, parent, id, (features, steps.digests[row]), vote, outcomes)
        outcomes.rows.outcomes[row] = "learned"


def _earlier_disagreements(
    fold: Fold, parent: NamedModel, layer: NamedModel, label: str
) -> dict[NamedModel, list[str]]:
    """The ids that other layers gave this label."""
    earlier: dict[NamedModel, list[str]] = {}
    for name, id, given in parent.facts.disagreements:
        if given == label and name != layer.name and name in fold.models:
            earlier.setdefault(fold.models[name], []).append(id)
    return earlier


def _note_disagreement(fold: Fold, parent: NamedModel, new: tuple[str, str, str]) -> None:
    """The parent keeps the latest few of the latest layers."""
    noted, layer = parent.facts.disagreements, new[0]
    of_layer = [kept for kept in noted if kept[0] == layer and kept != new]
    other_layers = dict.fromkeys(kept[0] for kept in noted if kept[0] != layer)
    latest = set(list(other_layers)[1 - _LAYERS :])
    of_others = [kept for kept in noted if kept[0] in latest]
    parent.facts.disagreements, parent.unsaved = [*of_others, *of_layer[1 - _EACH :], new], True
    fold.note(parent)


def _alike(
    fold: Fold,
    layer: NamedModel,
    parent: NamedModel,
    agreeing: dict[NamedModel, list[str]],
    label: str,
    outcomes: Outcomes,
) -> list[tuple[NamedModel, Entry]]:
    """Those of the other layers' lessons that this layer turns too."""
    alike = []
    for other, ids in agreeing.items():
        for lesson in other.ledger.find(ids).values():
            revising.revise_early(fold, other, lesson, outcomes)
            features = other.ledger.features(lesson)
            parents_p = _probability(parent.model, fold.under(parent), features, label) or 0
            if lesson.label == label and _turn(layer, parent, features, label, parents_p) >= _ALIKE:
                alike.append((other, lesson))
    return alike


def _withdraw(
    fold: Fold, parent: NamedModel, parents_entry: Entry, entry: Entry, outcomes: Outcomes
) -> None:
    """A person's label beats silence, and what was passed on follows the layer."""
    sources = {vote.source for vote in entry.votes}

    def stays(vote: Vote) -> bool:
        is_layers = vote.corroborated and (vote.source in sources or not sources)
        return vote.label == entry.label or not (vote.is_silence or is_layers)

    votes = limits.restorable(fold, parent, parents_entry, list(filter(stays, parents_entry.votes)))
    teaching.revote(fold, parent, parents_entry, votes, outcomes)


def _teach(
    fold: Fold, parent: NamedModel, id: str, content: Content, vote: Vote, outcomes: Outcomes
) -> None:
    """Unless the parent has a label for the id, or cannot take the lesson."""
    (features, digest), known = content, parent.ledger.get(id)
    is_labelled = (known and known.votes) or (parent.name, id) in fold.waiting
    if is_labelled or parent.model.misfit(features):
        return
    try:
        limits.check(fold, parent, vote.label, features)
    except Rejected:
        return
    if known:
        parent.drop([known])
    step = Steps(
        [LEARN], [0], [parent.name], [id], [vote.label], [vote.source], [features], [digest]
    )
    teaching.teach(fold, parent, step, vote.time, {0: [vote]}, outcomes)


def _probability(model: Model, parent: Model | None, features: bytes, label: str) -> float | None:
    """None unless the model knows the label, and another."""
    run = model.run([features], [None], None, parent)
    probabilities = by_name(run.classes, run.probabilities[0])
    return probabilities.get(label) if len(probabilities) > 1 else None


def _turn(layer: NamedModel, parent: NamedModel, features: bytes, label: str, p: float) -> float:
    """How far a layer moves an event's log odds for the label, from the parent's `p`."""
    return _log_odds(_probability(layer.model, parent.model, features, label) or 0) - _log_odds(p)


def _log_odds(p: float) -> float:
    return math.log((p + _TINY) / (1 - p + _TINY))
