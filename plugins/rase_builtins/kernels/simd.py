"""A short vector type for numba, with arithmetic that reads like scalar code.

A `Lanes` value is 8 float64 numbers, or 8 or 16 float32, that stay in registers. LLVM maps it to
whatever the processor has. Scalars mix freely with it: ``2.0 * load(a, (i, 0)) + 1.0``.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

type Lanes = Any
_FLAGS = "contract", "nsz"  # so that adding a masked value is one instruction where there is one
DOUBLES = 8
# One register. Sorting keeps some twenty vectors alive, and wider ones would not fit.
SINGLES = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8


class LanesType(types.Type):
    """The numba type of a vector."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _lanes_of(dtype: Any) -> LanesType:
    return LanesType(dtype, DOUBLES if dtype.bitwidth == 64 else SINGLES)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: LanesType) -> Any:
    """Return a vector as it is, or a scalar in every lane."""
    if isinstance(kind, LanesType):
        return value
    empty = ir.Constant(context.get_value_type(lanes), None)
    first = builder.insert_element(
        empty, context.cast(builder, value, kind, lanes.dtype), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes.count)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any, target: Any) -> Any:
    """Point into a C-ordered array. Unlike numba, spend nothing on negative indices."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    shape = cgutils.unpack_tuple(builder, array.shape)
    positions = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    offset = context.get_constant(types.intp, 0)
    for length, position in zip(shape, positions, strict=False):
        offset = builder.add(builder.mul(offset, length), position)
    if len(positions) < array_type.ndim:
        offset = builder.mul(offset, offset.type(_lanes_of(array_type.dtype).count))
        positions.append(offset.type(0))
    if context.enable_boundscheck:
        last = builder.add(positions[-1], offset.type(getattr(target, "count", 1) - 1))
        for position, length in zip([*positions, last], [*shape, shape[-1]], strict=True):
            cgutils.do_boundscheck(context, builder, position, length)
    return builder.bitcast(builder.gep(array.data, [offset]), target.as_pointer())


@intrinsic
def item(_: Any, array: Any, index: Any) -> Any:
    """Return the number ``array[index]``, for an inner loop whose indices are never negative."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_data_type(array.dtype)
        return builder.load(_address(context, builder, signature, args, kind), typ=kind)

    return array.dtype(array, index), generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read a vector from ``array[index]`` onwards. A last axis of lanes may be left out."""
    lanes = _lanes_of(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(lanes)
        return builder.load(
            _address(context, builder, signature, args, vector), align=4, typ=vector
        )

    return lanes(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector, or a scalar in every lane, from ``array[index]`` onwards."""
    lanes = _lanes_of(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _spread(context, builder, args[2], signature.args[2], lanes)
        builder.store(vector, _address(context, builder, signature, args, vector.type), align=4)
        return context.get_dummy_value()

    return types.none(array, index, value), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Put a float64 or float32 in every lane."""
    lanes = _lanes_of(value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], value, lanes)

    return lanes(value), generate


def _typed(emit: Callable[..., Any], *kinds: Any) -> Any:
    """Type a lane-by-lane operation, whose scalar arguments are spread first."""
    lanes = next(kind for kind in kinds if isinstance(kind, LanesType))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, lanes) for pair in pairs))

    return lanes(*kinds), generate


def _define_operator(instruction: str, *operators: Any) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _typed(lambda ir_, x, y: getattr(ir_, instruction)(x, y, flags=_FLAGS), a, b)

    def select(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        if isinstance(a, LanesType) or isinstance(b, LanesType):
            return lambda a, b: apply(a, b)
        return None

    for symbol in operators:
        overload(symbol)(select)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv, operator.itruediv)


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def integers_like(vector: Any) -> Any:
    """Return the LLVM type that reads the bits of a vector as integers."""
    bits = 64 if vector.type.element == ir.DoubleType() else 32
    return ir.VectorType(ir.IntType(bits), vector.type.count)


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return ``then if a < b else otherwise``."""
    return _typed(_where_less, a, b, then, otherwise)


@intrinsic
def where_equal(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return ``then if a == b else otherwise``."""

    def emit(builder: Any, x: Any, y: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("==", x, y), *choices)

    return _typed(emit, a, b, then, otherwise)


@intrinsic
def all_above(_: Any, a: Any, bound: Any) -> Any:
    """Return whether every lane exceeds the bound. NaN does not."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], _spread(context, builder, args[1], bound, a))
        bits = ir.IntType(a.count)
        return builder.icmp_unsigned("==", builder.bitcast(above, bits), bits(-1))

    return types.boolean(a, bound), generate


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """Return the larger of two values."""
    return _typed(lambda builder, x, y: _where_less(builder, y, x, x, y), a, b)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """Return the smaller of two values."""
    return _typed(lambda builder, x, y: _where_less(builder, x, y, x, y), a, b)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    """Return the square root."""

    def emit(builder: Any, x: Any) -> Any:
        name = f"llvm.sqrt.v{a.count}f{a.dtype.bitwidth}"
        kind = ir.FunctionType(x.type, [x.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])

    return _typed(emit, a)


@intrinsic
def shift_bits(_: Any, a: Any, places: Any) -> Any:
    """Shift the bit pattern left by ``places``, or right if that is negative."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], integers_like(args[0]))
        shift = builder.shl if places.literal_value > 0 else builder.lshr
        amount = ir.Constant(bits.type, [abs(places.literal_value)] * a.count)
        return builder.bitcast(shift(bits, amount), args[0].type)

    return (a(a, places), generate) if isinstance(places, types.IntegerLiteral) else None


@intrinsic
def or_bits(_: Any, a: Any, b: Any) -> Any:
    """Return the union of two bit patterns."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        integers = integers_like(x)
        union = builder.or_(builder.bitcast(x, integers), builder.bitcast(y, integers))
        return builder.bitcast(union, x.type)

    return _typed(emit, a, b)
