"""Events that get no label in time: when each falls due, and its place among a batch's steps."""

from streamnb.config.model import ModelSettings
from streamnb.core.layers import SURE
from streamnb.log.records import Steps
from streamnb.log.verdict import Verdict
from streamnb.runtime.pending import Pending, silent_lessons

MOST_AT_ONCE = 1000  # lessons of silence, beside one for each input


def is_heeded(settings: ModelSettings) -> bool:
    return bool(settings.confirm_after_events or settings.confirm_after_seconds)


def schedule(event: Pending, verdict: Verdict, settings: ModelSettings) -> None:
    """Note in an event that was just scored what silence will teach, and when. Perhaps nothing."""
    if not is_heeded(settings):
        return
    if settings.silence_means:
        event.silence, event.is_assumed = settings.silence_means, True
    elif verdict.status == "ok" and verdict.probabilities[verdict.label or ""] >= SURE:
        event.silence = verdict.label
    else:
        return
    if settings.confirm_after_events:
        event.due_place = event.place + settings.confirm_after_events
    if settings.confirm_after_seconds:
        event.due_time = event.time + settings.confirm_after_seconds


def among(steps: Steps, due: list[Pending], after: list[int]) -> tuple[Steps, list[int]]:
    """The steps with a lesson for each due event after its row; and where the steps are now."""
    lessons = silent_lessons(due)
    lessons.offsets = [steps.offsets[row] for row in after]
    rows = [*range(len(steps)), *after]
    order = sorted(range(len(rows)), key=rows.__getitem__)
    inputs = [position for position, row in enumerate(order) if row < len(steps)]
    return (steps + lessons).take(order), inputs
