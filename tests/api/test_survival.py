"""Times to an event."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import ensemble, linear_model, svm, tree
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

import rase_plugins as rase
from rase_plugins.criteria import CrossValidation

SMALL = {"n_estimators": 15, "n_candidates": 20, "n_iter": 1, "random_state": 0}


def cohort(n_rows=150, n_features=20, seed=0):
    """The hazard is exp(x0 - x1), and about a third of the rows are censored."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    times, ends = rng.exponential(np.exp(X[:, 1] - X[:, 0])), rng.exponential(3, n_rows)
    return X, Surv.from_arrays(times <= ends, np.minimum(times, ends))


X, Y = cohort()
NEW, TRUTH = cohort(1000, seed=1)


@pytest.fixture(scope="module")
def model():
    return rase.RaSESurvival(random_state=0).fit(X, Y)


def test_the_default_ranks_new_patients_nearly_as_the_truth_does(model):
    def c_index(risks):
        return concordance_index_censored(TRUTH["event"], TRUTH["time"], risks)[0]

    assert model.score(NEW, TRUTH) == pytest.approx(c_index(model.predict(NEW)))
    assert model.score(NEW, TRUTH) > c_index(NEW[:, 0] - NEW[:, 1]) - 0.03
    assert model.oob_error_ == pytest.approx(1 - model.score(NEW, TRUTH), abs=0.06)
    assert model.ranking_table().direction[:2].to_dict() == {0: "higher risk", 1: "lower risk"}
    assert 0 <= model.dense_share_ < 1


def test_the_curves_are_near_the_true_ones(model):
    times = np.array([0, 0.3, 1, 2])
    curves = model.predict_survival_function(NEW, times)
    assert np.abs(curves - np.exp(-np.outer(np.exp(NEW[:, 0] - NEW[:, 1]), times))).mean() < 0.06
    every = model.predict_survival_function(NEW[:5])
    assert every.shape == (5, len(model.unique_times_))
    assert (np.diff(every) <= 0).all()
    assert (curves[:, 0] == 1).all()


def test_many_weak_genes_go_to_the_dense_part():
    rng = np.random.default_rng(0)
    genes = rng.normal(size=(700, 150))
    y = Surv.from_arrays(np.arange(700) % 9 > 0, rng.exponential(np.exp(-genes.sum(axis=1) / 6)))
    whole, sparse = (
        rase.RaSESurvival(blend=blend, **SMALL).fit(genes[:200], y[:200]) for blend in (True, None)
    )
    assert whole.dense_share_ > 0.6
    assert whole.score(genes[200:], y[200:]) > sparse.score(genes[200:], y[200:]) + 0.04


@pytest.mark.parametrize(
    "y",
    [
        pd.DataFrame({"days": Y["time"], "died": Y["event"]}),
        pd.DataFrame({"status": Y["event"].astype(int), "days": Y["time"]}),
        pd.DataFrame(Y).convert_dtypes(),
        pl.DataFrame({"t": Y["time"], "e": Y["event"]}),
        np.column_stack([Y["time"], Y["event"]]),
        Y.tolist(),
    ],
    ids=["time first", "0 and 1", "nullable", "polars", "matrix", "tuples"],
)
def test_every_form_of_y_gives_the_same_model(y):
    expected = rase.RaSESurvival(**SMALL).fit(X, Y).predict(NEW)
    np.testing.assert_array_equal(rase.RaSESurvival(**SMALL).fit(X, y).predict(NEW), expected)


def test_row_order_threads_and_the_unit_of_time_change_nothing():
    order, y = np.random.default_rng(0).permutation(150), Y.copy()
    y["time"] *= 365
    plain = rase.RaSESurvival(**SMALL).fit(X, Y)
    other = rase.RaSESurvival(n_jobs=2, **SMALL).fit(X[order], y[order])
    np.testing.assert_allclose(other.predict(NEW), plain.predict(NEW))
    np.testing.assert_allclose(other.oob_prediction_, plain.oob_prediction_[order])


def changed(column, rows, value):
    frame = pd.DataFrame(Y).astype(float)
    frame.loc[rows, column] = value
    return frame


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (changed("event", slice(None), 0), "no events: all of the rows 0, 1, .* are censored"),
        (changed("time", [3, 7], -1), "negative or infinite time in the rows 3, 7"),
        (changed("time", [5], np.nan), r"'time' of y is missing \(NaN\) in the rows 5"),
        (changed("event", [9], np.nan), r"'event' of y is missing \(NaN\) in the rows 9"),
        (changed("event", [9], 2), "Cannot tell which of the columns 'event', 'time'"),
        (changed("time", slice(None), 1), "Cannot tell which"),
        (pd.DataFrame(Y).astype({"event": str}), "must hold an event, as True or 1"),
        (Y["time"], "y has 1 columns, but survival needs 2"),
    ],
)
def test_a_wrong_outcome_is_refused_with_its_rows(y, message):
    with pytest.raises(ValueError, match=message):
        rase.RaSESurvival(**SMALL).fit(X, y)


