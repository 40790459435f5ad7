"""The additive learner against SciPy's natural splines with scikit-learn's solvers."""

import pickle
import tracemalloc
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict

import rase_plugins as rase
from rase_builtins.learners.splines import Splines
from rase_builtins.targets import Classes, Numbers
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Candidates, Folds
from rase_core.protocols.data import Table
from rase_core.protocols.prepare import prepare
from rase_plugins.learners import Additive, Linear

seeds = st.integers(0, 10_000)


def basis(train, new, n_basis):
    """Return the natural splines that are 1 at one knot and 0 at the others, but the first."""
    parts = []
    for known, x in zip(train.T, new.T, strict=True):
        values = np.unique(known)
        count = min(n_basis + 1, len(values))
        knots = np.quantile(values, (np.arange(count) + 0.5) / count, method="hazen")
        spline = CubicSpline(knots, np.eye(count)[:, 1:], bc_type="natural")
        inside = x.clip(knots[0], knots[-1])
        parts.append(spline(inside) + spline(inside, 1) * (x - inside)[:, None])
    return np.hstack(parts)


def problem(seed, n_classes, n_rows=120):
    """Return weighted data of mixed columns, subspaces, and new rows that reach past the data."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows + 15, 6))
    X[:, 1] = 1e6 + 1e3 * rng.random(len(X))
    X[:, 2] = rng.integers(0, 2, len(X))
    X[:, 3] = rng.integers(0, 3, len(X))
    X[:, 4] *= rng.random(len(X)) < 0.5
    X[n_rows:, 0] *= 2
    y = np.cos(X[:n_rows, 0]) + rng.normal(size=n_rows)
    if n_classes:
        y = y.argsort().argsort() * n_classes // n_rows
    target = Classes(np.arange(n_classes)) if n_classes else Numbers()
    subspaces = [rng.choice(6, rng.integers(1, 4), replace=False) for _ in range(9)]
    data = prepare(X[:n_rows], y, target, rng.uniform(0.3, 3, n_rows))
    return data, Batch.of(subspaces, 6), X[n_rows:]


def bumps(seed, n_rows, n_features):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, np.exp(-(X[:, [3, 11, 17]] ** 2)).sum(axis=1) + 0.3 * rng.normal(size=n_rows)


@given(seeds, st.integers(1, 5))
def test_regression_is_least_squares_on_natural_splines(seed, n_basis):
    data, batch, new = problem(seed, 0)
    learner = Additive(n_basis)
    predictions = learner.fit_batch(data, batch).predict(new)
    deviances, counts = learner.deviance(data, batch), learner.n_parameters(data, batch)
    for b, subspace in enumerate(batch):
        X = data.X[:, subspace]
        design = basis(X, X, n_basis)
        oracle = LinearRegression().fit(design, data.y, data.weights)
        expected = oracle.predict(basis(X, new[:, subspace], n_basis))
        np.testing.assert_allclose(predictions[b], expected, atol=1e-6)
        variance = np.average((data.y - oracle.predict(design)) ** 2, weights=data.weights)
        assert deviances[b] == pytest.approx(data.n_samples * np.log(variance), abs=1e-6)
        assert counts[b] == oracle.rank_


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_classification_is_logistic_regression_on_natural_splines(n_classes):
    data, batch, new = problem(n_classes, n_classes, 400)
    learner = Additive()
    probabilities = learner.fit_batch(data, batch).predict_proba(new)
    deviances, counts = learner.deviance(data, batch), learner.n_parameters(data, batch)
    for b, subspace in enumerate(batch):
        X = data.X[:, subspace]
        design = basis(X, X, 3)
        oracle = LogisticRegression(C=1e8, solver="newton-cholesky", tol=1e-9)
        oracle.fit(design, data.y, data.weights)
        expected = oracle.predict_proba(basis(X, new[:, subspace], 3))
        np.testing.assert_allclose(probabilities[b], expected, atol=2e-3)
        own = oracle.predict_log_proba(design)[np.arange(len(X)), data.y]
        assert deviances[b] == pytest.approx(-2 * data.weights @ own, abs=1e-3)
        assert counts[b] == (n_classes - 1) * design.shape[1]


def test_held_out_predictions_on_some_rows_keep_the_knots_of_all():
    whole, batch, _ = problem(0, 0)
    data = whole.subset(np.arange(30, 90), np.ones(60))
    learner, fold = Additive(), np.arange(60, dtype=np.int32) // 20
    for splitter, ours in (
        (KFold(3), learner.out_of_fold(data, batch, fold, "predict")),
        (LeaveOneOut(), learner.leave_one_out(data, batch, "predict")),
    ):
        for values, subspace in zip(ours[:3], batch, strict=False):
            design = basis(whole.X[:, subspace], data.X[:, subspace], 3)
            expected = cross_val_predict(LinearRegression(), design, data.y, cv=splitter)
            np.testing.assert_allclose(values, expected, atol=1e-6)


def test_it_keeps_the_rules_for_learners():
    rase.testing.check_learner("additive")


def test_one_function_a_column_is_the_linear_model():
    data, batch, new = problem(1, 0)
    np.testing.assert_allclose(
        Additive(1).fit_batch(data, batch).predict(new),
        Linear().fit_batch(data, batch).predict(new),
        atol=1e-9,
    )


def awkward_columns():
    rng, rows = np.random.default_rng(0), np.arange(200)
    x = rng.normal(size=200)
    return {
        "constant": (np.full(200, 0.1), 0),
        "binary": (rows % 2, 1),
        "a single one": (rows == 0, 1),
        "genotype": (np.minimum(rows % 7, 2), 2),
        "equal but for rounding": (np.array([0, 0.3, 0.1 + 0.2, 1])[rows % 4], 2),
        "binary but for rounding": (np.array([0, 0.3, 0.1 + 0.2])[rows % 3], 1),
        "three nonzero": (x * (rows < 3), 1),
        "twelve nonzero": (x * (rows < 12), 2),
        "forty nonzero": (x * (rows < 40), 3),
        "skewed": (np.exp(2 * x), 3),
        "tiny": (1e-200 * x, 3),
        "huge": (1e200 * x, 3),
    }


@pytest.mark.parametrize("kind", awkward_columns())
def test_a_column_has_only_the_functions_that_it_can_support(kind):
    column, count = awkward_columns()[kind]
    table = Table.of(column[:, None])
    splines = Splines.learn(table.columns, 3)
    values = splines.expand(table, np.array([0])).X
    assert splines.counts().tolist() == [count]
    np.testing.assert_allclose(values.mean(axis=0), 0, atol=1e-8)
    np.testing.assert_allclose(values.T @ values / 200, np.diag(np.arange(3) < count), atol=1e-8)


def test_a_constant_column_costs_nothing_and_adds_nothing():
    X, y = bumps(0, 80, 20)
    X[:, 0] = 7
    alone, joined, constant = rase.score_subspaces(X, y, [[3], [0, 3], [0]], "additive", "bic")
    assert joined == pytest.approx(alone)
    assert constant == pytest.approx(80 * np.log(y.var()))


def test_skew_and_wild_cells_hardly_change_the_fit():
    X, y = bumps(0, 1500, 20)
    wild = X.copy()
    wild[0, 3] = 1e9
    noise = rase.score_subspaces(X, y, [[0, 1, 2]], "additive")[0]
    plain, *others = (
        noise - rase.score_subspaces(each, y, [[3, 11, 17]], "additive")[0]
        for each in (X, np.exp(3 * X), wild)
    )
    assert plain > 1000
    np.testing.assert_allclose(others, plain, rtol=0.1)


def test_gaps_are_filled_with_the_median():
    X, y = bumps(0, 100, 20)
    X[::7, 3] = np.nan
    filled = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
    scores = [rase.score_subspaces(each, y, [[3], [3, 11]], "additive") for each in (X, filled)]
    np.testing.assert_allclose(*scores)


@pytest.mark.parametrize("has_classes", [False, True])
def test_the_screener_finds_bumps_that_a_linear_learner_misses(has_classes):
    X, y = bumps(0, 400, 40)
    y, straight = (y > np.median(y), "logistic") if has_classes else (y, "linear")

    def first_three(learner):
        screener = rase.RaSEScreener(
            learner=learner, n_estimators=30, n_candidates=40, n_iter=2, random_state=0
        )
        return set(np.argsort(-screener.fit(X, y).feature_importances_)[:3].tolist())

    assert first_three("additive") == {3, 11, 17}
    assert len(first_three(straight) & {3, 11, 17}) <= 1


@pytest.mark.parametrize("estimator", [rase.RaSERegressor, rase.RaSEClassifier])
def test_an_ensemble_predicts_curves_and_is_saved_whole(estimator, quick, tmp_path):
    X, y = bumps(0, 700, 20)
    X[::50, 3] = np.nan
    y = y if estimator is rase.RaSERegressor else y > np.median(y)
    model = estimator(learner="additive", **quick).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > (0.5 if estimator is rase.RaSERegressor else 0.7)
    rase.save(model, tmp_path / "model.rase")
    for copy in (rase.load(tmp_path / "model.rase"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X[300:]), model.predict(X[300:]))


def test_models_refuse_parts_that_a_kernel_would_overrun():
    data, batch, new = problem(0, 0)
    models = Additive().fit_batch(data, batch)
    models.check()
    splines = models.splines
    for damaged in (
        replace(models, used=models.used + 6),
        replace(models, used=models.used[:-1]),
        replace(models, n_features=6.0),
        replace(models, splines=splines.knots),
        replace(models, splines=Splines(splines.knots[:, :3], splines.mix[:, :2, :3])),
        replace(splines, mix=splines.mix[:, :, :-1]),
        Splines(splines.knots[:, :1], splines.mix[:, :0, :1]),
    ):
        with pytest.raises(ValueError, match=r"Models|Splines"):
            damaged.check()
    with pytest.raises(ValueError, match="all 6 columns"):
        models.predict(new[:, :5])


def test_a_batch_costs_memory_only_for_its_own_columns():
    data = prepare(*bumps(0, 50, 2000), Numbers())
    batch = Batch.of(np.arange(900).reshape(-1, 3), 2000)
    assert len(Additive().fit_batch(data, batch).splines.knots) == 900
    Additive().deviance(data, batch.take(slice(8)))
    tracemalloc.start()
    Additive().deviance(data, batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (3 * 900 * 50 * 8)


def test_splines_are_learnt_once_for_all_subsets_of_the_rows(monkeypatch):
    X, y = bumps(0, 60, 20)
    data, batch = prepare(np.exp(3 * X), y, Numbers()), Batch.of([[3]], 20)
    monkeypatch.setattr(Splines, "learn", learn := Mock(wraps=Splines.learn))
    for rows in (np.arange(40), np.arange(20, 60)):
        Candidates(Additive(), data.subset(rows), batch, Folds(data, 0)).deviance()
    assert learn.call_count == 1


@pytest.mark.parametrize("n_basis", [0, -1, 2.5, "3", None])
def test_a_bad_n_basis_is_named(n_basis, quick):
    with pytest.raises(ValueError, match="n_basis must be a positive integer"):
        rase.RaSERegressor(Additive(n_basis), **quick).fit(*bumps(0, 40, 20))
