"""RIC with the divergences estimated from nearest-neighbour distances."""

from collections.abc import Sequence

import numpy as np
from numba import int64
from sklearn.base import BaseEstimator

from rase_builtins.criteria.information import ric_penalty
from rase_builtins.kernels.jit import kernel
from rase_builtins.kernels.neighbours import (
    FAR,
    QUERIES,
    References,
    best_scratch,
    gather_points,
    measure,
    select,
    singles,
    strip_scratch,
)
from rase_builtins.kernels.simd import load, maximum, splat, store, where_less
from rase_builtins.kernels.tiles import LANES, Rows, lane_scratch
from rase_builtins.kernels.vector_math import log_of_positive
from rase_core.arrays import Array
from rase_core.errors import IncompatibleError
from rase_core.protocols.candidates import Candidates, rival_shares
from rase_core.protocols.data import Data


class NonparametricRIC(BaseEstimator):
    """RIC with KL(f0|f1) = log(n1 k0 / (n0 k1)) + d mean over class 0 of log(r1 / r0).

    r0 and r1 are a row's distances to its k-th neighbour within its class and in the other one,
    where k belongs to the row's class; k0 and k1 differ only if a class has too few rows. A
    distance is at least half the smallest step between two values of a column of the subspace,
    which matters only for tied rows. The learner supplies only its number of parameters.

    Parameters
    ----------
    k : int or sequence of int, optional
        One value, or one for each class. The default is floor(sqrt(n_class)).
    scale : bool, default=False
        Whether to divide each column by its standard deviation.
    """

    name = "nric"

    def __init__(self, k: int | Sequence[int] | None = None, scale: bool = False) -> None:
        self.k = k
        self.scale = scale

    def __call__(self, candidates: Candidates) -> Array:
        """Return each candidate's score."""
        if not candidates.n_classes:
            raise IncompatibleError("a numeric response has no class densities")
        return ric_penalty(candidates) - 2 * self._divergence(candidates)

    def _depths(self, counts: Array) -> Array:
        """Return ``k[own, other]``, which never exceeds the rows that can be neighbours."""
        k = np.sqrt(counts).astype(int) if self.k is None else np.asarray(self.k)
        if self.k is not None and (
            k.shape not in ((), counts.shape) or k.dtype.kind != "i" or k.min() < 1
        ):
            raise ValueError(f"k must be a positive integer, or one for each class; got {self.k}.")
        return np.minimum(k.reshape(-1, 1), counts - np.eye(len(counts), dtype=int)).clip(0)

    def _divergence(self, candidates: Candidates) -> Array:
        data, batch = candidates.data.under("filled"), candidates.batch
        references = data.memo(_references)
        counts = np.bincount(data.y, minlength=data.n_classes)
        depths = self._depths(counts)
        prior = data.class_weights / data.n_samples
        # A class of one row has no distance within it, so it adds nothing.
        pairs = prior[:, None] * rival_shares(prior) * (counts > 1)[:, None]
        density = np.maximum(depths, 1) / np.maximum(counts, 1)
        offset = (pairs * np.log(density.diagonal()[:, None] / density)).sum()
        mean_weights = (pairs - np.diag(pairs.sum(axis=1))) / np.maximum(
            data.class_weights, 1e-300
        )[:, None]
        used, local = batch.compact()
        gaps = np.diff(np.sort(data.take(used), axis=0), axis=0)
        steps = np.where(gaps > 0, gaps, np.inf).min(axis=0, initial=np.inf)
        steps = np.append(steps / data.scale[used] if self.scale else steps, np.inf)
        n_slots, out = len(references.source), np.zeros(len(batch))
        _log_distances(
            Rows.of(data, batch).take(references.source),
            references,
            batch.features,
            batch.sizes,
            bool(self.scale),
            steps[local.features].min(axis=1),
            depths,
            mean_weights,
            references.weights.astype(float),
            singles(batch.width, n_slots),
            strip_scratch(n_slots, are_queries=True),
            best_scratch(int(depths.max()) + 1),
            lane_scratch(QUERIES // LANES).ravel(),
            out,
        )
        return offset + batch.sizes * out


def _references(data: Data) -> References:
    return References.of(data.y, data.n_classes, data.weights, step=QUERIES)


@kernel
def _log_distances(
    slots: Rows,
    references: References,
    features: Array,
    sizes: Array,
    is_scaled: bool,
    steps: Array,
    depths: Array,
    mean_weights: Array,
    weights: Array,
    points: Array,
    strips: Array,
    best: Array,
    doubles: Array,
    out: Array,
) -> None:
    """Add up ``mean_weights[own, other] * w * log(distance)`` over the rows and the classes."""
    bounds = references.bounds
    for b in range(len(sizes)):
        factor = gather_points(
            slots, references.padding, features[b, : sizes[b]], is_scaled, points
        )
        floor = min(max((steps[b] / 2 * (1 if is_scaled else factor)) ** 2, 1e-30), 1e30)
        total = splat(0.0)
        for own in range(len(depths)):
            for first in range(bounds[own], bounds[own + 1], QUERIES):
                strip = strips[measure(points, first, points, int64(sizes[b]), strips)]
                for lane in range(QUERIES):
                    strip[first + lane, lane] = FAR
                for other in range(len(depths)):
                    if mean_weights[own, other] == 0:
                        continue
                    depth = depths[own, other]
                    select(strip[bounds[other] : bounds[other + 1]], depth, best)
                    for lane in range(QUERIES):
                        doubles[lane] = best[depth - 1, lane]
                    for at in range(0, QUERIES, LANES):
                        weight = load(weights, (first + at,))
                        squared = where_less(0.0, weight, maximum(load(doubles, (at,)), floor), 1.0)
                        total += mean_weights[own, other] * weight * log_of_positive(squared)
        store(doubles, (0,), total)
        for lane in range(LANES):
            out[b] += 0.5 * doubles[lane]
