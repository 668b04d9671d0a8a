"""Lines in the log when a source cannot be trusted, or a model's precision cannot be kept."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from streamnb.core.named_model import NamedModel
from streamnb.runtime.operations.sources import ADVICE, Finding, findings
from streamnb.runtime.report import Report
from streamnb.runtime.worker import Worker

logger = logging.getLogger(__name__)

_QUIET_VERSIONS = 300  # after a warning, so that a model on the edge does not fill the log
_SOURCES_A_LABEL = 10  # that may be looked at


@dataclass
class _Told:
    findings: dict[str, tuple[Finding, int]] = field(default_factory=dict)  # with the version
    unchecked_labels: int = 0
    is_kept: bool = True
    not_kept_at: int = -_QUIET_VERSIONS


class TrustLog:
    """It looks at the models that this worker's events and labels go to."""

    def __init__(self, worker: Worker) -> None:
        self._models, self._rules = worker.fold.models, worker.rules
        self._told: WeakKeyDictionary[NamedModel, _Told] = WeakKeyDictionary()

    def observe(self, report: Report) -> None:
        labels: Counter[str] = Counter()
        for (name, _), count in report.outcomes.items():
            labels[name] += count
        for name in {*report.models, *labels} & self._models.keys():
            named = self._models[name]
            told = self._told.setdefault(named, _Told())
            told.unchecked_labels += labels[name]
            if _SOURCES_A_LABEL * told.unchecked_labels >= max(len(named.sources), 1):
                _check_sources(named, told)
            if target := self._rules.of(name).settings.precision:
                _check_precision(named, target, told)


def _check_sources(named: NamedModel, told: _Told) -> None:
    found, told.unchecked_labels = findings(named), 0
    told.findings = {
        source: (finding, version)
        for source, (finding, version) in told.findings.items()
        if found.get(source) == finding or named.version < version + _QUIET_VERSIONS
    }
    for source in sorted(found.keys() - told.findings.keys()):
        told.findings[source] = found[source], named.version
        logger.warning(
            "model %r: the source %r %s",
            *(named.name, source, ADVICE[found[source]]),
            extra={"model": named.name, "source": source, "finding": found[source]},
        )


def _check_precision(named: NamedModel, target: float, told: _Told) -> None:
    audits, extra = named.facts.audits, {"model": named.name}
    is_kept = audits.threshold(target) is not None
    if is_kept and not told.is_kept:
        told.is_kept = True
        message = "model %r can now keep its precision of %g, and gives ok verdicts"
        logger.warning(message, named.name, target, extra=extra)
    elif told.is_kept and not is_kept and named.version >= told.not_kept_at + _QUIET_VERSIONS:
        told.is_kept, told.not_kept_at = False, named.version
        message = "model %r cannot keep its precision of %g, so all its verdicts are unsure. %s"
        logger.warning(message, named.name, target, audits.why_not_kept(), extra=extra)
