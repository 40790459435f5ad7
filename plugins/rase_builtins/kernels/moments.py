"""Weighted first and second moments of a tile, by class: all that LDA, QDA and OLS need.

A numeric response is one class, with the standardised response as one more variable after the
features.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from rase_builtins.kernels.jit import subroutine
from rase_builtins.kernels.linalg import add_moments
from rase_builtins.kernels.simd import load, store
from rase_builtins.kernels.tiles import (
    LANES,
    Rows,
    Tiles,
    gather,
    lane_scratch,
    row_scratch,
    tile_size,
)
from rase_core.arrays import Array, frozen
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data

_GRAM_ENTRIES = 2**23  # above this, summing over rows beats cache misses in p x p matrices


class Cells(NamedTuple):
    """Rows sorted by fold, then class: cell c holds ``rows[bounds[c]:bounds[c + 1]]``."""

    rows: Array
    bounds: Array

    @classmethod
    def of(cls, data: Data, fold: Array | None = None) -> Cells:
        """Sort the rows of ``data``; without folds, by class alone."""
        n_classes = max(data.n_classes, 1)
        fold = np.zeros(data.n_samples, int) if fold is None else fold
        cell = fold * n_classes + (data.y if data.n_classes else 0)
        order = np.argsort(cell, kind="stable")
        bounds = np.searchsorted(cell[order], np.arange((fold.max() + 1) * n_classes + 1))
        return cls(order, bounds)


class Sample(NamedTuple):
    """Training rows as kernels read them. ``response`` is empty for classes."""

    rows: Rows
    weights: Array
    by_class: Cells
    response: Array

    @classmethod
    def of(cls, data: Data, batch: Batch) -> Sample:
        """Return the rows, for the features of a batch."""
        return cls(Rows.of(data, batch), data.weights, data.memo(Cells.of), data.memo(_response))


def _response(data: Data) -> Array:
    return np.empty(0) if data.n_classes else (data.y - data.y.mean()) / spread(data.y)


def spread(y: Array) -> float:
    """Return the standard deviation, or 1 for a constant."""
    return float(y.std()) or 1.0


class Moments(NamedTuple):
    """Sums of w, w z and w z z'. ``second`` has one matrix per class, or one for all."""

    weight: Array
    first: Array
    second: Array

    @classmethod
    def empty(cls, n_classes: int, n_matrices: int, width: int) -> Moments:
        """Allocate for one tile."""
        return cls(
            np.zeros(n_classes),
            lane_scratch(n_classes, width),
            lane_scratch(n_matrices, width, width),
        )


class Gram(NamedTuple):
    """The same sums for all the variables, and a last one that is zero. Empty if p is large."""

    weight: Array
    first: Array
    second: Array

    @classmethod
    def of(cls, data: Data, n_matrices: int) -> Gram:
        """Use through ``data.memo``."""
        n_classes, width = max(data.n_classes, 1), data.n_features + (not data.n_classes) + 1
        # A sample of the rows serves too few candidates to repay the p x p products.
        if n_matrices * width**2 > _GRAM_ENTRIES or not data.is_whole:
            return cls(np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0)))
        z = np.zeros((data.n_samples, width))
        z[:, : data.n_features] = (data.X - data.center) / data.scale
        if not data.n_classes:
            z[:, -2] = data.memo(_response)
        by_class = data.memo(Cells.of)
        classes = np.split(by_class.rows, by_class.bounds[1:-1])
        first = np.array([data.weights[rows] @ z[rows] for rows in classes])
        z *= np.sqrt(data.weights)[:, None]
        second = np.empty((n_matrices, width, width))
        for matrix, rows in zip(second, classes if n_matrices > 1 else [data.index], strict=True):
            part = z[rows]
            np.matmul(part.T, part, out=matrix)
        weight = np.array([data.weights[rows].sum() for rows in classes]).reshape(n_classes)
        return cls(weight, first, second)

    def scratch(self, data: Data, width: int) -> Array:
        """Return the ``z`` that `load_moments` needs."""
        return row_scratch(0 if len(self.weight) else data.n_samples, width)


