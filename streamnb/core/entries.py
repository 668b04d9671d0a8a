"""What the ledger keeps of one id: its votes, its verdict, and what it added to the model."""

import struct
from itertools import starmap

from msgspec import Struct

from streamnb.core.votes import Vote, in_force


class Entry(Struct, gc=False):
    place: int  # orders the entries of a ledger
    id: str
    digest: int  # of its content
    votes: list[Vote]
    contributions: dict[int, bytes]  # by the number of each learner that holds it
    # Its score from just before it was learned. `models.protocol.Run` explains these.
    version: int
    support: int
    lacking: int
    classes: int  # see `Ledger.number_for`
    probabilities: bytes  # float64
    verdict: bytes = b""  # that was published for the event, where that came of another score

    @property
    def label(self) -> str | None:
        return in_force(self.votes)

    @property
    def is_silence(self) -> bool:
        """Whether no person has labelled it."""
        return all(vote.is_silence for vote in self.votes)


def pack_floats(rows: list[list[float]]) -> list[bytes]:
    """The rows are equally long."""
    return list(starmap(struct.Struct(f"<{len(rows[0])}d").pack, rows))


def unpack_floats(data: bytes) -> list[float]:
    return list(struct.unpack(f"<{len(data) // 8}d", data))
