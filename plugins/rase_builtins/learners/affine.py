"""Models that are affine in the standardised features: linear and logistic regression."""

from dataclasses import dataclass

import numpy as np

from rase_builtins.kernels.jit import kernel
from rase_builtins.kernels.linalg import affine
from rase_builtins.kernels.simd import load
from rase_builtins.kernels.tiles import (
    LANES,
    Output,
    Rows,
    StandardizedModels,
    Tiles,
    emit_logits,
    emit_values,
    gather,
    lane_scratch,
    row_scratch,
    tile_size,
)
from rase_core.arrays import Array, frozen
from rase_core.protocols.data import Table
from rase_core.protocols.target import Method


@dataclass(eq=False)
class AffineModels(StandardizedModels):
    """``coefficients[b, k]`` holds the slopes, then zeros, and last the intercept.

    There is one k for each class's logit, or a single one for a numeric response.
    """

    coefficients: Array

    def check(self) -> None:
        """Refuse coefficients that do not match the subspaces."""
        super().check()
        count, width = self.batch.features.shape
        coefficients = self.require_array("coefficients", count, None, width + 1)
        self.require(coefficients.size, "there are no coefficients")

    def evaluate(self, table: Table, method: Method) -> Array:
        """Return classes, probabilities or responses."""
        count, n_outputs, width = self.coefficients.shape
        n_rows = table.n_samples
        out = Output.empty(method, count, n_outputs if n_outputs > 1 else 0, n_rows)
        _predict(
            self.rows(table),
            frozen(self.coefficients),
            Tiles.of(self.batch),
            np.arange(n_rows),
            row_scratch(n_rows, width),
            lane_scratch(width),
            lane_scratch(n_rows, n_outputs),
            out,
        )
        return out.result()


@kernel
def _predict(
    rows: Rows,
    coefficients: Array,
    tiles: Tiles,
    every_row: Array,
    z: Array,
    slope: Array,
    values: Array,
    out: Output,
) -> None:
    _, n_outputs, width = coefficients.shape
    for tile in range(len(tiles.members)):
        gather(rows, tiles, tile, z)
        for k in range(n_outputs):
            for lane in range(LANES):
                for a in range(width):
                    slope[a, lane] = coefficients[tiles.members[tile, lane], k, a]
            affine(
                z, every_row, tile_size(tiles, tile), slope, load(slope, (width - 1,)), values, k
            )
        if n_outputs > 1:
            emit_logits(values, tiles, tile, out)
        else:
            emit_values(values, tiles, tile, out)
