"""From the posterior's draws to q-values, for single features and for sets of near-copies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from rase_core.arrays import Array
from rase_plugins._evidence.pool import Pool

_ALIKE = 0.7  # the least correlation of a set's member with its first
_CERTAIN = 0.99
_LEAST_ADDED = 0.005


class FeatureSet(NamedTuple):
    """Correlated features, likeliest first, and the probability that one or more matter."""

    members: Array
    probability: float


def q_values(probabilities: Array, sets: Sequence[FeatureSet] = ()) -> Array:
    """Return the expected share of false features, among each and all that are as likely.

    A feature that is more likely false than true, or that has a near-copy for a rival, gets its own
    chance of being false. So it never rides in on the certainty of others.
    """
    errors, at, counts = np.unique(1 - probabilities, return_inverse=True, return_counts=True)
    running = (errors * counts).cumsum() / counts.cumsum()
    stands_alone = probabilities <= 0.5
    for members, _ in sets:
        stands_alone[members] = True
    return np.where(stands_alone, errors[at], running[at])


def feature_sets(pool: Pool, draws: csc_array, probabilities: Array) -> list[FeatureSet]:
    """Return disjoint sets of correlated features, each more likely to matter than its first.

    A set grows by the neighbour that is in most of the draws which lack all its members so far.
    """
    n_draws, sets = draws.shape[0], []
    is_free = probabilities < _CERTAIN
    for first in np.argsort(-probabilities, kind="stable").tolist():
        if probabilities[first] < 10 * _LEAST_ADDED:
            break
        if not is_free[first]:
            continue
        near = pool.features[pool.correlations(first) >= _ALIKE]
        near = near[is_free[near]]
        members, held = [first], draws[:, near]
        lacks = 1 - draws[:, [first]].toarray().ravel()
        while lacks.mean() > 1 - _CERTAIN:
            added = lacks @ held
            # Nothing is near a feature whose line the covariates span, not even itself.
            if added.max(initial=0) <= _LEAST_ADDED * n_draws:
                break
            members.append(near[added.argmax()])
            lacks *= 1 - draws[:, members[-1:]].toarray().ravel()
        if len(members) > 1 and lacks.mean() < 0.5:
            is_free[members] = False
            sets.append(FeatureSet(np.array(members), float(1 - lacks.mean())))
    return sorted(sets, key=lambda one: -one.probability)
