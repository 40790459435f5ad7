"""Newton's method for Cox's model, a tile at a time. Poisson regression is the case of one time.

Each event adds ``mass log(sum of w exp(b'z) over the rows at risk)`` to the loss, less its own
``b'z``. With a single risk set, that is Poisson's likelihood at the best intercept.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from rase_builtins.kernels.jit import kernel, subroutine
from rase_builtins.kernels.linalg import add_moments, affine, factorize, solve
from rase_builtins.kernels.simd import Lanes, all_above, load, maximum, splat, store, where_less
from rase_builtins.kernels.tiles import (
    LANES,
    Rows,
    Tiles,
    gather,
    lane_scratch,
    row_scratch,
    tile_size,
)
from rase_builtins.kernels.vector_math import exp_of_negative, log_of_positive
from rase_core.arrays import Array

_MAX_EVALUATIONS = 60
_TOLERANCE = 1e-11  # on the objective's predicted fall, for each event
_TINY = 1e-290


class Problem(NamedTuple):
    """Rows in the order of their risk sets, and the terms of the loss.

    Term t has the rows before ``starts[t]`` at risk, and ``1 - shares[t]`` of those from there to
    ``stops[t]``, which is Efron's rule for ties. ``rows`` counts up from 0.
    """

    events: Array
    weights: Array
    starts: Array
    stops: Array
    shares: Array
    masses: Array
    rows: Array
    ridge: float


class Scratch(NamedTuple):
    """The kernel's working arrays. ``sums[i]`` adds up the rows before i."""

    z: Array
    sums: Array
    means: Array
    logs: Array
    rates: Array
    totals: Array
    expected: Array
    hessian: Array
    beta: Array
    trial: Array
    step: Array
    gradient: Array
    observed: Array
    precision: Array
    zeros: Array

    @classmethod
    def empty(cls, n_rows: int, width: int) -> Scratch:
        """Allocate for one tile."""
        return cls(
            row_scratch(n_rows, width),
            row_scratch(n_rows + 1, width),
            row_scratch(n_rows, width),
            lane_scratch(n_rows, 1),
            lane_scratch(n_rows),
            lane_scratch(n_rows + 1),
            lane_scratch(n_rows + 1),
            lane_scratch(width, width),
            *(lane_scratch(width) for _ in range(7)),
        )


@subroutine
def _at_risk(problem: Problem, t: int, earlier: Lanes, whole: Lanes) -> Lanes:
    return whole + (earlier - whole) * problem.shares[t]


@subroutine
def _evaluate(problem: Problem, size: int, s: Scratch) -> tuple[Lanes, Lanes]:
    """Fill ``gradient`` and ``hessian`` for the trial. Return its loss, and log sum w exp(b'z)."""
    rows, n_terms = problem.rows, len(problem.masses)
    affine(s.z, rows, size, s.trial, splat(0.0), s.logs, int64(0))
    top, loss = splat(-np.inf), splat(0.0)
    for i in rows:
        top = maximum(top, load(s.logs, (i, 0)))
    for i in rows:
        shifted = load(s.logs, (i, 0)) - top
        rate = exp_of_negative(shifted) * problem.weights[i]
        loss -= shifted * problem.events[i]
        store(s.rates, (i,), rate)
        store(s.totals, (i + 1,), load(s.totals, (i,)) + rate)
        store(s.expected, (i + 1,), 0.0)
        for a in range(size):
            store(s.sums, (i + 1, a), load(s.sums, (i, a)) + rate * load(s.z, (i, a)))
    for t in range(n_terms):
        start, stop = problem.starts[t], problem.stops[t]
        total = _at_risk(problem, t, load(s.totals, (start,)), load(s.totals, (stop,)))
        total = maximum(total, _TINY)
        loss += log_of_positive(total) * problem.masses[t]
        inverse = 1.0 / total
        for a in range(size):
            mean = _at_risk(problem, t, load(s.sums, (start, a)), load(s.sums, (stop, a)))
            store(s.means, (t, a), mean * inverse)
        hazard = inverse * problem.masses[t]
        early = hazard * problem.shares[t]
        store(s.expected, (start,), load(s.expected, (start,)) + early)
        store(s.expected, (stop,), load(s.expected, (stop,)) + (hazard - early))
    cumulative = splat(0.0)
    for i in range(len(rows) - 1, -1, -1):
        cumulative += load(s.expected, (i + 1,))
        store(s.rates, (i,), load(s.rates, (i,)) * cumulative)
    for a in range(size):
        store(s.gradient, (a,), 0.0)
        for b in range(a + 1):
            store(s.hessian, (a, b), problem.ridge * (a == b))
    add_moments(s.z, size, rows, s.rates, 1.0, s.gradient, s.hessian)
    add_moments(s.means, size, rows[:n_terms], problem.masses, -1.0, s.step, s.hessian)
    for a in range(size):
        pull = load(s.gradient, (a,)) + load(s.trial, (a,)) * problem.ridge
        store(s.gradient, (a,), load(s.observed, (a,)) - pull)
    return loss, top + log_of_positive(load(s.totals, (len(rows),)))


@subroutine
def _newton(problem: Problem, size: int, s: Scratch) -> tuple[Lanes, Lanes]:
    """Leave the fitted coefficients in ``beta``, and return what `_evaluate` does for them."""
    for a in range(size):
        total = splat(0.0)
        for i in problem.rows:
            total += load(s.z, (i, a)) * problem.events[i]
        store(s.observed, (a,), total)
        store(s.trial, (a,), 0.0)
    best, best_loss, best_level = splat(np.inf), splat(np.inf), splat(0.0)
    tolerance = _TOLERANCE * max(problem.masses.sum(), 1.0)
    for _ in range(_MAX_EVALUATIONS):
        loss, level = _evaluate(problem, size, s)
        objective, fall, ceiling = loss, splat(0.0), best + tolerance
        for a in range(size):
            objective += load(s.trial, (a,)) * load(s.trial, (a,)) * (problem.ridge / 2)
            store(s.step, (a,), load(s.gradient, (a,)))
        factorize(s.hessian, size, s.zeros, s.precision)
        solve(s.hessian, s.precision, size, s.step)
        for a in range(size):
            trial, beta, step = load(s.trial, (a,)), load(s.beta, (a,)), load(s.step, (a,))
            fall += step * load(s.gradient, (a,))
            # A lane whose objective rose goes halfway back.
            store(s.beta, (a,), where_less(objective, ceiling, trial, beta))
            store(s.trial, (a,), where_less(objective, ceiling, trial + step, 0.5 * (trial + beta)))
        best_loss = where_less(objective, ceiling, loss, best_loss)
        best_level = where_less(objective, ceiling, level, best_level)
        best = where_less(objective, ceiling, objective, best)
        if all_above(where_less(objective, ceiling, tolerance - fall, 0.0), 0.0):
            break
    return best_loss, best_level


@kernel
def fit(
    rows: Rows, problem: Problem, tiles: Tiles, s: Scratch, coefficients: Array, losses: Array
) -> None:
    """Fill ``losses``, and ``coefficients`` with the slopes and last log sum w exp(b'z)."""
    for tile in range(len(tiles.members)):
        gather(rows, tiles, tile, s.z)
        size = tile_size(tiles, tile)
        loss, level = _newton(problem, size, s)
        store(s.rates, (0,), loss)
        store(s.rates, (1,), level)
        for lane in range(LANES):
            b = tiles.members[tile, lane]
            losses[b], coefficients[b, 0, -1] = s.rates[0, lane], s.rates[1, lane]
            for a in range(size):
                coefficients[b, 0, a] = s.beta[a, lane]
