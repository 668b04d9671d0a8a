"""`[monitoring]`."""

from typing import Annotated

from pydantic import Field, PositiveInt

from streamnb.config.section import Section


class MonitoringSettings(Section):
    window: Annotated[int, Field(ge=1, le=100_000)] = 1000
    models: PositiveInt = 20
    classes: PositiveInt = 20
    fields: PositiveInt = 50
    unsure_events: Annotated[int, Field(ge=0, le=200)] = 20
    history: Annotated[int, Field(ge=0, le=100_000)] = 10_000
    keep_subjects: bool = False

    @property
    def keeps_content(self) -> bool:
        return self.keep_subjects and self.history > 0
