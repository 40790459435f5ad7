"""From the arguments of ``fit`` to the engine's data."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight

from rase_core.arrays import Array
from rase_core.naming import column_positions
from rase_core.protocols.data import Data, Table, Validation
from rase_core.protocols.prepare import laid_out, prepare
from rase_core.protocols.target import Target
from rase_plugins._inputs.containers import check_dense_size
from rase_plugins._inputs.features import check_features, check_matrix, note_categories
from rase_plugins._inputs.labels import (
    check_exposure,
    check_groups,
    check_outcome,
    check_same_order,
    read_outcome,
)


def training_data(
    estimator: Any,
    X: Any,
    y: Any,
    target_of: Callable[[Any, Any], type[Target]],
    sample_weight: Any = None,
    groups: Any = None,
    X_val: Any = None,
    y_val: Any = None,
    exposure: Any = None,
) -> Data:
    """Check the arguments, and note X's columns on the estimator.

    ``target_of`` gets y as it was given, and as `read_outcome` gives it.
    """
    check_same_order(X, y=y, sample_weight=sample_weight, groups=groups, exposure=exposure)
    X = check_matrix(estimator, note_categories(estimator, X), reset=True)
    if issparse(X):
        check_dense_size(X.shape)
    given, y = y, read_outcome(y, X.shape[0])
    kind, weights = target_of(given, y), check_weights(sample_weight, len(y))
    target = kind.learn(check_outcome(y, kind), weights)
    # A row of no weight is dropped, so it may be of a class that no other has.
    is_alien = (weights == 0) & bool(target.n_classes)
    coded = target.encode(np.where(is_alien, y[weights.argmax()], y) if is_alien.any() else y, "y")
    weigh = _class_weigher(target, coded, weights, getattr(estimator, "class_weight", None))
    if exposure is not None:
        exposure = check_exposure(exposure, len(y))
        target = target.with_exposure(float(np.average(exposure, weights=weights)))
        coded, weights = coded / exposure, weights * exposure
    data = prepare(X, coded, target, weights * weigh(coded), check_groups(groups, len(y)))

    validation = None
    if (X_val is None) != (y_val is None):
        raise ValueError("Give both X_val and y_val, or neither.")
    if X_val is not None:
        if exposure is not None:
            raise ValueError("The rows of X_val have no exposure. Leave out one or the other.")
        check_same_order(X_val, y_val=y_val)
        X_val = check_features(estimator, X_val, reset=False)
        y_val = check_outcome(read_outcome(y_val, len(X_val), "y_val"), kind)
        y_val = target.encode(y_val, "y_val")
        validation = Validation(Table.of(X_val), y_val, weigh(y_val))
    names, covariates = (getattr(estimator, n, None) for n in ("feature_names_in_", "covariates"))
    positions = column_positions(
        () if covariates is None else covariates, names, data.n_features, "covariates"
    )
    data = replace(data, feature_names=names, validation=validation)
    return laid_out(data, getattr(estimator, "categories_", {}), np.unique(positions))


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """Return a weight for each row, which is 1 if none are given."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}. Give shape ({n_rows},).")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must have no negative weight, and must not be all zero.")
    return weights


def _class_weigher(
    target: Any, codes: Array, weights: Array, class_weight: Any
) -> Callable[[Array], Array]:
    """Return a function from coded outcomes to their classes' weights."""
    if class_weight is None:
        return lambda y: np.ones(len(y))
    if not target.n_classes:
        raise ValueError("class_weight has no effect on a numeric response. Leave it out.")
    if not (class_weight == "balanced" or isinstance(class_weight, dict)):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    kept, labels = weights > 0, target.labels
    by_class = compute_class_weight(
        class_weight, classes=labels, y=labels[codes[kept]], sample_weight=weights[kept]
    )
    if not (by_class > 0).all():
        raise ValueError("Every class_weight must be positive. To ignore a class, drop its rows.")
    return by_class.take
