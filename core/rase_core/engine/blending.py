"""Learners that are not searched: each is fitted to one wide subspace, and joins the members' mean.

That subspace is every column that may be drawn; or, for a learner that follows eta, every column
that has won. The former do not change between rounds, so they are computed once.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rase_core.arrays import Array, frozen
from rase_core.engine.ranking import pooled_eta
from rase_core.engine.recipe import NamedLearner, Recipe
from rase_core.engine.scoring import score_batch
from rase_core.ensemble.members import Ensemble, Members
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Folds
from rase_core.protocols.data import Data
from rase_core.protocols.learner import column_rule

_MOST_TRAINING_ROWS = 2000  # keeps kNN's cost linear in n
_MOST_FITTED_ROWS = 4000  # to predict a fold, which happens thirty times or more


def training_rows(recipe: Recipe, data: Data) -> Data:
    """Return the rows on which the training error is measured."""
    return data if recipe.max_samples is None else data.first(_MOST_TRAINING_ROWS)


def average(recipe: Recipe, learner: Any, members: Members, rows: Data) -> Array:
    """Return the mean vote of one learner's models for some of the training rows."""
    seen = rows.under(column_rule(learner))
    return Ensemble(rows.target, str(recipe.voting), [members]).average(seen)


def for_new_rows(recipe: Recipe, part: NamedLearner, data: Data, eta: Array) -> Members:
    """Return one of the blend's learners, fitted, with its rule for new rows."""
    return _once(_mapped, data, recipe, part, eta)


def on_own_rows(recipe: Recipe, part: NamedLearner, data: Data, eta: Array) -> Array:
    """Return its votes for the rows that it is fitted on."""
    return _once(_own_votes, data, recipe, part, eta)


def on_other_rows(recipe: Recipe, part: NamedLearner, data: Data, eta: Array, rows: Data) -> Array:
    """Return its votes for some rows that it is not fitted on. The fit is not kept."""
    return _once(_other_votes, data, recipe, part, eta, rows)


def _once[T](
    compute: Callable[..., T], data: Data, recipe: Recipe, part: NamedLearner, eta: Any, *args: Any
) -> T:
    if part.learner.follows_eta:
        return compute(data, recipe, part, eta, *args)
    return data.memo(compute, recipe, part, None, *args)


def _columns(data: Data, recipe: Recipe, eta: Array | None) -> Array:
    columns = recipe.support
    return columns if eta is None else columns[pooled_eta(eta, data.twin)[columns] > 0]


def _fit(data: Data, recipe: Recipe, part: NamedLearner, eta: Array | None) -> Members:
    batch = Batch.join([_columns(data, recipe, eta)], [0])
    if eta is not None:
        data = data.with_eta(frozen(pooled_eta(eta, data.twin)))
    if len(part.learner.grid) > 1:
        folds = Folds(data, recipe.seed)
        setting = score_batch(part.learner, recipe.criterion, data, batch, folds)[1]
        batch = replace(batch, setting=setting)
    return Members.fit(part.name, part.learner, data, batch, np.zeros(1, int))


def _mapped(data: Data, recipe: Recipe, part: NamedLearner, eta: Array | None) -> Members:
    batch = data.expand(Batch.join([_columns(data, recipe, eta)], [0]))
    column_map = data.column_map(column_rule(part.learner), batch.compact()[0])
    return replace(_once(_fit, data, recipe, part, eta), column_map=column_map)


def _own_votes(data: Data, recipe: Recipe, part: NamedLearner, eta: Array | None) -> Array:
    fitted = _once(_fit, data, recipe, part, eta)
    return average(recipe, part.learner, fitted, training_rows(recipe, data))


def _other_votes(
    data: Data, recipe: Recipe, part: NamedLearner, eta: Array | None, rows: Data
) -> Array:
    return average(
        recipe, part.learner, _fit(data.first(_MOST_FITTED_ROWS), recipe, part, eta), rows
    )
