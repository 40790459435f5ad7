"""Checks what users pass to ``fit`` and ``predict``, and says what to do when it is wrong."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from rase_core.arrays import Array
from rase_core.data import Data, Table, Validation
from rase_core.prepare import prepare

MOST_SPARSE_ENTRIES = 2**29  # rows times columns: 4 GB once dense
_NAMED_COLUMNS = 8


def feature_names(estimator: Any) -> Array:
    """Return the names seen in ``fit``, or x0, x1, ... if there were none."""
    if hasattr(estimator, "feature_names_in_"):
        return estimator.feature_names_in_
    return np.array([f"x{j}" for j in range(estimator.n_features_in_)], object)


def _listed(columns: Iterable[Any]) -> str:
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
                f"X has text or dates in the columns {_listed(text)}. Drop them, or encode them "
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
        return _listed((columns if names is None else names[columns]).tolist())

    if columns := where(np.isinf(X)):
        raise ValueError(f"X has infinity in the columns {columns}. Replace it, or drop them.")
    if refusers:
        raise ValueError(
            f"X has NaN in the columns {where(np.isnan(X))}, and the learner {_listed(refusers)} "
            "takes no missing values. Impute them, or use a learner that accepts NaN, such as "
            "'xgboost' or a Pipeline that starts with an imputer."
        )


def check_target(y: Any, n_rows: int, name: str = "y") -> Array:
    """Return one value for each row, none missing."""
    if y is None:
        raise ValueError("RaSE requires y to be passed, but the target y is None.")
    # scikit-learn would turn pandas' nullable integers into floats.
    values = column_or_1d(
        y.to_numpy() if isinstance(y, pd.Series) else y, warn=True, input_name=name
    )
    if len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but {name} has "
            f"{len(values)}. Give one value for each row."
        )
    if (missing := np.flatnonzero(pd.isna(values))).size:
        raise ValueError(
            f"{name} is missing (NaN) in the rows {_listed(missing.tolist())}. Drop those rows."
        )
    if values.dtype == object:
        is_text = {isinstance(value, str) for value in values}
        if len(is_text) > 1:
            raise ValueError(f"{name} mixes text and numbers. Make it all one or the other.")
        values = values if True in is_text else np.array(values.tolist())
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError(f"{name} contains infinity. Drop those rows.")
    return values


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
            unseen = _listed(np.unique(other_y[validation.y < 0]).tolist())
            raise ValueError(f"The validation y has classes that y lacks: {unseen}. Drop them.")
    names = getattr(estimator, "feature_names_in_", None)
    return replace(data, feature_names=names, validation=validation), classes
