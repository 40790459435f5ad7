"""A few functions of each feature: a line, a bend, and two finer curves."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.stats import rankdata

from rase_builtins.learners.splines import orthonormalise
from rase_core.arrays import Array
from rase_core.protocols.column_rules import standardised, tamed
from rase_core.protocols.data import Data

N_SHAPES = 4
_NEGLIGIBLE = 1e-6


def shapes_of(data: Data, features: Array) -> Array:
    """Return standardised, uncorrelated functions, of shape (features, `N_SHAPES`, rows).

    The line is the column, made robust; the others are polynomials of its ranks. A column with few
    values has zeros for the functions that it lacks. A categorical one has its two commonest
    levels as its line and its bend.
    """
    columns = tamed(data.take(features).T)
    ranks = (2 * rankdata(columns, axis=1) - 1) / data.n_samples - 1
    shapes = legvander(ranks, N_SHAPES)[:, :, 1:].swapaxes(1, 2)
    shapes[:, 0] = standardised(columns)
    for own, feature in zip(shapes, features.tolist(), strict=True):
        if feature in data.levels:
            commonest = indicators(data, feature)[:2]
            own[:] = 0
            own[: len(commonest)] = commonest
    orthonormalise(shapes, _NEGLIGIBLE)
    return shapes


def indicators(data: Data, feature: int) -> Array:
    """Return a row for each level of a categorical feature. A gap is of the commonest."""
    codes = np.nan_to_num(data.take(np.array([feature]))[:, 0])
    return (codes == np.arange(len(data.levels[feature]))[:, None]).astype(float)


def functions_of(data: Data, features: Array) -> Array:
    """Return as rows all the levels of each categorical feature, and the shapes of the others."""
    parts = [
        indicators(data, j) if j in data.levels else shapes_of(data, np.array([j]))[0]
        for j in features.tolist()
    ]
    return np.vstack([np.empty((0, data.n_samples)), *parts])
