"""Scores subspaces of the caller's choosing."""

from functools import partial
from typing import Any

from sklearn.base import BaseEstimator

from rase_builtins.mlflow.autolog import autologging_paused
from rase_core.arrays import Array
from rase_core.engine.scoring import score_batch
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Folds
from rase_plugins._inputs.training import training_data
from rase_plugins._plugins.lookup import Lookup, check_learners, is_rule
from rase_plugins._plugins.registration import build_registry


def score_subspaces(
    X: Any,
    y: Any,
    subspaces: Any,
    learner: Any = "lda",
    criterion: Any = "auto",
    *,
    task: str = "auto",
    sample_weight: Any = None,
    groups: Any = None,
    X_val: Any = None,
    y_val: Any = None,
    random_state: int = 0,
) -> Array:
    """Return criterion(learner, S) for each subspace S; lower is better.

    Parameters
    ----------
    X, y, sample_weight, groups, X_val, y_val
        As in `RaSEClassifier.fit`.
    subspaces : sequence of sequences of int
        Column indices, counted from 0.
    learner : str, Learner or estimator, default="lda"
        One learner. If it has several settings, as kNN has, each subspace gets its best.
    criterion : str or callable, default="auto"
        "auto" is the learner's own default.
    task : str, default="auto"
        As in `RaSEScreener`.
    random_state : int, default=0
        The seed of the folds, which all the subspaces share.

    Returns
    -------
    ndarray of shape (len(subspaces),)
        The scores, with +inf where a fit failed numerically.
    """
    lookup = Lookup(build_registry())
    learners = lookup.learners(learner)
    if len(learners) > 1:
        raise ValueError("score_subspaces takes one learner. Call it once for each.")
    target_of = partial(lookup.inferred_target, task, learners)
    data = training_data(BaseEstimator(), X, y, target_of, sample_weight, groups, X_val, y_val)
    check_learners(learners, data)
    chosen = learners[0].learner
    score = lookup.function(
        "criterion", chosen.default_criterion if is_rule(criterion, "auto") else criterion
    )
    batch = Batch.of(subspaces, data.n_features, "argument subspaces")
    with autologging_paused():
        return score_batch(chosen, score, data, batch, Folds(data, random_state))[0]
