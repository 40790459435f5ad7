"""Asks the outcome's usual linear model, such as Cox's, whether a product is needed.

Least squares on class indicators or on log-rank scores would take an additive truth for an
interaction, and so would credit a feature that only moves the censoring or the share of a class.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Candidates, Folds
from rase_core.protocols.column_rules import standardised
from rase_core.protocols.learner import Learner
from rase_plugins._evidence.model import Model
from rase_plugins._evidence.pool import Pool
from rase_plugins._evidence.shapes import functions_of

_LEAST_GAIN = 9.0  # a z^2 below which a product hardly counts
_MOST_SUSPECTS = 200


def deviance_gains(
    pool: Pool, plain: Learner, known: Sequence[Array], additions: Sequence[Array]
) -> Array:
    """Return by how much each set of functions lowers the deviance, beside those ``known``."""
    data = pool.data
    base = np.vstack([*known, functions_of(data, data.covariates), np.zeros(data.n_samples)])
    ends = np.cumsum([len(base), *map(len, additions)])
    first = np.arange(len(base))
    subspaces = [first, *(np.append(first, range(*span)) for span in pairwise(ends))]
    wide = data.with_columns(standardised(np.vstack([base, *additions])))
    batch = Batch.join(subspaces, np.zeros(len(subspaces)))
    deviances = Candidates(plain, wide, batch, Folds(wide, 0)).deviance()
    spare_rows = max(pool.rows.n_independent - len(base), 0)
    return (deviances[0] - deviances[1:]) * spare_rows / data.n_samples


def discount_products(pool: Pool, singles: Sequence[int], products: Array, plain: Learner) -> None:
    """Lower products' odds by what they gain, beside ``singles``, only in least squares."""
    model = Model(pool, len(singles))
    for term in singles:
        model.add(term)
    gains = model.gains(products)
    best = np.argsort(-gains, kind="stable")[:_MOST_SUSPECTS]
    best = best[gains[best] > _LEAST_GAIN]
    if len(suspects := products[best]):
        additions = list(pool.functions(suspects)[:, None])
        confirmed = deviance_gains(pool, plain, [pool.functions(singles)], additions)
        pool.log_odds[suspects] -= np.maximum(gains[best] - confirmed, 0) / 2
