"""Tiles: eight candidates of similar size, one in each vector lane.

Scratch arrays end in an axis of lanes. A lane whose candidate is smaller than the tile's largest
sees zeros for the missing features, and every routine treats those as constant columns.
"""

from ctypes import addressof, c_char
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from rase_builtins.kernels.jit import subroutine
from rase_builtins.kernels.simd import (
    DOUBLES,
    item,
    load,
    maximum,
    minimum,
    splat,
    store,
    where_less,
)
from rase_builtins.kernels.vector_math import exp_of_negative, log_of_positive
from rase_core.arrays import Array, frozen
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import TableModels
from rase_core.protocols.storable import Storable
from rase_core.protocols.target import Method

LANES = DOUBLES
_ROWS_IN_CACHE = 256
_CACHE_LINE = 64
_IN_PLACE = np.zeros(0, int)
PREDICT, PROBA, LOG_PROBA = range(3)
MODES = {"predict": PREDICT, "predict_proba": PROBA, "predict_log_proba": LOG_PROBA}


class Rows(NamedTuple):
    """Rows as kernels read them: ``(columns[j, index[i]] - center[j]) / scale[j]``.

    If only some features are in ``columns``, feature j is at ``place[j]``. Otherwise that is empty.
    """

    columns: Array
    index: Array  # type: ignore[assignment]  # it hides tuple.index
    center: Array
    scale: Array
    place: Array

    @classmethod
    def of(cls, data: Data, batch: Batch) -> Rows:
        """Return the training rows, for the features of a batch."""
        return cls.scaled(data, batch, data.center, data.scale)

    @classmethod
    def scaled(cls, table: Table, batch: Batch, center: Array, scale: Array) -> Rows:
        """Return any rows, for the features of a batch."""
        center, scale = frozen(center), frozen(scale)
        if isinstance(table.columns, np.ndarray):
            return cls(table.columns, table.index, center, scale, _IN_PLACE)
        used, place = batch.compact()[0], np.zeros(table.n_features, int)
        columns, index, place[used] = table.dense(used)
        return cls(columns, index, center, scale, place)

    def take(self, positions: Array | slice) -> Rows:
        """Return the rows at some positions."""
        return self._replace(index=frozen(self.index[positions]))


@dataclass(eq=False)
class StandardizedModels(TableModels, Storable):
    """Models of standardised columns: the batch, and each column's centre and scale."""

    batch: Batch
    center: Array
    scale: Array

    def check(self) -> None:
        """Refuse subspaces that reach past the columns."""
        n_features = len(self.require_array("center", None))
        self.require_array("scale", n_features)
        self.require_batch("batch", n_features)

    def rows(self, table: Table) -> Rows:
        """Return a table as kernels read it."""
        check_width(table, len(self.center))
        return Rows.scaled(table, self.batch, self.center, self.scale)


def check_width(table: Table, n_features: int) -> None:
    """Refuse a table in which a kernel would read past the last column."""
    if len(table.columns.shape) != 2 or table.n_features != n_features:
        raise ValueError(f"X must be a matrix with all {n_features} columns.")


class Tiles(NamedTuple):
    """A batch dealt into tiles: ``members[t]`` are tile t's candidates, the largest last."""

    features: Array
    sizes: Array
    members: Array

    @classmethod
    def of(cls, batch: Batch) -> Tiles:
        """Sort by size, and fill the last tile by repeating its last candidate."""
        order = np.argsort(batch.sizes.astype(np.uint16), kind="stable")
        members = np.concatenate([order, order[-1:].repeat(-len(order) % LANES)])
        return cls(frozen(batch.features), frozen(batch.sizes), members.reshape(-1, LANES))


def row_scratch(n_rows: int, width: int) -> Array:
    """Return the ``z`` of `gather`. An odd width spreads a column over all the cache's sets."""
    return lane_scratch(n_rows, width | 1)


