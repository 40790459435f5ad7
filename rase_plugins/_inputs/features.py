"""Checks X, and says what to do when it is wrong."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from rase_core.arrays import Array
from rase_core.naming import column_names, listed
from rase_plugins._inputs.categories import coded, find_levels
from rase_plugins._inputs.containers import as_frame, check_dense_size, read_matrix


def feature_names(estimator: Any) -> Array:
    """Return the names seen in ``fit``, or x0, x1, ... if there were none."""
    if hasattr(estimator, "feature_names_in_"):
        return estimator.feature_names_in_
    return np.array([f"x{j}" for j in range(estimator.n_features_in_)], object)


def note_categories(estimator: Any, X: Any) -> Any:
    """Set the estimator's ``categories_`` from a frame, and return X with those as codes."""
    frame = as_frame(X)
    estimator.categories_ = {} if frame is None else find_levels(frame)
    return coded(frame, estimator.categories_) if estimator.categories_ else X


def check_features(estimator: Any, X: Any, *, reset: bool, refusers: Iterable[str] = ()) -> Array:
    """Return X as a dense numeric matrix. ``refusers`` names whatever takes no NaN.

    With ``reset`` the estimator gets ``n_features_in_`` and ``feature_names_in_``, and without it
    X is checked against them.
    """
    matrix = check_matrix(estimator, X, reset=reset, refusers=refusers)
    if not issparse(matrix):
        return matrix
    check_dense_size(matrix.shape)
    return matrix.toarray()


def check_matrix(estimator: Any, X: Any, *, reset: bool, refusers: Iterable[str] = ()) -> Any:
    """Do as `check_features` does, but leave a sparse matrix sparse."""
    if not reset and (levels := getattr(estimator, "categories_", None)):
        if (frame := as_frame(X)) is not None:
            _compare_columns(estimator, list(frame.columns), frame.shape[1])
        X = coded(X if frame is None else frame, levels)
    matrix, labels = read_matrix(X)
    matrix = check_array(
        matrix,
        accept_sparse="csr",
        ensure_all_finite=False,
        ensure_min_samples=2 if reset else 1,
        estimator=estimator,
        input_name="X",
    )
    (_remember_columns if reset else _compare_columns)(estimator, labels, matrix.shape[1])
    _refuse_non_finite(matrix, getattr(estimator, "feature_names_in_", None), list(refusers))
    return matrix


def _are_positions(labels: list[Any] | None) -> bool:
    """Return whether the labels are 0, 1, 2, ..., which pandas gives to unnamed columns."""
    return labels is not None and all(type(k) is int and k == j for j, k in enumerate(labels))


def _remember_columns(estimator: Any, labels: list[Any] | None, n_features: int) -> None:
    estimator.n_features_in_ = n_features
    for stale in ("feature_names_in_", "_has_numbered_columns"):
        vars(estimator).pop(stale, None)
    if _are_positions(labels):
        estimator._has_numbered_columns = True
    elif labels is not None:
        estimator.feature_names_in_ = _distinct(column_names(labels))


def _distinct(names: Array) -> Array:
    if len(set(names)) < len(names):
        repeated = (name for name, count in Counter(names).items() if count > 1)
        raise ValueError(
            f"X has several columns named {listed(repeated)}. Give each column a unique name, "
            "for example with AnnData's var_names_make_unique()."
        )
    return names


def _compare_columns(estimator: Any, labels: list[Any] | None, n_features: int) -> None:
    fitted = getattr(estimator, "feature_names_in_", None)
    if _are_positions(labels):
        # They are no names, unless fit saw these very names, perhaps in another order.
        if fitted is None or set(fitted) != set(map(str, range(n_features))):
            labels = None
    elif hasattr(estimator, "_has_numbered_columns") and set(labels or ()) == set(
        range(estimator.n_features_in_)
    ):
        raise ValueError(
            "The columns of X must be in the same order as they were in fit: 0, 1, 2 and so on. "
            "Pass X.sort_index(axis=1)."
        )
    names = None if labels is None else column_names(labels)
    if n_features != estimator.n_features_in_ or not np.array_equal(names, fitted):  # type: ignore[arg-type]
        # scikit-learn words the error or the warning, but sees names only if they are text.
        columns = None if names is None else _distinct(names)
        header = pd.DataFrame(np.empty((0, n_features)), columns=columns)
        validate_data(estimator, header, reset=False, skip_check_array=True)


def _refuse_non_finite(X: Any, names: Array | None, refusers: list[str]) -> None:
    values = X.data if issparse(X) else X

    def where(is_bad: Array) -> str:
        columns = (
            np.unique(X.indices[is_bad]) if issparse(X) else np.flatnonzero(is_bad.any(axis=0))
        )
        return listed((columns if names is None else names[columns]).tolist())

    if values.dtype.kind != "f" or np.isfinite(values).all():
        return
    if columns := where(np.isinf(values)):
        raise ValueError(f"X has infinity in the columns {columns}. Replace it, or drop them.")
    if refusers:
        raise ValueError(
            f"X has NaN in the columns {where(np.isnan(values))}, and {listed(refusers)} takes no "
            "missing values. Impute them, for example with SimpleImputer, or drop those rows."
        )
