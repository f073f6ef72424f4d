"""Vector compares for Numba, as LLVM code that each processor's own instructions carry out."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _at_most(lanes: int) -> Any:
    @intrinsic
    def at_most(typing_context: Any, array: Any, start: Any, limit: Any) -> Any:
        """A bit for each of `lanes` entries from `start` of a contiguous array: entry ≤ limit."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(array)(context, builder, arguments[0]).data
            vector = ir.VectorType(context.get_value_type(array.dtype), lanes)
            address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
            first = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
            limits = builder.shuffle_vector(
                first, first, ir.VectorType(ir.IntType(32), lanes)(None)
            )
            flags = builder.fcmp_ordered("<=", builder.load(address, align=4), limits)
            return builder.zext(builder.bitcast(flags, ir.IntType(lanes)), ir.IntType(64))

        return types.int64(array, types.intp, array.dtype), generate

    return at_most


at_most_64 = _at_most(64)
at_most_32 = _at_most(32)


@intrinsic
def count_bits(typing_context: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate
