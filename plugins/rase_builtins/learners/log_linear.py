"""Models whose log rate is linear in the features: Cox's for times, and Poisson's for counts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from rase_builtins.kernels.tiles import Rows, Tiles
from rase_builtins.learners import log_linear_kernel
from rase_builtins.learners.affine import AffineModels
from rase_builtins.learners.log_linear_kernel import Problem, Scratch
from rase_builtins.risk_sets import RiskSets
from rase_core.arrays import Array, frozen
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Learner
from rase_core.protocols.target import Method

_LARGEST_LOG = 600.0


@dataclass(eq=False)
class RateModels(AffineModels):
    """Models whose logarithm is affine in the standardised features."""

    def evaluate(self, table: Table, method: Method) -> Array:
        """Return the rates."""
        return np.exp(np.minimum(super().evaluate(table, method), _LARGEST_LOG))


class _LogLinear(Learner):
    default_criterion = "bic"

    def __init__(self, ridge: float = 1e-3, robust: str | None = None) -> None:
        self.ridge = ridge
        self.robust = robust

    def check_data(self, data: Data) -> None:
        """Check the parameters."""
        if not self.ridge > 0:
            raise ValueError(f"ridge must be positive; got {self.ridge!r}.")

    def n_parameters(self, data: Data, batch: Batch) -> Array:
        """Return d."""
        return batch.sizes

    def _solve(
        self, data: Data, batch: Batch, order: Array, problem: Problem
    ) -> tuple[Array, Array]:
        coefficients, losses = np.zeros((len(batch), 1, batch.width + 1)), np.empty(len(batch))
        log_linear_kernel.fit(
            Rows.of(data, batch).take(order),
            problem._replace(ridge=float(self.ridge)),
            Tiles.of(batch),
            Scratch.empty(data.n_samples, batch.width),
            coefficients,
            losses,
        )
        return coefficients, losses


class Cox(_LogLinear):
    """Cox's proportional hazards: h(t | x) = h0(t) exp(b'x), with Efron's rule for tied times.

    It predicts b'x, which is 0 at the columns' means. It has d parameters, and its default
    criterion is BIC.

    Parameters
    ----------
    ridge : float, default=0.001
        It minimises -log partial likelihood + ridge b'b / 2, with b in standard units. The
        default is only enough to keep b finite.
    robust : {None, "clip", "normal"}, default=None
        How its columns are protected from wild values and skew. See `Learner`.
    """

    name = "cox"
    tasks = ("survival",)

    def fit_batch(self, data: Data, batch: Batch) -> AffineModels:
        """Run Newton's method on each subspace."""
        coefficients, _ = self._solve(data, batch, *data.memo(_of_times))
        coefficients[:, 0, -1] = 0
        return AffineModels(batch, data.center, data.scale, coefficients)

    def deviance(self, data: Data, batch: Batch) -> Array:
        """Return -2 log partial likelihood, at which Newton's method stopped."""
        return 2 * self._solve(data, batch, *data.memo(_of_times))[1]


class Poisson(_LogLinear):
    """Poisson regression: the mean count is exposure x exp(a + b'x).

    It predicts the rate for one unit of exposure. It has d parameters, and its default criterion
    is BIC on Poisson's deviance.

    Parameters
    ----------
    ridge : float, default=0.001
        It minimises -log likelihood + ridge b'b / 2, with b in standard units. The default is
        only enough to keep b finite.
    robust : {None, "clip", "normal"}, default=None
        How its columns are protected from wild values and skew. See `Learner`.
    """

    name = "poisson"
    tasks = ("counts",)
    stacked_effort = 0.5

    def fit_batch(self, data: Data, batch: Batch) -> RateModels:
        """Run Newton's method on each subspace."""
        order, problem = data.memo(_of_counts)
        coefficients, _ = self._solve(data, batch, order, problem)
        coefficients[:, 0, -1] = np.log(max(problem.masses[0], 1e-100)) - coefficients[:, 0, -1]
        return RateModels(batch, data.center, data.scale, coefficients)

    def deviance(self, data: Data, batch: Batch) -> Array:
        """Return Poisson's deviance, at which Newton's method stopped."""
        order, problem = data.memo(_of_counts)
        saturated = xlogy(problem.events, data.y).sum() - xlogy(problem.masses, problem.masses)[0]
        return 2 * (self._solve(data, batch, order, problem)[1] + saturated)


def _problem(events: Array, weights: Array, starts: Array, stops: Array, *rest: Array) -> Problem:
    """Return arrays of one type each, so that the kernel is compiled once."""
    shares, masses, events, weights = (frozen(v, float) for v in (*rest, events, weights))
    starts, stops, rows = (frozen(v, np.int64) for v in (starts, stops, np.arange(len(events))))
    return Problem(events, weights, starts, stops, shares, masses, rows, 0.0)


def _of_times(data: Data) -> tuple[Array, Problem]:
    sets = RiskSets.of(data.y, data.weights)
    return sets.order, _problem(sets.events, sets.weights, *sets.terms()[1:])


def _of_counts(data: Data) -> tuple[Array, Problem]:
    exposures = data.weights * (getattr(data.target, "mean_exposure", None) or 1.0)
    counts, every_row = exposures * data.y, np.array([data.n_samples])
    problem = _problem(counts, exposures, every_row, every_row, np.zeros(1), counts.sum()[None])
    return problem.rows, problem
