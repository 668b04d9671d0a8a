"""What holds for each model here: its spec, which the log decides, and this worker's settings."""

import logging
from dataclasses import dataclass
from typing import Any

from streamnb.config.kinds import KINDS
from streamnb.config.model import Learning, ModelSettings
from streamnb.config.settings import Settings
from streamnb.core.fold import Fold
from streamnb.events import Event
from streamnb.features.extract import Style, terms
from streamnb.log.spec import ModelSpec
from streamnb.models import registry
from streamnb.models.protocol import Terms
from streamnb.runtime.content import read_content

logger = logging.getLogger(__name__)
_REMEMBERED = 20_000  # names, since any may be asked about


@dataclass(slots=True)
class ModelRules:
    stored: ModelSpec | None  # None until the model's first lesson
    spec: dict[str, Any]  # the stored one, or the one that the settings would give it
    style: Style
    settings: ModelSettings

    def features(self, event: Event) -> bytes:
        """Empty if the event has no content, or if that cannot be read."""
        return read_content([event], [self.style]).features[0]

    def terms(self, event: Event) -> list[Terms]:
        """For each field of its features: the tokens, as people read them."""
        return list(terms(event, self.style))


class Rules:
    def __init__(self, settings: Settings, fold: Fold) -> None:
        self._settings, self._fold = settings, fold
        self.warns = True  # of settings that are not a stored model's
        self._known: dict[str, ModelRules] = {}
        self._said: set[tuple[str, str]] = set()

    def of(self, name: str) -> ModelRules:
        named = self._fold.models.get(name)
        stored = named.model.spec if named else None
        if (known := self._known.get(name)) is None or known.stored is not stored:
            if len(self._known) > _REMEMBERED:
                self._known.clear()
            settings = self._settings.of_model(name)
            spec = stored or registry.newest_spec(settings)
            known = self._known[name] = ModelRules(
                stored, spec.as_record(), Style.of(spec), settings
            )
            if stored and self.warns:
                self._warn(name, stored, settings)
        return known

    def _warn(self, name: str, stored: ModelSpec, settings: ModelSettings) -> None:
        """Once for each table of settings, which may stand for thousands of models."""
        section = self._settings.section_of(name)
        table = f"models.{section}" if section else "model"
        for key in Learning.model_fields:
            ours, theirs = getattr(settings, key), getattr(stored, key)
            if ours != theirs and self._is_new(table, key):
                logger.warning(
                    "model %r has %s = %r, but the setting %s.%s is %r here. The model stays as it "
                    "is: settings shape new models, and `streamnb challenge --set` changes one.",
                    *(name, key, theirs, table, key, ours),
                )
        newest = registry.newest_spec(stored).version
        if stored.version < newest and self._is_new(table, "version"):
            logger.warning(
                "model %r has version %d of the %s arithmetic, and can have version %d. %s "
                "`streamnb challenge` builds the new beside it, and `streamnb promote` switches.",
                *(name, stored.version, stored.kind, newest, KINDS[stored.kind].why_upgrade),
            )

    def _is_new(self, *what: str) -> bool:
        said = len(self._said)
        self._said.add((what[0], what[1]))
        return len(self._said) > said
