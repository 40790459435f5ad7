"""The RaSE classifier."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import ClassifierMixin

from rase_builtins.targets import Classes
from rase_core.arrays import Array
from rase_core.engine.loop import Model
from rase_core.engine.recipe import Recipe
from rase_core.ensemble.voting import recentre
from rase_core.protocols.data import Data
from rase_plugins._estimators.predictor import SubspacePredictor
from rase_plugins._inputs.mixins import CheckedScoreMixin
from rase_plugins._plugins.lookup import Lookup
from rase_plugins._recipes import defaults, published


class RaSEClassifier(CheckedScoreMixin, ClassifierMixin, SubspacePredictor):
    """Random subspace ensemble: predict class 1 where nu(x) = mean_b C_b(x) exceeds alpha.

    Each of B1 contests draws B2 subspaces and keeps the one that its criterion likes best; C_b is
    the learner fitted on that winner. Further rounds draw features by eta, their share of the
    winners. After a fit, ``record_.params`` shows what each "auto" stood for.

    Parameters
    ----------
    learner : str, Learner, estimator, list or dict, default="auto"
        The base learner, or several as a list or ``{learner: weight}``. "auto" is LDA, QDA, and
        kNN on raw and on scaled columns, each made robust to skew and wild cells.
    covariates : list of str or int, optional
        Columns of X, such as age or batch, that every model adjusts for. They are not penalised,
        drawn or ranked, and do not count towards D.
    criterion : str or callable, default="auto"
        It scores candidates, and lower wins. "auto" is the learner's own default, or for several
        learners a held-out Brier score. "published" is the papers' choice.
    distribution : str or callable, default="auto"
        It draws subspaces. "auto" is "hierarchical". For the default learners it also favours
        the best pairs, and among over 1,000 features those that go best with y.
    learner_sampler : str or callable, default="adaptive"
        It shares the candidates among learners that compete: "adaptive" by zeta, or "fixed".
    n_estimators : int, default=200
        B1, the number of members.
    n_lineages : int or "auto", default="auto"
        The independent searches that share the members. Each of several leaves out a fold of the
        rows, on which it is judged. "auto" is 5, or 1 with fewer members or groups than that.
    n_candidates : int, list, dict, "auto" or "published", default="auto"
        B2, the candidates in each contest. A list has one for each round, and its last holds from
        then on. When stacking, ``{learner name: B2}`` gives each learner its own. "auto" is 200
        times the learner's ``effort``, and 30% fewer in each later round. On wide data it is less
        for the default learners, and more for any other. "published" is 500.
    max_features : int, dict, "auto" or "published", default="auto"
        D, the largest subspace, or ``{learner name: D}``. "published" is the square root of the
        number of rows in ``max_samples``; for QDA, of those in the smallest class. "auto" doubles
        it for kNN, up to 24. Both leave room for required features.
    n_iter : int, (int, int) or "auto", default="auto"
        T, the rounds after the first. Of a range it takes the T with the lowest out-of-bag loss,
        and stops once two rounds gain under 1%. "auto" is (2, 6), or (2, 3) if a learner is not
        batched.
    max_samples : float, int, None or "auto", default="auto"
        The share or number of its lineage's rows on which each contest is decided; None is all.
        The sample is stratified, a share takes whole groups, and up to five contests have the
        same one. "auto" is all if the lineage leaves a fold out and else 0.8, but at most 500.
        Winners are refitted on all the rows.
    shortlist : bool, dict or "auto", default="auto"
        Whether LDA, QDA and kNN each nominate one of a contest's candidates, so that a learner
        that is not batched scores only those three. "auto" is off unless the learner asks for it.
    voting : {"soft", "hard"}, default="soft"
        Whether to average the members' probabilities or count their votes.
    threshold : {"auto", "cautious", "training", "oob"} or float, default="auto"
        alpha. "training" and "oob" minimise that error. "cautious" is one half, unless the
        out-of-bag rows clearly favour another. "auto" is "cautious" from five rows up.
    class_weight : dict or "balanced", optional
        It multiplies the row weights. "balanced" aims at the balanced error.
    stacking : bool or "auto", default="auto"
        Whether several learners search apart, and share the members by how well their ensembles
        predict out of bag. Otherwise they compete in each contest, which is Super RaSE. "auto"
        stacks when ``learner`` is "auto".
    blend : bool, str, Learner, estimator, list, dict or None, default="auto"
        Learners that are fitted to the whole table, and mixed with the members' mean in the shares
        that predict best out of bag. True is a few `KernelRidge` models; False or None is none.
        "auto" is True if ``learner`` is "auto" and the distribution has a ``support``. A dict
        gives the shares before any evidence. The members have half, unless "members" is a key.
    oob_score : bool or "auto", default="auto"
        Whether to report the out-of-bag error and predictions. It never changes the model. With
        one lineage it doubles the time, and "auto" is off if nothing else needs folds.
    warm_start : bool, default=False
        Whether another ``fit`` on the same data adds iterations, up to ``n_iter``.
    checkpoint : str or path, optional
        A file that is written after each round. If it exists, the same call goes on from it, in
        the same MLflow run.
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
        The share of the members that hold each feature, and how much it would change with the
        seed. One lineage can tell that only in its first round, and later gives NaN.
    ranking_ : ndarray of shape (p,)
        Each feature's rank by eta; 1 is best, and ties share a rank.
    identical_to_ : ndarray of shape (p,)
        The first column that equals each column, or -1 for a constant one.
    covariates_ : ndarray
        The positions of the covariates.
    categories_ : dict of int to ndarray
        By position, the levels of each categorical or text column, the commonest first.
    eta_by_learner_ : dict of str to ndarray of shape (p,)
        eta among each learner's members.
    zeta_ : dict of str to float
        The share of the members that use each learner.
    blend_ : dict of str to float
        The share in a prediction of the "members", and of each learner in ``blend``.
    dense_share_ : float
        The share of those learners that use every column. Near 0, a few features hold the signal.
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
    oob_decision_function_ : ndarray of shape (n, K), or None
        ``predict_proba`` for each row given to ``fit``, from members that never saw it. It is NaN
        for a row of weight 0.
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

    _rules = defaults.Classifying()

    def __init__(
        self,
        learner: Any = "auto",
        *,
        covariates: Any = None,
        criterion: Any = "auto",
        distribution: Any = "auto",
        learner_sampler: Any = "adaptive",
        n_estimators: int = 200,
        n_lineages: int | str = "auto",
        n_candidates: Any = "auto",
        max_features: Any = "auto",
        n_iter: Any = "auto",
        max_samples: float | str | None = "auto",
        shortlist: Any = "auto",
        voting: str = "soft",
        threshold: float | str = "auto",
        class_weight: Any = None,
        stacking: bool | str = "auto",
        blend: Any = "auto",
        oob_score: bool | str = "auto",
        warm_start: bool = False,
        checkpoint: Any = None,
        tracking: Any = True,
        plugins: Sequence[object] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.learner = learner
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
        self.voting = voting
        self.threshold = threshold
        self.class_weight = class_weight
        self.stacking = stacking
        self.blend = blend
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.tracking = tracking
        self.plugins = plugins
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def as_published(
        cls, learner: Any = published.SUPER_LEARNERS, n_iter: int = 0, **overrides: Any
    ) -> Self:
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
        return cls(learner, n_iter=n_iter, **published.CLASSIFIER | overrides)

    def _task(self, given: Any, y: Any, lookup: Lookup, has_exposure: bool) -> str:
        return "classification"

    def _publish(self, model: Model, recipe: Recipe, data: Data) -> None:
        super()._publish(model, recipe, data)
        assert isinstance(data.target, Classes)
        self.classes_, self.threshold_ = data.target.labels, model.threshold
        self.oob_decision_function_ = model.held_out

    def predict(self, X: Any) -> Array:
        """Return the label of each row."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities of shape (m, K): the vote shares, moved to put alpha at one half."""
        return recentre(self.vote_shares(X), self.threshold_)

    def vote_shares(self, X: Any) -> Array:
        """Return nu(x) of shape (m, K): each class's mean vote, or with soft voting probability."""
        return self._average(X)

    def member_predictions(self, X: Any) -> Array:
        """Return each member's labels, of shape (B1, m)."""
        codes = self._outputs(X, "predict")
        return self.classes_[codes]

    def member_probabilities(self, X: Any) -> Array:
        """Return each member's probabilities, of shape (B1, m, K)."""
        return self._outputs(X, "predict_proba")
