import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize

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
    for seed in range(4):
        X, y, _ = make_gaussian_clusters(100, random_state=seed)
        automatic = rase.RaSEClassifier("knn", **SMALL).fit(X, y)
        count = automatic.n_iter_
        fixed = rase.RaSEClassifier("knn", n_iter=min(count + 2, 6), **SMALL).fit(X, y)
        assert 2 + np.argmin([result.metrics["oob_loss"] for result in fixed.history_[2:]]) == count
        np.testing.assert_array_equal(automatic.eta_, fixed.history_[count].eta)
        counts.add(count)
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
    best = minimize(
        lambda w: ((w @ parts - y) ** 2).sum() / unit + 15 * ((w - prior) ** 2).sum(),
        prior,
        bounds=[(0, 1)] * 3,
        constraints=LinearConstraint(np.ones(3), 1, 1),
    )
    shares = stacking_weights((parts - y)[..., None], prior)
    np.testing.assert_allclose(shares, best.x, atol=1e-3)
    assert apportion(shares, 17).sum() == 17
