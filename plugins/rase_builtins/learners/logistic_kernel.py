"""Projected Newton steps for multinomial logistic regression, a tile at a time.

Class 0 is the reference. Class k's coefficients are at ``(k - 1) * size + a``, where ``size``
counts the features and the intercept, which comes last.
"""

from typing import NamedTuple

import numpy as np

from rase_builtins.kernels.jit import kernel, subroutine
from rase_builtins.kernels.linalg import add_moments, affine, factorize, solve
from rase_builtins.kernels.simd import (
    Lanes,
    all_above,
    load,
    maximum,
    minimum,
    splat,
    store,
    where_less,
)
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

_MAX_EVALUATIONS = 100
_TOLERANCE = 1e-10  # on the objective's predicted fall, per row
_FAST_CONVERGENCE = 0.01
_PINNED = 1e30  # on the Hessian's diagonal, it holds a coefficient at its bound


class Problem(NamedTuple):
    """The labels and weights, each feature's bounds in standard units, and the ridge."""

    y: Array
    weights: Array
    every_row: Array
    lower: Array
    upper: Array
    is_bounded: bool
    ridge: float


class Scratch(NamedTuple):
    """The kernel's working arrays."""

    z: Array
    proba: Array
    row_weights: Array
    block: Array
    hessian: Array
    beta: Array
    trial: Array
    step: Array
    gradient: Array
    precision: Array
    zeros: Array
    low: Array
    high: Array

    @classmethod
    def empty(cls, n_rows: int, n_classes: int, width: int) -> "Scratch":
        """Allocate for one tile."""
        count = (n_classes - 1) * width
        return cls(
            row_scratch(n_rows, width),
            lane_scratch(n_rows, n_classes),
            lane_scratch(n_rows),
            lane_scratch(width, width),
            lane_scratch(count, count),
            *(lane_scratch(count) for _ in range(8)),
        )


@subroutine
def _ridge(problem: Problem, at: int, size: int) -> float:
    # The intercept is held only enough to stay finite when a class has no rows.
    return problem.ridge * (1e-3 if at % size == size - 1 else 1.0)


@subroutine
def _evaluate(problem: Problem, size: int, s: Scratch) -> tuple[Lanes, Lanes]:
    """Fill ``proba`` for the trial coefficients. Return -log likelihood, and the penalty."""
    n_classes, proba = s.proba.shape[1], s.proba
    for k in range(1, n_classes):
        affine(s.z, problem.every_row, size, s.trial[(k - 1) * size :], splat(0.0), proba, k)
    loss, penalty = splat(0.0), splat(0.0)
    for i in range(len(proba)):
        store(proba, (i, 0), 0.0)
        top, total = splat(0.0), splat(0.0)
        for k in range(1, n_classes):
            top = maximum(top, load(proba, (i, k)))
        own = load(proba, (i, problem.y[i])) - top
        for k in range(n_classes):
            odds = exp_of_negative(load(proba, (i, k)) - top)
            store(proba, (i, k), odds)
            total += odds
        inverse = 1.0 / total
        for k in range(1, n_classes):
            store(proba, (i, k), load(proba, (i, k)) * inverse)
        loss += problem.weights[i] * (log_of_positive(total) - own)
    for at in range((n_classes - 1) * size):
        penalty += 0.5 * _ridge(problem, at, size) * load(s.trial, (at,)) * load(s.trial, (at,))
    return loss, penalty


@subroutine
def _downhill(problem: Problem, size: int, s: Scratch) -> None:
    """Fill ``gradient`` with minus the objective's gradient."""
    for k in range(1, s.proba.shape[1]):
        gradient = s.gradient[(k - 1) * size :]
        for a in range(size):
            ridge = _ridge(problem, a, size)
            store(gradient, (a,), 0.0 - ridge * load(s.trial, ((k - 1) * size + a,)))
        for i in range(len(s.proba)):
            residual = problem.weights[i] * (np.float64(problem.y[i] == k) - load(s.proba, (i, k)))
            for a in range(size):
                store(gradient, (a,), load(gradient, (a,)) + residual * load(s.z, (i, a)))


