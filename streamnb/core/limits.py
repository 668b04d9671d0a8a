"""The limits that a lesson must keep. One that would pass them is refused, and changes nothing."""

from collections.abc import Set
from dataclasses import dataclass, field

from streamnb.core.entries import Entry
from streamnb.core.fold import Fold
from streamnb.core.named_model import NamedModel
from streamnb.core.votes import Vote, in_force
from streamnb.errors import Rejected
from streamnb.models.protocol import Model
from streamnb.packing import Field, widths_of

# Formats 1 and 2 had no such limit, so their logs may hold lessons that no machine has the memory
# for. This one is far past real use, and lets a worker start on such a log.
_MOST_NUMBERS_BEFORE_FORMAT_3 = 2_000_000
_FEW_NUMBERS = 100  # a model may always have so many, which spares most a sum over all models
_FREEING = "forget the unwanted lessons and rebuild"


@dataclass(slots=True)
class Restored:
    """What the labels that a preview has restored so far would have brought back into a model."""

    classes: set[str] = field(default_factory=set)
    widths: dict[Field, int] = field(default_factory=dict)

    def add(self, named: NamedModel, entry: Entry, label: str) -> None:
        self.classes.add(label)
        self.widths |= _new_widths(named.model, _returning_features(named, entry))


def check(
    fold: Fold,
    named: NamedModel,
    label: str | None,
    features: bytes,
    restored: Restored | None = None,
) -> None:
    restored = restored or Restored()
    if not _has_class_for(fold, named, label, restored.classes):
        raise _full(f"the model has {fold.limits.classes:,} classes", "classes", _FREEING)
    _check_size(fold, named.model, label, features, restored)


def check_first_lesson(fold: Fold, features: bytes) -> None:
    """Of a model that does not exist yet."""
    check_new_model(fold, fold.format)
    if fold.format > 2:
        _check_numbers(fold, 0, sum(widths_of(features).values()))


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
    fold: Fold, named: NamedModel, entry: Entry, votes: list[Vote], restored: Restored | None = None
) -> list[Vote]:
    """An earlier label does not return if other lessons have filled the model meanwhile."""
    while not _may_return(fold, named, entry, in_force(votes), restored or Restored()):
        votes = votes[:-1]
    return votes


def _may_return(
    fold: Fold, named: NamedModel, entry: Entry, label: str | None, restored: Restored
) -> bool:
    if label is None or fold.format < 3:
        return _has_class_for(fold, named, label, restored.classes)
    try:
        check(fold, named, label, _returning_features(named, entry), restored)
    except Rejected:
        return False
    return True


def _returning_features(named: NamedModel, entry: Entry) -> bytes:
    """Empty while it has a label, since the model then has its fields."""
    return named.ledger.features(entry) if entry.label is None else b""


def _has_class_for(fold: Fold, named: NamedModel, label: str | None, restored: Set[str]) -> bool:
    def has_room(model: Model) -> bool:
        returned = sum(not model.has_class(other) for other in restored)
        return len(model.classes) + returned < fold.limits.classes

    if label is None or label in restored:
        return True
    models = (learner.model for learner in named.learners())
    return all(model.has_class(label) or has_room(model) for model in models)


def _check_size(
    fold: Fold, model: Model, label: str | None, features: bytes, restored: Restored
) -> None:
    brought = _new_widths(model, features)
    new = [each for each in brought if each not in restored.widths]
    if not new and (label is None or model.has_class(label) or label in restored.classes):
        return
    widths, most = restored.widths | brought, fold.limits.fields
    if new and len(model.fields) + len(widths) > most:
        what = f"with {new[0].name!r} the model would have over {most:,} fields"
        raise _full(what, "fields", _FREEING)
    classes = {*model.classes, *restored.classes, label} - {None}
    _check_numbers(fold, _numbers(model), (model.width + sum(widths.values())) * len(classes))


def _new_widths(model: Model, features: bytes) -> dict[Field, int]:
    new = model.new_fields(features) if features else []
    widths = widths_of(features) if new else {}
    return {each: widths[each] for each in new}


def _check_numbers(fold: Fold, before: int, after: int) -> None:
    """`before` and `after` are a model's numbers times its classes."""
    limits = fold.limits
    most = limits.numbers if fold.format > 2 else _MOST_NUMBERS_BEFORE_FORMAT_3
    if after > most:
        what = f"the model's numbers times its classes would come to {after:,}, over {most:,}"
        raise _full(what, "numbers", _FREEING)
    if fold.format > 2 and after > max(before, _FEW_NUMBERS):
        total = sum([_numbers(named.model) for named in fold.models.values()]) - before + after
        if total > limits.all_numbers:
            what = f"the numbers of all models would come to {total:,}, over {limits.all_numbers:,}"
            raise _full(what, "all_numbers", "remove a model")


def _numbers(model: Model) -> int:
    return model.width * len(model.classes)


def _full(what: str, setting: str, remedy: str) -> Rejected:
    return Rejected("limit", f"{what}: raise limits.{setting}, or {remedy}")
