"""Vector compares for Numba, as LLVM code that each processor's own instructions carry out."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic

intrinsic: Any = numba_intrinsic  # callers pass no typing context, which type checkers expect


def _compare(builder: Any, data: Any, start: Any, limit: Any, lanes: int) -> Any:
    """entry ≤ limit, for `lanes` entries from `start`."""
    vector = ir.VectorType(limit.type, lanes)
    address = builder.bitcast(builder.gep(data, [start]), vector.as_pointer())
    first = builder.insert_element(vector(ir.Undefined), limit, ir.IntType(32)(0))
    limits = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))
    return builder.fcmp_ordered("<=", builder.load(address, align=4), limits)


def _at_most(lanes: int) -> Any:
    @intrinsic
    def at_most(typing_context: Any, array: Any, start: Any, limit: Any) -> Any:
        """A bit for each of `lanes` entries from `start` of a contiguous array: entry ≤ limit."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(array)(context, builder, arguments[0]).data
            flags = _compare(builder, data, arguments[1], arguments[2], lanes)
            return builder.zext(builder.bitcast(flags, ir.IntType(lanes)), ir.IntType(64))

        return types.int64(array, types.intp, array.dtype), generate

    return at_most


at_most_64 = _at_most(64)
at_most_32 = _at_most(32)


@intrinsic
def count_at_most(typing_context: Any, array: Any, limit: Any) -> Any:
    """How many entries are at most the limit, in a contiguous array of a multiple of 64."""
    bits = array.dtype.bitwidth
    lanes = 2048 // bits

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        vector, index = ir.VectorType(ir.IntType(bits), lanes), view.nitems.type
        counts = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range_slice(builder, index(0), view.nitems, index(lanes)) as (at, _):
            flags = _compare(builder, view.data, at, arguments[1], lanes)
            builder.store(builder.add(builder.load(counts), builder.zext(flags, vector)), counts)
        add = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector.element, [vector]),
            f"llvm.vector.reduce.add.v{lanes}i{bits}",
        )
        return builder.zext(builder.call(add, [builder.load(counts)]), ir.IntType(64))

    return types.int64(array, array.dtype), generate


@intrinsic
def count_bits(typing_context: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate
