"""Information criteria: a measure of fit, plus a price for each parameter."""

from math import log, sqrt

from sklearn.base import BaseEstimator

from rase_core.arrays import Array
from rase_core.candidates import Candidates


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
