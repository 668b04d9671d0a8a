"""`[imap]` and `[imap.accounts.NAME]`."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, model_validator

from streamnb.config.section import Section

_NOT_INHERITED = {"user", "password", "password_command", "token_command", "model"}


class AccountSettings(Section):
    host: str = ""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    security: Literal["tls", "starttls", "none"] = "tls"
    ca_file: Path | None = None
    user: Annotated[str, Field(max_length=250)] = ""
    password: SecretStr | None = None
    password_command: str | None = None
    token_command: str | None = None
    model: Annotated[str, Field(min_length=1, max_length=256)] = "default"
    poll_seconds: Annotated[float, Field(gt=0, le=1500)] = 30  # IDLE must end within 29 minutes
    action: Literal["move", "tag"] = "move"
    daily_megabytes: Annotated[float, Field(gt=0)] = 1000  # Gmail allows 2,500 for all programs

    @property
    def source(self) -> str:
        """Of its labels."""
        return f"imap:{self.user}"

    @property
    def has_secret(self) -> bool:
        return bool(self.password or self.password_command or self.token_command)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.security == "none" and self.host and not _is_loopback(self.host):
            raise ValueError('security = "none" is for loopback only: it shows the password to all')
        if [self.password, self.password_command, self.token_command].count(None) < 2:
            raise ValueError("give only one of password, password_command and token_command")
        return self


class ImapSettings(AccountSettings):
    accounts: dict[str, AccountSettings] = {}

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, values: Any) -> Any:
        """An account takes from `imap` what it does not set itself, except for a login."""
        if not (isinstance(values, dict) and isinstance(values.get("accounts"), dict)):
            return values
        inherited = AccountSettings.model_fields.keys() - _NOT_INHERITED
        shared = {key: value for key, value in values.items() if key in inherited}
        accounts = {
            name: shared | {"model": name} | account if isinstance(account, dict) else account
            for name, account in values["accounts"].items()
        }
        return values | {"accounts": accounts}

    @model_validator(mode="after")
    def _check_accounts(self) -> Self:
        for name, account in self.accounts.items():
            if not (account.host and account.user):
                raise ValueError(f"accounts.{name} needs a host and a user")
        accounts = self.each()
        if len({f"{a.user} {a.host}".lower() for a in accounts}) < len(accounts):
            raise ValueError("one account is named twice")
        if len({account.model for account in accounts}) < len(accounts):
            raise ValueError("each account needs a model of its own, since its folders are classes")
        return self

    def each(self) -> list[AccountSettings]:
        """`[imap]` is an account itself, if it names a host and a user."""
        itself: list[AccountSettings] = [self] if self.host and self.user else []
        return itself + list(self.accounts.values())


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
