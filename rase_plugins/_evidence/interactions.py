"""The pairs of features that do better together than apart."""

from collections import defaultdict
from math import comb

import numpy as np
from scipy.stats import chi2

from rase_core.arrays import Array
from rase_core.protocols.learner import Learner
from rase_plugins._evidence.model import Model
from rase_plugins._evidence.own_scale import deviance_gains
from rase_plugins._evidence.shapes import functions_of, shapes_of

_LEVEL = 0.01


def interactions(model: Model, plain: Learner | None, n_features: int) -> tuple[Array, ...]:
    """Return the model's pairs that pass, strongest first, with their strengths and p-values.

    A pair's strength is the share that it explains of what the rest of the model leaves. Its
    p-value is multiplied by the number of pairs that could have taken its place.
    """
    pool, by_pair, singles = model.pool, defaultdict(list), set[int]()
    for at in model.terms:
        features = tuple(feature for feature, _ in pool.term(at))
        if len(features) == 1:
            singles.update(features)
        elif len(features) == 2:
            by_pair[features].append(at)
    found, tiny = [], 1e-6 * np.eye(len(pool.along))
    for pair, own in by_pair.items():
        left = np.linalg.slogdet(model.fit.unexplained + tiny)[1]
        with model.without(own):
            log_ratio = left - np.linalg.slogdet(model.fit.unexplained + tiny)[1]
            gain = -(pool.rows.n_independent - len(model.terms)) * log_ratio
            gain = min(gain, _deviance_gain(model, own, pair, plain)) if plain else gain
        known = len(singles.intersection(pair))
        # The level is split among pairs with none, one and two features that matter alone.
        rivals = 3 * comb(len(singles), known) * comb(n_features - len(singles), 2 - known)
        rivals *= comb(4, len(own))  # the products of lines and bends
        p_value = min(rivals * chi2.sf(gain, len(own) * len(pool.along)), 1)
        if p_value <= _LEVEL:
            found.append((*pair, -np.expm1(log_ratio), p_value))
    table = np.array(sorted(found, key=lambda row: -row[2])).reshape(-1, 4)
    return table[:, :2].astype(int), table[:, 2].copy(), table[:, 3].copy()


def _deviance_gain(rest: Model, own: list[int], pair: tuple[int, ...], plain: Learner) -> float:
    """Return what the products gain on the outcome's own scale, beside curves of both features."""
    pool, data, features = rest.pool, rest.pool.data, np.array(pair)
    lines = shapes_of(data, features)[:, 0]
    curves = functions_of(data, features), lines**2, lines**3, data.under("clip").take(features).T
    known = [pool.functions(rest.terms), *curves]
    return deviance_gains(pool, plain, known, [pool.functions(own)])[0]
