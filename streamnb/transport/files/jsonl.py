"""JSON Lines: one event a line."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

from pydantic_core import from_json, to_json

from streamnb.config.worker import Limits
from streamnb.decoding import decode, too_large
from streamnb.errors import Rejected
from streamnb.events import Payload
from streamnb.transport.files.base import KEPT_OF_LONG_LINE, Chunk
from streamnb.transport.files.source import split_lines


def read_jsonl(
    blocks: Iterable[bytes], size: int, given: dict[str, str], limits: Limits
) -> Iterator[Chunk]:
    """The lines of each block, as soon as the block is there. Blank lines are passed over.

    `given` are keys for the events that do not have them.
    """
    limit, number = limits.event_bytes, 1
    for lines in split_lines(blocks, limit, size):
        if number == 1 and lines:
            lines[0] = lines[0].removeprefix(BOM_UTF8)
        offsets = list(range(number, number + len(lines)))
        number += len(lines)
        if not all(lines) or any(map(bytes.isspace, lines)):
            offsets = [at for at, line in zip(offsets, lines, strict=True) if line.strip()]
            lines = [line for line in lines if line.strip()]
        payloads: list[Payload] = list(lines)
        if given or max(map(len, lines), default=0) > limit:
            payloads = [_payload(line, given, limits) for line in lines]
        yield offsets, payloads


def _payload(line: bytes, given: dict[str, str], limits: Limits) -> Payload:
    if len(line) > limits.event_bytes:
        return too_large(limits), line[:KEPT_OF_LONG_LINE]
    if not given:
        return line
    try:
        event = decode(line, limits)
    except Rejected as error:
        return error, line
    own = from_json(line).keys() | ({"label"} if event.forget or event.retract else set())
    added = {key: value for key, value in given.items() if key not in own}
    # The line is extended, not written anew, so that all it holds stays as it was spelled.
    return line.rstrip()[:-1] + b"," + to_json(added)[1:] if added else line
