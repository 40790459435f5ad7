"""Folds and row samples. All are stratified, and no fold splits a group."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from rase_core.arrays import Array, earlier_equals, frozen
from rase_core.protocols.data import Data


@dataclass(frozen=True, eq=False)
class Splits:
    """Either a fold for each row, or (train, test) pairs that are no such partition."""

    fold: Array | None = None
    pairs: Sequence[tuple[Array, Array]] = ()

    def __iter__(self) -> Any:
        if self.fold is None:
            return iter(self.pairs)
        masks = (self.fold == fold for fold in range(self.fold.max() + 1))
        return ((np.flatnonzero(~test), np.flatnonzero(test)) for test in masks)

    @classmethod
    def by(cls, labels: Array) -> Splits:
        """Hold out the rows of each label in turn."""
        fold = np.unique(labels, return_inverse=True)[1]
        if not fold.any():
            raise ValueError("Held-out scores need at least two groups, but there is only one.")
        return cls(frozen(fold, np.int32))


def one_unit_out(data: Data) -> Splits:
    """Hold out each group in turn, or without groups each row."""
    return Splits.by(data.index if data.groups is None else data.groups)


def _units(data: Data, whole_groups: bool) -> tuple[Array, Array]:
    """Return each row's unit (its group, or itself) and each unit's stratum (its rows' main)."""
    strata = data.target.strata(data.y)
    if data.groups is None or not whole_groups:
        return np.arange(data.n_samples), strata
    unit = np.unique(data.groups, return_inverse=True)[1]
    counts = np.zeros((unit.max() + 1, strata.max() + 1))
    np.add.at(counts, (unit, strata), 1)
    return unit, counts.argmax(axis=1)


def _shuffle_within(strata: Array, rng: np.random.Generator) -> Array:
    order = rng.permutation(len(strata))
    return order[np.argsort(strata[order], kind="stable")]


def draw_folds(data: Data, n_folds: int, rng: np.random.Generator) -> Splits:
    """Deal the rows, or the groups, into folds stratum by stratum."""
    unit, strata = data.memo(_units, True)
    fold = np.empty(len(strata), int)
    fold[_shuffle_within(strata, rng)] = np.arange(len(strata)) % n_folds
    return Splits.by(fold[unit])


def _draw_units(strata: Array, quota: Array, rng: np.random.Generator) -> Array:
    """Mark ``quota[s]`` units of each stratum, and at least two, so that one can be held out."""
    order = _shuffle_within(strata, rng)
    ordered = strata[order]
    chosen = np.zeros(len(order), bool)
    chosen[order] = earlier_equals(ordered) < np.maximum(np.round(quota), 2)[ordered]
    return chosen


def draw_sample(data: Data, size: float, rng: np.random.Generator) -> Data:
    """Draw a share of the rows, or of the groups; or for a whole number, about so many rows."""
    if not isinstance(size, int):
        unit, strata = data.memo(_units, True)
        chosen = _draw_units(strata, size * np.bincount(strata), rng)
        return data.subset(np.flatnonzero(chosen[unit]))
    if data.n_samples <= size:
        return data
    # A rare stratum is thinned less, and weighted down to its true share.
    _, strata = data.memo(_units, False)
    counts = np.bincount(strata)
    quota = np.maximum(counts * size / counts.sum(), np.minimum(counts, size / (3 * len(counts))))
    keep = np.flatnonzero(_draw_units(strata, quota * size / quota.sum(), rng))
    inflation = counts[strata[keep]] / np.bincount(strata[keep])[strata[keep]]
    return data.subset(keep, data.weights[keep] * inflation)


def make_splits(data: Data, cv: Any, rng: np.random.Generator) -> Splits:
    """Interpret ``cv``: a number of folds, a scikit-learn splitter, or (train, test) pairs."""
    if isinstance(cv, Integral) and int(cv) >= 2:
        return draw_folds(data, int(cv), rng)
    y, groups = data.given
    if hasattr(cv, "split") and not isinstance(cv, str):
        if getattr(cv, "random_state", 0) is None:
            cv = copy(cv)
            cv.random_state = int(rng.integers(2**31))
        cv = cv.split(np.zeros((len(y), 1)), y if y.ndim == 1 else data.target.strata(y), groups)
    elif not isinstance(cv, list | tuple):
        raise ValueError(
            "cv must be a number of folds (2 or more), a scikit-learn splitter or a list of "
            f"(train, test) row indices; got {cv!r}."
        )
    position = np.full(len(y), -1)
    position[data.rows] = np.arange(data.n_samples)
    try:
        pairs = [(position[train], position[test]) for train, test in cv]
    except IndexError as error:
        raise ValueError(f"The splits in cv must index the {len(y)} rows of X: {error}") from None
    pairs = [(np.sort(train[train >= 0]), test[test >= 0]) for train, test in pairs]
    pairs = [(train, test) for train, test in pairs if len(train) and len(test)]
    if not pairs:
        raise ValueError("No split in cv has rows on both sides. Give more rows or other splits.")
    return _as_partition(pairs, data.n_samples) or Splits(pairs=pairs)


def _as_partition(pairs: list[tuple[Array, Array]], n_rows: int) -> Splits | None:
    if sum(len(test) for _, test in pairs) != n_rows:
        return None
    fold = np.full(n_rows, -1)
    for number, (train, test) in enumerate(pairs):
        fold[test] = number
        if not np.array_equal(train, np.flatnonzero(fold != number)):
            return None
    return Splits.by(fold) if fold.min() >= 0 else None
