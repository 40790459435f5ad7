"""An out-of-bag estimate that stays honest when RaSE iterates.

From the second round on, the feature weights have seen every row, so a row that one group merely
left out is no longer unseen. Each fold therefore has a small lineage of its own, which never sees
that fold in any round.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_core.engine.block import Plan
from rase_core.engine.round import Engine, Job, Lineage
from rase_core.ensemble.members import Ensemble
from rase_core.ensemble.stacking import squared_loss, stacking_weights
from rase_core.protocols.data import Data
from rase_core.protocols.splits import draw_folds

N_FOLDS = 5
FEWEST_UNITS = 5
_MOST_TESTED_ROWS = 1000  # in each fold, which keeps kNN's cost linear in n
_FOLDS_STREAM = (0,)  # a block's key has three numbers, so this is no block's


class HeldOutFold(NamedTuple):
    """An ensemble, the rows that it learnt from, and its averages on rows that it never saw."""

    ensemble: Ensemble
    train: Data
    averages: Array
    y: Array
    weights: Array


class Audit(NamedTuple):
    """One round on every fold: the lineages after it, the predictions, and each learner's share."""

    lineages: list[Lineage]
    folds: list[HeldOutFold]
    shares: Array

    @property
    def loss(self) -> float:
        """The Brier score, or the mean squared error."""
        return squared_loss(*pool(self.folds))


@dataclass(frozen=True)
class OutOfBag:
    """Runs the folds' lineages. With ``is_stacked``, learners do not compete but are weighed."""

    data: Data
    plan: Plan
    is_soft: bool
    is_stacked: bool

    @cached_property
    def _folds(self) -> list[tuple[Data, Array]]:
        rng = np.random.default_rng(np.random.SeedSequence(self.plan.seed, spawn_key=_FOLDS_STREAM))
        splits = draw_folds(self.data, N_FOLDS, rng)
        return [(self.data.subset(train), test[:_MOST_TESTED_ROWS]) for train, test in splits]

    @cached_property
    def _seats(self) -> Array:
        """Each learner's groups in one fold. The folds together have as many as the model."""
        shares = self.plan.prior if self.is_stacked else np.ones(1)
        return np.ceil((shares * self.plan.n_groups / N_FOLDS).round(6)).astype(int)

    @property
    def groups_per_round(self) -> int:
        """The number of groups in all the folds."""
        return int(self._seats.sum()) * len(self._folds)

    def run(self, engine: Engine, iteration: int, lineages: Sequence[Lineage]) -> Audit:
        """Search a round on each fold's training rows, and predict the fold."""
        lineages = lineages or [Lineage.fresh(self.plan)] * len(self._folds)
        n_groups, seats = int(self._seats.sum()), self._seats if self.is_stacked else None
        jobs = [
            Job(number, lineage, train, n_groups, seats)
            for number, (lineage, (train, _)) in enumerate(
                zip(lineages, self._folds, strict=True), 1
            )
        ]
        outcomes, folds = engine.run_round(iteration, jobs), []
        for outcome, (train, test) in zip(outcomes, self._folds, strict=True):
            ensemble = Ensemble.fit(train, self.plan.contenders, outcome.winners)
            averages = self._predict(ensemble, self.data.subset(test))
            folds.append(
                HeldOutFold(ensemble, train, averages, self.data.y[test], self.data.weights[test])
            )
        after = [outcome.lineage for outcome in outcomes]
        if not self.is_stacked:
            return Audit(after, folds, self.plan.prior)
        # Each fold is judged with shares that were chosen without it.
        blended = [
            fold._replace(averages=fold.averages @ self._shares(others))
            for fold, others in each_with_the_others(folds)
        ]
        return Audit(after, blended, self._shares(folds))

    def _predict(self, ensemble: Ensemble, test: Data) -> Array:
        """Return the averages; when stacking, with a last axis of learners."""
        if not self.is_stacked:
            return ensemble.average(test, self.is_soft)
        parts = [ensemble.of_learner(contender.name) for contender in self.plan.contenders]
        return np.stack([part.average(test, self.is_soft) for part in parts], axis=-1)

    def _shares(self, folds: Sequence[HeldOutFold]) -> Array:
        parts, y, weights = pool(folds)
        shares, is_used = np.zeros(len(self.plan.prior)), self.plan.prior > 0
        parts = np.moveaxis(parts, -1, 0)[is_used]
        shares[is_used] = stacking_weights(parts, y, weights, self.plan.prior[is_used])
        return shares


def each_with_the_others(
    folds: Sequence[HeldOutFold],
) -> Iterator[tuple[HeldOutFold, list[HeldOutFold]]]:
    """Pair each fold with all the others."""
    return ((fold, [other for other in folds if other is not fold]) for fold in folds)


def pool(folds: Sequence[HeldOutFold]) -> tuple[Array, Array, Array]:
    """Return the folds' averages, true values and weights, end to end."""
    averages, y, weights = (
        np.concatenate(part) for part in zip(*(f[2:] for f in folds), strict=True)
    )
    return averages, y, weights
