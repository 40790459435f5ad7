import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize
from scipy.stats import norm
from sklearn.metrics import r2_score, roc_auc_score

import rase_plugins as rase
from rase_core.ensemble.stacking import apportion, stacking_weights
from rase_plugins.datasets import make_gaussian_clusters, make_gaussian_xor

SMALL = {"n_estimators": 30, "n_candidates": 60, "random_state": 0}


@pytest.mark.parametrize("threshold", ["auto", "oob", "training"])
def test_pure_noise_stays_near_one_half_after_iterations(threshold):
    errors = []
    for seed in range(6):
        X, y = np.random.default_rng(seed).normal(size=(100, 300)), np.arange(100) % 2
        model = rase.RaSEClassifier("lda", n_iter=3, threshold=threshold, **SMALL).fit(X, y)
        errors.append([model.oob_error_, model.history_[-1].metrics["training_error"]])
    out_of_bag, training = np.mean(errors, axis=0)
    assert out_of_bag == pytest.approx(0.5, abs=0.06)
    assert training < out_of_bag - 0.05


def test_it_tracks_the_test_error(two_classes):
    X, y, new, truth = two_classes
    model = rase.RaSEClassifier(**SMALL).fit(new, truth)
    assert model.oob_error_ == pytest.approx(1 - model.score(X, y), abs=0.04)


def test_asking_for_it_does_not_change_the_members(two_classes):
    X, y, *_ = two_classes
    with_it, without = (
        rase.RaSEClassifier("knn", n_iter=1, oob_score=on, **SMALL).fit(X, y)
        for on in (True, False)
    )
    np.testing.assert_array_equal(with_it.eta_, without.eta_)
    assert without.oob_error_ is None


def test_iterations_stop_at_the_lowest_loss():
    counts = set()
    for seed in range(6):
        X, y, _ = make_gaussian_clusters(100, random_state=seed)
        automatic, longest = (
            rase.RaSEClassifier("knn", n_iter=n_iter, **SMALL).fit(X, y) for n_iter in ("auto", 6)
        )
        losses = [result.metrics["oob_loss"] for result in longest.history_]
        stalls = (
            t for t in range(2, 6) if min(losses[t - 1 : t + 1]) >= 0.99 * min(losses[: t - 1])
        )
        assert automatic.n_iter_ == 2 + np.argmin(losses[2 : next(stalls, 6) + 1])
        np.testing.assert_array_equal(automatic.eta_, longest.history_[automatic.n_iter_].eta)
        counts.add(automatic.n_iter_)
    assert len(counts) > 1


def test_stacking_seats_the_learner_that_suits_the_data():
    X, y, _ = make_gaussian_xor(200, n_features=10, random_state=0)
    model = rase.RaSEClassifier(["lda", "knn"], stacking=True, **SMALL).fit(X, y)
    assert len(model.subspaces_) == 30
    assert model.zeta_["knn"] > 0.9


@given(st.integers(0, 1000))
def test_stacking_weights_minimise_the_shrunk_loss(seed):
    rng = np.random.default_rng(seed)
    y, prior = rng.normal(size=40), rng.dirichlet(np.ones(3))
    parts = y + rng.normal(size=(3, 40)) * rng.uniform(0.2, 3, (3, 1))
    unit = ((parts - y) ** 2).mean(axis=1).min()
    excess = (parts - y) ** 2 - min((parts - y) ** 2, key=np.sum)
    t = [gaps.sum() / np.linalg.norm(gaps) if gaps.any() else 0 for gaps in excess]
    pull = prior * norm.pdf(t) / (prior @ norm.pdf(t))
    best = minimize(
        lambda w: ((w @ parts - y) ** 2).sum() / unit + 15 * ((w - pull) ** 2).sum(),
        prior,
        bounds=[(0, 1)] * 3,
        constraints=LinearConstraint(np.ones(3), 1, 1),
    )
    shares = stacking_weights((parts - y)[..., None], prior)
    np.testing.assert_allclose(shares, best.x, atol=1e-3)
    assert apportion(shares, 17).sum() == 17


