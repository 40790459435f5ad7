"""The RaSE classifier."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from rase_core.arrays import Array
from rase_core.engine.block import Plan
from rase_core.engine.out_of_bag import HeldOutFold, each_with_the_others, pool
from rase_core.ensemble.voting import (
    Threshold,
    best_threshold,
    error_rate,
    majority,
    recentre,
    safe_threshold,
)
from rase_core.protocols.data import Data
from rase_plugins._estimators.predictor import SubspacePredictor, training_sample
from rase_plugins._inputs.mixins import CheckedScoreMixin
from rase_plugins._plugins.lookup import NamedLearner
from rase_plugins._recipes import defaults
from rase_plugins._recipes.published import SUPER_LEARNERS, classifier_settings
from rase_plugins._recipes.resolve import describe


class RaSEClassifier(CheckedScoreMixin, ClassifierMixin, SubspacePredictor):
    """Random subspace ensemble: predict class 1 where nu(x) = mean_b C_b(x) exceeds alpha.

    Each of B1 groups draws B2 subspaces and keeps the one that its criterion likes best; C_b is
    the learner fitted on that winner. Further rounds draw features by eta, their share of the
    winners.

    Parameters
    ----------
    learner : str, Learner, estimator, list or dict, default="auto"
        The base learner. A list, or ``{learner: weight}``, is Super RaSE. "auto" stacks
        LDA, QDA, and kNN on raw and on scaled columns.
    criterion : str or callable, default="auto"
        It scores candidates, and lower wins. "auto" is the learner's own default, or for several
        learners a held-out Brier score.
    distribution : str or callable, default="hierarchical"
        It draws subspaces.
    learner_sampler : str or callable, default="adaptive"
        It shares the candidates among several learners: "adaptive" by zeta, or "fixed".
    n_estimators : int, default=200
        B1, the number of members.
    n_candidates : int, "auto" or "published", default="auto"
        B2, the candidates in each group. "auto" is 200, more beyond 2,000 features, and 30% fewer
        in each later round; a learner that is not batched then scores only a shortlist.
        "published" is 500.
    max_features : int, dict, "auto" or "published", default="auto"
        D, the largest subspace, or ``{learner name: D}``. "published" is the square root of the
        number of rows that a group chooses on; for QDA, of those in the smallest class. "auto"
        doubles it for kNN, up to 24.
    n_iter : int or "auto", default="auto"
        T, the rounds after the first. "auto" takes the one of 2..6 with the lowest out-of-bag
        loss; for a learner that is not batched, of 2..3.
    max_samples : float, int, None or "auto", default="auto"
        The share or number of the rows on which each group chooses. The sample is stratified and
        respects ``groups``. Winners are refitted on all the rows. None is all the rows.
    voting : {"soft", "hard"}, default="soft"
        Whether to average the members' probabilities or count their votes.
    threshold : {"auto", "training", "oob"} or float, default="auto"
        alpha. "training" and "oob" minimise that error. "auto" is one half, unless the
        out-of-bag rows clearly favour another.
    class_weight : dict or "balanced", optional
        It multiplies the row weights. "balanced" aims at the balanced error.
    stacking : bool or "auto", default="auto"
        Whether several learners search apart, and share the members by how well their ensembles
        predict out of bag. Otherwise they compete within each group, which is Super RaSE. "auto"
        stacks when ``learner`` is "auto".
    oob_score : bool or "auto", default="auto"
        Whether to estimate the error out of bag, which doubles the time of a round. "auto" does
        so if ``max_samples``, ``stacking`` or an automatic ``n_iter`` is in use.
    warm_start : bool, default=False
        Whether another ``fit`` on the same data adds iterations, up to ``n_iter``.
    tracking : bool or MLflowTracker, default=True
        Whether and where to log the fit.
    plugins : list, optional
        Plugins for this estimator alone.
    n_jobs : int, optional
        The number of joblib workers. It never changes the result.
    random_state : int, RandomState or Generator, optional
        The seed.
    verbose : bool or "auto", default="auto"
        Whether to show a progress bar. "auto" does on long fits in a terminal or notebook.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The labels.
    eta_, eta_standard_error_ : ndarray of shape (p,)
        The share of the members that hold each feature, and its Monte Carlo standard error.
    eta_by_learner_ : dict of str to ndarray of shape (p,)
        eta among each learner's members.
    zeta_ : dict of str to float
        The share of the members that use each learner.
    threshold_ : float or ndarray of shape (K,)
        alpha; with more than two classes, the offset taken from each class's share.
    subspaces_ : list of ndarray
        Each member's columns.
    member_learners_ : list of str
        Each member's learner.
    n_iter_ : int
        The number of iterations run.
    oob_error_ : float or None
        The out-of-bag error.
    history_ : list of RoundResult
        Each round's metrics, eta and zeta.
    record_ : RunRecord
        The resolved parameters, the seed and the plugins.
    run_id_ : str or None
        The MLflow run.

    References
    ----------
    Tian and Feng (2021), RaSE: Random Subspace Ensemble Classification, JMLR 22.
    Zhu and Feng (2021), Super RaSE: Super Random Subspace Ensemble Classification.
    """

    _decay = defaults.CANDIDATE_DECAY

    def __init__(
        self,
        learner: Any = "auto",
        *,
        criterion: Any = "auto",
        distribution: Any = "hierarchical",
        learner_sampler: Any = "adaptive",
        n_estimators: int = 200,
        n_candidates: int | str = "auto",
        max_features: Any = "auto",
        n_iter: int | str = "auto",
        max_samples: float | str | None = "auto",
        voting: str = "soft",
        threshold: float | str = "auto",
        class_weight: Any = None,
        stacking: bool | str = "auto",
        oob_score: bool | str = "auto",
        warm_start: bool = False,
        tracking: Any = True,
        plugins: Sequence[object] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.learner = learner
        self.criterion = criterion
        self.distribution = distribution
        self.learner_sampler = learner_sampler
        self.n_estimators = n_estimators
        self.n_candidates = n_candidates
        self.max_features = max_features
        self.n_iter = n_iter
        self.max_samples = max_samples
        self.voting = voting
        self.threshold = threshold
        self.class_weight = class_weight
        self.stacking = stacking
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.tracking = tracking
        self.plugins = plugins
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def as_published(cls, learner: Any = SUPER_LEARNERS, n_iter: int = 0, **overrides: Any) -> Self:
        """Return the papers' algorithm: B1 = 200, B2 = 500, all rows, hard votes, trained alpha.

        Parameters
        ----------
        learner : str, Learner, estimator, list or dict, default=("lda", "qda", "knn")
            One learner gets its published criterion, and several get 5-fold error.
        n_iter : int, default=0
            T.
        **overrides
            Any other parameter.
        """
        return cls(n_iter=n_iter, **classifier_settings(learner) | overrides)

    def _task(self, given: Any, y: Array, learners: list[NamedLearner] | None) -> str:
        return "classification"

    def _has_oob(self, data: Data, plan: Plan) -> bool:
        if self.threshold == "oob" and not super()._has_oob(data, plan):
            raise ValueError("threshold='oob' needs out-of-bag rows. Set oob_score=True.")
        return super()._has_oob(data, plan)

    def _own_parameters(self, data: Data, plan: Plan) -> dict[str, Any]:
        if self.voting not in ("soft", "hard"):
            raise ValueError(f"voting must be 'soft' or 'hard'; got {self.voting!r}.")
        is_number = isinstance(self.threshold, Real) and 0 < float(self.threshold) < 1
        if not is_number and self.threshold not in ("auto", "training", "oob"):
            raise ValueError(
                "threshold must be 'auto', 'training', 'oob' or a number strictly between 0 and 1; "
                f"got {self.threshold!r}."
            )
        if is_number and data.n_classes > 2 and self.threshold != 0.5:
            raise ValueError(
                "With more than two classes the only numeric threshold is 0.5, which picks the "
                "largest share. To favour a class, use class_weight."
            )
        self._is_soft = self.voting == "soft"
        own = {
            name: describe(getattr(self, name)) for name in ("voting", "threshold", "class_weight")
        }
        return super()._own_parameters(data, plan) | own

    def _threshold(
        self, shares: Array | None, train: Data, held_out: Sequence[HeldOutFold], data: Data
    ) -> Threshold:
        """Apply the rule in ``threshold``. "training" needs the ``shares`` of ``train``."""
        if shares is not None and self.threshold == "training":
            return best_threshold(shares, train.y, train.weights)
        if held_out and self.threshold in ("oob", "auto"):
            rule = best_threshold if self.threshold == "oob" else safe_threshold
            return rule(*pool(held_out))
        if data.n_classes == 2 and not isinstance(self.threshold, str):
            return float(self.threshold)
        return majority(data.n_classes)

    def _assess(self, data: Data, held_out: Sequence[HeldOutFold], plan: Plan) -> dict[str, float]:
        train = training_sample(data, plan)
        shares = self._ensemble.average(train, self._is_soft)
        self.threshold_ = threshold = self._threshold(shares, train, held_out, data)
        if isinstance(threshold, float):
            metrics = {"threshold": threshold}
        else:
            metrics = {f"threshold_{k}": float(offset) for k, offset in enumerate(threshold)}
        metrics["training_error"] = error_rate(shares, threshold, train.y, train.weights)
        if data.validation:
            table, y, weights = data.validation
            shares = self._ensemble.average(table, self._is_soft)
            metrics["validation_error"] = error_rate(shares, threshold, y, weights)
        if held_out:
            metrics["oob_error"] = self._oob_error(held_out, data, plan)
        return metrics

    def _oob_error(self, held_out: Sequence[HeldOutFold], data: Data, plan: Plan) -> float:
        """Judge each fold with a threshold that was chosen without it."""
        predicted = []
        for fold, others in each_with_the_others(held_out):
            train = training_sample(fold.train, plan)
            needs_shares = self.threshold == "training"
            shares = fold.ensemble.average(train, self._is_soft) if needs_shares else None
            threshold = self._threshold(shares, train, others, data)
            predicted.append(recentre(fold.averages, threshold).argmax(axis=1))
        _, y, weights = pool(held_out)
        return float(np.average(np.concatenate(predicted) != y, weights=weights))

    def predict(self, X: Any) -> Array:
        """Return the label of each row."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities of shape (m, K): the vote shares, moved to put alpha at one half."""
        return recentre(self.vote_shares(X), self.threshold_)

    def vote_shares(self, X: Any) -> Array:
        """Return nu(x) of shape (m, K): each class's mean vote, or with soft voting probability."""
        X = self._checked(X)
        return self._ensemble.average(X, self._is_soft)

    def member_predictions(self, X: Any) -> Array:
        """Return each member's labels, of shape (B1, m)."""
        X = self._checked(X)
        return self.classes_[self._ensemble.outputs(X, "predict")]

    def member_probabilities(self, X: Any) -> Array:
        """Return each member's probabilities, of shape (B1, m, K)."""
        X = self._checked(X)
        return self._ensemble.outputs(X, "predict_proba")
