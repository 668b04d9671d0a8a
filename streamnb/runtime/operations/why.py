"""From a verdict to the words that decided it, and to the lessons that taught those words."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from streamnb.core.entries import Entry
from streamnb.core.named_model import NamedModel
from streamnb.core.scoring import with_ids
from streamnb.core.verdicts import verdict_of
from streamnb.decoding import decode_all
from streamnb.errors import Rejected
from streamnb.events import Event, Explanation
from streamnb.log.verdict import Verdict, decode_verdict
from streamnb.models.protocol import ENOUGH, Run, Terms
from streamnb.runtime import words
from streamnb.runtime.operations.common import Slices, history_of, iso, lesson_of, model_named
from streamnb.runtime.operations.subjects import described, past_verdicts, with_subjects
from streamnb.runtime.operations.teachers import strongest
from streamnb.runtime.past import About, PastVerdict
from streamnb.runtime.pending import Pending
from streamnb.runtime.ports import Batch
from streamnb.runtime.sender_rules import REASONS
from streamnb.runtime.worker import Worker

_RECENT, _DECIDING = 20, 8
_NO_ID = "(no id)"
_ONLY_SUBJECT = (
    "Of its words, only the subject and the addresses are kept. To see the others, give the "
    "message itself."
)
_NO_WORDS = (
    "Its words are not kept: a model holds only their hashes. To see them, give the message itself."
)
_HOW_TO_KEEP = "With monitoring.keep_subjects = true, the deciding words of new verdicts are kept."
_NO_LONGER = (
    "The deciding words are kept only for the latest verdicts of all models (monitoring.history)."
)
_NO_EVENT = (
    "Only its verdict is kept, since the event has no label and is no longer pending "
    "(limits.pending_events). To see the evidence, give the message itself."
)


@dataclass
class _Case:
    """What is known of the event that is asked about."""

    model: str
    id: str
    named: NamedModel | None
    parent: NamedModel | None
    entry: Entry | None
    pending: Pending | None
    features: bytes  # empty if only the history knows it
    event: Event | None  # with its content


def why(
    worker: Worker,
    model: str | None = None,
    id: str | None = None,
    event: bytes | None = None,
    verdict: int | None = None,
) -> Slices:
    """For an id, or for an event with content, as JSON. It changes nothing, and counts nowhere.

    `verdict` is the number of one in the history, to be explained in place of the id's last.
    """
    given = None
    if event is not None:
        given, id = _decoded(worker, event)
        model = model or (given.model if given.model != "default" else None)
    if id is None:
        raise Rejected("invalid", "give an id, or an event")
    past: list[PastVerdict] = yield from past_verdicts(worker, id)
    name = model or (yield from _model_of(worker, id, past))
    [about] = yield from with_subjects(worker, [{"model": name, "id": id}])
    kept = [kept for kept in past if kept.model == name]
    case = _case(worker, name, id, given, is_in_history=bool(kept))
    answer = _verdicts(worker, case, kept, verdict)
    if case.entry or case.pending or kept:  # or else the subject is of a layer's event of this id
        answer |= {key: text for key, text in about.items() if key in About._fields}
    family = case.parent.name if case.parent else name  # elsewhere the id is another event's
    answer["verdicts"] = [
        _listed(v) for v in past if v.model == name or family in (v.model, v.parent)
    ]
    if reason := REASONS.get(answer["prediction"].get("rule", "")):
        answer["notes"].append(f"Its sender had a say in the verdict: {reason}.")
    if case.features:
        spelled = _spelled(worker, case, kept, answer)
        yield from _explain(worker, case, spelled, answer)
    else:
        answer["notes"].append(_NO_EVENT)
    return answer


def _decoded(worker: Worker, event: bytes) -> tuple[Event, str]:
    [decoded] = worker.prepare([Batch("", "", [0], [event])])
    if decoded.rejected or not decoded.steps.features[0]:
        raise decoded.rejected.get(0) or Rejected("invalid", "the event has no content")
    [id] = decoded.steps.ids
    return decoded.events[0], _NO_ID if id == "-0" else id


def _case(worker: Worker, model: str, id: str, event: Event | None, is_in_history: bool) -> _Case:
    fold, rules = worker.fold, worker.rules.of(model)
    named, parent = fold.models.get(model), fold.parent(rules.spec.get("parent"), model)
    entry = named.ledger.get(id) if named else None
    pending = worker.replica.intake.pending.find([(model, id)]).get((model, id))
    if not (named or parent or pending or is_in_history):
        model_named(fold, model)  # which refuses
    if event is not None:
        features = rules.features(event)
    elif named and entry:
        features = named.ledger.features(entry)
    elif pending or is_in_history:
        features = pending.features if pending else b""
    else:
        raise _unknown(worker, model, id)
    if event is None and features:
        recent, _ = decode_all(list(islice(worker.recent.with_id(id), _RECENT)), worker.limits)
        event = next((event for event in recent if rules.features(event) == features), None)
    return _Case(model, id, named, parent, entry, pending, features, event)


def _verdicts(
    worker: Worker, case: _Case, kept: list[PastVerdict], number: int | None
) -> dict[str, Any]:
    """The verdict that was given, today's, and the labels."""
    scorer, score = case.named or case.parent, None
    if scorer and case.features:
        if misfit := scorer.model.misfit(case.features):
            raise Rejected("invalid", misfit)
        score = scorer.model.run([case.features], [None], None, worker.fold.under(scorer))
    now = _verdict(worker, case.model, case.named.version if case.named else 0, score)
    then = _as_given(worker, case.model, case.entry, case.pending)
    scored = case.pending.time if case.pending and case.pending.verdict else 0
    if chosen := _chosen(kept, number, then):
        is_same = then and (then["version"], then["label"]) == (chosen.version, chosen.label)
        then = _as_kept(chosen) | (then if then and is_same else {})
        scored = chosen.time
    votes = case.entry.votes if case.entry else worker.fold.waiting.get((case.model, case.id), [])
    return {
        "prediction": {"id": case.id, "model": case.model} | (then or now),
        "verdict": chosen and chosen.number,
        "scored": iso(scored),
        "stored": then is not None,
        "now": now,
        "history": history_of(votes),
        "explanation": None,
        "words_known": False,
        "notes": [],
        "lessons": [],
        "nearest": [],
    }


