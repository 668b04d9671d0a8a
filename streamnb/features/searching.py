"""Finding a byte from within a kernel, with the C library's vector code."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamnb.jit import inner

Bytes = NDArray[np.uint8]  # to write. A kernel reads `bytes` as they are, which saves a call.

_NEWLINE = ord("\n")


@intrinsic
def _memchr(_: Any, array: Any, start: Any, stop: Any, byte: Any) -> Any:
    """The first place of a byte in array[start:stop], or else `stop`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, pointer = ir.IntType(64), cgutils.voidptr_t
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        start, stop, byte = arguments[1:]
        kind = ir.FunctionType(pointer, [pointer, byte.type, word])
        memchr = cgutils.get_or_insert_function(builder.module, kind, "memchr")
        found = builder.call(memchr, [builder.gep(data, [start]), byte, builder.sub(stop, start)])
        place = builder.sub(builder.ptrtoint(found, word), builder.ptrtoint(data, word))
        return builder.select(cgutils.is_null(builder, found), stop, place)

    return types.int64(array, types.int64, types.int64, types.int32), generate


find = cast(Callable[[bytes, int, int, int], int], _memchr)


@inner
def line_end(raw: bytes, at: int) -> int:
    """Where the next line feed is, or else the end."""
    return find(raw, min(at, len(raw)), len(raw), _NEWLINE)
