"""The kNN kernel: one search for all the settings of a subspace, then a vote for each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import uint64

from rase_builtins.kernels.jit import kernel, subroutine
from rase_builtins.kernels.neighbours import (
    FAR,
    QUERIES,
    gather_coordinates,
    gather_points,
    measure,
    select,
)
from rase_builtins.kernels.simd import (
    Lanes,
    all_above,
    item,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where_less,
)
from rase_builtins.kernels.tiles import Output, Rows
from rase_core.arrays import Array

WEIGHTINGS = ("uniform", "distance", "tapered")
MOST_SETTINGS = 8  # that share one search
_MOST_FAILED_DUELS = 3  # on one subspace; in discrete columns nearly all would meet a tie
_UNIFORM, _BY_DISTANCE = 0, 1
# Distances that differ only by float32 rounding are ties.
_TIE = np.float32(1 + 2e-5)
_TINY = np.float32(1e-30)
_FINITE = np.float32(3e38)
_TAPER = np.float32(0.9)
_ONE = np.float32(1)
_ZERO = np.float32(0)


class Votes(NamedTuple):
    """What the slots add to the tallies. Each adds its weight w to its class.

    A numeric response has two tallies and two rows of ``amounts``, w y and w. With ``is_duel``
    there are two classes, an odd number of equal votes, and only the winner is wanted.
    """

    amounts: Array
    bounds: Array
    is_numeric: bool
    is_duel: bool
    weighting: int


class Queries(NamedTuple):
    """The rows to predict. Row i is query ``position[i]``.

    Query q does not hear the slots ``silenced[spans[q, 0] : spans[q, 1]]``.
    """

    position: Array
    silenced: Array
    spans: Array


class Scratch(NamedTuple):
    """The kernel's working arrays. ``tallies`` is by setting, tally and query."""

    points: Array
    queries: Array
    strips: Array
    best: Array
    tallies: Array
    outcome: Array


@subroutine
def _reach(distance: Lanes) -> Lanes:
    """Return the bound below which rows tie with this distance, or are nearer."""
    return minimum(distance * _TIE + _TINY, _FINITE)


@subroutine
def _uniform(distance: Lanes, reach: Lanes, vote: float) -> Lanes:
    return where_less(distance, reach, vote, _ZERO)


@subroutine
def _by_distance(distance: Lanes, reach: Lanes, vote: float) -> Lanes:
    return where_less(distance, reach, _ONE / sqrt(distance + _TINY), _ZERO) * vote


@subroutine
def _tapered(distance: Lanes, reach: Lanes, vote: float) -> Lanes:
    return where_less(distance, reach, _ONE - _TAPER / reach * distance, _ZERO) * vote


def _counter(heard: Callable[[Lanes, Lanes, float], Lanes]) -> Callable[..., None]:
    @subroutine
    def count(strip: Array, votes: Votes, best: Array, ks: Array, first: int, out: Array) -> None:
        """Fill ``out[setting, tally]`` for one vector of queries."""
        amounts = votes.amounts
        for setting, n_neighbors in enumerate(ks):
            reach = _reach(load(best, (n_neighbors - 1,)))
            if votes.is_numeric:
                t0 = t1 = t2 = t3 = splat(_ZERO)
                for j in range(0, len(strip), 2):
                    even, odd = load(strip, (j,)), load(strip, (j + 1,))
                    t0 += heard(even, reach, item(amounts, (0, j)))
                    t1 += heard(odd, reach, item(amounts, (0, j + 1)))
                    t2 += heard(even, reach, item(amounts, (1, j)))
                    t3 += heard(odd, reach, item(amounts, (1, j + 1)))
                store(out, (setting, 0, first), t0 + t1)
                store(out, (setting, 1, first), t2 + t3)
                continue
            for k in range(out.shape[1]):
                t0 = t1 = t2 = t3 = splat(_ZERO)
                for j in range(item(votes.bounds, (k,)), item(votes.bounds, (k + 1,)), 4):
                    t0 += heard(load(strip, (j,)), reach, item(amounts, (0, j)))
                    t1 += heard(load(strip, (j + 1,)), reach, item(amounts, (0, j + 1)))
                    t2 += heard(load(strip, (j + 2,)), reach, item(amounts, (0, j + 2)))
                    t3 += heard(load(strip, (j + 3,)), reach, item(amounts, (0, j + 3)))
                store(out, (setting, k, first), (t0 + t1) + (t2 + t3))

    return count


