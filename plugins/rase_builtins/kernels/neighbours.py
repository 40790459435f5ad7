"""The search that kNN and non-parametric RIC share: query rows in the lanes, in float32.

It finds only the smallest squared distances, not who is at them. Callers then count every row
within the k-th distance, so ties favour neither a class nor a position. A strip holds the squared
distances from one vector of queries to every slot.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from rase_builtins.kernels.jit import subroutine
from rase_builtins.kernels.networks import load_run, merge, sort, store_run, transposed
from rase_builtins.kernels.simd import SINGLES, Lanes, item, load, maximum, minimum, splat, store
from rase_builtins.kernels.tiles import Rows, aligned_zeros, place_of
from rase_core.arrays import Array

QUERIES = SINGLES
FAR = np.float32(np.inf)
_LARGEST = 1e15  # no sum of squares of such coordinates overflows float32
RUN = 8  # the slots that are measured, or sorted, together
_DEEPEST = 16  # the longest run that is merged in one network
_MOST_MIRRORED = 1024  # slots; the strips of more would not stay in the cache
_FEWEST_MIRRORED = 4  # features; fewer are quicker to measure again


class References(NamedTuple):
    """Training rows by class, in slots that fill whole vectors.

    A slot's position in y is ``source[slot]``, and ``slot_of`` leads back. Slots in ``padding``
    have weight 0, and are infinitely far away.
    """

    bounds: Array
    source: Array
    slot_of: Array
    weights: Array
    padding: Array

    @classmethod
    def of(cls, y: Array, n_classes: int, weights: Array, step: int) -> References:
        """Pad each class to a multiple of ``step``."""
        classes = y if n_classes else np.zeros(len(y), int)
        counts = np.bincount(classes, minlength=n_classes)
        bounds = np.concatenate([[0], np.cumsum(counts + -counts % step)])
        slot_of = np.empty(len(y), int)
        gaps = bounds[1:] - np.cumsum(counts) - -counts % step
        slot_of[np.argsort(classes, kind="stable")] = np.arange(len(y)) + gaps.repeat(counts)
        source = np.zeros(whole_vectors(bounds[-1]), int)
        slot_weights, is_padding = np.zeros(len(source), np.float32), np.ones(len(source), bool)
        source[slot_of], slot_weights[slot_of] = np.arange(len(y)), weights
        is_padding[slot_of] = False
        return cls(bounds, source, slot_of, slot_weights, np.flatnonzero(is_padding))


def whole_vectors(count: int) -> int:
    """Round a number of rows up to a multiple of `QUERIES`."""
    return count + -count % QUERIES


def singles(*shape: int) -> Array:
    """Return aligned float32 zeros."""
    return aligned_zeros(shape, np.float32)


def strip_scratch(n_slots: int, are_queries: bool) -> Array:
    """Return one strip, or one for each vector of slots if `measure` can reuse them."""
    is_mirrored = are_queries and n_slots <= _MOST_MIRRORED
    return singles(n_slots // QUERIES if is_mirrored else 1, n_slots, QUERIES)


def best_scratch(depth: int, *count: int) -> Array:
    """Return room for the ``depth`` smallest distances, or for ``count`` such lists."""
    return singles(*count, depth + -depth % _DEEPEST, QUERIES)


@subroutine
def gather_coordinates(rows: Rows, features: Array, is_scaled: bool, out: Array) -> float:
    """Fill ``out[a, i]`` with centred coordinates, and return the factor on unscaled ones."""
    shared = np.inf
    for j in features[: len(features) * (not is_scaled)]:
        shared = min(shared, 1 / rows.scale[j])
    for a, j in enumerate(features):
        # Written without min, LLVM would turn each multiplication back into a division.
        center, factor = rows.center[j], min(shared, 1 / rows.scale[j])
        coordinates, place = out[a], place_of(rows, int64(j))
        for i in range(uint64(len(rows.index))):
            coordinates[i] = (item(rows.columns, (place, rows.index[i])) - center) * factor
        for i in range(0, len(rows.index), QUERIES):
            store(out, (a, i), minimum(maximum(load(out, (a, i)), -_LARGEST), _LARGEST))
    return shared


@subroutine
def gather_points(
    slots: Rows, padding: Array, features: Array, is_scaled: bool, out: Array
) -> float:
    """Do as `gather_coordinates` does, for the slots."""
    shared = gather_coordinates(slots, features, is_scaled, out)
    for slot in padding:
        out[0, slot] = FAR
    return shared


@subroutine
def _squared(query: Lanes, point: float) -> Lanes:
    difference = query - point
    return difference * difference


@subroutine
def measure(queries: Array, first: int, points: Array, size: int, strips: Array) -> int:
    """Fill a strip for the queries from ``first``, and return which. Fill several in order.

    The queries are then the points, and distances to earlier ones are read from their strips.
    """
    is_mirrored = len(strips) > 1 and size >= _FEWEST_MIRRORED
    known = first * is_mirrored
    strip = strips[known // QUERIES]
    for earlier in range(known // QUERIES):
        store_run(strip, earlier * QUERIES, transposed(load_run(strips[earlier], first, QUERIES)))
    for j in range(known, len(strip), RUN):
        x0 = x1 = x2 = x3 = x4 = x5 = x6 = x7 = splat(np.float32(0))
        for a in range(size):
            query = load(queries, (a, first))
            x0 += _squared(query, item(points, (a, j)))
            x1 += _squared(query, item(points, (a, j + 1)))
            x2 += _squared(query, item(points, (a, j + 2)))
            x3 += _squared(query, item(points, (a, j + 3)))
            x4 += _squared(query, item(points, (a, j + 4)))
            x5 += _squared(query, item(points, (a, j + 5)))
            x6 += _squared(query, item(points, (a, j + 6)))
            x7 += _squared(query, item(points, (a, j + 7)))
        store_run(strip, j, (x0, x1, x2, x3, x4, x5, x6, x7))
    return known // QUERIES


def _keeper(width: int) -> Callable[[Array, Array], None]:
    @subroutine
    def keep(distances: Array, best: Array) -> None:
        """Do as `select` does, for a constant depth that stays in registers."""
        held = load_run(best, 0, width)
        for j in range(0, len(distances), RUN):
            held = merge(held, sort(load_run(distances, j, RUN)))[0]
        store_run(best, 0, held)

    return keep


_keep_6, _keep_12, _keep_deepest = map(_keeper, (6, 12, _DEEPEST))


@subroutine
def select(distances: Array, depth: int, best: Array) -> None:
    """Fill ``best`` with the ``depth`` smallest of whole runs of distances, in order."""
    for at in range(max(depth + -depth % RUN, _DEEPEST)):
        store(best, (at,), FAR)
    if depth <= 6:
        _keep_6(distances, best)
    elif depth <= 12:
        _keep_12(distances, best)
    elif depth <= _DEEPEST:
        _keep_deepest(distances, best)
    else:
        for j in range(0, len(distances), RUN):
            run = sort(load_run(distances, j, RUN))
            for at in range(0, depth, RUN):
                smallest, run = merge(load_run(best, at, RUN), run)
                store_run(best, at, smallest)