def _chosen(
    kept: list[PastVerdict], number: int | None, then: dict[str, Any] | None
) -> PastVerdict | None:
    """Of the history's verdicts: the one that is asked for, or else the one that `then` is."""
    asked = (verdict for verdict in kept if verdict.number == number)
    alike = (
        verdict
        for verdict in kept
        if not then or (verdict.version, verdict.label) == (then["version"], then["label"])
    )
    return next(asked, None) or next(alike, None)


def _spelled(
    worker: Worker, case: _Case, kept: list[PastVerdict], answer: dict[str, Any]
) -> Sequence[Terms]:
    """Notes in the answer how much of it is known."""
    rules = worker.rules.of(case.model)
    deciding = [word for verdict in kept for word in verdict.words or ()]
    answer["words_known"] = bool(case.event or deciding or not words.has_words(case.features))
    if case.event:
        return rules.terms(case.event)
    about = About(*(answer.get(key, "") for key in About._fields))
    if not answer["words_known"] and answer["prediction"]["label"] is not None:
        remedy = _NO_LONGER if worker.settings.monitoring.keeps_content else _HOW_TO_KEEP
        answer["notes"].append(_ONLY_SUBJECT if any(about) else f"{_NO_WORDS} {remedy}")
    return words.spell_again(case.features, deciding, about, rules.style)


