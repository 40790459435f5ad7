"""The RaSE regressor."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from rase_core.arrays import Array
from rase_core.engine.loop import Model
from rase_core.engine.recipe import Recipe
from rase_core.protocols.data import Data
from rase_plugins._estimators.predictor import SubspacePredictor
from rase_plugins._inputs.labels import check_exposure, check_same_order, check_target
from rase_plugins._inputs.task import numeric_task
from rase_plugins._plugins.lookup import Lookup, is_rule
from rase_plugins._recipes import defaults


class RaSERegressor(RegressorMixin, SubspacePredictor):
    """Random subspace ensemble for a numeric response: f(x) = mean_b f_b(x).

    f_b is the learner fitted on the best of contest b's B2 subspaces. Errors are mean squared
    errors. The attributes are those of `RaSEClassifier`, less ``classes_`` and ``threshold_``,
    and with ``oob_prediction_`` in place of ``oob_decision_function_``. With an exposure, that
    and the errors are of rates.

    Parameters
    ----------
    learner : str, Learner, estimator, list or dict, default="auto"
        The base learner. "auto" is least squares on clipped columns and on normal scores, and kNN
        on raw and on scaled columns.
    task : str or subclass of Target, default="auto"
        "regression", "counts" or a plugin's. Counts are never predicted below zero, and add
        Poisson's model to the default learners. "auto" is counts if y is whole and never negative,
        or has an exposure.
    criterion : str or callable, default="auto"
        The learner's own default, or for several learners a held-out squared error.
    distribution : str or callable, default="auto"
        It draws subspaces. "auto" is "evolving". For the default learners it also favours
        the best pairs, and among over 1,000 features those that go best with y.
    n_candidates : int, list, dict, "auto" or "published", default="auto"
        As in `RaSEClassifier`, but "auto" is the same in every round, and 130 for the default
        learners.
    learner_sampler, n_estimators, n_lineages, max_features, n_iter, max_samples, shortlist
        As in `RaSEClassifier`.
    covariates, stacking, blend, oob_score
        As in `RaSEClassifier`.
    warm_start, checkpoint, tracking, plugins, n_jobs, random_state, verbose
        As in `RaSEClassifier`.
    """

    _rules = defaults.Predicting()

    def __init__(
        self,
        learner: Any = "auto",
        *,
        task: Any = "auto",
        covariates: Any = None,
        criterion: Any = "auto",
        distribution: Any = "auto",
        learner_sampler: Any = "adaptive",
        n_estimators: int = 200,
        n_lineages: int | str = "auto",
        n_candidates: Any = "auto",
        max_features: Any = "auto",
        n_iter: Any = "auto",
        max_samples: float | str | None = "auto",
        shortlist: Any = "auto",
        stacking: bool | str = "auto",
        blend: Any = "auto",
        oob_score: bool | str = "auto",
        warm_start: bool = False,
        checkpoint: Any = None,
        tracking: Any = True,
        plugins: Sequence[object] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.learner = learner
        self.task = task
        self.covariates = covariates
        self.criterion = criterion
        self.distribution = distribution
        self.learner_sampler = learner_sampler
        self.n_estimators = n_estimators
        self.n_lineages = n_lineages
        self.n_candidates = n_candidates
        self.max_features = max_features
        self.n_iter = n_iter
        self.max_samples = max_samples
        self.shortlist = shortlist
        self.stacking = stacking
        self.blend = blend
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.tracking = tracking
        self.plugins = plugins
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _task(self, given: Any, y: Any, lookup: Lookup, has_exposure: bool) -> Any:
        if not is_rule(self.task, "auto"):
            if lookup.target(self.task).task == "classification":
                raise ValueError("For task='classification', use RaSEClassifier.")
            return self.task
        learners = None if is_rule(self.learner, "auto") else lookup.learners(self.learner)
        return "counts" if has_exposure else numeric_task(y, learners)

    def _publish(self, model: Model, recipe: Recipe, data: Data) -> None:
        super()._publish(model, recipe, data)
        self.task_, self.oob_prediction_ = data.target.task, model.held_out

    def predict(self, X: Any, exposure: Any = None) -> Array:
        """Return the members' mean for each row, blended with any other learners.

        Parameters
        ----------
        X : array-like of shape (m, p)
            The features.
        exposure : array-like of shape (m,), optional
            If ``fit`` had one. Without it, the prediction is the rate for one unit of exposure.
        """
        rates = self._average(X)
        if exposure is None:
            return rates
        if not self._has_exposure():
            raise ValueError("This model was fitted without an exposure. Leave it out here too.")
        check_same_order(X, exposure=exposure)
        return rates * check_exposure(exposure, len(rates))

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """Return the R^2 of the predictions.

        Parameters
        ----------
        X, y, sample_weight, exposure
            As in ``fit``. If that had an exposure, so must this.
        """
        check_same_order(X, y=y, sample_weight=sample_weight)
        predictions = self.predict(X, exposure)
        if exposure is None and self._has_exposure():
            raise ValueError("This model was fitted with an exposure. Pass that of these rows.")
        return float(r2_score(check_target(y, None), predictions, sample_weight=sample_weight))

    def _has_exposure(self) -> bool:
        return getattr(self._ensemble.target, "mean_exposure", None) is not None

    def member_predictions(self, X: Any) -> Array:
        """Return each member's predictions, of shape (B1, m)."""
        return self._outputs(X, "predict")
