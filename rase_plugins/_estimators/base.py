"""What every estimator on the engine does: check the input, resolve a recipe, run, publish."""

from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_core.engine.loop import Model, finish, iterate, kept_round
from rase_core.engine.ranking import pooled_eta
from rase_core.engine.recipe import Recipe
from rase_core.engine.state import State
from rase_core.protocols.data import Data
from rase_core.protocols.events import RoundResult
from rase_plugins._estimators.observed import ObservedEstimator, Reporter
from rase_plugins._estimators.resuming import (
    Checkpoint,
    as_first_resolved,
    check_same_fit,
    digest_of_data,
    earlier_fit,
    keep_checkpoint,
)
from rase_plugins._evidence.effects import N_DESCRIBED, PendingEffects
from rase_plugins._inputs.features import feature_names
from rase_plugins._inputs.training import training_data
from rase_plugins._plugins.lookup import Lookup, is_rule
from rase_plugins._recipes.defaults import PLAIN, Predicting, for_task
from rase_plugins._recipes.record import logged_parameters, spec_of_recipe
from rase_plugins._recipes.resolve import resolve


class SubspaceSearch(ObservedEstimator):
    """The base of the estimators that run on the engine."""

    learner: Any
    warm_start: bool
    checkpoint: Any
    n_jobs: int | None
    _rules: ClassVar[Predicting]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        exposure: Any = None,
    ) -> Self:
        """Search for subspaces.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or AnnData of shape (n, p)
            The features. Gaps are NaN. A frame may have categorical and text columns.
        y : array-like of shape (n,)
            The labels or responses. For survival, a structured array or a frame of event and time.
        sample_weight : array-like of shape (n,), optional
            Row weights. Only their ratios matter, and a row of weight 0 is dropped.
        groups : array-like of shape (n,), optional
            Rows of one group, such as replicates, never fall on both sides of a split.
        X_val, y_val : array-like, optional
            Rows for the criterion "validation" and for each round's ``validation_error``. In a
            pipeline, list ``X_val`` in its ``transform_input``.
        exposure : array-like of shape (n,), optional
            For counts, the time or the size to which each is in proportion.

        Returns
        -------
        self
        """
        with self._reporting() as reporter:
            lookup = Lookup(reporter.registry)
            data = training_data(
                self,
                X,
                y,
                lambda y, read: lookup.target(self._task(y, read, lookup, exposure is not None)),
                sample_weight,
                groups,
                X_val,
                y_val,
                exposure,
            )
            earlier = earlier_fit(self)
            seed = earlier.record.seed if earlier else self._draw_seed()
            given = as_first_resolved(self, self._parameters(data))
            recipe = resolve(given, self._rules, data, lookup, seed)
            spec, digest = spec_of_recipe(recipe, lookup), digest_of_data(data)
            if earlier:
                check_same_fit(self, earlier, recipe, spec, digest)
            reporter.start(
                logged_parameters(recipe),
                seed,
                lookup.origins,
                (len(data.stored_at), data.n_features),
                digest,
                spec,
                earlier.run_id if earlier else None,
            )
            self._run(recipe, data, earlier.state if earlier else State(), reporter)
        return self

    def _task(self, given: Any, y: Any, lookup: Lookup, has_exposure: bool) -> Any:
        """Return the task, from y as it was given and as it was read."""
        raise NotImplementedError

    def _parameters(self, data: Data) -> dict[str, Any]:
        """Return the parameters, with those that a user's subclass fixes in its constructor."""
        ours = next(cls for cls in type(self).__mro__ if "_rules" in vars(cls))
        fixed = {name: getattr(self, name) for name in signature(ours).parameters}
        parameters = fixed | self.get_params(deep=False)
        if is_rule(parameters.get("task"), "auto"):
            parameters["task"] = data.target.task
        return parameters

    def _run(self, recipe: Recipe, data: Data, state: State, reporter: Reporter) -> None:
        """Run the rounds that are missing, and announce each as soon as it is sure to be kept."""
        self.history_ = []
        rounds = iterate(recipe, data, state, self.n_jobs, reporter.progress)
        latest: State | None = state
        while latest:
            self._state = latest
            keep_checkpoint(self.checkpoint, Checkpoint(self.record_, self.run_id_, latest))
            for result in latest.history[len(self.history_) : kept_round(recipe, latest) + 1]:
                self.history_ = [*self.history_, self._reported(result, recipe, data, reporter)]
                reporter.round_end(self.history_[-1])
            latest = next(rounds, None)
        # If the state lacks the kept round, as a file of format 1 does, its model stands already.
        if len(self._state.history) - len(self._state.rounds) < len(self.history_):
            self._publish(finish(recipe, data, self._state), recipe, data)

    def _reported(
        self, result: RoundResult, recipe: Recipe, data: Data, reporter: Reporter
    ) -> RoundResult:
        """Return a round's result as observers get it."""
        return result

    def _leaders(self, recipe: Recipe) -> Array:
        """Return the distinct features that are worth describing."""
        order = np.argsort(self.ranking_, kind="stable")
        return order[np.isin(order, self.identical_to_[recipe.support])][:N_DESCRIBED]

    def _publish(self, model: Model, recipe: Recipe, data: Data) -> None:
        """Set the fitted attributes."""
        result, names = self.history_[-1], [contender.name for contender in recipe.contenders]
        self.n_iter_: int = result.iteration
        self.subspaces_ = list(model.members.batch)
        self.member_learners_ = [names[index] for index in model.members.learner]
        self.eta_, self.eta_standard_error_ = result.eta, model.eta_standard_error
        self.eta_by_learner_, self.zeta_ = dict(result.eta_by_learner), dict(result.zeta)
        self.ranking_: Any = result.ranking
        self.identical_to_, self.covariates_ = data.twin, data.covariates
        plain = for_task(PLAIN, data.target)
        self._effects = PendingEffects(data, self._leaders(recipe), self.subspaces_, plain)

    @property
    def feature_importances_(self) -> Array:
        """eta, scaled to sum to 1. The first of some identical columns gets the eta of them all."""
        check_is_fitted(self)
        is_first = self.identical_to_ == np.arange(len(self.eta_))
        pooled = np.where(is_first, pooled_eta(self.eta_, self.identical_to_), 0)
        return pooled / pooled.sum() if pooled.any() else self.eta_ / self.eta_.sum()

    def ranking_table(self) -> pd.DataFrame:
        """Return the features from best to worst, without the covariates.

        Returns
        -------
        DataFrame
            Indexed by column position, with ``feature``, ``rank``, ``eta``,
            ``standard_error`` and ``direction``. Several learners add ``eta_<learner>``. Identical
            columns add ``pooled_eta``, by which the first of them is ranked, and ``copy_of`` for
            the rest. The direction is "higher in" or "lower in" a class, "positive", "negative" or
            "not monotone". It is missing where the data show none, and beyond the best 200.
        """
        check_is_fitted(self)
        names, first = feature_names(self), self.identical_to_
        columns = {
            "feature": names,
            "rank": self.ranking_,
            "eta": self.eta_,
            "standard_error": self.eta_standard_error_,
        }
        if hasattr(self, "_effects"):  # a file of format 1 has none
            columns["direction"] = self._effects.found.direction_of_each(first)
        if len(self.zeta_) > 1:
            columns |= {f"eta_{name}": eta for name, eta in self.eta_by_learner_.items()}
        if (is_copy := (first >= 0) & (first != np.arange(len(first)))).any():
            columns["pooled_eta"] = pooled_eta(self.eta_, first)
            columns["copy_of"] = pd.Series(names[first]).where(is_copy)
        table = pd.DataFrame(columns).drop(index=self.covariates_)
        return table.sort_values("rank", kind="stable")

    def interaction_table(self) -> pd.DataFrame:
        """Return the pairs of features that do better together than apart, strongest first.

        A pair is listed if its product adds to a smooth curve of each of its features, on the
        outcome's own scale, by more than the best of all pairs would by chance.

        Returns
        -------
        DataFrame
            With ``feature_1``, ``feature_2``, ``column_1``, ``column_2``, ``strength`` and
            ``p_value``. The strength is the share that the pair explains of the variance that the
            other features leave. The p-value allows for the search, and is at most 0.01.
        """
        check_is_fitted(self)
        if not hasattr(self, "_effects"):
            raise ValueError("This model was saved without its interactions. Fit it again.")
        names, effects = feature_names(self), self._effects.found
        first, second = effects.pairs.T
        return pd.DataFrame(
            {
                "feature_1": names[first],
                "feature_2": names[second],
                "column_1": first,
                "column_2": second,
                "strength": effects.strengths,
                "p_value": effects.p_values,
            }
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
