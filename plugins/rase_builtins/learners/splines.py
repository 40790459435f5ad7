"""A few natural cubic splines of each column, orthonormal on the training rows.

With u the column rescaled so that its m knots run from t_1 = 0 to t_m = 1, the raw functions are
1, u, and d_k - d_(m-1) for k < m - 1, where d_k = ((u - t_k)+^3 - (u - 1)+^3) / (1 - t_k).
"""

from dataclasses import dataclass

import numpy as np

from rase_builtins.kernels.jit import kernel
from rase_core.arrays import Array, frozen
from rase_core.protocols.data import Table
from rase_core.protocols.storable import Storable
from rase_core.protocols.store import slabs

_ROWS_PER_FUNCTION = 5  # a curve through fewer swings wildly between them
_ROUNDING = 1e-7  # relative to the spread of u; a smaller remainder is not a new function


@dataclass(frozen=True, eq=False)
class Splines(Storable):
    """Column j's a-th function is ``mix[j, a]`` times its raw functions, or else zero.

    The functions that a column really has come first, and the very first is linear.
    """

    knots: Array
    mix: Array

    def check(self) -> None:
        """Refuse a mix that does not match the knots."""
        n_columns, n_knots = self.require_array("knots", None, None).shape
        self.require(n_knots > 1, "there are too few knots")
        self.require_array("mix", n_columns, n_knots - 1, n_knots)

    @classmethod
    def learn(cls, columns: Array, n_basis: int) -> Splines:
        """Give each of the feature-major columns at most ``n_basis`` functions."""
        knots = np.empty((len(columns), n_basis + 1))
        mix = np.tile(np.eye(n_basis + 1)[1:], (len(columns), 1, 1))
        store = Table.of(columns.T)
        for at in slabs(*columns.shape):
            knots[at] = _place_knots(columns[at], n_basis + 1)
            used = np.arange(*at.indices(len(columns)))
            raw = cls(knots[at], mix[at]).expand(store, used).X.T
            mix[at] = _orthonormal_mix(raw.reshape(len(used), n_basis, -1))
        return cls(knots, mix)

    @property
    def n_basis(self) -> int:
        """The most functions that a column may have."""
        return self.mix.shape[1]

    def counts(self) -> Array:
        """Return the number of functions that each column has."""
        return self.mix.any(axis=2).sum(axis=1)

    def take(self, positions: Array) -> Splines:
        """Return the splines of some columns."""
        return Splines(self.knots[positions], self.mix[positions])

    def expand(self, table: Table, used: Array) -> Table:
        """Return ``n_basis`` columns for each j, whose input is the table's column ``used[j]``."""
        values = np.empty((len(used) * self.n_basis, table.n_samples))
        columns, index, at = table.dense(used)
        _evaluate(
            columns,
            frozen(index, np.int64),
            frozen(at, np.int64),
            frozen(self.knots, np.float64),
            frozen(self.mix, np.float64),
            np.empty((self.n_basis + 1, table.n_samples)),
            values,
        )
        return Table.of(values.T)


def _place_knots(columns: Array, n_knots: int) -> Array:
    """Return the quantiles (k - 1/2) / m of each column's distinct values, which never tie.

    A column with too few values for ``n_knots`` repeats its first knot, which adds no function.
    """
    ordered = np.sort(columns, axis=1)
    is_new = np.ones(ordered.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] > ordered[:, :-1]
    distinct, n_distinct = ordered[is_new], is_new.sum(axis=1, keepdims=True)
    n_apart = (ordered != ordered[:, ordered.shape[1] // 2, None]).sum(axis=1, keepdims=True)
    count = np.minimum(np.clip(1 + n_apart // _ROWS_PER_FUNCTION, 2, n_knots), n_distinct)
    position = (np.maximum(np.arange(n_knots) - (n_knots - count), 0) + 0.5) * n_distinct / count
    share, below = np.modf(position - 0.5)
    below = below.astype(int) + n_distinct.cumsum(axis=0) - n_distinct
    return (1 - share) * distinct[below] + share * distinct[below + (share > 0)]


def orthonormalise(functions: Array, least: Array | float) -> Array:
    """Centre ``functions[j, a, i]`` and run Gram-Schmidt over a, in place.

    A function that has a spread of at most ``least`` left becomes zero. Returns the mix of 1 and
    the original functions that gives the same.
    """
    n_columns, n_basis, n_rows = functions.shape
    mix = np.tile(np.eye(n_basis + 1)[1:], (n_columns, 1, 1))
    mix[:, :, 0] = -functions.mean(axis=2)
    functions += mix[:, :, :1]
    for a in range(n_basis):
        own = functions[:, a]
        for b in range(a):
            overlap = np.einsum("ji,ji->j", own, functions[:, b])[:, None] / n_rows
            own -= overlap * functions[:, b]
            mix[:, a] -= overlap * mix[:, b]
        size = np.sqrt(np.einsum("ji,ji->j", own, own) / n_rows)
        size[size <= least] = np.inf
        own /= size[:, None]
        mix[:, a] /= size[:, None]
    return mix


def _orthonormal_mix(raw: Array) -> Array:
    """Return the mix that makes ``raw[j, a, i]`` orthonormal, with the zero functions last."""
    mix = orthonormalise(raw.copy(), _ROUNDING * raw[:, 0].std(axis=1))
    real_first = np.argsort(~mix.any(axis=2), axis=1, kind="stable")
    return np.take_along_axis(mix, real_first[:, :, None], axis=1)


@kernel
def _evaluate(
    columns: Array, index: Array, used: Array, knots: Array, mix: Array, raw: Array, out: Array
) -> None:
    n_basis, n_rows, u = mix.shape[1], len(index), raw[1]
    for j in range(len(used)):
        column, first = columns[used[j]], knots[j, 0]
        span = knots[j, n_basis] - first
        factor = 1 / span if span > 0 else 0.0
        for i in range(n_rows):
            u[i] = (column[np.uint64(index[i])] - first) * factor
        late = (knots[j, n_basis - 1] - first) * factor
        late_weight = 1 / (1 - late) if late < 1 else 0.0
        for k in range(n_basis - 1):
            early, curve = (knots[j, k] - first) * factor, raw[k + 2]
            early_weight = 1 / (1 - early) if early < 1 else 0.0
            for i in range(n_rows):
                # Past the last knot the cubes would cancel, so the line is written out.
                inside = min(u[i], 1.0)
                left, right = max(inside - early, 0.0), max(inside - late, 0.0)
                line = 3 * (late - early) * (u[i] - inside)
                curve[i] = left**3 * early_weight - right**3 * late_weight + line
        for a in range(n_basis):
            values, intercept, slope = out[j * n_basis + a], mix[j, a, 0], mix[j, a, 1]
            for i in range(n_rows):
                values[i] = intercept + slope * u[i]
            for k in range(2, n_basis + 1):
                weight, curve = mix[j, a, k], raw[k]
                if weight != 0:  # the mix is triangular
                    for i in range(n_rows):
                        values[i] += weight * curve[i]
