"""The limits that a lesson must keep. One that would pass them is refused, and changes nothing."""

from collections.abc import Set

from streamnb.core.fold import Fold
from streamnb.core.named_model import NamedModel
from streamnb.core.votes import Vote, in_force
from streamnb.errors import Rejected
from streamnb.models.protocol import Model

# Formats 1 and 2 had no such limit, so their logs may hold lessons that no machine has the memory
# for. This one is far past real use, and lets a worker start on such a log.
_MOST_NUMBERS_BEFORE_FORMAT_3 = 2_000_000
_FREEING = "forget the unwanted lessons and rebuild"


def check(fold: Fold, named: NamedModel, label: str | None, features: bytes) -> None:
    limits, model = fold.limits, named.model
    if not _has_class_for(fold, named, label, frozenset()):
        raise _full(f"the model has {limits.classes:,} classes", "classes", _FREEING)
    new_fields = model.new_fields(features)
    if new_fields and len(model.fields) + len(new_fields) > limits.fields:
        what = f"with {new_fields[0].name!r} the model would have over {limits.fields:,} fields"
        raise _full(what, "fields", _FREEING)
    if new_fields or (label and not model.has_class(label)):
        _check_numbers(fold, model.numbers_after(features, label))


def may_refuse(
    fold: Fold, named: NamedModel | None, label: str | None, features: bytes, classes: Set[str]
) -> bool:
    """Whether the fold may refuse a lesson, if others of these `classes` can come before it."""
    if named is None:
        return len(classes) > fold.limits.classes
    if named.familiar([features], [label], 0, 1):
        return False
    try:
        check(fold, named, label, features)
    except Rejected:
        return True
    may_be_full = len({*classes, *named.model.classes}) > fold.limits.classes
    return may_be_full or named.model.misfit(features) is not None


def check_new_model(fold: Fold, format: int) -> None:
    """A model that has no lessons left gives way."""
    if len(fold.models) - (len(fold.emptied) if format > 1 else 0) >= fold.limits.models:
        raise _full(f"there are {fold.limits.models:,} models", "models", "remove one")


def make_room_for_model(fold: Fold) -> list[str]:
    """Remove the oldest empty models while there is no room for another, and name them."""
    removed = []
    while len(fold.models) >= fold.limits.models and fold.emptied:
        removed.append(min(fold.emptied, key=lambda name: fold.models[name].ledger.number))
        fold.remove(removed[-1])
    return removed


def restorable(
    fold: Fold, named: NamedModel, votes: list[Vote], restored: Set[str] = frozenset()
) -> list[Vote]:
    """An earlier label does not return if other classes have filled the model meanwhile.

    A preview gives the labels that it has `restored` so far, since their classes count too.
    """
    while not _has_class_for(fold, named, in_force(votes), restored):
        votes = votes[:-1]
    return votes


def _has_class_for(fold: Fold, named: NamedModel, label: str | None, restored: Set[str]) -> bool:
    def has_room(model: Model) -> bool:
        returned = sum(not model.has_class(other) for other in restored)
        return len(model.classes) + returned < fold.limits.classes

    if label is None or label in restored:
        return True
    models = (learner.model for learner in named.learners())
    return all(model.has_class(label) or has_room(model) for model in models)


def _check_numbers(fold: Fold, numbers: int) -> None:
    most = fold.limits.numbers if fold.format > 2 else _MOST_NUMBERS_BEFORE_FORMAT_3
    if numbers > most:
        what = f"the model's numbers times its classes would come to {numbers:,}, over {most:,}"
        raise _full(what, "numbers", _FREEING)


def _full(what: str, setting: str, remedy: str) -> Rejected:
    return Rejected("limit", f"{what}: raise limits.{setting}, or {remedy}")
