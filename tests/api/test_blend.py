"""The members' blend with learners that are fitted to the whole table."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, RidgeCV
from threadpoolctl import threadpool_limits

import rase_plugins as rase
from rase_plugins.learners import KNN, KernelRidge
from rase_plugins.sampling import Hierarchical

SMALL = {"n_estimators": 40, "n_candidates": 40, "n_iter": 2, "random_state": 0}


def shifted(n_signals, distance, n_features=300, seed=0):
    """120 training and 1,000 test rows of two classes whose means are a distance apart."""
    rng, y = np.random.default_rng(seed), np.arange(1120) % 2
    X = rng.normal(size=(1120, n_features))
    X[:, :n_signals] += y[:, None] * distance / n_signals**0.5
    return X[:120], y[:120], X[120:], y[120:]


def test_many_weak_features_give_the_dense_part_the_say():
    X, y, new, truth = shifted(300, 4)
    model, sparse = (rase.RaSEClassifier(blend=b, **SMALL).fit(X, y) for b in ("auto", None))
    assert model.dense_share_ > 0.8
    assert model.score(new, truth) > sparse.score(new, truth) + 0.05
    # Its standard error is 0.03, and the folds' models see only four fifths of the rows.
    assert -0.06 < model.oob_error_ - (1 - model.score(new, truth)) < 0.13
    assert model.history_[-1].metrics["dense_share"] == model.dense_share_
    assert sum(model.blend_.values()) == pytest.approx(1)
    np.testing.assert_array_equal(model.eta_, sparse.eta_)
    assert list(map(list, model.subspaces_)) == list(map(list, sparse.subspaces_))


def test_a_sparse_interaction_gives_it_none():
    X, y, _ = rase.datasets.make_gaussian_xor(200, n_features=30, random_state=0)
    assert rase.RaSEClassifier(**SMALL).fit(X, y).dense_share_ < 0.05


def test_the_regressor_matches_ridge_where_everything_matters():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 100))
    y = X.sum(axis=1) + 3 * rng.normal(size=700)
    ours, ridge = (
        model.fit(X[:200], y[:200]).score(X[200:], y[200:])
        for model in (rase.RaSERegressor(**SMALL), RidgeCV())
    )
    assert ours > ridge - 0.02


@pytest.mark.parametrize("damaged", ["training", "new"])
def test_wild_cells_cost_a_dense_signal_little(damaged):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 60))
    y = X.sum(axis=1) + 2 * rng.normal(size=700)
    is_wild = (rng.random(X.shape) < 0.002) & ((np.arange(700) < 200) == (damaged != "new"))[
        :, None
    ]
    clean, wild = (
        rase.RaSERegressor(**SMALL).fit(table[:200], y[:200]).score(table[200:], y[200:])
        for table in (X, np.where(is_wild, 1e12, X))
    )
    assert wild > clean - 0.06


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_units_of_y_do_not_matter(unit):
    X, *_ = shifted(1, 1, n_features=20)
    y = X.sum(axis=1) + X[:, 0] ** 2
    plain, scaled = (rase.RaSERegressor(**SMALL).fit(X, y * k).predict(X) / k for k in (1, unit))
    np.testing.assert_allclose(scaled, plain, atol=1e-4)


def test_a_named_learner_can_ask_for_the_default_blend():
    X, y, *_ = shifted(300, 4)
    assert rase.RaSEClassifier("lda", blend=True, **SMALL).fit(X, y).dense_share_ > 0.8


@pytest.mark.parametrize(
    "model",
    [
        rase.RaSEClassifier("lda", **SMALL),
        rase.RaSEClassifier.as_published(**SMALL),
        rase.RaSEClassifier(distribution=lambda rng, count, context: [[0, 1]] * count, **SMALL),
    ],
    ids=["named", "published", "own distribution"],
)
def test_what_the_user_chose_gets_no_blend_unasked(model, two_classes):
    X, y, new, _ = two_classes
    model.set_params(voting="soft").fit(X, y)
    assert (model.blend_, model.dense_share_) == ({"members": 1}, 0)
    np.testing.assert_allclose(model.vote_shares(new), model.member_probabilities(new).mean(axis=0))


def test_any_estimator_can_be_blended_and_is_fitted_on_every_row_and_column():
    X, y, new, _ = shifted(20, 2, n_features=20)
    model = rase.RaSEClassifier("lda", blend=LogisticRegression(tol=1e-8), **SMALL).fit(X, y)
    members, whole = model.blend_.values()
    expected = whole * LogisticRegression(tol=1e-8).fit(X, y).predict_proba(new)
    expected += members * model.member_probabilities(new).mean(axis=0)
    assert 0 < whole == model.dense_share_
    np.testing.assert_allclose(model.vote_shares(new), expected, atol=1e-5)


def test_the_members_prior_share_is_a_key_of_the_blend():
    X, y, *_ = shifted(3, 2, n_features=3)  # so that the evidence favours neither

    blends = *({"members": w, "lda": 2} for w in (0.5, 2, 40)), "lda"
    models = [rase.RaSEClassifier("lda", blend=blend, **SMALL).fit(X, y) for blend in blends]
    little, half, much, unsaid = (model.blend_["members"] for model in models)
    assert little < half == unsaid < much
    assert models[0].record_.params["blend_weights"] == {"members": 0.2, "lda": 0.8}


def test_a_learner_with_several_settings_gets_its_best():
    X, y, new, _ = shifted(5, 2, n_features=5)
    choosing, told = (
        rase.RaSEClassifier("knn", criterion="loo", blend=KNN(k), **SMALL).fit(X, y)
        for k in ((1000, 1001, 21), 21)
    )
    assert choosing.dense_share_ > 0
    np.testing.assert_array_equal(choosing.predict_proba(new), told.predict_proba(new))


def test_a_column_of_weight_zero_reaches_no_part_of_the_model():
    X, y, new, _ = shifted(30, 2, n_features=30)
    X[:, 7] = y
    model = rase.RaSEClassifier(distribution=Hierarchical({7: 0}), **SMALL).fit(X, y)
    assert model.dense_share_ > 0.2
    assert model.oob_error_ > 0.05
    before = model.predict_proba(new)
    new[:, 7] = 1 - new[:, 7]
    np.testing.assert_array_equal(model.predict_proba(new), before)


@pytest.mark.parametrize("threshold", ["training", "oob"])
def test_the_logged_errors_are_those_of_the_blend(threshold):
    X, y, new, truth = shifted(300, 3)
    model = rase.RaSEClassifier(threshold=threshold, **SMALL).fit(X, y, X_val=new, y_val=truth)
    metrics = model.history_[-1].metrics
    assert metrics["training_error"] == pytest.approx(1 - model.score(X, y))
    assert metrics["validation_error"] == pytest.approx(1 - model.score(new, truth))
    assert metrics["oob_error"] == np.mean(model.oob_decision_function_.argmax(axis=1) != y)


def test_replicates_in_groups_do_not_leak_through_the_dense_part():
    rng, groups = np.random.default_rng(0), np.arange(240) // 3
    X = rng.normal(size=(80, 100))[groups] + rng.normal(size=(240, 100)) / 10
    assert rase.RaSEClassifier(**SMALL).fit(X, groups % 2, groups=groups).oob_error_ > 0.35


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"blend": "qda"}, "'qda' is limited to 1,000 features.*out of blend"),
        ({"learner": KernelRidge(emphasis="eta")}, "belongs in blend"),
        ({"blend": "linear"}, "does regression"),
        ({"blend": {"members": 0, "kernel_ridge": 1}}, "members"),
    ],
)
def test_what_cannot_be_blended_is_refused(params, message):
    X, y, *_ = shifted(1, 1, n_features=1001)
    with pytest.raises(ValueError, match=message):
        rase.RaSEClassifier(**params).fit(X, y)


def test_threads_that_share_the_folds_change_nothing():
    X, y, _ = rase.datasets.make_sparse_qda(600, n_features=50, random_state=0)
    one, two = (
        rase.RaSEClassifier(n_estimators=10, n_candidates=10, n_iter=1, n_jobs=n, random_state=0)
        for n in (1, 2)
    )
    with threadpool_limits(2, "blas"):
        one.fit(X, y), two.fit(X, y)
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))
    np.testing.assert_array_equal(one.oob_decision_function_, two.oob_decision_function_)
