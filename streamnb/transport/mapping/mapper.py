"""Records to events, with a count of what was skipped and of the paths that found nothing."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, Literal

from pydantic_core import to_json

from streamnb.config.inputs import InputSettings, parts_read
from streamnb.config.worker import Limits
from streamnb.errors import Rejected
from streamnb.events import Payload
from streamnb.transport.mapping.connect import NO_BEFORE, lacks_before, unwrapped
from streamnb.transport.mapping.paths import Document, Path, as_feature, as_identifier, as_text
from streamnb.transport.mapping.records import JsonFormat, Record

Skip = Literal["tombstone", "filtered"]

_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "text": as_text,
    "features": as_feature,
    "mail": lambda found: found,
    "meta": lambda found: found,
}
_CONTENT = ("text", "features", "mail")
_WITHDRAWALS = ("forget", "retract")  # of which the first wins
_OF_WITHDRAWAL = ("id", "model", "source")


class _Mapping:
    """One `[inputs.NAME]`."""

    def __init__(self, name: str, settings: InputSettings) -> None:
        self.name = name
        self.conditions: dict[str, Path] = {}
        self.paths: list[tuple[str, str | None, Path, Callable[[Any], Any]]] = []
        for key, field, expression in settings.paths():
            path = Path(".".join(filter(None, ("inputs", name, key, field))), expression)
            if key in ("when", *_WITHDRAWALS):
                self.conditions[key] = path
            else:
                self.paths.append((key, field, path, _CONVERSIONS.get(key, as_identifier)))
        self.condition_reads = _parts_read(self.conditions.values())
        self.reads = _parts_read(path for _, _, path, _ in self.paths)
        self.reads_before = any("before" in path.expression for path in self.conditions.values())
        self._only_withdraws = not (settings.has_content or settings.label)
        self.used = False  # for an event or a label

    def action(self, document: Document) -> str | None:
        """What it makes of a record: "event", "forget" or "retract". None leaves it to the next."""
        if "when" in self.conditions and not self.conditions["when"].holds(document):
            return None
        for key in _WITHDRAWALS:
            if key in self.conditions and self.conditions[key].holds(document):
                return key
        return None if self._only_withdraws else "event"

    def withdrawal(self, action: str, document: Document, defaults: dict[str, str]) -> bytes:
        event: dict[str, Any] = {key: defaults[key] for key in _OF_WITHDRAWAL if key in defaults}
        for key, _, path, convert in self.paths:
            if key in _OF_WITHDRAWAL and (found := convert(path.find(document))) is not None:
                event[key] = found
        if "id" not in event:
            raise _nothing_at([path for key, _, path, _ in self.paths if key == "id"])
        return self._as_json(event | {action: True})

    def event(self, document: Document, defaults: dict[str, str]) -> bytes:
        self.used = True
        event: dict[str, Any] = {}
        has_content = False
        for key, field, path, convert in self.paths:
            found = convert(path.find(document))
            if field is not None:
                event.setdefault(key, {})[field] = found
            elif found is not None:
                event[key] = found
            has_content = has_content or (found is not None and key in _CONTENT)
        if not has_content:
            if "label" not in event or "id" not in event:
                raise self._nothing_found(event)
            event = {key: value for key, value in event.items() if key not in _CONTENT}
        elif type(event.get("mail")) is bytes:
            event["mail_base64"] = event.pop("mail")
        return self._as_json(defaults | event)

    def _as_json(self, event: dict[str, Any]) -> bytes:
        try:
            return to_json(event, bytes_mode="base64")
        except ValueError as error:  # an expression can give what JSON cannot hold
            raise Rejected("invalid", f"inputs.{self.name}: {error}") from None

    def _nothing_found(self, event: dict[str, Any]) -> Rejected:
        content = [path for key, _, path, _ in self.paths if key in _CONTENT]
        lacking = {"id", "label"} - set(event)
        return _nothing_at(content or [path for key, _, path, _ in self.paths if key in lacking])


def _nothing_at(paths: list[Path]) -> Rejected:
    places = ", ".join(map(str, paths[:3]))
    return Rejected("invalid", f"the record has nothing at {places}; `when` can skip such records")


def _parts_read(paths: Iterable[Path]) -> set[str]:
    return {part for path in paths for part in parts_read(path.expression)}


class Mapper:
    """The mappings of one topic or file. A record goes by the first that takes it."""

    def __init__(
        self,
        inputs: dict[str, InputSettings],
        limits: Limits,
        format: JsonFormat | None = None,
        defaults: dict[str, str] | None = None,
    ) -> None:
        self._mappings = [_Mapping(name, settings) for name, settings in inputs.items()]
        self._format = format or JsonFormat(limits)
        self._defaults = defaults or {}
        self.records = 0
        self.skipped: Counter[Skip] = Counter()
        self.warnings: list[str] = []

    def payload(self, record: Record) -> Payload | Skip:
        """A record's event. After `RegistryDown`, give the same record again."""
        result = self._counted(record, {})
        return (result, record.value or b"") if isinstance(result, Rejected) else result

    def event_of_value(self, value: dict[str, Any]) -> bytes | Rejected | Skip:
        """The same for a value that a file's reader has decoded."""
        return self._counted(Record(b"{}"), {"value": value})

    def never_matched(self) -> list[str]:
        """A sentence for each expression that has found nothing in any record so far."""
        sentences = []
        for mapping in self._mappings if self.records > self.skipped["tombstone"] else ():
            never_held = [path for path in mapping.conditions.values() if not path.matched]
            sentences += [f"{path} never matched: it held for no record" for path in never_held[:1]]
            unmatched = [path for _, _, path, _ in mapping.paths if not path.matched]
            sentences += [f"{path} never matched" for path in unmatched if mapping.used]
        return sentences

    def _counted(self, record: Record, document: Document) -> bytes | Rejected | Skip:
        result: bytes | Rejected | Skip
        try:
            result = self._map(record, document)
        except Rejected as error:
            result = error
        self.records += 1
        if isinstance(result, str):
            self.skipped[result] += 1
        return result

    def _map(self, record: Record, document: Document) -> bytes | Skip:
        if not record.value:
            return self._of_tombstone(record)
        for mapping in self._mappings:
            self._read(record, mapping.condition_reads, document)
            if action := mapping.action(document):
                self._read(record, mapping.reads, document)
            if "value" in document and document["value"] is None:
                return self._of_tombstone(record)
            if mapping.reads_before and not self.warnings and lacks_before(document.get("value")):
                self.warnings.append(f"inputs.{mapping.name}: {NO_BEFORE}")
            if action == "event":
                return mapping.event(document, self._defaults)
            if action:
                return mapping.withdrawal(action, document, self._defaults)
        return "filtered"

    def _of_tombstone(self, record: Record) -> bytes | Skip:
        """It can only be a forget, for the id in its key."""
        document: Document = {"value": None}
        for mapping in self._mappings:
            if "forget" in mapping.conditions:
                self._read(record, mapping.condition_reads | mapping.reads, document)
                with suppress(Rejected):
                    if mapping.action(document) == "forget":
                        return mapping.withdrawal("forget", document, self._defaults)
        return "tombstone"

    def _read(self, record: Record, parts: Collection[str], document: Document) -> None:
        """Add these parts of the record to the document."""
        if "value" in parts and "value" not in document:
            document["value"] = _decoded(self._format.value, record)
        if "key" in parts and "key" not in document:
            document["key"] = _decoded(self._format.key, record) if record.key else None
        if "headers" in parts and "headers" not in document:
            document["headers"] = {name: as_feature(raw) for name, raw in record.headers}
        document["timestamp"] = record.timestamp


def _decoded(read: Callable[[Record], Any], record: Record) -> Any:
    """Or the error: a record that is turned away by its headers need not be readable."""
    try:
        return unwrapped(read(record))
    except Rejected as error:
        return error
