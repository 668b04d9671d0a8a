"""What a model says today of events that still await their label."""

from typing import Annotated

from pydantic import Field

from streamnb.models.protocol import by_name
from streamnb.runtime.operations.common import Slices
from streamnb.runtime.worker import Worker


def rescore(
    worker: Worker, model: str, ids: Annotated[list[str], Field(max_length=1000)]
) -> Slices:
    """The probabilities for each of these that is pending. It changes nothing."""
    found = {}
    for event in worker.replica.intake.pending.find((model, id) for id in ids).values():
        named = worker.fold.models.get(model)
        if named and not named.model.misfit(event.features):
            run = named.model.run([event.features], [None], None, worker.fold.under(named))
            found[event.id] = by_name(run.classes, run.probabilities[0])
        yield None
    return found