@pytest.mark.parametrize("kind", [rase.RaSEClassifier, rase.RaSERegressor])
def test_the_other_estimators_point_to_it(kind):
    with pytest.raises(ValueError, match="RaSESurvival"):
        kind(**SMALL).fit(X, Y)


@pytest.mark.parametrize(
    "criterion",
    [
        "bic",
        "ebic",
        CrossValidation(metric="partial_likelihood"),
        CrossValidation(StratifiedKFold(3), "c_index"),
        "validation",
    ],
    ids=str,
)
def test_each_criterion_finds_the_signals(criterion):
    model = rase.RaSESurvival("cox", criterion=criterion, **SMALL)
    assert set(model.fit(X, Y, X_val=NEW[:200], y_val=TRUTH[:200]).ranking_.argsort()[:2]) == {0, 1}


def test_folds_are_stratified_by_event():
    def noting(candidates):
        counts.extend(candidates.y[test, 0].sum() for _, test in candidates.splits(5))
        return candidates.sizes

    counts, y = [], Y.copy()
    y["event"] = np.arange(150) < 10
    rase.RaSEScreener("cox", criterion=noting, max_samples=None, **SMALL).fit(X, y)
    assert set(counts) == {2}


@pytest.mark.parametrize(
    "learner",
    [
        linear_model.CoxPHSurvivalAnalysis(),
        linear_model.CoxnetSurvivalAnalysis(alphas=[0.01]),
        linear_model.IPCRidge(),
        tree.SurvivalTree(max_depth=3),
        ensemble.RandomSurvivalForest(3, max_depth=3),
        ensemble.ComponentwiseGradientBoostingSurvivalAnalysis(n_estimators=10),
        make_pipeline(StandardScaler(), svm.FastSurvivalSVM(rank_ratio=0, fit_intercept=True)),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_an_estimator_of_scikit_survival_is_a_learner(learner):
    model = rase.RaSESurvival(
        learner, **SMALL | {"n_estimators": 5, "n_candidates": 3, "n_iter": 0}
    )
    assert model.fit(X[:, :3], Y).score(NEW[:, :3], TRUTH) > 0.65


def test_the_screener_and_the_selector_take_the_same_y():
    screener = rase.RaSEScreener(n_features_to_select=2, **SMALL)
    assert screener.fit(X, Y).get_support(True).tolist() == [0, 1]
    assert screener.task_ == "survival"
    assert rase.RaSESelector(fdr=0.01, **SMALL).fit(X, Y).get_support(True).tolist() == [0, 1]
    pipeline = make_pipeline(screener, linear_model.CoxPHSurvivalAnalysis())
    assert cross_val_score(pipeline, X, Y, cv=2).min() > 0.7


def test_the_default_screener_finds_a_signal_that_has_no_marginal_effect():
    genes, y, signals = rase.datasets.make_hidden_hazard(n_features=300, random_state=0)
    assert rase.RaSEScreener(random_state=0).fit(genes, y).ranking_[signals].max() == len(signals)


def test_it_is_saved_and_resumed_whole(tmp_path):
    model = rase.RaSESurvival(checkpoint=tmp_path / "fit.rase", **SMALL).fit(X, Y)
    rase.save(model, tmp_path / "model.rase")
    for other in (rase.load(tmp_path / "model.rase"), clone(model).fit(X, Y)):
        np.testing.assert_array_equal(
            other.predict_survival_function(NEW), model.predict_survival_function(NEW)
        )


def test_a_feature_that_drives_only_the_censoring_is_not_selected():
    rng = np.random.default_rng(0)
    genes = rng.normal(size=(400, 10))
    times, ends = (
        rng.exponential(np.exp(genes[:, 0])),
        rng.exponential(0.2 * np.exp(2 * genes[:, 1])),
    )
    y = Surv.from_arrays(times < ends, np.minimum(times, ends))
    assert rase.RaSESelector(**SMALL).fit(genes, y).get_support(True).tolist() == [0]


def test_members_of_scikit_survival_are_saved_once_they_are_trusted(tmp_path):
    learner = linear_model.CoxPHSurvivalAnalysis()
    model = rase.RaSESurvival(learner, n_estimators=5, n_candidates=2, n_iter=0).fit(X, Y)
    rase.save(model, path := tmp_path / "model.rase")
    trusted = [type(learner), linear_model.coxph.BreslowEstimator, "sksurv.functions.StepFunction"]
    np.testing.assert_array_equal(rase.load(path, trusted).predict(NEW), model.predict(NEW))


def test_the_plot_of_errors_names_its_quantity(model):
    import matplotlib.pyplot as plt

    display = rase.plotting.ErrorDisplay.from_estimator(model)
    assert display.ax_.get_ylabel() == "1 - Harrell's C"
    plt.close(display.figure_)
