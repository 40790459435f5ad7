"""Orders the features by eta, and says how much eta would change with the seed."""

from collections.abc import Sequence

import numpy as np

from rase_core.arrays import Array, frozen
from rase_core.engine.evidence import Evidence
from rase_core.engine.recipe import Recipe
from rase_core.engine.scoring import score_batch
from rase_core.protocols.association import association
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Folds
from rase_core.protocols.data import Data
from rase_core.protocols.splits import draw_sample

_MOST_ROWS = 500


def pooled_eta(eta: Array, twin: Array) -> Array:
    """Return for each column the eta of it and of all the columns identical to it."""
    return np.bincount(twin + 1, eta, len(eta) + 1)[twin + 1].round(12)


def rank_features(eta: Array, evidence: Evidence | None, data: Data, recipe: Recipe) -> Array:
    """Return each feature's rank, from 1. Ties share a rank unless evidence settles them.

    The first of some identical columns stands for them all. The rest add nothing, so they follow
    every distinct column, and only constant columns and then the covariates come after them.
    """
    is_copy = data.twin != np.arange(len(eta))
    keys = [-pooled_eta(eta, data.twin), is_copy.astype(int) + (data.twin < 0)]
    keys[-1][data.covariates] += 1
    if evidence:
        keys.insert(0, -evidence.pooled(data.twin).strength)
    order = np.lexsort(keys)
    is_tied = np.append(False, np.all([np.diff(key[order]) == 0 for key in keys], axis=0))
    if not evidence:
        return frozen(np.maximum.accumulate(np.arange(len(eta)) * ~is_tied)[order.argsort()] + 1)
    tied = order[is_tied | np.roll(is_tied, -1)]
    if len(tied := tied[~is_copy[tied]]):
        alone = np.zeros((2, len(eta)))  # error counts can still tie
        alone[:, tied] = -association(data.under("raw"), tied), _scores_alone(tied, data, recipe)
        order = np.lexsort([*alone, *keys])
    return frozen(order.argsort() + 1)


def spread_between(etas: Sequence[Array]) -> Array:
    """Return the standard error of the mean of independent lineages' eta."""
    return np.std(etas, axis=0, ddof=1) / np.sqrt(len(etas))


def _scores_alone(features: Array, data: Data, recipe: Recipe) -> Array:
    """Return the best score of any batched learner on each feature, or zeros if none is."""
    learners = [c.learner for c in recipe.contenders if c.learner.is_batched and c.prior]
    if not learners:
        return np.zeros(len(features))
    if recipe.max_samples is not None:
        data = draw_sample(data, _MOST_ROWS, np.random.default_rng(recipe.seed))
    batch, folds = Batch.of(features[:, None], data.n_features), Folds(data, recipe.seed)
    scores = [score_batch(learner, recipe.criterion, data, batch, folds)[0] for learner in learners]
    return np.min(scores, axis=0)
