"""One file or pipe, through the reader of its format."""

from collections.abc import Iterator

from streamnb.config.settings import Settings
from streamnb.decoding import input_of
from streamnb.errors import StreamnbError, needs_extra
from streamnb.events import Payload
from streamnb.transport.files.base import Chunk, InputOptions, Notes
from streamnb.transport.files.finding import MailFile
from streamnb.transport.files.formats import format_of
from streamnb.transport.files.jsonl import read_jsonl
from streamnb.transport.files.mail import MailInput
from streamnb.transport.files.mapped import MappedFile
from streamnb.transport.files.places import NOWHERE
from streamnb.transport.files.quoted_numbers import QuotedNumbers
from streamnb.transport.files.source import BLOCK, HEAD, Source
from streamnb.transport.files.table import read_table


class FileInput:
    """What a pipe holds is known only when its first bytes have come."""

    def __init__(self, source: Source, options: InputOptions, settings: Settings) -> None:
        if options.per_user:
            raise StreamnbError(f"--per-user is for mailboxes, and {source.origin} is none")
        self.origin, self.replayable = source.origin, source.replayable
        self.notes = Notes()
        self._source, self._options, self._settings = source, options, settings
        self._unit = "line"
        self._mapped: MappedFile | None = None
        if self.replayable:
            next(self.chunks(1), None)  # a wrong flag stops us now, before other inputs are learned

    def fraction(self) -> float | None:
        return self._source.fraction()

    def where(self, offset: int) -> str:
        return f"{self.origin} {self._unit} {offset}"

    def identity(self, payload: Payload) -> bytes:
        return input_of(payload)

    def summary(self) -> list[str]:
        return self._mapped.summary() if self._mapped else []

    def chunks(self, size: int) -> Iterator[Chunk]:
        while (head := self._source.peek()) is None:
            yield [], []
        mapped = None
        if self._options.mappings:
            mapped = MappedFile(self._options, self._settings, self.notes)
        for chunk in self._read(head, size, mapped):
            self._mapped = mapped
            yield chunk
            self._mapped = mapped  # meanwhile another pass may have compared it with earlier runs

    def _read(self, head: bytes, size: int, mapped: MappedFile | None) -> Iterator[Chunk]:
        source, options, limits = self._source, self._options, self._settings.limits
        match format_of(self.origin, head, options):
            case "jsonl":
                if options.named_columns() or options.encoding != "utf-8":
                    self.notes.add("read as JSON Lines in UTF-8; the flags for tables are unused")
                blocks = source.blocks(min(size * HEAD, BLOCK))  # little, to look at one event
                lines = read_jsonl(blocks, size, {} if mapped else options.given(), limits)
                return self._noting_numbers(map(mapped.of_lines, lines) if mapped else lines)
            case "csv":
                return read_table(source, size, options, limits, self.notes, mapped)
            case "parquet":
                try:
                    from streamnb.transport.files.parquet import read_parquet
                except ImportError:
                    raise needs_extra(f"Reading {self.origin}", "parquet") from None
                self._unit = "row"
                return read_parquet(source, size, options, self.notes, mapped)
            case "mail":
                self._unit = "message"
                file = MailFile(source, NOWHERE, is_mbox=head.lstrip().startswith(b"From "))
                mail = MailInput(self.origin, [file], self.notes, options, self._settings)
                return mail.chunks(size)

    def _noting_numbers(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        numbers = QuotedNumbers(self._settings.limits)
        for offsets, payloads in chunks:
            if note := numbers.note(payloads):
                self.notes.add(note)
            yield offsets, payloads
