"""Projected Newton steps for multinomial logistic regression, a tile at a time.

Class 0 is the reference. Class k's coefficients are at ``(k - 1) * size + a``, where ``size``
counts the features and the intercept, which comes last.
"""

from typing import NamedTuple

import numpy as np
from numba import boolean

from rase_builtins.kernels.jit import kernel, subroutine
from rase_builtins.kernels.linalg import add_moments, affine, factorize, solve
from rase_builtins.kernels.simd import (
    Lanes,
    all_above,
    item,
    load,
    maximum,
    minimum,
    splat,
    store,
    where_less,
)
from rase_builtins.kernels.tiles import (
    LANES,
    Output,
    Rows,
    Tiles,
    emit_logits,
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
_FACTORS = 32  # rows whose likelihoods are multiplied before one logarithm is taken
_PINNED = 1e30  # on the Hessian's diagonal, it holds a coefficient at its bound


class Problem(NamedTuple):
    """Labels, weights, the rows to fit, the features' bounds in standard units, and the ridge."""

    y: Array
    weights: Array
    rows: Array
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
    def empty(cls, n_rows: int, n_classes: int, width: int) -> Scratch:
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
def _fill_logits(rows: Array, size: int, s: Scratch, out: Array) -> None:
    for k in range(1, out.shape[1]):
        affine(s.z, rows, size, s.trial[(k - 1) * size :], splat(0.0), out, k)


@subroutine
def _softmax(proba: Array, i: int, own_class: int) -> tuple[Lanes, Lanes]:
    """Turn a row's logits into probabilities. Return a and b, where its own is exp(a) / b."""
    n_classes = proba.shape[1]
    if n_classes == 2:  # one exponential is enough
        logit = load(proba, (i, 1))
        odds = exp_of_negative(minimum(logit, 0.0 - logit))
        store(proba, (i, 1), where_less(logit, 0.0, odds, 1.0) / (1.0 + odds))
        return minimum(logit * (2 * own_class - 1), 0.0), 1.0 + odds
    store(proba, (i, 0), 0.0)
    top, total = splat(0.0), splat(0.0)
    for k in range(1, n_classes):
        top = maximum(top, load(proba, (i, k)))
    own = load(proba, (i, own_class)) - top
    for k in range(n_classes):
        odds = exp_of_negative(load(proba, (i, k)) - top)
        store(proba, (i, k), odds)
        total += odds
    inverse = 1.0 / total
    for k in range(1, n_classes):
        store(proba, (i, k), load(proba, (i, k)) * inverse)
    return own, total


@subroutine
def _evaluate(problem: Problem, size: int, s: Scratch) -> tuple[Lanes, Lanes]:
    """Fill ``proba`` for the trial coefficients. Return -log likelihood, and the penalty."""
    rows = problem.rows
    _fill_logits(rows, size, s, s.proba)
    loss, penalty, product = splat(0.0), splat(0.0), splat(1.0)
    for at, i in enumerate(rows):
        own, total = _softmax(s.proba, i, item(problem.y, (i,)))
        weight = item(problem.weights, (i,))
        loss, product = loss - weight * own, product * total
        left = len(rows) - 1 - at
        if left % _FACTORS == 0 or item(problem.weights, (item(rows, (at + 1,)),)) != weight:
            loss, product = loss + weight * log_of_positive(product), splat(1.0)
    for at in range((s.proba.shape[1] - 1) * size):
        penalty += 0.5 * _ridge(problem, at, size) * load(s.trial, (at,)) * load(s.trial, (at,))
    return loss, penalty


@subroutine
def _downhill(problem: Problem, size: int, s: Scratch) -> None:
    """Fill ``gradient`` with minus the objective's gradient."""
    rows, residuals, last = problem.rows, s.row_weights, size - 1
    for k in range(1, s.proba.shape[1]):
        for i in rows:
            residual = np.float64(item(problem.y, (i,)) == k) - load(s.proba, (i, k))
            store(residuals, (i,), item(problem.weights, (i,)) * residual)
        for a0 in range(0, size, 4):
            a1, a2, a3 = min(a0 + 1, last), min(a0 + 2, last), min(a0 + 3, last)
            g0 = g1 = g2 = g3 = splat(0.0)
            for i in rows:
                r = load(residuals, (i,))
                g0, g1 = g0 + r * load(s.z, (i, a0)), g1 + r * load(s.z, (i, a1))
                g2, g3 = g2 + r * load(s.z, (i, a2)), g3 + r * load(s.z, (i, a3))
            for a, total in ((a0, g0), (a1, g1), (a2, g2), (a3, g3)):
                at = (k - 1) * size + a
                store(s.gradient, (at,), total - _ridge(problem, a, size) * load(s.trial, (at,)))


@subroutine
def _fill_hessian(problem: Problem, size: int, s: Scratch) -> None:
    """Fill ``hessian`` with that of -log likelihood."""
    for k in range(1, s.proba.shape[1]):
        for other in range(1, k + 1):
            for i in problem.rows:
                rest = np.float64(k == other) - load(s.proba, (i, other))
                store(s.row_weights, (i,), problem.weights[i] * load(s.proba, (i, k)) * rest)
            for a in range(size):
                for b in range(a + 1):
                    store(s.block, (a, b), 0.0)
            add_moments(s.z, size, problem.rows, s.row_weights, 1.0, s.step, s.block)
            for a in range(size):
                for b in range(size):
                    entry = load(s.block, (max(a, b), min(a, b)))
                    store(s.hessian, ((k - 1) * size + a, (other - 1) * size + b), entry)


@subroutine
def _factor_hessian(problem: Problem, size: int, s: Scratch) -> None:
    """Add the ridge to ``hessian`` and factor it, pinning coefficients that press on a bound."""
    n_classes = s.proba.shape[1]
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
def _newton(
    problem: Problem, size: int, s: Scratch, best: Lanes, fall: Lanes, is_warm: bool
) -> Lanes:
    """Go on from ``trial``. Leave the fitted coefficients in ``beta``, and return -log likelihood.

    If it ``is_warm``, a step from ``beta`` has been taken, by the factor that is in ``hessian``.
    ``best`` is the objective there, and ``fall`` what that step should gain.
    """
    count, tolerance = (s.proba.shape[1] - 1) * size, _TOLERANCE * len(s.proba)
    best_loss = splat(np.inf)
    for evaluation in range(_MAX_EVALUATIONS):
        loss, penalty = _evaluate(problem, size, s)
        objective, ceiling = loss + penalty, best * (1 + 1e-12)
        _downhill(problem, size, s)
        # The Hessian is most of the work, so the last one serves for as long as it converges fast.
        still_serves = (is_warm or evaluation > 0) and not problem.is_bounded
        if still_serves:
            enough, fall = maximum(fall * _FAST_CONVERGENCE, tolerance), _solve_step(count, s)
            still_serves = all_above(enough - fall, 0.0)
        if not still_serves:
            _fill_hessian(problem, size, s)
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


@subroutine
def _fit_tile(rows: Rows, problem: Problem, tiles: Tiles, tile: int, s: Scratch) -> Lanes:
    """Leave the fitted coefficients in ``beta``, and return -log likelihood."""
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
    for at in range(len(s.trial)):
        store(s.trial, (at,), 0.0)
    return _newton(problem, last + 1, s, splat(np.inf), splat(0.0), boolean(0))


@kernel
def fit(
    rows: Rows, problem: Problem, tiles: Tiles, s: Scratch, coefficients: Array, deviance: Array
) -> None:
    """Fill ``coefficients`` as `AffineModels` holds them, and ``deviance``."""
    for tile in range(len(tiles.members)):
        last = tile_size(tiles, tile)
        store(s.row_weights, (0,), _fit_tile(rows, problem, tiles, tile, s))
        for lane in range(LANES):
            b = tiles.members[tile, lane]
            deviance[b] = 2 * s.row_weights[0, lane]
            for k in range(1, s.proba.shape[1]):
                start = (k - 1) * (last + 1)
                for a in range(last):
                    coefficients[b, k, a] = s.beta[start + a, lane]
                coefficients[b, k, -1] = s.beta[start + last, lane]


@subroutine
def _expand(problem: Problem, size: int, beta: Array, s: Scratch) -> tuple[Lanes, Lanes]:
    """Go to ``beta``, fill ``gradient`` and ``hessian``, and return what `_evaluate` does."""
    for at in range(len(beta)):
        store(s.trial, (at,), load(beta, (at,)))
    parts = _evaluate(problem, size, s)
    _downhill(problem, size, s)
    _fill_hessian(problem, size, s)
    return parts


@kernel
def leave_one_out(
    rows: Rows, problem: Problem, tiles: Tiles, whole: Scratch, s: Scratch, out: Output
) -> None:
    """Predict each row from the others. Each refit starts from the whole fit, less that row.

    ``s`` shares ``z``, ``low`` and ``high`` with ``whole``. ``problem.rows`` gets reordered.
    """
    y, weights, order, lower, upper, is_bounded, ridge = problem
    n_rows, logits = len(order), whole.proba
    for tile in range(len(tiles.members)):
        size = tile_size(tiles, tile) + 1
        count = (logits.shape[1] - 1) * size
        _fit_tile(rows, problem, tiles, tile, whole)
        loss, penalty = _expand(problem, size, whole.beta, whole)
        for turn in range(n_rows):
            order[0], order[turn] = order[turn], order[0]
            i = order[0]
            # A refit scales the other weights to mean 1, which is as if the ridge were scaled.
            mean = (n_rows - weights[i]) / (n_rows - 1)
            one = Problem(y, weights, order[:1], lower, upper, is_bounded, ridge * (1 - mean))
            rest = Problem(y, weights, order[1:], lower, upper, is_bounded, ridge * mean)
            own_loss, own_penalty = _expand(one, size, whole.beta, s)
            for a in range(count):
                store(s.gradient, (a,), load(whole.gradient, (a,)) - load(s.gradient, (a,)))
                for b in range(a + 1):
                    store(s.hessian, (a, b), load(whole.hessian, (a, b)) - load(s.hessian, (a, b)))
            _factor_hessian(rest, size, s)
            fall = _solve_step(count, s)
            for a in range(count):
                store(s.beta, (a,), load(whole.beta, (a,)))
                store(s.trial, (a,), load(whole.beta, (a,)) + load(s.step, (a,)))
            objective = loss + penalty - own_loss - own_penalty + _TOLERANCE
            _newton(rest, size, s, objective, fall, boolean(1))
            store(logits, (i, 0), 0.0)
            _fill_logits(one.rows, size, s, logits)
        emit_logits(logits, tiles, tile, out)
