"""What the classifier and the regressor share: members, errors, and when to stop iterating."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_core.engine.block import Plan
from rase_core.engine.out_of_bag import FEWEST_UNITS, Audit, HeldOutFold, OutOfBag
from rase_core.engine.round import Engine, Outcome, fewest_groups
from rase_core.ensemble.members import Ensemble
from rase_core.ensemble.stacking import apportion
from rase_core.protocols.data import Data
from rase_plugins._estimators.base import SubspaceSearch
from rase_plugins._inputs.features import check_features
from rase_plugins._plugins.lookup import is_auto
from rase_plugins._recipes import defaults
from rase_plugins._recipes.resolve import iteration_range

_MOST_TRAINING_ROWS = 2000  # with max_samples on, so that kNN's cost stays linear in n


class SubspacePredictor(SubspaceSearch):
    """The base of the estimators whose winners predict."""

    oob_score: Any
    stacking: Any
    _is_soft = False

    def _assess(self, data: Data, held_out: Sequence[HeldOutFold], plan: Plan) -> dict[str, float]:
        """Settle how ``_ensemble`` predicts, and return its errors."""
        raise NotImplementedError

    def _is_stacked(self) -> bool:
        if not (is_auto(self.stacking) or isinstance(self.stacking, bool | np.bool_)):
            raise ValueError(f"stacking must be 'auto', True or False; got {self.stacking!r}.")
        return is_auto(self.learner) if is_auto(self.stacking) else bool(self.stacking)

    def _has_oob(self, data: Data, plan: Plan) -> bool:
        if is_auto(self.oob_score):
            is_wanted = plan.samples_rows or is_auto(self.n_iter) or self._is_stacked()
            return is_wanted and data.n_units >= FEWEST_UNITS
        if not isinstance(self.oob_score, bool | np.bool_):
            raise ValueError(f"oob_score must be 'auto', True or False; got {self.oob_score!r}.")
        if self.oob_score and data.n_units < FEWEST_UNITS:
            raise ValueError(f"oob_score=True needs at least {FEWEST_UNITS} rows or groups.")
        return bool(self.oob_score)

    def _own_parameters(self, data: Data, plan: Plan) -> dict[str, Any]:
        return {"oob_score": self._has_oob(data, plan), "stacking": self._is_stacked()}

    def _iterations(self, data: Data, plan: Plan) -> tuple[int, int]:
        fewest, most = defaults.ITERATIONS if plan.is_batched else defaults.UNBATCHED_ITERATIONS
        return iteration_range(self.n_iter, (fewest, most if self._has_oob(data, plan) else fewest))

    def _out_of_bag(self, data: Data, plan: Plan) -> OutOfBag | None:
        if not self._has_oob(data, plan):
            return None
        return OutOfBag(data, plan, self._is_soft, self._is_stacked())

    def _groups_per_round(self, data: Data, plan: Plan) -> int:
        out_of_bag = self._out_of_bag(data, plan)
        unseated = int(fewest_groups(plan, plan.n_groups).sum()) if self._is_stacked() else 0
        return plan.n_groups + unseated + (out_of_bag.groups_per_round if out_of_bag else 0)

    def _audits(
        self, out_of_bag: OutOfBag, engine: Engine, iterations: range, fewest: int
    ) -> Iterator[Audit]:
        """Run the folds ahead of the model, and yield the rounds up to their best."""
        lineages, pending = self._state.held_out, []
        best = self.history_[-1].metrics["oob_loss"] if self.history_ else np.inf
        for iteration in iterations:
            pending.append(audit := out_of_bag.run(engine, iteration, lineages))
            lineages = audit.lineages
            if iteration <= fewest or audit.loss < best:
                yield from pending
                best, pending = audit.loss, []
            elif len(pending) == defaults.PATIENCE:
                return

    def _rounds(
        self, data: Data, engine: Engine, iterations: range, fewest: int
    ) -> Iterator[tuple[Outcome, dict[str, float]]]:
        plan, out_of_bag = engine.plan, self._out_of_bag(data, engine.plan)
        audits = (
            self._audits(out_of_bag, engine, iterations, fewest) if out_of_bag else repeat(None)
        )
        for iteration, audit in zip(iterations, audits, strict=False):
            shares = audit.shares if audit else plan.prior
            seats = apportion(shares, plan.n_groups) if self._is_stacked() else None
            outcome = self._search(data, engine, iteration, seats)
            self._ensemble = Ensemble.fit(data, plan.contenders, outcome.winners)
            metrics = self._assess(data, audit.folds if audit else [], plan)
            if audit:
                self._state = replace(self._state, held_out=audit.lineages)
                metrics["oob_loss"] = audit.loss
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
