"""scikit-learn estimators as learners: their deviances, their weights and their checks."""

import numpy as np
import pytest
import sklearn
from scipy import stats
from sklearn import linear_model as lm
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.metrics import mean_squared_error, mean_tweedie_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR, LinearSVR
from sklearn.tree import DecisionTreeClassifier

import rase_plugins as rase
from rase_plugins.criteria import Training

N = 80
RNG = np.random.default_rng(0)
X = RNG.standard_normal((N, 3))
COUNTS = RNG.poisson(np.exp(1 + X[:, 0] / 2)) * 1.0
WEIGHTS = RNG.uniform(0.2, 3, N)
WEIGHTS /= WEIGHTS.mean()


class Own(RegressorMixin, BaseEstimator):
    """A linear model that does not say what its loss is."""

    def __init__(self, kind="Ridge"):
        self.kind = kind

    def fit(self, X, y):
        self.model_ = getattr(lm, self.kind)().fit(X, y)
        self.coef_ = self.model_.coef_
        return self

    def predict(self, X):
        return self.model_.predict(X)


def deviance(estimator, y, **options):
    bic = rase.score_subspaces(X, y, [[0, 1, 2]], estimator, "bic", task="regression", **options)
    return bic[0] - 3 * np.log(N)


@pytest.mark.parametrize(
    "estimator",
    [
        lm.PoissonRegressor(),
        lm.TweedieRegressor(power=1),
        make_pipeline(FunctionTransformer(np.tanh), lm.PoissonRegressor()),
    ],
)
def test_a_poisson_model_gets_the_poisson_deviance(estimator):
    means = clone(estimator).fit(X, COUNTS).predict(X)
    ratio = stats.poisson.logpmf(COUNTS, COUNTS) - stats.poisson.logpmf(COUNTS, means)
    assert deviance(estimator, COUNTS) == pytest.approx(2 * ratio.sum(), rel=1e-5)


@pytest.mark.parametrize(
    ("estimator", "power"), [(lm.GammaRegressor(), 2), (lm.TweedieRegressor(power=1.5), 1.5)]
)
def test_a_free_dispersion_is_profiled_out(estimator, power):
    y = COUNTS + 1
    means = clone(estimator).fit(X, y, WEIGHTS).predict(X)
    mean = mean_tweedie_deviance(y, means, sample_weight=WEIGHTS, power=power)
    assert deviance(estimator, y, sample_weight=WEIGHTS) == pytest.approx(N * np.log(mean), 1e-5)


@pytest.mark.parametrize(
    "estimator", [lm.Ridge(), lm.LassoLarsIC(), lm.TweedieRegressor(power=0), Own("Ridge")]
)
def test_least_squares_gets_the_gaussian_deviance(estimator):
    error = mean_squared_error(COUNTS, clone(estimator).fit(X, COUNTS).predict(X))
    assert deviance(estimator, COUNTS) == pytest.approx(N * np.log(error), rel=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [
        lm.QuantileRegressor(),
        lm.HuberRegressor(),
        lm.SGDRegressor(loss="huber"),
        LinearSVR(),
        SVR(kernel="linear"),
        Own("PoissonRegressor"),
        Own("HuberRegressor"),
    ],
)
def test_other_losses_are_refused_by_name(estimator):
    with pytest.raises(rase.IncompatibleError, match=f"'bic'.*{type(estimator).__name__}.*devia"):
        deviance(estimator, COUNTS)


def test_the_contract_check_asks_for_no_gaussian_deviance():
    rase.testing.check_learner(lm.HuberRegressor())


@pytest.mark.parametrize("scaler_asks", [False, True])
def test_weights_reach_a_pipeline_under_metadata_routing(scaler_asks):
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler()
        if scaler_asks:
            scaler.set_fit_request(sample_weight=True)
        learner = make_pipeline(scaler, make_pipeline(lm.Ridge(30)))
        loss = rase.score_subspaces(
            X, COUNTS + 0.5, [[0, 1, 2]], learner, Training(), sample_weight=WEIGHTS
        )
    scaled = StandardScaler().fit_transform(X, sample_weight=WEIGHTS if scaler_asks else None)
    fitted = lm.Ridge(30).fit(scaled, COUNTS, WEIGHTS).predict(scaled)
    assert loss == pytest.approx([mean_squared_error(COUNTS, fitted, sample_weight=WEIGHTS)])


def test_bad_parameters_and_a_pipelines_own_nan_are_still_refused():
    with pytest.raises(ValueError, match="'C' parameter"):
        rase.score_subspaces(X, COUNTS, [[0], [1]], SVR(C=-1), Training())
    blanking = FunctionTransformer(lambda X: X * (np.nan if X.shape[1] == 2 else 1))
    with pytest.raises(ValueError, match="contains NaN"):
        rase.score_subspaces(X, COUNTS, [[0], [1, 2]], make_pipeline(blanking, SVR()), Training())


def test_no_fit_starts_from_another():
    learner = lm.SGDRegressor(warm_start=True, max_iter=2, tol=None)
    together = rase.score_subspaces(X, COUNTS, [[0], [1]], learner, Training())
    assert together[1] == rase.score_subspaces(X, COUNTS, [[1]], learner, Training())[0]


def test_an_estimator_learner_of_ones_own():
    class LeastSquares(rase.EstimatorLearner):
        tasks = ("regression",)

        def fitter(self, data):
            return lambda X: lm.LinearRegression().fit(X, data.y, data.weights)

    own, bundled = (
        rase.score_subspaces(X, COUNTS, [[0], [1, 2]], learner, "cv")
        for learner in (LeastSquares(), "linear")
    )
    assert own == pytest.approx(bundled)


@pytest.mark.parametrize(
    ("steps", "accepts"),
    [
        ([StandardScaler(), lm.LogisticRegression()], False),
        ([VarianceThreshold(), StandardScaler(), lm.LogisticRegression()], False),
        ([StandardScaler(), SimpleImputer(), lm.LogisticRegression()], True),
        ([StandardScaler(), DecisionTreeClassifier()], True),
    ],
)
def test_a_pipeline_gets_gaps_only_if_it_can_deal_with_them(steps, accepts, two_classes):
    X, y, new, truth = two_classes
    X[::7, 0] = np.nan
    learner = rase.learners.Adapter(make_pipeline(*steps))
    model = rase.RaSEClassifier(learner, n_estimators=5, n_candidates=6, n_iter=0, random_state=0)
    assert learner.accepts_nan == accepts
    assert model.fit(X, y).score(new, truth) > 0.75