def lane_scratch(*shape: int) -> Array:
    """Return aligned zeros of shape (*shape, LANES)."""
    return aligned_zeros((*shape, LANES), np.float64)


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> Array:
    """Return zeros in which no vector straddles two cache lines."""
    size = prod(shape)
    buffer: Array = np.zeros(size + _CACHE_LINE, dtype)
    start = -addressof(c_char.from_buffer(buffer.data)) % _CACHE_LINE // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


class Output(NamedTuple):
    """Where kernels write predictions: ``labels`` (B, m), or ``values`` (B, K, m)."""

    mode: int
    labels: Array
    values: Array

    @classmethod
    def empty(cls, method: Method, count: int, n_classes: int, n_rows: int) -> Output:
        """Allocate what ``method`` needs. A numeric response is one column of ``values``."""
        has_labels = method == "predict" and n_classes > 0
        labels = np.empty((count * has_labels, n_rows), np.int32)
        values = np.empty((count * (not has_labels), max(n_classes, 1), n_rows))
        return cls(MODES[method], labels, values)

    def result(self) -> Array:
        """Return the predictions in the shape that `Models` promises."""
        if len(self.labels):
            return self.labels
        return self.values[:, 0] if self.mode == PREDICT else self.values.transpose(0, 2, 1)


@subroutine
def tile_size(tiles: Tiles, tile: int) -> int:
    """Return the size of the tile's largest candidate."""
    return int64(tiles.sizes[tiles.members[tile, LANES - 1]])


@subroutine
def place_of(rows: Rows, feature: int) -> int:
    """Return where a feature is in ``rows.columns``."""
    return rows.place[feature] if len(rows.place) else int64(feature)


@subroutine
def gather(rows: Rows, tiles: Tiles, tile: int, z: Array) -> None:
    """Fill ``z[i, a]`` with row i of each candidate's a-th feature, standardised."""
    columns, index = rows.columns, rows.index
    for start in range(0, len(index), _ROWS_IN_CACHE):
        for a in range(tile_size(tiles, tile)):
            for lane in range(LANES):
                j = tiles.features[tiles.members[tile, lane], a]
                factor = 1 / rows.scale[j] if j >= 0 else 0.0
                j = max(j, 0)
                center, place = rows.center[j], place_of(rows, int64(j))
                for i in range(uint64(start), uint64(min(start + _ROWS_IN_CACHE, len(index)))):
                    z[i, a, lane] = (item(columns, (place, index[i])) - center) * factor


@subroutine
def emit_logits(logits: Array, tiles: Tiles, tile: int, out: Output) -> None:
    """Write ``logits[i, k]``, which it overwrites, as classes, probabilities or their logs."""
    n_rows, n_classes = out.labels.shape[1], logits.shape[1]
    for i in range(n_rows):
        top, best = load(logits, (i, 0)), splat(0.0)
        for k in range(1, n_classes):
            best = where_less(top, load(logits, (i, k)), k, best)
            top = maximum(top, load(logits, (i, k)))
        if out.mode == PREDICT:
            store(logits, (i, 0), best)
            continue
        total = splat(0.0)
        for k in range(n_classes):
            shifted = load(logits, (i, k)) - top
            odds = exp_of_negative(shifted)
            total += odds
            store(logits, (i, k), odds if out.mode == PROBA else shifted)
        if out.mode == PROBA:
            inverse = 1.0 / total
            for k in range(n_classes):
                store(logits, (i, k), minimum(load(logits, (i, k)) * inverse, 1.0))
        else:
            log_total = log_of_positive(total)
            for k in range(n_classes):
                store(logits, (i, k), load(logits, (i, k)) - log_total)
    if out.mode != PREDICT:
        emit_values(logits, tiles, tile, out)
        return
    for lane in range(LANES):
        b = tiles.members[tile, lane]
        for i in range(n_rows):
            out.labels[b, i] = np.int32(logits[i, 0, lane])


@subroutine
def emit_values(values: Array, tiles: Tiles, tile: int, out: Output) -> None:
    """Write ``values[i, k]`` as they are."""
    for lane in range(LANES):
        b = tiles.members[tile, lane]
        for k in range(out.values.shape[1]):
            for i in range(out.values.shape[2]):
                out.values[b, k, i] = values[i, k, lane]
