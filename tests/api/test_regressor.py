import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge

import rase_plugins as rase
from rase_plugins.learners import KNN


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 6))
    y = 3 * X[:, 0] - 2 * X[:, 4] + rng.normal(0, 0.5, 400)
    return X[:200], y[:200], X[200:], y[200:]


def test_it_averages_the_winners(rows, quick):
    X, y, new, truth = rows
    model = rase.RaSERegressor("linear", **quick).fit(X, y, X_val=new, y_val=truth)
    members = [LinearRegression().fit(X[:, s], y).predict(new[:, s]) for s in model.subspaces_]
    np.testing.assert_allclose(model.member_predictions(new), members)
    np.testing.assert_allclose(model.predict(new), np.mean(members, axis=0))
    metrics = model.history_[-1].metrics
    assert metrics["validation_error"] == pytest.approx(np.mean((model.predict(new) - truth) ** 2))
    assert metrics["oob_error"] == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize(
    "learner",
    [
        "auto",
        "linear",
        "knn",
        KNN(weights="distance"),
        "tree",
        "xgboost",
        "svm",
        "random_forest",
        Ridge(),
    ],
    ids=str,
)
def test_every_learner_in_any_units_of_y(rows, learner):
    X, y, new, truth = rows
    model = rase.RaSERegressor(learner, n_estimators=3, n_iter=0, oob_score=False, random_state=0)
    assert model.fit(X, y).score(new, truth) > 0.75
    expected = model.predict(new)
    np.testing.assert_allclose((model.fit(X, y * 1e-9).predict(new)) * 1e9, expected, atol=0.3)
    np.testing.assert_allclose(model.fit(X, y + 1e8).predict(new) - 1e8, expected, atol=0.3)


def test_a_constant_response(rows, quick):
    X, _, new, _ = rows
    np.testing.assert_allclose(
        rase.RaSERegressor(**quick).fit(X, np.full(200, 0.1)).predict(new), 0.1
    )
