"""How columns are named, and how a parameter refers to them."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rase_core.arrays import Array

_MOST_LISTED = 8


def listed(items: Iterable[Any]) -> str:
    """Return the first few of some names or positions, for a message."""
    names = [repr(item) for item in items]
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def column_name(label: Any) -> str:
    """Return a column's label as text: 7157 is "7157", and ("rna", 7157) is "('rna', 7157)"."""
    return str(_plain(label))


def column_names(labels: Iterable[Any]) -> Array:
    """Return `column_name` of each label."""
    labels = list(labels)
    kinds = set(map(type, labels))
    if kinds != {str}:
        labels = list(map(str if kinds == {int} else column_name, labels))
    return np.array(labels, object)


def column_positions(columns: Any, names: Array | None, n_features: int, parameter: str) -> Array:
    """Return the positions of the columns that a parameter gives by name or by position.

    Parameters
    ----------
    columns : label, position, or iterable of them
        The integers among them are either all names or all positions. If that leaves a doubt, a
        ValueError says how to spell them.
    names : ndarray of str, or None
        The names of the columns, as in ``Data.feature_names``.
    n_features : int
        The number of columns.
    parameter : str
        The parameter's name, for errors.
    """
    is_one = isinstance(columns, str) or not isinstance(columns, Iterable)
    columns = [_plain(column) for column in ([columns] if is_one else columns)]
    position_of = {} if names is None or not columns else {n: j for j, n in enumerate(names)}
    integers = [column for column in columns if _is_integer(column)]
    are_names = _are_names(integers, position_of, n_features, parameter)

    def position(column: Any) -> int:
        is_position = _is_integer(column) and not are_names
        found = column if is_position else position_of.get(column_name(column), -1)
        if not 0 <= found < n_features:
            raise ValueError(
                f"X has no feature {column!r}. In {parameter}, use a column's name, or an index "
                f"in 0..{n_features - 1}."
            )
        return found

    return np.array([position(column) for column in columns], np.int32)


def in_column_order(values: Any, names: Array | None) -> Any:
    """Return one value for each column. A Series indexed by the columns' names follows them."""
    if names is None or not isinstance(values, pd.Series):
        return values
    by_name = values.set_axis(column_names(values.index))
    is_default = values.index.equals(pd.RangeIndex(len(values)))
    return by_name.loc[names] if not is_default and set(by_name.index) == set(names) else values


def _are_names(
    integers: list[int], position_of: dict[str, int], n_features: int, parameter: str
) -> bool:
    """Return whether the integers are names, such as Entrez IDs, and not positions."""
    named = [number for number in integers if position_of.get(str(number), number) != number]
    if not named:
        return False
    could_be_positions = all(0 <= number < n_features for number in integers)
    if not could_be_positions and all(str(number) in position_of for number in integers):
        return True
    raise ValueError(
        f"The integers in {parameter} are ambiguous: they could be positions, but {named[0]} is "
        f"also the name of the column at position {position_of[str(named[0])]}. Give names as "
        f"text, such as '{named[0]}', or str(X.columns[j]) for position j."
    )


def _is_integer(label: Any) -> bool:
    return isinstance(label, Integral) and not isinstance(label, bool)


def _plain(label: Any) -> Any:
    """Replace NumPy's scalars, which a tuple would print as np.int64(7)."""
    if isinstance(label, tuple):
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.number | np.str_) else label
