import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold, cross_val_predict

import rase_plugins as rase
from rase_builtins.criteria.metrics import as_metric
from rase_plugins.criteria import CrossValidation, Metric, SizePenalty


def negative_auc(y, proba, sample_weight):
    classes = range(proba.shape[1])
    aucs = [
        metrics.roc_auc_score(y == k, proba[:, k], sample_weight=sample_weight) for k in classes
    ]
    return -np.mean(aucs)


ORACLES = {
    "error": lambda y, p, **w: metrics.zero_one_loss(y, p.argmax(axis=1), **w),
    "balanced_error": lambda y, p, **w: (
        1 - metrics.balanced_accuracy_score(y, p.argmax(axis=1), **w)
    ),
    "brier": lambda y, p, **w: (
        np.average(((p - np.eye(p.shape[1])[y]) ** 2).sum(axis=1), weights=w["sample_weight"]) / 2
    ),
    "log_loss": metrics.log_loss,
    "auc": negative_auc,
}


@pytest.mark.parametrize("name", ORACLES)
@given(seed=st.integers(0, 1000), n_classes=st.integers(2, 4))
def test_classification_metrics(name, seed, n_classes):
    rng = np.random.default_rng(seed)
    y, weights = (np.arange(37) % n_classes).astype(np.int32), rng.uniform(0.1, 2, 37)
    proba = (rng.multinomial(12, np.ones(n_classes) / n_classes, (3, 37)) + 1) / (12 + n_classes)
    metric = as_metric(name, n_classes)
    given_as = {
        "predict": proba.argmax(axis=2).astype(np.int32),
        "predict_proba": proba,
        "predict_log_proba": np.log(proba),
    }
    expected = [ORACLES[name](y, each, sample_weight=weights) for each in proba]
    np.testing.assert_allclose(metric.function(y, given_as[metric.method], weights), expected)


@pytest.mark.parametrize("name", ["squared_error", "absolute_error"])
def test_regression_metrics(name):
    y, weights, *values = np.random.default_rng(0).uniform(size=(5, 30))
    expected = [getattr(metrics, f"mean_{name}")(y, each, sample_weight=weights) for each in values]
    np.testing.assert_allclose(as_metric(name, 0).function(y, np.array(values), weights), expected)


@pytest.mark.parametrize(
    ("function", "sign", "method"),
    [
        (metrics.zero_one_loss, 1, "predict"),
        (metrics.f1_score, -1, "predict"),
        (metrics.roc_auc_score, -1, "predict_proba"),
        (metrics.brier_score_loss, 1, "predict_proba"),
    ],
)
def test_a_scikit_learn_metric_is_turned_so_that_lower_wins(two_classes, function, sign, method):
    X, y, *_ = two_classes
    score = rase.score_subspaces(X, y, [[0, 5]], "lda", CrossValidation(KFold(4), function))
    oracle = LinearDiscriminantAnalysis(solver="lsqr")
    predicted = cross_val_predict(oracle, X[:, [0, 5]], y, cv=KFold(4), method=method)
    assert score == pytest.approx([sign * function(y, predicted.reshape(len(y), -1)[:, -1])])


def test_a_batched_metric(two_classes):
    X, y, *_ = two_classes
    own = Metric(lambda y, labels, weights: (labels != y).mean(axis=1))
    scores = [
        rase.score_subspaces(X, y, [[0], [3]], "qda", CrossValidation(5, m)) for m in (own, "error")
    ]
    np.testing.assert_allclose(*scores)


def test_information_criteria_differ_by_their_price(two_classes):
    X, y, *_ = two_classes
    proba = LinearDiscriminantAnalysis(solver="lsqr").fit(X[:, :3], y).predict_proba(X[:, :3])
    deviance = 2 * metrics.log_loss(y, proba, normalize=False)
    for name, price in {"aic": 2, "bic": np.log(120), "ebic": np.log(120 * 12)}.items():
        score = rase.score_subspaces(X, y, [[0, 1, 2]], "lda", name)
        assert score == pytest.approx([deviance + 3 * price])


def test_nonparametric_ric_is_finite_on_tied_rows_and_prefers_the_signal():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.binomial(2, 0.3, (200, 6))
    X[:, :2] = rng.binomial(2, 0.1 + 0.7 * y[:, None], (200, 2))
    scores = rase.score_subspaces(X, y, [[0, 1], [2, 3], [4], [3, 4, 5]], "lda", "nric")
    assert np.isfinite(scores).all()
    assert scores.argmin() == 0


def test_size_penalty(two_classes):
    X, y, *_ = two_classes
    plain, raised = (
        rase.score_subspaces(
            X, y, [[0], [0, 1, 2]], "lda", SizePenalty(CrossValidation(), strength)
        )
        for strength in (0, 2)
    )
    np.testing.assert_allclose(raised / plain, 1 + 2 * np.array([1, 3]) * np.log(12) / 120)
