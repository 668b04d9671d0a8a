"""`[senders]`: mail that is kept or junked for its address, whatever the model says."""

import re
from fnmatch import translate
from functools import cached_property
from typing import Literal

from pydantic import field_validator

from streamnb.config.section import Section


class SenderSettings(Section):
    """Each is a list of addresses, in which `*` stands for any characters."""

    keep: tuple[str, ...] = ()
    junk: tuple[str, ...] = ()

    @field_validator("keep", "junk")
    @classmethod
    def _check(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            if not re.fullmatch(r"[^\s@<>]+@[^\s@<>]+", pattern):
                raise ValueError(
                    f'{pattern!r} is no address; write "ann@bank.example", or "*@bank.example" '
                    "for a whole domain"
                )
        return patterns

    def list_of(self, address: str) -> Literal["keep", "junk"] | None:
        """Where both lists match, the entry with fewer stars counts, then the longer, then keep."""
        matching = (name for pattern, name in self._entries if pattern.match(address))
        return next(matching, None)

    @cached_property
    def _entries(self) -> list[tuple[re.Pattern[str], Literal["keep", "junk"]]]:
        entries: list[tuple[str, Literal["keep", "junk"]]] = [(p, "keep") for p in self.keep]
        entries += [(pattern, "junk") for pattern in self.junk]
        entries.sort(key=lambda entry: (entry[0].count("*"), -len(entry[0])))
        return [(re.compile(translate(pattern.lower())), name) for pattern, name in entries]
