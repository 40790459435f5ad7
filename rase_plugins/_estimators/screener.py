"""RaSE screening, as a scikit-learn feature selector."""

import re
from collections.abc import Iterator, Sequence
from math import log
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_core.engine.block import Plan
from rase_core.engine.round import Engine, Outcome
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner
from rase_plugins._estimators.base import SubspaceSearch
from rase_plugins._estimators.feature_order import rank_features
from rase_plugins._inputs.mixins import CheckedSelectorMixin
from rase_plugins._inputs.task import infer_task
from rase_plugins._plugins.lookup import NamedLearner, is_auto, is_rule
from rase_plugins._recipes import defaults
from rase_plugins._recipes.published import SCREENING_LEARNER, screener_settings
from rase_plugins._recipes.resolve import describe, iteration_range

_MULTIPLE = re.compile(r"(?:(\d+\.?\d*|\.\d+)\*?)?(D|n/log\(n\)|n/logn)")


class RaSEScreener(CheckedSelectorMixin, SubspaceSearch):
    """Keep the N features with the largest eta_j = mean_b 1(j in the winner of group b).

    Since whole subspaces compete, it finds features that matter only together.

    Parameters
    ----------
    learner : str, Learner, estimator, list or dict, default="auto"
        The base learner. "auto" is Super RaSE over kNN on scaled columns and either LDA and QDA,
        or least squares.
    n_features_to_select : int or str, default="n/log(n)"
        N: a count, or a multiple of D or of n / log n, such as "D", "1.5*D" or "2*n/log(n)".
        "positive" is every feature that has won. It can be changed after ``fit``.
    iteration : int, default=-1
        The round from which to select; the last by default. It can be changed after ``fit``.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" follows the learner if that has one task. Otherwise text, two values, or up to
        four well-filled codes are classes; fractions or many integers are numbers; and the rest
        is refused.
    n_candidates : int, "auto" or "published", default="auto"
        B2. "published" is 20 floor(p / D), and "auto" is 10 p / D within 150..3,000.
    n_iter : int or "auto", default="auto"
        T, the rounds after the first. "auto" is 5, or 2 for a learner that is not batched.
    criterion : str or callable, default="auto"
        The learner's own default. With ``learner="auto"`` it is the leave-one-out Brier score or
        absolute error, with a `SizePenalty`.
    distribution : str or callable, default="evolving"
        It draws subspaces.
    learner_sampler : str or callable, default="fixed"
        It shares the candidates among several learners.
    max_features : int, dict, "auto" or "published", default="auto"
        D. "auto" is the published size, but at most 8 for kNN.
    n_estimators, max_samples
        As in `RaSEClassifier`.
    class_weight, warm_start, tracking, plugins, n_jobs, random_state, verbose
        As in `RaSEClassifier`.

    Attributes
    ----------
    ranking_ : ndarray of shape (p,)
        Each feature's rank; 1 is best. Ties in eta are settled by how all the candidates that
        held a feature scored, and then by its score alone.
    rankings_ : ndarray of shape (rounds, p)
        The ranking after each round.
    eta_, eta_standard_error_ : ndarray of shape (p,)
        The share of the winners that hold each feature, and its Monte Carlo standard error.
    task_ : str
        "classification" or "regression".
    eta_by_learner_, zeta_, subspaces_, member_learners_, n_iter_, history_, record_, run_id_
        As in `RaSEClassifier`.

    References
    ----------
    Tian and Feng (2021), RaSE: A Variable Screening Framework via Random Subspace Ensembles, JASA.
    """

    _collects_evidence = True

    def __init__(
        self,
        learner: Any = "auto",
        *,
        n_features_to_select: int | str = "n/log(n)",
        iteration: int = -1,
        task: str = "auto",
        criterion: Any = "auto",
        distribution: Any = "evolving",
        learner_sampler: Any = "fixed",
        n_estimators: int = 200,
        n_candidates: int | str = "auto",
        max_features: Any = "auto",
        n_iter: int | str = "auto",
        max_samples: float | str | None = "auto",
        class_weight: Any = None,
        warm_start: bool = False,
        tracking: Any = True,
        plugins: Sequence[object] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.learner = learner
        self.n_features_to_select = n_features_to_select
        self.iteration = iteration
        self.task = task
        self.criterion = criterion
        self.distribution = distribution
        self.learner_sampler = learner_sampler
        self.n_estimators = n_estimators
        self.n_candidates = n_candidates
        self.max_features = max_features
        self.n_iter = n_iter
        self.max_samples = max_samples
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.tracking = tracking
        self.plugins = plugins
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def as_published(cls, learner: Any = "published", n_iter: int = 0, **overrides: Any) -> Self:
        """Return the paper's algorithm: B1 = 200, B2 = 20 floor(p / D), all the rows.

        Parameters
        ----------
        learner : str, Learner or estimator, default="published"
            The default is least squares for numbers and LDA for classes. "knn" is k = 5 on
            standardised columns.
        n_iter : int, default=0
            T.
        **overrides
            Any other parameter, such as ``criterion="ebic"``.
        """
        return cls(n_iter=n_iter, **screener_settings(learner) | overrides)

    def _task(self, given: Any, y: Array, learners: list[NamedLearner] | None) -> str:
        self.task_ = infer_task(self.task, given, y, learners)
        return self.task_

    def _names_learners(self) -> bool:
        return not is_rule(self.learner)

    def _default_learners(self, task: str) -> Any:
        return (defaults.SCREENING_LEARNERS if is_auto(self.learner) else SCREENING_LEARNER)[task]

    def _default_criterion(self, learners: list[Learner], has_classes: bool) -> Any:
        if is_auto(self.learner):
            return defaults.screening_criterion(has_classes)
        return super()._default_criterion(learners, has_classes)

    def _default_size(self, learner: Learner, published_size: int) -> int:
        return defaults.screening_size(learner, published_size)

    def _iterations(self, data: Data, plan: Plan) -> tuple[int, int]:
        fewest, _ = defaults.UNBATCHED_ITERATIONS
        return iteration_range(
            self.n_iter, (defaults.SCREENING_ITERATIONS if plan.is_batched else fewest,) * 2
        )

    def _candidates_for(self, data: Data, max_size: int) -> int:
        n_features = len(data.distinct_features)
        if self.n_candidates == "published":
            return 20 * max(n_features // max_size, 1)
        return defaults.screening_candidates(n_features, max_size)

    def _own_parameters(self, data: Data, plan: Plan) -> dict[str, Any]:
        self._units = {
            "D": float(max(contender.max_size for contender in plan.contenders)),
            "n": data.n_samples / log(max(data.n_samples, 2)),
        }
        self._count(self.n_features_to_select, np.ones(1))
        return {"task": self.task_, "class_weight": describe(self.class_weight)}

    def _rounds(
        self, data: Data, engine: Engine, iterations: range, fewest: int
    ) -> Iterator[tuple[Outcome, dict[str, float]]]:
        if not self.history_:
            self.rankings_ = np.empty((0, data.n_features), int)
        for iteration in iterations:
            outcome = self._search(data, engine, iteration)
            assert self._state.evidence is not None
            self.ranking_ = rank_features(outcome.eta, self._state.evidence, data, engine.plan)
            self.rankings_ = np.vstack([self.rankings_, self.ranking_])
            yield outcome, {}

    def _ranks(self) -> Array:
        return self.ranking_

    def _count(self, wanted: Any, eta: Array) -> int:
        if isinstance(wanted, str) and wanted == "positive":
            return int(np.count_nonzero(eta))
        if isinstance(wanted, Integral) and int(wanted) > 0:
            return int(wanted)
        match = _MULTIPLE.fullmatch(wanted.replace(" ", "")) if isinstance(wanted, str) else None
        if not match:
            raise ValueError(
                "n_features_to_select must be a positive integer, 'positive', or a multiple of "
                f"D or of n/log(n) such as '2*D'; got {wanted!r}."
            )
        return max(int(float(match[1] or 1) * self._units[match[2][0]]), 1)

    def top_features(self, count: int | str | None = None, iteration: int = -1) -> Array:
        """Return the column indices of the best features, best first.

        Parameters
        ----------
        count : int or str, optional
            As ``n_features_to_select``, which is the default.
        iteration : int, default=-1
            The round whose ranking to use; the last by default.
        """
        check_is_fitted(self)
        if not -len(self.rankings_) <= iteration < len(self.rankings_):
            raise ValueError(f"iteration must be in 0..{self.n_iter_}; got {iteration}.")
        wanted = self.n_features_to_select if count is None else count
        count = self._count(wanted, self.history_[iteration].eta)
        return self.rankings_[iteration].argsort()[:count]

    def _get_support_mask(self) -> Array:
        selected = self.top_features(iteration=self.iteration)
        return np.isin(np.arange(self.n_features_in_), selected)
