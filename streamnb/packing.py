"""An event's features as one byte string, which the log, the ledger and the kernels all share.

Little-endian 32-bit words:

    header   its own length, the number of numbers, of categories and of lists,
             a key for each field in that order, and the fields' names as padded JSON
    body     a float64 for each number, a token for each category,
             and for each list a word with its kind and length, and then its words

A list is the tokens of a text, a token for each tag, or the float64s of a vector. In the header,
its kind shows in its key.
"""

import json
import struct
import zlib
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

NUMBER, CATEGORY, TEXT, TAGS, VECTOR = range(5)
KIND_NAMES = ("number", "category", "text", "tags", "vector")
KEYS_AT = 4
LENGTH_BITS = 28  # of the word before a list. Above them is its kind, less TEXT.
MAX_MAGNITUDE = 1e50  # sums of squares stay exact, and scores finite
_MALFORMED = (ValueError, TypeError, AttributeError, IndexError, RecursionError, struct.error)


class Field(NamedTuple):
    kind: int
    name: str

    @property
    def key(self) -> int:
        return zlib.crc32(self.name.encode(errors="replace"), self.kind + 1)


def pack_header(fields: list[Field]) -> bytes:
    """`fields` are the numbers, then the categories, and then the lists."""
    names = json.dumps([field.name for field in fields], separators=(",", ":")).encode()
    names += b" " * (-len(names) % 4)
    shapes = [min(field.kind, TEXT) for field in fields]
    counts = [shapes.count(shape) for shape in (NUMBER, CATEGORY, TEXT)]
    words = [KEYS_AT + len(fields) + len(names) // 4, *counts, *(field.key for field in fields)]
    return struct.pack(f"<{len(words)}I", *words) + names


def pack_list(kind: int, values: list[Any]) -> bytes:
    """The tokens of tags, or the numbers of a vector."""
    words, code = (2 * len(values), "d") if kind == VECTOR else (len(values), "I")
    return struct.pack(f"<I{len(values)}{code}", kind - TEXT << LENGTH_BITS | words, *values)


def header_of(features: bytes) -> bytes:
    return features[: 4 * int.from_bytes(features[:4], "little")]


@lru_cache(maxsize=128)
def fields_of(header: bytes) -> tuple[Field, ...]:
    numbers, categories, lists = struct.unpack_from("<3I", header, 4)
    keys = struct.unpack_from(f"<{numbers + categories + lists}I", header, 4 * KEYS_AT)
    names = json.loads(header[4 * (KEYS_AT + len(keys)) :])
    kinds = [NUMBER] * numbers + [CATEGORY] * categories
    for name, key in zip(names[len(kinds) :], keys[len(kinds) :], strict=True):
        kinds.append(next((k for k in (TAGS, VECTOR) if Field(k, name).key == key), TEXT))
    return tuple(map(Field, kinds, names))


def values_of(features: bytes) -> list[Any]:
    """For each field: a number, a category's token, or an array of tokens or of a vector."""
    header = header_of(features)
    numbers, categories = struct.unpack_from("<2I", header, 4)
    values = list(struct.unpack_from(f"<{numbers}d{categories}I", features, len(header)))
    words, at = np.frombuffer(features, np.uint32), len(header) // 4 + 2 * numbers + categories
    for field in fields_of(header)[len(values) :]:
        kind, length = divmod(words.item(at), 1 << LENGTH_BITS)
        if kind + TEXT != field.kind:
            raise ValueError(f"{field.name!r} is not of the kind that its key says")
        own = words[at + 1 : (at := at + 1 + length)]
        values.append(own.view(np.float64) if field.kind == VECTOR else own)
    if at != len(words):
        raise ValueError("they are not as long as their fields")
    return values


def widths_of(features: bytes) -> dict[Field, int]:
    """How many numbers each field holds."""
    fields = zip(fields_of(header_of(features)), values_of(features), strict=True)
    return {
        field: len(value) if field.kind == VECTOR else int(field.kind == NUMBER)
        for field, value in fields
    }


def check(features: bytes) -> None:
    """Raise ValueError unless these bytes are features. The kernels take that on trust."""
    try:
        numbers, vectors = _checked_header(header_of(features))
        values = values_of(features)
        if not all(abs(value) <= MAX_MAGNITUDE for value in values[:numbers]):
            raise ValueError("a number is out of range")
        if not all(np.abs(values[at]).max() <= MAX_MAGNITUDE for at in vectors):
            raise ValueError("a vector is out of range")
    except _MALFORMED as error:
        raise ValueError(f"the features are malformed: {error}") from None


@lru_cache(maxsize=128)
def _checked_header(header: bytes) -> tuple[int, list[int]]:
    """How many numbers there are, and where the vectors are among the fields."""
    fields = list(fields_of(header))
    if pack_header(fields) != header:
        raise ValueError("the header does not fit its fields")
    kinds = [field.kind for field in fields]
    return kinds.count(NUMBER), [at for at, kind in enumerate(kinds) if kind == VECTOR]
