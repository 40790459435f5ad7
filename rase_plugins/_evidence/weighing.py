"""Runs the selector's Markov chains, from what the search has found."""

from collections.abc import Callable, Sequence

import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import csc_array

from rase_core.arrays import Array
from rase_core.blas import one_blas_thread
from rase_core.engine.ranking import pooled_eta
from rase_core.engine.recipe import Recipe
from rase_core.engine.state import State
from rase_core.protocols.data import Data
from rase_plugins._evidence.discoveries import FeatureSet, feature_sets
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
    with one_blas_thread():  # or the draws would depend on the number of threads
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
