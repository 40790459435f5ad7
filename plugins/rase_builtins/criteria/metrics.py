"""Metrics: from the predictions of B candidates to B losses."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from rase_builtins.criteria import metric_kernels
from rase_core.arrays import Array, frozen
from rase_core.errors import IncompatibleError, name_of
from rase_core.protocols.learner import SMALLEST_PROBABILITY, Method


@dataclass(frozen=True)
class Metric:
    """A loss of many candidates at once. Lower wins.

    Parameters
    ----------
    function : callable
        ``function(y, predictions, weights)`` returns shape (B,).
    method : {"predict", "predict_proba", "predict_log_proba"}, default="predict"
        Which predictions it gets: shape (B, rows), or (B, rows, K).
    """

    function: Callable[[Array, Array, Array], Array]
    method: Method = "predict"

    def __repr__(self) -> str:
        return f"Metric({name_of(self.function)}, {self.method!r})"


def _sum_of(kernel: Callable[..., None], predictions: Array, y: Array, weights: Array) -> Array:
    out = np.empty(len(predictions))
    kernel(frozen(predictions), frozen(y), frozen(weights), out)
    return out / weights.sum()


def error(y: Array, labels: Array, weights: Array) -> Array:
    """Return the weighted share of wrong rows."""
    # Rounding keeps equal errors tied, whichever rows they fall on.
    return _sum_of(metric_kernels.weighted_mistakes, labels, y, weights).round(12)


def balanced_error(y: Array, labels: Array, weights: Array) -> Array:
    """Return the mean over classes of their error rates."""
    return error(y, labels, weights / np.bincount(y, weights)[y])


def brier(y: Array, proba: Array, weights: Array) -> Array:
    """Return half the mean squared distance to the class indicators: (p - y)^2 for two classes."""
    indicators = (y == np.arange(proba.shape[2])[:, None]).astype(float)
    return (
        _sum_of(metric_kernels.weighted_squares, proba.transpose(0, 2, 1), indicators, weights) / 2
    )


def log_loss(y: Array, log_proba: Array, weights: Array) -> Array:
    """Return the mean of -log p(y | x), with p floored at 1e-15."""
    by_class = log_proba.transpose(0, 2, 1).reshape(len(log_proba), -1)
    own = by_class.take(y * len(y) + np.arange(len(y)), axis=1)
    return -np.maximum(own, np.log(SMALLEST_PROBABILITY), out=own) @ weights / weights.sum()


def negative_auc(y: Array, proba: Array, weights: Array) -> Array:
    """Return -AUC; for more than two classes, the mean of each class against the rest."""
    present = np.unique(y)
    out = np.zeros(len(proba))
    if len(present) < 2:
        return out - 0.5
    classes = present[1:] if proba.shape[2] == 2 else present
    for k in classes:
        scores, positive, negative = frozen(proba[:, :, k]), weights * (y == k), weights * (y != k)
        metric_kernels.concordance(
            scores,
            scores.argsort(axis=1),
            positive / positive.sum(),
            negative / negative.sum(),
            out,
        )
    return (-out / len(classes)).round(12)


def squared_error(y: Array, values: Array, weights: Array) -> Array:
    """Return the mean squared error."""
    return _sum_of(metric_kernels.weighted_squares, values[:, None], y[None], weights)


def absolute_error(y: Array, values: Array, weights: Array) -> Array:
    """Return the mean absolute error."""
    return np.abs(values - y) @ weights / weights.sum()


_FOR_CLASSES = {
    "error": Metric(error),
    "balanced_error": Metric(balanced_error),
    "brier": Metric(brier, "predict_proba"),
    "log_loss": Metric(log_loss, "predict_log_proba"),
    "auc": Metric(negative_auc, "predict_proba"),
}
_FOR_NUMBERS = {"squared_error": Metric(squared_error), "absolute_error": Metric(absolute_error)}


def _one_at_a_time(function: Callable[..., float], n_classes: int) -> Metric:
    """Wrap a function in the style of ``sklearn.metrics``, which may be a score or a loss."""
    names = list(signature(function).parameters)
    wants_proba = bool(n_classes) and bool({"y_score", "y_proba", "y_prob"} & set(names[1:2]))

    def losses(y: Array, predictions: Array, weights: Array) -> Array:
        options = {"sample_weight": weights} if "sample_weight" in names else {}
        if n_classes:
            perfect, wrong = y, (y + 1) % n_classes
        else:
            perfect, wrong = y, y + np.ptp(y) + 1
        if wants_proba:
            outputs = 1 if n_classes == 2 else slice(None)
            predictions = predictions[:, :, outputs]
            perfect, wrong = np.eye(n_classes)[[perfect, wrong]][:, :, outputs]
        values = np.array([function(y, row, **options) for row in (perfect, wrong, *predictions)])
        return -values[2:] if values[0] > values[1] else values[2:]

    return Metric(losses, "predict_proba" if wants_proba else "predict")


def as_metric(metric: Any, n_classes: int) -> Metric:
    """Interpret a name, a `Metric`, or a function ``(y_true, y_pred)`` of one candidate."""
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        return _one_at_a_time(metric, n_classes)
    known = _FOR_CLASSES if n_classes else _FOR_NUMBERS
    if metric == "auto":
        return next(iter(known.values()))
    if metric in known:
        return known[metric]
    if metric in _FOR_CLASSES:
        raise IncompatibleError(f"the metric {metric!r} needs classes, not a numeric response")
    raise ValueError(f"Unknown metric {metric!r}. Choose from {', '.join(known)}, or a function.")
