"""An id's votes, and what a further one leads to. All of it is pure."""

from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from streamnb.log.records import SILENCE
from streamnb.models import protocol

_MOST_VOTES = 32


class Vote(Struct, array_like=True, frozen=True, omit_defaults=True, gc=False):
    source: str
    label: str | None  # None for a forget
    version: int  # the model's, when it was given
    time: float  # 0 for a label that format 1 stored
    corroborated: bool = False  # it was passed on from a layer: see layers.py
    namesake: bool = False  # a person gave it, whose source happens to have the name of silence

    @property
    def is_silence(self) -> bool:
        return self.source == SILENCE and not self.namesake

    @property
    def standing(self) -> int:
        """How far the model is to believe it."""
        if self.corroborated:
            return protocol.CORROBORATED
        return protocol.CONFIRMED if self.is_silence else protocol.GIVEN


class Effect(Enum):
    """What a step does to its id."""

    UNMATCHED = auto()  # it takes back a label that is not there
    REVOTE = auto()  # the id's entry gets the new votes, and its lesson follows them
    REENTER = auto()  # the id's label had been taken back, so this is a new lesson, in a new place
    ENTER = auto()  # the id becomes a lesson
    WAIT = auto()  # the votes wait for their event
    STOP_WAITING = auto()  # no vote is left to wait


def effect_of(
    before: list[Vote], after: list[Vote], label: str | None, has_entry: bool, has_features: bool
) -> Effect:
    """`label` is None for a forget and a retraction, which turn the votes `before` to `after`."""
    if label is None and (not before or after is before):
        return Effect.UNMATCHED
    if has_entry:
        was_taken_back = in_force(before) is None
        return Effect.REENTER if was_taken_back and label is not None else Effect.REVOTE
    if has_features:
        return Effect.ENTER
    return Effect.WAIT if after else Effect.STOP_WAITING


def in_force(votes: list[Vote]) -> str | None:
    """The last vote decides."""
    return votes[-1].label if votes else None


def with_vote(votes: list[Vote], vote: Vote) -> list[Vote]:
    """A new list with one more vote, unless that repeats the last."""
    if votes and _says(votes[-1]) == _says(vote):
        return votes[:]
    votes = [*votes, vote]
    if len(votes) > _MOST_VOTES:  # a source that keeps voting pushes out its own votes first
        sources = [vote.source for vote in votes]
        del votes[sources.index(max(sources, key=sources.count))]
    return votes


def without_source(votes: list[Vote], source: str) -> list[Vote]:
    """The same list if the source has no vote in it."""
    kept = [vote for vote in votes if vote.source != source]
    return kept if len(kept) < len(votes) else votes


def renamed(votes: list[Vote], old: str, new: str) -> list[Vote]:
    return [replace(vote, label=new) if vote.label == old else vote for vote in votes]


def _says(vote: Vote) -> tuple[str, bool, str | None]:
    return vote.source, vote.namesake, vote.label
