"""What a model is. The first lesson puts it on the log, and no worker's settings change it."""

import re
from typing import Any

from pydantic import PositiveInt

from streamnb.config.kinds import KINDS
from streamnb.config.model import Learning
from streamnb.packing import VECTOR, Field

_MEANING = re.compile(r"\(meaning [0-9a-f]{8}\)")


def meaning_field(encoder_digest: str) -> Field:
    """Where an encoder's vector goes. Each encoder has a field of its own, so none can mix."""
    return Field(VECTOR, f"(meaning {encoder_digest[:8]})")


def is_meaning(field: Field) -> bool:
    return field.kind == VECTOR and bool(_MEANING.fullmatch(field.name))


class ModelSpec(Learning):
    version: PositiveInt = 1  # of its kind's arithmetic
    encoder_digest: str | None = None  # of the files that `encoder` stood for when it was chosen

    def as_record(self) -> dict[str, Any]:
        """The form for the log, dumps and exports. `ModelSpec(**record)` reads it.

        A worker stops at a setting that it does not know. Settings at their default are left out,
        so that a later release can add one without stopping this one, as long as nobody uses it.
        """
        return {"kind": self.kind, "version": self.version} | self.model_dump(exclude_defaults=True)

    def why_no_suspects(self) -> str | None:
        """For users, if such a model does not judge its labels."""
        first = KINDS[self.kind].judges_from
        if self.parent is not None:
            return "A layer does not judge its labels, which are one user's taste."
        if first is None:
            return f"A {self.kind} model does not judge its labels. An adaptive one does."
        if self.version < first:
            return f"Version {self.version} does not judge its labels. A newer challenger does."
        return None

    def ignores(self, field: Field) -> bool:
        """A lesson may hold another encoder's vector, for the model's challenger or its parent."""
        return is_meaning(field) and field != meaning_field(self.encoder_digest or "")
