"""RaSE screening, as a scikit-learn feature selector."""

import re
from collections.abc import Sequence
from contextlib import suppress
from math import log
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_core.engine.loop import Model
from rase_core.engine.ranking import pooled_eta
from rase_core.engine.recipe import Recipe
from rase_core.errors import PluginError
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner
from rase_plugins._estimators.choosing import SubspaceChooser
from rase_plugins._plugins.lookup import Lookup, is_rule
from rase_plugins._plugins.registration import build_registry
from rase_plugins._recipes import defaults, published

_MULTIPLE = re.compile(r"(?:(\d+\.?\d*|\.\d+)\*?)?(D|n/log\(n\)|n/logn)")


class RaSEScreener(SubspaceChooser):
    """Keep the N features with the largest eta_j = mean_b 1(j in the winner of contest b).

    Since whole subspaces compete, it finds features that matter only together.

    Parameters
    ----------
    learner : str, Learner, estimator, list or dict, default="auto"
        The base learner. "auto" is Super RaSE over kNN on scaled columns and either LDA and QDA,
        or least squares. For counts it is Poisson's model, and for survival Cox's.
    n_features_to_select : int or str, default="n/log(n)"
        N: a count, or a multiple of D or of n / log n, such as "D", "1.5*D" or "2*n/log(n)".
        "positive" is every feature that has won. It can be changed after ``fit``.
    iteration : int, default=-1
        The round from which to select; the last by default. It can be changed after ``fit``.
    task : str or subclass of Target, default="auto"
        "classification", "regression", "counts", "survival" or a plugin's. "auto" is counts with an
        exposure, a learner's one task, or survival for two columns. Else text, two values, or up to
        four well-filled codes are classes; fractions or many integers are numbers; and the rest
        is refused.
    n_candidates : int, list, "auto" or "published", default="auto"
        B2. "published" is 20 floor(p / D), and "auto" is 10 p / D within 150..3,000. For the
        default learners it is p / 100 within those bounds, and twice that in the first round.
    n_iter : int or "auto", default="auto"
        T, the rounds after the first. "auto" is 5, or 2 for a learner that is not batched.
    criterion : str or callable, default="auto"
        The learner's own default. For several learners it is the held-out Brier score or absolute
        error, with a `SizePenalty`.
    distribution : str or callable, default="auto"
        It draws subspaces. "auto" is "evolving". For the default learners it also favours
        the best pairs, and among over 1,000 features those that go best with y.
    learner_sampler : str or callable, default="fixed"
        It shares the candidates among several learners.
    max_features : int, dict, "auto" or "published", default="auto"
        D. "auto" is the published size, but at most 8 for kNN.
    n_lineages : int or "auto", default="auto"
        The independent searches that share the winners. Each has all the rows. "auto" is 5.
    covariates, n_estimators, max_samples, shortlist
        As in `RaSEClassifier`.
    class_weight, warm_start, checkpoint, tracking, plugins, n_jobs, random_state, verbose
        As in `RaSEClassifier`.

    Attributes
    ----------
    ranking_ : ndarray of shape (p,)
        Each feature's rank; 1 is best. Ties in eta are settled by how all the candidates that
        held a feature scored, and then by its score alone.
    rankings_ : ndarray of shape (rounds, p)
        The ranking after each round.
    selection_units_ : dict
        The values of D and of n / log n, under "D" and "n".
    eta_, eta_standard_error_, identical_to_
        As in `RaSEClassifier`.
    task_ : str
        The kind of outcome.
    eta_by_learner_, zeta_, subspaces_, member_learners_, n_iter_, history_, record_, run_id_
        As in `RaSEClassifier`.

    References
    ----------
    Tian and Feng (2021), RaSE: A Variable Screening Framework via Random Subspace Ensembles, JASA.
    """

    _rules = defaults.Screening()

    def __init__(
        self,
        learner: Any = "auto",
        *,
        n_features_to_select: int | str = "n/log(n)",
        iteration: int = -1,
        task: Any = "auto",
        covariates: Any = None,
        criterion: Any = "auto",
        distribution: Any = "auto",
        learner_sampler: Any = "fixed",
        n_estimators: int = 200,
        n_lineages: int | str = "auto",
        n_candidates: Any = "auto",
        max_features: Any = "auto",
        n_iter: Any = "auto",
        max_samples: float | str | None = "auto",
        shortlist: Any = "auto",
        class_weight: Any = None,
        warm_start: bool = False,
        checkpoint: Any = None,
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
        self.covariates = covariates
        self.criterion = criterion
        self.distribution = distribution
        self.learner_sampler = learner_sampler
        self.n_estimators = n_estimators
        self.n_lineages = n_lineages
        self.n_candidates = n_candidates
        self.max_features = max_features
        self.n_iter = n_iter
        self.max_samples = max_samples
        self.shortlist = shortlist
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.checkpoint = checkpoint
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
        if isinstance(learner, str | Learner):
            with suppress(PluginError):  # a name may be a rule, or be registered later
                ((_, found, _),) = Lookup(build_registry()).learners(learner)
                adapted = found.for_published_screening()
                learner = learner if adapted is found else adapted
        return cls(learner, n_iter=n_iter, **published.SCREENER | overrides)

    def _parameters(self, data: Data) -> dict[str, Any]:
        _count(self.n_features_to_select, np.ones(1), {"D": 1, "n": 1})  # it may be misspelt
        return super()._parameters(data)

    def _publish(self, model: Model, recipe: Recipe, data: Data) -> None:
        super()._publish(model, recipe, data)
        self.rankings_ = np.array([result.ranking for result in self.history_])
        self.selection_units_ = {
            "D": float(max(contender.max_size for contender in recipe.contenders)),
            "n": data.n_samples / log(max(data.n_samples, 2)),
        }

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
        first = self.identical_to_
        eta = pooled_eta(self.history_[iteration].eta, first) * (first == np.arange(len(first)))
        count = _count(wanted, eta, self.selection_units_)
        n_ranked = len(first) - len(self.covariates_)
        return self.rankings_[iteration].argsort()[: min(count, n_ranked)]

    def _get_support_mask(self) -> Array:
        selected = self.top_features(iteration=self.iteration)
        return np.isin(np.arange(self.n_features_in_), selected)


def _count(wanted: Any, eta: Array, units: dict[str, float]) -> int:
    if is_rule(wanted, "positive"):
        return int(np.count_nonzero(eta))
    if isinstance(wanted, Integral) and int(wanted) > 0:
        return int(wanted)
    match = _MULTIPLE.fullmatch(wanted.replace(" ", "")) if isinstance(wanted, str) else None
    if not match:
        raise ValueError(
            "n_features_to_select must be a positive integer, 'positive', or a multiple of "
            f"D or of n/log(n) such as '2*D'; got {wanted!r}."
        )
    return max(int(float(match[1] or 1) * units[match[2][0]]), 1)
