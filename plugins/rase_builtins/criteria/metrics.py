"""Metrics: from the predictions of B candidates to B losses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy
from sklearn.metrics import get_scorer, get_scorer_names

from rase_builtins.criteria import metric_kernels, scorers
from rase_builtins.criteria.bare_function import BareFunction
from rase_builtins.weights import are_equal, rows_in_proportion
from rase_core.arrays import Array, frozen
from rase_core.errors import IncompatibleError, name_of
from rase_core.protocols.learner import SMALLEST_PROBABILITY
from rase_core.protocols.target import Method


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


def poisson_deviance(y: Array, means: Array, weights: Array) -> Array:
    """Return the mean of 2 (y log(y / mu) - y + mu), with mu floored at a millionth of y's mean."""
    if y.min() < 0:
        raise IncompatibleError("the metric 'poisson_deviance' needs counts, but y is negative")
    means = np.maximum(means, 1e-6 * y.mean() or 1e-100)
    return 2 * (xlogy(y, y) - y * np.log(means) - y + means) @ weights / weights.sum()


_FOR_CLASSES = {
    "error": Metric(error),
    "balanced_error": Metric(balanced_error),
    "brier": Metric(brier, "predict_proba"),
    "log_loss": Metric(log_loss, "predict_log_proba"),
    "auc": Metric(negative_auc, "predict_proba"),
}
_FOR_NUMBERS = {
    "squared_error": Metric(squared_error),
    "absolute_error": Metric(absolute_error),
    "poisson_deviance": Metric(poisson_deviance),
}


def _one_at_a_time(
    loss: Callable[..., float], y: Array, predictions: Array, weights: Array, takes_weights: bool
) -> Array:
    """Return each candidate's ``loss(y, predictions)``, or +inf where that is undefined."""
    options = {"sample_weight": weights} if takes_weights else {}
    if not takes_weights and not are_equal(weights):
        rows = rows_in_proportion(weights)
        y, predictions = y[rows], predictions[:, rows]
    values, errors = np.full(len(predictions), np.nan), []
    for b, row in enumerate(predictions):
        try:
            with np.errstate(all="ignore"):
                values[b] = loss(y, row, **options)
        except ValueError as error:  # such as a negative mean in a Poisson deviance
            errors.append(error)
    if errors and len(errors) == len(predictions):
        raise errors[0]
    return np.where(np.isnan(values), np.inf, values)


def _of_scorer(scorer: Any, labels: Array | None) -> Metric:
    loss = partial(scorers.loss, scorer, labels)

    def losses(y: Array, predictions: Array, weights: Array) -> Array:
        try:
            return _one_at_a_time(loss, y, predictions, weights, not are_equal(weights))
        except TypeError as error:  # a scorer has no public way to say that it takes no weights
            if "sample_weight" not in str(error):
                raise
        return _one_at_a_time(loss, y, predictions, weights, False)

    return Metric(losses, scorers.method_of(scorer, labels))


def _of_function(function: Callable[..., Any], labels: Array | None) -> Metric:
    bare = BareFunction(function, labels)

    def losses(y: Array, predictions: Array, weights: Array) -> Array:
        bare.settle_direction(y)
        return _one_at_a_time(bare, y, predictions, weights, bare.takes_weights)

    return Metric(losses, bare.method)


def as_metric(metric: Any, n_classes: int, labels: ArrayLike | None = None) -> Metric:
    """Interpret a name, a `Metric`, a scikit-learn scorer or a function ``(y_true, y_pred)``.

    ``labels`` are what the codes 0..K-1 stand for; by default, themselves.
    """
    if isinstance(metric, Metric):
        return metric
    classes = None
    if n_classes:
        classes = np.arange(n_classes) if labels is None else np.array(np.asarray(labels).tolist())
    if scorers.is_scorer(metric):
        return _of_scorer(metric, classes)
    if callable(metric):
        return _of_function(metric, classes)
    known = _FOR_CLASSES if n_classes else _FOR_NUMBERS
    if metric == "auto":
        return next(iter(known.values()))
    if metric in list(known):
        return known[metric]
    if metric in list(_FOR_CLASSES):
        raise IncompatibleError(f"the metric {metric!r} needs classes, not a numeric response")
    if metric in get_scorer_names():
        return _of_scorer(get_scorer(metric), classes)
    raise ValueError(
        f"Unknown metric {metric!r}. Choose from {', '.join(known)}, or pass a scikit-learn "
        "scorer, its name or a function."
    )
