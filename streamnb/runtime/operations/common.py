"""What operations share."""

from collections.abc import Generator
from datetime import UTC, datetime
from itertools import takewhile
from typing import Annotated, Any

from pydantic import Field

from streamnb.core.entries import Entry
from streamnb.core.fold import Fold
from streamnb.core.named_model import NamedModel
from streamnb.core.votes import Vote
from streamnb.errors import Rejected, nearest

WAITING = -1.0  # in place of a share: there is nothing to do for the moment
Slices = Generator[float | None, None, Any]
Count = Annotated[int, Field(ge=0, lt=2**63)]


def model_named(fold: Fold, name: str) -> NamedModel:
    if name not in fold.models:
        hint = f"; did you mean {nearest(name, fold.models)!r}?" if fold.models else ""
        raise Rejected("not_found", f"there is no model {name!r}{hint}")
    return fold.models[name]


def chosen(fold: Fold, name: str | None, layers: bool = False) -> list[NamedModel]:
    """One model, perhaps with its layers, or all. They are in the order of their names."""
    if name is None:
        models = list(fold.models.values())
    else:
        models = [model_named(fold, name), *(fold.layers_of(name) if layers else ())]
    return sorted(models, key=lambda named: named.name)


def iso(time: float) -> str | None:
    """Never rounded up, so that `--since` with a label's own time finds it."""
    moment = datetime.fromtimestamp(time - 1e-6, UTC)
    return moment.isoformat(timespec="microseconds") if time else None


def history_of(votes: list[Vote]) -> list[dict[str, Any]]:
    return [{"label": vote.label, "source": vote.source, "time": iso(vote.time)} for vote in votes]


def is_suspect(named: NamedModel, entry: Entry) -> bool:
    """A label is no longer suspect once a second person has given it too."""
    contribution = entry.contributions.get(named.learner.number)
    if contribution is None or not named.model.is_suspect(contribution):
        return False
    agreeing = takewhile(lambda vote: vote.label == entry.label, reversed(entry.votes))
    return len({vote.source for vote in agreeing if not vote.is_silence}) < 2


def lesson_of(named: NamedModel, entry: Entry) -> dict[str, Any]:
    history = history_of(entry.votes)
    facts = {"id": entry.id, "model": named.name, **history[-1]}
    return facts | {"suspect": is_suspect(named, entry), "history": history}
