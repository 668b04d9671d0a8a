"""The kinds of model. Each has its settings and a line here, and a package in `streamnb.models`.

A spec is stored without the settings that are at their default. So a default can never change.
"""

from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from streamnb.config.section import Probability, Section

# TOML has no null, so a named model says "" to go without the encoder of `[model]`.
EncoderName = Annotated[str | None, Field(max_length=1024), AfterValidator(lambda n: n or None)]


class AdaptiveSettings(Section):
    parent: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    recency: bool = False  # versions 1 and 2 have it, whatever this says
    encoder: EncoderName = None


class ClassicSettings(Section):
    counts: Literal["multinomial", "bernoulli", "complement"] = "multinomial"
    priors: dict[str, Probability] = {}


class Kind(NamedTuple):
    newest: int  # version of its arithmetic
    settings: tuple[str, ...]  # that other kinds may not have
    pairs: bool  # whether it reads prose as pieces, pairs and letters, each once, or as plain words
    judges_from: int | None = None  # the first version that can tell which labels are suspect
    why_upgrade: str = ""  # what the owner of an older version has to fear


KINDS = {  # the first is the default
    "adaptive": Kind(
        newest=3,
        settings=tuple(AdaptiveSettings.model_fields),
        pairs=True,
        judges_from=2,
        why_upgrade="Labels that come in a batch, sorted by class or from a careless source can "
        'wreck versions 1 and 2, which then go on answering "ok".',
    ),
    "classic": Kind(newest=1, settings=tuple(ClassicSettings.model_fields), pairs=False),
}
