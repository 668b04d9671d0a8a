"""What `apply` returns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct, field

from streamnb.core.ports import Key
from streamnb.core.votes import Vote
from streamnb.errors import Rejected
from streamnb.events import Explanation, Outcome
from streamnb.log.records import picker
from streamnb.log.verdict import Verdict
from streamnb.models.protocol import ENOUGH, Run


class ClassChange(NamedTuple):
    """In a model and its layers."""

    model: str
    old: str
    new: str | None  # None if it was retired or erased


class Changes(Struct):
    """What a record did to earlier lessons, for those who keep something about them."""

    relabelled: list[tuple[str, str, str | None]] = []  # model, id, label
    classes: list[ClassChange] = []
    removed: list[str] = []  # models that are gone, for whatever reason
    # No trace is to be left of these:
    erased: list[Key] = []
    erased_models: list[str] = []
    source: str | None = None
    source_models: list[str] | None = None  # from which the source is erased; None for all

    @property
    def erases(self) -> bool:
        return bool(self.erased or self.erased_models or self.source is not None)

    def __bool__(self) -> bool:
        return bool(self.relabelled or self.classes or self.removed or self.erases)


class Rows:
    """What came of each step, in columns."""

    def __init__(self, count: int) -> None:
        # Its score, which `models.protocol.Run` explains, and the verdict that follows from that.
        self.versions = [0] * count
        self.classes: list[list[str]] = [[]] * count
        self.probabilities: list[list[float]] = [[]] * count
        self.supports = [0] * count
        self.lacking = [ENOUGH] * count
        self.verdicts: list[Verdict | None] = [None] * count
        self.known_labels: list[str | None] = [None] * count
        self.explanations: list[Explanation | None] = [None] * count
        # What its label did.
        self.outcomes: list[Outcome | None] = [None] * count
        self.refusals: list[Rejected | None] = [None] * count
        self.revotes: list[list[Vote] | None] = [None] * count  # a known id's votes after it
        # Where it is the id's first label from a person: who gave it, and the verdict it grades.
        self.first_labels: list[str | None] = [None] * count
        self.first_sources = [""] * count
        self.graded: list[Verdict | None] = [None] * count
        self.is_late = [False] * count  # that verdict was published before the label came

    def set_scores(self, rows: Sequence[int], versions: Sequence[int], run: Run) -> None:
        if isinstance(rows, range):
            span = slice(rows.start, rows.stop)
            self.versions[span], self.classes[span] = versions, [run.classes] * len(rows)
            self.probabilities[span] = run.probabilities
            self.supports[span], self.lacking[span] = run.supports, run.lacking
            return
        for position, row in enumerate(rows):
            self.versions[row], self.classes[row] = versions[position], run.classes
            self.probabilities[row] = run.probabilities[position]
            self.supports[row], self.lacking[row] = run.supports[position], run.lacking[position]

    def extend(self, other: "Rows") -> None:
        for name, column in vars(self).items():
            column += getattr(other, name)

    def take(self, rows: Sequence[int]) -> "Rows":
        taken, pick = Rows(0), picker(rows)
        for name, column in vars(self).items():
            setattr(taken, name, pick(column))
        return taken


_NO_ROWS = Rows(0)


class Ended(Struct):
    """A job that is over."""

    job: int
    done: dict[str, dict[str, Any]]  # by model
    error: str | None = None
    erases: bool = False  # what it dropped is to leave the disk


class Outcomes(Struct):
    rows: Rows = _NO_ROWS  # unless the record has lessons
    changes: Changes = field(default_factory=Changes)
    waiting: list[Key] = []  # labels that began to wait
    given_up: list[Key] = []  # labels that never found their event
    ended: list[Ended] = []
    refusal: Rejected | None = None  # why a command did nothing
    damage: str | None = None  # in this replica's ledger, so that others may have done otherwise
