"""Least squares on terms that are stored as rows, with t-tests."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import stdtr, stdtrit

from rase_core.arrays import Array

# A term adds nothing when the model leaves less than this share of its sum of squares.
ALIASED = 1e-10
# Per row of a response with variance 1. Without a floor, an exact fit would test rounding errors.
_MIN_SQUARED_ERROR = 1e-20


class Estimates(NamedTuple):
    """Coefficients with their standard errors."""

    coef: Array
    standard_errors: Array
    residual_sd: float
    df: int

    @property
    def pvalues(self) -> Array:
        """The two-sided p-values of the coefficients."""
        return 2 * stdtr(self.df, -np.abs(self.coef / self.standard_errors))


class Fit(NamedTuple):
    """A least-squares fit, held as orthonormal rows that span its terms and the residual."""

    basis: Array
    residual: Array

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return len(self.residual) - len(self.basis)

    @property
    def rss(self) -> float:
        """The residual sum of squares."""
        return max(float(self.residual @ self.residual), _MIN_SQUARED_ERROR * len(self.residual))

    def unexplained(self, values: Array) -> Array:
        """Return what the fit's terms leave of each row of values."""
        return values - (values @ self.basis.T) @ self.basis

    def extend(self, values: Array) -> tuple["Fit", list[int]]:
        """Add the rows of values in order, skipping aliased ones, and say which were added."""
        size = len(self.basis)
        basis = np.vstack([self.basis, values])
        added = []
        for index, row in enumerate(values):
            so_far = Fit(basis[:size], self.residual)
            rest = so_far.unexplained(so_far.unexplained(row))  # twice, against rounding
            if rest @ rest > ALIASED * (row @ row):
                basis[size] = rest / np.linalg.norm(rest)
                size += 1
                added.append(index)
        fit = Fit(basis[:size], self.residual)
        return Fit(fit.basis, fit.unexplained(self.residual)), added

    def estimate(self, values: Array) -> Estimates:
        """Add the rows of values, of which none is aliased, and test each."""
        q, r = np.linalg.qr(self.unexplained(values).T)
        along = self.residual @ q
        full = Fit(np.vstack([self.basis, q.T]), self.residual - q @ along)
        inverse = solve_triangular(r, np.eye(len(r)))
        sd = float(np.sqrt(full.rss / full.df))
        return Estimates(inverse @ along, np.linalg.norm(inverse, axis=1) * sd, sd, full.df)


def empty_fit(y: Array) -> Fit:
    """Return the fit of no terms, not even an intercept."""
    return Fit(np.empty((0, len(y))), y)


@lru_cache(maxsize=64)
def critical_square(level: float, df: int) -> float:
    """Return the t squared above which a two-sided test rejects."""
    return float(stdtrit(df, level / 2) ** 2)


def explained(cross: Array, squares: Array, floor: Array | float) -> Array:
    """Return the sum of squares that each regressor explains alone; zero if it is aliased."""
    return cross**2 / np.where(squares > floor, squares, np.inf)
