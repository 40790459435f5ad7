"""The base of learners that fit one estimator for each subspace, and their models."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.dummy import DummyClassifier

from rase_builtins.kernels.moments import spread
from rase_builtins.learners.cloning import clone_and_fit
from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Learner, TableModels, log_of
from rase_core.protocols.storable import Storable
from rase_core.protocols.target import Method

_MARGIN_SLOPE = 2.0  # a margin of 1 then reads as a probability of 0.88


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
            elif gives_scores(estimator):
                classes = np.asarray(getattr(estimator, "classes_", range(self.n_classes)), int)
                values[:, classes] = _probabilities(estimator, X[:, subspace])
            else:
                return NotImplemented
        if not self.n_classes:
            return out * self.response_scale + self.response_center
        return log_of(out) if method == "predict_log_proba" else out


def gives_scores(estimator: Any) -> bool:
    """Return whether a classifier has probabilities or margins."""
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
            except np.linalg.LinAlgError, FloatingPointError:
                models.estimators.append(None)
        return models
