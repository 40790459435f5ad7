"""Learners that fit one scikit-learn style estimator for each subspace."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from rase_builtins.kernels.moments import spread
from rase_builtins.learners.likelihood import GAUSSIAN, tweedie_deviance, tweedie_power
from rase_builtins.learners.survival_adapter import is_for_survival, standard_risks, with_records
from rase_builtins.weights import are_equal, rows_in_proportion
from rase_core.arrays import Array
from rase_core.errors import IncompatibleError, PluginError
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Learner, TableModels, log_of
from rase_core.protocols.storable import Storable
from rase_core.protocols.target import Method

_MARGIN_SLOPE = 2.0  # a margin of 1 then reads as a probability of 0.88
_IMMUTABLE = (type(None), int, float, str)


@dataclass(eq=False)
class EstimatorModels(TableModels, Storable):
    """One fitted estimator for each subspace, or None where the fit failed numerically.

    The estimators see ``(X[:, used] - center) / scale``, and a response in like manner.
    """

    batch: Batch
    used: Array
    center: Array
    scale: Array
    n_classes: int
    estimators: list[Any]
    response_center: float = 0.0
    response_scale: float = 1.0

    def check(self) -> None:
        """Refuse fields that do not match the columns in use, or the subspaces."""
        n_used = len(self.require_indices("used", range(2**31), None))
        self.require_array("center", n_used)
        self.require_array("scale", n_used)
        count = len(self.require_batch("batch", n_used))
        self.require(len(self.estimators) == count, "some estimators are missing")

    @property
    def ok(self) -> Array:
        """False where the fit failed."""
        return np.array([estimator is not None for estimator in self.estimators])

    def inputs(self, table: Table) -> Array:
        """Return the columns in use, as the estimators see them."""
        return (table.take(self.used) - self.center) / self.scale

    def evaluate(self, table: Table, method: Method) -> Array:
        """Ask each estimator in turn."""
        X = self.inputs(table)
        shape = (len(self.batch), len(X), self.n_classes)
        out = np.zeros(shape[:2] if method == "predict" else shape)
        for values, estimator, subspace in zip(out, self.estimators, self.batch, strict=True):
            if estimator is None:
                continue
            if method == "predict":
                values[:] = np.ravel(estimator.predict(X[:, subspace]))
            elif _gives_scores(estimator):
                classes = np.asarray(getattr(estimator, "classes_", range(self.n_classes)), int)
                values[:, classes] = _probabilities(estimator, X[:, subspace])
            else:
                return NotImplemented
        if not self.n_classes:
            return out * self.response_scale + self.response_center
        return log_of(out) if method == "predict_log_proba" else out


def _gives_scores(estimator: Any) -> bool:
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def _probabilities(estimator: Any, X: Array) -> Array:
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)
    margins = _MARGIN_SLOPE * estimator.decision_function(X)
    if margins.ndim == 1:
        margins = np.column_stack([np.zeros(len(X)), margins])
    return softmax(margins, axis=1)


class EstimatorLearner(Learner):
    """The base of learners that fit one subspace at a time. A subclass overrides `fitter`.

    Attributes
    ----------
    standardizes_columns : bool
        Whether the estimators see each column with mean 0 and variance 1. True by default.
    standardizes_response : bool
        The same for a numeric response. Predictions are in the original units.
    """

    is_batched = False
    max_columns = None
    standardizes_response = True

    @property
    def standardizes_columns(self) -> bool:
        """True, unless a subclass says otherwise."""
        return True

    def fitter(self, data: Data) -> Callable[[Array], Any]:
        """Prepare to fit many subspaces to the same rows.

        Parameters
        ----------
        data : Data
            The rows, for their ``y`` and ``weights``. They may lack a class, but hold two.

        Returns
        -------
        callable
            A function from one subspace's columns, of shape (n, d), to a new fitted object with
            ``predict``, and perhaps ``predict_proba`` or ``decision_function``. If it raises
            ``LinAlgError`` or ``FloatingPointError``, that subspace loses.
        """
        raise NotImplementedError(f"{type(self).__name__} must define fitter(data).")

    def fit_batch(self, data: Data, batch: Batch) -> EstimatorModels:
        """Fit one estimator on each subspace."""
        used, local = batch.compact()
        center, scale = data.center[used], data.scale[used]
        if not self.standardizes_columns:
            center, scale = np.zeros_like(center), np.ones_like(scale)
        models = EstimatorModels(local, used, center, scale, data.n_classes, [])
        X = models.inputs(data)
        if self.standardizes_response and not data.n_classes and data.y.ndim == 1:
            models.response_center, models.response_scale = float(data.y.mean()), spread(data.y)
            data = replace(data, y=(data.y - models.response_center) / models.response_scale)
        has_one_class = data.n_classes and np.ptp(data.y) == 0
        fit = clone_and_fit(DummyClassifier(), data) if has_one_class else self.fitter(data)
        for subspace in local:
            try:
                models.estimators.append(fit(X[:, subspace]))
            except (np.linalg.LinAlgError, FloatingPointError):
                models.estimators.append(None)
        return models


def _last_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix that routes a fit parameter to the final estimator, and that estimator."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, final = _last_step(step)
    return f"{name}__{prefix}", final


def _steps(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [] if estimator in (None, "passthrough") else [estimator]
    return [inner for _, step in estimator.steps for inner in _steps(step)]


def _hands_on_nan(step: Any) -> bool:
    """Return whether a step is a scaler or a selector that leaves gaps for the next one."""
    modules = "sklearn.preprocessing._data", "sklearn.feature_selection"
    return type(step).__module__.startswith(modules) and get_tags(step).input_tags.allow_nan


def clone_and_fit(estimator: Any, data: Data) -> Callable[[Array], Any]:
    """Return a function that fits a seeded clone to ``data``'s labels and weights."""
    template = clone(estimator)
    for name, value in template.get_params().items():
        if name.endswith("random_state") and value is None:
            template.set_params(**{name: 0})
        elif name.endswith("decision_function_shape"):  # margins must be one for each class
            template.set_params(**{name: "ovr"})
    prefix, final = _last_step(template)
    rows: Any = slice(None)
    options = {}
    if not are_equal(data.weights) and has_fit_parameter(final, "sample_weight"):
        for step in (prefix, *_steps_that_request_weights(template)):
            options[f"{step}sample_weight"] = data.weights.copy()
    elif not are_equal(data.weights):
        rows = rows_in_proportion(data.weights)
    y = data.y[rows].copy()
    lacks_a_class = data.n_classes and not data.class_weights.all()
    # With nothing in it that a fit could change, a shallow copy is a clone.
    is_flat = all(isinstance(value, _IMMUTABLE) for value in vars(template).values())
    is_plain = is_flat and type(template).__module__.startswith("sklearn.")
    is_validated = False

    def fit(X: Array) -> Any:
        nonlocal is_validated
        model = copy(template) if is_plain else clone(template)
        # The options name their steps, which metadata routing forbids. Parameters are checked
        # by the first fit. Only a plain estimator is sure to make no NaN of its own on the way.
        with config_context(
            enable_metadata_routing=False,
            skip_parameter_validation=is_validated or None,
            assume_finite=bool(is_plain and np.isfinite(X).all()) or None,
        ):
            if lacks_a_class:
                model = _Recoded(model, y).fit(X[rows], options)
            else:
                model.fit(X[rows], y, **options)
        is_validated = True
        return model

    return fit


