"""Instructions of the processor for which numba has no function of its own."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 64  # so many numbers are compared at once
PROBES = 8  # and so many entries of a hash table


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to load array[at] into the cache, without waiting. It changes no result."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])  # to read, to keep, data

    return types.void(array, at), generate


def _load(context: Any, builder: Any, signature: Any, arguments: Any, lanes: Any) -> Any:
    """From array[start] on, for the first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    address = builder.bitcast(builder.gep(data, [arguments[1]]), lanes.as_pointer())
    return builder.load(address, align=lanes.element.width // 8)


def _repeated(builder: Any, value: Any, count: int) -> Any:
    zeros = ir.Constant(ir.VectorType(value.type, count), None)
    first = builder.insert_element(zeros, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, zeros, ir.VectorType(ir.IntType(32), count)(None))


def _bits_below(_: Any, array: Any, start: Any, limit: Any) -> Any:
    """Bit i says whether array[start + i] < limit, for LANES numbers of 32 bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _load(context, builder, signature, arguments, ir.VectorType(ir.IntType(32), LANES))
        below = builder.icmp_signed("<", values, _repeated(builder, arguments[2], LANES))
        return builder.bitcast(below, ir.IntType(LANES))

    return types.int64(array, types.int64, types.int32), generate


def _bits_equal(_: Any, array: Any, start: Any, shift: Any, value: Any) -> Any:
    """Bit i says whether array[start + i] >> shift == value, for PROBES numbers of 64 bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        values = _load(context, builder, signature, arguments, ir.VectorType(word, PROBES))
        shifts, wanted = (_repeated(builder, each, PROBES) for each in arguments[2:])
        equal = builder.icmp_signed("==", builder.lshr(values, shifts), wanted)
        return builder.zext(builder.bitcast(equal, ir.IntType(PROBES)), word)

    return types.int64(array, types.int64, types.int64, types.int64), generate


def _count_bits(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


prefetch: Any = intrinsic(_prefetch)
bits_below: Any = intrinsic(_bits_below)
bits_equal: Any = intrinsic(_bits_equal)
count_bits: Any = intrinsic(_count_bits)
