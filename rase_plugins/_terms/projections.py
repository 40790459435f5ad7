"""Random projections s'w of lists of candidate terms, and the t-tests on them.

The weights s are standard normal: a t-test does not depend on their scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from rase_core.arrays import Array
from rase_plugins._terms.least_squares import ALIASED, Fit, critical_square, explained
from rase_plugins._terms.products import evaluate, slabs
from rase_plugins._terms.whitening import Whitening


class Moments(NamedTuple):
    """Inner products of what the model leaves of the projections and of y."""

    gram: Array  # (projections, lists, lists)
    cross: Array  # (projections, lists)


class Projector(Protocol):
    """Draws projections of lists of its terms, which it numbers from 0."""

    def __call__(self, lists: Sequence[Array], count: int, rng: np.random.Generator) -> Moments:
        """Draw ``count`` projections of each list."""


class GramProjector(NamedTuple):
    """Projects a small block from its inner products, at a cost that is free of the rows."""

    gram: Array
    cross: Array

    def __call__(self, lists: Sequence[Array], count: int, rng: np.random.Generator) -> Moments:
        weights = np.zeros((count, len(lists), len(self.cross)))
        for side, members in enumerate(lists):
            weights[:, side, members] = rng.standard_normal((count, len(members)))
        mixed = (weights.reshape(-1, len(self.cross)) @ self.gram).reshape(weights.shape)
        return Moments(np.einsum("rik,rjk->rij", mixed, weights), weights @ self.cross)


class RowProjector(NamedTuple):
    """Projects any number of terms from the rows, a slab of terms at a time."""

    factors: Array
    candidates: Array
    fit: Fit
    whiten: Whitening = Whitening()

    def __call__(self, lists: Sequence[Array], count: int, rng: np.random.Generator) -> Moments:
        n_rows = self.factors.shape[1]
        sums = np.zeros((len(lists), count, n_rows))
        for total, members in zip(sums, lists, strict=True):
            for at in slabs(len(members), max(n_rows, count)):
                values = evaluate(self.factors, self.candidates[members[at]])
                total += rng.standard_normal((len(values), count)).T @ values
            total[:] = self.whiten(total)
            size = np.linalg.norm(total, axis=1, keepdims=True)
            total[:] = self.fit.unexplained(total) / np.where(size > 0, size, 1)
        return Moments(np.einsum("irn,jrn->rij", sums, sums), (sums @ self.fit.residual).T)


@dataclass(frozen=True)
class ProjectionTest:
    """Finds the share of random projections that are significant beside a fit's terms."""

    fit: Fit
    n_projections: int
    alpha: float
    min_rate: float
    rng: np.random.Generator

    def draw(self, projector: Projector, *lists: Array) -> Moments:
        """Draw the projections of one test."""
        return projector(lists, self.n_projections, self.rng)

    def alone(self, moments: Moments) -> Array:
        """Test beta in ``y = a'v + beta s'w``, for each list."""
        squares = np.einsum("rii->ri", moments.gram)
        gain = explained(moments.cross, squares, ALIASED)
        return self._rate(gain, gain, self.fit.df - 1)

    def together(self, moments: Moments) -> Array:
        """Test each beta in ``y = a'v + betaL sL'wL + betaR sR'wR``."""
        squares, shared = np.einsum("rii->ri", moments.gram), moments.gram[:, 0, 1:]
        other_squares, other_cross = squares[:, ::-1], moments.cross[:, ::-1]
        slope = shared / np.where(other_squares > ALIASED, other_squares, np.inf)
        gain = explained(moments.cross - slope * other_cross, squares - slope * shared, ALIASED)
        both = gain + explained(other_cross, other_squares, ALIASED)
        return self._rate(gain, both, self.fit.df - 2)

    def _rate(self, gain: Array, total_gain: Array, df: int) -> Array:
        rss = self.fit.rss
        variance = np.maximum(rss - total_gain, ALIASED * rss) / df
        rejected = gain > critical_square(self.alpha, df) * variance
        return np.count_nonzero(rejected, axis=0) / len(rejected)
