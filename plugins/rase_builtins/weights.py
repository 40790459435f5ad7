"""Row weights for code that takes none."""

import numpy as np

from rase_core.arrays import Array

_MOST_REPEATS = 4


def are_equal(weights: Array) -> bool:
    """Return whether weights with a mean near 1 can be left out."""
    return bool(np.ptp(weights) <= 1e-12)


def rows_in_proportion(weights: Array) -> Array:
    """Return row positions, each repeated in proportion to its weight."""
    copies = np.cumsum(weights) * min(1 / weights.min(), _MOST_REPEATS / weights.mean())
    return np.arange(len(weights)).repeat(np.diff(copies.round().astype(int), prepend=0))
