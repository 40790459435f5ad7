"""Criteria that apply a metric to predictions."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator

from rase_builtins.criteria.metrics import Metric, as_metric
from rase_core.arrays import Array
from rase_core.protocols.candidates import Candidates
from rase_core.protocols.data import Data
from rase_core.protocols.target import Method


class PredictiveCriterion(BaseEstimator):
    """The base of criteria that apply a metric to the predictions of some rows.

    A subclass overrides `predictions`.

    Parameters
    ----------
    metric : str, Metric, scorer or callable, default="auto"
        As in `CrossValidation`.

    Attributes
    ----------
    measures_prediction : bool
        True: the score is a loss of predictions, so different learners can be compared by it.
    """

    measures_prediction = True

    def __init__(self, metric: Any = "auto") -> None:
        self.metric = metric

    def __call__(self, candidates: Candidates) -> Array:
        """Return each candidate's loss."""
        metric = candidates.data.memo(self.metric_for)
        return metric.function(*self.predictions(candidates, metric.method))

    def metric_for(self, data: Data) -> Metric:
        """Return ``metric`` as a `Metric` for these rows."""
        if (own := dict(data.target.metrics)) and not isinstance(self.metric, Metric):
            name = next(iter(own)) if self.metric == "auto" else self.metric
            if name not in list(own):
                raise ValueError(
                    f"Unknown metric {name!r} for {data.target.task}. Choose from "
                    f"{', '.join(own)}, or pass a Metric."
                )
            return own[name]
        return as_metric(self.metric, data.n_classes, getattr(data.target, "labels", None))

    def predictions(self, candidates: Candidates, method: Method) -> tuple[Array, Array, Array]:
        """Choose m rows and predict them.

        Parameters
        ----------
        candidates : Candidates
            The B candidates to score.
        method : {"predict", "predict_proba", "predict_log_proba"}
            The predictions that the metric needs.

        Returns
        -------
        y : ndarray of shape (m,)
            The true class codes or responses.
        predictions : ndarray of shape (B, m) or (B, m, K)
            Each candidate's predictions.
        weights : ndarray of shape (m,)
            The rows' weights.
        """
        raise NotImplementedError(f"{type(self).__name__} must define predictions().")


class Training(PredictiveCriterion):
    """The loss on the rows that the candidate was fitted on.

    Parameters
    ----------
    metric : str, Metric, scorer or callable, default="auto"
        As in `CrossValidation`.
    """

    @property
    def name(self) -> str:
        """Either "auc" or "training"."""
        return "auc" if self.metric == "auc" else "training"

    def predictions(self, candidates: Candidates, method: Method) -> tuple[Array, Array, Array]:
        """Predict the training rows."""
        return candidates.y, candidates.predict(method=method), candidates.weights


class Validation(PredictiveCriterion):
    """The loss on the ``X_val`` and ``y_val`` given to ``fit``.

    Parameters
    ----------
    metric : str, Metric, scorer or callable, default="auto"
        As in `CrossValidation`.
    """

    name = "validation"

    def predictions(self, candidates: Candidates, method: Method) -> tuple[Array, Array, Array]:
        """Predict the validation rows."""
        if candidates.data.validation is None:
            raise ValueError("The criterion 'validation' needs X_val and y_val.")
        table, y, weights = candidates.data.validation
        return y, candidates.predict(table, method), weights


class LeaveOneOut(PredictiveCriterion):
    """The loss when each row, or each group, is predicted from all the others.

    Parameters
    ----------
    metric : str, Metric, scorer or callable, default="auto"
        As in `CrossValidation`.
    """

    name = "loo"

    def predictions(self, candidates: Candidates, method: Method) -> tuple[Array, Array, Array]:
        """Predict each row from the others."""
        return candidates.y, candidates.leave_one_out(method), candidates.weights


class CrossValidation(PredictiveCriterion):
    """The loss of the held-out predictions, pooled over the splits.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test), default=5
        A number of folds is stratified by class, and keeps groups whole. A splitter or an
        iterable indexes the rows as they were given to ``fit``.
    metric : str, Metric, scorer or callable, default="auto"
        "error", "balanced_error", "brier", "log_loss" or "auc" for classes; "squared_error",
        "absolute_error" or "poisson_deviance" for numbers and counts; "c_index" or
        "partial_likelihood" for survival. "auto" is the first of each. A scikit-learn scorer, or
        its name, sees the labels as they were given. A function ``(y_true, y_pred)`` sees class
        codes; whether it is a loss or a score is settled by comparing perfect predictions with
        shuffled ones. Both are called once for each candidate, which loses if they give NaN.
    """

    name = "cv"

    def __init__(self, cv: Any = 5, metric: Any = "auto") -> None:
        self.cv = cv
        self.metric = metric

    def __setattr__(self, name: str, value: Any) -> None:
        # A generator can be read once and cannot be cloned, whether __init__ or set_params got it.
        is_generator = name == "cv" and isinstance(value, Iterator)
        super().__setattr__(name, list(value) if is_generator else value)

    def predictions(self, candidates: Candidates, method: Method) -> tuple[Array, Array, Array]:
        """Predict the test rows of every split."""
        rows, predictions = candidates.held_out(self.cv, method)
        return candidates.y[rows], predictions, candidates.weights[rows]
