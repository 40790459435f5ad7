"""Linear and quadratic discriminant analysis."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from rase_builtins.kernels.moments import (
    Cells,
    Gram,
    Moments,
    Sample,
    StoredMoments,
    position_scratch,
)
from rase_builtins.kernels.tiles import (
    Output,
    StandardizedModels,
    Tiles,
    lane_scratch,
    row_scratch,
)
from rase_builtins.learners import gaussian_kernel
from rase_builtins.learners.gaussian_fit import Fit
from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import rival_shares
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Learner
from rase_core.protocols.target import Method


@dataclass(eq=False)
class GaussianModels(StandardizedModels):
    """Fitted LDA or QDA models, held as the weighted sums that determine them."""

    class_weights: Array
    first: Array
    second: Array

    def check(self) -> None:
        """Refuse sums that do not match the subspaces and the classes."""
        super().check()
        count, width = self.batch.features.shape
        n_classes = len(self.require_array("class_weights", None))
        self.require_array("first", count, n_classes, width)
        n_matrices = self.require_array("second", count, None, width, width).shape[1]
        self.require(n_classes and n_matrices in (1, n_classes), "a covariance is missing")

    def evaluate(self, table: Table, method: Method) -> Array:
        """Return classes or posterior probabilities."""
        count, n_classes, width = self.first.shape
        shape, n_rows = (n_classes, self.second.shape[1], width), table.n_samples
        out = Output.empty(method, count, n_classes, n_rows)
        gaussian_kernel.predict(
            self.rows(table),
            StoredMoments(self.class_weights, self.first, self.second).frozen(),
            Tiles.of(self.batch),
            np.arange(n_rows),
            row_scratch(n_rows, width),
            Moments.empty(*shape),
            Fit.empty(*shape),
            lane_scratch(n_rows, n_classes),
            out,
        )
        return out.result()


class _Gaussian(Learner):
    default_criterion = "ric"
    has_probabilities = True
    prefers_leave_one_out = True

    def __init__(self, robust: str | None = None) -> None:
        self.robust = robust

    def _n_matrices(self, data: Data) -> int:
        raise NotImplementedError

    def _shape(self, data: Data, batch: Batch) -> tuple[int, int, int]:
        return data.n_classes, self._n_matrices(data), batch.width

    def fit_batch(self, data: Data, batch: Batch) -> GaussianModels:
        """Sum each subspace's moments."""
        n_classes, n_matrices, width = shape = self._shape(data, batch)
        stored = StoredMoments(
            data.class_weights,
            np.zeros((len(batch), n_classes, width)),
            np.zeros((len(batch), n_matrices, width, width)),
        )
        z = row_scratch(data.n_samples, width)
        gaussian_kernel.store_moments(
            Sample.of(data, batch), Tiles.of(batch), z, Moments.empty(*shape), stored
        )
        return GaussianModels(batch, data.center, data.scale, *stored)

    def divergence(self, data: Data, batch: Batch) -> Array:
        """Use the closed form of the divergence between Gaussians."""
        shape = self._shape(data, batch)
        gram = data.memo(Gram.of, self._n_matrices(data))
        out = np.empty(len(batch))
        gaussian_kernel.divergence(
            Sample.of(data, batch),
            gram,
            Tiles.of(batch),
            data.memo(_pair_weights),
            gram.scratch(data, batch.width),
            position_scratch(batch.width),
            Moments.empty(*shape),
            Fit.empty(*shape),
            out,
        )
        return out

    def out_of_fold(self, data: Data, batch: Batch, fold: Array, method: Method) -> Array:
        """Subtract each fold's moments from the total."""
        shape = self._shape(data, batch)
        out = Output.empty(method, len(batch), data.n_classes, data.n_samples)
        gaussian_kernel.out_of_fold(
            Sample.of(data, batch),
            Cells.of(data, fold),
            Tiles.of(batch),
            row_scratch(data.n_samples, batch.width),
            Moments.empty(*shape),
            Moments.empty(*shape),
            Fit.empty(*shape),
            lane_scratch(data.n_samples, data.n_classes),
            out,
        )
        return out.result()

    def leave_one_out(self, data: Data, batch: Batch, method: Method) -> Array:
        """Use the closed form."""
        shape = self._shape(data, batch)
        out = Output.empty(method, len(batch), data.n_classes, data.n_samples)
        gaussian_kernel.leave_one_out(
            Sample.of(data, batch),
            Tiles.of(batch),
            row_scratch(data.n_samples, batch.width),
            Moments.empty(*shape),
            Fit.empty(*shape),
            Moments.empty(*shape),
            Fit.empty(*shape),
            lane_scratch(2, data.n_classes),
            lane_scratch(data.n_samples, data.n_classes),
            out,
        )
        return out.result()


class LDA(_Gaussian):
    """Linear discriminant analysis: x | k ~ N(mu_k, Sigma), by maximum likelihood.

    It has (K - 1) d parameters, and its default criterion is RIC.

    Parameters
    ----------
    robust : {None, "clip", "normal"}, default=None
        How its columns are protected from wild cells and skew. See `Learner`.
    """

    name = "lda"
    stacked_effort = 0.3  # with more, it would overfit before kNN is ready

    def _n_matrices(self, data: Data) -> int:
        return 1

    def n_parameters(self, data: Data, batch: Batch) -> Array:
        """Return (K - 1) d."""
        return (data.n_classes - 1) * batch.sizes


class QDA(_Gaussian):
    """Quadratic discriminant analysis: x | k ~ N(mu_k, Sigma_k), by maximum likelihood.

    It has (K - 1) d (d + 3) / 2 parameters, and its default criterion is RIC. A direction in
    which a class does not vary takes the pooled variance.

    Parameters
    ----------
    robust : {None, "clip", "normal"}, default=None
        How its columns are protected from wild cells and skew. See `Learner`.
    """

    name = "qda"

    def _n_matrices(self, data: Data) -> int:
        return data.n_classes

    def max_size(self, data: Data) -> int:
        """Return the square root of the smallest class's size."""
        return isqrt(data.memo(_smallest_class))

    def n_parameters(self, data: Data, batch: Batch) -> Array:
        """Return (K - 1) d (d + 3) / 2."""
        return (data.n_classes - 1) * batch.sizes * (batch.sizes + 3) // 2


def _smallest_class(data: Data) -> int:
    counts = np.bincount(data.y)
    return int(counts[counts > 0].min())


def _pair_weights(data: Data) -> Array:
    prior = data.class_weights / data.n_samples
    return prior[:, None] * rival_shares(prior)
