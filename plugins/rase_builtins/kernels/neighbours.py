"""The search that kNN and non-parametric RIC share: 16 query rows in the lanes, in float32.

It finds only the smallest squared distances, not who is at them. Callers then count every row
within the k-th distance, so ties favour neither a class nor a position.
"""

from typing import NamedTuple

import numpy as np

from rase_builtins.kernels.jit import subroutine
from rase_builtins.kernels.simd import (
    SINGLES,
    Lanes,
    item,
    load,
    ordered,
    splat,
    store,
    where_equal,
)
from rase_builtins.kernels.tiles import Rows, lane_scratch
from rase_core.arrays import Array, frozen

QUERIES = SINGLES
FAR = np.float32(np.inf)
_LARGEST = 1e15  # no sum of squares of such coordinates overflows float32


class References(NamedTuple):
    """Training rows by class, each class padded to a multiple of four slots.

    A slot's row is ``rows.index[slot]``. Padding has weight 0, and an infinite ``handicap``
    that is added to its distances.
    """

    rows: Rows
    bounds: Array
    source: Array
    weights: Array
    handicap: Array

    @classmethod
    def of(cls, rows: Rows, y: Array, n_classes: int, weights: Array) -> "References":
        """Lay out the rows. ``source`` maps each slot back to its position in ``y``."""
        classes = y if n_classes else np.zeros(len(y), int)
        counts = np.bincount(classes, minlength=n_classes)
        bounds = np.concatenate([[0], np.cumsum(counts + -counts % 4)])
        is_real = np.arange(bounds[-1]) < (bounds[:-1] + counts).repeat(np.diff(bounds))
        source = np.zeros(bounds[-1], int)
        source[is_real] = np.argsort(classes, kind="stable")
        return cls(
            rows._replace(index=frozen(rows.index[source])),
            bounds,
            source,
            (weights[source] * is_real).astype(np.float32),
            np.where(is_real, np.float32(0), FAR),
        )


def query_scratch(*shape: int) -> Array:
    """Return aligned float32 zeros of shape (*shape, QUERIES)."""
    return lane_scratch(*shape).view(np.float32)


def coordinate_scratch(width: int, n_rows: int) -> Array:
    """Return room for `gather_coordinates`, with the rows padded to whole vectors."""
    return query_scratch(width, -(-n_rows // QUERIES)).reshape(width, -1)


def best_scratch(depth: int) -> Array:
    """Return room for at least ``depth`` smallest distances."""
    return query_scratch(depth + -depth % 4)


@subroutine
def gather_coordinates(rows: Rows, features: Array, is_scaled: bool, out: Array) -> float:
    """Fill ``out[a, i]`` with centred coordinates, and return the unit of unscaled ones."""
    unit = 0.0
    for j in features:
        unit = max(unit, rows.scale[j])
    for a, j in enumerate(features):
        center, factor = rows.center[j], 1 / (rows.scale[j] if is_scaled else unit)
        for i in range(len(rows.index)):
            value = (item(rows.columns, (j, rows.index[i])) - center) * factor
            out[a, i] = min(max(value, -_LARGEST), _LARGEST)
    return unit


@subroutine
def _merge(best: Array, at: int, x0: Lanes, x1: Lanes, x2: Lanes, x3: Lanes) -> tuple[Lanes, ...]:
    """Merge four sorted values with ``best[at : at + 4]``, and return the four largest."""
    b0, x0 = ordered(load(best, (at,)), x0)
    b1, x1 = ordered(load(best, (at + 1,)), x1)
    b2, x2 = ordered(load(best, (at + 2,)), x2)
    b3, x3 = ordered(load(best, (at + 3,)), x3)
    b2, x0 = ordered(b2, x0)
    b3, x1 = ordered(b3, x1)
    b1, b2 = ordered(b1, b2)
    b3, x0 = ordered(b3, x0)
    x1, x2 = ordered(x1, x2)
    store(best, (at,), b0)
    store(best, (at + 1,), b1)
    store(best, (at + 2,), b2)
    store(best, (at + 3,), b3)
    return x0, x1, x2, x3


@subroutine
def search(
    queries: Array,
    first: int,
    query_fold: Array,
    points: Array,
    fold: Array,
    handicap: Array,
    start: int,
    stop: int,
    size: int,
    distances: Array,
    best: Array,
) -> None:
    """Measure 16 queries against slots ``start:stop``, skipping those in a query's own fold.

    ``distances[slot]`` gets the squared distances, and ``best`` the smallest of them, sorted.
    """
    for at in range(len(best)):
        store(best, (at,), FAR)
    own = load(query_fold, (first,))
    for j in range(start, stop, 4):
        x0 = where_equal(own, item(fold, (j,)), FAR, splat(item(handicap, (j,))))
        x1 = where_equal(own, item(fold, (j + 1,)), FAR, splat(item(handicap, (j + 1,))))
        x2 = where_equal(own, item(fold, (j + 2,)), FAR, splat(item(handicap, (j + 2,))))
        x3 = where_equal(own, item(fold, (j + 3,)), FAR, splat(item(handicap, (j + 3,))))
        for a in range(size):
            query = load(queries, (a, first))
            d0, d1 = query - item(points, (a, j)), query - item(points, (a, j + 1))
            d2, d3 = query - item(points, (a, j + 2)), query - item(points, (a, j + 3))
            x0, x1, x2, x3 = x0 + d0 * d0, x1 + d1 * d1, x2 + d2 * d2, x3 + d3 * d3
        store(distances, (j,), x0)
        store(distances, (j + 1,), x1)
        store(distances, (j + 2,), x2)
        store(distances, (j + 3,), x3)
        x0, x1 = ordered(x0, x1)
        x2, x3 = ordered(x2, x3)
        x0, x2 = ordered(x0, x2)
        x1, x3 = ordered(x1, x3)
        x1, x2 = ordered(x1, x2)
        for at in range(0, len(best), 4):
            x0, x1, x2, x3 = _merge(best, at, x0, x1, x2, x3)
