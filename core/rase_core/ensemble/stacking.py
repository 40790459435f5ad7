"""Weighs learners by how well their own ensembles predict together."""

import numpy as np
from scipy.optimize import nnls

from rase_core.arrays import Array

_SHRINKAGE = 15  # the prior counts as much as this many rows of the best learner's loss
_SUM_TO_ONE = 1e4


def stacking_weights(residuals: Array, prior: Array) -> Array:
    """Minimise ``|sum_l w[l] residuals[l]|^2`` over w >= 0 with sum 1, shrunk to the prior.

    ``residuals`` holds each learner's held-out errors: shape (learners, rows, outputs). A learner
    that is clearly behind loses its part of the prior.
    """
    n_learners, n_rows = residuals.shape[:2]
    design = residuals.reshape(n_learners, -1).T
    losses = (design**2).sum(axis=0) / n_rows
    if not losses.max() > 0:
        return prior
    prior = prior * _plausibility(residuals)
    prior = prior / prior.sum()
    design = design / np.sqrt(max(losses.min(), 1e-6 * np.median(losses), 1e-12 * losses.max()))
    pull = np.sqrt(_SHRINKAGE)
    found = nnls(
        np.vstack([design, pull * np.eye(n_learners), np.full(n_learners, _SUM_TO_ONE)]),
        np.concatenate([np.zeros(len(design)), pull * prior, [_SUM_TO_ONE]]),
    )[0]
    return found / found.sum()


def _plausibility(residuals: Array) -> Array:
    """Return exp(-t^2 / 2), where t compares each learner's loss with the best one's."""
    losses = ((residuals / np.abs(residuals).max()) ** 2).sum(axis=2)
    excess = losses - losses[losses.sum(axis=1).argmin()]
    squares = excess.sum(axis=1) ** 2 / np.maximum((excess**2).sum(axis=1), np.finfo(float).tiny)
    return np.exp(-squares / 2)


def apportion(shares: Array, total: int) -> Array:
    """Round shares to whole numbers that add up to ``total``."""
    return np.diff((shares.cumsum() * total).round(6).round().astype(int), prepend=0)
