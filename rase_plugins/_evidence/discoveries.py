"""From the posterior's draws to q-values, for single features and for sets of near-copies."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import csc_array
from threadpoolctl import threadpool_limits

from rase_core.arrays import Array
from rase_core.engine.ranking import pooled_eta
from rase_core.engine.recipe import Recipe
from rase_core.engine.state import State
from rase_core.protocols.data import Data
from rase_plugins._evidence.pilot import pilot_model
from rase_plugins._evidence.pool import Pool
from rase_plugins._evidence.sampler import Chain
from rase_plugins._recipes.defaults import PLAIN, for_task

N_CHAINS = 4
_N_PRODUCTS = 100
_MOST_TERMS = 100
_N_STARTS = 10  # the search's leaders, of which some may matter only side by side
_WARM_UP = 0.15  # sweeps that are not counted, as a share of those that are
_STREAM = 1  # no block's key, and not the folds', has two numbers
_ALIKE = 0.7  # the least correlation of a set's member with its first
_CERTAIN = 0.99
_LEAST_ADDED = 0.005


class FeatureSet(NamedTuple):
    """Correlated features, likeliest first, and the probability that one or more matter."""

    members: Array
    probability: float


def weigh(
    recipe: Recipe,
    data: Data,
    state: State,
    n_jobs: int | None,
    progress: Callable[[int], None],
) -> tuple[Array, list[FeatureSet]]:
    """Return each feature's probability, and the sets."""
    features, last = np.sort(data.twin[recipe.support]), state.history[-1]
    winners = [data.twin[winner] for winner in state.rounds[-1].members.batch]
    leaders = np.argsort(np.asarray(last.ranking))[:_N_STARTS]
    plain = for_task(PLAIN, data.target)
    with threadpool_limits(1, "blas"):  # or the draws would depend on the number of threads
        pilot = pilot_model(data, features, winners, plain, _N_PRODUCTS, _MOST_TERMS)
        pool = pilot.pool
        start = [*pilot.terms, *pool.lines(leaders[np.isin(leaders, features)]).tolist()]
        draws = _posterior_draws(
            pool, start, recipe.parameters["n_sweeps"], recipe.seed, n_jobs, progress
        )
    if recipe.parameters["winners_only"]:
        wins = pooled_eta(np.sum([result.eta for result in state.history], axis=0), data.twin)
        draws = csc_array(draws * (wins > 0))
    probabilities = draws.sum(axis=0) / draws.shape[0]
    return probabilities, feature_sets(pool, draws, probabilities)


def _posterior_draws(
    pool: Pool,
    start: Sequence[int],
    n_sweeps: int,
    seed: int,
    n_jobs: int | None,
    progress: Callable[[int], None],
) -> csc_array:
    """Return a matrix with a row for each draw, that is 1 in the columns of its features."""

    def run(number: int) -> list[Array]:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_STREAM, number)))
        count = -(-n_sweeps // N_CHAINS)
        return list(Chain(pool, start, rng).draws(count + round(_WARM_UP * count)))[-count:]

    draws: list[Array] = []
    chains = Parallel(n_jobs, require="sharedmem", return_as="generator")
    for done, own in enumerate(chains(map(delayed(run), range(N_CHAINS))), 1):
        draws += own
        progress(done)
    rows = np.arange(len(draws)).repeat(list(map(len, draws)))
    shape = len(draws), pool.data.n_features
    return csc_array((np.ones(len(rows)), (rows, np.concatenate(draws))), shape)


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
        while (
            lacks.mean() > 1 - _CERTAIN and (added := lacks @ held).max() > _LEAST_ADDED * n_draws
        ):
            members.append(near[added.argmax()])
            lacks *= 1 - draws[:, members[-1:]].toarray().ravel()
        if len(members) > 1 and lacks.mean() < 0.5:
            is_free[members] = False
            sets.append(FeatureSet(np.array(members), float(1 - lacks.mean())))
    return sorted(sets, key=lambda one: -one.probability)
