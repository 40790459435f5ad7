"""RaSE for a time to an event."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rase_builtins.risk_sets import RiskSets
from rase_builtins.survival import Survival
from rase_core.arrays import Array
from rase_core.engine.loop import Model
from rase_core.engine.recipe import Recipe
from rase_core.protocols.data import Data
from rase_plugins._estimators.predictor import SubspacePredictor
from rase_plugins._inputs.labels import check_outcome, check_same_order, read_outcome
from rase_plugins._inputs.training import check_weights
from rase_plugins._plugins.lookup import Lookup
from rase_plugins._recipes import defaults


class RaSESurvival(SubspacePredictor):
    """Random subspace ensemble for survival: S(t | x) = exp(-H(t) exp(s r(x))), r = mean_b r_b.

    r_b is the log hazard from the learner fitted on the best of contest b's B2 subspaces. The slope
    s and the baseline H are fitted to the out-of-bag risks. y is a structured array or a frame with
    two columns, in either order: the event, as True or 1 where it was observed, and the time.
    Errors are 1 - Harrell's C.

    Parameters
    ----------
    learner : str, Learner, estimator, list or dict, default="auto"
        The base learner, which may be any estimator of scikit-survival. "auto" is Cox's model, made
        robust to skew and wild cells.
    criterion : str or callable, default="auto"
        The learner's own default, or for several learners the held-out C index.
    covariates, distribution, learner_sampler, n_estimators, n_lineages, n_candidates
        As in `RaSERegressor`.
    max_features, n_iter, max_samples, stacking, blend, oob_score
        As in `RaSERegressor`.
    warm_start, checkpoint, tracking, plugins, n_jobs, random_state, verbose
        As in `RaSEClassifier`.

    Attributes
    ----------
    unique_times_ : ndarray
        The distinct training times, at which the curves may step.
    baseline_ : Baseline
        Its ``times``, the ``hazard`` H at each, the ``slope`` s, and the ``center`` of the risks.
    oob_prediction_ : ndarray of shape (n,), or None
        Each training row's risk, from members that never saw it.
    eta_, ranking_, blend_, dense_share_, oob_error_ and the rest
        As in `RaSERegressor`.
    """

    _rules = defaults.Predicting()

    def __init__(
        self,
        learner: Any = "auto",
        *,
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

    def _task(self, given: Any, y: Any, lookup: Lookup, has_exposure: bool) -> str:
        return "survival"

    def _publish(self, model: Model, recipe: Recipe, data: Data) -> None:
        super()._publish(model, recipe, data)
        self.oob_prediction_, self.baseline_ = model.held_out, model.threshold
        self.unique_times_ = self.baseline_.times

    def predict(self, X: Any) -> Array:
        """Return each row's risk r(x). The higher it is, the earlier the event is expected."""
        return self._average(X)

    def predict_survival_function(self, X: Any, times: Any = None) -> Array:
        """Return the chance that each row has no event up to each time.

        Parameters
        ----------
        X : array-like of shape (m, p)
            The features.
        times : array-like of shape (t,), optional
            The default is ``unique_times_``. Beyond the last of those, the curves stay level.

        Returns
        -------
        ndarray of shape (m, t)
        """
        risks = self.predict(X)
        times = self.unique_times_ if times is None else np.atleast_1d(np.asarray(times, float))
        if times.ndim != 1 or np.isnan(times).any():
            raise ValueError("times must be a list of numbers, with none missing.")
        return self.baseline_.curves(risks, times)

    def member_predictions(self, X: Any) -> Array:
        """Return each member's risks, of shape (B1, m)."""
        return self._outputs(X, "predict")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's C: the share of the comparable pairs that the risks put in order.

        Parameters
        ----------
        X, y, sample_weight
            As in ``fit``. A pair weighs the product of its rows' weights.
        """
        check_same_order(X, y=y, sample_weight=sample_weight)
        risks = self.predict(X)
        coded = Survival().encode(check_outcome(read_outcome(y, len(risks)), Survival), "y")
        sets = RiskSets.of(coded, check_weights(sample_weight, len(risks)))
        if np.isnan(score := sets.concordance(risks[None])[0]):
            raise ValueError("No event in y comes before another row's time, so C is undefined.")
        return float(score)