def _explain(
    worker: Worker, case: _Case, spelled: Sequence[Terms], answer: dict[str, Any]
) -> Slices:
    """Adds to the answer why the model, as it is now, would choose the class of the verdict."""
    if (scorer := case.named or case.parent) is None:
        return
    under, given, now = worker.fold.under(scorer), answer["prediction"], answer["now"]
    known = [*scorer.model.fields, *(under.fields if under else ())]
    if unread := words.what_was_not_read(case.features, known):
        answer["notes"].append(unread)
    classes = words.contest(given["label"], now["probabilities"])
    if not (
        classes and (explanation := scorer.model.explain(case.features, spelled, under, classes))
    ):
        return
    answer["explanation"] = with_ids(explanation, case.named)
    nearest = _nearest(case.named, explanation, case.id) if case.named else []
    before = given["version"] if answer["stored"] and scorer is case.named else None
    teachers = [(scorer, before), *([(case.parent, None)] if case.named and case.parent else [])]
    found = yield from strongest(worker, teachers, case.features, classes, case.id)
    speaking = words.speaking_for(explanation, spelled, overturned=classes[0] != now["label"])
    lessons = [
        lesson | {"score": share, "words": words.shared_with(speaking, features)}
        for share, _, lesson, features in found
    ]
    answer["lessons"] = yield from with_subjects(worker, lessons)
    answer["nearest"] = yield from with_subjects(worker, nearest)


def _nearest(named: NamedModel, explanation: Explanation, id: str) -> list[dict[str, Any]]:
    """As lessons, where the ledger still has them, and without the event itself."""
    distances = {
        near["id"]: near["distance"] for near in explanation.get("nearest", ()) if "id" in near
    }
    entries = named.ledger.find([other for other in distances if other != id])
    return [
        lesson_of(named, entries[other]) | {"distance": distance}
        for other, distance in distances.items()
        if other in entries and entries[other].label is not None
    ]


def _model_of(worker: Worker, id: str, past: list[PastVerdict]) -> Slices:
    """The model that knows the id, and by preference the default one."""
    fold, pending = (
        worker.fold,
        [event.model for event in worker.replica.intake.pending.with_id(id)],
    )
    for name in dict.fromkeys(["default", *pending, *fold.models]):
        if name in pending or (name in fold.models and fold.models[name].ledger.places([id])):
            return name
        yield None
    if past:
        return past[0].model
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
    policy = worker.rules.of(model).policy
    score = score or Run([], [[]], [0], [ENOUGH], [b""])
    verdict = verdict_of(policy, version, score, worker.fold.models.get(model))
    return _facts_of(verdict)


def _facts_of(verdict: Verdict) -> dict[str, Any]:
    facts = {"version": verdict.version, "label": verdict.label, "status": verdict.status}
    marks = {"audit": verdict.audit, "unfamiliar": verdict.unfamiliar, "rule": verdict.rule}
    given = {key: mark for key, mark in marks.items() if mark}
    return facts | {"probabilities": verdict.probabilities} | given


def _as_given(
    worker: Worker, model: str, entry: Entry | None, pending: Pending | None
) -> dict[str, Any] | None:
    if entry and not entry.verdict and (entry.label is not None or not pending):
        return _verdict(worker, model, entry.version, worker.fold.models[model].score_of(entry))
    if not (stored := (entry and entry.verdict) or (pending and pending.verdict)):
        return None
    verdict = decode_verdict(stored)
    p = verdict.probabilities
    if verdict.status is None:  # kept by a rebuild, or by format 1
        support = 2**31 if verdict.support is None else verdict.support
        score = Run(list(p), [list(p.values())], [support], [ENOUGH], [b""])
        return _verdict(worker, model, verdict.version, score)
    return _facts_of(verdict)


def _as_kept(verdict: PastVerdict) -> dict[str, Any]:
    """With the likeliest classes only."""
    facts = {"version": verdict.version, "label": verdict.label, "status": verdict.status}
    return facts | {"probabilities": dict(verdict.classes)} | verdict.marks


def _listed(verdict: PastVerdict) -> dict[str, Any]:
    deciding = [] if "rule" in verdict.marks else verdict.words or []
    speaking = [word.term for word in deciding if word.score > 0]
    return {
        "number": verdict.number,
        "time": iso(verdict.time),
        "model": verdict.model,
        "source": verdict.source,
        **_as_kept(verdict),
        **described(verdict.about),
        "words": list(dict.fromkeys(speaking))[:_DECIDING],
    }
