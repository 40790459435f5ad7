"""The kNN kernel: one search for all the settings of a subspace, then a vote for each."""

from typing import NamedTuple

import numpy as np
from numba import int64

from rase_builtins.kernels.jit import kernel, subroutine
from rase_builtins.kernels.neighbours import QUERIES, References, gather_coordinates, search
from rase_builtins.kernels.simd import Lanes, item, load, minimum, splat, sqrt, store, where_less
from rase_builtins.kernels.tiles import Output, Rows
from rase_core.arrays import Array

WEIGHTINGS = ("uniform", "distance", "tapered")
_UNIFORM, _BY_DISTANCE = 0, 1
# Distances that differ only by float32 rounding are ties.
_TIE = np.float32(1 + 2e-5)
_TINY = np.float32(1e-30)
_FINITE = np.float32(3e38)
_TAPER = np.float32(0.9)
_ONE = np.float32(1)
_ZERO = np.float32(0)


class Ballot(NamedTuple):
    """What each slot adds to each tally: ``votes[tally, slot]`` over ``spans[tally]``.

    Classes have a tally each. A numeric response has two, of w y and of w.
    """

    votes: Array
    spans: Array
    is_numeric: bool
    weighting: int


class Scratch(NamedTuple):
    """The kernel's working arrays."""

    points: Array
    queries: Array
    distances: Array
    best: Array
    tallies: Array


@subroutine
def _tally(distances: Array, votes: Array, start: int, stop: int, reach: Lanes) -> Lanes:
    t0 = t1 = t2 = t3 = splat(_ZERO)
    for j in range(start, stop, 4):
        t0 = where_less(load(distances, (j,)), reach, t0 + item(votes, (j,)), t0)
        t1 = where_less(load(distances, (j + 1,)), reach, t1 + item(votes, (j + 1,)), t1)
        t2 = where_less(load(distances, (j + 2,)), reach, t2 + item(votes, (j + 2,)), t2)
        t3 = where_less(load(distances, (j + 3,)), reach, t3 + item(votes, (j + 3,)), t3)
    return (t0 + t1) + (t2 + t3)


@subroutine
def _tally_by_distance(
    distances: Array, votes: Array, start: int, stop: int, reach: Lanes
) -> Lanes:
    total = splat(_ZERO)
    for j in range(start, stop):
        distance = load(distances, (j,))
        total = where_less(distance, reach, total + votes[j] / sqrt(distance + _TINY), total)
    return total


@subroutine
def _tally_tapered(distances: Array, votes: Array, start: int, stop: int, reach: Lanes) -> Lanes:
    even = odd = splat(_ZERO)
    slope = _TAPER / reach
    for j in range(start, stop, 2):
        d0, d1 = load(distances, (j,)), load(distances, (j + 1,))
        w0, w1 = _ONE - slope * d0, _ONE - slope * d1
        even = where_less(d0, reach, even + w0 * item(votes, (j,)), even)
        odd = where_less(d1, reach, odd + w1 * item(votes, (j + 1,)), odd)
    return even + odd


@subroutine
def _emit(tallies: Array, is_numeric: bool, b: int, first: int, out: Output) -> None:
    """Write one vector of queries' tallies as classes, shares or weighted means."""
    count = min(QUERIES, out.labels.shape[1] - first)
    n_tallies = len(tallies) - 1
    top, best, total = load(tallies, (0,)), splat(_ZERO), load(tallies, (0,))
    for k in range(1, n_tallies):
        tally = load(tallies, (k,))
        best, top = where_less(top, tally, k, best), where_less(top, tally, tally, top)
        total = tally if is_numeric else total + tally
    if len(out.labels):
        store(tallies, (n_tallies,), best)
        labels = out.labels[b, first:]
        for lane in range(count):
            labels[lane] = np.int32(tallies[n_tallies, lane])
        return
    store(tallies, (n_tallies,), total)
    for k in range(out.values.shape[1]):
        values = out.values[b, k, first:]
        for lane in range(count):
            values[lane] = np.float64(tallies[k, lane]) / np.float64(tallies[n_tallies, lane])


@kernel
def vote(
    references: References,
    fold: Array,
    ballot: Ballot,
    rows: Rows,
    query_fold: Array,
    features: Array,
    sizes: Array,
    n_neighbors: Array,
    is_scaled: bool,
    scratch: Scratch,
    out: Output,
) -> None:
    """Predict ``rows`` for each subspace. Consecutive equal subspaces share their search."""
    points, queries, distances, best, tallies = scratch
    start = 0
    while start < len(sizes):
        stop, depth = start, 0
        while stop < len(sizes) and _is_same(features, start, stop):
            stop, depth = stop + 1, max(depth, n_neighbors[stop])
        subspace = features[start, : sizes[start]]
        gather_coordinates(references.rows, subspace, is_scaled, points)
        gather_coordinates(rows, subspace, is_scaled, queries)
        for first in range(0, len(rows.index), QUERIES):
            search(
                queries,
                first,
                query_fold,
                points,
                fold,
                references.handicap,
                int64(0),
                len(fold),
                len(subspace),
                distances,
                best[: depth + -depth % 4],
            )
            for b in range(start, stop):
                reach = minimum(load(best, (n_neighbors[b] - 1,)) * _TIE + _TINY, _FINITE)
                for k in range(len(ballot.spans)):
                    low, high = ballot.spans[k, 0], ballot.spans[k, 1]
                    if ballot.weighting == _UNIFORM:
                        tally = _tally(distances, ballot.votes[k], low, high, reach)
                    elif ballot.weighting == _BY_DISTANCE:
                        tally = _tally_by_distance(distances, ballot.votes[k], low, high, reach)
                    else:
                        tally = _tally_tapered(distances, ballot.votes[k], low, high, reach)
                    store(tallies, (k,), tally)
                _emit(tallies, ballot.is_numeric, b, first, out)
        start = stop


@subroutine
def _is_same(features: Array, a: int, b: int) -> bool:
    for position in range(features.shape[1]):
        if features[a, position] != features[b, position]:
            return False
    return True
