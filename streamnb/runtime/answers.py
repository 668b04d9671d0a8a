"""From what came of a batch's steps to an answer for each input."""

from streamnb.core.outcomes import Rows
from streamnb.core.verdicts import SCORED
from streamnb.decoding import input_of
from streamnb.events import Answer, DeadLetter, Prediction, Receipt
from streamnb.log.verdict import Verdict
from streamnb.runtime.prepare import DecodedBatch


def answers_to(decoded: DecodedBatch, rows: Rows) -> list[Answer]:
    steps, answers = decoded.steps, list[Answer]()
    columns = zip(steps.actions, steps.ids, steps.models, rows.verdicts, strict=True)
    for row, (action, id, model, verdict) in enumerate(columns):
        if action in SCORED and verdict:
            answers.append(_prediction(id, model, verdict, decoded, rows, row))
        else:
            answers.append(Receipt(id, model, rows.outcomes[row] or "repeated"))
    batch = decoded.batch
    for row, why in decoded.rejected.items():
        input = input_of(batch.payloads[row])
        answers[row] = DeadLetter(why.kind, why.reason, batch.origin, batch.offsets[row], input)
    return answers


def note_rules(answers: list[Answer], rows: Rows) -> None:
    """Where a rule has changed a prediction, that is the verdict which was given."""
    for answer, verdict in zip(answers, rows.verdicts, strict=True):
        if verdict and type(answer) is dict and "rule" in answer:
            verdict.label, verdict.status = answer["label"], answer["status"]
            verdict.rule = answer["rule"]


def _prediction(
    id: str, model: str, verdict: Verdict, decoded: DecodedBatch, rows: Rows, row: int
) -> Prediction:
    prediction: Prediction = {
        "id": id,
        "model": model,
        "version": rows.versions[row],
        "label": verdict.label,
        "status": verdict.status or "warming_up",
        "probabilities": verdict.probabilities,
    }
    if (lacking := rows.lacking[row]) >= 0:
        prediction["needs"] = rows.classes[row][lacking]
    if verdict.unfamiliar:
        prediction["unfamiliar"] = True
    if verdict.audit:
        prediction["audit"] = True
    if rows.outcomes[row] == "conflict":
        prediction["conflict"] = True
    if (meta := decoded.events[row].meta) is not None:
        prediction["meta"] = meta
    if (known_label := rows.known_labels[row]) is not None:
        prediction["known_label"] = known_label
    if explanation := rows.explanations[row]:
        prediction["explanation"] = explanation
    return prediction
