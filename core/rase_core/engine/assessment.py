"""How well a round's model predicts: on the folds that its lineages never saw, and as a whole.

From the second round on, a lineage's feature weights have seen all of its rows. So only a fold
that the whole lineage leaves out, in every round, gives an honest error.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_core.engine import blending
from rase_core.engine.recipe import Recipe
from rase_core.engine.state import Winners
from rase_core.ensemble.members import Ensemble, Members
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data
from rase_core.protocols.learner import column_rule
from rase_core.protocols.target import Predictions

type Map = Callable[..., Iterable[Any]]  # like the built-in map
_LEAST_SHARE = 0.01  # a smaller part of the blend is not worth its memory


class Fold(NamedTuple):
    """Rows to fit on, rows to predict, and the latter's weights among all the rows."""

    train: Data
    test: Data
    weights: Array


class Averages(NamedTuple):
    """The blend's shares by all the folds, those by all but each fold, and each one's averages."""

    blend: Array
    without: list[Array]
    folds: list[Predictions]


class Assessed(NamedTuple):
    """What the folds settle for a round's model, and its errors."""

    blend: Array
    threshold: Any
    held_out: Array | None
    metrics: dict[str, float]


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
    recipe: Recipe, data: Data, winners: Winners, fitted: dict[int, Members], blend: Array
) -> Ensemble:
    """Return the fitted winners and the blend as an ensemble that takes new rows as they come."""
    members, eta = [], winners.eta(data.n_features)
    for index, own in fitted.items():
        rule, batch = column_rule(recipe.contenders[index].learner), winners.of_learner(index)
        column_map = data.column_map(rule, data.expand(batch).compact()[0])
        members.append(replace(own, column_map=column_map))
    used = np.flatnonzero(blend[1:])
    blended = [blending.for_new_rows(recipe, recipe.blend[at], data, eta) for at in used.tolist()]
    shares = blend[[0, *used + 1]]
    return Ensemble(data.target, str(recipe.voting), members, blended, shares, data.layout)


def _side_by_side(parts: Sequence[Array | None], rows: Data) -> Predictions:
    """Stack averages on a last axis. Where one has no finite vote, the others' mean stands in."""
    known = np.array([part for part in parts if part is not None])
    others = np.nansum(known, axis=0) / np.maximum((~np.isnan(known)).sum(axis=0), 1)
    values = np.stack([others if part is None else part for part in parts], axis=-1)
    return Predictions(np.where(np.isnan(values), others[..., None], values), rows.y, rows.weights)


def _by_learner(recipe: Recipe, fitted: dict[int, Members], rows: Data) -> Predictions:
    parts = [
        blending.average(recipe, contender.learner, fitted[at], rows) if at in fitted else None
        for at, contender in enumerate(recipe.contenders)
    ]
    return _side_by_side(parts, rows)


def _weighted(parts: Predictions, shares: Array) -> Predictions:
    return parts._replace(values=parts.values @ shares)


def _on_training_rows(
    recipe: Recipe, fitted: dict[int, Members], data: Data, zeta: Array, eta: Array, blend: Array
) -> Predictions:
    rows = blending.training_rows(recipe, data)
    blended = [
        blending.on_own_rows(recipe, part, data, eta) if share else None
        for part, share in zip(recipe.blend, blend[1:], strict=True)
    ]
    members = _by_learner(recipe, fitted, rows).values @ zeta
    return _weighted(_side_by_side([members, *blended], rows), blend)


