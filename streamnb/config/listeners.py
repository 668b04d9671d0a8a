"""`[http]` and `[spamd]`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    IPvAnyNetwork,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from streamnb.config.section import Section

# Before a user's name, so that no user can name a shared model.
PERSONAL_PREFIX, FOLDERS_PREFIX = "user:", "folders:"
SENT_PREFIX = "sent:"  # before a model's name: whom its owner has written to


class ListenerSettings(Section):
    read_seconds: PositiveFloat = 30
    answer_seconds: PositiveFloat = 8  # Dovecot ends a Sieve pipe after 10
    message_bytes: PositiveInt = 100 * 2**20
    connections: PositiveInt = 1000


def _fits_a_header(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("token must be printable ASCII, and not empty")
    return SecretStr(text)


Token = Annotated[SecretStr, AfterValidator(_fits_a_header)]
Right = Literal["score", "teach", "read", "manage"]
_Name = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]


class TokenSettings(Section):
    token: Token | None = None  # only the worker that listens needs it
    may: Annotated[list[Right], Field(min_length=1)]
    models: Annotated[list[_Name], Field(min_length=1)] = ["*"]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any("*" in pattern[:-1] for pattern in self.models):
            raise ValueError('a star in models must come last, as in "user:*"')
        return self


class HttpSettings(ListenerSettings):
    address: str = "127.0.0.1:8480"
    token: Token | None = None
    tokens: dict[_Name, TokenSettings] = {}

    @property
    def has_tokens(self) -> bool:
        return bool(self.token or self.tokens)

    @model_validator(mode="after")
    def _check(self) -> Self:
        owners = {self.token: "http.token"}
        for name, named in self.tokens.items():
            if named.token and (other := owners.get(named.token)):
                raise ValueError(f"http.tokens.{name} has the same token as {other}")
            owners[named.token] = f"http.tokens.{name}"
        return self


class SpamdSettings(ListenerSettings):
    address: str | None = None
    allow: list[IPvAnyNetwork] = []
    model: Annotated[str, Field(min_length=1, max_length=256)] = "default"
    personal_models: bool = False
    moves: Path | None = None
    keep_verdicts: bool = False
