"""What the classifier and the regressor share: members, errors, and when to stop iterating."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_core.data import Data
from rase_core.engine import Engine, Lineage, Outcome
from rase_core.ensemble import Ensemble
from rase_core.out_of_bag import FEWEST_UNITS, HeldOutFold, OutOfBag, pool
from rase_core.search import Plan
from rase_plugins import _defaults
from rase_plugins._inputs import check_features
from rase_plugins._planning import iteration_range
from rase_plugins._resolution import is_auto
from rase_plugins._search import SubspaceSearch

_MOST_TRAINING_ROWS = 2000  # with max_samples on, so that kNN's cost stays linear in n


class SubspacePredictor(SubspaceSearch):
    """The base of the estimators whose winners predict."""

    oob_score: Any
    _is_soft = False

    def _assess(
        self, data: Data, train: Data, held_out: Sequence[HeldOutFold], plan: Plan
    ) -> dict[str, float]:
        """Settle how ``_ensemble`` predicts, and return its errors. ``train`` may be a sample."""
        raise NotImplementedError

    def _has_oob(self, data: Data, plan: Plan) -> bool:
        if is_auto(self.oob_score):
            return (plan.samples_rows or is_auto(self.n_iter)) and data.n_units >= FEWEST_UNITS
        if not isinstance(self.oob_score, bool | np.bool_):
            raise ValueError(f"oob_score must be 'auto', True or False; got {self.oob_score!r}.")
        if self.oob_score and data.n_units < FEWEST_UNITS:
            raise ValueError(f"oob_score=True needs at least {FEWEST_UNITS} rows or groups.")
        return bool(self.oob_score)

    def _own_parameters(self, data: Data, plan: Plan) -> dict[str, Any]:
        return {"oob_score": self._has_oob(data, plan)}

    def _iterations(self, data: Data, plan: Plan) -> tuple[int, int]:
        fewest = _defaults.FEWEST_ITERATIONS
        most = _defaults.MOST_ITERATIONS if self._has_oob(data, plan) else fewest
        return iteration_range(self.n_iter, (fewest, most))

    def _groups_per_round(self, data: Data, plan: Plan) -> int:
        if not self._has_oob(data, plan):
            return plan.n_groups
        out_of_bag = OutOfBag.of(data, plan)
        return plan.n_groups + out_of_bag.groups_per_fold * len(out_of_bag.folds)

    def _rounds(
        self, data: Data, engine: Engine, iterations: range, fewest: int
    ) -> Iterator[tuple[Outcome, dict[str, float]]]:
        plan = engine.plan
        out_of_bag = OutOfBag.of(data, plan) if self._has_oob(data, plan) else None
        for iteration in iterations:
            held_out: list[HeldOutFold] = []
            metrics = {}
            if out_of_bag:
                lineages = self._state.held_out or [Lineage.fresh(plan)] * len(out_of_bag.folds)
                outcomes = engine.run_round(iteration, out_of_bag.jobs(lineages))
                held_out = out_of_bag.predict(outcomes, self._is_soft)
                metrics["oob_loss"] = squared_loss(*pool(held_out, data))
                if (
                    iteration > fewest
                    and metrics["oob_loss"] >= self.history_[-1].metrics["oob_loss"]
                ):
                    return
                self._state = replace(self._state, held_out=[o.lineage for o in outcomes])
            outcome = self._search(data, engine, iteration)
            self._ensemble = Ensemble.fit(data, plan.contenders, outcome.winners)
            metrics = self._assess(data, training_sample(data, plan), held_out, plan) | metrics
            self.oob_error_ = metrics.get("oob_error")
            yield outcome, metrics

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        return check_features(self, X, reset=False, refusers=self._nan_refusers)


def training_sample(data: Data, plan: Plan) -> Data:
    """Return the rows on which the training error is measured. `Data` holds them shuffled."""
    if plan.samples_rows and data.n_samples > _MOST_TRAINING_ROWS:
        return data.subset(np.arange(_MOST_TRAINING_ROWS))
    return data


def squared_loss(averages: Array, y: Array, weights: Array) -> float:
    """Return the mean squared error of responses, or the Brier score of class shares."""
    if averages.ndim == 1:
        return float(np.average((averages - y) ** 2, weights=weights))
    squares = ((averages - np.eye(averages.shape[1])[y]) ** 2).sum(axis=1)
    return float(np.average(squares, weights=weights) / 2)
