"""Small dense linear algebra on tiles: sums of products, and LDL' factors.

Matrices are lower triangles of shape (size, size, LANES).
"""

from rase_builtins.kernels.jit import subroutine
from rase_builtins.kernels.simd import Lanes, load, maximum, splat, store, where_less
from rase_core.arrays import Array

# Columns have unit variance, so this floor is relative. With it a duplicate adds nothing, and a
# perfect separator wins.
PIVOT_FLOOR = 1e-10


@subroutine
def _weight(weights: Array, i: int) -> Lanes:
    """Return a row's weight, which is shared by the lanes or differs between them."""
    if weights.ndim == 1:
        return splat(weights[i])
    return load(weights, (i,))


@subroutine
def add_moments(
    z: Array, size: int, rows: Array, weights: Array, sign: float, first: Array, second: Array
) -> None:
    """Add ``sign * w z`` to ``first`` and ``sign * w z z'`` to ``second``, over ``rows``."""
    last = len(rows) - 1
    for r in range(0, len(rows), 4):
        i0, i1 = rows[r], rows[min(r + 1, last)]
        i2, i3 = rows[min(r + 2, last)], rows[min(r + 3, last)]
        w0, w1 = _weight(weights, i0) * sign, _weight(weights, i1) * (sign * (r + 1 <= last))
        w2 = _weight(weights, i2) * (sign * (r + 2 <= last))
        w3 = _weight(weights, i3) * (sign * (r + 3 <= last))
        for a in range(size):
            z0, z1 = w0 * load(z, (i0, a)), w1 * load(z, (i1, a))
            z2, z3 = w2 * load(z, (i2, a)), w3 * load(z, (i3, a))
            store(first, (a,), load(first, (a,)) + (z0 + z1) + (z2 + z3))
            for b in range(a + 1):
                left = load(second, (a, b)) + z0 * load(z, (i0, b)) + z1 * load(z, (i1, b))
                store(second, (a, b), left + z2 * load(z, (i2, b)) + z3 * load(z, (i3, b)))


@subroutine
def factorize(matrix: Array, size: int, stand_in: Array, precision: Array) -> None:
    """Overwrite a matrix with U below its diagonal and D on it, where it equals U D U'.

    ``precision`` gets 1 / D. Where a pivot vanishes it gets ``stand_in`` instead.
    """
    for a in range(size):
        for b in range(a):
            value = load(matrix, (a, b))
            for c in range(b):
                value -= load(matrix, (a, c)) * load(matrix, (b, c))
            store(matrix, (a, b), value)
        pivot = load(matrix, (a, a))
        for b in range(a):
            scaled = load(matrix, (a, b))
            unit = scaled * load(precision, (b,))
            pivot -= scaled * unit
            store(matrix, (a, b), unit)
        store(matrix, (a, a), maximum(pivot, 0.0))
        store(precision, (a,), where_less(pivot, PIVOT_FLOOR, load(stand_in, (a,)), 1.0 / pivot))


@subroutine
def solve_lower(factor: Array, start: int, size: int, vector: Array) -> None:
    """Overwrite a vector, which is zero before ``start``, with U^-1 times it."""
    for a in range(start + 1, size):
        value = load(vector, (a,))
        for b in range(start, a):
            value -= load(factor, (a, b)) * load(vector, (b,))
        store(vector, (a,), value)


@subroutine
def solve(factor: Array, precision: Array, size: int, vector: Array) -> None:
    """Overwrite a vector with (U D U')^-1 times it."""
    solve_lower(factor, 0, size, vector)
    for a in range(size - 1, -1, -1):
        value = load(vector, (a,)) * load(precision, (a,))
        for b in range(a + 1, size):
            value -= load(factor, (b, a)) * load(vector, (b,))
        store(vector, (a,), value)


@subroutine
def quadratic_form(factor: Array, precision: Array, start: int, size: int, vector: Array) -> Array:
    """Return v' (U D U')^-1 v for a vector v that is zero before ``start``, and overwrite v."""
    solve_lower(factor, start, size, vector)
    total = splat(0.0)
    for a in range(start, size):
        total += load(vector, (a,)) * load(vector, (a,)) * load(precision, (a,))
    return total


@subroutine
def mahalanobis(
    z: Array,
    rows: Array,
    size: int,
    mean: Array,
    factor: Array,
    precision: Array,
    work: Array,
    out: Array,
    column: int,
) -> None:
    """Set ``out[i, column]`` to the squared Mahalanobis distance from the mean, over ``rows``."""
    last = len(rows) - 1
    for r in range(0, len(rows), 4):
        i0, i1 = rows[r], rows[min(r + 1, last)]
        i2, i3 = rows[min(r + 2, last)], rows[min(r + 3, last)]
        q0 = q1 = q2 = q3 = splat(0.0)
        for a in range(size):
            m = load(mean, (a,))
            v0, v1 = load(z, (i0, a)) - m, load(z, (i1, a)) - m
            v2, v3 = load(z, (i2, a)) - m, load(z, (i3, a)) - m
            for b in range(a):
                u = load(factor, (a, b))
                v0, v1 = v0 - u * load(work, (b, 0)), v1 - u * load(work, (b, 1))
                v2, v3 = v2 - u * load(work, (b, 2)), v3 - u * load(work, (b, 3))
            store(work, (a, 0), v0)
            store(work, (a, 1), v1)
            store(work, (a, 2), v2)
            store(work, (a, 3), v3)
            p = load(precision, (a,))
            q0, q1, q2, q3 = q0 + v0 * v0 * p, q1 + v1 * v1 * p, q2 + v2 * v2 * p, q3 + v3 * v3 * p
        store(out, (i0, column), q0)
        store(out, (i1, column), q1)
        store(out, (i2, column), q2)
        store(out, (i3, column), q3)


@subroutine
def affine(
    z: Array, rows: Array, size: int, slope: Array, intercept: Array, out: Array, column: int
) -> None:
    """Set ``out[i, column] = intercept + slope . z[i]`` over ``rows``."""
    for i in rows:
        value = intercept
        for a in range(size):
            value += load(slope, (a,)) * load(z, (i, a))
        store(out, (i, column), value)
