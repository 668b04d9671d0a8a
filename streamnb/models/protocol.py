"""What the rest of streamnb may ask of a model, whatever its kind."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from streamnb.events import Explanation
from streamnb.log.spec import ModelSpec
from streamnb.packing import Field

NOT_IN_FORCE = -1.0  # in place of the probability of a class without lessons
ENOUGH = -1  # in `Run.lacking`
BLIND = -2  # there too: the model, and its parent, know no field of the event
UNFAMILIAR = -3  # and there: the event is like no lesson

# How far a lesson's label is to be believed.
GIVEN = 0  # by a person, who may be wrong
CONFIRMED = 1  # the model's own sure verdict, which nobody corrected
CORROBORATED = 2  # several people gave it, against the model

Terms = Sequence[tuple[int, str]]  # a field's tokens, with their spelling
# Features, labels and contributions. A row without a contribution is no lesson.
Taught = tuple[Sequence[bytes | memoryview], Sequence[str | None], Sequence[bytes]]


class Run(NamedTuple):
    """The lists have a row for each event, from before it was learned."""

    classes: list[str]  # the columns of `probabilities`; more may be appended later
    probabilities: list[list[float]]
    supports: list[int]  # the lessons of the second largest class
    lacking: list[int]  # a class with too few lessons for this verdict, or a value from above
    contributions: list[bytes]  # what the lesson added, so that it can be subtracted


class SourceTrust(NamedTuple):
    labels: int  # that the model has learned from this source
    trust: float  # 1 for a source as careful as the others, and 0 for one whose labels say nothing
    distrusted: bool  # the trust is so low that someone should look at the source


class Model(Protocol):
    """`parent` is given to a layer: it is read, and never changed."""

    spec: ModelSpec
    classes: list[str]
    width: int  # the numbers in all its fields, with those of vectors

    @property
    def fields(self) -> Collection[Field]: ...

    @property
    def needs_mixing(self) -> bool:
        """Whether lessons that came sorted by class are to be learned again in a mixed order."""

    @property
    def subtracts_exactly(self) -> bool:
        """Whether `unlearn` leaves the model as if it had never had the lesson."""

    @property
    def is_about_to_grow(self) -> bool:
        """Whether one of the next lessons will take long, unless `grow` comes first."""

    def grow(self) -> None:
        """It changes no result, and lets other threads run."""

    def run(
        self,
        features: Sequence[bytes],
        labels: Sequence[str | None],
        standings: Sequence[int] | None = None,
        parent: "Model | None" = None,
        sources: Sequence[str] | None = None,
        places: Sequence[int] | None = None,
    ) -> Run:
        """Score each event, and then learn its label, if any.

        Only the first may bring a new class or field. `sources` says who gave each label. `places`
        are the lessons' places in the ledger, by which explanations name them, and change nothing.
        """

    def familiar(
        self, features: Sequence[bytes], labels: Sequence[str | None], start: int, stop: int
    ) -> int:
        """The first lesson from `start` on that brings a new class or field, or else `stop`."""

    def unlearn(self, features: bytes, label: str, contribution: bytes) -> None: ...

    def rename(self, old: str, new: str) -> None:
        """Give a class a name that the model does not have yet."""

    def retire(self, label: str) -> None:
        """Take a class out of force. Its lessons can no longer be unlearned one by one."""

    def merge(self, old: str, into: str) -> None:
        """Add a class's statistics to those of another that the model has, and retire it."""

    def has_class(self, label: str) -> bool: ...

    def new_fields(self, features: bytes) -> list[Field]: ...

    def misfit(self, features: bytes) -> str | None:
        """Why the model can neither score nor learn these features, if so. Never if familiar."""

    def explain(
        self,
        features: bytes,
        terms: Sequence[Terms] | None,
        parent: "Model | None" = None,
        classes: tuple[str, str] | None = None,
    ) -> Explanation | None:
        """Why the first of `classes` and not the second: by default, the two likeliest.

        None unless both are in force. Without `terms`, it has the fields' scores alone.
        """

    def shares(
        self,
        features: bytes,
        classes: tuple[str, str],
        lessons: Taught,
        parent: "Model | None" = None,
    ) -> NDArray[Any]:
        """What each lesson adds to the event's log odds of the first class against the second."""

    def is_suspect(self, contribution: bytes) -> bool:
        """Whether the lesson's label was probably wrong."""

    def source_trust(self) -> dict[str, SourceTrust]:
        """For the sources that the model keeps track of, if it does."""

    def forget_source(self, source: str) -> None:
        """Drop a source's name, and what is known of its trust."""

    def class_lessons(self) -> dict[str, int]:
        """The lessons in force, by class."""

    def digest(self) -> str:
        """Equal for equal statistics."""

    def summary(self) -> dict[str, Any]:
        """Cheaply: `priors`, `bytes`, and the combiner's `weights` that have left their start."""

    def describe(self) -> dict[str, Any]:
        """For `inspect`."""

    def dump(self) -> tuple[dict[str, Any], Mapping[str, NDArray[Any]]]:
        """All that `registry.load` needs, as JSON and as arrays, which only learning changes."""


def by_name(classes: list[str], probabilities: list[float]) -> dict[str, float]:
    """The probabilities of the classes that were in force. There may be more classes by now."""
    named = dict(zip(classes, probabilities))  # noqa: B905 (naming `strict` costs a third)
    if NOT_IN_FORCE in probabilities:
        return {name: p for name, p in named.items() if p != NOT_IN_FORCE}
    return named
