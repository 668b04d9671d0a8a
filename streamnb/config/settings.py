"""Settings: flags beat the environment, which beats the file. See config/streamnb.toml."""

import os
import tomllib
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import (
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from streamnb.config.folders import FolderSettings
from streamnb.config.imap import ImapSettings
from streamnb.config.inputs import InputSettings, RegistrySettings
from streamnb.config.kafka import KafkaSettings
from streamnb.config.listeners import PERSONAL_PREFIX, HttpSettings, SpamdSettings
from streamnb.config.model import ModelSettings
from streamnb.config.monitoring import MonitoringSettings
from streamnb.config.section import Section
from streamnb.config.senders import SenderSettings
from streamnb.config.worker import Limits, WorkerSettings
from streamnb.errors import StreamnbError, nearest

PREFIX = "STREAMNB_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", extra="forbid", frozen=True
    )

    state: Path = Path("streamnb-state")
    model: ModelSettings = ModelSettings()
    models: dict[str, ModelSettings] = {}
    limits: Limits = Limits()
    worker: WorkerSettings = WorkerSettings()

    kafka: KafkaSettings = KafkaSettings()
    inputs: dict[str, InputSettings] = {}
    registry: RegistrySettings = RegistrySettings()

    folders: FolderSettings = FolderSettings()
    senders: SenderSettings = SenderSettings()
    imap: ImapSettings = ImapSettings()

    http: HttpSettings = HttpSettings()
    spamd: SpamdSettings = SpamdSettings()

    monitoring: MonitoringSettings = MonitoringSettings()

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A named model takes from `model` whatever it does not set itself."""
        shared, named = values.get("model"), values.get("models")
        if isinstance(shared, dict) and isinstance(named, dict):
            inherited = {name: _merged(shared, own) for name, own in named.items()}
            return values | {"models": inherited}
        return values

    def of_model(self, name: str) -> ModelSettings:
        section, site = self.section_of(name), self.spamd.model
        if self.spamd.personal_models and name.startswith(PERSONAL_PREFIX) and name != site:
            own = self.models[section] if section else self.of_model(site)
            with suppress(ValidationError):  # some kinds of model cannot be layers
                return ModelSettings(**own.model_dump() | {"parent": own.parent or site})
        own = self.models.get(section, self.model)
        return own.model_copy(update={"parent": None}) if own.parent == name else own

    def section_of(self, name: str) -> str:
        """A model's key in `models`: its name, or else the longest pattern that it matches."""
        if name in self.models:
            return name
        patterns = (key for key in self.models if key.endswith("*") and name.startswith(key[:-1]))
        return max(patterns, key=len, default="")


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """Read the settings. `flags` are nested like the file, and None means "not given"."""
    _check_variable_names()
    try:
        stored = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
        values = _merged(_merged(stored, EnvSettingsSource(Settings)()), flags)
        return Settings(**values)
    except ValidationError as error:
        raise StreamnbError("; ".join(map(_describe, error.errors()[:3]))) from None
    except SettingsError as error:
        given = ", ".join(name for name in os.environ if name.startswith(PREFIX))
        raise StreamnbError(
            f'a table of settings must be JSON, as in {{"spam": 0.9}}; check {given} ({error})'
        ) from None
    except UnicodeError:
        raise StreamnbError(f"cannot read the settings in {file}: save them as UTF-8") from None
    except (OSError, ValueError) as error:
        raise StreamnbError(f"cannot read the settings in {file}: {error}") from None


def _merged(under: Any, over: Any) -> Any:
    if not isinstance(over, dict) or not isinstance(under, dict | None):
        return over
    under = under or {}
    return under | {k: _merged(under.get(k), v) for k, v in over.items() if v is not None}


def _names() -> list[str]:
    """Every setting, as `section.name`."""
    names = []
    for name, field in Settings.model_fields.items():
        section = type(field.default).model_fields if isinstance(field.default, Section) else {}
        names += [f"{name}.{inner}" for inner in section] or [name]
    return names


def _check_variable_names() -> None:
    """pydantic-settings passes over a variable whose section is mistyped. We do not."""
    valid = [PREFIX + name.upper().replace(".", "__") for name in _names()]
    for variable in os.environ:
        name = variable.removeprefix(PREFIX).lower()
        if not variable.startswith(PREFIX) or name.split("__")[0] in Settings.model_fields:
            continue
        # Other programs use the prefix too (Kubernetes sets STREAMNB_PORT for a service).
        if close := get_close_matches(variable, valid, n=1, cutoff=0 if "__" in name else 0.92):
            raise StreamnbError(f"unknown setting {variable}; did you mean {close[0]}?")


def _describe(error: ErrorDetails) -> str:
    path = [str(part) for part in error["loc"]]
    name = ".".join(path)
    if error["type"] != "extra_forbidden":
        return f"setting {name}: {error['msg'].removeprefix('Value error, ')}"
    if len(path) > 2 and path[0] in ("models", "inputs"):
        table = ModelSettings if path[0] == "models" else InputSettings
        hint = f"{path[0]}.{path[1]}.{nearest(path[-1], table.model_fields)}"
    else:
        hint = nearest(name, _names())
    return f"unknown setting {name}; did you mean {hint}?"
