"""From the arguments of ``fit`` to the engine's data."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from rase_core.arrays import Array
from rase_core.protocols.data import Data, Table, Validation
from rase_core.protocols.prepare import prepare
from rase_plugins._inputs.features import check_features, listed
from rase_plugins._inputs.labels import check_target


def _check_weights(sample_weight: Any, n_rows: int) -> Array:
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


def _code(y: Array, classes: Array) -> Array:
    """Return each label's position in ``classes``, or -1."""
    return pd.Index(classes).get_indexer(y)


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


def training_data(
    estimator: Any,
    X: Array,
    y: Array,
    *,
    has_classes: bool,
    refusers: Iterable[str],
    sample_weight: Any = None,
    groups: Any = None,
    validation_data: Any = None,
) -> tuple[Data, Array | None]:
    """Return the data for the engine, and the classes if there are any. X and y are checked."""
    weights = _check_weights(sample_weight, len(y))
    classes, by_class = None, np.ones(1)
    if has_classes:
        classes, by_class = _weigh_classes(y, weights, getattr(estimator, "class_weight", None))

    def encode(labels: Array) -> tuple[Array, Array]:
        if classes is None:
            return _as_numbers(labels), np.ones(len(labels))
        codes = _code(labels, classes).astype(np.int32)
        return codes, by_class[codes]

    if groups is not None:
        groups = np.unique(check_target(groups, len(y), "groups"), return_inverse=True)[1]
    coded, label_weights = encode(y)
    data = prepare(
        X, coded, 0 if classes is None else len(classes), weights * label_weights, groups
    )
    validation = None
    if validation_data is not None:
        if not isinstance(validation_data, tuple | list) or len(validation_data) != 2:
            raise ValueError("validation_data must be a pair (X, y).")
        other_X = check_features(estimator, validation_data[0], reset=False, refusers=refusers)
        other_y = check_target(validation_data[1], len(other_X), "the validation y")
        validation = Validation(Table.of(other_X), *encode(other_y))
        if classes is not None and validation.y.min() < 0:
            unseen = listed(np.unique(other_y[validation.y < 0]).tolist())
            raise ValueError(f"The validation y has classes that y lacks: {unseen}. Drop them.")
    names = getattr(estimator, "feature_names_in_", None)
    return replace(data, feature_names=names, validation=validation), classes
