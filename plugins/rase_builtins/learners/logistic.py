"""Logistic regression, binary or multinomial."""

import numpy as np
from numpy.typing import ArrayLike

from rase_builtins.kernels.tiles import Output, Rows, Tiles
from rase_builtins.learners import logistic_kernel
from rase_builtins.learners.affine import AffineModels
from rase_builtins.learners.logistic_kernel import Problem, Scratch
from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner
from rase_core.protocols.target import Method

# With less, a refit could stop near the whole fit, which has seen the row that is left out.
_LEAST_WARM_RIDGE = 1e-4


class Logistic(Learner):
    """Logistic regression: log p(k | x) / p(0 | x) = a_k + b_k'x.

    It has (K - 1) d parameters, and its default criterion is BIC.

    Parameters
    ----------
    ridge : float, default=0.001
        It minimises -log likelihood + ridge b'b / 2, with b in standard units. The default is
        only enough to give separable data a finite solution.
    lower, upper : float or array-like of shape (p,), optional
        Bounds on each feature's coefficients, in its own units, with lower <= 0 <= upper.
    """

    name = "logistic"
    default_criterion = "bic"
    has_probabilities = True

    def __init__(
        self, ridge: float = 1e-3, lower: ArrayLike | None = None, upper: ArrayLike | None = None
    ) -> None:
        self.ridge = ridge
        self.lower = lower
        self.upper = upper

    def check_data(self, data: Data) -> None:
        """Check the parameters."""
        if not self.ridge > 0:
            raise ValueError(f"ridge must be positive; got {self.ridge!r}.")
        for name, sign in (("lower", -1), ("upper", 1)):
            bound = getattr(self, name)
            if bound is not None and not (
                np.shape(bound) in ((), (data.n_features,)) and np.all(sign * np.array(bound) >= 0)
            ):
                raise ValueError(
                    f"{name} must be a number, or one for each of the {data.n_features} "
                    "features, with lower <= 0 <= upper."
                )

    def n_parameters(self, data: Data, batch: Batch) -> Array:
        """Return (K - 1) d."""
        return (data.n_classes - 1) * batch.sizes

    def fit_batch(self, data: Data, batch: Batch) -> AffineModels:
        """Run Newton's method on each subspace."""
        return AffineModels(batch, data.center, data.scale, self._solve(data, batch)[0])

    def deviance(self, data: Data, batch: Batch) -> Array:
        """Return the deviance at which Newton's method stopped."""
        return self._solve(data, batch)[1]

    def leave_one_out(self, data: Data, batch: Batch, method: Method) -> Array:
        """Refit without each row, starting one Newton step from the fit to all of them."""
        problem = self._problem(data)
        if problem.is_bounded or self.ridge < _LEAST_WARM_RIDGE:
            return NotImplemented
        whole, refit = (
            Scratch.empty(data.n_samples, data.n_classes, batch.width + 1) for _ in range(2)
        )
        refit = refit._replace(z=whole.z, low=whole.low, high=whole.high)
        out = Output.empty(method, len(batch), data.n_classes, data.n_samples)
        logistic_kernel.leave_one_out(
            Rows.of(data, batch), problem, Tiles.of(batch), whole, refit, out
        )
        return out.result()

    def _problem(self, data: Data) -> Problem:
        return Problem(
            data.y,
            data.weights,
            np.arange(data.n_samples),
            data.scale * np.asarray(-np.inf if self.lower is None else self.lower, float),
            data.scale * np.asarray(np.inf if self.upper is None else self.upper, float),
            self.lower is not None or self.upper is not None,
            float(self.ridge),
        )

    def _solve(self, data: Data, batch: Batch) -> tuple[Array, Array]:
        problem, width = self._problem(data), batch.width + 1
        coefficients, deviance = np.zeros((len(batch), data.n_classes, width)), np.empty(len(batch))
        scratch = Scratch.empty(data.n_samples, data.n_classes, width)
        logistic_kernel.fit(
            Rows.of(data, batch), problem, Tiles.of(batch), scratch, coefficients, deviance
        )
        return coefficients, deviance
