"""Consecutive entries in columns, as a run of lessons makes them and as they are stored."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct, msgpack

from streamnb.core import votes
from streamnb.core.entries import Entry
from streamnb.core.votes import Vote
from streamnb.log import verdict

NOT_HELD = b""  # in place of a contribution


class Segment(Struct):
    """`Entry` explains the columns. An entry that is taken from here is a copy.

    Most entries have one vote, given as they were entered, and the columns tell it. The others have
    a history.
    """

    places: list[int] = []
    ids: list[str] = []
    digests: list[int] = []
    labels: list[str | None] = []  # in force
    sources: list[str] = []  # of its vote, unless it has a history
    times: list[float] = []  # likewise
    versions: list[int] = []
    supports: list[int] = []
    lacking: list[int] = []
    classes: list[int] = []
    probabilities: list[bytes] = []
    contributions: dict[int, list[bytes]] = {}  # by learner
    histories: dict[int, list[Vote]] = {}  # by place
    verdicts: dict[int, bytes] = {}  # by place
    renames: int = 0  # how many of its ledger's it has had

    def __len__(self) -> int:
        return len(self.places)

    def columns(self) -> list[list[Any]]:
        return [getattr(self, name) for name in _COLUMNS]

    def entry(self, row: int) -> Entry:
        place = self.places[row]
        history = self.histories.get(place)
        return Entry(
            place=place,
            id=self.ids[row],
            digest=self.digests[row],
            votes=[self._only_vote(row)] if history is None else history,
            contributions={
                learner: column[row]
                for learner, column in self.contributions.items()
                if column[row]
            },
            version=self.versions[row],
            support=self.supports[row],
            lacking=self.lacking[row],
            classes=self.classes[row],
            probabilities=self.probabilities[row],
            verdict=self.verdicts.get(place, b""),
        )

    def set(self, row: int, entry: Entry) -> None:
        """Its place, id, digest and version stay."""
        self.set_votes(row, entry.votes)
        if entry.verdict:
            self.verdicts[entry.place] = entry.verdict
        self.probabilities[row], self.classes[row] = entry.probabilities, entry.classes
        self.supports[row], self.lacking[row] = entry.support, entry.lacking
        for learner in self.contributions.keys() | entry.contributions.keys():
            self._held_by(learner)[row] = entry.contributions.get(learner, NOT_HELD)

    def set_votes(self, row: int, history: list[Vote]) -> None:
        place = self.places[row]
        if place in self.histories or history != [self._only_vote(row)]:
            self.histories[place], self.sources[row], self.times[row] = history, "", 0.0
        self.labels[row] = votes.in_force(history)

    def extend(self, other: "Segment", start: int, stop: int) -> None:
        for learner in self.contributions.keys() | other.contributions.keys():
            self._held_by(learner).extend(other._held_by(learner)[start:stop])
        for column, more in zip(self.columns(), other.columns(), strict=True):
            column += more[start:stop]
        if stop - start == len(other):
            self.histories |= other.histories
            self.verdicts |= other.verdicts
            return
        places = other.places[start:stop]
        self.histories |= _of_places(other.histories, places)
        self.verdicts |= _of_places(other.verdicts, places)

    def delete(self, row: int) -> None:
        self.histories.pop(self.places[row], None)
        self.verdicts.pop(self.places[row], None)
        for column in [*self.columns(), *self.contributions.values()]:
            del column[row]

    def rename(self, old: str, new: str | None) -> None:
        """Without a new name the class only leaves the verdicts, since a vote may bring it back."""
        for place, given in self.verdicts.items():
            self.verdicts[place] = verdict.renamed(given, old, new)
        if new is not None:
            self.labels = [new if label == old else label for label in self.labels]
            for place, history in self.histories.items():
                self.histories[place] = votes.renamed(history, old, new)

    def rows_of(self, source: str, rows: Iterable[int]) -> list[int]:
        """Those that have a vote of this source."""
        in_history = {
            place
            for place, history in self.histories.items()
            if any(vote.source == source for vote in history)
        }
        return [
            row for row in rows if self.sources[row] == source or self.places[row] in in_history
        ]

    def latest_votes(self) -> dict[str, float]:
        """By source, the time."""
        given = set(zip(self.times, self.sources, strict=True))
        for history in self.histories.values():
            given.update([(vote.time, vote.source) for vote in history])
        return {source: time for time, source in sorted(given) if source}

    def encoded(self) -> bytes:
        held = self.contributions.items()
        self.contributions = {learner: column for learner, column in held if any(column)}
        return msgpack.encode(self)

    def _only_vote(self, row: int) -> Vote:
        return Vote(self.sources[row], self.labels[row], self.versions[row], self.times[row])

    def _held_by(self, learner: int) -> list[bytes]:
        if learner not in self.contributions:
            self.contributions[learner] = [NOT_HELD] * len(self)
        return self.contributions[learner]


class _Labels(Struct):
    """Those columns of a stored segment that say which entries are lessons."""

    places: list[int]
    labels: list[str | None]


def _of_places(by_place: dict[int, Any], places: list[int]) -> dict[int, Any]:
    return {place: by_place[place] for place in places if place in by_place} if by_place else {}


_COLUMNS = Segment.__struct_fields__[: Segment.__struct_fields__.index("contributions")]
decode_segment = msgpack.Decoder(Segment).decode
decode_labels = msgpack.Decoder(_Labels).decode
decode_features = msgpack.Decoder(list[bytes]).decode
view_features = msgpack.Decoder(list[memoryview]).decode  # without copying them
