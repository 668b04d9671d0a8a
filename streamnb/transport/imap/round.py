"""What a round has done."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Verdict(NamedTuple):
    id: str
    label: str
    folder: str  # or the keyword
    subject: str


@dataclass
class Round:
    first: bool
    learned: Counter[str] = field(default_factory=Counter)
    withdrawn: int = 0
    waiting: int = 0  # messages that the budget leaves for another day
    renamed: list[tuple[str, str | None]] = field(default_factory=list)  # None: it is retired
    filed: list[Verdict] = field(default_factory=list)  # in a dry run, what would be
    left: int = 0  # new mail that stays in INBOX
    lacking: list[str] = field(default_factory=list)  # of ham and spam, so that nothing is filed
    needs: set[str] = field(default_factory=set)  # what a model that is warming up lacks
    previewed: list[Verdict] = field(default_factory=list)  # old mail, which is never filed