@subroutine
def _factor_hessian(problem: Problem, size: int, s: Scratch) -> None:
    """Factor the objective's Hessian, pinning coefficients that press against a bound."""
    n_classes = s.proba.shape[1]
    for k in range(1, n_classes):
        for other in range(1, k + 1):
            for i in range(len(s.proba)):
                rest = np.float64(k == other) - load(s.proba, (i, other))
                store(s.row_weights, (i,), problem.weights[i] * load(s.proba, (i, k)) * rest)
            for a in range(size):
                for b in range(a + 1):
                    store(s.block, (a, b), 0.0)
            add_moments(s.z, size, problem.every_row, s.row_weights, 1.0, s.step, s.block)
            for a in range(size):
                for b in range(size):
                    entry = load(s.block, (max(a, b), min(a, b)))
                    store(s.hessian, ((k - 1) * size + a, (other - 1) * size + b), entry)
    for at in range((n_classes - 1) * size):
        low, trial, high = (
            load(s.low, (at % size,)),
            load(s.trial, (at,)),
            load(s.high, (at % size,)),
        )
        room = where_less(load(s.gradient, (at,)), 0.0, trial - low, high - trial)
        extra = where_less(room, 1e-7, _PINNED, _ridge(problem, at, size))
        store(s.hessian, (at, at), load(s.hessian, (at, at)) + extra)
    factorize(s.hessian, (n_classes - 1) * size, s.zeros, s.precision)


@subroutine
def _solve_step(count: int, s: Scratch) -> Lanes:
    """Fill ``step`` from the latest factor, and return the fall that it predicts."""
    for at in range(count):
        store(s.step, (at,), load(s.gradient, (at,)))
    solve(s.hessian, s.precision, count, s.step)
    fall = splat(0.0)
    for at in range(count):
        fall += load(s.step, (at,)) * load(s.gradient, (at,))
    return fall


@subroutine
def _newton(problem: Problem, size: int, s: Scratch) -> Lanes:
    """Leave the fitted coefficients in ``beta``, and return -log likelihood."""
    count, tolerance = (s.proba.shape[1] - 1) * size, _TOLERANCE * len(s.proba)
    for at in range(count):
        store(s.trial, (at,), 0.0)
    best, best_loss, fall = splat(np.inf), splat(np.inf), splat(0.0)
    for evaluation in range(_MAX_EVALUATIONS):
        loss, penalty = _evaluate(problem, size, s)
        objective, ceiling = loss + penalty, best * (1 + 1e-12)
        _downhill(problem, size, s)
        # The Hessian is most of the work, so the last one serves for as long as it converges fast.
        still_serves = evaluation > 0 and not problem.is_bounded
        if still_serves:
            enough, fall = maximum(fall * _FAST_CONVERGENCE, tolerance), _solve_step(count, s)
            still_serves = all_above(enough - fall, 0.0)
        if not still_serves:
            _factor_hessian(problem, size, s)
            fall = _solve_step(count, s)
        for at in range(count):
            trial, beta = load(s.trial, (at,)), load(s.beta, (at,))
            onward = maximum(trial + load(s.step, (at,)), load(s.low, (at % size,)))
            onward = minimum(onward, load(s.high, (at % size,)))
            # A lane whose objective rose goes halfway back.
            store(s.beta, (at,), where_less(objective, ceiling, trial, beta))
            store(s.trial, (at,), where_less(objective, ceiling, onward, 0.5 * (trial + beta)))
        best_loss = where_less(objective, ceiling, loss, best_loss)
        best = minimum(objective, best)
        if all_above(where_less(objective, ceiling, tolerance - fall, 0.0), 0.0):
            break
    return best_loss


@kernel
def fit(
    rows: Rows, problem: Problem, tiles: Tiles, s: Scratch, coefficients: Array, deviance: Array
) -> None:
    """Fill ``coefficients`` as `AffineModels` holds them, and ``deviance``."""
    for tile in range(len(tiles.members)):
        gather(rows, tiles, tile, s.z)
        last = tile_size(tiles, tile)
        for i in range(len(s.z)):
            store(s.z, (i, last), 1.0)
        store(s.low, (last,), -np.inf)
        store(s.high, (last,), np.inf)
        for lane in range(LANES):
            for a in range(last):
                j = tiles.features[tiles.members[tile, lane], a]
                s.low[a, lane], s.high[a, lane] = problem.lower[j], problem.upper[j]
        store(s.row_weights, (0,), _newton(problem, last + 1, s))
        for lane in range(LANES):
            b = tiles.members[tile, lane]
            deviance[b] = 2 * s.row_weights[0, lane]
            for k in range(1, s.proba.shape[1]):
                start = (k - 1) * (last + 1)
                for a in range(last):
                    coefficients[b, k, a] = s.beta[start + a, lane]
                coefficients[b, k, -1] = s.beta[start + last, lane]
