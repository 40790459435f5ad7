"""Coefficients with their standard errors and degrees of freedom, classical or robust."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc

from rase_core.arrays import Array
from rase_plugins._terms.least_squares import ALIASED, Fit, solve, two_sided
from rase_plugins._terms.whitening import Whitening

_MIN_SANDWICH_GROUPS = 15  # fewer leave a sandwich over groups too few degrees of freedom
_MAX_INFLUENCE = 8.0  # of one run on a selected term, in multiples of the mean
_REWEIGHINGS = 6
# The levels of the checks on the residuals. Those that bear on the selected terms are the keenest.
_SELECTED_LEVEL, _OTHER_LEVEL = 0.06, 0.02


class Estimates(NamedTuple):
    """Coefficients, and what their t-tests need."""

    coef: Array
    standard_errors: Array
    df: Array
    residual_sd: float
    errors: str  # "classical" or "robust"

    @property
    def pvalues(self) -> Array:
        """The two-sided p-values of the coefficients."""
        return two_sided(self.coef / self.standard_errors, self.df)

    def first(self, count: int) -> Estimates:
        """Return the estimates of the first few terms."""
        return self._replace(
            coef=self.coef[:count], standard_errors=self.standard_errors[:count], df=self.df[:count]
        )


def estimate(
    model: Array, y: Array, whitening: Whitening, errors: str, selected: slice, columns: Array
) -> Estimates:
    """Fit y on the rows of ``model``, of which none is aliased.

    ``selected`` marks the rows under test, and ``columns`` holds the columns that they are made of.
    """
    model, y = whitening(model), whitening(y)
    influence, basis = solve(model)
    fit = Fit(basis, y - (basis @ y) @ basis)
    by_group = whitening.means is not None and whitening.means.shape[0] >= _MIN_SANDWICH_GROUPS
    if errors == "auto":
        is_plain = not by_group and _looks_classical(fit, model, influence[selected], columns)
        errors = "classical" if is_plain else "robust"
    if errors == "classical":
        variances, df = _classical(influence, fit, whitening)
    else:
        root_weights = _bound_influence(model, influence, selected)
        weighted, basis = solve(model * root_weights)
        influence = weighted * root_weights
        weighted_fit = Fit(basis, (y - (influence @ y) @ model) * root_weights)
        sandwich, sandwich_df = _sandwich(
            weighted, weighted_fit, whitening.means if by_group else None
        )
        # Alone, a sandwich is too small just when a few runs happen to agree with a term.
        variances, df = _classical(influence, fit, whitening)
        variances, df = np.maximum(variances, sandwich), np.minimum(df, sandwich_df)
    return Estimates(influence @ y, np.sqrt(variances), df, np.sqrt(fit.variance), errors)


def _classical(influence: Array, fit: Fit, whitening: Whitening) -> tuple[Array, Array]:
    """Return the variances, with Satterthwaite's degrees of freedom over the two strata."""
    between, within = whitening.strata(fit)
    shared = np.sum(whitening.between(influence) ** 2, axis=1)
    own = np.maximum(np.sum(influence**2, axis=1) - shared, 0) * within.variance
    shared *= between.variance
    return shared + own, (shared + own) ** 2 / (shared**2 / between.df + own**2 / within.df)


def _bound_influence(model: Array, influence: Array, selected: slice) -> Array:
    """Return the roots of weights under which no few runs decide a selected term.

    They depend on X alone, so they bias nothing.
    """
    root_weights = np.ones(model.shape[1])
    for _ in range(_REWEIGHINGS):
        squares = influence[selected] ** 2
        excess = (squares / squares.mean(axis=1, keepdims=True)).max(axis=0, initial=0)
        if excess.max() < 1.1 * _MAX_INFLUENCE:
            break
        root_weights /= np.maximum(excess / _MAX_INFLUENCE, 1) ** 0.25
        influence = solve(model * root_weights)[0] * root_weights
    return root_weights


def _sandwich(influence: Array, fit: Fit, means: csr_array | None) -> tuple[Array, Array]:
    """Return HC3 variances, summed by group if given, and the effective number of summands."""
    if means is None:
        sizes, sums = influence**2, influence * fit.residual
        kept = 1 - np.sum(fit.basis**2, axis=0)
    else:
        members = means.sign().T
        sizes, sums = influence**2 @ members, (influence * fit.residual) @ members
        fitted = np.array([np.sum(((fit.basis * row) @ members) ** 2, axis=0) for row in influence])
        kept = 1 - fitted / np.maximum(sizes, np.finfo(float).tiny)
    variances = np.sum((sums / np.maximum(kept, 1e-6)) ** 2, axis=1)
    return variances, sizes.sum(axis=1) ** 2 / np.sum(sizes**2, axis=1)


def _looks_classical(fit: Fit, model: Array, influence: Array, columns: Array) -> bool:
    """Say whether the residuals pass for normal, with a variance that nothing predicts."""
    if fit.is_exact:
        return True
    kept = 1 - np.sum(fit.basis**2, axis=0)
    scores = fit.residual / np.sqrt(np.maximum(kept, ALIASED) * fit.variance)
    scores /= np.sqrt(np.mean(scores**2))
    jarque_bera = len(scores) * (np.mean(scores**3) ** 2 / 6 + (np.mean(scores**4) - 3) ** 2 / 24)
    return bool(
        chdtrc(2, jarque_bera) > _OTHER_LEVEL
        and not _predicts(scores**2, [influence**2, columns, columns**2], _SELECTED_LEVEL)
        and not _predicts(scores**2, [model, model**2], _OTHER_LEVEL)
    )


def _predicts(squares: Array, predictors: list[Array], level: float) -> bool:
    """Make the Breusch-Pagan test of each row of the predictors, at a level that they share."""
    statistics = []
    for rows in predictors:
        spread = rows.var(axis=1)
        varies = spread > ALIASED * np.mean(rows**2, axis=1)
        statistics += list(
            (rows @ (squares - 1))[varies] ** 2 / (2 * len(squares) * spread[varies])
        )
    return bool(statistics) and chdtrc(1, max(statistics)) < level / len(statistics)
