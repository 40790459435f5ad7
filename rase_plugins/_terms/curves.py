"""Smooth functions of single columns, for which a product of correlated columns can stand in."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import rankdata

from rase_core.arrays import Array
from rase_plugins._terms.least_squares import ALIASED, Fit, explained, fit_of
from rase_plugins._terms.products import Term, slabs
from rase_plugins._terms.whitening import Whitening

_POWERS = (2, 3)
_WAVES = np.arange(1, 7)[:, None]
_PER_COLUMN = len(_POWERS) + len(_WAVES)
_LEVEL = 0.05  # shared among all the curves
_RELATED = 9.0  # n times a squared correlation: three standard errors
# Below this share of its variance, what powers leave of a product is too little to test.
_LEAST_LEFT = 0.005
_ALIASED = 100 * ALIASED  # with room for the rounding in sums of squares that are kept up to date


class Curves:
    """Each column's square and cube, and cosines of its ranks, less their straight lines.

    A curve is known by its position in ``values``. The last is the sum of all the squares, for
    curvature that is too faint to find in any one column.
    """

    def __init__(self, factors: Array, columns: Sequence[int], whiten: Whitening, base: Fit):
        self._columns = [j for j in columns if len(np.unique(factors[j])) > 2]
        self.values = np.empty((len(self._columns) * _PER_COLUMN + 1, factors.shape[1]))
        for at, j in enumerate(self._columns):
            self.values[at * _PER_COLUMN : (at + 1) * _PER_COLUMN] = _curves_of(factors[j])
        self.values[-1] = self.values[:-1:_PER_COLUMN].sum(axis=0)
        self._whiten, self._base = whiten, base
        # The base terms are most of the work, so they are taken out once.
        self._squares = self._apply(lambda values: np.sum(values**2, axis=1))
        self._left = self._squares - self._spanned(base.basis)

    def columns(self, curve: int) -> list[int]:
        """Return the columns that a curve is a function of."""
        at = curve // _PER_COLUMN
        return self._columns if at == len(self._columns) else [self._columns[at]]

    def needed(self, fit: Fit) -> list[int]:
        """Add the best curve to a fit that extends the base, while it is significant."""
        chosen: list[int] = []
        left = self._left - self._spanned(fit.basis[len(self._base.basis) :])
        least_df = max(fit.df // 2, 2)
        while fit.df > least_df:
            gains = explained(self._along(fit.residual), left, _ALIASED * self._squares)
            best = int(gains.argmax())
            if not fit.is_significant(gains[best], _LEVEL / len(left)):
                break
            chosen.append(best)
            fit, _ = fit.extend(self._whiten(self.values[[best]]))
            left = left - self._spanned(fit.basis[-1:])
            left[best] = 0
        return chosen

    def rivals(self, term: Term, product: Array, others: Fit) -> list[int]:
        """Return the powers of a product's columns, and the last curve, if they resemble it.

        A power too weak to be found can still lend the product its significance.
        """
        if len(set(term)) == 1:
            return []
        own = [at for at, j in enumerate(self._columns) if j in term]
        options = [at * _PER_COLUMN + power for at in own for power in range(len(_POWERS))]
        options.append(len(self.values) - 1)
        values = self._whiten(self.values[options])
        product = self._base.unexplained(product)
        likeness = Fit(self._base.basis, product).gains(values) / (product @ product)
        chosen: list[int] = []
        for at in np.argsort(-others.gains(values)):
            if likeness[at] * self._base.df < _RELATED or others.df < 3:
                continue
            wider, added = others.extend(values[[at]])
            left = np.sum(wider.unexplained(product) ** 2) / (product @ product)
            if added and left > (_LEAST_LEFT if chosen else _ALIASED):
                chosen.append(options[at])
                others = wider
        return chosen

    def _along(self, direction: Array) -> Array:
        return self._apply(lambda values: values @ direction)

    def _spanned(self, basis: Array) -> Array:
        return self._apply(lambda values: np.sum((values @ basis.T) ** 2, axis=1))

    def _apply(self, measure: Callable[[Array], Array]) -> Array:
        parts = slabs(len(self.values), self.values.shape[1])
        return np.concatenate([measure(self._whiten(self.values[at])) for at in parts])


def _curves_of(column: Array) -> Array:
    centred = (column - column.mean()) / column.std()
    waves = np.cos(np.pi * _WAVES * (rankdata(column) - 0.5) / len(column))
    curves = np.vstack([*(centred**power for power in _POWERS), waves])
    rest = fit_of(centred, np.vstack([np.ones(len(column)), centred])).unexplained(curves)
    sizes = np.mean(rest**2, axis=1, keepdims=True)
    return rest / np.sqrt(np.where(sizes > ALIASED, sizes, np.inf))
