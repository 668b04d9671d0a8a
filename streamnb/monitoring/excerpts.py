"""The beginning of an event, by which a person can tell what it was."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

from streamnb.events import Event, as_name
from streamnb.features import mail
from streamnb.runtime.past import About

_MAIL_BYTES = 32 * 1024
_CHARACTERS = 200
_RECIPIENT_CHARACTERS = 500
_FIELDS = 12
_MESSAGE_ID = re.compile(rb"^message-id:\s{0,80}(\S{1,200})", re.IGNORECASE | re.MULTILINE)


class _Fields(NamedTuple):
    texts: dict[str, str]
    features: dict[str, str]


Beginning = bytes | str | _Fields  # of a message, or of each field


class Excerpt(NamedTuple):
    about: About = About()
    rest: str = ""  # which is never kept on the disk


def beginning(event: Event) -> Beginning:
    """Cheap, and small enough to be held until `excerpt` reads it off the worker's thread."""
    if event.mail_base64 is not None:
        return event.mail_base64[:_MAIL_BYTES]
    if event.mail is not None:
        return event.mail[:_MAIL_BYTES]
    texts = {"text": event.text} if isinstance(event.text, str) else event.text or {}
    return _Fields(_first_of(texts), _first_of(event.features or {}))


def excerpt(content: Beginning) -> Excerpt:
    about, rest = _of_fields(content) if isinstance(content, _Fields) else _of_mail(content)
    limits = _CHARACTERS, _CHARACTERS, _RECIPIENT_CHARACTERS, _CHARACTERS
    return Excerpt(About(*map(_one_line, about, limits)), _one_line(rest, _CHARACTERS))


def _first_of(fields: Mapping[str, Any]) -> dict[str, str]:
    first = islice(fields.items(), _FIELDS)
    return {name: _spelled(value) for name, value in first if value is not None}


def _of_fields(content: _Fields) -> tuple[About, str]:
    """Where no field is called the subject, the first text stands for it."""
    fields = content.texts | content.features

    def take(*names: str) -> str:
        found = (has for name in names for has in fields if has.lower() == name and fields[has])
        return fields.pop(first) if (first := next(found, None)) else ""

    sender, recipients = take("sender", "from"), take("recipients", "to")
    subject = take("subject", "text", *map(str.lower, content.texts))
    rest = " · ".join(f"{name}: {value}" for name, value in fields.items())
    return About(subject, sender, recipients), rest


def _of_mail(content: bytes | str) -> tuple[About, str]:
    raw = content.encode() if isinstance(content, str) else content
    texts = dict(zip(mail.FIELDS, mail.read_mail(raw, raw is not content), strict=False))
    sender = next(iter(_values(texts["sender"], "from")), "")
    recipients = ", ".join(_values(texts["recipients"], "delivered-to", "to", "cc", "bcc"))
    message_id = found[1].decode(errors="replace") if (found := _MESSAGE_ID.search(raw)) else ""
    return About(texts["subject"], sender, recipients, message_id), texts["body"]


def _values(lines: str, *names: str) -> list[str]:
    """Of these headers, in the order of their names, and each once."""
    headers = [line.partition(":") for line in lines.split("\n")]
    found = (value.strip() for name in names for has, _, value in headers if has.lower() == name)
    return list(dict.fromkeys(found))


def _one_line(text: str, limit: int) -> str:
    return " ".join(text.replace("\0", " ").split())[:limit]


def _spelled(value: float | str | bool | list[Any]) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spelled, value[:_FIELDS]))[:_CHARACTERS]
    return f"{value:g}" if isinstance(value, float) else as_name(value)[:_CHARACTERS]