def _steps_that_request_weights(estimator: Any, prefix: str = "") -> Iterator[str]:
    """Yield the prefix of each step on which ``set_fit_request(sample_weight=True)`` was called."""
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            yield from _steps_that_request_weights(step, f"{prefix}{name}__")
    elif (
        hasattr(estimator, "get_metadata_routing")
        and has_fit_parameter(estimator, "sample_weight")
        and estimator.get_metadata_routing().consumes("fit", ["sample_weight"])
    ):
        yield prefix


class _Recoded:
    """A classifier of rows that lack some classes, for estimators that want 0..K-1 with no gap."""

    def __init__(self, estimator: Any, y: Array) -> None:
        self._estimator = estimator
        self.classes_, self._codes = np.unique(y, return_inverse=True)

    def fit(self, X: Array, options: dict[str, Any]) -> "_Recoded":
        self._estimator.fit(X, self._codes, **options)
        for method in ("predict_proba", "decision_function"):
            if hasattr(self._estimator, method):
                setattr(self, method, getattr(self._estimator, method))
        return self

    def predict(self, X: Array) -> Array:
        return self.classes_[np.ravel(self._estimator.predict(X)).astype(int)]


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
        return type(_last_step(self.estimator)[1]).__name__

    @property
    def tasks(self) -> tuple[str, ...]:  # type: ignore[override]
        """What the estimator's tags say, or both tasks if they do not say."""
        if is_for_survival(_last_step(self.estimator)[1]):
            return ("survival",)
        kinds = {"classifier": ("classification",), "regressor": ("regression",)}
        return kinds.get(get_tags(self.estimator).estimator_type, ("classification", "regression"))

    @property
    def accepts_nan(self) -> bool:
        """Whether the estimator accepts NaN; of a pipeline, the first step that must use it."""
        *early, last = _steps(self.estimator)
        first = next((step for step in early if not _hands_on_nan(step)), last)
        # A column transformer's tags say nothing of its parts.
        return get_tags(first).input_tags.allow_nan or hasattr(first, "transformers")

    @property
    def has_probabilities(self) -> bool:
        """Whether the estimator has ``predict_proba`` or ``decision_function``."""
        return _gives_scores(self.estimator)

    @property
    def is_gaussian(self) -> bool:
        """Whether a regressor's deviance is n log(RSS / n)."""
        return tweedie_power(self.estimator) == GAUSSIAN

    def fitter(self, data: Data) -> Callable[[Array], Any]:
        """Fit a clone of the estimator."""
        if is_for_survival(final := _last_step(self.estimator)[1]):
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
        if not hasattr(_last_step(getattr(fitted, "_estimator", fitted))[1], "coef_"):
            return NotImplemented
        return max(data.n_classes - 1, 1) * batch.sizes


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
