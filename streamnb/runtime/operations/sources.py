"""Who has taught each model, and how far they are believed."""

from collections.abc import Iterable
from typing import Literal, TypedDict

from streamnb.core.named_model import NamedModel
from streamnb.runtime.operations.common import Slices, chosen
from streamnb.runtime.worker import Worker

Finding = Literal["careless", "echo"]


class Source(TypedDict):
    lessons: int
    overridden_labels: int
    trust: float | None  # None where the model keeps none
    finding: Finding | None


ADVICE: dict[Finding, str] = {
    "careless": "disagrees with the model far more often than the other sources do, so its labels "
    "count for little. If they are wrong, `streamnb undo --source` takes them back.",
    "echo": "agrees with the verdicts far more often than their probabilities allow, so its labels "
    "are left out of the accuracy and the audits. If it writes verdicts back as labels, stop "
    "that, and take them back with `streamnb undo --source`.",
}


def sources(worker: Worker, model: str | None = None, layers: bool = False) -> Slices:
    """What `sources --json` prints."""
    described = {}
    for named in chosen(worker.fold, model, layers):
        described[named.name] = _describe(named, sorted({*+named.sources, *named.overridden()}))
        yield None
    return {"models": described}


def findings(named: NamedModel) -> dict[str, Finding]:
    """The sources that something is wrong with, while any of their labels is left."""
    trust = named.model.source_trust()
    found: dict[str, Finding] = {name: "careless" for name in trust if trust[name].distrusted}
    for name in named.facts.echoes.named():
        found[name] = "echo"
    return {name: finding for name, finding in found.items() if named.votes_of(name)}


def foremost_sources(named: NamedModel, limit: int) -> dict[str, Source]:
    """Those with a finding, and then those with the most lessons."""
    largest = (name for name, lessons in named.sources.most_common(limit) if lessons)
    return _describe(named, list(dict.fromkeys([*findings(named), *largest]))[:limit])


def _describe(named: NamedModel, names: Iterable[str]) -> dict[str, Source]:
    trust, found = named.model.source_trust(), findings(named)
    return {
        name: {
            "lessons": named.sources[name],
            "overridden_labels": named.votes_of(name) - named.sources[name],
            "trust": trust[name].trust if name in trust else None,
            "finding": found.get(name),
        }
        for name in names
    }
