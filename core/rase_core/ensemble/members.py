"""The winners of a round, fitted, and their average prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from rase_core.arrays import Array
from rase_core.errors import IncompatibleError, blame
from rase_core.protocols.batch import Batch
from rase_core.protocols.column_rules import ColumnMap
from rase_core.protocols.data import Data, Table
from rase_core.protocols.layout import Layout
from rase_core.protocols.learner import Learner, Models, ask, check_predictions, column_rule
from rase_core.protocols.target import Method, Target

_VALUES_AT_ONCE = 2**20
_MOST_ROWS_AT_ONCE = 2048


@dataclass(eq=False)
class Members:
    """One learner's fitted models, their positions in the ensemble, and how they see new rows.

    ``has_vote`` is False where a fit failed numerically.
    """

    name: str
    models: Models
    positions: Array
    has_vote: Array
    column_map: ColumnMap | None = None

    @classmethod
    def fit(
        cls, name: str, learner: Learner, data: Data, batch: Batch, positions: Array
    ) -> Members:
        """Fit the learner on each subspace. Without a column map they need prepared rows."""
        with blame("learner", name):
            models = learner.fit_batch(data.under(column_rule(learner)), data.expand(batch))
        has_vote = np.ones(len(batch), bool) & np.asarray(getattr(models, "ok", True), bool)
        return cls(name, models, positions, has_vote)

    def predictions(self, table: Table, target: Target, method: Method) -> Array:
        """Return each one's predictions. One without probabilities is sure of its class."""
        with blame("learner", self.name):
            values = ask(self.models, table, method)
        if values is not NotImplemented:
            count = len(self.positions)
            return check_predictions(values, self.name, method, count, table.n_samples, target)
        if method == "predict":
            raise IncompatibleError(f"The models of the learner {self.name!r} do not predict.")
        return target.as_numbers(self.predictions(table, target, "predict"))

    def total(self, table: Table, target: Target, voting: str) -> tuple[Array, Array]:
        """Return the sum of the finite votes for each row, and their number."""
        votes = target.votes(partial(self.predictions, table, target), voting)
        votes = votes if self.has_vote.all() else votes[self.has_vote]
        total = votes.sum(axis=0, dtype=float)
        if np.isfinite(total).all():
            return total, np.full(total.shape, len(votes))
        is_finite = np.isfinite(votes).all(axis=tuple(range(2, votes.ndim)), keepdims=True)
        is_finite = np.broadcast_to(is_finite, votes.shape)
        return votes.sum(axis=0, where=is_finite), is_finite.sum(axis=0)


@dataclass(eq=False)
class Ensemble:
    """The fitted members, and how they are averaged.

    ``shares`` weighs their mean, and then each of the ``blended`` models. New rows go through
    ``layout`` first.
    """

    target: Target
    voting: str
    members: list[Members]
    blended: Sequence[Members] = ()
    shares: Array = field(default_factory=lambda: np.ones(1))
    layout: Layout | None = None

    def outputs(self, X: Array, method: Method) -> Array:
        """Return every member's predictions: shape (members, rows), or (members, rows, K)."""
        order = np.argsort(np.concatenate([members.positions for members in self.members]))
        pieces = [
            np.concatenate(
                [
                    members.predictions(table.mapped(members.column_map), self.target, method)
                    for members in self.members
                ]
            )[order]
            for table in self._in_pieces(X)
        ]
        return np.concatenate(pieces, axis=1)

    def average(self, X: Array | Table) -> Array:
        """Return the mean of the finite votes for each row, which is NaN if there is none."""
        return np.concatenate([self._blend(table) for table in self._in_pieces(X)])

    def _blend(self, table: Table) -> Array:
        if not self.blended:
            return self._mean(self.members, table)
        parts = self.members, *([one] for one in self.blended)
        means = np.stack([self._mean(part, table) for part in parts], axis=-1)
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(means) @ self.shares / (~np.isnan(means) @ self.shares)

    def _mean(self, parts: Sequence[Members], table: Table) -> Array:
        totals, counts = zip(
            *(one.total(table.mapped(one.column_map), self.target, self.voting) for one in parts),
            strict=True,
        )
        with np.errstate(invalid="ignore"):
            return np.divide(sum(totals), sum(counts))

    def _in_pieces(self, X: Array | Table) -> Iterator[Table]:
        n_rows = X.n_samples if isinstance(X, Table) else X.shape[0]
        n_members = sum(len(members.positions) for members in self.members)
        values_per_row = n_members * max(self.target.n_classes, 1)
        if not isinstance(X, Table):
            values_per_row = max(values_per_row, X.shape[1] // 8)
        step = min(max(_VALUES_AT_ONCE // values_per_row, 16), _MOST_ROWS_AT_ONCE)
        for start in range(0, n_rows, step):
            piece = _piece_of(X, slice(start, start + step))
            yield Table.of(self.layout.encode(piece.X.T).T) if self.layout else piece


def _piece_of(X: Any, rows: slice) -> Table:
    if isinstance(X, Table):
        return Table(X.columns, X.index[rows])
    return Table.of(X[rows].toarray() if issparse(X) else X[rows])
