"""Which way the outcome goes as a feature rises."""

import numpy as np
from sklearn.isotonic import isotonic_regression

from rase_core.arrays import Array
from rase_plugins._evidence.model import Model
from rase_plugins._evidence.model_kernel import LEAST_NEW
from rase_plugins._evidence.shapes import N_SHAPES, indicators, shapes_of

NOT_MONOTONE = "not monotone"
_LEAST_TREND = 2.0  # a z-score
_LEAST_TURN = 9.0  # the z^2 that no monotone curve explains
_TURN_SHARE = 0.25  # and its least share of all the curve's


def directions(model: Model, pairs: Array) -> list[str | None]:
    """Return the direction of each of the pool's features, or None if the data show none.

    A feature is judged alone or beside the model's others, whichever shows it more clearly.
    """
    pool = model.pool
    alone, beside = _z_scores(Model(pool, 0)), _z_scores(model)
    for feature in model.features.tolist():
        own = [term for term in model.terms if pool.members[:2, term].tolist() == [feature, -1]]
        at = np.searchsorted(pool.features, feature)
        with model.without(own):
            beside[at] = _z_scores(model)[at]
    in_products = {j for at in model.terms if len(term := pool.term(at)) > 2 for j, _ in term}
    interacts = np.isin(pool.features, [*in_products, *pairs.flat])
    # Beside its product, a feature's slope holds only where its partner is average.
    is_clearer = ((beside**2).sum(axis=(1, 2)) > (alone**2).sum(axis=(1, 2))) & ~interacts
    scores = np.where(is_clearer[:, None, None], beside, alone)
    found: list[str | None] = []
    for feature, z, is_factor in zip(pool.features.tolist(), scores, interacts, strict=True):
        trend, curve = np.abs(z[0]).max(), z[:, (z**2).sum(axis=0).argmax()]
        if feature in pool.data.levels:
            found.append(_of_levels(model, feature))
        elif _turns(model, feature, curve) or (is_factor and trend < 2 * _LEAST_TREND):
            found.append(NOT_MONOTONE)
        else:
            found.append(pool.data.target.direction(z[0]) if trend > _LEAST_TREND else None)
    return found


def _of_levels(model: Model, feature: int) -> str | None:
    """Name the level that stands out most, and its direction. Of two, that is the rarer."""
    pool, levels = model.pool, model.pool.data.levels[feature]
    vectors = pool.rows.prepared(indicators(pool.data, feature))
    z = vectors @ pool.rows.prepared(pool.rows.outcome).T * np.sqrt(pool.rows.n_independent)
    k = len(levels) - 1 - np.abs(z[::-1]).max(axis=1).round(6).argmax()
    is_clear = np.abs(z[k]).max() > _LEAST_TREND or feature in model.features
    return f"{levels[k]}: {pool.data.target.direction(z[k])}" if is_clear else None


def _z_scores(model: Model) -> Array:
    """Return the z-scores of adding each shape, of shape (features, shapes, outcome's columns)."""
    rows, count = model.pool.rows, N_SHAPES * len(model.pool.features)
    loadings = rows.prepared(rows.outcome) @ rows.response.T
    noise = np.einsum("ka,ab,kb->k", loadings, model.fit.unexplained, loadings)
    spare = model.fit.spare[:count, None]
    variances = np.where(spare > LEAST_NEW, spare, np.inf) * np.maximum(noise, 1e-6)
    scores = (loadings @ model.fit.along[:, :count]).T * np.sqrt(rows.n_independent / variances)
    return scores.reshape(-1, N_SHAPES, len(loadings))


def _turns(model: Model, feature: int, z: Array) -> bool:
    """Return whether the curve with these z-scores is far from every monotone one."""
    if z[1:] @ z[1:] < max(_LEAST_TURN, _TURN_SHARE * z @ z):
        return False
    (shapes,) = shapes_of(model.pool.data, np.array([feature]))
    curve = (z @ shapes)[shapes[0].argsort(kind="stable")]
    left = min(np.mean((isotonic_regression(way) - way) ** 2) for way in (curve, -curve))
    return bool(left > max(_LEAST_TURN, _TURN_SHARE * z @ z))
