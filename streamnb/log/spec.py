"""What a model is. The first lesson puts it on the log, and no worker's settings change it."""

from typing import Any

from pydantic import PositiveInt

from streamnb.config.model import Learning


class ModelSpec(Learning):
    version: PositiveInt = 1  # of its kind's arithmetic
    encoder_digest: str | None = None  # of the files that `encoder` stood for when it was chosen

    def as_record(self) -> dict[str, Any]:
        """The form for the log, dumps and exports. `ModelSpec(**record)` reads it.

        A worker stops at a setting that it does not know. Settings at their default are left out,
        so that a later release can add one without stopping this one, as long as nobody uses it.
        """
        return {"kind": self.kind, "version": self.version} | self.model_dump(exclude_defaults=True)
