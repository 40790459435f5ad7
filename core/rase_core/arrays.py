"""Array helpers shared by every layer."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

type Array = NDArray[Any]


def frozen(values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """Return a read-only, C-ordered view, so that a kernel compiles for one array type only."""
    view = np.ascontiguousarray(values, dtype)[...]
    view.setflags(write=False)
    return view


def by_first_appearance(values: Array) -> Array:
    """Code values 0, 1, ... in the order met, which does not depend on what they are called."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def earlier_equals(ordered: Array) -> Array:
    """Return for each of some sorted values how many before it are the same."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
