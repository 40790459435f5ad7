"""The outcome as a least-squares problem on independent rows, in which evidence is weighed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import orth
from scipy.sparse import csr_array
from scipy.special import logsumexp

from rase_core.arrays import Array
from rase_core.protocols.data import Data
from rase_plugins._evidence.shapes import functions_of

_DECISIVE_Z = 4.0  # about what it takes to be discovered
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class WorkingRows:
    """Rows with their weights and their groups' likeness taken out, and then the free columns.

    ``outcome`` and ``free`` hold a vector of n values in each row, the latter orthonormal.
    ``likeness`` is the correlation between two rows of one group.
    """

    outcome: Array
    free: Array
    weights: Array
    groups: Array | None
    likeness: float = 0.0

    @classmethod
    def of(cls, data: Data) -> WorkingRows:
        """Return the rows of some data. The intercept and curves of the covariates are free."""
        outcome = data.target.scores(data.y).reshape(data.n_samples, -1).T
        groups = None if data.groups is None else np.unique(data.groups, return_inverse=True)[1]
        known = functions_of(data, data.covariates), data.target.offsets(data.weights)
        free = orth(_unit(np.vstack([np.ones(data.n_samples), *known])).T).T
        return cls(outcome, free, data.weights, groups).allowing_for(free[:0])

    def allowing_for(self, functions: Array) -> WorkingRows:
        """Raise ``likeness`` to that of what some functions leave of the outcome."""
        if self.groups is None or len(counts := np.bincount(self.groups)) == len(self.groups):
            return self
        known = orth(_unit(np.vstack([self.free, functions])).T)
        left = self.outcome - self.outcome @ known @ known.T
        means = replace(self, weights=np.ones(len(self.groups)))._group_means(left)
        within = ((left - means) ** 2).sum(axis=1) / (len(self.groups) - len(counts))
        total = (left**2).sum(axis=1) / max(len(self.groups) - known.shape[1], 1)
        likeness = 1 - (within[total > 0] / total[total > 0]).min(initial=1)
        return replace(self, likeness=max(likeness, self.likeness))

    @cached_property
    def n_independent(self) -> float:
        """The number of independent, equally weighted rows that would say as much."""
        n_rows = len(self.weights)
        n_groups = n_rows if self.groups is None else self.groups.max() + 1
        count = n_groups + (n_rows - n_groups) * (1 - self.likeness) ** 2
        return max(count * self.weights.mean() ** 2 / (self.weights**2).mean() - len(self.free), 0)

    @cached_property
    def response(self) -> Array:
        """Orthonormal vectors that span the outcome."""
        vectors, sizes, _ = np.linalg.svd(self.prepared(self.outcome).T, full_matrices=False)
        return vectors.T[sizes > _NEGLIGIBLE]

    def prepared(self, functions: Array) -> Array:
        """Return functions of the rows as unit vectors, or zero if the free columns span them."""
        whitened = _unit(self._whitened(functions))
        return _unit(whitened - whitened @ self._free_basis @ self._free_basis.T, _NEGLIGIBLE)

    def heavy_tails(self, vectors: Array) -> Array:
        """Return by how much, as a log, chance favours each vector more than normal theory says.

        A function that rests on a few rows meets a rare class far more often than that.
        """
        worst, powers = np.zeros(len(vectors)), _DECISIVE_Z * vectors
        grid = _DECISIVE_Z * np.linspace(-1, 1, 101) ** 3
        for values in self.prepared(self.outcome) * np.sqrt(vectors.shape[1]):
            # The log of the moment generating function, beyond that of a normal variable.
            excess = logsumexp(grid[:, None] * values, axis=1, b=1 / len(values)) - grid**2 / 2
            sides = [np.interp(powers, grid, side).sum(axis=1) for side in (excess, excess[::-1])]
            worst = np.maximum(worst, np.logaddexp(*sides) - np.log(2))
        return worst

    def uneven_noise(self, vectors: Array, variances: Array) -> Array:
        """Return the same for vectors that rest on the rows with most noise, of mean variance 1.

        A product with a true feature does that, wherever the noise follows the outcome's mean.
        """
        return _DECISIVE_Z**2 / 2 * np.maximum(vectors**2 @ variances - 1, 0)

    @cached_property
    def _free_basis(self) -> Array:
        return orth(_unit(self._whitened(self.free)).T)

    def _whitened(self, functions: Array) -> Array:
        if self.groups is not None and self.likeness:
            means, sizes = self._group_means(functions), np.bincount(self.groups)[self.groups]
            # Differences within a group count for less, not more: replicates differ by noise.
            within = np.sqrt(1 - self.likeness) * (functions - means)
            functions = means / np.sqrt(1 + (sizes - 1) * self.likeness) + within
        return functions * np.sqrt(self.weights)

    def _group_means(self, functions: Array) -> Array:
        assert self.groups is not None
        shares = self.weights / np.bincount(self.groups, self.weights)[self.groups]
        averaging = csr_array((shares, (np.arange(len(shares)), self.groups)))
        return (functions @ averaging)[:, self.groups]


def _unit(vectors: Array, least: float = 0.0) -> Array:
    sizes = np.sqrt(np.einsum("ji,ji->j", vectors, vectors))
    return vectors / np.where(sizes > least, sizes, np.inf)[:, None]