class StoredMoments(NamedTuple):
    """The moments of B fitted candidates: shapes (K,), (B, K, D) and (B, matrices, D, D)."""

    weight: Array
    first: Array
    second: Array

    def frozen(self) -> StoredMoments:
        """Return the read-only variant."""
        return StoredMoments(*map(frozen, self))


@subroutine
def add_rows(
    z: Array, size: int, weights: Array, rows: Array, k: int, sign: float, moments: Moments
) -> None:
    """Add rows of class k to the moments, or with a sign of -1 take them out."""
    total = 0.0
    for i in rows:
        total += weights[i]
    remaining = moments.weight[k] + sign * total
    # Rounding must not leave a trace of a class that is gone.
    moments.weight[k] = remaining if remaining > 1e-9 * total else 0.0
    second = moments.second[k % len(moments.second)]
    add_moments(z, size, rows, weights, sign, moments.first[k], second)


@subroutine
def add_fold(
    z: Array, size: int, weights: Array, cells: Cells, fold: int, sign: float, moments: Moments
) -> tuple[int, int]:
    """Apply `add_rows` to each class of one fold, and return the fold's span in ``cells.rows``."""
    n_classes = len(moments.weight)
    bounds = cells.bounds[fold * n_classes :]
    for k in range(n_classes):
        add_rows(z, size, weights, cells.rows[bounds[k] : bounds[k + 1]], k, sign, moments)
    return bounds[0], bounds[n_classes]


@subroutine
def scale_moments(source: Moments, factor: float, size: int, target: Moments) -> None:
    """Set ``target = factor * source``: a copy, or with a factor of 0 a clean slate."""
    for k in range(len(source.weight)):
        target.weight[k] = factor * source.weight[k]
        for a in range(size):
            store(target.first, (k, a), factor * load(source.first, (k, a)))
    for c in range(len(source.second)):
        for a in range(size):
            for b in range(a + 1):
                store(target.second, (c, a, b), factor * load(source.second, (c, a, b)))


@subroutine
def sum_moments(sample: Sample, tiles: Tiles, tile: int, z: Array, moments: Moments) -> int:
    """Gather a tile into ``z``, sum its moments, and return the number of variables."""
    gather(sample.rows, tiles, tile, z)
    size = tile_size(tiles, tile)
    if len(sample.response):
        for i in range(len(sample.response)):
            store(z, (i, size), sample.response[i])
        size += 1
    scale_moments(moments, 0.0, size, moments)
    add_fold(z, size, sample.weights, sample.by_class, int64(0), 1.0, moments)
    return size


@subroutine
def load_moments(
    sample: Sample, gram: Gram, tiles: Tiles, tile: int, z: Array, at: Array, moments: Moments
) -> int:
    """As `sum_moments`, but from the Gram matrices if there are any. ``at`` is scratch."""
    if not len(gram.weight):
        return sum_moments(sample, tiles, tile, z, moments)
    n_features, width = tile_size(tiles, tile), gram.first.shape[1]
    size = n_features + (len(sample.response) > 0)
    for a in range(size):
        for lane in range(LANES):
            j = tiles.features[tiles.members[tile, lane], a] if a < n_features else width - 2
            at[a, lane] = j if j >= 0 else width - 1
    for k in range(len(gram.weight)):
        moments.weight[k] = gram.weight[k]
        for a in range(size):
            for lane in range(LANES):
                moments.first[k, a, lane] = gram.first[k, at[a, lane]]
    for c in range(len(gram.second)):
        matrix, block = gram.second[c], moments.second[c]
        for a in range(size):
            for b in range(a + 1):
                for lane in range(LANES):
                    block[a, b, lane] = matrix[at[a, lane], at[b, lane]]
    return size


def position_scratch(width: int) -> Array:
    """Return the ``at`` that `load_moments` needs."""
    return np.empty((width, LANES), np.uint64)
