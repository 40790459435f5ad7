"""The RaSE regressor."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import RegressorMixin

from rase_core.arrays import Array
from rase_core.engine.block import Plan
from rase_core.engine.out_of_bag import HeldOutFold, pool
from rase_core.ensemble.stacking import squared_loss
from rase_core.protocols.data import Data
from rase_plugins._estimators.predictor import SubspacePredictor, training_sample
from rase_plugins._inputs.mixins import CheckedScoreMixin
from rase_plugins._plugins.lookup import NamedLearner


class RaSERegressor(CheckedScoreMixin, RegressorMixin, SubspacePredictor):
    """Random subspace ensemble for a numeric response: f(x) = mean_b f_b(x).

    f_b is the learner fitted on the best of group b's B2 subspaces. Errors are mean squared
    errors. The attributes are those of `RaSEClassifier`, less ``classes_`` and ``threshold_``.

    Parameters
    ----------
    learner : str, Learner, estimator, list or dict, default="auto"
        The base learner. "auto" stacks least squares and kNN.
    criterion : str or callable, default="auto"
        The learner's own default, or for several learners a held-out squared error.
    distribution : str or callable, default="evolving"
        It draws subspaces.
    n_candidates : int, "auto" or "published", default="auto"
        As in `RaSEClassifier`, but the same in every round.
    learner_sampler, n_estimators, max_features, n_iter, max_samples
        As in `RaSEClassifier`.
    stacking, oob_score, warm_start, tracking, plugins, n_jobs, random_state, verbose
        As in `RaSEClassifier`.
    """

    def __init__(
        self,
        learner: Any = "auto",
        *,
        criterion: Any = "auto",
        distribution: Any = "evolving",
        learner_sampler: Any = "adaptive",
        n_estimators: int = 200,
        n_candidates: int | str = "auto",
        max_features: Any = "auto",
        n_iter: int | str = "auto",
        max_samples: float | str | None = "auto",
        stacking: bool | str = "auto",
        oob_score: bool | str = "auto",
        warm_start: bool = False,
        tracking: Any = True,
        plugins: Sequence[object] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.learner = learner
        self.criterion = criterion
        self.distribution = distribution
        self.learner_sampler = learner_sampler
        self.n_estimators = n_estimators
        self.n_candidates = n_candidates
        self.max_features = max_features
        self.n_iter = n_iter
        self.max_samples = max_samples
        self.stacking = stacking
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.tracking = tracking
        self.plugins = plugins
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _task(self, given: Any, y: Array, learners: list[NamedLearner] | None) -> str:
        return "regression"

    def _assess(self, data: Data, held_out: Sequence[HeldOutFold], plan: Plan) -> dict[str, float]:
        train = training_sample(data, plan)
        rows = {"training": (train, train.y, train.weights), "validation": data.validation}
        metrics = {
            f"{name}_error": squared_loss(self._ensemble.average(part[0], False), *part[1:])
            for name, part in rows.items()
            if part
        }
        return metrics | {"oob_error": squared_loss(*pool(held_out))} if held_out else metrics

    def predict(self, X: Any) -> Array:
        """Return the members' mean prediction for each row."""
        X = self._checked(X)
        return self._ensemble.average(X, False)

    def member_predictions(self, X: Any) -> Array:
        """Return each member's predictions, of shape (B1, m)."""
        X = self._checked(X)
        return self._ensemble.outputs(X, "predict")
