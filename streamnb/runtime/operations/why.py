"""From a verdict to the words that decided it, and to the lessons that taught those words."""

import heapq
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from pydantic_core import from_json

from streamnb.core.entries import Entry
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import Rows
from streamnb.errors import Rejected
from streamnb.events import Explanation, decode_all
from streamnb.models.protocol import ENOUGH, Run, Terms, by_name
from streamnb.packing import header_of
from streamnb.runtime.answers import decide
from streamnb.runtime.operations.common import (
    Slices,
    history_of,
    iso,
    lesson_of,
    model_named,
)
from streamnb.runtime.ports import Batch, Pending
from streamnb.runtime.worker import Worker

_LESSONS, _WORDS, _RECENT = 10, 6, 20
_NO_ID = "(no id)"


def why(
    worker: Worker, model: str | None = None, id: str | None = None, event: bytes | None = None
) -> Slices:
    """For an id, or for an event with content, as JSON. It changes nothing, and counts nowhere."""
    fold, given = worker.fold, None
    if event is not None:
        [decoded] = worker.prepare([Batch("", "", [0], [event])])
        if decoded.rejected or not decoded.steps.features[0]:
            raise decoded.rejected.get(0) or Rejected("invalid", "the event has no content")
        given, id = (
            decoded.events[0],
            _NO_ID if decoded.steps.ids[0] == "-0" else decoded.steps.ids[0],
        )
        model = model or (given.model if given.model != "default" else None)
    if id is None:
        raise Rejected("invalid", "give an id, or an event")
    name = model or (yield from _model_of(worker, id))
    named, rules = fold.models.get(name), worker.rules.of(name)
    parent = fold.parent(rules.spec.get("parent"), name)
    entry = named.ledger.get(id) if named else None
    pending = next(iter(worker.replica.intake.pending.find(name, [id])), None)
    scorer = named or parent or (None if pending else model_named(fold, name))
    if given is not None:
        features = rules.features(given)
    elif named and entry:
        features = named.ledger.features(entry)
    elif pending:
        features = pending.features
    else:
        raise _unknown(worker, name, id)
    if given is None:
        recent, _ = decode_all(list(islice(worker.recent.with_id(id), _RECENT)), worker.limits)
        given = next((event for event in recent if rules.features(event) == features), None)
    spelled = rules.terms(given) if given else None
    under = fold.under(scorer) if scorer else None
    if scorer and (misfit := scorer.model.misfit(features)):
        raise Rejected("invalid", misfit)
    score = scorer.model.run([features], [None], None, under) if scorer else None
    now = _verdict(worker, name, named.version if named else 0, score)
    then = _as_given(worker, name, entry, pending)
    votes = entry.votes if entry else fold.waiting.get((name, id), [])
    answer: dict[str, Any] = {
        "prediction": {"id": id, "model": name} | (then or now),
        "scored": iso(pending.time) if pending and pending.verdict else None,
        "stored": then is not None,
        "now": now,
        "history": history_of(votes),
        "explanation": None,
        "words_known": spelled is not None,
        "lessons": [],
    }
    if scorer and (classes := _contest(then or now, now)):
        explanation = scorer.model.explain(features, spelled, under)
        answer["explanation"] = explanation = _seen_from(classes, explanation)
        before = (then or {}).get("version") if scorer is named else None
        teachers = [(scorer, before), *([(parent, None)] if named and parent else [])]
        found = yield from _strongest(worker, teachers, features, classes, id)
        words = _words(explanation, spelled, overturned=classes[0] != now["label"])
        answer["lessons"] = [
            lesson | {"score": share, "words": _shared(words, own)}
            for share, _, lesson, own in found
        ]
    return answer


def _model_of(worker: Worker, id: str) -> Slices:
    """The model that knows the id, and by preference the default one."""
    fold, pending = worker.fold, [own.model for own in worker.replica.intake.pending.with_id(id)]
    for name in dict.fromkeys(["default", *pending, *fold.models]):
        if name in pending or (name in fold.models and fold.models[name].ledger.places([id])):
            return name
        yield None
    return "default" if len(fold.models) != 1 else next(iter(fold.models))


def _unknown(worker: Worker, model: str, id: str) -> Rejected:
    if votes := worker.fold.waiting.get((model, id)):
        reason = f"{votes[-1].source!r} has labelled {id!r}, but its event has not come"
    else:
        reason = (
            f"model {model!r} knows no id {id!r}: it has no label, and is not pending on this "
            "worker (limits.pending_events). Give the message itself."
        )
    return Rejected("not_found", reason)


