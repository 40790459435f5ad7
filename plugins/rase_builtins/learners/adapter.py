"""Any scikit-learn estimator as a learner."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from rase_builtins.learners.cloning import clone_and_fit, last_step, steps_of
from rase_builtins.learners.likelihood import GAUSSIAN, tweedie_deviance, tweedie_power
from rase_builtins.learners.one_by_one import EstimatorLearner, gives_scores
from rase_builtins.learners.survival_adapter import is_for_survival, standard_risks, with_records
from rase_core.arrays import Array
from rase_core.errors import IncompatibleError, PluginError
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner


class Adapter(EstimatorLearner):
    """Any scikit-learn estimator as a learner: it is cloned and fitted on each subspace.

    An estimator passed as ``learner`` is wrapped in this. An unset ``random_state`` becomes 0. A
    classifier with only ``decision_function`` gets uncalibrated probabilities from its margins.

    Parameters
    ----------
    estimator : estimator
        A classifier, a regressor, or an estimator of scikit-survival, whose risks are standardised.
    """

    standardizes_columns = False
    standardizes_response = False

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def name(self) -> str:
        """The class name of the estimator, or of a pipeline's last step."""
        return type(last_step(self.estimator)[1]).__name__

    @property
    def tasks(self) -> tuple[str, ...]:  # type: ignore[override]
        """What the estimator's tags say, or both tasks if they do not say."""
        if is_for_survival(last_step(self.estimator)[1]):
            return ("survival",)
        kinds = {"classifier": ("classification",), "regressor": ("regression",)}
        return kinds.get(get_tags(self.estimator).estimator_type, ("classification", "regression"))

    @property
    def accepts_nan(self) -> bool:
        """Whether the estimator accepts NaN; of a pipeline, the first step that must use it."""
        *early, last = steps_of(self.estimator)
        first = next((step for step in early if not _hands_on_nan(step)), last)
        # A column transformer's tags say nothing of its parts.
        return get_tags(first).input_tags.allow_nan or hasattr(first, "transformers")

    @property
    def has_probabilities(self) -> bool:
        """Whether the estimator has ``predict_proba`` or ``decision_function``."""
        return gives_scores(self.estimator)

    @property
    def is_gaussian(self) -> bool:
        """Whether a regressor's deviance is n log(RSS / n)."""
        return tweedie_power(self.estimator) == GAUSSIAN

    def fitter(self, data: Data) -> Callable[[Array], Any]:
        """Fit a clone of the estimator."""
        if is_for_survival(final := last_step(self.estimator)[1]):
            return standard_risks(clone_and_fit(self.estimator, with_records(data)), final)
        return clone_and_fit(self.estimator, data)

    def deviance(self, data: Data, batch: Batch) -> Array:
        """Return a Poisson, gamma or Tweedie regressor's own deviance, and refuse other losses."""
        if data.n_classes or (power := tweedie_power(self.estimator)) == GAUSSIAN:
            return NotImplemented
        if power is None:
            raise IncompatibleError(
                "it is not a least-squares, Poisson, gamma or Tweedie model, so its deviance is "
                "unknown (Learner.deviance)"
            )
        models = self.fit_batch(data, batch)
        means = models.evaluate(data, "predict")
        deviances = [tweedie_deviance(data.y, each, data.weights, power) for each in means]
        return np.where(models.ok, deviances, np.inf)

    def n_parameters(self, data: Data, batch: Batch) -> Array:
        """Return (K - 1) d, or d for regression, if the estimator is a linear model."""
        if data.n_classes and not hasattr(self.estimator, "predict_proba"):
            return NotImplemented
        fitted = self.fit_batch(data, batch.take(slice(1))).estimators[0]
        if not hasattr(last_step(getattr(fitted, "_estimator", fitted))[1], "coef_"):
            return NotImplemented
        return max(data.n_classes - 1, 1) * batch.sizes


def _hands_on_nan(step: Any) -> bool:
    """Return whether a step is a scaler or a selector that leaves gaps for the next one."""
    modules = "sklearn.preprocessing._data", "sklearn.feature_selection"
    return type(step).__module__.startswith(modules) and get_tags(step).input_tags.allow_nan


def as_learner(candidate: Any) -> Learner:
    """Return a `Learner` as it is, and wrap a scikit-learn estimator."""
    if isinstance(candidate, Learner):
        return candidate
    needs = ("fit", "predict", "get_params", "__sklearn_tags__")
    if isinstance(candidate, type) or not all(hasattr(candidate, need) for need in needs):
        raise PluginError(
            f"{candidate!r} is not a learner. Pass a name, or an instance (not the class) of a "
            "Learner or of a scikit-learn estimator: a BaseEstimator with fit and predict."
        )
    return Adapter(candidate)
