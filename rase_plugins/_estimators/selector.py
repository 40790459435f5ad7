"""Feature selection at a stated false discovery rate."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_core.engine.recipe import Recipe
from rase_core.protocols.data import Data
from rase_core.protocols.events import RoundResult
from rase_plugins._estimators.choosing import SubspaceChooser
from rase_plugins._estimators.observed import Reporter
from rase_plugins._evidence.discoveries import q_values
from rase_plugins._evidence.effects import N_DESCRIBED
from rase_plugins._evidence.weighing import N_CHAINS, weigh
from rase_plugins._inputs.features import feature_names
from rase_plugins._plugins.lookup import is_rule
from rase_plugins._recipes import defaults
from rase_plugins._recipes.values import flag


class RaSESelector(SubspaceChooser):
    """Keep the features with q_j <= fdr, where q_j = mean of 1 - P_k over all k with P_k >= P_j.

    The search nominates features, and combinations of them. P_j is then the posterior probability
    that feature j is in the outcome's model, as a line, a curve or a factor of a product, with
    every other column as its rival. So q_j is the expected share of false features in the list that
    ends with j. If P_j <= 1/2, or a near-copy is j's rival, then q_j is 1 - P_j.

    Parameters
    ----------
    learner : str, Learner, estimator, list or dict, default="auto"
        The base learner of the search. "auto" is as in `RaSEScreener`, and for numbers also
        `Additive`.
    fdr : float, default=0.1
        The false discovery rate, below 0.5. It can be changed after ``fit``.
    winners_only : bool or "auto", default="auto"
        Whether a feature must have won a contest, in any round, to be selected. "auto" is True if
        you name a learner or a criterion, so that they decide what counts as a candidate.
    n_sweeps : int, default=400
        The draws from the posterior. More make the q-values depend less on the seed.
    n_estimators : int, default=100
        B1, the contests in each round.
    n_iter : int or "auto", default="auto"
        T, the rounds after the first. "auto" is 2.
    task, criterion, distribution, learner_sampler, n_lineages, n_candidates, max_features
        As in `RaSEScreener`.
    covariates, max_samples, shortlist
        As in `RaSEClassifier`.
    warm_start, checkpoint, tracking, plugins, n_jobs, random_state, verbose
        As in `RaSEClassifier`.

    Attributes
    ----------
    q_values_ : ndarray of shape (p,)
        The lowest ``fdr`` at which each feature is selected.
    probabilities_ : ndarray of shape (p,)
        P_j. The first of some identical columns stands for them all, and the others have 0.
    sets_, set_probabilities_ : list of ndarray, and ndarray
        Sets of correlated columns, and for each the probability that one or more of it matter.
    task_ : str
        The kind of outcome.
    eta_, eta_standard_error_, ranking_, identical_to_, eta_by_learner_, zeta_
        The search's results, as in `RaSEScreener`.
    subspaces_, member_learners_, n_iter_, history_, record_, run_id_
        As in `RaSEClassifier`.
    """

    _rules = defaults.Selecting()

    def __init__(
        self,
        learner: Any = "auto",
        *,
        fdr: float = 0.1,
        winners_only: bool | str = "auto",
        n_sweeps: int = 400,
        task: Any = "auto",
        covariates: Any = None,
        criterion: Any = "auto",
        distribution: Any = "auto",
        learner_sampler: Any = "fixed",
        n_estimators: int = 100,
        n_lineages: int | str = "auto",
        n_candidates: Any = "auto",
        max_features: Any = "auto",
        n_iter: Any = "auto",
        max_samples: float | str | None = "auto",
        shortlist: Any = "auto",
        warm_start: bool = False,
        checkpoint: Any = None,
        tracking: Any = True,
        plugins: Sequence[object] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.learner = learner
        self.fdr = fdr
        self.winners_only = winners_only
        self.n_sweeps = n_sweeps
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
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.tracking = tracking
        self.plugins = plugins
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _parameters(self, data: Data) -> dict[str, Any]:
        self._level()
        check_scalar(self.n_sweeps, "n_sweeps", Integral, min_val=100)
        is_own = not (is_rule(self.learner, "auto") and is_rule(self.criterion, "auto"))
        winners_only = flag(self.winners_only, "winners_only", is_own)
        return super()._parameters(data) | {"winners_only": winners_only}

    def _reported(
        self, result: RoundResult, recipe: Recipe, data: Data, reporter: Reporter
    ) -> RoundResult:
        """Weigh the evidence after the last round, and add it to that round's result."""
        if result.iteration < recipe.iterations[1]:
            return result
        probabilities, sets = weigh(
            recipe,
            data,
            self._state,
            self.n_jobs,
            lambda done: reporter.progress_after(done, N_CHAINS),
        )
        self.probabilities_, self.q_values_ = probabilities, q_values(probabilities, sets)
        self.sets_ = [one.members for one in sets]
        self.set_probabilities_ = np.array([one.probability for one in sets])
        counts = {"n_selected": self._get_support_mask().sum(), "n_sets": len(self.set_table())}
        return replace(
            result,
            metrics=result.metrics | {name: float(count) for name, count in counts.items()},
            tables=result.tables | self._logged_tables(),
        )

    def _logged_tables(self) -> dict[str, dict[str, list[Any]]]:
        names, likely = feature_names(self), self._ever_drawn()
        set_of = [number for number, members in enumerate(self.sets_) for _ in members]
        return {
            "q_values": {
                "feature": names[likely].tolist(),
                "column": likely.tolist(),
                "q_value": self.q_values_[likely].tolist(),
                "probability": self.probabilities_[likely].tolist(),
            },
            "sets": {
                "set": set_of,
                "feature": [names[j] for members in self.sets_ for j in members],
                "set_probability": self.set_probabilities_[set_of].tolist(),
            },
        }

    def _ever_drawn(self) -> Array:
        """Return the features that are in some draw of the posterior, likeliest first."""
        order = np.argsort(-self.probabilities_, kind="stable")
        return order[: np.count_nonzero(self.probabilities_)]

    def _leaders(self, recipe: Recipe) -> Array:
        """Put the likeliest features before the search's, and keep all that can be selected."""
        drawn = self._ever_drawn()
        drawn = drawn[np.lexsort([self.ranking_[drawn], -self.probabilities_[drawn]])]
        count = max(N_DESCRIBED, np.count_nonzero(self.probabilities_ > 0.5))
        return pd.unique(np.append(drawn, super()._leaders(recipe)))[:count]

    def _level(self, fdr: float | None = None) -> float:
        level = self.fdr if fdr is None else fdr
        if not (isinstance(level, Real) and 0 < float(level) < 0.5):
            raise ValueError(f"fdr must be a number between 0 and 0.5; got {level!r}.")
        return level

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.q_values_ <= self._level()

    def transform(self, X: Any) -> Any:
        """Return the selected columns of X, with a warning if there are none.

        Parameters
        ----------
        X : array-like, DataFrame, AnnData or sparse matrix of shape (n, p)
            The features. Sparse ones stay sparse.
        """
        selected = super().transform(X)
        if not selected.shape[1]:
            warnings.warn(
                f"No features were selected by RaSESelector at fdr={self.fdr}, so the next step of "
                f"a pipeline gets no columns. The lowest q-value is {self.q_values_.min():.2f}; "
                f"set_table() lists {len(self.set_table())} sets of near-copies. To keep the best "
                "features whatever the evidence, use RaSEScreener.",
                stacklevel=3,
            )
        return selected

    def ranking_table(self) -> pd.DataFrame:
        """Return the search's ranking of all the features, with ``q_value`` and ``probability``."""
        table = super().ranking_table()
        return table.assign(
            q_value=self.q_values_[table.index], probability=self.probabilities_[table.index]
        )

    def selection_table(self, fdr: float | None = None) -> pd.DataFrame:
        """Return the selected features, the surest first.

        Parameters
        ----------
        fdr : float, optional
            The level. The default is the selector's own.

        Returns
        -------
        DataFrame
            Indexed by column position, with ``feature``, ``q_value``, ``probability``,
            ``direction`` and ``eta``.
        """
        columns = ["feature", "q_value", "probability", "direction", "eta"]
        table = self.ranking_table().sort_values("q_value", kind="stable")
        return table.loc[table.q_value <= self._level(fdr), columns]

    def set_table(self, fdr: float | None = None) -> pd.DataFrame:
        """Return the sets of near-copies of which one matters, though the data cannot say which.

        Parameters
        ----------
        fdr : float, optional
            The level. A set is listed if its chance of holding no true feature is at most that,
            and none of its members is selected.

        Returns
        -------
        DataFrame
            With ``features`` and ``columns``, both likeliest first, ``size`` and ``probability``.
        """
        check_is_fitted(self)
        level, names = self._level(fdr), feature_names(self)
        rows = [
            (names[members].tolist(), members.tolist(), len(members), probability)
            for members, probability in zip(self.sets_, self.set_probabilities_, strict=True)
            if 1 - probability <= level < self.q_values_[members].min()
        ]
        return pd.DataFrame(rows, columns=["features", "columns", "size", "probability"])
