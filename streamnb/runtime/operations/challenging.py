"""Building a challenger, and promoting it."""

from typing import Any

from pydantic import ValidationError

from streamnb.config.model import Learning, ModelSettings
from streamnb.core.named_model import NamedModel
from streamnb.errors import Rejected, nearest
from streamnb.features.extract import Style
from streamnb.log import records
from streamnb.log.spec import ModelSpec
from streamnb.packing import TEXT
from streamnb.runtime.operations.common import Count, Slices, model_named
from streamnb.runtime.operations.submitting import check_space, run_job, submit
from streamnb.runtime.worker import Worker


def challenge(
    worker: Worker, model: str, settings: dict[str, Any], without_frozen: bool = False
) -> Slices:
    named = model_named(worker.fold, model)
    spec = _challenger_spec(worker, named, settings)
    frozen, held = named.learner.facts.frozen, len(named.ledger)
    lost = frozen or (named.facts.oldest if named.model.spec.window else 0)
    if lost and spec != named.model.spec and not (0 < spec.window <= held or without_frozen):
        how = "are frozen (limits.ledger_lessons)" if frozen else "have left its window"
        raise Rejected(
            "invalid",
            f"{lost:,} lessons of model {model!r} {how}, and cannot be learned again. Nothing was "
            f"built. --without-frozen builds the challenger from the last {held:,} alone.",
        )
    yield from check_space(worker, [named])
    done = yield from run_job(worker, records.Challenge(model, spec.as_record()))
    if (named := model_named(worker.fold, model)).challenger is None:
        raise Rejected("invalid", "the challenger was dropped while it was being built")
    return done.get(model, {}) | {
        "settings": spec.model_dump(),
        "model": named.model.spec.model_dump(),
    }


def drop_challenger(worker: Worker, model: str) -> Slices:
    submit(worker, records.DropChallenger(model_named(worker.fold, model).name))
    yield None


def promote(worker: Worker, model: str, challenger: Count | None = None) -> Slices:
    """`challenger` is its number in `inspect`. If it is another by now, nothing happens."""
    named = model_named(worker.fold, model)
    replaced = named.model.spec.model_dump()
    submit(worker, records.Promote(model, challenger))
    promoted = {"version": named.version, "settings": named.model.spec.model_dump()}
    yield None
    return promoted | {"replaced": replaced, "rollback": not named.facts.was_promoted}


def _challenger_spec(worker: Worker, named: NamedModel, settings: dict[str, Any]) -> ModelSpec:
    for key in settings.keys() - Learning.model_fields.keys():
        if key in ModelSettings.model_fields:
            reason = f"{key} needs no challenger: change the setting, and restart the worker"
            raise Rejected("invalid", reason)
        hint = nearest(key, Learning.model_fields)
        raise Rejected("invalid", f"a model has no setting {key!r}; did you mean {hint!r}?")
    current = named.model.spec
    try:
        spec = worker.rules.challenger_spec(current, settings)
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ")
        raise Rejected("invalid", ": ".join([*map(str, first["loc"]), why])) from None
    if Style.of(spec) != Style.of(current) and any(f.kind == TEXT for f in named.model.fields):
        changed = ", ".join(f"{k} = {v!r}" for k, v in settings.items() if getattr(current, k) != v)
        raise Rejected(
            "invalid",
            f"{changed} needs other features of the text than the lessons of {named.name!r} have, "
            "and their text is not kept. Nothing was built: teach a new model from the events.",
        )
    return spec
