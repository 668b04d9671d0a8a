"""What the fold needs of a store."""

from collections.abc import Mapping
from typing import Protocol

Key = tuple[str, str]  # model, id
Data = bytes | memoryview


class Blobs(Protocol):
    """Bytes with checksums. Each model is an owner, known by its number."""

    def get(self, owner: int, name: str, piece: int) -> bytes:
        """Raises Damaged if it is missing, or not as it was put."""


class FoldStore(Blobs, Protocol):
    """Nothing is durable before the next snapshot, and then all of it is."""

    def is_syncing(self) -> bool:
        """Whether writing would have to wait for the last snapshot to reach the disk."""

    def has(self, owner: int, name: str, piece: int) -> bool: ...

    def put(self, owner: int, name: str, piece: int, data: Data) -> None: ...

    def delete(self, owner: int, name: str, first: int, last: int) -> None: ...

    def discard(self, owner: int, name: str = "") -> None:
        """All pieces of a name, or all that it owns. They are never asked for again."""

    def index_votes(self, owner: int, segment: int, latest: Mapping[str, float]) -> None:
        """Note a segment's sources, each with the time of its latest vote."""

    def segments_with(
        self, owner: int, source: str | None, after: float, among: range
    ) -> list[int]:
        """Those with a vote of this source, or of any, from that time on."""
