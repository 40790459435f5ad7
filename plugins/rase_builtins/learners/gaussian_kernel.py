"""Kernels of LDA and QDA. LDA is the case in which all classes share one matrix."""

import numpy as np
from numba import int64

from rase_builtins.kernels.jit import kernel, subroutine
from rase_builtins.kernels.linalg import (
    PIVOT_FLOOR,
    affine,
    mahalanobis,
    quadratic_form,
    solve,
)
from rase_builtins.kernels.moments import (
    Cells,
    Gram,
    Moments,
    Sample,
    StoredMoments,
    add_fold,
    add_rows,
    load_moments,
    scale_moments,
    sum_moments,
)
from rase_builtins.kernels.simd import Lanes, all_above, load, splat, store, where_less
from rase_builtins.kernels.tiles import (
    LANES,
    Output,
    Rows,
    Tiles,
    emit_logits,
    gather,
    tile_size,
)
from rase_builtins.kernels.vector_math import log_of_positive
from rase_builtins.learners.gaussian_fit import RANK_TOLERANCE, Fit, fit_gaussians
from rase_core.arrays import Array


@subroutine
def _separation(fit: Fit, size: int, k: int, other: int) -> Lanes:
    """Return the squared distance between two means, in the metric of ``other``."""
    for a in range(size):
        store(fit.vector, (a,), load(fit.mean, (k, a)) - load(fit.mean, (other, a)))
    c = other % len(fit.factor)
    return quadratic_form(fit.factor[c], fit.precision[c], int64(0), size, fit.vector)


@subroutine
def _excess_spread(fit: Fit, size: int, k: int, other: int) -> Lanes:
    """Return tr(S_other^-1 S_k) - tr(S_k^-1 S_k) + log |S_other| / |S_k|."""
    total = load(fit.log_determinant, (other,)) - load(fit.log_determinant, (k,))
    factor, precision = fit.factor[other], fit.precision[other]
    for b in range(size):
        store(fit.vector, (b,), 1.0)
        for a in range(b + 1, size):
            store(fit.vector, (a,), load(fit.factor, (k, a, b)))
        length = quadratic_form(factor, precision, b, size, fit.vector)
        total += load(fit.factor, (k, b, b)) * (length - load(fit.precision, (k, b)))
    return total


@kernel
def divergence(
    sample: Sample,
    gram: Gram,
    tiles: Tiles,
    pair_weights: Array,
    z: Array,
    at: Array,
    moments: Moments,
    fit: Fit,
    out: Array,
) -> None:
    """Set ``out[b]`` to the sum of ``pair_weights[k, other] * KL(f_k | f_other)``."""
    n_classes, is_pooled = len(pair_weights), len(fit.factor) == 1
    for tile in range(len(tiles.members)):
        size = load_moments(sample, gram, tiles, tile, z, at, moments)
        fit_gaussians(moments, size, fit)
        total = splat(0.0)
        for k in range(n_classes):
            for other in range(n_classes):
                weight = pair_weights[k, other]
                if is_pooled and k < other:
                    total += (weight + pair_weights[other, k]) * _separation(fit, size, k, other)
                elif not is_pooled and k != other:
                    total += weight * _separation(fit, size, k, other)
                    total += weight * _excess_spread(fit, size, k, other)
        store(fit.vector, (0,), 0.5 * total)
        for lane in range(LANES):
            out[tiles.members[tile, lane]] = fit.vector[0, lane]


@subroutine
def _logits(z: Array, rows: Array, size: int, moments: Moments, fit: Fit, logits: Array) -> None:
    """Fit, then set ``logits[i, k]`` over ``rows``."""
    fit_gaussians(moments, size, fit)
    for k in range(len(moments.weight)):
        log_prior = np.log(moments.weight[k])
        if len(fit.factor) > 1:
            mahalanobis(
                z, rows, size, fit.mean[k], fit.factor[k], fit.precision[k], fit.work, logits, k
            )
            offset = log_prior - 0.5 * load(fit.log_determinant, (k,))
            for i in rows:
                store(logits, (i, k), offset - 0.5 * load(logits, (i, k)))
            continue
        for a in range(size):
            store(fit.vector, (a,), load(fit.mean, (k, a)))
        solve(fit.factor[0], fit.precision[0], size, fit.vector)
        offset = splat(log_prior)
        for a in range(size):
            offset -= 0.5 * load(fit.vector, (a,)) * load(fit.mean, (k, a))
        affine(z, rows, size, fit.vector, offset, logits, k)


