"""Finding the steps of a record that need a closer look, without visiting each if there are none.

Any other step scores an event that nobody has labelled, or gives an id its first label.
"""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from streamnb.core.fold import Fold
from streamnb.log.records import LABELLING, SILENCE, TEACHING, Lessons, Steps


class Unusual(NamedTuple):
    """Both may hold more rows than they need to."""

    rows: list[int]  # without features, perhaps a duplicate, or about an id that has votes
    may_have_entry: set[int]


def find_unusual(fold: Fold, record: Lessons) -> Unusual:
    steps, unusual = record.steps, Unusual([], set())
    entered, waiting = _known_ids(fold, record)
    delivered = bisect_right(steps.offsets, fold.marks.get(record.stream or "", -1))
    is_suspicious = entered or waiting or delivered or SILENCE in steps.sources
    if not is_suspicious and all(steps.features) and len(set(steps.ids)) == len(steps):
        return unusual
    columns = zip(steps.actions, steps.ids, steps.sources, steps.features, strict=True)
    for row, (action, id, source, features) in enumerate(columns):
        teaches = action in TEACHING
        if id in entered:
            unusual.may_have_entry.add(row)
            unusual.rows.append(row)
        elif (
            id in waiting
            or not features
            or (teaches and row < delivered)
            or (action in LABELLING and source == SILENCE)  # see `Vote.namesake`
        ):
            unusual.rows.append(row)
        if teaches:
            (entered if features else waiting).add(id)
    return unusual


def _known_ids(fold: Fold, record: Lessons) -> tuple[set[str], set[str]]:
    """Of any of the record's models: those that have or may get an entry, and those that wait."""
    entered, waiting = set[str](), set[str]()
    for model, ids in _ids_by_model(record.steps, len(record.specs)).items():
        if named := fold.models.get(model):
            entered.update(named.ledger.places(ids))
            if len(record.specs) > 1:  # a step of one of its layers may pass these on to it
                entered.update(id for _, id, _ in named.facts.disagreements)
        if fold.waiting:
            waiting.update(id for id in ids if (model, id) in fold.waiting)
    return entered, waiting


def _ids_by_model(steps: Steps, models: int) -> dict[str, list[str]]:
    if models == 1 and steps.ids:
        return {steps.models[0]: steps.ids}
    ids = defaultdict(list)
    for model, id in zip(steps.models, steps.ids, strict=True):
        ids[model].append(id)
    return ids
