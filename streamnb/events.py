"""What goes in and what comes out: events, predictions, receipts and dead letters."""

from base64 import b64encode
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired

from msgspec import Meta, Struct
from pydantic_core import to_json
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from streamnb.errors import Rejected
from streamnb.packing import MAX_MAGNITUDE

MAX_NAME = 256

_Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
_Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Number = Annotated[float, Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
if TYPE_CHECKING:
    Value = float | str | bool | list[float] | list[str] | None
    _Base64 = bytes
else:  # what msgspec reads. It cannot tell two kinds of list apart, and is slow at base64.
    Value = _Number | str | bool | list[_Number] | None
    _Base64 = str


class Event(Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    """Something to score, perhaps with a label; or a label, forget or retraction for an id.

    Making one checks nothing: what users give goes through `decoding.py`.
    """

    id: _Name | _Whole | None = None
    model: _Name = "default"
    text: str | dict[_Name, str | None] | None = None
    mail: str | None = None
    mail_base64: _Base64 | None = None  # the message's bytes, which `decoding.py` puts here
    features: dict[str, Value] | None = None  # msgspec reuses only keys that are unconstrained
    label: _Name | bool | _Whole | None = None
    source: _Name = "default"
    forget: bool = False
    retract: bool = False
    explain: bool = False
    meta: Any = None

    @property
    def has_content(self) -> bool:
        return not (
            self.text is None
            and self.features is None
            and self.mail_base64 is None
            and self.mail is None
        )

    @property
    def teaches(self) -> bool:
        return self.label is not None or self.forget or self.retract


NO_EVENT = Event()


class Term(TypedDict):
    term: str
    score: float


class FieldEvidence(TypedDict):
    field: str
    score: float
    terms: list[Term]  # the strongest few
    rest: float  # what `terms` leave of `score`
    note: NotRequired[str]  # for a number: what is unusual about it, in words


class NearLesson(TypedDict):
    """The model names a lesson by its `place` in the ledger, and the fold by its `id` instead."""

    place: NotRequired[int]
    id: NotRequired[str]
    label: str
    distance: float
    inherited: NotRequired[bool]  # it is a lesson of the layer's parent, and is not named


class Explanation(TypedDict):
    """Why `label` and not `against`. The fields' scores add up to `score`, their log odds."""

    label: str
    against: str
    score: float
    fields: list[FieldEvidence]
    nearest: NotRequired[list[NearLesson]]  # for tables and vectors; the nearest comes first


Status = Literal["ok", "unsure", "warming_up"]


class Prediction(TypedDict):
    """The answer to an event with content."""

    id: str
    model: str
    version: int
    label: str | None
    status: Status
    probabilities: dict[str, float]
    needs: NotRequired[str]  # the class of which more lessons are needed
    unfamiliar: NotRequired[bool]  # the event is like no lesson
    audit: NotRequired[bool]  # it is to get a label, whether or not the verdict is right
    known_label: NotRequired[str]
    rule: NotRequired[str]  # what the sender of a message decided: see runtime/sender_rules.py
    conflict: NotRequired[bool]
    explanation: NotRequired[Explanation]
    meta: NotRequired[Any]


# What a label did. "waiting": its event is not here yet. "unmatched": a forget found no label.
Outcome = Literal[
    "learned", "corrected", "forgotten", "repeated", "waiting", "unmatched", "conflict"
]


@dataclass(slots=True)
class Receipt:
    """The answer to a label or a forget that came by id alone."""

    id: str
    model: str
    outcome: Outcome


# A JSON event; one that is decoded already; or what a reader could not turn into either.
Payload = bytes | Event | tuple[Rejected, bytes]


@dataclass(slots=True)
class DeadLetter:
    """A rejected input: why, where it came from, and the input, so that it can be sent again."""

    kind: str
    reason: str
    origin: str
    offset: int
    input: bytes

    def json(self) -> bytes:
        record = {key: getattr(self, key) for key in ("reason", "kind", "origin", "offset")}
        try:
            return to_json(record | {"input": self.input.decode()})
        except UnicodeDecodeError:
            return to_json(record | {"input_base64": b64encode(self.input).decode()})


Answer = Prediction | Receipt | DeadLetter


def as_name(value: str | int | bool) -> str:
    """An id, label or category as a string, spelled as JSON spells it."""
    return value if isinstance(value, str) else str(value).lower()
