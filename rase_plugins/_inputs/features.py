"""Checks X, and says what to do when it is wrong."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from rase_core.arrays import Array

MOST_SPARSE_ENTRIES = 2**29  # rows times columns: 4 GB once dense
_NAMED_COLUMNS = 8


def feature_names(estimator: Any) -> Array:
    """Return the names seen in ``fit``, or x0, x1, ... if there were none."""
    if hasattr(estimator, "feature_names_in_"):
        return estimator.feature_names_in_
    return np.array([f"x{j}" for j in range(estimator.n_features_in_)], object)


def listed(columns: Iterable[Any]) -> str:
    names = [repr(column) for column in columns]
    more = len(names) - _NAMED_COLUMNS
    return ", ".join(names[:_NAMED_COLUMNS]) + (f" and {more} more" if more > 0 else "")


def _text_columns(X: Any) -> list[Any]:
    """Return the columns that hold text or dates."""
    frame = pd.DataFrame(X.to_dict(as_series=False) if hasattr(X, "schema") else X)
    kinds = ("string", "bytes", "date", "datetime", "datetime64", "timedelta64", "categorical")

    def is_text(column: pd.Series) -> bool:
        values = column.dropna().astype(object)
        has_text = any(isinstance(value, str) for value in values)
        if not has_text and pd.api.types.infer_dtype(values) not in kinds:
            return False
        return not has_text or bool(pd.to_numeric(values, errors="coerce").isna().any())

    return [
        name
        for name, column in frame.items()
        if column.dtype.kind not in "biuf" and is_text(column)
    ]


def check_features(estimator: Any, X: Any, *, reset: bool, refusers: Iterable[str]) -> Array:
    """Return X as a dense numeric matrix. ``refusers`` names the learners that take no NaN."""
    try:
        checked = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            ensure_all_finite=False,
            ensure_min_samples=2 if reset else 1,
        )
        if checked.dtype.kind not in "biuf":
            checked = checked.astype(object).astype(np.float64)
    except (ValueError, TypeError) as error:
        if getattr(X, "ndim", 2) == 2 and not issparse(X) and (text := _text_columns(X)):
            raise ValueError(
                f"X has text or dates in the columns {listed(text)}. Drop them, or encode them "
                "as numbers, for example with OneHotEncoder."
            ) from error
        raise
    if issparse(checked):
        if checked.shape[0] * checked.shape[1] > MOST_SPARSE_ENTRIES:
            raise ValueError(
                f"Sparse X is made dense, which is limited to {MOST_SPARSE_ENTRIES:,} entries, "
                f"but its shape is {checked.shape}. Drop rare columns first, for example with "
                "VarianceThreshold, or predict fewer rows at a time."
            )
        checked = checked.toarray()
    if checked.dtype.kind == "f" and not np.isfinite([checked.min(), checked.max()]).all():
        _refuse_non_finite(checked, getattr(estimator, "feature_names_in_", None), list(refusers))
    return checked


def _refuse_non_finite(X: Array, names: Array | None, refusers: list[str]) -> None:
    def where(is_bad: Array) -> str:
        columns = np.flatnonzero(is_bad.any(axis=0))
        return listed((columns if names is None else names[columns]).tolist())

    if columns := where(np.isinf(X)):
        raise ValueError(f"X has infinity in the columns {columns}. Replace it, or drop them.")
    if refusers:
        raise ValueError(
            f"X has NaN in the columns {where(np.isnan(X))}, and the learner {listed(refusers)} "
            "takes no missing values. Impute them, or use a learner that accepts NaN, such as "
            "'xgboost' or a Pipeline that starts with an imputer."
        )
