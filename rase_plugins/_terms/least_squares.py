"""Least squares on terms that are stored as rows, with t-tests."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import fdtrc, stdtr, stdtrit

from rase_core.arrays import Array

MIN_DF = 3  # a test of two halves takes two degrees of freedom, and its variance needs one
# A term adds nothing when the model leaves less than this share of its sum of squares.
ALIASED = 1e-10
# Per row of a response with variance 1. Without a floor, an exact fit would test rounding errors.
_MIN_SQUARED_ERROR = 1e-20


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

    @property
    def variance(self) -> float:
        """The residual mean square."""
        return self.rss / max(self.df, 1)

    @property
    def is_exact(self) -> bool:
        """Whether the residual is only rounding."""
        return self.rss > float(self.residual @ self.residual)

    def unexplained(self, values: Array) -> Array:
        """Return what the fit's terms leave of each row of values."""
        return values - (values @ self.basis.T) @ self.basis

    def extend(self, values: Array) -> tuple[Fit, list[int]]:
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

    def gains(self, values: Array) -> Array:
        """Return the sum of squares that each row of values would explain if added alone."""
        rest = self.unexplained(values)
        floor = ALIASED * np.einsum("ij,ij->i", values, values)
        return explained(rest @ self.residual, np.einsum("ij,ij->i", rest, rest), floor)

    def is_significant(self, gain: float, level: float, n_terms: int = 1) -> bool:
        """Make the F-test of terms that would together explain ``gain``."""
        df = self.df - n_terms
        variance = max(self.rss - gain, ALIASED * self.rss) / df
        return bool(fdtrc(n_terms, df, gain / n_terms / variance) < level)

    def pvalues(self, values: Array) -> Array:
        """Add the rows of values, of which none is aliased, and t-test each."""
        influence, basis = solve(self.unexplained(values))
        full = Fit(np.vstack([self.basis, basis]), self.residual - basis @ self.residual @ basis)
        errors = np.linalg.norm(influence, axis=1) * np.sqrt(full.variance)
        return two_sided(influence @ self.residual / errors, full.df)


def empty_fit(y: Array) -> Fit:
    """Return the fit of no terms, not even an intercept."""
    return Fit(np.empty((0, len(y))), y)


def fit_of(y: Array, values: Array) -> Fit:
    """Return the fit of the rows of values."""
    return empty_fit(y).extend(values)[0]


def solve(values: Array) -> tuple[Array, Array]:
    """Return the matrix that turns y into the rows' coefficients, and an orthonormal basis."""
    q, r = np.linalg.qr(values.T)
    return solve_triangular(r, q.T), q.T


def two_sided(t: Array, df: Array | int) -> Array:
    """Return the p-values of t statistics."""
    return 2 * stdtr(df, -np.abs(t))


@lru_cache(maxsize=64)
def critical_square(level: float, df: int) -> float:
    """Return the t squared above which a two-sided test rejects."""
    return float(stdtrit(df, level / 2) ** 2)


def explained(cross: Array, squares: Array, floor: Array | float) -> Array:
    """Return the sum of squares that each regressor explains alone; zero if it is aliased."""
    return cross**2 / np.where(squares > floor, squares, np.inf)
