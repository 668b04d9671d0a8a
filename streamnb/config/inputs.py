"""`[inputs.NAME]` and `[registry]`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, TypeAdapter, model_validator

from streamnb.config.kafka import KafkaName
from streamnb.config.section import Section
from streamnb.errors import nearest

PARTS = ("value", "key", "headers", "timestamp")  # of a record

Node = Mapping[str, Any]  # of an expression's syntax tree

# In these nodes the later children are applied to what the first one gave.
_CHAINS = ("subexpression", "index_expression", "pipe", "flatten", "projection")


def parts_read(expression: str) -> set[str]:
    """The names that an expression looks up in the record itself."""
    return set(_roots(jmespath.compile(expression).parsed))


def _roots(node: Node) -> Iterator[str]:
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] in ("current", "identity"):
        yield from PARTS
    elif node["type"] != "expref":
        for child in node["children"][: 1 if node["type"].endswith(_CHAINS) else None]:
            yield from _roots(child)


def _check_calls(node: Node) -> None:
    """JMESPath itself finds a wrong call only when a record gets that far."""
    if node["type"] == "function_expression":
        name, given = node["value"], len(node["children"])
        known = Functions.FUNCTION_TABLE
        if name not in known:
            raise ValueError(f"there is no function {name}(); did you mean {nearest(name, known)}?")
        wanted = known[name]["signature"]
        if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
            raise ValueError(f"{name}() takes {len(wanted)} argument(s)")
    for child in node["children"] if node["type"] != "slice" else ():
        _check_calls(child)


def _checked(expression: str) -> str:
    try:
        _check_calls(jmespath.compile(expression).parsed)
    except (JMESPathError, RecursionError) as error:
        column = getattr(error, "lex_position", 0) + 1
        raise ValueError(
            f"{expression!r} is not JMESPath (near character {column}). Write a string as 'a', "
            'a number as `1`, and a key with a dash or a dot in it as "a-b"'
        ) from None
    except ValueError as error:
        raise ValueError(f"in {expression!r}, {error}") from None
    if unknown := sorted(parts_read(expression).difference(PARTS)):
        raise ValueError(
            f"in {expression!r}, a path must start with value, key, headers or timestamp: "
            f"write value.{unknown[0]} for a key of the value, or '{unknown[0]}' for a constant"
        )
    return expression


def _all_checked(given: Any) -> Any:
    """In place of a union's own check, which would complain once for each of its members."""
    if isinstance(given, str):
        return _checked(given)
    return _TABLE.validate_python(given)


Expression = Annotated[str, AfterValidator(_checked)]
Expressions = Annotated[str | dict[str, str], BeforeValidator(_all_checked)]
HeaderText = Annotated[str, Field(pattern=r"^[!-~][ -~]*$")]
_TABLE = TypeAdapter(dict[str, Expression])


class InputSettings(Section):
    """Where in a record each key of an event is found."""

    topic: KafkaName | None = None
    format: Literal["json", "avro"] = "json"
    key_format: Literal["auto", "long"] = "auto"
    when: Expression | None = None
    forget: Expression | None = None
    retract: Expression | None = None
    id: Expression | None = None
    label: Expression | None = None
    source: Expression | None = None
    model: Expression | None = None
    mail: Expression | None = None
    text: Expressions | None = None
    features: Expressions | None = None
    meta: Expressions | None = None

    @property
    def has_content(self) -> bool:
        return bool(self.text or self.mail or self.features)

    def paths(self) -> Iterator[tuple[str, str | None, str]]:
        """For each expression: the event's key, the field in it if there is one, and itself."""
        expressions = self.model_dump(exclude={"topic", "format", "key_format"}, exclude_none=True)
        for key, given in expressions.items():
            for field, expression in given.items() if isinstance(given, dict) else [(None, given)]:
                yield key, field, expression

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.text and self.mail:
            raise ValueError("give either text or mail, not both")
        if (self.forget or self.retract) and not self.id:
            raise ValueError("forget and retract need an id")
        if not (self.has_content or (self.id and self.label) or self.forget or self.retract):
            raise ValueError(
                "a mapping needs text, mail or features, or an id with label, forget or retract"
            )
        return self


class RegistrySettings(Section):
    """A schema registry with Confluent's API."""

    url: str | None = None
    username: str | None = None
    password: SecretStr | None = None
    token_file: Path | None = None
    headers: dict[HeaderText, HeaderText] = {}
    tls_ca_file: Path | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.url is not None:
            parts = urlsplit(self.url)
            if "@" in parts.netloc:  # messages and logs show the address
                raise ValueError("give the login as username and password, not in the url")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("url must be http://HOST:PORT or https://HOST:PORT")
        if (self.username is None) != (self.password is None):
            raise ValueError("a login needs both username and password")
        if self.username and self.token_file:
            raise ValueError("give either username and password, or token_file")
        return self
