"""The papers' subspace distribution, with prior weights and required features."""

from collections.abc import Mapping, Sequence
from math import isqrt, log
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from rase_builtins.sampling import draw_kernel
from rase_builtins.sampling.draw_kernel import Urn
from rase_core.arrays import Array
from rase_core.naming import column_positions, in_column_order
from rase_core.protocols.association import association, best_pairs, contrasts
from rase_core.protocols.data import Data
from rase_core.protocols.distribution import Context

_N_PAIRS = 100
_MOST_PRODUCTS = 10**10  # rows times columns squared, which take about a fifth of a second


class Pool(NamedTuple):
    """What can be drawn.

    Where ``has_twins[j]``, column j stands for ``twins[twin_start[j] : twin_start[j + 1]]``. Its
    last entry is for the padding.
    """

    required: Array
    features: Array
    urn: Urn
    fewest: int
    most: int
    twins: Array
    twin_start: Array
    has_twins: Array

    def positions(self, columns: Array) -> Array:
        """Return where columns are in the urn, or -1."""
        position = np.full(len(self.has_twins), -1, np.int32)
        position[self.features] = np.arange(len(self.features))
        return position[columns]


class Hierarchical(BaseEstimator):
    """Draw d uniformly from ``min_size``..D, then d features in turn, in proportion to weights.

    After a round, a feature's weight is its eta if that exceeds C0 / log p, and else C0 / p
    times its prior weight. Constant columns are never drawn. Identical columns count as one, and
    a draw takes any one of them.

    Parameters
    ----------
    weights : array-like of shape (p,) or dict, optional
        Prior weights. A dict maps names or indices to weights, and the rest get 1. A feature of
        weight 0 is never drawn.
    required : sequence of int or str, default=()
        Features that every subspace holds. They count towards its size.
    min_size : int, default=1
        The smallest size. The largest is the estimator's ``max_features``.
    c0 : float, default=0.1
        C0. A larger value keeps exploring features that have not won yet.
    marginal : float, default=0.0
        The share of the prior weight that is dealt by the sixth power of each feature's
        correlation with y, on the lineage's own rows. It finds strong features among very many.
    pairs : float, default=0.0
        The share of the first round's draws that start from one of the 100 pairs whose product
        goes best with y. It finds two features that matter only together.
    """

    name = "hierarchical"

    def __init__(
        self,
        weights: ArrayLike | Mapping[Any, float] | None = None,
        required: Sequence[int | str] = (),
        min_size: int = 1,
        c0: float = 0.1,
        marginal: float = 0.0,
        pairs: float = 0.0,
    ) -> None:
        self.weights = weights
        self.required = required
        self.min_size = min_size
        self.c0 = c0
        self.marginal = marginal
        self.pairs = pairs

    def __call__(self, rng: np.random.Generator, count: int, context: Context) -> Array:
        """Return ``count`` subspaces, as a matrix padded with -1."""
        pool = context.memo(self._pool)
        kept, sizes = self._starts(rng, count, context, pool)
        state, twin_seed = rng.bit_generator.random_raw(2)
        drawn = np.full((count, pool.most), -1, np.int32)
        taken_by = np.zeros(len(pool.features), np.int32)
        draw_kernel.draw(pool.urn, pool.features, kept, sizes, state, taken_by, drawn)
        if pool.has_twins.any():
            # A stream of their own leaves every other draw as it would be without twins.
            flat = drawn.ravel()
            at = np.flatnonzero(pool.has_twins.take(flat))
            starts, stops = pool.twin_start[flat[at]], pool.twin_start[flat[at] + 1]
            flat[at] = pool.twins[np.random.default_rng(twin_seed).integers(starts, stops)]
        if len(pool.required):
            return np.hstack([np.tile(pool.required, (count, 1)), drawn])
        return drawn

    def room(self, size: int, data: Data) -> int:
        """Return an automatic D that leaves ``size`` for drawn features, and allows min_size."""
        check_scalar(self.min_size, "min_size", Integral, min_val=1)
        return max(size + len(self._required(data)), self.min_size)

    def support(self, data: Data) -> Array:
        """Return the columns that a subspace may hold."""
        return np.union1d(np.flatnonzero(self._prior(data)), self._required(data))

    def _required(self, data: Data) -> Array:
        names, n_features = data.feature_names, data.n_features
        return np.unique(column_positions(self.required, names, n_features, "required"))

    def _starts(
        self, rng: np.random.Generator, count: int, context: Context, pool: Pool
    ) -> tuple[Array, Array]:
        """Return the positions in the urn that each subspace starts with, and its final size."""
        sizes = rng.integers(pool.fewest, pool.most + 1, count)
        is_paired_round = self.pairs and context.winners is None and pool.most > 1
        if not is_paired_round or not len(pairs := context.data.memo(self._best_pairs)):
            return np.empty((count, 0), np.int32), sizes
        # The chance of a pair falls as one over its rank.
        kept = pool.positions(pairs)[((len(pairs) + 1) ** rng.random(count)).astype(int) - 1]
        is_paired = rng.random(count) < self.pairs
        kept[~is_paired] = -1
        return kept, np.maximum(sizes, 2 * is_paired)

    def _best_pairs(self, data: Data) -> Array:
        features, y = data.memo(self._drawable)[1], contrasts(data)
        # With few rows, no true pair could stand out from very many others.
        most = min(isqrt(_MOST_PRODUCTS // y.size), max(data.n_samples**2 // 10, 256)) + 2
        return best_pairs(data.under("normal"), features, _N_PAIRS, y, most)

    def _learnt_weights(self, eta: Array, floor: Array) -> Array:
        """Return the weights after a round. ``floor`` sums to C0."""
        return np.where(eta > self.c0 / log(len(eta)), eta, floor)

    def _prior(self, data: Data) -> Array:
        prior = np.ones(data.n_features)
        if isinstance(self.weights, Mapping):
            named = column_positions(self.weights, data.feature_names, data.n_features, "weights")
            prior[named] = list(self.weights.values())
        elif self.weights is not None:
            prior = np.array(in_column_order(self.weights, data.feature_names), float)
        if prior.shape != (data.n_features,) or not (prior.min() >= 0 and 0 < prior.sum() < np.inf):
            raise ValueError(
                f"weights must be {data.n_features} finite numbers, one for each feature, "
                "with none negative and some positive."
            )
        return prior

    def _pool(self, context: Context) -> Pool:
        check_scalar(self.min_size, "min_size", Integral, min_val=1)
        check_scalar(self.c0, "c0", Real, min_val=0, include_boundaries="neither")
        data = context.data
        required, features, weights, twins, *copies = data.memo(self._drawable)
        if context.eta is not None and len(features) > 1:
            eta = np.bincount(data.twin[twins], context.eta[twins], data.n_features)[features]
            # Sums over twins must tie as one column would.
            weights = self._learnt_weights(eta.round(12), self.c0 * weights / weights.sum())
        fewest, most = self._sizes(len(required), len(features), context.max_size)
        order = np.argsort(-weights, kind="stable")
        urn = Urn.of(weights[order], most)
        return Pool(required, features[order].astype(np.int32), urn, fewest, most, twins, *copies)

    def _drawable(self, data: Data) -> tuple[Array, ...]:
        """Return the required columns, the distinct others, their weights, and their twins."""
        prior, required = self._prior(data), self._required(data)
        is_free = (prior > 0) & (data.twin >= 0) & ~np.isin(data.twin, data.twin[required])
        twins = np.flatnonzero(is_free)
        twins = twins[np.argsort(data.twin[twins], kind="stable")]
        copies = np.bincount(data.twin[twins], minlength=data.n_features)
        features = np.flatnonzero(copies)
        totals = np.bincount(data.twin[twins], prior[twins], data.n_features)[features]
        has_twins = np.zeros(data.n_features + 1, bool)
        has_twins[data.twin[twins][data.twin[twins] != twins]] = True
        weights = totals / copies[features]
        for name in ("marginal", "pairs"):
            share = getattr(self, name)
            check_scalar(share, name, Real, min_val=0, max_val=1, include_boundaries="left")
        if self.marginal and len(features):
            squares = association(data.under("normal"), features)
            favoured = weights * (squares / (squares.max() or 1)).round(9) ** 3
            weights += self.marginal * (favoured * weights.sum() / (favoured.sum() or 1) - weights)
            order = np.argsort(-weights, kind="stable")  # so that each round's sort is quick
            features, weights = features[order], weights[order]
        return required, features, weights, twins, np.append(0, copies.cumsum()), has_twins

    def _sizes(self, n_required: int, n_free: int, max_size: int) -> tuple[int, int]:
        """Return the fewest and the most features to draw beside the required ones."""
        fewest = max(self.min_size - n_required, 1 if n_free or not n_required else 0)
        if fewest > n_free:
            raise ValueError(
                f"Subspaces need {fewest} drawn features, but only {n_free} columns vary and have "
                "a positive weight. Lower min_size, or give more columns a weight."
            )
        if n_required + fewest > max_size:
            raise ValueError(
                f"min_size and required need subspaces of {n_required + fewest} features, but "
                f"max_features is {max_size}. Raise max_features."
            )
        return fewest, min(max_size - n_required, n_free)
