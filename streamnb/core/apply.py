"""`apply`: the only way in which the fold changes, for a worker's own records and others' alike.

It reads no clock and no setting, so replicas at one position are the same. No record takes long:
a command that would starts a job, and each `Advance` record carries out one slice of it.
"""

from collections.abc import Mapping, Sequence

from streamnb.config.worker import FoldLimits
from streamnb.core import auditing, building, teaching
from streamnb.core.fold import Fold
from streamnb.core.jobs import importing, rebuilding, running
from streamnb.core.lessons import LessonRules
from streamnb.core.outcomes import Outcomes
from streamnb.core.verdicts import give_verdicts
from streamnb.errors import Rejected
from streamnb.log import records
from streamnb.log.spec import ModelSpec
from streamnb.models.protocol import Terms

_ALL_AT_ONCE = 10_000  # work for each slice of a command of format 1, which has no `Advance`


def apply(
    fold: Fold, record: records.Record, explain: Mapping[int, Sequence[Terms]] | None = None
) -> Outcomes:
    """Fold the next record of the log.

    A worker's own `Lessons` also hold the events that it only scores, each in its place. If there
    are no others, they are not on the log, and change nothing. `explain` is by step.
    """
    outcomes, fold.format = Outcomes(), record.format
    if not isinstance(record, records.Lessons) or record.teaches:
        fold.position += 1
    match record:
        case records.Lessons():
            if record.format > 1 or _has_these_specs(fold, record):
                LessonRules(fold, record, outcomes).follow(explain or {})
            if record.format > 2:
                give_verdicts(fold, record, outcomes.rows)
        case records.Verdicts():
            _keep_verdicts(fold, record)
        case records.SetLimits():
            fold.limits = FoldLimits(**record.limits)
        case records.Remove():
            rebuilding.remove(fold, record.models, outcomes)
        case records.Promote() | records.DropChallenger():
            outcomes.refusal = _change_challenger(fold, record)
        case records.Upload():
            importing.upload(fold, record)
        case records.Advance():
            running.advance(fold, record.work, outcomes)
        case records.Mix():
            if named := fold.models.get(record.model):
                teaching.mix(fold, named, record.work, outcomes)
        case records.Cancel():
            running.cancel(fold, record.job, record.reason, outcomes)
        case _:  # a `records.Command`
            running.start(fold, record, outcomes)
            while record.format == 1 and fold.jobs:
                running.advance(fold, _ALL_AT_ONCE, outcomes)
    if not isinstance(record, records.Lessons):
        auditing.follow_command(fold, outcomes.changes)
    fold.format = records.FORMAT  # for whoever asks what the next record would do
    return outcomes


def _has_these_specs(fold: Fold, record: records.Lessons) -> bool:
    """In format 1 a worker with other settings stopped, and the replicas left its record out."""
    present = fold.models.keys() & record.specs.keys()
    return all(fold.models[name].model.spec == ModelSpec(**record.specs[name]) for name in present)


def _keep_verdicts(fold: Fold, record: records.Verdicts) -> None:
    for model, id, verdict in zip(record.models, record.ids, record.verdicts, strict=False):
        if named := fold.models.get(model):
            for place in named.ledger.places([id]).values():
                named.ledger.keep_verdict(place, verdict)


def _change_challenger(
    fold: Fold, record: records.Promote | records.DropChallenger
) -> Rejected | None:
    """Returns why it did not."""
    name, named = record.model, fold.models.get(record.model)
    if named is None or named.challenger is None:
        return Rejected("invalid", f"model {name!r} has no challenger: run `streamnb challenge`")
    if isinstance(record, records.DropChallenger):
        building.drop_challenger(named)
    elif named.challenger.facts.build:
        return Rejected("invalid", f"the challenger of model {name!r} is still being built")
    elif record.challenger not in (None, named.facts.challengers):
        reason = f"someone has promoted or replaced the challenger of model {name!r} meanwhile"
        return Rejected("changed", f"{reason}. Nothing was changed")
    else:
        building.promote(named)
    fold.note(named)
    return None