@kernel
def out_of_fold(
    sample: Sample,
    cells: Cells,
    tiles: Tiles,
    z: Array,
    moments: Moments,
    rest: Moments,
    fit: Fit,
    logits: Array,
    out: Output,
) -> None:
    """Predict each fold from the moments of all rows less those of the fold."""
    n_classes = len(moments.weight)
    for tile in range(len(tiles.members)):
        size = sum_moments(sample, tiles, tile, z, moments)
        for fold in range((len(cells.bounds) - 1) // n_classes):
            scale_moments(moments, 1.0, size, rest)
            start, stop = add_fold(z, size, sample.weights, cells, fold, -1.0, rest)
            _logits(z, cells.rows[start:stop], size, rest, fit, logits)
        emit_logits(logits, tiles, tile, out)


@kernel
def leave_one_out(
    sample: Sample,
    tiles: Tiles,
    z: Array,
    moments: Moments,
    fit: Fit,
    rest: Moments,
    refit: Fit,
    apart: Array,
    logits: Array,
    out: Output,
) -> None:
    """Predict each row from the others, by a rank-one update of its Mahalanobis distances."""
    n_classes, is_pooled = len(moments.weight), len(fit.factor) == 1
    every_row, bounds = sample.by_class
    for tile in range(len(tiles.members)):
        size = sum_moments(sample, tiles, tile, z, moments)
        total = fit_gaussians(moments, size, fit)
        for k in range(n_classes):
            c = k % len(fit.factor)
            mahalanobis(
                z,
                every_row,
                size,
                fit.mean[k],
                fit.factor[c],
                fit.precision[c],
                fit.work,
                logits,
                k,
            )
        for own in range(n_classes):
            for k in range(n_classes):
                offset = np.log(moments.weight[k]) - 0.5 * load(
                    fit.log_determinant, (k % len(fit.factor),)
                )
                store(apart, (0, k), offset)
                store(apart, (1, k), _separation(fit, size, own, k) if is_pooled else splat(0.0))
            rank = splat(0.0)
            for a in range(size):
                pivot = load(fit.factor, (len(fit.factor) - 1, a, a))
                rank += where_less(pivot, PIVOT_FLOOR, 0.0, 1.0)
            weight = log_kept = log_shrink = -1.0
            for position in range(bounds[own], bounds[own + 1]):
                i = every_row[position]
                kept = moments.weight[own] - sample.weights[i]
                pool = total if is_pooled else moments.weight[own]
                shrink = 1 - sample.weights[i] / pool
                if sample.weights[i] != weight:
                    weight, log_kept, log_shrink = sample.weights[i], np.log(kept), np.log(shrink)
                # Without the row, its class mean recedes by this factor.
                recede = moments.weight[own] / kept
                gain = weight * recede / pool
                distance = load(logits, (i, own))
                remaining = 1.0 - gain * distance
                if not (all_above(remaining, RANK_TOLERANCE) and 0 < recede < 1e9):
                    row = every_row[position : position + 1]
                    scale_moments(moments, 1.0, size, rest)
                    add_rows(z, size, sample.weights, row, own, -1.0, rest)
                    _logits(z, row, size, rest, refit, logits)
                    continue
                inverse = 1.0 / remaining
                for k in range(n_classes):
                    other = load(logits, (i, k))
                    if is_pooled:
                        cross = 0.5 * (other + distance - load(apart, (1, k)))
                        other = shrink * (other + gain * cross * cross * inverse)
                    store(logits, (i, k), load(apart, (0, k)) - 0.5 * other)
                value = log_kept - (0.5 * shrink * recede * recede) * distance * inverse
                if not is_pooled:
                    log_determinant = load(fit.log_determinant, (own,)) - rank * log_shrink
                    value -= 0.5 * (log_determinant + log_of_positive(remaining))
                store(logits, (i, own), value)
        emit_logits(logits, tiles, tile, out)


@kernel
def store_moments(
    sample: Sample, tiles: Tiles, z: Array, moments: Moments, out: StoredMoments
) -> None:
    """Keep each candidate's moments."""
    for tile in range(len(tiles.members)):
        size = sum_moments(sample, tiles, tile, z, moments)
        for lane in range(LANES):
            member = tiles.members[tile, lane]
            for k in range(len(moments.weight)):
                for a in range(size):
                    out.first[member, k, a] = moments.first[k, a, lane]
            for c in range(len(moments.second)):
                for a in range(size):
                    for b in range(a + 1):
                        out.second[member, c, a, b] = moments.second[c, a, b, lane]


@kernel
def predict(
    rows: Rows,
    stored: StoredMoments,
    tiles: Tiles,
    every_row: Array,
    z: Array,
    moments: Moments,
    fit: Fit,
    logits: Array,
    out: Output,
) -> None:
    """Predict new rows from stored moments."""
    for k in range(len(moments.weight)):
        moments.weight[k] = stored.weight[k]
    for tile in range(len(tiles.members)):
        size = tile_size(tiles, tile)
        for lane in range(LANES):
            member = tiles.members[tile, lane]
            for a in range(size):
                for k in range(len(moments.weight)):
                    moments.first[k, a, lane] = stored.first[member, k, a]
                for c in range(len(moments.second)):
                    for b in range(a + 1):
                        moments.second[c, a, b, lane] = stored.second[member, c, a, b]
        gather(rows, tiles, tile, z)
        _logits(z, every_row, size, moments, fit, logits)
        emit_logits(logits, tiles, tile, out)
