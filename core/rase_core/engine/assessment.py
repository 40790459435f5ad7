"""How well a round's winners predict: on the folds that they never saw, and as one model.

From the second round on, a lineage's feature weights have seen all of its rows. So only a fold
that the whole lineage leaves out, in every round, gives an honest error.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rase_core.arrays import Array
from rase_core.engine.recipe import Recipe
from rase_core.engine.state import Winners
from rase_core.ensemble.members import Ensemble, Members
from rase_core.protocols.data import Data
from rase_core.protocols.learner import column_rule
from rase_core.protocols.target import Predictions

# These keep kNN's cost linear in n. `Data` holds its rows shuffled, so the first are a sample.
_MOST_FITTED_ROWS = 8000
_MOST_TRAINING_ROWS = 2000


def fit_members(recipe: Recipe, data: Data, winners: Winners) -> dict[int, Members]:
    """Fit each learner's winners on the rows of ``data``."""
    fitted = {}
    for index in np.unique(winners.learner).tolist():
        name, learner, *_ = recipe.contenders[index]
        positions = np.flatnonzero(winners.learner == index)
        fitted[index] = Members.fit(name, learner, data, winners.of_learner(index), positions)
    if not any(members.has_vote.any() for members in fitted.values()):
        raise ValueError("Every winner failed to fit. Try a lower max_features.")
    return fitted


def ensemble_of(
    recipe: Recipe, data: Data, winners: Winners, fitted: dict[int, Members]
) -> Ensemble:
    """Return the fitted winners as an ensemble that takes new rows as they come."""
    members = []
    for index, own in fitted.items():
        rule, batch = column_rule(recipe.contenders[index].learner), winners.of_learner(index)
        members.append(replace(own, column_map=data.column_map(rule, batch.compact()[0])))
    return Ensemble(data.target, str(recipe.voting), members)


def by_learner(recipe: Recipe, fitted: dict[int, Members], rows: Data) -> Predictions:
    """Return each learner's average for some of the training rows, on a last axis.

    Where a learner has no finite vote, the others' mean stands in.
    """
    parts = {}
    for index, members in fitted.items():
        seen = rows.under(column_rule(recipe.contenders[index].learner))
        parts[index] = Ensemble(rows.target, str(recipe.voting), [members]).average(seen)
    known = np.array(list(parts.values()))
    others = np.nansum(known, axis=0) / np.maximum((~np.isnan(known)).sum(axis=0), 1)
    values = np.stack([parts.get(at, others) for at in range(len(recipe.contenders))], axis=-1)
    return Predictions(np.where(np.isnan(values), others[..., None], values), rows.y, rows.weights)


def blended(parts: Predictions, shares: Array) -> Predictions:
    """Return the weighted mean of the learners' averages."""
    return parts._replace(values=parts.values @ shares)


def on_training_rows(
    recipe: Recipe, fitted: dict[int, Members], data: Data, shares: Array
) -> Predictions:
    """Return the members' average for the rows that they were fitted on."""
    if recipe.max_samples is not None and data.n_samples > _MOST_TRAINING_ROWS:
        data = data.subset(np.arange(_MOST_TRAINING_ROWS))
    return blended(by_learner(recipe, fitted, data), shares)


class HeldOut:
    """The lineages that hold a fold out, each fitted on its own rows and tried on its fold.

    Whatever is chosen from the folds is chosen again for each fold, without that fold.
    """

    def __init__(
        self, recipe: Recipe, data: Data, folds: Sequence[tuple[Data, Array, Winners]]
    ) -> None:
        self._recipe, self._target = recipe, data.target
        self._fitted, self._parts = [], []
        for train, test, winners in folds:
            if train.n_samples > _MOST_FITTED_ROWS:
                train = train.subset(np.arange(_MOST_FITTED_ROWS))
            fitted = fit_members(recipe, train, winners)
            parts = by_learner(recipe, fitted, data.subset(test))
            self._fitted.append((fitted, train))
            self._parts.append(parts._replace(weights=data.weights[test]))

    def blend(self, without: int | None = None) -> Array:
        """Return the learners' weights that predict the folds best, or the prior without folds."""
        prior, others = self._recipe.prior, _others(self._parts, without)
        used = np.flatnonzero(prior)
        if not others or len(used) == 1:
            return prior
        pooled, blend = Predictions.pool(others), np.zeros(len(prior))
        parts = [pooled._replace(values=pooled.values[..., index]) for index in used]
        blend[used] = self._target.shares(parts, prior[used])
        return blend

    def averages(self, shares: Sequence[Array]) -> list[Predictions]:
        """Return each fold's averages, under its lineage's shares."""
        return [blended(parts, own) for parts, own in zip(self._parts, shares, strict=True)]

    def outputs(self, shares: Sequence[Array]) -> Predictions:
        """Return the outputs for all the folds, end to end."""
        recipe, averages, outputs = self._recipe, self.averages(shares), []
        for fold, (fitted, train) in enumerate(self._fitted):
            training = partial(on_training_rows, recipe, fitted, train, shares[fold])
            others = Predictions.pool(_others(averages, fold))
            threshold = self._target.threshold(recipe.threshold, training, others)
            values = self._target.decide(averages[fold].values, threshold)
            outputs.append(averages[fold]._replace(values=values))
        return Predictions.pool(outputs)


def assess(
    recipe: Recipe, data: Data, members: Winners, held_out: HeldOut, shares: Sequence[Array]
) -> tuple[Any, dict[str, float]]:
    """Fit the members on all the rows. Return their threshold, and the errors as metrics."""
    target, fitted = data.target, fit_members(recipe, data, members)
    training = on_training_rows(recipe, fitted, data, members.zeta(len(recipe.contenders)))
    unseen = Predictions.pool(held_out.averages(shares)) if shares else None
    threshold = target.threshold(recipe.threshold, lambda: training, unseen)

    def error(averages: Predictions) -> float:
        return target.error(averages._replace(values=target.decide(averages.values, threshold)))

    metrics = target.describe(threshold) | {"training_error": error(training)}
    if data.validation:
        averages = ensemble_of(recipe, data, members, fitted).average(data.validation.table)
        metrics["validation_error"] = error(Predictions(averages, *data.validation[1:]))
    if unseen and recipe.reports_held_out:
        metrics["oob_error"] = target.error(held_out.outputs(shares))
    if unseen:
        metrics["oob_loss"] = float(target.losses(unseen).mean())
    return threshold, metrics


def _others(folds: list[Predictions], without: int | None) -> list[Predictions]:
    return [predictions for fold, predictions in enumerate(folds) if fold != without]
