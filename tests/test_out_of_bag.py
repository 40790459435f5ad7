import numpy as np
import pytest

import rase_plugins as rase
from rase_plugins.datasets import make_gaussian_clusters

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
    assert training < 0.35


def test_it_tracks_the_test_error(two_classes):
    X, y, new, truth = two_classes
    model = rase.RaSEClassifier(**SMALL).fit(new, truth)
    assert model.oob_error_ == pytest.approx(1 - model.score(X, y), abs=0.04)


def test_asking_for_it_does_not_change_the_members(two_classes):
    X, y, *_ = two_classes
    with_it, without = (
        rase.RaSEClassifier(n_iter=1, oob_score=on, **SMALL).fit(X, y) for on in (True, False)
    )
    np.testing.assert_array_equal(with_it.eta_, without.eta_)
    assert without.oob_error_ is None


def test_iterations_follow_the_data(two_classes):
    X, y, _ = make_gaussian_clusters(300, n_features=1500, random_state=0)
    hard = rase.RaSEClassifier("knn", **SMALL).fit(X, y)
    easy = rase.RaSEClassifier("lda", **SMALL).fit(*two_classes[:2])
    assert hard.n_iter_ > easy.n_iter_
    fixed = rase.RaSEClassifier("knn", n_iter=hard.n_iter_, **SMALL).fit(X, y)
    np.testing.assert_array_equal(hard.eta_, fixed.eta_)
