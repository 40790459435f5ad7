"""An out-of-bag estimate that stays honest when RaSE iterates.

From the second round on, the feature weights have seen every row, so a row that one group merely
left out is no longer unseen. Each fold therefore has a small lineage of its own, which never sees
that fold in any round.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_core.data import Data
from rase_core.engine import Job, Lineage, Outcome
from rase_core.ensemble import Ensemble
from rase_core.search import Plan
from rase_core.splits import draw_folds

N_FOLDS = 5
FEWEST_UNITS = 5
_MOST_TESTED_ROWS = 1000  # in each fold, which keeps kNN's cost linear in n
_FOLDS_STREAM = (0,)  # a block's key has three numbers, so this is no block's


class HeldOutFold(NamedTuple):
    """An ensemble, the rows that it learnt from, the rows it never saw, and its averages there."""

    ensemble: Ensemble
    train: Data
    test: Data
    averages: Array


@dataclass(frozen=True)
class OutOfBag:
    """The (train, test) rows of each fold."""

    plan: Plan
    folds: list[tuple[Data, Data]]

    @classmethod
    def of(cls, data: Data, plan: Plan) -> "OutOfBag":
        """Draw the folds."""
        rng = np.random.default_rng(np.random.SeedSequence(plan.seed, spawn_key=_FOLDS_STREAM))
        splits = draw_folds(data, N_FOLDS, rng)
        return cls(plan, [(data.subset(a), data.subset(b[:_MOST_TESTED_ROWS])) for a, b in splits])

    @property
    def groups_per_fold(self) -> int:
        """The folds together have as many groups as the model."""
        return -(-self.plan.n_groups // N_FOLDS)

    def jobs(self, lineages: Sequence[Lineage]) -> list[Job]:
        """Return each fold's next round."""
        return [
            Job(number, lineage, train, self.groups_per_fold)
            for number, (lineage, (train, _)) in enumerate(
                zip(lineages, self.folds, strict=True), 1
            )
        ]

    def predict(self, outcomes: Sequence[Outcome], is_soft: bool) -> list[HeldOutFold]:
        """Fit each fold's winners, and predict the fold."""
        held_out = []
        for outcome, (train, test) in zip(outcomes, self.folds, strict=True):
            ensemble = Ensemble.fit(train, self.plan.contenders, outcome.winners)
            held_out.append(HeldOutFold(ensemble, train, test, ensemble.average(test, is_soft)))
        return held_out


def pool(folds: Sequence[HeldOutFold], data: Data) -> tuple[Array, Array, Array]:
    """Return the folds' averages, true values and weights in ``data``, end to end."""
    at = np.concatenate([data.index.searchsorted(fold.test.index) for fold in folds])
    return np.concatenate([fold.averages for fold in folds]), data.y[at], data.weights[at]
