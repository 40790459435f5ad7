"""Weighs runs and discounts what a group shares, so that the errors are independent and alike."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from rase_core.arrays import Array
from rase_plugins._terms.least_squares import Fit, fit_of

_VARIANCE_STEPS = 4
_MAX_VARIANCE_RATIO = 1e6
_NO_DF = 1e-6


class Stratum(NamedTuple):
    """The error variance between groups or within them, and its degrees of freedom."""

    variance: float
    df: float


@dataclass(frozen=True)
class Whitening:
    """The map that turns generalised least squares into ordinary. By default it is the identity."""

    scale: Array | None = None  # for each run
    means: csr_array | None = None  # orthonormal rows, one for each group's weighted mean
    discount: Array | float = 0.0  # the share of each group's mean that is taken off

    def __call__(self, values: Array) -> Array:
        """Transform values that have the runs on their last axis."""
        if self.scale is not None:
            values = values * self.scale
        if self.means is None:
            return values
        flat = values.reshape(-1, values.shape[-1])
        return values - ((self.between(flat) * self.discount) @ self.means).reshape(values.shape)

    def between(self, values: Array) -> Array:
        """Return the coordinates of rows of values along the groups' means."""
        return values[..., :0] if self.means is None else values @ self.means.T

    def strata(self, fit: Fit) -> tuple[Stratum, Stratum]:
        """Split a whitened fit's error into the part between groups and the part within them."""
        means = self.between(fit.residual)
        df = len(means) - float(np.sum(self.between(fit.basis) ** 2))
        parts = (float(means @ means), df), (fit.rss - float(means @ means), fit.df - df)
        between, within = (
            Stratum(max(squares / df, fit.variance / _MAX_VARIANCE_RATIO), df)
            if df > _NO_DF
            else Stratum(fit.variance, _NO_DF)
            for squares, df in parts
        )
        return between, within


@dataclass(frozen=True)
class Runs:
    """The units of the analysis: single rows, or the means of replicates."""

    rows: Array  # one row of X for each run
    y: Array
    counts: Array  # the rows in each run
    pure_variance: float  # of y among the rows of one run
    groups: Array | None  # from 0, if some group holds several runs

    def whitening(self, model: Array) -> Whitening:
        """Estimate the variance components from what the rows of ``model`` leave of y."""
        whitening = Whitening(self._scale(model))
        if self.groups is None:
            return whitening
        scale = whitening(np.ones(len(self.y)))
        sizes = np.bincount(self.groups, scale**2)
        entries = scale / np.sqrt(sizes[self.groups]), (self.groups, np.arange(len(scale)))
        whitening = replace(whitening, means=csr_array(entries))
        ratio = 0.0  # of the variance that a group shares to that of a run
        for _ in range(_VARIANCE_STEPS):
            between, within = whitening.strata(fit_of(whitening(self.y), whitening(model)))
            excess = (1 + sizes.mean() * ratio) * between.variance / within.variance - 1
            ratio = np.clip(excess / sizes.mean(), 0, _MAX_VARIANCE_RATIO)
            whitening = replace(whitening, discount=1 - (1 + sizes * ratio) ** -0.5)
        return whitening

    def _scale(self, model: Array) -> Array | None:
        """Return 1 / sd of each run's mean, whose variance is ``shared + pure / count``."""
        if np.ptp(self.counts) == 0 or self.pure_variance == 0:
            return None
        own = self.pure_variance / self.counts
        shared = max(fit_of(self.y, model).variance - own.mean(), 0)
        return np.sqrt((shared + own.mean()) / (shared + own))
