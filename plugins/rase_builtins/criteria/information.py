"""Information criteria: a measure of fit, plus a price for each parameter."""

from math import log, sqrt

import numpy as np
from sklearn.base import BaseEstimator

from rase_core.arrays import Array
from rase_core.protocols.candidates import Candidates, Criterion


def ric_penalty(candidates: Candidates) -> Array:
    """Return deg log(log n) / sqrt(n)."""
    n_rows = max(candidates.data.n_samples, 3)
    return candidates.n_parameters * (log(log(n_rows)) / sqrt(n_rows))


class RIC(BaseEstimator):
    """Ratio information criterion.

    RIC = -2 [pi0 KL(f0|f1) + pi1 KL(f1|f0)] + deg log(log n) / sqrt(n).
    """

    name = "ric"

    def __call__(self, candidates: Candidates) -> Array:
        """Return each candidate's score."""
        return ric_penalty(candidates) - 2 * candidates.divergence()


class AIC(BaseEstimator):
    """Akaike's information criterion: deviance + 2 deg."""

    name = "aic"

    def __call__(self, candidates: Candidates) -> Array:
        """Return each candidate's score."""
        return 2 * candidates.n_parameters + candidates.deviance()


class BIC(BaseEstimator):
    """Bayesian information criterion: deviance + deg log n."""

    name = "bic"

    def __call__(self, candidates: Candidates) -> Array:
        """Return each candidate's score."""
        return log(candidates.data.n_samples) * candidates.n_parameters + candidates.deviance()


class EBIC(BaseEstimator):
    """Extended BIC: deviance + deg (log n + 2 gamma log p).

    Parameters
    ----------
    gamma : float, default=0.5
        0 gives BIC.
    """

    name = "ebic"

    def __init__(self, gamma: float = 0.5) -> None:
        self.gamma = gamma

    def __call__(self, candidates: Candidates) -> Array:
        """Return each candidate's score."""
        data = candidates.data
        price = log(data.n_samples) + 2 * self.gamma * log(max(len(data.distinct_features), 1))
        return price * candidates.n_parameters + candidates.deviance()


class SizePenalty(BaseEstimator):
    """Another criterion, raised for each feature: ``loss + |loss| strength d log(p) / n``.

    Parameters
    ----------
    criterion : callable
        A criterion on a ratio scale, such as a held-out loss.
    strength : float, default=0.15
        0 leaves the criterion as it is.
    """

    name = "size_penalty"

    def __init__(self, criterion: Criterion, strength: float = 0.15) -> None:
        self.criterion = criterion
        self.strength = strength

    @property
    def measures_prediction(self) -> bool:
        """Whether the other criterion does."""
        return getattr(self.criterion, "measures_prediction", False)

    def __call__(self, candidates: Candidates) -> Array:
        """Return each candidate's score."""
        data, loss = candidates.data, np.asarray(self.criterion(candidates))
        price = self.strength * log(max(len(data.distinct_features), 2)) / data.n_samples
        # The last term lets the smaller of two perfect subspaces win.
        return loss + price * candidates.sizes * (np.abs(loss) + np.finfo(float).tiny)
