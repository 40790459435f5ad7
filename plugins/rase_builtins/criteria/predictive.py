"""Criteria that apply a metric to predictions."""

from typing import Any

from sklearn.base import BaseEstimator

from rase_builtins.criteria.metrics import as_metric
from rase_core.arrays import Array
from rase_core.protocols.candidates import Candidates
from rase_core.protocols.learner import Method


class PredictiveCriterion(BaseEstimator):
    """The base of criteria that measure how well a candidate predicts some rows."""

    def __init__(self, metric: Any = "auto") -> None:
        self.metric = metric

    def __call__(self, candidates: Candidates) -> Array:
        """Return each candidate's loss."""
        metric = as_metric(self.metric, candidates.n_classes)
        return metric.function(*self._predictions(candidates, metric.method))

    def _predictions(self, candidates: Candidates, method: Method) -> tuple[Array, Array, Array]:
        """Return some rows' true values, their predictions and their weights."""
        raise NotImplementedError


class Training(PredictiveCriterion):
    """The loss on the rows that the candidate was fitted on.

    Parameters
    ----------
    metric : str, Metric or callable, default="auto"
        As in `CrossValidation`.
    """

    @property
    def name(self) -> str:
        """Either "auc" or "training"."""
        return "auc" if self.metric == "auc" else "training"

    def _predictions(self, candidates: Candidates, method: Method) -> tuple[Array, Array, Array]:
        return candidates.y, candidates.predict(method=method), candidates.weights


class Validation(PredictiveCriterion):
    """The loss on the ``validation_data`` given to ``fit``.

    Parameters
    ----------
    metric : str, Metric or callable, default="auto"
        As in `CrossValidation`.
    """

    name = "validation"

    def _predictions(self, candidates: Candidates, method: Method) -> tuple[Array, Array, Array]:
        if candidates.data.validation is None:
            raise ValueError("The criterion 'validation' needs validation_data=(X, y).")
        table, y, weights = candidates.data.validation
        return y, candidates.predict(table, method), weights


class LeaveOneOut(PredictiveCriterion):
    """The loss when each row, or each group, is predicted from all the others.

    Parameters
    ----------
    metric : str, Metric or callable, default="auto"
        As in `CrossValidation`.
    """

    name = "loo"

    def _predictions(self, candidates: Candidates, method: Method) -> tuple[Array, Array, Array]:
        return candidates.y, candidates.leave_one_out(method), candidates.weights


class CrossValidation(PredictiveCriterion):
    """The loss of the held-out predictions, pooled over the splits.

    Parameters
    ----------
    cv : int, splitter or list of (train, test), default=5
        A number of folds is stratified by class, and keeps groups whole. A splitter or a list
        indexes the rows as they were given to ``fit``.
    metric : str, Metric or callable, default="auto"
        "error", "balanced_error", "brier", "log_loss" or "auc" for classes; "squared_error" or
        "absolute_error" for numbers. "auto" is the first of each. A function in the style of
        ``sklearn.metrics`` may be a loss or a score, and is called once for each candidate.
    """

    name = "cv"

    def __init__(self, cv: Any = 5, metric: Any = "auto") -> None:
        self.cv = cv
        self.metric = metric

    def _predictions(self, candidates: Candidates, method: Method) -> tuple[Array, Array, Array]:
        rows, predictions = candidates.held_out(self.cv, method)
        return candidates.y[rows], predictions, candidates.weights[rows]
