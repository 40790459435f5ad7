"""Fixed networks on runs of vectors: sorting, merging and transposing, without a branch.

A run is a tuple of float32 `Lanes` that are not negative. Each lane is sorted by itself. LLVM drops
whatever part of a network leads only to outputs that nobody reads.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rase_builtins.kernels.simd import SINGLES, LanesType, integers_like


def _ordered(builder: Any, a: Any, b: Any) -> list[Any]:
    # Such floats sort as their bits do, and integers are compared faster.
    x, y = (builder.bitcast(value, integers_like(value)) for value in (a, b))
    less = builder.icmp_signed("<", x, y)
    return [builder.bitcast(builder.select(less, *pair), a.type) for pair in ((x, y), (y, x))]


def _merged(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    """Emit Batcher's odd-even merge."""
    if not a or not b:
        return a + b
    if len(a) == len(b) == 1:
        return _ordered(builder, a[0], b[0])
    first, *even = _merged(builder, a[::2], b[::2])
    odd = _merged(builder, a[1::2], b[1::2])
    pairs = [_ordered(builder, x, y) for x, y in zip(odd, even, strict=False)]
    return [first, *(x for pair in pairs for x in pair), *odd[len(pairs) :], *even[len(pairs) :]]


def _sorted(builder: Any, run: list[Any]) -> list[Any]:
    half = len(run) // 2
    if not half:
        return run
    return _merged(builder, _sorted(builder, run[:half]), _sorted(builder, run[half:]))


def _pointers(context: Any, builder: Any, signature: Any, args: Any, count: int) -> list[Any]:
    """Point to ``count`` rows of a matrix of lanes, which are the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    first = context.cast(builder, args[1], signature.args[1], types.intp)
    rows = [builder.add(first, first.type(step)) for step in range(count)]
    if context.enable_boundscheck:
        for row in (rows[0], rows[-1]):
            cgutils.do_boundscheck(context, builder, row, builder.extract_value(array.shape, 0))
    data = builder.bitcast(array.data, ir.VectorType(ir.FloatType(), SINGLES).as_pointer())
    return [builder.gep(data, [row]) for row in rows]


@intrinsic(prefer_literal=True)
def load_run(_: Any, array: Any, first: Any, count: Any) -> Any:
    """Read the rows ``array[first : first + count]``. The count is a constant."""
    run = types.UniTuple(LanesType(array.dtype, SINGLES), count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = _pointers(context, builder, signature, args, len(run))
        return context.make_tuple(builder, run, [builder.load(p, align=4) for p in pointers])

    return run(array, first, count), generate


@intrinsic
def store_run(_: Any, array: Any, first: Any, run: Any) -> Any:
    """Write the rows from ``array[first]`` onwards."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = _pointers(context, builder, signature, args, len(run))
        for pointer, value in zip(pointers, cgutils.unpack_tuple(builder, args[2]), strict=True):
            builder.store(value, pointer, align=4)
        return context.get_dummy_value()

    return types.none(array, first, run), generate


@intrinsic
def sort(_: Any, run: Any) -> Any:
    """Return the run in increasing order."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = _sorted(builder, cgutils.unpack_tuple(builder, args[0]))
        return context.make_tuple(builder, run, values)

    return run(run), generate


@intrinsic
def merge(_: Any, low: Any, high: Any) -> Any:
    """Merge two sorted runs, and return the smallest and the largest values in runs like them."""
    both = types.BaseTuple.from_types([low, high])

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = _merged(builder, *(cgutils.unpack_tuple(builder, run) for run in args))
        parts = (low, values[: len(low)]), (high, values[len(low) :])
        return context.make_tuple(builder, both, [context.make_tuple(builder, *p) for p in parts])

    return both(low, high), generate


@intrinsic
def transposed(_: Any, run: Any) -> Any:
    """Exchange the rows and the lanes of a square run."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        rows, count = cgutils.unpack_tuple(builder, args[0]), len(run)
        picks = ir.VectorType(ir.IntType(32), count)
        # Each stage exchanges one bit of the row's number with the same bit of the lane's.
        for bit in (1 << stage for stage in range(count.bit_length() - 1)):
            rows = [
                builder.shuffle_vector(
                    rows[row & ~bit],
                    rows[row | bit],
                    picks([(i & ~bit | row & bit) + count * bool(i & bit) for i in range(count)]),
                )
                for row in range(count)
            ]
        return context.make_tuple(builder, run, rows)

    return run(run), generate
