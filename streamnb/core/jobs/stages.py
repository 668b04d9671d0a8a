"""A job as it is stored: its command, and for each model the stages that are left."""

from typing import Any

from msgspec import Struct

from streamnb.log.records import Command


class Scan(Struct, tag=True):
    """A stage that goes through the ledger."""

    cursor: int = 0  # the next place
    stop: int | None = None  # None until it is known


class Revise(Scan):
    """Take the votes that the command names out of the entries."""

    done_early: set[int] = set()  # places: see `revising.revise_early`


class Purge(Scan):
    """Drop the entries that have no label in force."""


class ForgetClasses(Scan):
    """Take the names of classes that are gone out of the stored verdicts."""


class RenameClass(Struct, tag=True):
    """Give a class its new name, in one step."""


class Relearn(Struct, tag=True):
    """Learn the lessons in force afresh, if the earlier stages call for it."""

    begun: bool = False


class BuildChallenger(Struct, tag=True):
    begun: bool = False


class Adopt(Struct, tag=True):
    """Index the segments of an import, and then let the model appear."""

    indexed: int = 0


Stage = Revise | Purge | ForgetClasses | RenameClass | Relearn | BuildChallenger | Adopt


class Task(Struct):
    """What is left to do for one model."""

    number: int  # of the model, so that a later one of its name is left alone
    stages: list[Stage]  # the first is under way
    size: int = 1  # of each stage, for a progress bar


class Job(Struct):
    id: int  # the position of its record
    command: Command
    tasks: dict[str, Task]  # by model; the last is under way
    total: int  # the size of all its stages
    finished: int = 0  # and of those that have ended
    done: dict[str, dict[str, Any]] = {}  # by model: the counts that the command reports
    announced: set[tuple[str, str]] = set()  # models and classes: see `Slice.announce`
