"""From the arguments of ``fit`` to the engine's data."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from rase_builtins.targets import Classes, Numbers
from rase_core.arrays import Array
from rase_core.protocols.data import Data, Table, Validation
from rase_core.protocols.prepare import prepare
from rase_plugins._inputs.containers import check_dense_size, listed
from rase_plugins._inputs.features import check_features, check_matrix
from rase_plugins._inputs.labels import check_groups, check_same_order, check_target


def training_data(
    estimator: Any,
    X: Any,
    y: Any,
    task_of: Callable[[Any, Array], str],
    sample_weight: Any = None,
    groups: Any = None,
    X_val: Any = None,
    y_val: Any = None,
) -> Data:
    """Check the arguments, and note X's columns on the estimator.

    ``task_of`` gets y as it was given, and as an array.
    """
    check_same_order(X, y=y, sample_weight=sample_weight, groups=groups)
    X = check_matrix(estimator, X, reset=True)
    if issparse(X):
        check_dense_size(X.shape)
    given, y = y, check_target(y, X.shape[0])
    weights, class_weight = (
        _weights(sample_weight, len(y)),
        getattr(estimator, "class_weight", None),
    )
    classes, by_class = None, np.ones(1)
    if task_of(given, y) == "classification":
        classes, by_class = _weigh_classes(y, weights, class_weight)
    elif class_weight is not None:
        raise ValueError("class_weight has no effect on a numeric response. Leave it out.")

    def encode(labels: Array) -> tuple[Array, Array]:
        if classes is None:
            return _as_numbers(labels), np.ones(len(labels))
        codes = pd.Index(classes).get_indexer(labels).astype(np.int32)
        return codes, by_class[codes]

    groups = check_groups(groups, len(y))
    coded, label_weights = encode(y)
    target = Numbers() if classes is None else Classes(classes)
    data = prepare(X, coded, target, weights * label_weights, groups)
    validation = None
    if (X_val is None) != (y_val is None):
        raise ValueError("Give both X_val and y_val, or neither.")
    if X_val is not None:
        check_same_order(X_val, y_val=y_val)
        X_val = check_features(estimator, X_val, reset=False)
        y_val = check_target(y_val, len(X_val), "y_val")
        validation = Validation(Table.of(X_val), *encode(y_val))
        if classes is not None and validation.y.min() < 0:
            unseen = listed(np.unique(y_val[validation.y < 0]).tolist())
            raise ValueError(f"y_val has classes that y lacks: {unseen}. Drop them.")
    names = getattr(estimator, "feature_names_in_", None)
    return replace(data, feature_names=names, validation=validation)


def _weights(sample_weight: Any, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}. Give shape ({n_rows},).")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must have no negative weight, and must not be all zero.")
    return weights


def _as_numbers(y: Array) -> Array:
    try:
        return y.astype(np.float64)
    except ValueError:
        raise ValueError("Regression needs a numeric y. For labels, use classification.") from None


def _weigh_classes(y: Array, weights: Array, class_weight: Any) -> tuple[Array, Array]:
    """Return the classes that have any weight, and the weight of each."""
    check_classification_targets(y)
    classes = np.unique(y[weights > 0])
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}. Give rows of at least two classes, "
            "with positive weights."
        )
    if not (class_weight is None or class_weight == "balanced" or isinstance(class_weight, dict)):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    if class_weight is None:
        return classes, np.ones(len(classes))
    kept = weights > 0
    by_class = compute_class_weight(
        class_weight, classes=classes, y=y[kept], sample_weight=weights[kept]
    )
    if not (by_class > 0).all():
        raise ValueError("Every class_weight must be positive. To ignore a class, drop its rows.")
    return classes, by_class
