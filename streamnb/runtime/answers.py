"""From what came of a batch's steps to an answer for each input."""

from collections import defaultdict
from typing import cast

from streamnb.config.model import ModelSettings
from streamnb.core.outcomes import Rows
from streamnb.events import Answer, DeadLetter, Prediction, Receipt, Status, input_of
from streamnb.log.records import COMPLETE, LEARN, SCORE
from streamnb.models.protocol import ENOUGH, Run, by_name
from streamnb.readings import allows_ok
from streamnb.runtime.prepare import DecodedBatch

_SCORED = (LEARN, SCORE, COMPLETE)


def decide(
    settings: ModelSettings, run: Run | Rows, named: list[dict[str, float]]
) -> tuple[list[str | None], list[Status]]:
    """For each event, the class of least expected cost, and how far that can be trusted."""
    if costs := settings.costs:  # the status then goes by the label's share of the cost at stake
        stakes = [{name: p * costs.get(name, 1) for name, p in own.items()} for own in named]
        named = [
            {name: stake / total for name, stake in own.items()}
            for own, total in zip(stakes, [sum(own.values()) for own in stakes], strict=True)
        ]
    labels = [max(own, key=own.__getitem__) if own else None for own in named]
    warm_up, usual, needed = settings.warm_up, settings.confidence, settings.class_confidence.get
    return labels, [
        "warming_up"
        if label is None or support < warm_up or lacking >= 0
        else "ok"
        if (lacking == ENOUGH or allows_ok(lacking, label)) and own[label] >= needed(label, usual)
        else "unsure"
        for label, own, support, lacking in zip(
            labels, named, run.supports, run.lacking, strict=True
        )
    ]


def _decide_all(
    decoded: DecodedBatch, rows: Rows, named: list[dict[str, float]]
) -> tuple[list[str | None], list[Status]]:
    by_model: dict[str, list[int]] = defaultdict(list)
    if len(decoded.rules) == 1:
        return decide(next(iter(decoded.rules.values())).settings, rows, named)
    for row, model in enumerate(decoded.steps.models):
        by_model[model].append(row)
    labels: list[str | None] = [None] * len(named)
    statuses: list[Status] = ["warming_up"] * len(named)
    for model, own in by_model.items():
        decided = decide(decoded.rules[model].settings, rows.take(own), [named[row] for row in own])
        for row, label, status in zip(own, *decided, strict=True):
            labels[row], statuses[row] = label, status
    return labels, statuses


def answers_to(decoded: DecodedBatch, rows: Rows) -> list[Answer]:
    batch, steps = decoded.batch, decoded.steps
    named = list(map(by_name, rows.classes, rows.probabilities))
    columns = (steps.ids, steps.models, rows.versions, *_decide_all(decoded, rows, named), named)
    answers: list[Answer] = [
        {
            "id": id,
            "model": model,
            "version": version,
            "label": label,
            "status": status,
            "probabilities": own,
        }
        for id, model, version, label, status, own in zip(*columns, strict=True)
    ]
    predictions = cast(list[Prediction], answers)
    for row, lacking in enumerate(rows.lacking if max(rows.lacking, default=ENOUGH) >= 0 else ()):
        if lacking >= 0:
            predictions[row]["needs"] = rows.classes[row][lacking]
    for row, outcome in enumerate(rows.outcomes if "conflict" in rows.outcomes else ()):
        if outcome == "conflict":
            predictions[row]["conflict"] = True
    for row, event in enumerate(decoded.events):
        if event.meta is not None:
            predictions[row]["meta"] = event.meta
    for row, known_label in enumerate(rows.known_labels if any(rows.known_labels) else ()):
        if known_label is not None:
            predictions[row]["known_label"] = known_label
    for row in decoded.terms:
        if explanation := rows.explanations[row]:
            predictions[row]["explanation"] = explanation
    for row, action in enumerate(steps.actions if any(steps.actions) else ()):
        if action not in _SCORED:
            answers[row] = Receipt(
                steps.ids[row], steps.models[row], rows.outcomes[row] or "repeated"
            )
    for row, why in decoded.rejected.items():
        input = input_of(batch.payloads[row])
        answers[row] = DeadLetter(why.kind, why.reason, batch.origin, batch.offsets[row], input)
    return answers
