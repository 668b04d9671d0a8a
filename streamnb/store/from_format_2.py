"""From format 2, whose jobs numbered their stages, and which had a row for each pending event.

Each file changes in one transaction. Its blobs keep a column of padding until the next erasure.
"""

from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

from msgspec import convert, msgpack

from streamnb.core.fold import FOLD
from streamnb.core.jobs import stages
from streamnb.core.jobs.stages import Job, Stage, Task
from streamnb.log.records import Challenge, Command, Import, Rebuild
from streamnb.runtime.pending import Pending
from streamnb.store import pending_store, sqlite
from streamnb.store.database import FORMAT, Database
from streamnb.store.fold_store import SqliteFoldStore
from streamnb.store.journal import Journal

# An erasure that was under way listed what it had yet to take out of the earlier tables.
_SPARED = """NOT EXISTS (SELECT 1 FROM erased WHERE before > {number} AND (
    erased.model = event.model OR erased.source = event.source
    OR event.model = 'user:' || erased.source OR event.model = 'folders:' || erased.source))"""


def upgrade_fold(path: Path) -> None:
    with closing(SqliteFoldStore(path)) as store:
        _begin(store)
        if store.has(*FOLD):
            facts = msgpack.decode(store.get(*FOLD))
            facts["jobs"] = [_job(**job) for job in facts["jobs"]]
            store.put(*FOLD, msgpack.encode(facts))
        store.db.commit()


def upgrade_journal(path: Path) -> None:
    with closing(Journal(path)) as journal:
        _begin(journal)
        names = journal.db.execute(
            "SELECT name FROM sqlite_master WHERE name GLOB 'pending_[0-9]*'"
        )
        numbers = sorted(int(name.removeprefix("pending_")) for (name,) in names)
        for statement in pending_store.SCHEMA:
            journal.db.execute(statement)
        for number in numbers:
            rows = journal.db.execute(
                f"""SELECT lane, model, id, features, digest, source, place, time, verdict, sure,
                due_place, due_time FROM pending_{number} AS event
                WHERE {_SPARED.format(number=number)} ORDER BY source > '', lane, place"""
            )
            while page := rows.fetchmany(1000):
                for window, events in groupby(page, key=lambda row: row[0]):
                    journal.pending.put(window, [_pending(*row) for row in events])
            journal.db.execute(f"DROP TABLE pending_{number}")
        journal.db.execute("DROP TABLE erased")
        journal.db.commit()


def _begin(file: Database) -> None:
    sqlite.begin(file.db)
    file.db.execute(f"PRAGMA user_version = {FORMAT}")


def _pending(window: str, model: str, id: str, *rest: Any) -> Pending:
    features, digest, source, place, time, verdict, sure, due_place, due_time = rest
    event = Pending(model, id, features, digest, source, window, place, time, verdict or b"")
    if due_place is not None or due_time is not None:
        event.silence, event.due_place, event.due_time = sure, due_place, due_time
    return event


def _job(
    id: int,
    command: dict[str, Any],
    models: list[tuple[str, int]],
    total: int,
    done: dict[str, dict[str, Any]],
    stage: int,
    cursor: int,
    stop: int | None,
) -> Job:
    """Its last model was in the stage of that number, which had begun if it had a stop."""
    record: Command = convert({"format": 2} | command, Command)
    tasks = {name: Task(number, _stages(record, 0, None)) for name, number in models}
    if models:
        left = tasks[models[-1][0]].stages
        left[:] = [_stages(record, cursor, stop)[stage], *left[stage + 1 :]]
    return Job(id, record, tasks, sum(len(task.stages) for task in tasks.values()), done=done)


def _stages(command: Command, cursor: int, stop: int | None) -> list[Stage]:
    if isinstance(command, Import):
        return [stages.Adopt(cursor)]
    if isinstance(command, Challenge):
        return [stages.BuildChallenger(begun=stop is not None)]
    erasing: list[Stage] = [stages.Purge(cursor, stop), stages.Relearn(begun=stop is not None)]
    if isinstance(command, Rebuild):
        return erasing
    return [stages.Revise(cursor, stop), *(erasing if getattr(command, "erase", False) else ())]
