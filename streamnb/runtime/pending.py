"""An event that waits for its label, and what an erasure or a class's new name does to it."""

from typing import Self

from msgspec import Struct

from streamnb.core.jobs.rebuilding import personal_models
from streamnb.core.outcomes import Changes, ClassChange
from streamnb.log.records import ASSUME, COMPLETE, CONFIRM, SILENCE, Steps
from streamnb.log.verdict import renamed, shortened


class Pending(Struct, array_like=True, omit_defaults=True, gc=False):
    """An event that was scored, and whose label may still come."""

    model: str
    id: str
    features: bytes
    digest: int
    source: str  # for whom it was scored; empty for one of format 1
    window: str
    place: int  # in its window
    time: float
    verdict: bytes  # empty if another worker scored it
    number: int = 0  # that the store gives it
    parent: str | None = None  # of its model
    # The label that silence will give it, after the input at `due_place` or at `due_time`.
    silence: str | None = None
    is_assumed: bool = False  # that is what silence means, and need not be its verdict
    due_place: int | None = None
    due_time: float | None = None


class Amendment(Struct, omit_defaults=True):
    models: set[str] = set()  # whose events are erased
    source: str | None = None  # whose events are erased
    source_models: set[str] | None = None  # in these, or in all
    classes: list[ClassChange] = []

    @classmethod
    def of(cls, changes: Changes) -> Self:
        models = set(changes.erased_models)
        chosen = None if changes.source_models is None else set(changes.source_models)
        if changes.source is not None:
            personal = set(personal_models(changes.source))
            models |= personal if chosen is None else personal & chosen
        return cls(models, changes.source, chosen, changes.classes)

    def erases(self, event: Pending) -> bool:
        is_chosen = self.source_models is None or event.model in self.source_models
        return event.model in self.models or (event.source == self.source and is_chosen)

    def rename_in(self, event: Pending) -> None:
        for model, old, new in self.classes:
            if model in (event.model, event.parent):
                event.verdict = renamed(event.verdict, old, new)
                if event.silence == old:
                    event.silence = new


def completions(events: list[Pending]) -> Steps:
    """For labels that wait for these events."""
    count = len(events)
    return _steps(events, [COMPLETE] * count, [None] * count, "")


def silent_lessons(events: list[Pending]) -> Steps:
    actions = [ASSUME if event.is_assumed else CONFIRM for event in events]
    return _steps(events, actions, [event.silence for event in events], SILENCE)


def _steps(
    events: list[Pending], actions: list[int], labels: list[str | None], source: str
) -> Steps:
    return Steps(
        actions=actions,
        offsets=[0] * len(events),
        models=[event.model for event in events],
        ids=[event.id for event in events],
        labels=labels,
        sources=[source] * len(events),
        features=[event.features for event in events],
        digests=[event.digest for event in events],
        verdicts=[shortened(event.verdict) for event in events],
    )
