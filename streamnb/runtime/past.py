"""What the history keeps of events beside their hashed features, as the operations see it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from streamnb.core.ports import Key


class About(NamedTuple):
    """By which a person knows a message. Of a plain text, `subject` is the beginning."""

    subject: str = ""
    sender: str = ""
    recipients: str = ""
    message_id: str = ""


class Word(NamedTuple):
    """One of the terms that weighed most in a verdict."""

    field: str
    term: str
    score: float  # in log odds, for the verdict
    tokens: list[int]


class PastVerdict(NamedTuple):
    number: int  # grows with time
    time: float
    model: str
    parent: str | None
    id: str
    version: int | None
    label: str | None
    status: str
    classes: list[tuple[str, float]]  # the likeliest few, in any order
    marks: dict[str, Any]  # the prediction's `audit`, `unfamiliar` and `rule`
    source: str | None  # for whom it was scored
    queue: str | None  # "unsure" or "audit", while it waits for review
    about: About = About()
    words: list[Word] | None = None  # None if they were not kept


class Past:
    """Of a worker without a history. Only `settle` is for the worker's thread: the others wait."""

    def settle(self, id: str) -> None:
        """Work out now what is still to be kept about this id."""

    def verdicts_on(self, id: str) -> list[PastVerdict]:
        """In any model, the newest first."""
        return []

    def about(self, keys: Sequence[Key]) -> dict[Key, About]:
        return {}
