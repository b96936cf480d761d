"""Vector and bit operations that numba does not derive from plain loops.

They are portable LLVM, which each processor runs at its own vector width. None checks bounds: arrays must be
contiguous float64, with `LANES` elements to spare. numba's cache watches only the file a kernel is in, so touch
`sifting.py` after editing this one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _broadcast(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.Constant(_VECTOR, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


@intrinsic
def exceeds(typing: Any, array: Any, left: Any, right: Any) -> Any:
    """Return an integer whose bit k is set if `array[left + k] > array[right + k]`, for k below `LANES`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, *starts = arguments
        sides = [builder.load(_address(context, builder, array, values, start), align=8) for start in starts]
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">", *sides), ir.IntType(LANES)), ir.IntType(64))

    return types.int64(array, types.int64, types.int64), generate


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of a non-zero integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def multiply_add(typing: Any, first: Any, second: Any, addend: Any) -> Any:
    """Return `first * second + addend`, fusing this product rather than one inside `addend`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        fused = builder.module.declare_intrinsic("llvm.fmuladd", [double], ir.FunctionType(double, [double] * 3))
        return builder.call(fused, arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


@intrinsic
def store_cubic(typing: Any, array: Any, start: Any, offset: Any, coefficients: Any) -> Any:
    """Set `array[start + k]` to a polynomial at `offset + k`, for k below `LANES`. The highest power comes first."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, index, first, packed = arguments
        points = builder.fadd(_broadcast(builder, first), ir.Constant(_VECTOR, [float(k) for k in range(LANES)]))
        total, *rest = (_broadcast(builder, builder.extract_value(packed, k)) for k in range(4))
        for coefficient in rest:
            total = builder.fadd(builder.fmul(total, points, flags=["contract"]), coefficient, flags=["contract"])
        builder.store(total, _address(context, builder, array, values, index), align=8)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.float64, types.UniTuple(types.float64, 4)), generate
