"""How columns go with the outcome, alone and in pairs."""

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.data import Data
from rase_core.protocols.store import slabs

_BLOCK = 256
_LIMIT = 2.0  # in standard deviations, so that a few rows cannot make a product


def association(data: Data, features: Array) -> Array:
    """Return each feature's largest squared correlation with the response, or with any class."""
    y = contrasts(data)
    return np.concatenate(
        [
            ((_standardised(data, features[at]).T @ y) ** 2).max(axis=1)
            for at in slabs(len(features), data.n_samples)
        ]
    )


def best_pairs(data: Data, features: Array, count: int, y: Array, most: int) -> Array:
    """Return the pairs whose product goes best with y, best first, as a matrix of two columns.

    ``y`` is like `contrasts`. Of more than ``most`` features, it tries those of best `association`.
    """
    y = y.astype(np.float32)
    if len(features) > most:
        features = features[np.argsort(-association(data, features), kind="stable")[:most]]
    features = np.sort(features)
    z = _standardised(data, features).clip(-_LIMIT, _LIMIT).astype(np.float32)
    partner, strength = np.zeros(len(features), int), np.zeros(len(features))
    for start in range(0, len(features), _BLOCK):
        at = slice(start, start + _BLOCK)
        for contrast in y.T:
            products = (z[:, at] * contrast[:, None]).T @ z[:, : at.stop]
            products[:, at] = np.tril(products[:, at], -1)
            best = np.abs(products, out=products).argmax(axis=1)
            found = products[np.arange(len(best)), best].round(4)
            partner[at] = np.where(found > strength[at], best, partner[at])
            strength[at] = np.maximum(found, strength[at])
    order = np.argsort(-strength, kind="stable")[: min(count, np.count_nonzero(strength))]
    return features[np.column_stack([partner[order], order])]


def _standardised(data: Data, features: Array) -> Array:
    z = data.take(features)
    z -= data.center[features]
    z /= data.scale[features]
    z[np.isnan(z)] = 0
    return z


def contrasts(data: Data) -> Array:
    """Return columns whose products with a standardised column are its correlations with y."""
    y = data.target.as_numbers(data.y).reshape(data.n_samples, -1)
    share = data.weights / data.weights.sum()
    centred = (y - share @ y)[:, y.shape[1] == 2 :]  # one of two classes says it all
    spread = np.sqrt(share @ centred**2)
    return share[:, None] * centred / np.where(spread > 0, spread, 1)
