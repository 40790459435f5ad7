"""Fits clones of a scikit-learn estimator or pipeline to the same labels and weights."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from rase_builtins.weights import are_equal, rows_in_proportion
from rase_core.arrays import Array
from rase_core.protocols.data import Data

_IMMUTABLE = (type(None), int, float, str)


def last_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix that routes a fit parameter to the final estimator, and that estimator."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, final = last_step(step)
    return f"{name}__{prefix}", final


def steps_of(estimator: Any) -> list[Any]:
    """Return the steps that do something, of pipelines at any depth."""
    if not isinstance(estimator, Pipeline):
        return [] if estimator in (None, "passthrough") else [estimator]
    return [inner for _, step in estimator.steps for inner in steps_of(step)]


def clone_and_fit(estimator: Any, data: Data) -> Callable[[Array], Any]:
    """Return a function that fits a seeded clone to ``data``'s labels and weights."""
    template = clone(estimator)
    for name, value in template.get_params().items():
        if name.endswith("random_state") and value is None:
            template.set_params(**{name: 0})
        elif name.endswith("decision_function_shape"):  # margins must be one for each class
            template.set_params(**{name: "ovr"})
    prefix, final = last_step(template)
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

    def fit(self, X: Array, options: dict[str, Any]) -> _Recoded:
        self._estimator.fit(X, self._codes, **options)
        for method in ("predict_proba", "decision_function"):
            if hasattr(self._estimator, method):
                setattr(self, method, getattr(self._estimator, method))
        return self

    def predict(self, X: Array) -> Array:
        return self.classes_[np.ravel(self._estimator.predict(X)).astype(int)]
