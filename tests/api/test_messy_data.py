"""Data as users hold it gives the same result as clean data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import rase_plugins as rase

KERNELS = ["lda", "qda", "knn", "logistic", "tree", "gamma", "auto"]
every_kernel = pytest.mark.parametrize("learner", KERNELS)


@pytest.fixture
def fit(quick):
    def fit(learner, X, y, fit_params=None, **params):
        return rase.RaSEClassifier(learner, **quick | params).fit(X, y, **fit_params or {})

    return fit


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


SAME_RESULT = {
    "tiny units": lambda X: X * 1e-9,
    "huge units": lambda X: X * 1e30,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: X.astype(np.int16),
    "objects": lambda X: X.astype(object),
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "lists": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X).astype("Float64"),
    "polars": pl.DataFrame,
    "sparse": sparse.csc_array,
    "constant columns": lambda X: np.column_stack([np.zeros(len(X)), X, np.full(len(X), 0.1)]),
    "duplicated columns": lambda X: np.column_stack([X, X[:, :3]]),
}


@every_kernel
@pytest.mark.parametrize("change", SAME_RESULT)
def test_same_result(fit, two_classes, learner, change):
    X, y, new, _ = two_classes
    X, new, convert = (X * 100).round(), (new * 100).round(), SAME_RESULT[change]
    clean, messy = fit(learner, X, y), fit(learner, convert(X), y)
    np.testing.assert_allclose(
        messy.predict_proba(convert(new)), clean.predict_proba(new), atol=1e-5
    )


@every_kernel
def test_a_large_offset(fit, two_classes, learner):
    X, y, new, truth = two_classes
    predicted = fit(learner, X + 1e8, y).predict(new + 1e8)
    assert (predicted == truth).mean() > 0.85
    if learner != "gamma":  # a gamma density does depend on where zero is
        assert (predicted == fit(learner, X, y).predict(new)).all()


@pytest.mark.parametrize("learner", [*KERNELS, "random_forest"])
def test_row_order(fit, two_classes, learner):
    X, y, new, _ = two_classes
    X, order = X.round(), np.argsort(y, kind="stable")
    small = (
        {"n_estimators": 2, "n_candidates": 2, "oob_score": False}
        if learner == "random_forest"
        else {}
    )
    shuffled, by_class = fit(learner, X, y, **small), fit(learner, X[order], y[order], **small)
    np.testing.assert_array_equal(shuffled.predict_proba(new), by_class.predict_proba(new))


@every_kernel
@pytest.mark.parametrize("labels", [["tumour", "normal"], [True, False], [7, -3], [2.0, 1.0]])
def test_labels(fit, two_classes, learner, labels):
    X, y, new, _ = two_classes
    labels = np.array(labels)
    expected = labels[fit(learner, X, y).predict(new)]
    np.testing.assert_array_equal(
        fit(learner, X, pd.Series(labels[y], dtype=object)).predict(new), expected
    )


def test_twins_share_the_credit(fit, two_classes):
    X, y, *_ = two_classes
    clean, twins = (fit("lda", each, y, n_estimators=200) for each in (X, X[:, [*range(12), 0]]))
    assert twins.eta_[0] + twins.eta_[12] == pytest.approx(clean.eta_[0])
    assert twins.eta_[0] == pytest.approx(twins.eta_[12], abs=0.2)


@every_kernel
def test_a_column_equal_to_the_label(fit, two_classes, learner):
    X, y, new, truth = two_classes
    model = fit(learner, np.column_stack([X, y]), y)
    assert model.eta_[12] == 1
    assert model.score(np.column_stack([new, truth]), truth) > 0.99


@every_kernel
def test_a_column_constant_within_one_class_does_not_capture_the_search(fit, two_classes, learner):
    X, y, new, truth = two_classes
    X[:, 5], new[:, 5] = 1, 1
    X[np.flatnonzero(y)[:3], 5] = 2
    model = fit(learner, X, y)
    assert model.eta_[5] < model.eta_[:2].min()
    assert model.score(new, truth) > 0.85


@every_kernel
def test_one_feature_and_subspaces_of_one(fit, two_classes, learner):
    X, y, new, truth = two_classes
    assert fit(learner, X[:, :1], y).score(new[:, :1], truth) > 0.78
    model = fit(learner, X, y, max_features=1)
    assert {len(subspace) for subspace in model.subspaces_} == {1}
    assert model.score(new, truth) > 0.78


@every_kernel
@pytest.mark.parametrize("dtype", [np.int8, bool])
def test_genotypes_sorted_by_class(fit, learner, dtype):
    rng = np.random.default_rng(0)
    y = np.tile(np.arange(200) // 100, 2)
    X = rng.binomial(2, 0.3, (400, 15))
    X[:, :3] = rng.binomial(2, 0.12 + 0.58 * y[:, None], (400, 3))
    X = X.astype(dtype)
    predicted = fit(learner, X[:200], y[:200]).predict(X[200:])
    assert (predicted == y[200:]).mean() > 0.85
    assert predicted.mean() == pytest.approx(0.5, abs=0.15)


@every_kernel
def test_five_percent_positives(fit, learner):
    rng = np.random.default_rng(0)
    y = np.arange(1300) % 20 == 0
    X = rng.normal(10, 1, (1300, 12))
    X[:, :2] += 3 * y[:, None]
    predicted = fit(learner, X[:300], y[:300]).predict(X[300:])
    assert (predicted == y[300:]).mean() > 0.97
    assert balanced_accuracy_score(y[300:], predicted) > 0.75


@pytest.mark.parametrize("learner", [*KERNELS, "xgboost", "svm", KNeighborsClassifier(3)], ids=str)
@pytest.mark.parametrize("rare", [1, 2])
def test_many_classes_and_a_tiny_one(fit, learner, rare):
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(400) % 4 * 2, [3] * rare]
    X = rng.normal(20, 1, (len(y), 4))
    X[:, :2] += 3 * y[:, None]
    model = fit(learner, X[300:], y[300:], n_estimators=4, n_candidates=4)
    assert model.predict_proba(X).shape == (len(y), 5)
    assert model.score(X[:300], y[:300]) > 0.95


@pytest.mark.parametrize(
    "learner",
    ["xgboost", make_pipeline(SimpleImputer(), GaussianNB())],
    ids=["xgboost", "pipeline"],
)
def test_nan_reaches_learners_that_accept_it(fit, two_classes, learner):
    X, y, new, truth = two_classes
    X[::7, 0] = new[::7, 0] = X[::5, 3] = np.nan
    model = fit(learner, X, y, n_estimators=4, n_candidates=10, oob_score=False)
    assert model.score(new, truth) > 0.85


def test_copied_rows_count_as_weights_and_do_not_leak(fit):
    X, y = np.random.default_rng(0).normal(size=(100, 30)), np.arange(100) % 2
    copies = 1 + 2 * y
    weighted = fit("knn", X, y, {"sample_weight": copies})
    copied = fit("knn", X.repeat(copies, axis=0), y.repeat(copies))
    np.testing.assert_array_equal(copied.predict_proba(X), weighted.predict_proba(X))
    assert copied.oob_error_ > 0.2


@pytest.mark.parametrize("learner", [*KERNELS, "svm", KNeighborsClassifier()], ids=str)
def test_class_weight_moves_the_boundary(fit, two_classes, learner):
    X, y, new, _ = two_classes
    small = {"n_estimators": 5, "n_candidates": 3, "n_iter": 0}
    plain = fit(learner, X[:, 1:3], y, **small)
    heavy = fit(learner, X[:, 1:3], y, class_weight={1: 6}, **small)
    same = fit(learner, X[:, 1:3], y, {"sample_weight": 1 + 5 * y}, **small)
    assert heavy.predict(new[:, 1:3]).mean() > plain.predict(new[:, 1:3]).mean() + 0.05
    np.testing.assert_array_equal(heavy.predict_proba(new[:, 1:3]), same.predict_proba(new[:, 1:3]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_names_are_kept_and_checked(fit, two_classes, frame):
    X, y, *_ = two_classes
    names = ["CD4+", "x[0]", *"abcdefghij"]
    table = frame(dict(zip(names, X.T, strict=True)))
    model = fit("lda", table, y)
    assert set(model.ranking_table().feature[:2]) == {"CD4+", "x[0]"}
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[names[::-1]])


def test_nullable_integer_labels_come_back_as_integers(fit, two_classes):
    X, y, *_ = two_classes
    assert fit("lda", X, pd.Series(y, dtype="Int64")).predict(X).dtype.kind == "i"


def test_pairwise_margins_are_not_taken_for_classes(fit):
    y = np.arange(90) % 3
    X = np.random.default_rng(0).normal(5 * y[:, None], 1, (90, 2))
    model = fit(SVC(decision_function_shape="ovo"), X, y, n_estimators=2, n_candidates=2)
    assert model.score(X, y) > 0.95
