"""Builds `Data` from validated arrays, in a form that ignores row order and redundant columns."""

import numpy as np

from rase_core.arrays import Array, by_first_appearance, frozen
from rase_core.protocols.data import Data

_SLAB = 2**18  # values handled at a time, so that no temporary is the size of X


def prepare(
    X: Array,
    y: Array,
    n_classes: int,
    weights: Array | None = None,
    groups: Array | None = None,
) -> Data:
    """Drop rows of weight zero, merge copies of a row, and put the rest in a canonical order."""
    weights = np.ones(len(y)) if weights is None else weights
    y = y.astype(np.int32 if n_classes else np.float64)
    keys = (weights, y) if groups is None else (weights, groups, y)
    rows, repeats = _sort_rows(X, np.flatnonzero(weights), keys)
    weights = weights[rows]
    if _are_copies(X, rows, repeats, keys[1:]):
        starts = np.flatnonzero(~repeats)
        rows, weights = rows[starts], np.add.reduceat(weights, starts)
    # Sorted rows would let position stand in for the first feature wherever ties are broken.
    shuffle = np.random.default_rng(0).permutation(len(rows))
    rows, weights = rows[shuffle], weights[shuffle]
    columns, center, scale, constant = _transpose(X, rows)
    return Data(
        columns=frozen(columns),
        index=frozen(np.arange(len(rows))),
        y=frozen(y[rows]),
        n_classes=n_classes,
        weights=frozen(weights / weights.mean()),
        groups=None if groups is None else frozen(by_first_appearance(groups[rows])),
        rows=frozen(rows),
        center=frozen(center),
        scale=frozen(scale),
        twin=frozen(_first_twins(columns, constant)),
        given=(y, groups),
    )


def _equal_rows(a: Array, b: Array) -> Array:
    return ((a == b) | ((a != a) & (b != b))).all(axis=-1)


def _sort_rows(X: Array, rows: Array, keys: tuple[Array, ...]) -> tuple[Array, Array]:
    """Sort rows lexicographically, and flag those that equal the one before.

    Only rows that are still tied meet the next columns, so most data needs one pass.
    """
    rows = rows[np.lexsort([key[rows] for key in keys])]
    repeats = np.arange(len(rows)) > 0
    start = 0
    while start < X.shape[1] and repeats.any():
        tied = np.flatnonzero(repeats | np.roll(repeats, -1))
        stop = start + max(1, min(start + 2, _SLAB // len(tied), 1024))
        block = X[rows[tied], start:stop]
        order = np.lexsort([*block.T[::-1], np.cumsum(~repeats)[tied]])
        rows[tied], block = rows[tied][order], block[order]
        repeats[tied[1:]] &= _equal_rows(block[1:], block[:-1])
        start = stop
    return rows, repeats


def _are_copies(X: Array, rows: Array, repeats: Array, labels: tuple[Array, ...]) -> bool:
    """Tell copied rows, which would leak across folds, from discrete rows that agree by chance."""
    at = np.flatnonzero(repeats)
    if not len(at) or any((label[rows[at]] != label[rows[at - 1]]).any() for label in labels):
        return False
    distinct = rows[~repeats]
    enough = max(4, min(len(distinct) // 2, 20))
    return any(len(np.unique(column[distinct])) > enough for column in X.T)


def _transpose(X: Array, rows: Array) -> tuple[Array, Array, Array, Array]:
    """Return the feature-major rows, and each column's mean, deviation and constancy."""
    n_features = X.shape[1]
    columns = np.empty((n_features, len(rows)))
    center, scale = np.empty((2, n_features))
    constant = np.empty(n_features, bool)
    step = max(8, _SLAB // len(rows))
    for start in range(0, n_features, step):
        at = slice(start, start + step)
        block = columns[at]
        np.add(X[rows, at].T, 0.0, out=block)  # adding zero turns -0.0 into 0.0
        low, high = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        missing = np.isnan(block)
        count = np.maximum(len(rows) - missing.sum(axis=1), 1)
        constant[at] = np.isnan(low) | ((low == high) & (count == len(rows)))
        # Moments of the values mapped to [0, 1] neither overflow nor cancel.
        span = np.where(high > low, high - low, 1.0)
        unit = (block - low[:, None]) / span[:, None]
        unit[missing] = 0
        mean = unit.sum(axis=1) / count
        variance = np.einsum("ij,ij->i", unit, unit) / count - mean**2
        center[at] = np.nan_to_num(low + span * mean)
        scale[at] = np.where(high > low, span * np.sqrt(np.abs(variance)), 1.0)
    return columns, center, scale, constant


def _first_twins(columns: Array, constant: Array) -> Array:
    first: dict[int, int] = {}
    twin = np.array([first.setdefault(hash(c.tobytes()), j) for j, c in enumerate(columns)])
    twin[constant] = -1
    return twin
