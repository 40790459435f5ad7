"""A function ``(y_true, y_pred)`` as a loss: what it takes, and which way it points."""

from annotationlib import Format
from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from rase_builtins.criteria.scorers import decision_values
from rase_core.arrays import Array
from rase_core.errors import name_of
from rase_core.protocols.target import Method

_N_SHUFFLES = 3
_N_TRIAL_ROWS = 60
# By the name of the second parameter, as in sklearn.metrics.
_METHODS: dict[str, Method] = {
    "y_score": "predict_proba",
    "y_proba": "predict_proba",
    "y_prob": "predict_proba",
    "pred_decision": "predict_log_proba",
}


class BareFunction:
    """One candidate's loss, from a function that may be a loss or a score.

    Classes reach it as codes, unless it is a partial whose ``pos_label`` or ``labels`` are labels.
    """

    def __init__(self, function: Callable[..., Any], labels: Array | None) -> None:
        self._function, self._labels = function, labels
        self._sign = 0
        # Its annotations may name classes that only a type checker imports.
        names = list(signature(function, annotation_format=Format.FORWARDREF).parameters)
        self.takes_weights = "sample_weight" in names
        self.method: Method = "predict"
        if labels is not None:
            self.method = _METHODS.get("".join(names[1:2]), "predict")
            self._shown = labels if _names_labels(function, labels) else np.arange(len(labels))

    def __call__(self, y: Array, predictions: Array, **options: Any) -> float:
        """Return the function's value, negated if it is a score."""
        return self._sign * self._value(y, predictions, **options)

    def settle_direction(self, y: Array) -> None:
        """Compare perfect predictions with shuffled ones, unless that has been done.

        Made-up rows come first: they give every worker one answer, and lie in the domain of
        deviances and logarithms. ``y`` serves the functions that need the real scale.
        """
        if self._sign:
            return
        made_up: Array = np.linspace(0.05, 0.95, _N_TRIAL_ROWS)
        if self._labels is not None:
            made_up = np.arange(_N_TRIAL_ROWS * len(self._labels)) % len(self._labels)
        for truth in (made_up, y):
            try:
                self._sign, cause = self._direction(truth), None
            except Exception as error:
                cause = error
            if self._sign:
                return
        reason = f"it raised {cause!r}" if cause else "they were neither better nor worse"
        raise ValueError(
            f"Cannot tell whether the metric {name_of(self._function)!r} is a loss or a score. "
            f"It was given perfect predictions and shuffled ones, and {reason}. Pass "
            "sklearn.metrics.make_scorer(function, greater_is_better=True or False)."
        ) from cause

    def _direction(self, y: Array) -> int:
        """Return 1 for a loss, -1 for a score, and 0 if the shuffles do not agree."""
        perfect = y
        if self._labels is not None and self.method != "predict":
            perfect = 0.9 * np.eye(len(self._labels))[y] + 0.1 / len(self._labels)
            perfect = np.log(perfect) if self.method == "predict_log_proba" else perfect
        rng = np.random.default_rng(0)
        shuffles = [rng.permutation(len(y)) for _ in range(_N_SHUFFLES)]
        # A signed error changes its sign under the inverse shuffle, and so settles nothing.
        orders = [np.arange(len(y)), *shuffles, *map(np.argsort, shuffles)]
        options = {"sample_weight": np.ones(len(y))} if self.takes_weights else {}
        with np.errstate(all="ignore"):
            values = np.array([self._value(y, perfect[order], **options) for order in orders])
            is_tied = np.isclose(values[1:], values[0], rtol=1e-9, atol=1e-12)
            signs = set(np.sign(values[1:] - values[0])[~is_tied])
        return int(signs.pop()) if signs in ({1}, {-1}) else 0

    def _value(self, y: Array, predictions: Array, **options: Any) -> float:
        if self._labels is not None:
            y, predictions = self._shown[y], self._as_expected(predictions)
        value = self._function(y, predictions, **options)
        value = getattr(value, "statistic", value)  # SciPy returns it beside a p-value
        if np.size(value) != 1:
            raise TypeError(f"a metric must return one number, not shape {np.shape(value)}")
        return float(np.asarray(value).item())

    def _as_expected(self, predictions: Array) -> Array:
        if self.method == "predict":
            return self._shown[predictions]
        if self.method == "predict_log_proba":
            return decision_values(predictions)
        if len(self._shown) > 2:
            return predictions
        positive = getattr(self._function, "keywords", {}).get("pos_label")
        return predictions[:, 0 if positive == self._shown[0] else 1]


def _names_labels(function: Callable[..., Any], labels: Array) -> bool:
    keywords = function.keywords if isinstance(function, partial) else {}
    named = [keywords[key] for key in ("pos_label", "labels") if keywords.get(key) is not None]
    return any(set(np.ravel(each).tolist()) <= set(labels.tolist()) for each in named)
