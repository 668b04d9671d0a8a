"""What holds for each model here: its spec, which the log decides, and this worker's settings."""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamnb.config.kinds import KINDS
from streamnb.config.model import Learning, ModelSettings
from streamnb.config.settings import Settings
from streamnb.core.fold import Fold
from streamnb.errors import Rejected, StreamnbError, model_flag
from streamnb.events import Event
from streamnb.features.encoder import Encoder
from streamnb.features.extract import Style, terms
from streamnb.features.meaning import Encoders, with_meaning
from streamnb.log.spec import ModelSpec
from streamnb.log.verdict import Policy
from streamnb.models import registry
from streamnb.models.protocol import Terms
from streamnb.runtime.content import Portion, read_portion
from streamnb.runtime.warm_up import warm_up_models

logger = logging.getLogger(__name__)
_REMEMBERED = 20_000  # names, since any may be asked about


class _Stored(NamedTuple):
    """The specs on the log that an event of one model is read for."""

    model: ModelSpec | None  # None until its first lesson
    challenger: ModelSpec | None
    parent: ModelSpec | None


@dataclass(slots=True)
class ModelRules:
    spec: dict[str, Any]  # the stored one, or the one that the settings would give it
    style: Style
    settings: ModelSettings
    policy: Policy
    encoders: tuple[Encoder, ...] = ()  # the model's, its challenger's and its parent's
    refusal: Rejected | None = None  # of its events with text, while its encoder is missing

    def features(self, event: Event) -> bytes:
        """Empty if the event has no content, or if that cannot be read."""
        return read_portion(Portion([event], [self.style], {0: self.encoders})).features[0]

    def terms(self, event: Event) -> list[Terms]:
        """For each field of its features: the tokens, as people read them."""
        return list(terms(with_meaning(event, self.encoders), self.style))


class Rules:
    def __init__(self, settings: Settings, fold: Fold) -> None:
        self._settings, self._fold = settings, fold
        self._encoders = Encoders()
        self.warns = True  # False for a command, whose settings need not fit the stored models
        self._known: dict[str, tuple[_Stored, ModelRules]] = {}
        self._said: set[tuple[str, str]] = set()

    def start(self) -> None:
        """Before a worker's first event: get all that its settings and its models need."""
        for table in self._settings.model, *self._settings.models.values():
            if table.encoder:
                self._encoders.named(table.encoder)
        for name in self._fold.models:
            self.of(name)
        learners = [(model, model.challenger) for model in self._fold.models.values()]
        specs = [learner.model.spec for pair in learners for learner in pair if learner]
        warm_up_models((spec.kind, spec.version) for spec in specs)

    def of(self, name: str) -> ModelRules:
        if name in self._known:
            stored, rules = self._known[name]
            if stored == self._stored(name, rules.settings) and not rules.refusal:
                return rules
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        settings = self._settings.of_model(name)
        stored = self._stored(name, settings)
        spec = stored.model or self._encoders.pinned(registry.newest_spec(settings))
        rules = ModelRules(spec.as_record(), Style.of(spec), settings, Policy.of(settings))
        self._add_encoder(name, rules, spec)
        if stored.model and self.warns:
            self._warn_of_settings(name, stored.model, settings)
            self._warn_of_version(name, stored.model)
        for other in stored.challenger, stored.parent:
            self._offer_encoder(name, rules, other)
        self._known[name] = stored, rules
        return rules

    def challenger_spec(self, current: ModelSpec, changes: dict[str, Any]) -> ModelSpec:
        """With the newest arithmetic. Raises ValidationError or Rejected."""
        settings = current.model_dump(include=set(Learning.model_fields)) | changes
        spec = registry.newest_spec(Learning(**settings))
        if "encoder" not in changes:
            return spec.model_copy(update={"encoder_digest": current.encoder_digest})
        try:
            return self._encoders.pinned(spec, again=True)
        except StreamnbError as error:
            raise Rejected("invalid", str(error)) from None

    def _stored(self, name: str, settings: ModelSettings) -> _Stored:
        model = self._fold.models.get(name)
        spec = model.model.spec if model else None
        challenger = model.challenger if model else None
        parent = self._fold.parent((spec or settings).parent, name)
        return _Stored(
            spec,
            challenger.model.spec if challenger else None,
            parent.model.spec if parent else None,
        )

    def _add_encoder(self, name: str, rules: ModelRules, spec: ModelSpec) -> None:
        """Without it, a worker whose settings name it stops. Any other refuses the model's texts,
        since no record may keep a worker from starting (invariant 9)."""
        if spec.encoder is None:
            return
        setting = rules.settings.encoder
        try:
            rules.encoders = (self._encoders.of(spec, setting),)
        except StreamnbError as error:
            reason = f"model {name!r} cannot read text: {error}"
            if self.warns and setting and self._encoders.named(setting).name == spec.encoder:
                raise StreamnbError(reason) from None
            rules.refusal = Rejected("unavailable", reason)
            if self.warns and self._is_news("refusal", str(error)):
                logger.error("%s", reason)

    def _offer_encoder(self, name: str, rules: ModelRules, spec: ModelSpec | None) -> None:
        """For a challenger or a parent. The model itself ignores that vector, so it can go on."""
        if spec is None or spec.encoder is None:
            return
        try:
            encoder = self._encoders.of(spec, rules.settings.encoder)
        except StreamnbError as error:
            if self.warns and self._is_news("offer", str(error)):
                logger.warning(
                    "the challenger or the parent of model %r gets no vectors: %s", name, error
                )
            return
        if encoder not in rules.encoders:
            rules.encoders += (encoder,)

    def _warn_of_settings(self, name: str, stored: ModelSpec, settings: ModelSettings) -> None:
        """Once for each table of settings, which may stand for thousands of models."""
        table = self._table_of(name)
        for key in Learning.model_fields:
            if self._differs(key, stored, settings) and self._is_news(table, key):
                logger.warning(
                    "model %r has %s = %r, but the setting %s.%s is %r here. The model stays as it "
                    "is: settings shape new models, and `streamnb challenge --set` changes one.",
                    *(name, key, getattr(stored, key), table, key, getattr(settings, key)),
                )

    def _differs(self, key: str, stored: ModelSpec, settings: ModelSettings) -> bool:
        if key != "encoder":
            return bool(getattr(stored, key) != getattr(settings, key))
        if settings.encoder is None:  # a model brings its encoder along
            return False
        return self._encoders.named(settings.encoder).digest != stored.encoder_digest

    def _warn_of_version(self, name: str, stored: ModelSpec) -> None:
        kind = KINDS[stored.kind]
        if stored.version < kind.newest and self._is_news(self._table_of(name), "version"):
            flag = model_flag(name)
            logger.warning(
                "model %r has version %d of the %s arithmetic, and should have version %d. %s "
                "`streamnb challenge%s` builds that beside it, and `streamnb promote%s` switches.",
                *(name, stored.version, stored.kind, kind.newest, kind.why_upgrade, flag, flag),
            )

    def _table_of(self, name: str) -> str:
        section = self._settings.section_of(name)
        return f"models.{section}" if section else "model"

    def _is_news(self, where: str, what: str) -> bool:
        if (where, what) in self._said:
            return False
        self._said.add((where, what))
        return True
