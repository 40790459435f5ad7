"""Ordinary least squares."""

from collections.abc import Callable

import numpy as np

from rase_builtins.kernels.linalg import PIVOT_FLOOR
from rase_builtins.kernels.moments import Cells, Gram, Moments, Sample, position_scratch, spread
from rase_builtins.kernels.tiles import Output, Tiles, lane_scratch, row_scratch
from rase_builtins.learners import linear_kernel
from rase_builtins.learners.affine import AffineModels
from rase_builtins.learners.gaussian_fit import Fit
from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner
from rase_core.protocols.target import Method


class Linear(Learner):
    """Least squares: y = a + b'x. It counts d parameters, and its default criterion is BIC.

    Parameters
    ----------
    robust : {None, "clip", "normal"}, default=None
        How its columns are protected from wild cells and skew. See `Learner`.
    """

    name = "linear"
    tasks = ("regression",)
    default_criterion = "bic"
    prefers_leave_one_out = True
    stacked_effort = 2.0  # it is cheap, and a suppressed signal takes many draws to meet

    def __init__(self, robust: str | None = None) -> None:
        self.robust = robust

    def n_parameters(self, data: Data, batch: Batch) -> Array:
        """Return d."""
        return batch.sizes

    def fit_batch(self, data: Data, batch: Batch) -> AffineModels:
        """Solve each subspace's normal equations."""
        width = batch.width + 1
        coefficients = np.zeros((len(batch), 1, width))
        linear_kernel.coefficients(
            Sample.of(data, batch),
            Tiles.of(batch),
            row_scratch(data.n_samples, width),
            Moments.empty(1, 1, width),
            Fit.empty(1, 1, width),
            coefficients,
        )
        coefficients *= spread(data.y)
        coefficients[:, 0, -1] += data.y.mean()
        return AffineModels(batch, data.center, data.scale, coefficients)

    def deviance(self, data: Data, batch: Batch) -> Array:
        """Read RSS off the factor of the joint covariance of x and y."""
        width, gram = batch.width + 1, data.memo(Gram.of, 1)
        variance = np.empty(len(batch))
        linear_kernel.residual_variance(
            Sample.of(data, batch),
            gram,
            Tiles.of(batch),
            gram.scratch(data, width),
            position_scratch(width),
            Moments.empty(1, 1, width),
            Fit.empty(1, 1, width),
            variance,
        )
        return data.n_samples * np.log(np.maximum(variance, PIVOT_FLOOR) * spread(data.y) ** 2)

    def out_of_fold(self, data: Data, batch: Batch, fold: Array, method: Method) -> Array:
        """Subtract each fold's moments from the total."""
        return _held_out(linear_kernel.out_of_fold, data, batch, Cells.of(data, fold))

    def leave_one_out(self, data: Data, batch: Batch, method: Method) -> Array:
        """Use the closed form."""
        return _held_out(linear_kernel.leave_one_out, data, batch)


def _held_out(kernel: Callable[..., None], data: Data, batch: Batch, *cells: Cells) -> Array:
    width = batch.width + 1
    out = Output.empty("predict", len(batch), 0, data.n_samples)
    kernel(
        Sample.of(data, batch),
        *cells,
        Tiles.of(batch),
        row_scratch(data.n_samples, width),
        Moments.empty(1, 1, width),
        Moments.empty(1, 1, width),
        Fit.empty(1, 1, width),
        lane_scratch(data.n_samples, 2),
        out,
    )
    predictions = out.result()
    predictions *= spread(data.y)
    predictions += data.y.mean()
    return predictions
