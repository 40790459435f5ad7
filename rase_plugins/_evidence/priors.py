"""What is believed of a model before the outcome is seen."""

from functools import lru_cache

import numpy as np

from rase_core.arrays import Array, frozen
from rase_plugins._evidence.model import MOST_TERMS
from rase_plugins._evidence.model_kernel import Prior
from rase_plugins._evidence.pool import Pool
from rase_plugins._evidence.shapes import N_SHAPES

G = 16 * 2.0 ** np.arange(12)  # a true term's expected z^2, with prior weights 1 / sqrt(g)
SHAPES = np.array([2, 1, 0.2, 0.2])  # the Dirichlet distribution of the shapes' shares
_EXPECTED_FEATURES = 2.7  # before any has been found
_HIGHEST_ODDS = 0.25


def prior_of(pool: Pool, g: float, shape_shares: Array) -> Prior:
    """Return the prior, given g and the share of the single terms that has each shape."""
    log_odds, count = pool.log_odds.copy(), len(pool.features)
    log_odds[: N_SHAPES * count] += np.tile(np.log(np.maximum(shape_shares, 1e-30)), count)
    return Prior(log_odds, _feature_prices(count), float(g), float(pool.rows.n_independent))


@lru_cache(maxsize=8)
def _feature_prices(n_features: int) -> Array:
    """Return the log prior of a given set of k = 0, 1, 2, ... features.

    The odds of one more are 2.7 sqrt(k + 1) / p. So the more columns there are, the more evidence
    each needs. Odds in proportion to k would let terms with no evidence vouch for one another.
    """
    odds = _EXPECTED_FEATURES * np.sqrt(np.arange(1, 3 * MOST_TERMS + 4)) / n_features
    return frozen(np.append(0, np.log(np.minimum(odds, _HIGHEST_ODDS)).cumsum()))
