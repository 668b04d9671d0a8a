"""From the scores of a record's steps to verdicts, and from each first label to its verdict.

Under `model.precision` a label can move the threshold for the very next verdict. So the rows are
met in their order, and nothing depends on where a record ends.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress, count

from streamnb.core import auditing
from streamnb.core.fold import Fold
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import Rows
from streamnb.core.ports import Key
from streamnb.log.records import ASSUME, COMPLETE, LEARN, SCORE, SCORE_FOR_LABEL, Lessons
from streamnb.log.verdict import Policy, Verdict, decode_verdict, encode_verdict, shortened
from streamnb.models.protocol import ENOUGH, UNFAMILIAR, Run, by_name
from streamnb.readings import allows_ok

SCORED = frozenset((LEARN, COMPLETE, SCORE_FOR_LABEL, SCORE))  # the actions that get a prediction
_USUAL = Policy()


def give_verdicts(fold: Fold, record: Lessons, rows: Rows) -> None:
    """After the record's steps. It fills `rows.verdicts` and `rows.graded`."""
    steps = record.steps
    by_model: dict[str, list[int]] = defaultdict(list)
    for row in compress(count(), map(SCORED.__contains__, steps.actions)):
        by_model[steps.models[row]].append(row)
    for model, scored in by_model.items():
        _decide_rows(record.policies.get(model, _USUAL), rows, scored)
    audited = {name: p for name, p in record.policies.items() if p.audit or p.precision}
    if audited or any(rows.first_labels):
        _meet_in_order(fold, record, rows, audited)


def verdict_of(
    policy: Policy, version: int | None, score: Run, named: NamedModel | None = None
) -> Verdict:
    """For the one event of a run. Under `precision`, only `named` knows the threshold."""
    verdict = _decide(
        policy, version, score.classes, score.probabilities[0], score.supports[0], score.lacking[0]
    )
    auditing.hold_to_target(named, policy, verdict)
    return verdict


def _decide_rows(policy: Policy, rows: Rows, chosen: Iterable[int]) -> None:
    classes, scores, verdicts = rows.classes, rows.probabilities, rows.verdicts
    versions, supports, lacking = rows.versions, rows.supports, rows.lacking
    for row in chosen:
        verdicts[row] = _decide(
            policy, versions[row], classes[row], scores[row], supports[row], lacking[row]
        )


def _decide(
    policy: Policy,
    version: int | None,
    classes: list[str],
    score: list[float],
    support: int,
    lacking: int,
) -> Verdict:
    """The class of least expected cost, and how far that can be trusted."""
    probabilities = by_name(classes, score)
    if not probabilities:
        return Verdict(probabilities, version, None, "warming_up")
    if policy.costs:
        shares = _shares_of_cost(probabilities, policy.costs)
        label = max(shares, key=shares.__getitem__)
    else:
        shares, label = probabilities, classes[score.index(max(score))]
    if support < policy.warm_up or lacking >= 0:
        return Verdict(probabilities, version, label, "warming_up")
    usual = 0 if policy.precision else policy.confidence  # the threshold takes its place
    is_sure = shares[label] >= policy.class_confidence.get(label, usual)
    if not is_sure or not (lacking == ENOUGH or allows_ok(lacking, label)):
        return Verdict(probabilities, version, label, "unsure", unfamiliar=lacking == UNFAMILIAR)
    verdict = Verdict(probabilities, version, label, "ok")
    if policy.audit or policy.precision:
        verdict.certainty = min(probabilities[label], shares[label])
    return verdict


def _shares_of_cost(probabilities: dict[str, float], costs: dict[str, float]) -> dict[str, float]:
    stakes = {name: p * costs.get(name, 1) for name, p in probabilities.items()}
    total = sum(stakes.values())
    return {name: stake / total for name, stake in stakes.items()}


def _meet_in_order(fold: Fold, record: Lessons, rows: Rows, audited: dict[str, Policy]) -> None:
    steps, just_scored = record.steps, dict[Key, Verdict | None]()
    columns = zip(count(), steps.actions, steps.models, steps.ids, rows.first_labels)
    only_labels_matter = not audited and SCORE_FOR_LABEL not in steps.actions
    met = compress(columns, rows.first_labels) if only_labels_matter else columns
    for row, action, model, id, label in met:
        if policy := audited.get(model):
            _audit_row(fold.models.get(model), policy, id, rows, row)
        if action == SCORE_FOR_LABEL:
            just_scored[model, id] = rows.verdicts[row]
        elif action == ASSUME and policy and rows.outcomes[row] == "learned":
            _count_silence(fold.models.get(model), policy, record, row)
        elif label is not None and (named := fold.models.get(model)):
            verdict = rows.graded[row] = _verdict_given(named, record, rows, row, just_scored)
            if rows.is_late[row]:
                auditing.count_agreement(named, verdict, label, rows.first_sources[row])
            if policy:
                auditing.count_label(named, policy, id, verdict, label, rows.first_sources[row])
            named.facts.audits.aim = (policy.precision, policy.audit) if policy else None


def _audit_row(named: NamedModel | None, policy: Policy, id: str, rows: Rows, row: int) -> None:
    if verdict := rows.verdicts[row]:
        auditing.hold_to_target(named, policy, verdict)
        if rows.known_labels[row] is None:
            auditing.mark(policy, id, verdict)
    if named and (votes := rows.revotes[row]) is not None:
        auditing.count_revote(named, id, votes)


def _count_silence(named: NamedModel | None, policy: Policy, record: Lessons, row: int) -> None:
    """Under `silence_means`, people give the commonest label by saying nothing."""
    steps = record.steps
    if named and steps.verdicts[row] and (label := steps.labels[row]):
        verdict = decode_verdict(steps.verdicts[row])
        auditing.count_label(named, policy, steps.ids[row], verdict, label, steps.sources[row])


def _verdict_given(
    named: NamedModel, record: Lessons, rows: Rows, row: int, just_scored: dict[Key, Verdict | None]
) -> Verdict:
    """A late label carries its verdict, unless its event is in the same record."""
    id = record.steps.ids[row]
    if carried := record.steps.verdicts[row]:
        rows.is_late[row] = True
        return decode_verdict(carried)
    if just_scored and (given := just_scored.get((named.name, id))):
        rows.is_late[row] = True
        for place in named.ledger.places([id]).values():
            named.ledger.keep_verdict(place, shortened(encode_verdict(given)))
        return given
    if verdict := rows.verdicts[row]:  # it came with its event
        return verdict
    # Its event has no verdict but its score in the ledger.
    score = Run(
        rows.classes[row], [rows.probabilities[row]], [rows.supports[row]], [rows.lacking[row]], []
    )
    return verdict_of(record.policies.get(named.name, _USUAL), rows.versions[row], score, named)
