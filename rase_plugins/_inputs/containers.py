"""Reads the numbers and the labels out of whatever holds X."""

import datetime
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from rase_core.arrays import Array
from rase_core.naming import listed

MOST_SPARSE_ENTRIES = 2**29  # rows times columns: 4 GB once dense
_NUMBER_KINDS = "biufc"  # complex numbers are left for scikit-learn to refuse
_TIMES = (
    datetime.date,
    datetime.time,
    datetime.timedelta,
    np.datetime64,
    np.timedelta64,
    pd.Period,
    pd.Interval,
    pd.DateOffset,
)


def is_from(value: Any, library: str, *classes: str) -> bool:
    """Return whether ``value`` is of one of a library's classes, without importing the library."""
    module = sys.modules.get(library)
    return isinstance(value, tuple(getattr(module, name, ()) for name in classes))


def row_labels(rows: Any) -> pd.Index | None:
    """Return a pandas object's index or an AnnData object's ``obs_names``."""
    if isinstance(rows, pd.DataFrame | pd.Series):
        return rows.index
    return rows.obs_names if is_from(rows, "anndata", "AnnData") else None


def as_frame(X: Any) -> Any:
    """Return a pandas or polars frame, if X is a frame at all."""
    if is_from(X, "pyarrow", "Table", "RecordBatch"):
        return X.to_pandas()
    return X if isinstance(X, pd.DataFrame) or is_from(X, "polars", "DataFrame") else None


def read_matrix(X: Any) -> tuple[Any, list[Any] | None]:
    """Return the numbers, dense or sparse with NaN for what is missing, and the column labels."""
    if isinstance(frame := as_frame(X), pd.DataFrame):
        return _read_pandas(frame), frame.columns.tolist()
    if frame is not None:
        return _read_polars(frame), frame.columns
    if is_from(X, "anndata", "AnnData"):
        if (matrix := X.X) is None:
            raise ValueError("The AnnData object has no X. Pass a layer, as adata.to_df(layer).")
        if hasattr(matrix, "to_memory"):  # a sparse matrix in a file
            matrix = matrix.to_memory()
        labels = X.var_names.tolist()
        return _read_array(matrix, labels), labels
    return _read_array(X, None), None


def unmasked(values: Any) -> Array:
    """Return a NumPy array, in which the masked entries of a masked array are NaN."""
    array = np.asarray(values)
    if not (isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values)):
        return array
    if array.dtype.kind in "mM":
        return np.where(values.mask, np.array("NaT", array.dtype), array)
    can_hold_nan = array.dtype.kind in _NUMBER_KINDS
    return np.where(values.mask, np.nan, array if can_hold_nan else array.astype(object))


def holds_times(values: Array) -> bool:
    """Return whether there are dates, times, durations, periods or intervals."""
    if values.dtype != object:
        return values.dtype.kind in "mM"
    return any(issubclass(kind, _TIMES) for kind in set(map(type, values.flat)))


def check_dense_size(shape: tuple[int, ...]) -> None:
    """Refuse a sparse X whose every cell would take too long to read, or too much to hold."""
    if shape[0] * shape[1] > MOST_SPARSE_ENTRIES:
        raise ValueError(
            f"Sparse X is limited to {MOST_SPARSE_ENTRIES:,} entries, zeros included, but its "
            f"shape is {shape}. Drop rare columns first, for example with VarianceThreshold."
        )


def _read_array(X: Any, labels: list[Any] | None) -> Any:
    if issparse(X):
        return X
    array = unmasked(X)
    if array.ndim != 2 or array.dtype.kind in _NUMBER_KINDS:
        return array
    if (numbers := as_floats(array)) is not None:
        return numbers
    return _read_columns(array.T, labels or range(array.shape[1]))


def _read_pandas(frame: pd.DataFrame) -> Array:
    dtypes = frame.dtypes.tolist()
    distinct = set(dtypes)
    plain = {d for d in distinct if isinstance(d, np.dtype) and d.kind in _NUMBER_KINDS}
    if plain == distinct:
        return frame.to_numpy(np.result_type(*plain) if plain else float)
    if all(isinstance(dtype, pd.SparseDtype) for dtype in distinct):
        check_dense_size(frame.shape)
    is_plain = np.array([dtype in plain for dtype in dtypes])
    rest = frame.iloc[:, ~is_plain]
    others = _read_columns((column.to_numpy() for _, column in rest.items()), rest.columns.tolist())
    return _interleave(_read_pandas(frame.iloc[:, is_plain]), others, is_plain)


def _read_polars(frame: Any) -> Array:
    dtypes = frame.dtypes
    numbers = (dtype for dtype in set(dtypes) if dtype.is_float() or dtype.is_integer())
    plain = {dtype for dtype in numbers if "128" not in str(dtype)}  # NumPy has no such integers
    is_plain = np.array([dtype in plain for dtype in dtypes], bool)
    if is_plain.all():
        return frame.to_numpy()
    rest = frame[:, ~is_plain]
    columns = (column.cast(float) if column.dtype.is_numeric() else column for column in rest)
    others = _read_columns((column.to_numpy() for column in columns), rest.columns)
    return _interleave(frame[:, is_plain].to_numpy(), others, is_plain)


def _interleave(plain: Array, others: Array, is_plain: Array) -> Array:
    if not is_plain.any():
        return others
    matrix = np.empty((len(others), len(is_plain)), np.result_type(plain, others), order="F")
    matrix[:, is_plain], matrix[:, ~is_plain] = plain, others
    return matrix


def _read_columns(columns: Iterable[Array], labels: Iterable[Any]) -> Array:
    """Convert one column at a time, and name all those that do not hold numbers."""
    converted = [as_floats(column) if column.ndim == 1 else None for column in columns]
    refused = [label for label, column in zip(labels, converted, strict=True) if column is None]
    if refused:
        raise ValueError(
            f"X has text or dates (or times, durations, intervals or lists) in the columns "
            f"{listed(refused)}. Drop them, or encode them as numbers, for example with "
            "OneHotEncoder or as days since a start."
        )
    return np.array(converted).T


def as_floats(values: Array) -> Array | None:
    """Return the values as floats, or None if some are not numbers."""
    if values.dtype.kind in "biuf":
        return values.astype(np.float64, copy=False)
    if values.dtype.kind in "mM":
        return None
    values = values.astype(object, copy=False)
    values = np.where(pd.isna(values), np.nan, values)
    try:
        return None if holds_times(values) else values.astype(np.float64)
    except ValueError:
        return None