@pytest.mark.parametrize("n_lineages", [1, 5])
def test_asking_for_no_estimate_changes_no_prediction(two_classes, n_lineages):
    X, y, new, _ = two_classes
    with_it, without = (
        rase.RaSEClassifier(n_estimators=10, n_lineages=n_lineages, oob_score=on, random_state=0)
        for on in (True, False)
    )
    np.testing.assert_array_equal(
        with_it.fit(X, y).predict_proba(new), without.fit(X, y).predict_proba(new)
    )
    assert without.oob_decision_function_ is None


def test_the_predictions_follow_the_rows_as_given(two_classes):
    X, y, *_ = two_classes
    order, weights = np.argsort(X[:, 0]), np.arange(120) % 40 > 0
    model = rase.RaSEClassifier(n_iter=1, **SMALL)
    proba = model.fit(X, y, sample_weight=weights).oob_decision_function_
    assert np.isnan(proba[~weights]).all()
    assert model.oob_error_ == pytest.approx(np.mean((proba.argmax(axis=1) != y)[weights]))
    model.fit(X[order], y[order], sample_weight=weights[order])
    np.testing.assert_array_equal(model.oob_decision_function_, proba[order])
    regressor = rase.RaSERegressor(n_iter=1, **SMALL).fit(X, X[:, 3] + y)
    assert regressor.oob_error_ == pytest.approx(
        np.mean((regressor.oob_prediction_ - X[:, 3] - y) ** 2)
    )


def test_every_row_of_a_large_table_gets_a_prediction():
    X = np.random.default_rng(0).normal(size=(12_000, 3))
    model = rase.RaSERegressor("linear", n_estimators=5, n_candidates=20, n_iter=0, random_state=0)
    np.testing.assert_allclose(model.fit(X, X[:, 1]).oob_prediction_, X[:, 1], atol=1e-6)


def test_the_default_predictions_are_honest_on_pure_noise():
    areas, explained = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y, response = rng.normal(size=(60, 300)), np.arange(60) % 2, rng.normal(size=60)
        proba = rase.RaSEClassifier(**SMALL).fit(X, y).oob_decision_function_
        areas.append(roc_auc_score(y, proba[:, 1]))
        explained.append(
            r2_score(response, rase.RaSERegressor(**SMALL).fit(X, response).oob_prediction_)
        )
    assert np.mean(areas) < 0.58  # the mean of six has a standard error of 0.04
    assert np.mean(explained) < 0


@pytest.mark.parametrize("kind", [rase.RaSEClassifier, rase.RaSEScreener])
def test_the_error_of_eta_is_its_spread_between_seeds(kind):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = rng.normal(size=(60, 300)) + 0.8 * np.outer(y, np.arange(300) < 15)
    fits = [
        kind("lda", n_estimators=50, n_candidates=50, n_iter=3, random_state=s).fit(X, y)
        for s in range(12)
    ]
    eta, stated = np.array([(fit.eta_, fit.eta_standard_error_) for fit in fits]).transpose(1, 0, 2)
    top = np.argsort(-eta.mean(axis=0))[:10]
    ratio = np.sqrt(eta[:, top].var(axis=0, ddof=1).mean() / np.mean(stated[:, top] ** 2))
    assert 1 / 1.5 < ratio < 1.5


def test_one_lineage_states_an_error_only_for_its_first_round(two_classes):
    X, y, *_ = two_classes
    first, later = (rase.RaSEClassifier.as_published("lda", t, **SMALL).fit(X, y) for t in (0, 1))
    np.testing.assert_allclose(first.eta_standard_error_**2, first.eta_ * (1 - first.eta_) / 30)
    assert np.isnan(later.eta_standard_error_).all()
