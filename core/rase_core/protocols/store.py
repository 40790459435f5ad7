"""The feature-major store of the training values, which is read a slab of columns at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from rase_core.arrays import Array

SLAB = 2**18  # values handled at a time, so that no temporary is the size of X


@dataclass(frozen=True, eq=False)
class SparseColumns:
    """A store in which column j is ``background[j]`` wherever ``cells`` holds nothing.

    A rule that maps a column's values moves its zeros too, so the background need not be zero.
    Indexing gives dense columns, as it does for a matrix of shape (p, n).
    """

    cells: csr_array
    background: Array

    @classmethod
    def of(cls, pattern: csr_array, slab_at: Callable[[slice], Array]) -> SparseColumns:
        """Pack dense slabs, in which a column has one value outside the cells of ``pattern``."""
        values, background = [], []
        for at in slabs(*pattern.shape):
            slab, held = slab_at(at), _positions(pattern[at])
            is_held = np.zeros(slab.shape, bool)
            is_held[held] = True
            values.append(slab[held])
            background.append(slab[np.arange(len(slab)), is_held.argmin(axis=1)])
        cells = csr_array((np.concatenate(values), pattern.indices, pattern.indptr), pattern.shape)
        return cls(cells, np.concatenate(background))

    @property
    def shape(self) -> tuple[int, int]:
        """(p, n)."""
        return self.cells.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, features: Any) -> Array:
        return self._filled(self.cells[features], features)

    def block(self, features: Any, rows: Array) -> Array:
        """Return some rows of some columns, without making their other rows dense."""
        return self._filled(self.cells[features][:, rows], features)

    def _filled(self, cells: csr_array, features: Any) -> Array:
        dense = self.background[features, None].repeat(cells.shape[1], axis=1)
        dense[_positions(cells)] = cells.data
        return dense


type Store = Array | SparseColumns


def slabs(n_columns: int, n_rows: int) -> list[slice]:
    """Cut the columns into runs of about `SLAB` values."""
    step = max(8, SLAB // n_rows)
    return [slice(start, start + step) for start in range(0, n_columns, step)]


def block_of(columns: Store, features: Any, rows: Array) -> Array:
    """Return a feature-major copy of some rows of some columns."""
    if isinstance(columns, SparseColumns):
        return columns.block(features, rows)
    return columns[features].take(rows, axis=1)


def _positions(cells: csr_array) -> tuple[Array, Array]:
    return np.arange(cells.shape[0]).repeat(np.diff(cells.indptr)), cells.indices
