"""The bytes of a file, a pipe or standard input, decompressed."""

import bz2
import gzip
import lzma
import os
import re
import select
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO
from itertools import chain, islice
from typing import IO, Any

from streamnb.errors import StreamnbError
from streamnb.transport.files.zstd import open_zstd

BLOCK = 2**22  # a batch of mail, large enough to keep the readers busy
HEAD = 2**16  # enough to tell a format, or to hold the headers of a message
QUIET_SECONDS = 0.1  # for which a quiet pipe may keep the caller from seeing a signal

_COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
_UNPACK: dict[str | None, Callable[[BufferedReader], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": open_zstd,
}


class Source:
    """A name from the command line, as bytes. "-" is standard input."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.origin = "standard input" if name == "-" else name
        with reading(self.origin):
            status = os.stat(0 if name == "-" else name)
            self.replayable = name != "-" and stat.S_ISREG(status.st_mode)
            if self.replayable:
                os.close(os.open(name, os.O_RDONLY))  # say now, not later, that we may not read it
        self.modified = status.st_mtime
        self._size = status.st_size if stat.S_ISREG(status.st_mode) else 0
        self._position = 0.0
        self._pipe: Iterator[bytes] | None = None
        self.compressed = False  # known once something has been read

    def fraction(self) -> float | None:
        return min(self._position / self._size, 1.0) if self._size else None

    def read_share(self, share: float) -> None:
        """From a reader that does not go through `blocks`."""
        self._position = share * self._size

    def part(self, start: int, length: int) -> bytes:
        """Bytes of a regular file, as they are stored."""
        try:
            descriptor = os.open(self.name, os.O_RDONLY)
            try:
                return os.pread(descriptor, length, start)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise _unreadable(self.name, error) from None

    def start(self, limit: int) -> bytes:
        """The content of a regular file, up to a limit."""
        stored = self.part(0, min(limit, max(self._size, HEAD)))
        if not _COMPRESSED.match(stored):
            return stored
        content = bytearray()
        for block in self.blocks(HEAD):
            content += block
            if len(content) >= limit:
                break
        return bytes(content[:limit])

    def copied_to(self, spool: IO[bytes]) -> Iterator[bytes]:
        """The blocks, each of which is also written to a temporary file."""
        for block in self.blocks():
            try:
                spool.write(block)
                spool.flush()
            except OSError as error:
                raise StreamnbError(
                    f"cannot copy {self.origin} to a temporary file: {error.strerror}; "
                    "set TMPDIR to a folder with space for it"
                ) from None
            yield block

    def peek(self) -> bytes | None:
        """The first bytes, which `blocks` will still give. None while a pipe has sent nothing."""
        if self.replayable:
            return self.start(HEAD)
        blocks = self.blocks(HEAD)
        head = next(blocks, None)
        if head:
            self._pipe = chain([head], blocks)
        return b"" if head is None else head or None

    def blocks(self, first: int = BLOCK) -> Iterator[bytes]:
        """The content from the start, as it arrives. An empty block means that a pipe is quiet."""
        if self.replayable:
            return self._read(first)
        self._pipe = self._pipe or self._read(first)
        return self._pipe

    def _read(self, size: int) -> Iterator[bytes]:
        with reading(self.origin), self._open() as raw:
            while self._is_quiet(raw):
                yield b""
            magic = _COMPRESSED.match(raw.peek())
            unpack = _UNPACK[magic.lastgroup] if magic else None
            self.compressed = unpack is not None
            read = unpack(raw).read if unpack else raw.read if self._size else raw.read1
            while block := read(size):
                self._position, size = raw.tell() if self._size else 0, BLOCK
                yield block
                while not unpack and self._is_quiet(raw):
                    yield b""

    def _is_quiet(self, raw: BufferedReader) -> bool:
        return not self.replayable and not select.select([raw], [], [], QUIET_SECONDS)[0]

    def _open(self) -> BufferedReader:
        if self.name == "-":
            return open(0, "rb", closefd=False)
        # Without O_NONBLOCK, opening a named pipe waits for a writer and is deaf to signals.
        descriptor = os.open(self.name, os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(descriptor, True)
        return open(descriptor, "rb")


def split_lines(blocks: Iterable[bytes], limit: int, most: int = 1000) -> Iterator[list[bytes]]:
    """The lines that each block completes, `most` at a time.

    Of a line over the limit, little more is held.
    """
    begun = bytearray()
    for block in blocks:
        if not block:
            yield []
        rest = BytesIO(block)
        while lines := [line.removesuffix(b"\n") for line in islice(rest, most)]:
            if len(begun) <= limit:
                begun += lines[0]
            is_cut = rest.tell() == len(block) and not block.endswith(b"\n")
            if len(lines) > 1 or not is_cut:
                lines[0] = bytes(begun)
                begun = bytearray(lines.pop() if is_cut else b"")
                yield lines
    if begun:
        yield [bytes(begun)]


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a failure to read into a message."""
    try:
        yield
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        raise _unreadable(name, error) from None


def _unreadable(name: str, error: Exception) -> StreamnbError:
    cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
    return StreamnbError(f"cannot read {name}: {cause}")
