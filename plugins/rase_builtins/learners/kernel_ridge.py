"""Kernel ridge regression, for subspaces of any size."""

from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_scalar

from rase_builtins.kernels.tiles import check_width
from rase_builtins.learners.coordinates import Coordinates
from rase_builtins.learners.ridge_path import PENALTIES, fit_ridge
from rase_core.arrays import Array
from rase_core.blas import one_blas_thread
from rase_core.protocols.association import contrasts
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Learner, TableModels, log_of
from rase_core.protocols.storable import Storable
from rase_core.protocols.store import slabs
from rase_core.protocols.target import Method

_KERNELS = ("gaussian", "linear")
_EMPHASES = (None, "association", "eta")
_SHARPNESSES = np.geomspace(0.5, 50, 25)
_LARGEST_AUTOMATIC_SIZE = 500
_MARGIN = 0.5  # of the response's range, beyond which it is never predicted
_LEAST_VARIANCE = 1e-10


@dataclass(eq=False)
class KernelFit(Storable):
    """f(x) = k(z(x), points) @ dual + x[free] @ slopes + intercept. k is linear if gamma is 0."""

    coordinates: Coordinates
    points: Array
    squares: Array
    gamma: float
    dual: Array
    intercept: Array
    free: Array
    slopes: Array

    def check(self) -> None:
        """Refuse fields that do not match the features or the points."""
        self.require(isinstance(self.coordinates, Coordinates), "coordinates is of another type")
        count = self.require_array("points", len(self.coordinates.features), None).shape[1]
        self.require_array("squares", count)
        n_outputs = len(self.require_array("intercept", None))
        self.require_array("dual", count, n_outputs)
        self.require_array(
            "slopes", len(self.require_indices("free", range(2**31), None)), n_outputs
        )

    def values(self, table: Table) -> Array:
        """Return f, of shape (rows, outputs)."""
        products, squares = np.zeros((table.n_samples, len(self.dual))), np.zeros(table.n_samples)
        for at, z in self.coordinates.slabs(table):
            products += z.T @ self.points[at]
            if self.gamma:
                squares += np.einsum("ai,ai->i", z, z)
        smooth = _kernel(products, squares, self.squares, self.gamma) @ self.dual
        return smooth + table.take(self.free) @ self.slopes + self.intercept


@dataclass(eq=False)
class KernelRidgeModels(TableModels, Storable):
    """One fit for each subspace. Its outputs are logits, or a response within ``bounds``."""

    n_features: int
    n_classes: int
    fits: list[KernelFit]
    bounds: Array

    def check(self) -> None:
        """Refuse fits that would read past the last column."""
        self.require_array("bounds", 2)
        for fit in self.fits:
            self.require(isinstance(fit, KernelFit), "a fit is of another type")
            fit.coordinates.require_indices("features", range(self.n_features), None)
            fit.require_array("intercept", max(self.n_classes, 1))

    def evaluate(self, table: Table, method: Method) -> Array:
        """Return classes, probabilities or responses."""
        check_width(table, self.n_features)
        with one_blas_thread():
            values = np.array([fit.values(table) for fit in self.fits])
        if method == "predict":
            return values.argmax(axis=2) if self.n_classes else values[:, :, 0].clip(*self.bounds)
        proba = softmax(values, axis=2)
        return proba if method == "predict_proba" else log_of(proba)


