"""`--input NAME`: a file's lines or rows are the values of records, for a mapping."""

from typing import Any

from streamnb.config.inputs import parts_read
from streamnb.config.settings import Settings
from streamnb.errors import Rejected
from streamnb.events import Payload
from streamnb.transport.files.base import Chunk, InputOptions, Notes
from streamnb.transport.mapping import Mapper, Record

_SHOWN = 3
_SHOWN_CHARACTERS = 600


class MappedFile:
    """One pass over a file. Skipped records leave gaps in the offsets."""

    def __init__(self, options: InputOptions, settings: Settings, notes: Notes) -> None:
        self._inputs = {name: settings.inputs[name] for name in options.mappings}
        self._mapper = Mapper(self._inputs, settings.limits, defaults=options.given())
        self._notes, self._events = notes, 0

    def of_lines(self, chunk: Chunk) -> Chunk:
        offsets: list[int] = []
        payloads: list[Payload] = []
        for offset, line in zip(*chunk, strict=True):
            result = self._mapper.payload(Record(line)) if isinstance(line, bytes) else line
            if not isinstance(result, str):
                offsets.append(offset)
                payloads.append(self._shown(result) if isinstance(result, bytes) else result)
        return offsets, payloads

    def of_row(self, row: dict[str, Any] | Rejected) -> bytes | Rejected | None:
        """None if the row is skipped."""
        result = row if isinstance(row, Rejected) else self._mapper.event_of_value(row)
        if isinstance(result, str):
            return None
        return self._shown(result) if isinstance(result, bytes) else result

    def summary(self) -> list[str]:
        mapper = self._mapper
        lines = [
            f"{mapper.records:,} record(s); skipped {mapper.skipped['tombstone']:,} tombstone(s) "
            f"and {mapper.skipped['filtered']:,} filtered out by `when`",
            *mapper.never_matched(),
        ]
        paths = (path for its in self._inputs.values() for _, _, path in its.paths())
        if lines[1:] and any(parts_read(path) - {"value"} for path in paths):
            lines.append("the records of a file have only a value: no key, headers or timestamp")
        return lines + mapper.warnings

    def _shown(self, event: bytes) -> bytes:
        self._events += 1
        if self._events <= _SHOWN:
            text = event.decode()
            cut = "..." * (len(text) > _SHOWN_CHARACTERS)
            self._notes.add(f"event {self._events} is {text[:_SHOWN_CHARACTERS]}{cut}")
        return event
