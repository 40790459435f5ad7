"""Rows as points for a kernel: standardised, limited and weighted, a slab of columns at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rase_builtins.kernels.jit import kernel
from rase_core.arrays import Array, frozen
from rase_core.protocols.data import Table
from rase_core.protocols.storable import Storable

_SLAB = 2**16  # values, which stay in the cache
_FEWEST_COLUMNS = 256  # for a matrix product to run at full speed


@dataclass(frozen=True, eq=False)
class Coordinates(Storable):
    """Maps the columns ``features`` to ``weight * clip((x - center) / scale, -c, c)``.

    A row's c is ``limit`` times its root mean square under that limit, if that exceeds 1. So one
    wild cell is pulled in further than a row that is unusual throughout.
    """

    features: Array
    center: Array
    scale: Array
    weight: Array
    limit: float

    def check(self) -> None:
        """Refuse fields that do not match the features."""
        count = len(self.require_indices("features", range(2**31), None))
        for field in ("center", "scale", "weight"):
            self.require_array(field, count)

    def slabs(self, table: Table) -> Iterator[tuple[slice, Array]]:
        """Yield positions among the features, and a feature-major block that the next replaces."""
        n_rows, count = table.n_samples, len(self.features)
        step = max(_SLAB // n_rows, _FEWEST_COLUMNS)
        parts = [slice(start, start + step) for start in range(0, count, step)]
        features, factor = frozen(self.features, np.int64), frozen(1 / self.scale, np.float64)
        center, weight = frozen(self.center, np.float64), frozen(self.weight, np.float64)

        def inputs(at: slice) -> tuple[Array, Array, Array, Array, Array]:
            return *table.dense(features[at]), center[at], factor[at]

        squares, scratch = np.zeros(n_rows), np.empty((min(step, count), n_rows))
        for at in parts:
            _add_squares(*inputs(at), float(self.limit), squares)
        limits = self.limit * np.sqrt(np.maximum(squares / max(count, 1), 1))
        for at in parts:
            block = scratch[: len(features[at])]
            _fill(*inputs(at), weight[at], limits, block)
            yield at, block


@kernel
def _add_squares(
    columns: Array,
    index: Array,
    features: Array,
    center: Array,
    factor: Array,
    limit: float,
    out: Array,
) -> None:
    for a in range(len(features)):
        column, middle, own, most = columns[features[a]], center[a], factor[a], limit * limit
        for i in range(len(index)):
            z = (column[np.uint64(index[i])] - middle) * own
            out[i] += min(z * z, most)


@kernel
def _fill(
    columns: Array,
    index: Array,
    features: Array,
    center: Array,
    factor: Array,
    weight: Array,
    limits: Array,
    out: Array,
) -> None:
    for a in range(len(features)):
        column, values = columns[features[a]], out[a]
        middle, own, times = center[a], factor[a], weight[a]
        for i in range(len(index)):
            z = (column[np.uint64(index[i])] - middle) * own
            values[i] = times * max(min(z, limits[i]), -limits[i])
