"""The ways in which something goes wrong, and the hint for a mistyped name."""

import shlex
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class StreamnbError(Exception):
    """The work cannot go on. The message says what is wrong, where, and what to do."""


class Rejected(ValueError):  # a ValueError, because the library raises it to its callers
    """One input is refused, and the stream goes on. `kind` comes from a short fixed list."""

    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind
        self.reason = reason


class Damaged(Exception):
    """Stored data can be read, and is not what was written."""


def needs_extra(what: str, extra: str) -> StreamnbError:
    """For an import that failed."""
    # Without -e, pip would put a copy in the checkout's place, which no `git pull` reaches.
    is_checkout = (Path(__file__).parent.parent / "pyproject.toml").exists()
    command = f"pip install {'-e ' if is_checkout else ''}'.[{extra}]'"
    return StreamnbError(
        f"{what} needs streamnb's extra {extra!r}. In streamnb's folder: {command}"
    )


def nearest(name: str, valid: Iterable[str]) -> str:
    """The valid name that is most like a mistyped one."""
    return get_close_matches(name[:100].lower(), list(valid), n=1, cutoff=0)[0]


def model_flag(name: str) -> str:
    """What a command that we advise needs after it, to be about this model."""
    return "" if name == "default" else f" --model {shlex.quote(name)}"
