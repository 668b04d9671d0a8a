"""Lists of events for one reader: this worker's verdicts, with the labels that the ledger has."""

import time
from asyncio import to_thread
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from streamnb.core.ports import Key
from streamnb.events import Answer, Payload
from streamnb.monitoring.monitor import Monitor
from streamnb.monitoring.standing import classes_for, labels_of
from streamnb.runtime.access import Access
from streamnb.runtime.operations.lessons import MOST
from streamnb.runtime.operations.subjects import described
from streamnb.runtime.past import PastVerdict
from streamnb.runtime.worker import Worker
from streamnb.store.history import History, Search

T = TypeVar("T")
Shown = dict[str, Any]  # an event, as the page lists it

PAGE = 50  # events
_SOURCE = "live-page"  # of a page without a named token
_LABELLED_HERE = 10  # stay at the end of the review queue, to be taken back
_SCANNED_AT_ONCE = 200
_SPANS = (3600, 86_400, 7 * 86_400, 30 * 86_400)  # in which a source's last labels are looked for


class Gateway(Protocol):
    """The way to the worker's thread. It refuses with `Rejected`."""

    async def call(self, function: Callable[[Worker], T], seconds: float) -> T: ...

    async def operate(self, name: str, /, **arguments: Any) -> Any: ...

    async def answers(
        self, listener: str, payloads: Sequence[Payload], seconds: float
    ) -> list[Answer]: ...


def source_of(access: Access) -> str:
    """Of the labels that are given on the page."""
    return access.name or _SOURCE


