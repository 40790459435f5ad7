"""From a tile's moments to means and factored covariances."""

from typing import NamedTuple

import numpy as np

from rase_builtins.kernels.jit import subroutine
from rase_builtins.kernels.linalg import PIVOT_FLOOR, factorize
from rase_builtins.kernels.moments import Moments
from rase_builtins.kernels.simd import load, splat, store
from rase_builtins.kernels.tiles import LANES, lane_scratch
from rase_builtins.kernels.vector_math import log_of_positive
from rase_core.arrays import Array

# A row that leaves less than this share of some direction's variance behind changes the rank,
# so its leave-one-out prediction needs a refit, not a rank-one update.
RANK_TOLERANCE = 1e-6


class Fit(NamedTuple):
    """A tile's Gaussians. The last factor is that of the pooled covariance."""

    mean: Array
    factor: Array
    precision: Array
    log_determinant: Array  # relative to the pooled one
    floor_precision: Array
    vector: Array
    work: Array

    @classmethod
    def empty(cls, n_classes: int, n_matrices: int, width: int) -> Fit:
        """Allocate for one tile."""
        n_factors = n_matrices + (n_matrices > 1)
        return cls(
            lane_scratch(n_classes, width),
            lane_scratch(n_factors, width, width),
            lane_scratch(n_factors, width),
            lane_scratch(n_factors),
            np.full((width, LANES), 1 / PIVOT_FLOOR),
            lane_scratch(width),
            lane_scratch(width, 4),
        )


@subroutine
def fit_gaussians(moments: Moments, size: int, fit: Fit) -> float:
    """Turn moments into maximum-likelihood Gaussians, and return the total weight."""
    n_classes, pooled = len(moments.weight), len(fit.factor) - 1
    total = 0.0
    for k in range(n_classes):
        total += moments.weight[k]
        inverse = 1 / moments.weight[k] if moments.weight[k] else 0.0
        for a in range(size):
            store(fit.mean, (k, a), load(moments.first, (k, a)) * inverse)
    for k in range(n_classes):
        inverse = 1 / moments.weight[k] if moments.weight[k] else 0.0
        for a in range(size):
            first = load(moments.first, (k, a))
            for b in range(a + 1):
                scatter = 0.0 - first * load(fit.mean, (k, b))
                if pooled or k == 0:
                    scatter += load(moments.second, (k, a, b))
                if pooled:
                    store(fit.factor, (k, a, b), scatter * inverse)
                so_far = load(fit.factor, (pooled, a, b)) if k else splat(0.0)
                store(fit.factor, (pooled, a, b), so_far + scatter * (1 / total))
    factorize(fit.factor[pooled], size, fit.floor_precision, fit.precision[pooled])
    for k in range(pooled):
        # A direction in which one class does not vary borrows the pooled variance. Otherwise
        # any column that is constant within a class would look perfect.
        factorize(fit.factor[k], size, fit.precision[pooled], fit.precision[k])
        ratio, logarithm = splat(1.0), splat(0.0)
        for a in range(size):
            ratio *= load(fit.precision, (pooled, a)) / load(fit.precision, (k, a))
            if a % 16 == 15 or a == size - 1:  # before the product can underflow
                ratio, logarithm = splat(1.0), logarithm + log_of_positive(ratio)
        store(fit.log_determinant, (k,), logarithm)
    return total
