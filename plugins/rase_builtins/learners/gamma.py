"""The Bayes classifier for independent gamma features.

It is additive over features, so each column is fitted once and a subspace is a sum of columns.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln, log_softmax, softmax, zeta

from rase_builtins.kernels.tiles import check_width
from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import rival_shares
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Learner, TableModels
from rase_core.protocols.storable import Storable
from rase_core.protocols.store import slabs
from rase_core.protocols.target import Method

_SMALLEST_DISPERSION = 1e-9
_FARTHEST_ORIGIN = 300  # deviations below the mean; beyond it a gamma is a Gaussian in any case


@dataclass(eq=False)
class GammaModels(TableModels, Storable):
    """Fitted gamma classifiers of ``x = max((column - origin) / unit, floor)``.

    ``natural[j, k]`` holds the coefficients of (1, log x, x) in the log density.
    """

    batch: Batch
    n_features: int
    used: Array
    origin: Array
    unit: Array
    floor: Array
    natural: Array
    log_prior: Array

    def check(self) -> None:
        """Refuse fields that do not match the columns in use."""
        n_used = len(self.require_indices("used", range(self.n_features), None))
        for field in ("origin", "unit", "floor"):
            self.require_array(field, n_used)
        self.require_array("natural", n_used, len(self.require_array("log_prior", None)), 3)
        self.require_batch("batch", n_used)

    def evaluate(self, table: Table, method: Method) -> Array:
        """Return classes or posterior probabilities."""
        check_width(table, self.n_features)
        x = np.maximum((table.take(self.used) - self.origin) / self.unit, self.floor).T
        return _posterior(
            self.batch, self.natural @ _statistics(x), self.log_prior[:, None], method
        )


class Gamma(Learner):
    """Independent gamma densities: x_j | k ~ Gamma(shape_jk, scale_jk), by maximum likelihood.

    It has 2 (K - 1) d parameters, and its default criterion is RIC. A column with zero or
    negative values is shifted to start half a standard deviation above zero.
    """

    name = "gamma"
    default_criterion = "ric"
    has_probabilities = True

    def n_parameters(self, data: Data, batch: Batch) -> Array:
        """Return 2 (K - 1) d."""
        return 2 * (data.n_classes - 1) * batch.sizes

    def fit_batch(self, data: Data, batch: Batch) -> GammaModels:
        """Fit each column in use."""
        return _fit(data, batch)[0]

    def divergence(self, data: Data, batch: Batch) -> Array:
        """Add up each column's divergence."""
        models, means = _fit(data, batch)
        prior = data.class_weights / data.n_samples
        contrast = prior[:, None] * (np.eye(data.n_classes) - rival_shares(prior))
        by_feature = np.einsum("jks,jsa,ak->j", models.natural, means, contrast)
        return _membership(models.batch) @ by_feature

    def leave_one_out(self, data: Data, batch: Batch, method: Method) -> Array:
        """Fit each column to the sums of the statistics over the other rows."""
        shares = (data.y[:, None] == np.arange(data.n_classes)) * data.weights[:, None]
        totals = _sum_of_others(shares)
        if not totals.all():  # a class would have no rows
            return NotImplemented
        models, prior = _fit(data, batch)[0], totals / totals.sum(axis=1, keepdims=True)
        columns = ((data.take(models.used) - models.origin) / models.unit).T
        log_density = np.empty((len(columns), data.n_classes, data.n_samples))
        for at in slabs(len(columns), 3 * shares.size):
            statistics = _statistics(columns[at]).transpose(1, 0, 2)
            natural = _natural(_sum_of_others(statistics[..., None] * shares) / totals, prior)
            log_density[at] = np.einsum("jiks,sji->jki", natural, statistics)
        return _posterior(models.batch, log_density, np.log(prior.T), method)


def _posterior(batch: Batch, log_density: Array, log_prior: Array, method: Method) -> Array:
    """Predict from log densities by feature, class and row."""
    sums = _membership(batch) @ log_density.reshape(len(log_density), -1)
    logits = sums.reshape(len(batch), *log_density.shape[1:])
    logits += log_prior
    if method == "predict":
        return logits.argmax(axis=1)
    normalise = softmax if method == "predict_proba" else log_softmax
    return normalise(logits, axis=1).transpose(0, 2, 1)


def _statistics(x: Array) -> Array:
    return np.stack([np.ones_like(x), np.log(x), x], axis=1)


def _membership(batch: Batch) -> csr_array:
    indices = batch.features[batch.mask]
    return csr_array((np.ones(len(indices)), indices, np.append(0, batch.sizes.cumsum())))


def _fit(data: Data, batch: Batch) -> tuple[GammaModels, Array]:
    """Return the models, and the mean of each statistic by feature and class."""
    used, local = batch.compact()
    lowest, center, scale = data.columns[used].min(axis=1), data.center[used], data.scale[used]
    origin = np.where(lowest > 0, 0, lowest - scale / 2)
    origin = np.maximum(
        origin, center - np.maximum(_FARTHEST_ORIGIN * scale, 2 * (center - lowest))
    )
    unit = center - origin
    prior = data.class_weights / data.n_samples
    # A class with no rows gets the pooled density, and a prior of zero.
    shares = ((data.y[:, None] == np.arange(data.n_classes)) | (prior == 0)) * data.weights[:, None]
    means = _statistics(((data.take(used) - origin) / unit).T) @ (shares / shares.sum(axis=0))
    natural = _natural(means.transpose(1, 0, 2), prior)
    with np.errstate(divide="ignore"):
        log_prior = np.log(prior)
    floor = (lowest - origin) / unit / 2
    return GammaModels(local, data.n_features, used, origin, unit, floor, natural, log_prior), means


def _natural(means: Array, prior: Array) -> Array:
    """Return the coefficients, in a new last axis, for the three statistics' means by class."""
    dispersion = np.log(means[2]) - means[1]
    # As in QDA, a class in which a column is constant borrows the pooled spread.
    pooled = np.maximum((dispersion * prior).sum(axis=-1, keepdims=True), _SMALLEST_DISPERSION)
    shape = _shape_for(np.where(dispersion < _SMALLEST_DISPERSION, pooled, dispersion))
    rate = shape / means[2]
    return np.stack([shape * np.log(rate) - gammaln(shape), shape - 1, -rate], axis=-1)


def _sum_of_others(values: Array) -> Array:
    """Sum all the rows but each one. Subtracting it from the total would fail for an outlier."""
    others = np.zeros_like(values)
    others[..., 1:, :] = values[..., :-1, :].cumsum(axis=-2)
    others[..., :-1, :] += values[..., :0:-1, :].cumsum(axis=-2)[..., ::-1, :]
    return others


def _shape_for(dispersion: Array) -> Array:
    """Solve log(a) - digamma(a) = dispersion, by Newton's method on 1 / a."""
    shape = (3 - dispersion + np.sqrt((dispersion - 3) ** 2 + 24 * dispersion)) / (12 * dispersion)
    rough = shape < 1e4  # above this the starting value is more exact than digamma's difference
    a, target = shape[rough], dispersion[rough]
    for _ in range(3):
        a = 1 / (1 / a + (np.log(a) - digamma(a) - target) / (a - a**2 * zeta(2, a)))
    shape[rough] = a
    return shape
