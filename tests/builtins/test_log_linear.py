"""The Cox and Poisson kernels, and the measures of survival, against independent oracles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sksurv.linear_model.coxph import BreslowEstimator, CoxPHOptimizer, CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

import rase_plugins as rase
from rase_builtins.criteria.metrics import poisson_deviance
from rase_builtins.risk_sets import RiskSets
from rase_builtins.survival import Survival
from rase_builtins.targets import Counts
from rase_core.protocols.prepare import prepare
from rase_plugins.learners import Cox, Poisson

SUBSPACES = [[0], [1, 2], [0, 1, 3, 4], [4], [0, 1, 2, 3, 4]] * 2
BATCH = rase.Batch.of(SUBSPACES, 5)


def cohort(seed, n_rows=80, decimals=1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5)) * [1, 10, 0.1, 1, 1] + 3
    times = rng.exponential(np.exp(3 - X[:, 0])).round(decimals)
    return X, np.column_stack([rng.random(n_rows) < 0.7, times])


@given(st.integers(0, 999), st.sampled_from([0, 1, 8]))
def test_cox_matches_scikit_survival_with_efrons_ties(seed, decimals):
    X, y = cohort(seed, decimals=decimals)
    data, learner = prepare(X, y, Survival()), Cox(ridge=1e-8)
    risks, deviances = learner.fit_batch(data, BATCH).predict(X), learner.deviance(data, BATCH)
    for subspace, ours, deviance in list(zip(SUBSPACES, risks, deviances, strict=True))[3:8]:
        columns = X[:, subspace] - X[:, subspace].mean(axis=0)
        oracle = CoxPHSurvivalAnalysis(ties="efron", tol=1e-13).fit(columns, Surv.from_arrays(*y.T))
        np.testing.assert_allclose(ours, oracle.predict(columns), atol=2e-4)
        likelihood = CoxPHOptimizer(
            columns, y[:, 0] > 0, y[:, 1], 0 * oracle.coef_, "efron"
        ).nlog_likelihood
        assert deviance == pytest.approx(2 * len(X) * likelihood(oracle.coef_), rel=1e-8)


def test_cox_with_whole_weights_is_near_cox_on_repeated_rows():
    (X, y), counts = cohort(0, decimals=8), np.arange(80) % 3 + 1
    ours = Cox(ridge=1e-8).fit_batch(prepare(X, y, Survival(), counts * 1.0), BATCH).predict(X)[4]
    # Copies of a row are no ties of distinct rows, so Breslow's rule is the one that applies.
    oracle = CoxPHSurvivalAnalysis().fit(
        X.repeat(counts, 0), Surv.from_arrays(*y.repeat(counts, 0).T)
    )
    np.testing.assert_allclose(ours, oracle.predict(X - X.mean(axis=0)), atol=2e-4)


def test_cox_stays_finite_when_a_column_orders_the_times_or_no_row_has_an_event():
    X, y = cohort(0)
    X[:, 0] = -y[:, 1]
    for outcome in (y, y * [0, 1]):
        data = prepare(X, outcome, Survival())
        assert np.isfinite(Cox().fit_batch(data, BATCH).predict(X)).all()
        assert np.isfinite(Cox().deviance(data, BATCH)).all()


@given(st.integers(0, 999), st.sampled_from([0.2, 5, 5000]))
def test_poisson_with_an_exposure_matches_scikit_learn(seed, size):
    rng, X = np.random.default_rng(seed), cohort(seed, 120)[0]
    exposure = size * rng.uniform(0.5, 4, 120)
    counts = rng.poisson(exposure * np.exp(0.5 * (X[:, 0] - 3)))
    data = prepare(X, counts / exposure, Counts(exposure.mean()), exposure)
    learner = Poisson(ridge=1e-8)
    rates, deviances = learner.fit_batch(data, BATCH).predict(X), learner.deviance(data, BATCH)
    for subspace, ours, deviance in list(zip(SUBSPACES, rates, deviances, strict=True))[3:8]:
        oracle = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10)
        theirs = oracle.fit(X[:, subspace], counts / exposure, exposure).predict(X[:, subspace])
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)
        expected = mean_poisson_deviance(counts, theirs * exposure)
        assert deviance == pytest.approx(120 * expected, rel=1e-6)
        metric = poisson_deviance(counts / exposure, ours[None], exposure)[0]
        assert metric * exposure.mean() == pytest.approx(expected, rel=1e-6)


@given(st.integers(0, 999), st.sampled_from([0, 8]))
def test_the_c_index_and_the_hazard_match_scikit_survival(seed, decimals):
    X, y = cohort(seed, decimals=decimals)
    risks, events, sets = X[:, 0].round(decimals) - 3, y[:, 0] > 0, RiskSets.of(y, np.ones(80))
    expected = concordance_index_censored(events, y[:, 1], risks, tied_tol=0)[0]
    assert sets.concordance(risks[None])[0] == pytest.approx(expected)
    oracle = BreslowEstimator().fit(risks, events, y[:, 1]).cum_baseline_hazard_
    np.testing.assert_allclose(sets.cumulative_hazard(risks, y[:, 1]), [oracle.x, oracle.y])


@pytest.mark.parametrize("learner", ["cox", "poisson", CoxPHSurvivalAnalysis(alpha=0.1)], ids=str)
def test_they_keep_the_contract(learner):
    assert rase.testing.check_learner(learner) is None