_count_uniform, _count_by_distance, _count_tapered = map(
    _counter, (_uniform, _by_distance, _tapered)
)


@subroutine
def _duel(best: Array, ks: Array, coordinate: Lanes, first: int, out: Array) -> bool:
    """Give each query to a class without counting, and return False if a tie might change that.

    Of 2 m - 1 neighbours, most belong to the class whose own m-th, in ``best[k]``, is nearer.
    """
    for setting, n_neighbors in enumerate(ks):
        middle = n_neighbors // 2
        d0, d1 = load(best, (0, middle)), load(best, (1, middle))
        enough = minimum(d0, d1)
        if middle:
            before = where_less(d0, d1, load(best, (1, middle - 1)), load(best, (0, middle - 1)))
            enough = maximum(enough, before)
        margin = where_less(enough, FAR, maximum(d0, d1) - _reach(enough), _ZERO)
        if not all_above(where_less(coordinate, FAR, margin, _ONE), _ZERO):  # but for padding
            return False
        store(out, (setting, 0, first), where_less(d0, d1, _ONE, _ZERO))
        store(out, (setting, 1, first), where_less(d0, d1, _ZERO, _ONE))
    return True


@subroutine
def _emit(
    tallies: Array, is_numeric: bool, position: Array, outcome: Array, b: int, out: Output
) -> None:
    """Write one model's tallies as classes, shares or weighted means."""
    for first in range(0, len(outcome), QUERIES):
        top, best, total = load(tallies, (0, first)), splat(_ZERO), load(tallies, (0, first))
        for k in range(1, len(tallies)):
            tally = load(tallies, (k, first))
            best, top = where_less(top, tally, k, best), where_less(top, tally, tally, top)
            total = tally if is_numeric else total + tally
        store(outcome, (first,), best if len(out.labels) else total)
    if len(out.labels):
        labels = out.labels[b]
        for i in range(uint64(len(position))):
            labels[i] = np.int32(item(outcome, (position[i],)))
        return
    for k in range(out.values.shape[1]):
        values = out.values[b, k]
        for i in range(uint64(len(position))):
            at = position[i]
            values[i] = np.float64(item(tallies, (k, at))) / np.float64(item(outcome, (at,)))


@kernel
def vote(
    slots: Rows,
    padding: Array,
    votes: Votes,
    new_rows: Rows,
    queries: Queries,
    features: Array,
    sizes: Array,
    n_neighbors: Array,
    is_scaled: bool,
    s: Scratch,
    out: Output,
) -> None:
    """Predict the queries for each subspace. Consecutive equal subspaces share their search.

    ``new_rows`` is empty if the queries are the slots themselves.
    """
    start, bounds = 0, votes.bounds
    while start < len(sizes):
        stop, depth = start, 0
        while stop < min(len(sizes), start + len(s.tallies)) and _is_same(features, start, stop):
            stop, depth = stop + 1, max(depth, n_neighbors[stop])
        subspace = features[start, : sizes[start]]
        gather_points(slots, padding, subspace, is_scaled, s.points)
        gather_coordinates(new_rows, subspace, is_scaled, s.queries)
        ks, attempts = n_neighbors[start:stop], _MOST_FAILED_DUELS * votes.is_duel
        for first in range(0, len(s.outcome), QUERIES):
            strip = s.strips[measure(s.queries, first, s.points, len(subspace), s.strips)]
            for lane in range(QUERIES):
                for at in range(queries.spans[first + lane, 0], queries.spans[first + lane, 1]):
                    strip[uint64(item(queries.silenced, (at,))), lane] = FAR
            if attempts:
                for k in range(2):
                    select(strip[bounds[k] : bounds[k + 1]], depth // 2 + 1, s.best[k])
                if _duel(s.best, ks, load(s.queries, (0, first)), first, s.tallies):
                    continue
                attempts -= 1
            select(strip, depth, s.best[0])
            if votes.weighting == _UNIFORM:
                _count_uniform(strip, votes, s.best[0], ks, first, s.tallies)
            elif votes.weighting == _BY_DISTANCE:
                _count_by_distance(strip, votes, s.best[0], ks, first, s.tallies)
            else:
                _count_tapered(strip, votes, s.best[0], ks, first, s.tallies)
        for b in range(start, stop):
            _emit(s.tallies[b - start], votes.is_numeric, queries.position, s.outcome, b, out)
        start = stop


@subroutine
def _is_same(features: Array, a: int, b: int) -> bool:
    for position in range(features.shape[1]):
        if features[a, position] != features[b, position]:
            return False
    return True
