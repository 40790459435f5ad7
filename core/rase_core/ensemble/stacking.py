"""Shares an ensemble's seats among learners by how well their own ensembles predict together."""

import numpy as np
from scipy.optimize import nnls

from rase_core.arrays import Array

_SHRINKAGE = 15  # the prior counts as much as this many rows of the best learner's loss
_SUM_TO_ONE = 1e4


def _residuals(averages: Array, y: Array, has_classes: bool) -> Array:
    if has_classes:
        return (averages - np.eye(averages.shape[-1])[y]) / np.sqrt(2)
    return (averages - y)[..., None]


def squared_loss(averages: Array, y: Array, weights: Array) -> float:
    """Return the mean squared error of responses, or the Brier score of class shares."""
    squares = (_residuals(averages, y, averages.ndim == 2) ** 2).sum(axis=1)
    return float(np.average(squares, weights=weights))


def stacking_weights(parts: Array, y: Array, weights: Array, prior: Array) -> Array:
    """Minimise the squared loss of ``sum_l w[l] parts[l]`` over w >= 0 with sum 1.

    w is shrunk to the prior.
    ``parts`` holds each learner's held-out averages: shape (learners, rows[, classes]).
    """
    residuals = _residuals(parts, y, parts.ndim == 3) * np.sqrt(weights / weights.mean())[:, None]
    design = residuals.reshape(len(parts), -1).T
    losses = (design**2).sum(axis=0) / len(y)
    if not losses.max() > 0:
        return prior
    design = design / np.sqrt(max(losses.min(), 1e-6 * losses.max()))
    pull = np.sqrt(_SHRINKAGE)
    found = nnls(
        np.vstack([design, pull * np.eye(len(parts)), np.full(len(parts), _SUM_TO_ONE)]),
        np.concatenate([np.zeros(len(design)), pull * prior, [_SUM_TO_ONE]]),
    )[0]
    return found / found.sum()


def apportion(shares: Array, n_seats: int) -> Array:
    """Round shares to whole seats that add up to ``n_seats``."""
    return np.diff((shares.cumsum() * n_seats).round(6).round().astype(int), prepend=0)
