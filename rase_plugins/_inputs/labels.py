"""Checks y, and whatever else has one value for each row."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import column_or_1d

from rase_core.arrays import Array
from rase_core.naming import listed
from rase_core.protocols.target import Target
from rase_plugins._inputs.containers import as_frame, holds_times, is_from, row_labels, unmasked


def check_same_order(X: Any, **per_row_arguments: Any) -> None:
    """Refuse arguments that hold the same index in different orders.

    Pairing their rows by position and by label would give different results. Indexes that hold
    different labels can only be paired by position, and pass.
    """
    indexes = {
        name: index
        for name, rows in {"X": X, **per_row_arguments}.items()
        if (index := row_labels(rows)) is not None
    }
    is_annotated = is_from(X, "anndata", "AnnData")
    if is_annotated:  # it turns the index that it is given into text
        indexes = {name: index.map(str) for name, index in indexes.items()}
    for (first, index), (second, other) in combinations(indexes.items(), 2):
        if len(index) == len(other) and not index.equals(other) and _same_labels(index, other):
            labels = "X.obs_names" if is_annotated and first == "X" else f"{first}.index"
            raise ValueError(
                f"{first} and {second} hold the same index in different orders, so it is ambiguous "
                f"which rows belong together. Pass {second}.loc[{labels}] to pair them by label, "
                f"or {second}.to_numpy() to pair them by position."
            )


def _same_labels(index: pd.Index, other: pd.Index) -> bool:
    codes, _ = pd.factorize(np.concatenate([index.to_numpy(object), other.to_numpy(object)]))
    return np.array_equal(np.unique(codes[: len(index)]), np.unique(codes[len(index) :]))


def check_target(y: Any, n_rows: int | None, name: str = "y") -> Array:
    """Return one value for each row, none missing. Only ``groups`` may be dates or durations."""
    if y is None:
        raise ValueError("RaSE requires y to be passed, but the target y is None.")
    values = column_or_1d(_as_array(y), warn=True)
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but {name} has "
            f"{len(values)}. Give one value for each row."
        )
    if (missing := np.flatnonzero(pd.isna(values))).size:
        raise ValueError(
            f"{name} is missing (NaN) in the rows {listed(missing.tolist())}. Drop those rows."
        )
    if name != "groups" and holds_times(values):
        raise ValueError(
            f"{name} holds dates, times, durations or intervals. Convert them to numbers in a unit "
            "of your choice, or to text if they are classes."
        )
    if values.dtype == object:
        is_text = {isinstance(value, str) for value in values}
        if len(is_text) > 1:
            raise ValueError(f"{name} mixes text and numbers. Make it all one or the other.")
        if True not in is_text or isinstance(y, list | tuple):
            values = np.array(values.tolist())
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError(f"{name} contains infinity. Drop those rows.")
    return values


def read_outcome(y: Any, n_rows: int, name: str = "y") -> Any:
    """Return one value for each row; or a frame, if y is structured or has several columns."""
    if is_from(y, "polars", "DataFrame"):
        y = pd.DataFrame(y.to_dict(as_series=False))
    table = y if (frame := as_frame(y)) is None else frame
    table = table if hasattr(table, "shape") or y is None else np.array(table, object)
    is_structured = getattr(getattr(table, "dtype", None), "names", None)
    shape: Any = getattr(table, "shape", ())
    if issparse(y) or not (is_structured or (len(shape) == 2 and shape[1] > 1)):
        return check_target(y, n_rows, name)
    columns = pd.DataFrame(table).items()
    checked = [
        (key, check_target(own, n_rows, f"The column {key!r} of {name}")) for key, own in columns
    ]
    return pd.DataFrame(dict(enumerate(own for _, own in checked))).set_axis(
        [key for key, _ in checked], axis=1
    )


def check_outcome(y: Any, kind: type[Target]) -> Any:
    """Return what `read_outcome` gave, if it has the columns that this kind of outcome needs."""
    if (count := 1 if y.ndim == 1 else y.shape[1]) != kind.n_columns:
        raise ValueError(
            f"y has {count} columns, but {kind.task} needs {kind.n_columns}. An event and a time "
            "are two columns, or a structured array, and go to RaSESurvival. Otherwise y should be "
            "a 1d array."
        )
    return y


def check_exposure(exposure: Any, n_rows: int) -> Array:
    """Return a positive number for each row."""
    values = check_target(exposure, n_rows, "exposure").astype(float)
    if len(rows := np.flatnonzero(values <= 0)):
        raise ValueError(f"exposure is not positive in the rows {listed(rows.tolist())}.")
    return values


def check_groups(groups: Any, n_rows: int) -> Array | None:
    """Return the groups, if there are any, numbered from 0."""
    if groups is None:
        return None
    return np.unique(check_target(groups, n_rows, "groups"), return_inverse=True)[1]


def _as_array(y: Any) -> Array:
    """Return a NumPy array in which whatever was missing still is, and integers stay integers."""
    if isinstance(y, list | tuple):
        return np.array(y, object)  # beside text, NumPy would turn NaN into "nan"
    if is_from(y, "pyarrow", "Array", "ChunkedArray", "Table", "RecordBatch"):
        y = y.to_pandas()
    values = unmasked(y.to_numpy() if hasattr(y, "to_numpy") else y)
    return values.astype(object) if values.dtype.kind == "T" else values