class HeldOut:
    """The lineages that hold a fold out, each fitted on its own rows and tried on its fold.

    Whatever is chosen from the folds is chosen again for each fold, without that fold.
    """

    def __init__(
        self, recipe: Recipe, folds: Sequence[Fold], winners: Sequence[Winners], each: Map
    ) -> None:
        self._recipe, self._folds, self._winners, self._each = recipe, folds, winners, each
        trains = [fold.train for fold in folds]
        self._fitted = list(each(partial(fit_members, recipe), trains, winners))
        self._parts = list(each(self._tried, folds, self._fitted))

    def _tried(self, fold: Fold, fitted: dict[int, Members]) -> Predictions:
        return _by_learner(self._recipe, fitted, fold.test)._replace(weights=fold.weights)

    def zeta(self, without: int | None = None) -> Array:
        """Return the learners' weights that predict the folds best, or the prior without folds."""
        return self._best_shares(_others(self._parts, without), self._recipe.prior)

    def averages(self, zetas: Sequence[Array]) -> Averages:
        """Return what the folds' models predict, given each lineage's shares of its learners."""
        parts = list(self._each(self._with_blend, range(len(zetas)), zetas))
        blends = [self._blend(_others(parts, fold)) for fold in range(len(parts))]
        return Averages(
            self._blend(parts), blends, list(map(_weighted, parts, blends, strict=True))
        )

    def outputs(self, zetas: Sequence[Array], averages: Averages) -> Predictions:
        """Return the folds' outputs, end to end, each by a threshold that never saw it."""
        recipe, outputs = self._recipe, []
        for at, (zeta, blend, own) in enumerate(zip(zetas, *averages[1:], strict=True)):
            train, eta = self._folds[at].train, self._eta(at, zeta)
            training = partial(_on_training_rows, recipe, self._fitted[at], train, zeta, eta, blend)
            others = Predictions.pool(_others(averages.folds, at))
            threshold = train.target.threshold(recipe.threshold, training, others)
            outputs.append(own._replace(values=train.target.decide(own.values, threshold)))
        return Predictions.pool(outputs)

    def _eta(self, fold: int, zeta: Array) -> Array:
        n_features = self._folds[fold].train.n_features
        return zeta @ self._winners[fold].eta_by_learner(len(zeta), n_features)

    def _with_blend(self, fold: int, zeta: Array) -> Predictions:
        """Return a fold's predictions from the members, and from each learner of the blend."""
        recipe, (train, test, weights), eta = self._recipe, self._folds[fold], self._eta(fold, zeta)
        blended = [blending.on_other_rows(recipe, one, train, eta, test) for one in recipe.blend]
        parts = _side_by_side([self._parts[fold].values @ zeta, *blended], test)
        return parts._replace(weights=weights)

    def _blend(self, folds: list[Predictions]) -> Array:
        shares = self._best_shares(folds, self._recipe.blend_prior)
        shares = shares * (shares >= min(_LEAST_SHARE, shares.max()))
        return shares / shares.sum()

    def _best_shares(self, folds: list[Predictions], prior: Array) -> Array:
        used = np.flatnonzero(prior)
        if not folds or len(used) == 1:
            return prior
        pooled, shares = Predictions.pool(folds), np.zeros(len(prior))
        parts = [pooled._replace(values=pooled.values[..., index]) for index in used]
        shares[used] = self._folds[0].train.target.shares(parts, prior[used])
        return shares


def assess(
    recipe: Recipe, data: Data, members: Winners, held_out: HeldOut, zetas: Sequence[Array]
) -> Assessed:
    """Fit the members on all the rows, and settle their blend and their threshold."""
    target, fitted = data.target, fit_members(recipe, data, members)
    blend, unseen, outputs = recipe.blend_prior, None, None
    if zetas:
        found = held_out.averages(zetas)
        blend, unseen = found.blend, Predictions.pool(found.folds)
        outputs = held_out.outputs(zetas, found) if recipe.reports_held_out else None
    zeta, eta = members.zeta(len(recipe.contenders)), members.eta(data.n_features)
    training = _on_training_rows(recipe, fitted, data, zeta, eta, blend)
    threshold = target.threshold(recipe.threshold, lambda: training, unseen)

    def error(averages: Predictions) -> float:
        return target.error(averages._replace(values=target.decide(averages.values, threshold)))

    metrics = target.describe(threshold) | {"training_error": error(training)}
    if data.validation:
        averages = ensemble_of(recipe, data, members, fitted, blend).average(data.validation.table)
        metrics["validation_error"] = error(Predictions(averages, *data.validation[1:]))
    if outputs:
        metrics["oob_error"] = target.error(outputs)
    if unseen:
        metrics["oob_loss"] = float(target.losses(unseen).mean())
    if recipe.blend:
        is_dense = [not part.learner.follows_eta for part in recipe.blend]
        metrics["dense_share"] = float(blend[1:] @ is_dense)
    return Assessed(blend, threshold, outputs.values if outputs else None, metrics)


def error_of_covariates(recipe: Recipe, folds: Sequence[Fold]) -> float:
    """Return the held-out error of the same learners on the covariates alone."""
    count = len(recipe.contenders)
    empty = Batch(np.full((count, 1), -1), np.zeros(count), np.zeros(count))
    winners = [Winners(np.arange(count), empty)] * len(folds)
    held_out = HeldOut(replace(recipe, blend=()), folds, winners, map)
    zetas = [held_out.zeta(without=fold) for fold in range(len(folds))]
    return folds[0].train.target.error(held_out.outputs(zetas, held_out.averages(zetas)))


def _others(folds: list[Predictions], without: int | None) -> list[Predictions]:
    return [predictions for fold, predictions in enumerate(folds) if fold != without]
