"""Cross-validation that stops fitting a candidate once its rivals are clearly ahead."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from rase_builtins.criteria.predictive import CrossValidation
from rase_core.arrays import Array, earlier_equals
from rase_core.protocols.candidates import Candidates


class Race(CrossValidation):
    """`CrossValidation` in which only the best share of a contest goes on after each split.

    Every candidate is scored by its own learner on the first split. One that reaches the end gets
    its cross-validated loss, and the others get +inf. With five folds it takes 40% of the fits.

    Parameters
    ----------
    cv, metric
        As in `CrossValidation`.
    keep : float, default=0.5
        The share that goes on, by its loss on the splits so far. It is rounded up.
    """

    name = "race"

    def __init__(self, cv: Any = 5, metric: Any = "auto", keep: float = 0.5) -> None:
        super().__init__(cv, metric)
        self.keep = keep

    def __call__(self, candidates: Candidates) -> Array:
        """Return each candidate's loss."""
        check_scalar(self.keep, "keep", Real, min_val=0, max_val=1, include_boundaries="right")
        metric = candidates.data.memo(self.metric_for)
        running, losses = np.arange(len(candidates)), np.empty(0)
        tested: list[Array] = []
        parts: list[Array] = []
        for train, test in candidates.splits(self.cv):
            if tested:
                best = _leaders(losses, candidates.contests[running], self.keep)
                running, parts = running[best], [part[best] for part in parts]
            tested.append(test)
            parts.append(candidates.predict_split(train, test, metric.method, among=running))
            rows = np.concatenate(tested)
            losses = metric.function(candidates.y[rows], np.hstack(parts), candidates.weights[rows])
            losses = np.where(candidates.ok[running], losses, np.inf)
        scores = np.full(len(candidates), np.inf)
        scores[running] = losses
        return scores


def _leaders(losses: Array, contests: Array, share: float) -> Array:
    """Return the positions of each contest's best share."""
    order = np.lexsort([losses, contests])
    ordered = contests[order]
    return np.sort(order[earlier_equals(ordered) < np.ceil(share * np.bincount(ordered))[ordered]])