def _verdict(worker: Worker, model: str, version: int | None, score: Run | None) -> dict[str, Any]:
    p = by_name(score.classes, score.probabilities[0]) if score else {}
    [label], [status] = decide(worker.rules.of(model).settings, score or Rows(1), [p])
    return {"version": version, "label": label, "status": status, "probabilities": p}


def _as_given(
    worker: Worker, model: str, entry: Entry | None, pending: Pending | None
) -> dict[str, Any] | None:
    if entry and not entry.verdict and (entry.label is not None or not pending):
        return _verdict(worker, model, entry.version, worker.fold.models[model].score_of(entry))
    if not (stored := (entry and entry.verdict) or (pending and pending.verdict)):
        return None
    facts: dict[str, Any] = from_json(stored)
    if "status" in facts:
        return facts
    p = facts["probabilities"]  # kept by a rebuild, or by format 1
    score = Run(list(p), [list(p.values())], [facts.get("support", 2**31)], [ENOUGH], [b""])
    return _verdict(worker, model, facts.get("version"), score)


def _contest(verdict: dict[str, Any], now: dict[str, Any]) -> tuple[str, str] | None:
    """The verdict's class and its nearest rival, if the model still knows both."""
    label, p = verdict["label"], now["probabilities"]
    rival = max((name for name in p if name != label), key=p.__getitem__, default=None)
    return (label, rival) if label in p and rival is not None else None


def _seen_from(classes: tuple[str, str], explanation: Explanation | None) -> Explanation | None:
    """An explanation is of the two likeliest classes, in today's order."""
    if explanation is None or (explanation["against"], explanation["label"]) != classes:
        return explanation
    explanation["label"], explanation["against"] = classes
    explanation["score"] *= -1
    for field in explanation["fields"]:
        field["score"], field["rest"] = -field["score"], -field["rest"]
        for term in field["terms"]:
            term["score"] *= -1
    return explanation


def _strongest(
    worker: Worker,
    teachers: list[tuple[NamedModel, int | None]],
    features: bytes,
    classes: tuple[str, str],
    id: str,
) -> Slices:
    """Of the lessons that were in force at the verdict's version, and still are."""
    best: list[tuple[float, tuple[str, int], dict[str, Any], bytes]] = []
    for named, before in teachers:
        before = named.version + 1 if before is None else before
        head, parent = named.ledger.head, worker.fold.under(named)
        for segment, own in named.ledger.segments(before):
            held = segment.contributions.get(named.learner.number) or [b""] * len(segment)
            shares = named.model.shares(features, classes, (own, segment.labels, held), parent)
            least = best[0][0] if len(best) == _LESSONS else 0.0
            for row in np.flatnonzero(shares > least).tolist():
                if (entry := segment.entry(row)).id != id and _given_at(entry) < before:
                    rank = float(shares[row]), (named.name, -entry.place)
                    found = (*rank, lesson_of(named, entry), bytes(own[row]))
                    (heapq.heappush if len(best) < _LESSONS else heapq.heappushpop)(best, found)
            yield min(segment.places[-1] / head, 1)
    return sorted(best, reverse=True)


def _given_at(entry: Entry) -> int:
    """The version at which its label came into force."""
    same = 1
    while same < len(entry.votes) and entry.votes[-1 - same].label == entry.label:
        same += 1
    return max(entry.votes[-same].version, entry.version)  # it may have waited for its event


def _words(
    explanation: Explanation | None, spelled: Sequence[Terms] | None, overturned: bool
) -> dict[str, set[int]]:
    """The terms that speak for the verdict, strongest first, with their tokens.

    A correction has turned those that decided it to the other side, so then both sides count.
    """
    shown = (
        [term for field in explanation["fields"] for term in field["terms"]] if explanation else []
    )
    speaking = (term for term in shown if overturned or term["score"] > 0)
    strongest = sorted(speaking, key=lambda term: -abs(term["score"]))
    words: dict[str, set[int]] = {term["term"]: set() for term in strongest}
    for token, spelling in (term for field in spelled or () for term in field):
        if spelling in words:
            words[spelling].add(token)
    return words


def _shared(words: dict[str, set[int]], features: bytes) -> list[str]:
    held = set(np.frombuffer(features[len(header_of(features)) :], np.uint32).tolist())
    return [word for word, tokens in words.items() if 2 * len(tokens & held) > len(tokens)][:_WORDS]