class Lists:
    """They hold only the events of the reader's models."""

    def __init__(
        self, monitor: Monitor, gateway: Gateway, access: Access, seconds: float | None = None
    ) -> None:
        self._verdicts, self._gateway, self._access = monitor.verdicts, gateway, access
        self._listed = monitor.settings.monitoring.unsure_events
        self._seconds = seconds or monitor.settings.http.answer_seconds

    async def waiting(self, model: str | None, limit: int) -> list[Shown]:
        """The review queue: the verdicts that are not `ok` or are marked for audit."""
        queue = await self._queue(model)
        return await self.completed([event for event in queue if _label(event) is None][:limit])

    async def review(self, model: str) -> dict[str, list[Shown]]:
        """`labelled` are the others of the queue, which a page may still be showing."""
        queue = await self._queue(model)
        waiting = [event for event in queue if _label(event) is None]
        listed = [
            event
            for kind in ("audit", "unsure")  # so that neither crowds the other out
            for event in [event for event in waiting if event["queue"] == kind][: self._listed]
        ]
        listed.sort(key=lambda event: -event["number"])
        source = source_of(self._access)
        here = [event for event in queue if _label(event) is not None and source in _sources(event)]
        listed += _latest_first(here, source)[:_LABELLED_HERE]
        shown = set(_keys(listed))
        return {
            "unsure": await self.completed(listed),
            "labelled": [
                {key: event[key] for key in ("model", "id", "history", "suspect")}
                for event in queue
                if (event["model"], event["id"]) not in shown
            ],
        }

    async def verdicts(self, search: Search, label: str | None, source: str | None) -> Shown:
        """A class finds verdicts and labels, and a source the events that it sent or labelled."""
        found: list[Shown] = []
        count = PAGE + 1 if label is source is None else _SCANNED_AT_ONCE
        while len(found) <= PAGE and (page := await self._read(History.search, search, count)):
            search = search._replace(before=page[-1].number)
            found += [
                event
                for event in await self.labelled(self._of_reader(page))
                if label in (None, event["label"], _label(event))
                and source in (None, event["source"], *_sources(event))
            ]
        after = found[PAGE - 1]["number"] if len(found) > PAGE else None
        return {"events": await self.completed(found[:PAGE]), "next": after}

    async def lessons(self, model: str, after: str, **wanted: Any) -> Shown:
        """Of a model and its layers, the oldest first."""
        found = await self._lessons(model, after=after, limit=PAGE, **wanted)
        return found | {"events": await self.described(found["events"])}

    async def latest_of(self, source: str, model: str, skipped: int) -> Shown:
        """A source's lessons, by the time of its label."""
        stop, now = skipped + PAGE, time.time()
        for since in (*(now - span for span in _SPANS), 0):
            events = (await self._lessons(model, source=source, since=since, limit=MOST))["events"]
            if len(events) > stop:
                break
        shown = await self.described(_latest_first(events, source)[skipped:stop])
        return {"events": shown, "next": stop if len(events) > stop else None}

    async def labelled(self, events: Sequence[Shown]) -> list[Shown]:
        keys = _keys(events)
        labels = await self._gateway.call(
            lambda worker: labels_of(worker.fold, keys), self._seconds
        )
        return [event | more for event, more in zip(events, labels, strict=True)]

    async def described(self, lessons: Sequence[Shown]) -> list[Shown]:
        """With what is still known of their verdicts."""
        keys = _keys(lessons)
        verdicts = await self._read(History.latest, keys)
        abouts = await self._read(History.about, keys)
        return await self.completed(
            [
                lesson
                | (_shown(verdicts[key]) if key in verdicts else {"label": None, "time": None})
                | described(abouts.get(key))
                for lesson, key in zip(lessons, keys, strict=True)
            ]
        )

    async def completed(self, events: Sequence[Shown]) -> list[Shown]:
        """With the classes to offer, a title, and a line of detail."""
        keys = _keys(events)
        classes = await self._gateway.call(lambda worker: classes_for(worker, keys), self._seconds)
        excerpts = await to_thread(self._verdicts.excerpts, keys)
        completed = []
        for event, key, offered in zip(events, keys, classes, strict=True):
            if excerpt := excerpts.get(key):
                event = described(excerpt.about) | event | {"excerpt": excerpt.rest}
            completed.append(event | {"classes": offered} | _heading(event))
        return completed

    async def _queue(self, model: str | None) -> list[Shown]:
        return await self.labelled(self._of_reader(await self._read(History.queue, model)))

    async def _lessons(self, model: str, **wanted: Any) -> Shown:
        found = await self._gateway.operate("lessons", model=model, layers=True, **wanted)
        events = [lesson for lesson in found["lessons"] if self._access.covers(lesson["model"])]
        return {"events": events, "next": found["next"]}

    async def _read(self, method: Callable[..., T], *arguments: Any) -> T:
        return await to_thread(self._verdicts.read, lambda history: method(history, *arguments))

    def _of_reader(self, verdicts: Sequence[PastVerdict]) -> list[Shown]:
        return [_shown(verdict) for verdict in verdicts if self._access.covers(verdict.model)]


def _shown(verdict: PastVerdict) -> Shown:
    names = ("number", "time", "model", "id", "label", "status", "source", "queue")
    facts = {name: getattr(verdict, name) for name in names}
    return (
        facts | {"probabilities": dict(verdict.classes)} | verdict.marks | described(verdict.about)
    )


def _heading(event: Shown) -> dict[str, str]:
    recipients = f"to {event['recipients']}" if "recipients" in event else None
    detail = " · ".join(filter(None, (event.get("sender"), recipients, event.get("excerpt"))))
    return {"title": event.get("subject") or (detail and event["id"]), "detail": detail}


def _keys(events: Sequence[Shown]) -> list[Key]:
    return [(event["model"], event["id"]) for event in events]


def _label(event: Shown) -> str | None:
    return event["history"][-1]["label"] if event["history"] else None


def _sources(event: Shown) -> list[str]:
    return [given["source"] for given in event["history"]]


def _latest_first(events: Sequence[Shown], source: str) -> list[Shown]:
    def labelled_at(event: Shown) -> str:
        return max(
            str(given["time"] or "") for given in event["history"] if given["source"] == source
        )

    return sorted(events, key=labelled_at, reverse=True)
