"""How events stand now, read on the worker's thread: their labels, and the classes to offer.

Labels are never copied, since any worker and any command may change them.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import nlargest
from typing import Any

from streamnb.core.entries import Entry
from streamnb.core.fold import Fold
from streamnb.core.ports import Key
from streamnb.models.protocol import by_name
from streamnb.runtime.operations.common import history_of, is_suspect
from streamnb.runtime.worker import Worker

_ALL_UP_TO, _OF_MANY = 7, 4  # classes that are offered


def labels_of(fold: Fold, keys: Sequence[Key]) -> list[dict[str, Any]]:
    """Of each event: its `history` of labels, the oldest first, and whether it is `suspect`."""
    entries = _entries(fold, keys)
    return [
        {"history": history_of(entry.votes), "suspect": is_suspect(fold.models[key[0]], entry)}
        if (entry := entries.get(key))
        else {"history": [], "suspect": False}
        for key in keys
    ]


def classes_for(worker: Worker, keys: Sequence[Key]) -> list[list[tuple[str, float | None]]]:
    """Of each event: the likeliest classes today, or the largest if it cannot be scored again."""
    fold, entries = worker.fold, _entries(worker.fold, keys)
    offered: list[list[tuple[str, float | None]]] = []
    for model, id in keys:
        named = fold.models.get(model)
        scorer = named or fold.parent(worker.settings.of_model(model).parent, model)
        if named and (entry := entries.get((model, id))):
            features = named.ledger.features(entry)
        else:
            pending = worker.replica.intake.pending.find([(model, id)]).get((model, id))
            features = pending.features if pending else b""
        if scorer is None:
            offered.append([])
        elif features and not scorer.model.misfit(features):
            run = scorer.model.run([features], [None], None, fold.under(scorer))
            p = by_name(run.classes, run.probabilities[0])
            offered.append([(name, p[name]) for name in _first(p)])
        else:
            offered.append([(name, None) for name in _first(scorer.model.class_lessons())])
    return offered


def _first(weights: Mapping[str, float]) -> list[str]:
    count = len(weights) if len(weights) <= _ALL_UP_TO else _OF_MANY
    return nlargest(count, weights, key=weights.__getitem__)


def _entries(fold: Fold, keys: Sequence[Key]) -> dict[Key, Entry]:
    ids = defaultdict(list)
    for model, id in keys:
        ids[model].append(id)
    return {
        (model, id): entry
        for model in ids.keys() & fold.models.keys()
        for id, entry in fold.models[model].ledger.find(ids[model]).items()
    }