class KernelRidge(Learner):
    """Kernel ridge: f = a + sum_i c_i k(x, x_i) minimises sum (y - f)^2 + lambda c'Kc.

    lambda has the least error when each row, or group, is left out. Classes are fitted as
    indicators, and get probabilities from a softmax whose sharpness suits those same predictions.
    A number is predicted at most half of its training range beyond that range. Times to an event
    are fitted as their log-rank scores. Covariates enter linearly, with no penalty.
    Its cost is linear in the number of columns, and beyond ``n_landmarks`` in the number of rows.

    Parameters
    ----------
    kernel : {"gaussian", "linear"}, default="gaussian"
        k(u, v) is ``exp(-gamma |u - v|^2 / s)``, where s is the rows' mean of u'u; or u'v.
    gamma : float, default=1.0
        The narrowness of the Gaussian kernel.
    emphasis : {None, "association", "eta"}, default=None
        Each column is multiplied by 1, by its correlation with y, or by its eta. The last is
        for use in ``blend``.
    scale : bool, default=True
        Whether to divide each column by its standard deviation, once it is limited.
    limit : float, default=4.0
        The most standard deviations from its column's mean at which a cell counts. It widens for
        a row that is far out in many columns. Wild values do not count towards the deviation.
    n_landmarks : int, default=1000
        The most rows x_i in the sum. All the rows still enter the error.
    robust : {None, "clip", "normal"}, default=None
        How its columns are protected from wild values and skew. See `Learner`.
    penalty : float, optional
        A fixed lambda, relative to the sum of the kernel's eigenvalues.
    """

    tasks = ("classification", "regression", "survival")
    has_probabilities = True
    is_batched = False
    effort = 0.02  # large subspaces differ little
    max_columns = None

    def __init__(
        self,
        kernel: str = "gaussian",
        gamma: float = 1.0,
        emphasis: str | None = None,
        scale: bool = True,
        limit: float = 4.0,
        n_landmarks: int = 1000,
        robust: str | None = None,
        penalty: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.emphasis = emphasis
        self.scale = scale
        self.limit = limit
        self.n_landmarks = n_landmarks
        self.robust = robust
        self.penalty = penalty

    @property
    def name(self) -> str:
        """Either "kernel_ridge" or "linear_ridge", followed by any emphasis."""
        kind = "linear_ridge" if self.kernel == "linear" else "kernel_ridge"
        return f"{kind}_by_{self.emphasis}" if self.emphasis else kind

    @property
    def follows_eta(self) -> bool:
        """Whether its emphasis is eta."""
        return self.emphasis == "eta"

    def check_data(self, data: Data) -> None:
        """Check the parameters."""
        for name, known in (("kernel", _KERNELS), ("emphasis", _EMPHASES)):
            if getattr(self, name) not in known:
                raise ValueError(f"{name} must be one of {known}; got {getattr(self, name)!r}.")
        for name in ("gamma", "limit", *["penalty"] * (self.penalty is not None)):
            check_scalar(getattr(self, name), name, Real, min_val=0, include_boundaries="neither")
        check_scalar(self.n_landmarks, "n_landmarks", Integral, min_val=2)

    def max_size(self, data: Data) -> int:
        """Return half of the columns, but at most 500."""
        return min(-(-len(data.distinct_features) // 2), _LARGEST_AUTOMATIC_SIZE)

    def fit_batch(self, data: Data, batch: Batch) -> KernelRidgeModels:
        """Fit each subspace in turn."""
        # On matrices of this size more threads only spin, and the result would depend on them.
        with one_blas_thread():
            fits = [self._fit(data, subspace) for subspace in batch]
        numbers = data.target.as_numbers(data.y)
        margin = _MARGIN * np.ptp(numbers)
        bounds = np.array([numbers.min() - margin, numbers.max() + margin])
        return KernelRidgeModels(data.n_features, data.n_classes, fits, bounds)

    def _fit(self, data: Data, features: Array) -> KernelFit:
        targets = data.target.as_numbers(data.y).reshape(data.n_samples, -1)
        is_free = np.isin(features, data.covariates)
        free, features = features[is_free], features[~is_free]
        tame = data if self.robust else data.under("clip")  # or one wild value would set the scale
        scale, is_linear = tame.scale[features], self.kernel == "linear"
        weight = np.ones(len(features)) if self.scale else scale / scale.max(initial=0)
        coordinates = Coordinates(features, tame.center[features], scale, weight, self.limit)
        n_rows, count = data.n_samples, min(data.n_samples, self.n_landmarks)
        products, squares = np.zeros((n_rows, count)), np.zeros(n_rows)
        points = np.empty((len(features), count), np.float32)
        factor, outcome = np.ones(len(features)), contrasts(data)
        for at, z in coordinates.slabs(data):
            spreads = _spreads(z, data.weights)
            if self.scale:
                factor[at] /= spreads
            if self.emphasis == "association":
                factor[at] *= np.linalg.norm(z @ outcome, axis=1) / spreads
            if self.follows_eta:
                factor[at] *= data.eta[features[at]]
            z *= factor[at, None]
            points[at] = z[:, :count]
            products += z.T @ z[:, :count]
            if count < n_rows:
                squares += np.einsum("ai,ai->i", z, z)
        squares = products.diagonal() if count == n_rows else squares
        size = float(data.weights @ squares) / n_rows or 1.0
        gamma, unit = (0.0, size) if is_linear else (self.gamma / size, 1.0)
        kernel = _kernel(products, squares, squares[:count], gamma) / unit
        center, spread = data.center[free], data.scale[free]
        dual, intercept, held_out, _, slopes = fit_ridge(
            kernel,
            targets,
            data.weights,
            data.groups,
            (data.take(free) - center) / spread,
            PENALTIES if self.penalty is None else np.array([self.penalty]),
        )
        slopes = slopes / spread[:, None]
        intercept = intercept - center @ slopes
        if data.n_classes:
            sharpness = _sharpness(held_out, data)
            dual, slopes = sharpness * dual, sharpness * slopes
            intercept = np.where(data.class_weights > 0, sharpness * intercept, -np.inf)
        coordinates, rest = replace(coordinates, weight=weight * factor), (intercept, free, slopes)
        if not is_linear:
            return KernelFit(coordinates, points, squares[:count].copy(), gamma, dual, *rest)
        primal, n_outputs = np.empty((len(features), len(intercept))), len(intercept)
        for at in slabs(*points.shape):
            primal[at] = points[at] @ (dual / unit)
        return KernelFit(coordinates, primal, np.zeros(n_outputs), 0.0, np.eye(n_outputs), *rest)


def _kernel(products: Array, squares: Array, others: Array, gamma: float) -> Array:
    return np.exp(gamma * (2 * products - squares[:, None] - others)) if gamma else products


def _spreads(z: Array, weights: Array) -> Array:
    """Return the standard deviations of limited columns, and infinity for constant ones."""
    variances = (z * z) @ weights / len(weights) - (z @ weights / len(weights)) ** 2
    return np.sqrt(np.where(variances > _LEAST_VARIANCE, variances, np.inf))


def _sharpness(held_out: Array, data: Data) -> float:
    """Return the factor on the outputs with the least log loss, allowing one label to be wrong."""
    present = np.flatnonzero(data.class_weights)
    scores = held_out[:, present].T
    scores = scores - scores.max(axis=0)
    labels = (data.n_samples * (data.y == present[:, None]) + 1) / (data.n_samples + len(present))
    totals = np.log(np.exp(_SHARPNESSES[:, None, None] * scores).sum(axis=1))
    losses = (totals - _SHARPNESSES[:, None] * (labels * scores).sum(axis=0)) @ data.weights
    return float(_SHARPNESSES[losses.round(9).argmin()])
