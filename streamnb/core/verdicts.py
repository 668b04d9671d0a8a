"""From the scores of a record's steps to verdicts, and from each first label to its verdict."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress, count

from streamnb.core.fold import Fold
from streamnb.core.outcomes import Rows
from streamnb.core.ports import Key
from streamnb.events import Status
from streamnb.log.records import COMPLETE, LEARN, SCORE, SCORE_FOR_LABEL, Lessons
from streamnb.log.verdict import Policy, Verdict, decode_verdict, encode_verdict, shortened
from streamnb.models.protocol import ENOUGH, Run, by_name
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
    if any(rows.first_labels):
        _match_labels(fold, record, rows)


def verdict_of(policy: Policy, version: int | None, score: Run) -> Verdict:
    """For the one event of a run."""
    probabilities = by_name(score.classes, score.probabilities[0])
    return _decide(policy, version, probabilities, score.supports[0], score.lacking[0])


def _decide_rows(policy: Policy, rows: Rows, chosen: Iterable[int]) -> None:
    for row in chosen:
        probabilities = by_name(rows.classes[row], rows.probabilities[row])
        rows.verdicts[row] = _decide(
            policy, rows.versions[row], probabilities, rows.supports[row], rows.lacking[row]
        )


def _decide(
    policy: Policy, version: int | None, probabilities: dict[str, float], support: int, lacking: int
) -> Verdict:
    """The class of least expected cost, and how far that can be trusted."""
    if not probabilities:
        return Verdict(probabilities, version, None, "warming_up")
    shares = _shares_of_cost(probabilities, policy.costs) if policy.costs else probabilities
    label = max(shares, key=shares.__getitem__)
    status: Status = "unsure"
    if support < policy.warm_up or lacking >= 0:
        status = "warming_up"
    elif lacking == ENOUGH or allows_ok(lacking, label):
        is_sure = shares[label] >= policy.class_confidence.get(label, policy.confidence)
        status = "ok" if is_sure else "unsure"
    return Verdict(probabilities, version, label, status)


def _shares_of_cost(probabilities: dict[str, float], costs: dict[str, float]) -> dict[str, float]:
    stakes = {name: p * costs.get(name, 1) for name, p in probabilities.items()}
    total = sum(stakes.values())
    return {name: stake / total for name, stake in stakes.items()}


def _match_labels(fold: Fold, record: Lessons, rows: Rows) -> None:
    """A late label carries its verdict, unless its event is in the same record."""
    steps, just_scored = record.steps, dict[Key, Verdict | None]()
    for row, (action, label) in enumerate(zip(steps.actions, rows.first_labels, strict=True)):
        if action == SCORE_FOR_LABEL:
            just_scored[steps.models[row], steps.ids[row]] = rows.verdicts[row]
        elif label is None:
            continue
        elif steps.verdicts[row]:
            rows.graded[row], rows.is_late[row] = decode_verdict(steps.verdicts[row]), True
        elif just_scored and (given := just_scored.get((steps.models[row], steps.ids[row]))):
            rows.graded[row], rows.is_late[row] = given, True
            _keep(fold, steps.models[row], steps.ids[row], given)
        else:  # it came with its event, or its event has no verdict but its score in the ledger
            if rows.verdicts[row] is None:
                _decide_rows(record.policies.get(steps.models[row], _USUAL), rows, [row])
            rows.graded[row] = rows.verdicts[row]


def _keep(fold: Fold, model: str, id: str, verdict: Verdict) -> None:
    if named := fold.models.get(model):
        for place in named.ledger.places([id]).values():
            named.ledger.keep_verdict(place, shortened(encode_verdict(verdict)))
