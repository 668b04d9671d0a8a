"""`[model]` and `[models.NAME]`."""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator, model_validator

from streamnb.config.kinds import KINDS, AdaptiveSettings, ClassicSettings
from streamnb.config.section import Probability

USUAL_AUDIT = 0.02

ClassName = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]


class Learning(AdaptiveSettings, ClassicSettings):
    """The settings that a model's first lesson fixes: those of its kind, and these."""

    kind: str = next(iter(KINDS))
    alpha: Annotated[float, Field(ge=0, le=1e9)] = 1.0  # every kind takes it; only classic uses it
    window: NonNegativeInt = 0
    hash_bits: Annotated[int, Field(ge=10, le=25)] = 22
    categories: Annotated[int, Field(ge=1, le=30_000_000)] = 1_000_000

    @field_validator("kind")
    @classmethod
    def _check_kind(cls, kind: str) -> str:
        if kind not in KINDS:
            raise ValueError(f"Input should be {' or '.join(map(repr, KINDS))}")
        return kind

    @model_validator(mode="after")
    def _check_priors(self) -> Self:
        if sum(self.priors.values()) > 1 + 1e-6:
            raise ValueError("priors add up to more than 1")
        return self

    @model_validator(mode="after")
    def _refuse_settings_of_other_kinds(self) -> Self:
        allowed = KINDS[self.kind].settings
        for name, kind in KINDS.items():
            for key in kind.settings:
                if key not in allowed and getattr(self, key) != Learning.model_fields[key].default:
                    raise ValueError(f'{key} needs kind = "{name}"')
        return self


class ModelSettings(Learning):
    """Learning settings, and those that may change at any time."""

    warm_up: NonNegativeInt = 5
    confidence: Probability = 0.8
    class_confidence: dict[str, Probability] = {}
    costs: dict[str, PositiveFloat] = {}
    precision: Annotated[float, Field(gt=0, lt=1)] | None = None
    audit: Probability = 0.0
    confirm_after_events: NonNegativeInt = 0
    confirm_after_seconds: Annotated[float, Field(ge=0)] = 0
    silence_means: ClassName | None = None

    @model_validator(mode="before")
    @classmethod
    def _audit_for_precision(cls, settings: Any) -> Any:
        if isinstance(settings, dict) and settings.get("precision"):
            return {"audit": USUAL_AUDIT} | settings
        return settings

    @field_validator("silence_means", mode="before")
    @classmethod
    def _spell_as_label(cls, label: object) -> object:
        """As in an event, a label may be a whole number, true or false. "" is no label."""
        if isinstance(label, int):
            return str(label).lower()
        return None if label == "" else label

    @model_validator(mode="after")
    def _check_silence(self) -> Self:
        if self.silence_means and not (self.confirm_after_events or self.confirm_after_seconds):
            raise ValueError(
                "silence_means needs confirm_after_events or confirm_after_seconds, "
                "which say how long to wait for a label"
            )
        return self
