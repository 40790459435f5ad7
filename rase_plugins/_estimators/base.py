"""The loop of rounds that the classifier, the regressor and the screener share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_core.engine.block import Plan
from rase_core.engine.evidence import Evidence
from rase_core.engine.round import Engine, Job, Lineage, Outcome
from rase_core.protocols.data import Data
from rase_core.protocols.events import RoundResult
from rase_core.protocols.learner import Learner
from rase_plugins._estimators.observed import ObservedEstimator, Reporter, digest_of
from rase_plugins._inputs.features import check_features, feature_names
from rase_plugins._inputs.labels import check_same_order, check_target
from rase_plugins._inputs.training import training_data
from rase_plugins._plugins.lookup import NamedLearner, Resolver, check_tasks, is_auto, nan_refusers
from rase_plugins._plugins.registration import build_registry
from rase_plugins._recipes import defaults
from rase_plugins._recipes.published import PUBLISHED_CANDIDATES
from rase_plugins._recipes.resolve import describe, make_plan, plan_parameters


@dataclass(frozen=True, eq=False)
class SearchState:
    """What a warm start resumes from: the model's lineage, and one for each out-of-bag fold."""

    lineage: Lineage
    held_out: list[Lineage]
    evidence: Evidence | None = None


class SubspaceSearch(ObservedEstimator):
    """The base of the estimators that run on the engine."""

    learner: Any
    criterion: Any
    n_candidates: Any
    n_iter: Any
    warm_start: bool
    n_jobs: int | None
    _collects_evidence: ClassVar[bool] = False
    _decay: ClassVar[float] = 1.0

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        validation_data: Any = None,
    ) -> Self:
        """Search for subspaces.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, p)
            The features.
        y : array-like of shape (n,)
            The labels or responses.
        sample_weight : array-like of shape (n,), optional
            Row weights. Only their ratios matter, and a row of weight 0 is dropped.
        groups : array-like of shape (n,), optional
            Rows of one group, such as replicates, never fall on both sides of a split.
        validation_data : (X, y), optional
            Rows for the criterion "validation" and for each round's ``validation_error``.

        Returns
        -------
        self
        """
        with self._reporting() as reporter:
            resolver = Resolver(reporter.registry)
            chosen = resolver.learners(self.learner) if self._names_learners() else None
            self._nan_refusers = [self.learner] if chosen is None else nan_refusers(chosen)
            check_same_order(X, y=y, sample_weight=sample_weight, groups=groups)
            X = check_features(self, X, reset=True, refusers=self._nan_refusers)
            given, y = y, check_target(y, len(X))
            task = self._task(given, y, chosen)
            learners = chosen or resolver.learners(self._default_learners(task))
            check_tasks(learners, task)
            data, classes = training_data(
                self,
                X,
                y,
                has_classes=task == "classification",
                refusers=self._nan_refusers,
                sample_weight=sample_weight,
                groups=groups,
                validation_data=validation_data,
            )
            if classes is not None:
                self.classes_ = classes
            else:
                self.__dict__.pop("classes_", None)
            is_resuming = self.warm_start and hasattr(self, "record_")
            seed = self.record_.seed if is_resuming else self._draw_seed()
            plan = make_plan(self, resolver, learners, data, seed)
            params = plan_parameters(plan) | self._own_parameters(data, plan)
            digest = digest_of(data.columns, data.y, data.weights, data.groups)
            iterations = self._iterations(data, plan)
            if is_resuming:
                self._check_resumable(params, digest, iterations[1])
            else:
                self.history_, self._state = [], SearchState(Lineage.fresh(plan), [])
            params["n_iter"] = describe(
                self.n_iter if iterations[0] < iterations[1] else iterations[0]
            )
            reporter.start(params, seed, resolver.origins, X.shape, digest)
            self._run_rounds(data, plan, iterations, reporter)
        return self

    def _task(self, given: Any, y: Array, learners: list[NamedLearner] | None) -> str:
        """Return "classification" or "regression"."""
        raise NotImplementedError

    def _names_learners(self) -> bool:
        """Return False if ``learner`` is a rule that depends on the task."""
        return not is_auto(self.learner)

    def _default_learners(self, task: str) -> Any:
        return defaults.LEARNERS[task]

    def _default_criterion(self, learners: list[Learner], has_classes: bool) -> Any:
        return defaults.criterion_for(learners, has_classes)

    def _default_size(self, learner: Learner, published_size: int) -> int:
        """Return D for ``max_features="auto"``."""
        return defaults.size_for(learner, published_size)

    def _candidates_for(self, data: Data, max_size: int) -> int:
        """Return B2 for ``n_candidates`` "auto" or "published"."""
        if self.n_candidates == "published":
            return PUBLISHED_CANDIDATES
        return defaults.candidates_for(len(data.distinct_features))

    def _own_parameters(self, data: Data, plan: Plan) -> dict[str, Any]:
        """Check the subclass's own parameters, and return them resolved."""
        raise NotImplementedError

    def _iterations(self, data: Data, plan: Plan) -> tuple[int, int]:
        """Return the fewest and the most iterations."""
        raise NotImplementedError

    def _rounds(
        self, data: Data, engine: Engine, iterations: range, fewest: int
    ) -> Iterator[tuple[Outcome, dict[str, float]]]:
        """Search each round, and yield its outcome and metrics."""
        raise NotImplementedError

    def _groups_per_round(self, data: Data, plan: Plan) -> int:
        return plan.n_groups

    def _check_resumable(self, params: dict[str, Any], digest: str, last: int) -> None:
        changed = [name for name, value in params.items() if self.record_.params.get(name) != value]
        if changed or digest != self.record_.digest:
            raise ValueError(
                f"warm_start adds iterations to the same fit, but "
                f"{', '.join(changed) or 'the data'} changed. Change only n_iter, or set "
                "warm_start=False."
            )
        if last < self.n_iter_:
            raise ValueError(
                f"warm_start cannot go back from {self.n_iter_} iterations to {last}. Raise "
                "n_iter, or set warm_start=False."
            )

    def _search(
        self, data: Data, engine: Engine, iteration: int, seats: Array | None = None
    ) -> Outcome:
        job = Job(0, self._state.lineage, data, engine.plan.n_groups, seats)
        (outcome,) = engine.run_round(iteration, [job])
        evidence = self._state.evidence
        evidence = (
            evidence + outcome.evidence if evidence and outcome.evidence else outcome.evidence
        )
        self._state = replace(self._state, lineage=outcome.lineage, evidence=evidence)
        return outcome

    def _run_rounds(
        self, data: Data, plan: Plan, iterations: tuple[int, int], reporter: Reporter
    ) -> None:
        for result in self.history_:
            reporter.round_end(result)
        remaining = range(len(self.history_), iterations[1] + 1)
        advance = _counter(reporter, len(remaining) * self._groups_per_round(data, plan))
        engine = Engine(plan, self.n_jobs, advance)
        names = [contender.name for contender in plan.contenders]
        for outcome, metrics in self._rounds(data, engine, remaining, iterations[0]):
            self.n_iter_ = len(self.history_)
            self.subspaces_ = [winner.subspace for winner in outcome.winners]
            self.member_learners_ = [names[winner.contender] for winner in outcome.winners]
            self.eta_ = outcome.eta
            self.eta_by_learner_ = dict(zip(names, outcome.eta_by_learner, strict=True))
            self.zeta_ = dict(zip(names, outcome.zeta.tolist(), strict=True))
            metrics["mean_size"] = float(outcome.eta.sum())
            result = RoundResult(
                self.n_iter_, metrics, self.eta_, dict(self.eta_by_learner_), dict(self.zeta_)
            )
            self.history_ = [*self.history_, result]
            reporter.round_end(result)

    @property
    def feature_importances_(self) -> Array:
        """eta, scaled to sum to 1."""
        check_is_fitted(self)
        return self.eta_ / self.eta_.sum()

    @property
    def eta_standard_error_(self) -> Array:
        """The Monte Carlo standard error sqrt(eta (1 - eta) / B1), given the round's weights."""
        check_is_fitted(self)
        return np.sqrt(self.eta_ * (1 - self.eta_) / len(self.subspaces_))

    def _ranks(self) -> Array:
        return (-self.eta_).argsort(kind="stable").argsort() + 1

    def ranking_table(self) -> pd.DataFrame:
        """Return the features from best to worst.

        Returns
        -------
        DataFrame
            Indexed by column position, with ``feature``, ``rank``, ``eta``, ``standard_error``,
            and for Super RaSE ``eta_<learner>`` for each learner.
        """
        check_is_fitted(self)
        columns = {
            "feature": feature_names(self),
            "rank": self._ranks(),
            "eta": self.eta_,
            "standard_error": self.eta_standard_error_,
        }
        if len(self.zeta_) > 1:
            columns |= {f"eta_{name}": eta for name, eta in self.eta_by_learner_.items()}
        return pd.DataFrame(columns).sort_values("rank", kind="stable")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._accepts_nan()
        return tags

    def _accepts_nan(self) -> bool:
        if hasattr(self, "_nan_refusers"):
            return not self._nan_refusers
        try:
            registry = build_registry(self.plugins or (), getattr(self, "_carried_plugins", None))
            return self._names_learners() and not nan_refusers(
                Resolver(registry).learners(self.learner)
            )
        except (ValueError, TypeError):  # fit reports a bad parameter; tags must not
            return False


def _counter(reporter: Reporter, total: int) -> Callable[[int], None]:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        reporter.progress(done, total)

    return advance
