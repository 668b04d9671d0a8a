"""Where verdicts and labels meet a model's audits and echoes. `audits.py` has the idea."""

from collections import defaultdict

from streamnb.core.audits import Asked, is_marked
from streamnb.core.fold import Fold
from streamnb.core.named_model import NamedModel
from streamnb.core.outcomes import Changes, ClassChange
from streamnb.core.votes import Vote
from streamnb.log.verdict import Policy, Verdict


def hold_to_target(named: NamedModel | None, policy: Policy, verdict: Verdict) -> None:
    """A verdict that would otherwise be ok must also reach the threshold of its class."""
    if policy.precision and verdict.certainty is not None:
        threshold = named.facts.audits.threshold(policy.precision, verdict.label) if named else None
        if threshold is None or verdict.certainty < threshold:
            verdict.status = "unsure"


def mark(policy: Policy, id: str, verdict: Verdict) -> None:
    verdict.audit = verdict.status == "ok" and is_marked(id, policy.audit)


def count_label(
    named: NamedModel, policy: Policy, id: str, verdict: Verdict, label: str, source: str
) -> None:
    """An id's first label, if its verdict asked for one."""
    if verdict.certainty is None or verdict.label is None:
        return
    if verdict.audit or verdict.status == "unsure":
        share = policy.audit if verdict.audit else 0
        asked = Asked(id, verdict.version or 0, verdict.label, verdict.certainty, share)
        named.facts.audits.add(asked, label, source)
        named.unsaved = True


def count_agreement(named: NamedModel, verdict: Verdict, label: str, source: str) -> None:
    """An id's first label, from a source that could have seen the verdict."""
    predicted, facts = verdict.label, named.facts
    probability = 1.0  # so that nothing is expected of a model that is warming up
    if predicted is not None and verdict.status != "warming_up":
        probability = verdict.probabilities.get(predicted, 1.0)
    if facts.echoes.add(source, verdict.version or 0, label == predicted, probability):
        facts.audits.ignore(facts.echoes.named())
    named.unsaved = True


def count_revote(named: NamedModel, id: str, votes: list[Vote]) -> None:
    if named.facts.audits.rows:
        label, source = (votes[-1].label, votes[-1].source) if votes else (None, "")
        named.facts.audits.relabel(id, label, source)
        named.unsaved = True


def follow_command(fold: Fold, changes: Changes) -> None:
    """What an undo, an erase, a rename or a retirement has done in one record."""
    for model, id, _ in changes.relabelled:
        if (named := fold.models.get(model)) and named.facts.audits.rows:
            entry = named.ledger.get(id)
            count_revote(named, id, entry.votes if entry else [])
    if changes.classes:
        _rename_classes(fold, changes.classes)
    if changes.source is not None:
        names = fold.models if changes.source_models is None else changes.source_models
        for named in filter(None, map(fold.models.get, names)):
            _forget_source(named, changes.source)


def _rename_classes(fold: Fold, changes: list[ClassChange]) -> None:
    by_model: dict[str | None, list[ClassChange]] = defaultdict(list)
    for change in changes:
        by_model[change.model].append(change)
    for named in fold.models.values():
        if named.facts.audits.rows:
            for _, old, new in by_model[named.name] + by_model[named.model.spec.parent]:
                named.facts.audits.rename(old, new)
                named.unsaved = True


def _forget_source(named: NamedModel, source: str) -> None:
    echoes = named.facts.echoes
    if source in echoes.sources:
        if echoes.forget(source):
            named.facts.audits.ignore(echoes.named())
        named.unsaved = True
