"""Turns the categorical and text columns of a frame into codes. Levels are kept as text."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rase_core.arrays import Array
from rase_core.naming import column_name, listed
from rase_plugins._inputs.containers import as_floats, as_frame

type Levels = Mapping[int, Array]  # by column position, the commonest first

MOST_LEVELS = 100
_MOST_NUMERALS = 10


def find_levels(frame: Any) -> Levels:
    """Return the levels of each categorical or text column, or refuse it by name."""
    levels, refused = {}, []
    dtypes, names = list(frame.dtypes), list(frame.columns)
    kinds = {dtype: _kind_of(dtype) for dtype in set(dtypes)}
    for j, dtype in enumerate(dtypes):
        if not kinds[dtype] or not (kinds[dtype] == "category" or _is_text(_column(frame, j))):
            continue
        counts = _texts(_column(frame, j)).value_counts().sort_index()
        counts = counts.sort_values(ascending=False, kind="stable")
        n_numerals = pd.to_numeric(counts.index, errors="coerce").notna().sum()
        if kinds[dtype] == "text" and n_numerals > _MOST_NUMERALS:
            words = counts.index[pd.to_numeric(counts.index, errors="coerce").isna()]
            raise ValueError(
                f"The column {names[j]!r} of X holds numbers, but also the text {listed(words)}. "
                "Replace that text, or make the column categorical if it is."
            )
        if len(counts) > MOST_LEVELS or 2 * (counts == 1).sum() > max(counts.sum(), 4):
            refused.append(names[j])
        levels[j] = counts.index.to_numpy(object)
    if refused:
        raise ValueError(
            f"X has text that looks like IDs in the columns {listed(refused)}: most rows have a "
            f"value of their own, or there are over {MOST_LEVELS}. Drop them, make them the index, "
            "or pass one as groups."
        )
    return levels


def coded(X: Any, levels: Levels) -> Any:
    """Return X with each level as its position. A gap or an unknown level is NaN."""
    table = X if as_frame(X) is X else pd.DataFrame(np.asarray(X, object))
    table = table.copy(deep=False) if isinstance(table, pd.DataFrame) else table.clone()
    for j, known in levels.items():
        if j < table.shape[1]:  # or the width is wrong, which is refused later
            codes = pd.Index(known, object).get_indexer(_texts(_column(table, j)))
            codes = np.where(codes < 0, np.nan, codes)
            if isinstance(table, pd.DataFrame):
                table.isetitem(j, codes)
            else:
                table.replace_column(j, type(table[:, j])(table.columns[j], codes))
    return table if as_frame(X) is X else table.to_numpy()


def _kind_of(dtype: Any) -> str | None:
    name = str(dtype).lower()
    if name.startswith(("categor", "enum", "dictionary")):
        return "category"
    return "text" if name.startswith(("object", "str", "large_string")) else None


def _column(frame: Any, j: int) -> Array:
    if isinstance(frame, pd.DataFrame):
        return frame.iloc[:, j].to_numpy(object)
    return np.array(frame[:, j].to_list(), object)


def _is_text(values: Array) -> bool:
    """Return whether there is text that is no number, and nothing but text, numbers and gaps."""
    kinds = set(map(type, values[~pd.isna(values)]))
    return all(issubclass(kind, str | Real) for kind in kinds) and as_floats(values) is None


def _texts(values: Array) -> pd.Series:
    """Return each value as text. The numbers 1 and 1.0 are one level."""
    codes, distinct = pd.factorize(values)
    whole = (int(v) if isinstance(v, float | np.floating) and v % 1 == 0 else v for v in distinct)
    return pd.Series(np.array([*map(column_name, whole), None], object)[codes], dtype=object)
