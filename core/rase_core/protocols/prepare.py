"""Builds `Data` from validated arrays, in a form that ignores row order and redundant columns."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from math import prod
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, issparse
from scipy.sparse.csgraph import connected_components

from rase_core.arrays import Array, by_first_appearance, frozen
from rase_core.protocols.column_rules import moments
from rase_core.protocols.data import Data, Memo, Table
from rase_core.protocols.layout import Layout
from rase_core.protocols.store import SLAB, SparseColumns, Store, slabs
from rase_core.protocols.target import Target

MOST_MADE_DENSE = 2**26  # cells of a sparse X, which is slower to read than a dense one
_MOST_LEVELS = 20  # a column with more values is a measurement, which does not repeat by chance
_ROUNDING = 1e-7


def prepare(
    X: Any, y: Array, target: Target, weights: Array | None = None, groups: Array | None = None
) -> Data:
    """Drop rows of weight zero, deal with copies, and put the rest in a canonical order.

    Copies of a row would leak across folds. Those that agree on y and on the group become one
    weighted row, and those that do not are put in one group. A large sparse X stays sparse.
    """
    X = X.tocsc() if issparse(X) else X
    weights = np.ones(len(y)) if weights is None else weights
    labels = (*np.atleast_2d(y.T),) if groups is None else (groups, *np.atleast_2d(y.T))
    given_rows, repeats = _sort_rows(X, np.flatnonzero(weights), (weights, *labels))
    is_kept, units = np.ones(len(given_rows), bool), None if groups is None else groups[given_rows]
    if repeats.any() and not _repeat_by_chance(X, given_rows[~repeats]):
        disagrees = np.any([np.diff(label[given_rows]) != 0 for label in labels], axis=0)
        is_kept[1:] = ~repeats[1:] | disagrees
        if (is_kept & repeats).any():
            units = _joined(np.cumsum(~repeats), units)
    # Sorted rows would let position stand in for the first feature wherever ties are broken.
    starts = np.flatnonzero(is_kept)
    shuffle = np.random.default_rng(0).permutation(len(starts))
    rows, weights = given_rows[starts][shuffle], np.add.reduceat(weights[given_rows], starts)
    stored_at = np.full(len(y), -1)
    stored_at[given_rows] = shuffle.argsort()[np.cumsum(is_kept) - 1]
    columns, constant = _transpose(X, rows)
    center, scale = moments(columns)
    return Data(
        columns=columns,
        index=frozen(np.arange(len(rows))),
        y=frozen(y[rows]),
        target=target,
        weights=frozen(weights[shuffle] / weights[shuffle].mean()),
        groups=None if units is None else frozen(by_first_appearance(units[starts][shuffle])),
        rows=frozen(rows),
        stored_at=frozen(stored_at),
        center=frozen(center),
        scale=frozen(scale),
        twin=frozen(_first_twins(columns, constant)),
        given=(y, groups),
    )


def laid_out(data: Data, levels: Mapping[int, Array], covariates: Array) -> Data:
    """Return all the rows with their categorical features and their covariates, if any."""
    if not (levels or len(covariates)):
        return data
    layout = Layout.learn(data.columns, {j: len(own) for j, own in levels.items()}, covariates)
    columns, validation, names = layout.encode(data.columns), data.validation, data.feature_names
    center, scale = moments(columns)
    # What the covariates explain in full is left as rounding errors.
    low, high = (
        extreme.reduce(columns[: data.n_features], axis=1) for extreme in (np.fmin, np.fmax)
    )
    is_spent = high - low < _ROUNDING * data.scale
    is_spent[list(levels)] = False  # its other levels may still vary
    twin = np.where(is_spent | np.isin(data.twin, data.twin[covariates]), -1, data.twin)
    if (twin < 0).all():
        raise ValueError("X has no feature that varies beyond what its covariates explain.")
    later = np.arange(data.n_features, len(columns))
    if validation:
        validation = validation._replace(table=Table.of(layout.encode(validation.table.columns).T))
    seen: dict[str, Any] = {
        "columns": frozen(columns),
        "center": frozen(center),
        "scale": frozen(scale),
        "twin": frozen(np.append(twin, np.where(twin[layout.source[later]] < 0, -1, later))),
        "feature_names": None if names is None else names[layout.source],
        "validation": validation,
        "covariates": layout.covariates,
        "levels": {},
        "layout": None,
        "prepared": {},
        "_store_memo": Memo(),
    }
    own = {"twin": frozen(twin), "covariates": covariates, "levels": levels, "layout": layout}
    return replace(data, **own, prepared={"raw": seen})  # type: ignore[arg-type]


def _block(X: Any, rows: Array, columns: slice) -> Array:
    return X[:, columns][rows].toarray() if issparse(X) else X[rows, columns]


def _equal_rows(a: Array, b: Array) -> Array:
    return ((a == b) | ((a != a) & (b != b))).all(axis=-1)


def _sort_rows(X: Any, rows: Array, keys: tuple[Array, ...]) -> tuple[Array, Array]:
    """Sort rows lexicographically, and flag those that equal the one before.

    Only rows that are still tied meet the next columns, so most data needs one pass.
    """
    rows = rows[np.lexsort([key[rows] for key in keys])]
    repeats = np.arange(len(rows)) > 0
    start = 0
    while start < X.shape[1] and repeats.any():
        tied = np.flatnonzero(repeats | np.roll(repeats, -1))
        stop = start + max(1, min(start + 2, SLAB // len(tied), 1024))
        block = _block(X, rows[tied], slice(start, stop))
        order = np.lexsort([*block.T[::-1], np.cumsum(~repeats)[tied]])
        rows[tied], block = rows[tied][order], block[order]
        repeats[tied[1:]] &= _equal_rows(block[1:], block[:-1])
        start = stop
    return rows, repeats


def _repeat_by_chance(X: Any, distinct: Array) -> bool:
    """Tell discrete rows, of which some pair is expected to agree, from rows that were copied."""
    expected_pairs, seen = len(distinct) ** 2 / 2, set()
    blocks = (_block(X, distinct, at).T for at in slabs(X.shape[1], len(distinct)))
    for column in chain.from_iterable(blocks):
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        if (pattern := hash(codes.tobytes())) not in seen:
            seen.add(pattern)
            expected_pairs *= ((counts / len(distinct)) ** 2).sum()
        if len(distinct) > 4 and (expected_pairs < 1 or len(counts) > _MOST_LEVELS):
            return False
    return True


def _joined(copies: Array, groups: Array | None) -> Array:
    """Return the smallest groups that split neither a set of copies nor a given group."""
    if groups is None:
        return copies
    others = groups + copies[-1] + 1
    links = coo_array((np.ones(len(copies)), (copies, others)), shape=(others.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][copies]


def _transpose(X: Any, rows: Array) -> tuple[Store, Array]:
    """Return the feature-major rows, and which columns are constant, if only but for rounding."""
    shape, constant = (X.shape[1], len(rows)), np.empty(X.shape[1], bool)
    rounding = {4: 4 * np.finfo(np.float32).eps, 8: 64 * np.finfo(float).eps}
    tolerance = rounding.get(X.dtype.itemsize, 0) if X.dtype.kind == "f" else 0

    def slab_at(at: slice) -> Array:
        block = np.add(_block(X, rows, at).T, 0.0, dtype=float, order="C")  # -0.0 becomes 0.0
        low, high = block.min(axis=1), block.max(axis=1)
        is_flat = high - low <= tolerance * np.abs(high)
        block[is_flat] = low[is_flat, None]
        constant[at] = is_flat | np.isnan(np.fmin.reduce(block, axis=1))
        return block

    if issparse(X) and prod(shape) > MOST_MADE_DENSE:
        pattern = csr_array(X[rows].T)
        pattern.sum_duplicates()
        return SparseColumns.of(pattern, slab_at), constant
    columns = np.empty(shape)
    for at in slabs(*shape):
        columns[at] = slab_at(at)
    return frozen(columns), constant


def _first_twins(columns: Store, constant: Array) -> Array:
    first: dict[int, int] = {}
    each = chain.from_iterable(columns[at] for at in slabs(*columns.shape))
    twin = np.array([first.setdefault(hash(c.tobytes()), j) for j, c in enumerate(each)])
    twin[constant] = -1
    return twin
