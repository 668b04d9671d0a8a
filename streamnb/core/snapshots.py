"""A model's statistics as blobs.

Piece 0 is a line of JSON, with its facts and the types and shapes of its arrays, and then the bytes
of the small arrays. Those of the large ones follow in further pieces.
"""

import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from streamnb.core.ports import Blobs, FoldStore
from streamnb.models import registry
from streamnb.models.protocol import Model

_SMALL_BYTES, _PIECE_BYTES = 2**18, 2**20


def save_dump(
    store: FoldStore, owner: int, name: str, dump: tuple[Any, Mapping[str, NDArray[Any]]]
) -> None:
    facts, arrays = dump
    shapes = {key: (array.dtype.str, array.shape) for key, array in arrays.items()}
    arrays = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
    first = b"".join([to_json([facts, shapes]), b"\n", *_pieces(arrays.values(), small=True)])
    pieces = [memoryview(first), *_pieces(arrays.values(), small=False)]
    for number, piece in enumerate(pieces):
        store.put(owner, name, number, piece)
    store.delete(owner, name, len(pieces), 2**62)


def load_model(blobs: Blobs, owner: int, name: str) -> Model:
    first = io.BytesIO(blobs.get(owner, name, 0))
    facts, shapes = from_json(first.readline())
    if any(np.dtype(dtype).hasobject for dtype, _ in shapes.values()):
        raise ValueError("an array does not hold numbers")
    arrays = {key: np.empty(shape, dtype) for key, (dtype, shape) in shapes.items()}
    for piece in _pieces(arrays.values(), small=True):
        piece[:] = first.read(len(piece))
    for number, piece in enumerate(_pieces(arrays.values(), small=False), 1):
        piece[:] = blobs.get(owner, name, number)
    return registry.load(facts, arrays)


def stored_parent(blobs: Blobs, owner: int, name: str) -> str | None:
    """The parent that a model's spec names."""
    facts, _ = from_json(blobs.get(owner, name, 0).partition(b"\n")[0])
    parent: str | None = facts["settings"].get("parent")
    return parent


def _pieces(arrays: Iterable[NDArray[Any]], small: bool) -> Iterator[memoryview]:
    for array in arrays:
        if (array.nbytes <= _SMALL_BYTES) == small:
            data = array.reshape(-1).view(np.uint8).data
            yield from (data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))
