"""The lessons in the ledgers, a page at a time."""

from typing import Annotated, Any

from pydantic import Field

from streamnb.core.entries import Entry
from streamnb.runtime.operations.common import Slices, chosen, is_suspect, lesson_of
from streamnb.runtime.operations.subjects import with_subjects
from streamnb.runtime.worker import Worker

MOST = 10_000


def lessons(
    worker: Worker,
    model: str | None = None,
    source: str | None = None,
    label: str | None = None,
    since: float = 0,
    suspect: bool = False,
    layers: bool = False,
    after: Annotated[str, Field(pattern=r"^(\d{1,18}:[\s\S]+)?$")] = "",
    limit: Annotated[int, Field(ge=1, le=MOST)] = 100,
) -> Slices:
    """By model, and then oldest first. `next` is the `after` of the next page, if there is one.

    A source finds every lesson that it labelled, also where its label is no longer in force.
    """

    def wanted(entry: Entry) -> bool:
        if (entry.label is None and source is None) or label not in (None, entry.label):
            return False
        return any(source in (None, vote.source) and vote.time >= since for vote in entry.votes)

    place, _, last_model = after.partition(":")
    found: list[dict[str, Any]] = []
    for named in chosen(worker.fold, model, layers):
        if named.name < last_model:
            continue
        start = int(place) + 1 if named.name == last_model else 0
        for page in named.ledger.pages(start, named.ledger.head, source, since):
            for entry in filter(wanted, page):
                if not suspect or is_suspect(named, entry):
                    if len(found) == limit:
                        return {"lessons": (yield from with_subjects(worker, found)), "next": after}
                    found.append(lesson_of(named, entry))
                    after = f"{entry.place}:{named.name}"
            yield None
    return {"lessons": (yield from with_subjects(worker, found)), "next": None}
