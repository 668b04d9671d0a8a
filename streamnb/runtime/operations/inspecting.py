"""What the models hold."""

from collections import Counter
from typing import Any

from streamnb.config.model import ModelSettings
from streamnb.core.jobs import running
from streamnb.core.named_model import NamedModel
from streamnb.models import registry
from streamnb.runtime.operations.common import Slices, chosen
from streamnb.runtime.worker import Worker


def inspect(worker: Worker, model: str | None = None) -> Slices:
    """What `inspect --json` prints."""
    fold, intake, described = worker.fold, worker.replica.intake, {}
    pending, waiting = intake.pending.counts(), Counter(name for name, _ in fold.waiting)
    for named in chosen(fold, model):
        counts = {"pending_events": pending[named.name], "waiting_labels": waiting[named.name]}
        described[named.name] = _describe(named) | counts
        settings = worker.settings.of_model(named.name)
        described[named.name]["precision"] = precision_of(named, settings)
        if named.challenger:
            yield None
        described[named.name]["challenger"] = _challenger(named)
        if len(described) < len(fold.models) and model is None:
            yield None
    return {
        "models": described,
        "log_position": fold.position,
        "pending_events": sum(pending.values()),
        "waiting_labels": len(fold.waiting),
        "unmatched_labels": fold.unmatched,
        "late_labels": worker.too_late.count,
        "dead_letters": len(intake.dead_letters),
        "limits": fold.limits.model_dump(),
        "jobs": [
            {"command": type(job.command).__name__.lower(), "done": running.progress(fold, job)}
            for job in fold.jobs
        ],
    }


def models(worker: Worker) -> Slices:
    yield None
    return list(worker.fold.models)


def precision_of(named: NamedModel, settings: ModelSettings) -> dict[str, Any] | None:
    """A command may be given no settings. Those of the model's latest label then stand in."""
    audits = named.facts.audits
    if settings.precision or settings.audit:
        return audits.describe(settings.precision, settings.audit)
    return audits.describe(*audits.aim) if audits.aim else None


def _describe(named: NamedModel) -> dict[str, Any]:
    spec = named.model.spec
    newest = registry.newest_spec(spec).version
    return {
        "version": named.version,
        **named.model.describe(),
        "upgrade": newest if newest > spec.version else None,
        "sources": dict(sorted((+named.sources).items())),
        "overridden_labels": named.overridden(),
        "frozen_lessons": named.learner.facts.frozen,
        "mixing": bool(named.mixing()),
    }


def _challenger(named: NamedModel) -> dict[str, Any] | None:
    if (challenger := named.challenger) is None:
        return None
    return {
        "number": named.facts.challengers,
        "rollback": named.facts.was_promoted,
        "digest": challenger.model.digest(),
        "settings": challenger.model.spec.model_dump(),
        "lessons_to_learn": challenger.remaining(),
        "comparison": named.facts.comparison.describe(),
    }
