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
        index, features = frozen(table.index, np.int64), frozen(self.features, np.int64)
        center, factor = frozen(self.center, np.float64), frozen(1 / self.scale, np.float64)
        weight, squares = frozen(self.weight, np.float64), np.zeros(len(index))
        _add_squares(table.columns, index, features, center, factor, float(self.limit), squares)
        limits = self.limit * np.sqrt(np.maximum(squares / max(len(features), 1), 1))
        step = max(_SLAB // len(index), _FEWEST_COLUMNS)
        scratch = np.empty((min(step, len(features)), len(index)))
        for start in range(0, len(features), step):
            at = slice(start, start + step)
            block = scratch[: len(features[at])]
            _fill(
                table.columns,
                index,
                features[at],
                center[at],
                factor[at],
                weight[at],
                limits,
                block,
            )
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
