"""Counts, their exposure, and outcomes that a plugin adds."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.metrics import mean_poisson_deviance

import rase_plugins as rase
from rase_plugins.criteria import CrossValidation

SMALL = {"n_estimators": 20, "n_candidates": 30, "n_iter": 1, "random_state": 0}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 15))
RATE = np.exp(X[:, 0] - 0.7 * X[:, 1] - 0.5)
# The exposure follows a column that has no effect on the rate.
EXPOSURE = np.exp(X[:, 2])
COUNTS, EXPOSED = RNG.poisson(RATE), RNG.poisson(RATE * EXPOSURE)


@pytest.mark.parametrize("learner", ["auto", "linear", "poisson"])
def test_a_count_is_never_predicted_below_zero(learner):
    model = rase.RaSERegressor(learner, **SMALL).fit(X[:200], COUNTS[:200])
    assert model.task_ == "counts"
    assert model.predict(np.vstack([X, 50 * X])).min() >= 0
    assert model.oob_prediction_.min() >= 0


def test_asking_for_regression_allows_it():
    model = rase.RaSERegressor("linear", task="regression", **SMALL).fit(X[:200], COUNTS[:200])
    assert model.predict(X).min() < 0


def test_the_default_is_near_the_true_rate():
    model = rase.RaSERegressor(random_state=0).fit(X[:200], COUNTS[:200])
    ours, best = (
        mean_poisson_deviance(COUNTS[200:], m) for m in (model.predict(X[200:]), RATE[200:])
    )
    assert ours < 1.15 * best
    assert max(model.zeta_, key=model.zeta_.get) == "poisson"


@pytest.mark.parametrize("criterion", ["bic", CrossValidation(metric="poisson_deviance")], ids=str)
def test_an_exposure_is_no_signal(criterion):
    model = rase.RaSERegressor("poisson", criterion=criterion, **SMALL)
    assert model.fit(X, EXPOSED).eta_[2] > 0.8
    assert model.fit(X, EXPOSED, exposure=EXPOSURE).ranking_[2] > 2
    assert np.abs(np.log(model.predict(X) / RATE)).mean() < 0.15
    np.testing.assert_allclose(model.predict(X, EXPOSURE), model.predict(X) * EXPOSURE)
    assert model.score(X, EXPOSED, exposure=EXPOSURE) > 0.8
    with pytest.raises(ValueError, match="fitted with an exposure"):
        model.score(X, EXPOSED)


def test_the_unit_of_exposure_changes_no_count(tmp_path):
    years, days = (
        rase.RaSERegressor(**SMALL).fit(X[:200], EXPOSED[:200], exposure=EXPOSURE[:200] * unit)
        for unit in (1, 365)
    )
    rase.save(days, tmp_path / "model.rase")
    again = rase.load(tmp_path / "model.rase").predict(X, 365 * EXPOSURE)
    np.testing.assert_allclose(again, years.predict(X, EXPOSURE), rtol=1e-3, atol=1e-6)


def test_the_selector_takes_an_exposure():
    selector = rase.RaSESelector(**SMALL).fit(X, EXPOSED, exposure=EXPOSURE)
    assert (selector.task_, selector.get_support(True).tolist()) == ("counts", [0, 1])
    assert selector.interaction_table().empty


@pytest.mark.parametrize(
    ("model", "y", "exposure", "message"),
    [
        (rase.RaSERegressor("poisson"), [1, -2, 3, 4, 5, 6], None, "negative in the rows 1"),
        (rase.RaSERegressor(), range(6), [1, 1, 0, 1, 1, 1], "not positive in the rows 2"),
        (rase.RaSERegressor(), range(6), [1, 1, 1, np.nan, 1, 1], "exposure is missing .* 3"),
        (rase.RaSEClassifier(), [0, 1] * 3, [1] * 6, "exposure is for counts"),
        (rase.RaSERegressor(task="count"), range(6), None, "Did you mean 'counts'"),
    ],
)
def test_what_is_no_count_is_refused(model, y, exposure, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X[:6], list(y), exposure=exposure)


@dataclass(frozen=True)
class Capped(rase.Target):
    task = "capped"
    special_case_of = "regression"

    def votes(self, ask, voting):
        return np.minimum(ask("predict"), 1)


class CappedPlugin:
    @rase.hookimpl
    def rase_tasks(self):
        return {"capped": Capped}


@pytest.mark.parametrize("task", ["capped", Capped])
def test_a_plugin_adds_a_kind_of_outcome(task, tmp_path):
    y, options = np.minimum(X[:200, 0], 1), {"task": task, "plugins": [CappedPlugin()], **SMALL}
    model = rase.RaSERegressor(**options).fit(X[:200], y)
    assert model.predict(X).max() <= 1 + 1e-12
    assert rase.RaSESelector(**options).fit(X[:200], y).get_support(True).tolist() == [0]
    rase.save(model.set_params(plugins=None, task="capped"), tmp_path / "model.rase")
    np.testing.assert_array_equal(rase.load(tmp_path / "model.rase").predict(X), model.predict(X))


def test_the_test_error_is_that_of_the_rates():
    model = rase.RaSERegressor("poisson", **SMALL).fit(X, EXPOSED, exposure=EXPOSURE)
    expected = np.average((model.predict(X) - EXPOSED / EXPOSURE) ** 2, weights=EXPOSURE)
    assert rase.log_test_error(model, X, EXPOSED, exposure=EXPOSURE) == pytest.approx(expected)
    with pytest.raises(ValueError, match="Pass an exposure"):
        rase.log_test_error(model, X, EXPOSED)
