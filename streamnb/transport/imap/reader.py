"""Downloading messages: the newest first, a little at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from streamnb.transport.imap.arrivals import identify
from streamnb.transport.imap.fetcher import Fetcher
from streamnb.transport.imap.notes import Message, Notes
from streamnb.transport.imap.sketch import Place
from streamnb.transport.imap.survey import Survey
from streamnb.transport.imap.voice import Voice

_CHUNK_MESSAGES, _CHUNK_BYTES = 250, 8 * 2**20

Chunk = list[tuple[Message, bytes]]


@dataclass
class Reader:
    notes: Notes
    fetcher: Fetcher
    survey: Survey
    voice: Voice

    def within_budget(self, messages: Iterable[Message]) -> tuple[list[Message], int]:
        """Those that can be read today, newest first, and how many must wait."""
        left, chosen, waiting = self.fetcher.bytes_left, [], 0
        for message in sorted(filter(self._place, messages), key=_age):
            if message.size <= left:
                chosen.append(message)
                left -= message.size
            else:
                waiting += 1
        return chosen, waiting

    def read(self, messages: Iterable[Message]) -> Iterator[Chunk]:
        """A message that turns out to be a copy of a known one is replaced by that."""
        places: dict[Place, Message] = {}
        size = 0
        for message in messages:
            if place := self._place(message):
                places[place], size = message, size + message.size
            if len(places) >= _CHUNK_MESSAGES or size >= _CHUNK_BYTES:
                yield self._download(places)
                places, size = {}, 0
        if places:
            yield self._download(places)

    def _download(self, places: dict[Place, Message]) -> Chunk:
        self.voice.check_stop()
        contents, found = self.fetcher.contents(places), {}
        for place, message in places.items():
            if raw := contents.get(place):
                found[identify(self.notes, message, raw, self.survey.folders)] = raw
        return list(found.items())

    def _place(self, message: Message) -> Place | None:
        return next(filter(self.fetcher.is_due, message.places), None)


def _age(message: Message) -> tuple[int, int]:
    return -message.date, -message.places[0].uid
