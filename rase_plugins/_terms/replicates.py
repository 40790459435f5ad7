"""Finds replicated rows, and whether they share an error."""

import numpy as np
from scipy.special import fdtrc

from rase_core.arrays import Array
from rase_plugins._terms.least_squares import critical_square, fit_of
from rase_plugins._terms.listing import Terms, check_rows
from rase_plugins._terms.products import as_factors, evaluate, pack_list, slabs
from rase_plugins._terms.whitening import Runs

_SAME_VALUE = 1e-9  # in scaled columns
# With this many degrees of freedom among the runs, averaging replicates costs next to no power.
_AMPLE_DF = 50


def find_runs(
    scaled: Array, y: Array, groups: Array | None, terms: Terms, replicates: str, level: float
) -> Runs:
    """Average the replicates if they share an error. ``level`` is that of a term's final test."""
    labels = _label_replicates(scaled, groups)
    _, rows, counts = np.unique(labels, return_index=True, return_counts=True)
    if len(rows) < len(y):
        means = np.bincount(labels, y) / counts
        pure_variance = float(np.sum((y - means[labels]) ** 2)) / (len(y) - len(rows))
        runs = Runs(rows, means, counts, pure_variance, _if_shared(groups, rows))
        groups_are_runs = groups is not None and runs.groups is None
        if groups_are_runs or replicates == "shared":
            check_rows(len(rows), terms, "runs (replicates count as one)")
            return runs
        if replicates == "auto" and _lack_of_fit(runs, as_factors(scaled[rows]), terms, level):
            return runs
    rows = np.arange(len(y))
    return Runs(rows, y, np.ones(len(y), int), 0.0, _if_shared(groups, rows))


def _if_shared(groups: Array | None, rows: Array) -> Array | None:
    return groups[rows] if groups is not None and groups.max() + 1 < len(rows) else None


def _label_replicates(scaled: Array, groups: Array | None) -> Array:
    """Return a number from 0 for each row, the same for equal rows of one group."""
    groups = np.zeros(len(scaled), int) if groups is None else groups
    # Equal rows have the same key, so only neighbours in its order need comparing.
    key = scaled @ np.random.default_rng(0).standard_normal(scaled.shape[1])
    order = np.lexsort([key, groups])
    differs = np.diff(groups[order]) != 0
    for column in scaled.T:
        differs |= np.abs(np.diff(column[order])) > _SAME_VALUE
    labels = np.empty(len(scaled), int)
    labels[order] = np.append(0, np.cumsum(differs))
    return labels


def _lack_of_fit(runs: Runs, factors: Array, terms: Terms, level: float) -> bool:
    """Say whether the runs differ by more than pure error and a few strong terms explain.

    The F-test's level is its degrees of freedom over `_AMPLE_DF`: the less power it costs to
    average the replicates, the less evidence it takes.
    """
    weights = np.sqrt(runs.counts)
    fit = fit_of(runs.y * weights, evaluate(factors, pack_list([(), *terms.base])) * weights)
    if fit.df == 0 or fit.df >= _AMPLE_DF or runs.pure_variance == 0:
        return fit.df > 0
    pure_df = int(runs.counts.sum()) - len(runs.y)
    threshold = critical_square(level, pure_df) * runs.pure_variance

    def gains(packed: Array) -> Array:
        parts = slabs(len(packed), len(weights))
        values = (evaluate(factors, packed[at]) * weights for at in parts)
        return np.concatenate([[], *map(fit.gains, values)])

    half = max(2, (fit.df + 1) // 2)
    most = min(max(3, half), fit.df)
    if (n_usable := np.count_nonzero(gains(terms.candidates))) > 2 * fit.df:
        most = int(fit.df / np.log(n_usable))  # given many candidates, a few of them fit any error
    options = terms.candidates, pack_list([(j, j) for j in terms.columns])
    for step in range(most):
        scored = [(gains(packed), packed) for packed in options]
        gain, packed = max(scored, key=lambda pair: pair[0].max(initial=0))
        if gain.max(initial=0) <= threshold:
            break
        # All three products of three factors are believed only if they dwarf what is left.
        if step >= half and not (fit.df > 1 and fit.is_significant(gain.max(), 0.1)):
            break
        fit, _ = fit.extend(evaluate(factors, packed[[gain.argmax()]]) * weights)
    return bool(
        fit.df > 0
        and fdtrc(fit.df, pure_df, fit.variance / runs.pure_variance) < fit.df / _AMPLE_DF
    )
