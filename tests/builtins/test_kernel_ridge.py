"""Kernel ridge against scikit-learn, and its held-out predictions against refitting."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.preprocessing import StandardScaler

import rase_plugins as rase
from rase_builtins.learners.ridge_path import PENALTIES, fit_ridge
from rase_builtins.targets import Classes, Numbers
from rase_core.protocols.prepare import prepare
from rase_plugins._recipes.defaults import BLENDS
from rase_plugins.learners import KernelRidge

UNLIMITED = {"limit": 100.0}


def dense(n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)) * rng.uniform(0.5, 2, n_features) + 3
    return X, X @ rng.normal(size=n_features) / n_features**0.5 + rng.normal(size=n_rows) / 2


def fitted(learner, X, y, target=None, eta=None, **rows):
    data = prepare(X, y, target or Numbers(), **rows).with_eta(eta)
    return learner.fit_batch(data, rase.Batch.of([range(X.shape[1])], X.shape[1]))


def best_ridge(Z, y):
    trace = len(Z) * Z.var(axis=0).sum()
    return RidgeCV(PENALTIES * trace).fit(Z, y)


@pytest.mark.parametrize("n_features", [5, 700])
@pytest.mark.parametrize("emphasis", [None, "association", "eta"])
@pytest.mark.parametrize("scale", [True, False])
def test_the_linear_kernel_is_ridge_with_its_best_penalty(n_features, emphasis, scale):
    X, y = dense(140, n_features)
    Z, eta = StandardScaler(with_std=scale).fit(X[:100]).transform(X), np.linspace(0, 1, n_features)
    if emphasis == "association":
        Z *= np.abs(Z[:100].T @ (y[:100] - y[:100].mean())) / Z[:100].std(axis=0)
    Z = Z * eta if emphasis == "eta" else Z
    learner = KernelRidge("linear", emphasis=emphasis, scale=scale, **UNLIMITED)
    found = fitted(learner, X[:100], y[:100], eta=eta).predict(X[100:])[0]
    np.testing.assert_allclose(found, best_ridge(Z[:100], y[:100]).predict(Z[100:]), atol=1e-3)


@pytest.mark.parametrize("n_landmarks", [30, 100])
def test_the_gaussian_kernel_is_ridge_on_its_features(n_landmarks):
    X, y = dense(140, 6)
    Z, order = StandardScaler().fit(X[:100]).transform(X), prepare(X[:100], y[:100], Numbers()).rows
    features = Nystroem(gamma=2 / 6, n_components=n_landmarks).fit(Z[order[:n_landmarks]])
    oracle = best_ridge(features.transform(Z[:100]), y[:100])
    learner = KernelRidge(gamma=2.0, n_landmarks=n_landmarks, **UNLIMITED)
    found = fitted(learner, X[:100], y[:100]).predict(X[100:])[0]
    np.testing.assert_allclose(found, oracle.predict(features.transform(Z[100:])), atol=1e-4)


@given(st.integers(0, 1000), st.sampled_from([3, 60]), st.booleans())
def test_held_out_predictions_equal_refitting(seed, n_features, has_groups):
    X, y = dense(24, n_features, seed)
    rng = np.random.default_rng(seed)
    weights, groups = rng.uniform(0.3, 2, 24), rng.integers(7, size=24) if has_groups else None
    fit = fit_ridge(X @ X.T, y[:, None], weights, groups)
    expected = cross_val_predict(
        Ridge(fit.penalty),
        X,
        y,
        cv=list(LeaveOneGroupOut().split(X, groups=groups if has_groups else np.arange(24))),
        params={"sample_weight": weights},
    )
    np.testing.assert_allclose(fit.held_out[:, 0], expected, atol=1e-4)
    whole = Ridge(fit.penalty).fit(X, y, sample_weight=weights).predict(X)
    np.testing.assert_allclose((X @ X.T @ fit.dual + fit.intercept)[:, 0], whole, atol=1e-6)


def test_replicates_do_not_talk_it_into_fitting_noise():
    rng, groups = np.random.default_rng(0), np.arange(120) // 3
    X = rng.normal(size=(40, 50))[groups] + rng.normal(size=(120, 50)) / 20
    kernel, y = rbf_kernel(X, gamma=0.02), rng.normal(size=(40, 10))  # one output can fit by luck
    alone, grouped = (fit_ridge(kernel, y[groups], np.ones(120), g) for g in (None, groups))
    assert grouped.penalty > 100 * alone.penalty


def test_probabilities_are_as_sharp_as_the_evidence():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 10))
    truth = 1 / (1 + np.exp(-X.sum(axis=1) / 2))
    y = (rng.random(2600) < truth).astype(np.int32)
    models = fitted(KernelRidge("linear"), X[:600], y[:600], Classes(np.arange(2)))
    found = log_loss(y[600:], models.predict_proba(X[600:])[0])
    assert found < log_loss(y[600:], truth[600:]) + 0.025


def test_one_wild_cell_counts_as_the_limit_but_an_unusual_row_counts_in_full():
    X, _ = dense(200, 30)
    y = X[:, 0] - 0.9 * X[:, 1] * X[:, 0].std() / X[:, 1].std()
    models, usual = fitted(KernelRidge("linear"), X, y), X.mean(axis=0)
    step = X.std(axis=0)
    wild, limit = (models.predict([usual + size * step * np.eye(30)[0]]) for size in (1e12, 4))
    np.testing.assert_allclose(wild, limit)
    near, far = (models.predict([usual + size * step]) - y.mean() for size in (2, 8))
    np.testing.assert_allclose(far, 4 * near, rtol=0.01)


def test_a_response_is_never_predicted_far_beyond_its_range():
    X, _ = dense(100, 30)
    y = X.sum(axis=1)
    found = fitted(KernelRidge("linear"), X, y).predict(np.full((2, 30), 1e300) * [[1], [-1]])[0]
    np.testing.assert_allclose(found, [y.max() + np.ptp(y) / 2, y.min() - np.ptp(y) / 2])


@pytest.mark.parametrize("learner", BLENDS["regression"], ids=repr)
def test_the_default_blend_keeps_the_contract(learner):
    rase.testing.check_learner(learner)


@pytest.mark.parametrize("shape", [(20_000, 20), (40, 50_000)])
def test_memory_is_linear_in_rows_and_in_columns(shape):
    X, y = dense(*shape)
    data, batch = prepare(X, y, Numbers()), rase.Batch.of([range(shape[1])], shape[1])
    KernelRidge().fit_batch(data.subset(np.arange(9)), batch)
    tracemalloc.start()
    KernelRidge(n_landmarks=50).fit_batch(data, batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 8 * 50 * max(shape)


@pytest.mark.parametrize(
    "bad", [{"kernel": "rbf"}, {"gamma": 0}, {"emphasis": 1}, {"limit": -1}, {"n_landmarks": 0.5}]
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        rase.RaSERegressor(KernelRidge(**bad)).fit(*dense(20, 4))
