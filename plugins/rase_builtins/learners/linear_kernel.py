"""Kernels of least squares. ``size`` counts the features and the response, which comes last."""

from numba import int64

from rase_builtins.kernels.jit import kernel, subroutine
from rase_builtins.kernels.linalg import affine, mahalanobis, solve
from rase_builtins.kernels.moments import (
    Cells,
    Gram,
    Moments,
    Sample,
    add_fold,
    add_rows,
    load_moments,
    scale_moments,
    sum_moments,
)
from rase_builtins.kernels.simd import Lanes, all_above, load, store
from rase_builtins.kernels.tiles import LANES, Output, Tiles, emit_values
from rase_builtins.learners.gaussian_fit import RANK_TOLERANCE, Fit, fit_gaussians
from rase_core.arrays import Array


@subroutine
def _regress(moments: Moments, size: int, fit: Fit) -> Lanes:
    """Leave the slopes in ``fit.vector``, and return the intercept."""
    total, last = fit_gaussians(moments, size, fit), size - 1
    intercept = load(fit.mean, (0, last))
    for a in range(last):
        covariance = load(moments.second, (0, last, a)) / total - intercept * load(fit.mean, (0, a))
        store(fit.vector, (a,), covariance)
    solve(fit.factor[0], fit.precision[0], last, fit.vector)
    for a in range(last):
        intercept -= load(fit.vector, (a,)) * load(fit.mean, (0, a))
    return intercept


@subroutine
def _fit_and_predict(
    z: Array, rows: Array, size: int, moments: Moments, fit: Fit, values: Array
) -> None:
    intercept = _regress(moments, size, fit)
    affine(z, rows, size - 1, fit.vector, intercept, values, int64(0))


@kernel
def residual_variance(
    sample: Sample,
    gram: Gram,
    tiles: Tiles,
    z: Array,
    at: Array,
    moments: Moments,
    fit: Fit,
    out: Array,
) -> None:
    """Set ``out[b]`` to RSS / n, which is the last pivot."""
    for tile in range(len(tiles.members)):
        size = load_moments(sample, gram, tiles, tile, z, at, moments)
        fit_gaussians(moments, size, fit)
        for lane in range(LANES):
            out[tiles.members[tile, lane]] = fit.factor[0, size - 1, size - 1, lane]


@kernel
def coefficients(
    sample: Sample, tiles: Tiles, z: Array, moments: Moments, fit: Fit, out: Array
) -> None:
    """Fill ``out[b, 0]`` with the slopes, and its last entry with the intercept."""
    for tile in range(len(tiles.members)):
        size = sum_moments(sample, tiles, tile, z, moments)
        store(fit.vector, (size - 1,), _regress(moments, size, fit))
        for lane in range(LANES):
            b = tiles.members[tile, lane]
            for a in range(size - 1):
                out[b, 0, a] = fit.vector[a, lane]
            out[b, 0, -1] = fit.vector[size - 1, lane]


@kernel
def out_of_fold(
    sample: Sample,
    cells: Cells,
    tiles: Tiles,
    z: Array,
    moments: Moments,
    rest: Moments,
    fit: Fit,
    values: Array,
    out: Output,
) -> None:
    """Predict each fold from the moments of all rows less those of the fold."""
    for tile in range(len(tiles.members)):
        size = sum_moments(sample, tiles, tile, z, moments)
        for fold in range(len(cells.bounds) - 1):
            scale_moments(moments, 1.0, size, rest)
            start, stop = add_fold(z, size, sample.weights, cells, fold, -1.0, rest)
            _fit_and_predict(z, cells.rows[start:stop], size, rest, fit, values)
        emit_values(values, tiles, tile, out)


@kernel
def leave_one_out(
    sample: Sample,
    tiles: Tiles,
    z: Array,
    moments: Moments,
    rest: Moments,
    fit: Fit,
    values: Array,
    out: Output,
) -> None:
    """Predict y - e / (1 - h) for each row, with residual e and leverage h."""
    every_row, first, second = sample.by_class.rows, int64(0), int64(1)
    for tile in range(len(tiles.members)):
        size = sum_moments(sample, tiles, tile, z, moments)
        _fit_and_predict(z, every_row, size, moments, fit, values)
        mean, factor, precision = fit.mean[0], fit.factor[0], fit.precision[0]
        mahalanobis(z, every_row, size - 1, mean, factor, precision, fit.work, values, second)
        for i in range(len(every_row)):
            remaining = 1.0 - (1.0 + load(values, (i, 1))) * (sample.weights[i] / moments.weight[0])
            if all_above(remaining, RANK_TOLERANCE):
                y = sample.response[i]
                store(values, (i, 0), y - (y - load(values, (i, 0))) / remaining)
            else:
                scale_moments(moments, 1.0, size, rest)
                add_rows(z, size, sample.weights, every_row[i : i + 1], first, -1.0, rest)
                _fit_and_predict(z, every_row[i : i + 1], size, rest, fit, values)
        emit_values(values, tiles, tile, out)
