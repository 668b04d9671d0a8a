"""The records of the lesson log. `codec.py` has their bytes."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from streamnb.log.verdict import Policy

FORMAT = 3
SILENCE = "confirmed"  # the source of the lessons that nobody labelled

# What a step does. These change the fold:
LEARN = 0  # an event with its label
LABEL = 1  # a label or a forget by id, with the event's features if they were pending
COMPLETE = 2  # an event whose label waits for it
RETRACT = 3  # withdraws the source's labels for an id
CONFIRM = 4  # a pending event that nobody labelled, with its own sure verdict as the label
ASSUME = 5  # the same, with the label that silence means
# This one changes nothing. It is on the log so that every replica knows the verdict.
SCORE_FOR_LABEL = 6  # an event whose label follows in the same batch
# These never reach the log:
SCORE = 7
SKIP = 8

LABELLING = frozenset((LEARN, LABEL))  # a person gives a label, or forgets
TEACHING = frozenset((LEARN, LABEL, COMPLETE, RETRACT, CONFIRM, ASSUME))
LOGGED = TEACHING | {SCORE_FOR_LABEL}

# In place of a digest of an event's content.
NO_DIGEST = 0  # it has no text, so its features are its content; or it is of format 1
NAMED_BY_CONTENT = 1  # a message whose id was made from it


class Steps(Struct, array_like=True, forbid_unknown_fields=True):
    """What the fold is to do, in columns, so that a batch costs few Python steps."""

    actions: list[int]
    offsets: list[int]
    models: list[str]
    ids: list[str]
    labels: list[str | None]  # with LABEL, None is a forget
    sources: list[str]
    features: list[bytes]  # empty where they are not known
    digests: list[int]
    verdicts: list[bytes] = []  # that a late label's event was given, and empty for all others

    def __post_init__(self) -> None:
        if not self.verdicts:
            self.verdicts = [b""] * len(self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, other: "Steps") -> "Steps":
        return Steps(*map(list.__add__, astuple(self), astuple(other)))

    def take(self, rows: Sequence[int]) -> "Steps":
        return Steps(*map(picker(rows), astuple(self)))


def picker(rows: Sequence[int]) -> Callable[[list[Any]], list[Any]]:
    """For taking the same rows from several columns."""
    if isinstance(rows, range):
        return itemgetter(slice(rows.start, rows.stop))
    if len(rows) < 2:  # for which itemgetter gives no tuple
        return lambda column: [column[row] for row in rows]
    pick = itemgetter(*rows)
    return lambda column: list(pick(column))


class _Record(Struct, tag=str.lower, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    format: int = FORMAT  # in which it was written. A record keeps the rules of its format.


class Lessons(_Record):
    time: float  # the writer's. It never decides an order.
    stream: str | None  # None where the input cannot be delivered again
    specs: dict[str, dict[str, Any]]  # by model: the ModelSpec that it gets if it is new
    steps: Steps
    policies: dict[str, Policy] = {}  # by model

    @property
    def teaches(self) -> bool:
        return not TEACHING.isdisjoint(self.steps.actions)

    def take(self, rows: Sequence[int]) -> "Lessons":
        steps = self.steps.take(rows)
        models = dict.fromkeys(steps.models)
        specs = {model: self.specs[model] for model in models}
        policies = {model: self.policies[model] for model in models if model in self.policies}
        return Lessons(self.time, self.stream, specs, steps, policies)


class Verdicts(_Record):
    """Format 2 only, whose lessons did not carry their verdicts."""

    models: list[str]
    ids: list[str]
    verdicts: list[bytes]


class SetLimits(_Record):
    limits: dict[str, int]  # of FoldLimits


class Remove(_Record):
    models: list[str]


class Promote(_Record):
    model: str
    challenger: int | None = None  # the number of the one that is meant, or any


class DropChallenger(_Record):
    model: str


class Upload(_Record):
    """A part of an export. A blob that is larger than a record comes in several."""

    upload: str
    number: int  # counts the upload's parts
    name: str
    piece: int
    data: bytes


# These start a job, which `Advance` records then carry out.


class Undo(_Record):
    model: str | None  # None: all of them
    source: str
    since: int = 0  # a version
    after: float = 0  # a Unix time
    erase: bool = False
    layers: bool = False  # of that model too


class Rename(_Record):
    model: str | None  # with its layers
    old: str
    new: str


class Retire(_Record):
    model: str | None  # with its layers
    label: str


class Rebuild(_Record):
    model: str | None


class Challenge(_Record):
    model: str
    spec: dict[str, Any]


class Import(_Record):
    model: str
    upload: str
    parts: int
    replace: bool


class Advance(_Record):
    """One slice of the oldest job."""

    work: int  # see `core.learner.cost`


class Mix(_Record):
    """One slice of learning a model's sorted lessons again."""

    model: str
    work: int


class Cancel(_Record):
    job: int  # the position of the record that started it
    reason: str


Command = Undo | Rename | Retire | Rebuild | Challenge | Import
Record = (
    Lessons
    | Verdicts
    | SetLimits
    | Remove
    | Promote
    | DropChallenger
    | Upload
    | Command
    | Advance
    | Mix
    | Cancel
)
