"""Additive models: least squares or logistic regression on splines of each column."""

from dataclasses import dataclass, fields
from numbers import Integral

import numpy as np

from rase_builtins.kernels.tiles import check_width
from rase_builtins.learners.affine import AffineModels
from rase_builtins.learners.linear import Linear
from rase_builtins.learners.log_linear import Cox
from rase_builtins.learners.logistic import Logistic
from rase_builtins.learners.splines import Splines
from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Learner, TableModels
from rase_core.protocols.storable import Storable
from rase_core.protocols.target import Method


@dataclass(eq=False)
class AdditiveModels(TableModels, Storable):
    """Models that are affine in the splines of the columns ``used``, of ``n_features`` in all."""

    n_features: int
    used: Array
    splines: Splines
    affine: AffineModels

    def check(self) -> None:
        """Refuse parts that do not match the columns in use."""
        self.require(isinstance(self.n_features, Integral), "n_features is not an integer")
        self.require(isinstance(self.splines, Splines), "splines is not a Splines")
        self.require(isinstance(self.affine, AffineModels), "affine is not an AffineModels")
        n_used = len(self.require_indices("used", range(self.n_features), len(self.splines.knots)))
        self.affine.require_array("center", n_used * self.splines.n_basis)

    def evaluate(self, table: Table, method: Method) -> Array:
        """Return classes, probabilities or responses."""
        check_width(table, self.n_features)
        return self.affine.evaluate(self.splines.expand(table, self.used), method)


class Additive(Learner):
    """An additive model: f(x) = a + sum_j f_j(x_j), a response, a logit or a log hazard.

    Each f_j is a natural cubic spline, which is linear beyond its outer knots. The knots are
    quantiles of the column's distinct values over all the training rows, and ignore the outcome.
    It counts a parameter for each function, K - 1 times for classes, and its default criterion
    is AIC, since BIC prices a weak curve out.

    Parameters
    ----------
    n_basis : int, default=3
        The most functions for one column; 1 gives a linear model. A column with v distinct values
        has at most v - 1. One that is mostly a single value has one for every five other rows.
    robust : {None, "clip", "normal"}, default="normal"
        How its columns are protected from wild values and skew. See `Learner`.
    """

    name = "additive"
    tasks = ("classification", "regression", "survival")
    default_criterion = "aic"
    has_probabilities = True

    def __init__(self, n_basis: int = 3, robust: str | None = "normal") -> None:
        self.n_basis = n_basis
        self.robust = robust

    def check_data(self, data: Data) -> None:
        """Check the parameters."""
        if not isinstance(self.n_basis, Integral) or self.n_basis < 1:
            raise ValueError(f"n_basis must be a positive integer; got {self.n_basis!r}.")

    def automatic_size(self, published: int, is_screening: bool) -> int:
        """Return about sqrt(n / n_basis), since a column costs several parameters."""
        return max(round(published / self.n_basis**0.5), 1)

    def n_parameters(self, data: Data, batch: Batch) -> Array:
        """Return the number of functions that the columns have, times K - 1 for classes."""
        counts = data.store_memo(_splines, self.n_basis)[1]
        return max(data.n_classes - 1, 1) * counts[batch.features].sum(axis=1, where=batch.mask)

    def fit_batch(self, data: Data, batch: Batch) -> AdditiveModels:
        """Fit on the splines of each subspace's columns."""
        used = batch.compact()[0]
        affine = _solver(data).fit_batch(*self._expanded(data, batch))
        splines = data.store_memo(_splines, self.n_basis)[0].take(used)
        return AdditiveModels(data.n_features, used, splines, affine)

    def deviance(self, data: Data, batch: Batch) -> Array:
        """Use the shortcut of least squares or of logistic regression."""
        return _solver(data).deviance(*self._expanded(data, batch))

    def out_of_fold(self, data: Data, batch: Batch, fold: Array, method: Method) -> Array:
        """Use the shortcut of least squares or of logistic regression."""
        return _solver(data).out_of_fold(*self._expanded(data, batch), fold, method)

    def leave_one_out(self, data: Data, batch: Batch, method: Method) -> Array:
        """Use the shortcut of least squares or of logistic regression."""
        return _solver(data).leave_one_out(*self._expanded(data, batch), method)

    def _expanded(self, data: Data, batch: Batch) -> tuple[Data, Batch]:
        """Return the splines of the columns in use as data, and the batch as subspaces of those."""
        used, compact = batch.compact()
        splines, counts = data.store_memo(_splines, self.n_basis)
        table = splines.take(used).expand(data, used)
        return _Expanded.like(data, table), _functions(compact, counts[used], splines.n_basis)


class _Expanded(Data):
    """The rows of some data, with the splines of one batch's columns as their features."""

    @classmethod
    def like(cls, data: Data, table: Table) -> _Expanded:
        standard = np.zeros(table.n_features), np.ones(table.n_features)
        own = data.with_columns(table.X.T, standard)
        return cls(**{field.name: getattr(own, field.name) for field in fields(Data)})

    @property
    def is_whole(self) -> bool:
        """False: one batch does not repay the products of all pairs of these columns."""
        return False


def _solver(data: Data) -> Linear | Logistic | Cox:
    if data.target.task in Cox.tasks:
        return Cox()
    return Logistic() if data.n_classes else Linear()


def _functions(batch: Batch, counts: Array, n_basis: int) -> Batch:
    """Replace each column by its functions. A constant one keeps a function that is zero."""
    each = np.arange(n_basis)
    functions = (np.arange(len(counts))[:, None] * n_basis + each).astype(np.int32)
    functions[each >= np.maximum(counts, 1)[:, None]] = -1
    functions = np.vstack([functions, np.full(n_basis, -1, np.int32)])  # for the padding
    features = functions.take(batch.features, axis=0).reshape(len(batch), -1)
    return Batch.of(features, len(counts) * n_basis)


def _splines(columns: Array, n_basis: int) -> tuple[Splines, Array]:
    """Return every column's splines, and their number."""
    splines = Splines.learn(columns, n_basis)
    return splines, splines.counts()
