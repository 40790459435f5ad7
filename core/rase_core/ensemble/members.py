"""The winners of a round, fitted, and their average prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rase_core.arrays import Array
from rase_core.engine.block import Contender, Winner, batch_of
from rase_core.errors import blame
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Method, Models, ask, check_predictions

_VALUES_AT_ONCE = 2**20
_MOST_ROWS_AT_ONCE = 2048


@dataclass(eq=False)
class Members:
    """One learner's fitted models, and their positions among the winners."""

    name: str
    models: Models
    positions: Array


@dataclass(eq=False)
class Ensemble:
    """The fitted winners. One whose fit failed numerically has no vote."""

    n_classes: int
    members: list[Members]
    has_vote: Array

    @classmethod
    def fit(
        cls, data: Data, contenders: Sequence[Contender], winners: Sequence[Winner]
    ) -> "Ensemble":
        """Fit each winner on all the rows of ``data``."""
        members, has_vote = [], np.ones(len(winners), bool)
        for index, contender in enumerate(contenders):
            positions = np.flatnonzero([winner.contender == index for winner in winners])
            if len(positions):
                batch = batch_of([winners[position] for position in positions.tolist()])
                with blame("learner", contender.name):
                    models = contender.learner.fit_batch(data, batch)
                has_vote[positions] = getattr(models, "ok", True)
                members.append(Members(contender.name, models, positions))
        if not has_vote.any():
            raise ValueError("Every winner failed to fit. Try a lower max_features.")
        return cls(data.n_classes, members, has_vote)

    def of_learner(self, name: str) -> "Ensemble":
        """Return one learner's members, or all the members if it has none with a vote."""
        for members in self.members:
            if members.name == name and (has_vote := self.has_vote[members.positions]).any():
                alone = Members(name, members.models, np.arange(len(has_vote)))
                return Ensemble(self.n_classes, [alone], has_vote)
        return self

    def outputs(self, X: Array | Table, method: Method) -> Array:
        """Return every member's predictions: shape (members, rows), or (members, rows, K)."""
        order = np.argsort(np.concatenate([members.positions for members in self.members]))
        pieces = [
            np.concatenate([self._ask(members, table, method) for members in self.members])[order]
            for table in self._in_pieces(X)
        ]
        return np.concatenate(pieces, axis=1)

    def average(self, X: Array | Table, is_soft: bool) -> Array:
        """Return the mean response, of shape (rows,), or each class's share, of shape (rows, K)."""
        totals = [
            sum(self._total(members, table, is_soft) for members in self.members)
            for table in self._in_pieces(X)
        ]
        return np.concatenate(totals) / self.has_vote.sum()

    def _total(self, members: Members, table: Table, is_soft: bool) -> Array:
        values = self._ask(members, table, "predict_proba" if is_soft else "predict")
        has_vote = self.has_vote[members.positions]
        values = values if has_vote.all() else values[has_vote]
        if is_soft or not self.n_classes:
            return values.sum(axis=0)
        return np.column_stack([(values == k).sum(axis=0) for k in range(self.n_classes)])

    def _ask(self, members: Members, table: Table, method: Method) -> Array:
        with blame("learner", members.name):
            values = ask(members.models, table, method)
        if values is NotImplemented:  # a member without probabilities is sure of its class
            return np.eye(self.n_classes)[self._ask(members, table, "predict")]
        count = len(members.positions)
        return check_predictions(
            values, members.name, method, count, table.n_samples, self.n_classes
        )

    def _in_pieces(self, X: Array | Table) -> Iterator[Table]:
        n_rows = X.n_samples if isinstance(X, Table) else X.shape[0]
        values_per_row = len(self.has_vote) * max(self.n_classes, 1)
        if not isinstance(X, Table):
            values_per_row = max(values_per_row, X.shape[1] // 8)
        step = min(max(_VALUES_AT_ONCE // values_per_row, 16), _MOST_ROWS_AT_ONCE)
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            yield Table(X.columns, X.index[rows]) if isinstance(X, Table) else Table.of(X[rows])
