"""A few functions of each feature: a line, a bend, and two finer curves."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.stats import rankdata

from rase_core.arrays import Array
from rase_core.protocols.column_rules import standardised, tamed
from rase_core.protocols.data import Data

N_SHAPES = 4
_NEGLIGIBLE = 1e-6


def shapes_of(data: Data, features: Array) -> Array:
    """Return standardised, uncorrelated functions, of shape (features, `N_SHAPES`, rows).

    The line is the column, made robust; the others are polynomials of its ranks. A column with few
    values has zeros for the functions that it lacks.
    """
    columns = tamed(data.take(features).T)
    ranks = (2 * rankdata(columns, axis=1) - 1) / data.n_samples - 1
    shapes = legvander(ranks, N_SHAPES).transpose(2, 0, 1)[1:]
    shapes[0] = standardised(columns)
    for order, shape in enumerate(shapes):
        shape -= shape.mean(axis=1, keepdims=True)
        for earlier in shapes[:order]:
            shape -= earlier * _mean_product(earlier, shape)
        size = np.sqrt(_mean_product(shape, shape))
        shape /= np.where(size > _NEGLIGIBLE, size, np.inf)
    return shapes.transpose(1, 0, 2)


def _mean_product(a: Array, b: Array) -> Array:
    return np.einsum("ji,ji->j", a, b)[:, None] / a.shape[1]
