"""`[limits]` and `[worker]`."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from streamnb.config.section import Section


class FoldLimits(Section):
    """The limits that decide what the fold does. They travel in the log, so that replicas agree."""

    models: PositiveInt = 10_000
    classes: Annotated[int, Field(ge=2, le=4000)] = 1000
    fields: PositiveInt = 2000
    numbers: PositiveInt = 1_000_000  # of a model, times its classes
    all_numbers: PositiveInt = 4_000_000  # the same, of all models together
    waiting_labels: PositiveInt = 100_000
    ledger_lessons: PositiveInt = 1_000_000


class Limits(FoldLimits):
    event_bytes: PositiveInt = 16 * 2**20
    event_values: PositiveInt = 100_000
    meta_depth: Annotated[int, Field(ge=1, le=190)] = 64
    pending_events: PositiveInt = 100_000
    dead_letters: PositiveInt = 10_000
    dead_letter_bytes: Annotated[int, Field(ge=4096)] = 64 * 2**20

    def of_fold(self) -> dict[str, int]:
        """Only those that the settings name: the others keep their value on the log."""
        return self.model_dump(include=set(FoldLimits.model_fields), exclude_unset=True)


class WorkerSettings(Section):
    batch_size: PositiveInt = 1000
    queue_requests: PositiveInt = 2000
    snapshot_seconds: PositiveFloat = 30
    snapshot_lessons: PositiveInt = 50_000
    readers: Annotated[int, Field(ge=0, le=64)] | None = None
