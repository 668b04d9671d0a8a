"""`[kafka]`."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from streamnb.config.section import Section

KafkaName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class KafkaSettings(Section):
    brokers: str | None = None
    group: KafkaName = "streamnb"
    instance_id: KafkaName | None = None
    events: KafkaName = "streamnb.events"
    more_events: list[KafkaName] = []
    mail_topics: list[KafkaName] = []
    predictions: KafkaName = "streamnb.predictions"
    prediction_classes: PositiveInt | None = None
    dead_letters: KafkaName = "streamnb.dead-letters"
    lessons: KafkaName = "streamnb.lessons"
    partitions: PositiveInt | None = None
    replication_factor: PositiveInt | None = None
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "none"
    session_seconds: Annotated[float, Field(ge=1, le=3600)] = 20
    outage_seconds: PositiveFloat = 300
    checkpoints: str | None = None
    checkpoint_seconds: PositiveFloat = 3600
    checkpoints_kept: Annotated[int, Field(ge=2)] = 3
    trim_lessons: bool = False
    tls: bool = False
    tls_ca_file: Path | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_key_password: SecretStr = SecretStr("")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_password_file: Path | None = None
    sasl_token_file: Path | None = None
    sasl_token_command: str | None = None
    sasl_extensions: dict[str, str] = {}

    def inputs(self) -> list[str]:
        """The topics of events and messages. Mappings name further ones."""
        return [self.events, *self.more_events, *self.mail_topics]

    @model_validator(mode="after")
    def _check(self) -> Self:
        for broker in self.brokers.split(",") if self.brokers else ():
            parts = re.fullmatch(r" *(?:[\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))? *", broker)
            if not parts or int(parts[1] or 0) > 65535:
                raise ValueError("brokers must be HOST:PORT, or several with commas between")
        topics = [self.lessons, self.predictions, self.dead_letters, *self.inputs()]
        if len(set(topics)) < len(topics):
            raise ValueError("each topic may be named only once")
        if not self.tls and (self.tls_ca_file or self.tls_cert_file or self.tls_key_file):
            raise ValueError("the tls_ files need tls = true")
        if self.trim_lessons and not self.checkpoints:
            raise ValueError("trim_lessons needs checkpoints, for new workers to start from")
        return self

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        user = (self.sasl_username, self.sasl_password or self.sasl_password_file)
        tokens = (self.sasl_token_file, self.sasl_token_command)
        if self.sasl_mechanism == "OAUTHBEARER":
            if any(user) or all(tokens) or not any(tokens):
                raise ValueError(
                    "OAUTHBEARER needs either sasl_token_file or sasl_token_command, and no "
                    "username or password"
                )
        elif any(tokens) or self.sasl_extensions:
            raise ValueError('a token and sasl_extensions need sasl_mechanism = "OAUTHBEARER"')
        elif any(login := (self.sasl_mechanism, *user)) and not all(login):
            raise ValueError("a login needs sasl_mechanism, sasl_username and sasl_password(_file)")
        return self
