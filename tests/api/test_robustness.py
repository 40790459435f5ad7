"""The defaults on skew, wild cells, gaps, copies and few groups."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import rase_plugins as rase
from rase_plugins.learners import KNN, Linear
from rase_plugins.sampling import Hierarchical

SMALL = {"n_estimators": 40, "n_candidates": 40, "n_iter": 2, "random_state": 0}


def classes(n_rows, n_features, shift=2.5, seed=0):
    """Column 0 is the only signal."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, n_features)), rng.permutation(n_rows) % 2
    X[:, 0] += shift * y
    return X, y


def numbers(n_rows, n_features, seed=0):
    """Columns 0 to 2 are the signals, and the best possible R^2 is 0.75."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, X[:, :3].sum(axis=1) + rng.normal(size=n_rows)


def score(model, X, y):
    return model.fit(X[:100], y[:100]).score(X[100:], y[100:])


@pytest.mark.parametrize("learner", ["auto", "linear"])
def test_columns_that_are_constant_but_for_rounding_are_constant(learner):
    X, y = numbers(600, 30)
    X[:100, 20:] = np.random.default_rng(1).choice([0.3, 0.1 + 0.2], (100, 10))
    X[100:, 20:] = 0.31
    model = rase.RaSERegressor(learner, **SMALL)
    assert score(model, X, y) > 0.6
    assert not model.eta_[20:].any()


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_are_almost_always_zero(seed):
    X, y = numbers(1100, 60, seed)
    rng = np.random.default_rng(seed)
    X[:, 10:] = (rng.random((1100, 50)) < 0.015) * rng.lognormal(0, 2, (1100, 50))
    assert score(rase.RaSERegressor(**SMALL), X, y) > 0.55


DAMAGE = {
    "a wild training cell": lambda X: np.where(np.arange(X.size).reshape(X.shape) == 0, 1e12, X),
    "wild cells anywhere": lambda X: np.where(
        np.random.default_rng(1).random(X.shape) < 0.005, -1e9, X
    ),
    "skew": lambda X: np.exp(2 * X),
    "heavy tails": lambda X: np.sinh(2 * X),
    "gaps": lambda X: np.where(np.random.default_rng(1).random(X.shape) < 0.02, np.nan, X),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    ("kind", "make"), [(rase.RaSEClassifier, classes), (rase.RaSERegressor, numbers)]
)
def test_damage_costs_little(kind, make, damage):
    X, y = make(1100, 30)
    assert score(kind(**SMALL), DAMAGE[damage](X), y) > score(kind(**SMALL), X, y) - 0.09


def test_a_response_that_is_linear_in_skewed_columns_stays_linear():
    def typical_error(learner, seed):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(0, 0.8, (1100, 30))
        y = X[:, :3].sum(axis=1) + 0.3 * rng.normal(size=1100)
        model = rase.RaSERegressor(learner, **SMALL).fit(X[:100], y[:100])
        return np.median(np.abs(model.predict(X[100:]) - y[100:]))

    # Medians, since now and then a true value is so far out that it is taken for a wild one.
    default, on_ranks = (
        np.median([typical_error(learner, seed) for seed in range(3)])
        for learner in ("auto", Linear("normal"))
    )
    assert default < min(0.33, 0.7 * on_ranks)  # the noise alone gives 0.2


def test_far_outside_the_training_range_predictions_level_off():
    X, y = numbers(100, 10)
    model = rase.RaSERegressor(**SMALL).fit(X, y)
    far, farther = (model.predict(X + distance * np.eye(10)[0]) for distance in (100, 1e300))
    np.testing.assert_array_equal(far, farther)
    assert far.max() < y.max() + np.ptp(y)


def test_counts_with_many_zeros_match_a_forest():
    gaps = []
    for seed in range(3):
        rng, y = np.random.default_rng(seed), np.arange(1100) % 2
        present = np.tile(rng.beta(0.5, 3, 100), (1100, 1))
        present[:, :10] = np.where(y, 0.6, 0.15)[:, None]
        X = ((rng.random(present.shape) < present) * rng.lognormal(4, 2, present.shape)).round()
        ours, forest = rase.RaSEClassifier(**SMALL), RandomForestClassifier(random_state=0)
        gaps.append(score(forest, X, y) - score(ours, X, y))
    assert np.mean(gaps) < 0.04


def test_the_screener_ranks_a_skewed_signal_with_a_wild_cell_first():
    X, y = classes(100, 100, shift=1.5)
    X = np.exp(2 * X)
    X[3, 0] = 1e15
    assert rase.RaSEScreener(**SMALL).fit(X, y).ranking_[0] == 1


def test_a_member_that_is_not_finite_has_no_say():
    class Fragile(Ridge):
        def predict(self, X):
            return np.where(X.max(axis=1) > 50, np.nan, super().predict(X))

    X, y = numbers(60, 6)
    model = rase.RaSERegressor(Fragile(), n_estimators=10, n_candidates=2, n_iter=0, max_features=2)
    model.set_params(random_state=0).fit(X, y)
    X[0, model.subspaces_[0][0]] = 99
    members = model.member_predictions(X)
    assert np.isnan(members[:, 0]).any()
    np.testing.assert_allclose(model.predict(X), np.nanmean(members, axis=0))
    X[4] = 99
    with pytest.raises(ValueError, match="No member gave a finite prediction for the rows 4"):
        model.predict(X)


@pytest.mark.parametrize(
    "learner",
    [e.value for e in rase.list_plugins() if e.kind == "learner" and e.name != "cox"],
    ids=repr,
)
def test_every_learner_takes_gaps(learner):
    X, y = classes(300, 5, shift=4)
    X[np.random.default_rng(1).random(X.shape) < 0.03] = np.nan
    X[:100, 4] = np.nan
    kind = rase.RaSEClassifier if "classification" in learner.tasks else rase.RaSERegressor
    model = kind.as_published(learner) if kind is rase.RaSEClassifier else kind(learner)
    model.set_params(n_estimators=3, n_candidates=10, n_iter=0, max_samples=None, random_state=0)
    predicted = model.fit(X[:100], y[:100]).predict(X[100:])
    assert np.mean(predicted.round() == y[100:]) > 0.8
    if not learner.accepts_nan:
        X = np.where(
            np.isnan(X),
            np.nan_to_num(np.ma.median(np.ma.masked_invalid(X[:100]), axis=0).filled(0)),
            X,
        )
        np.testing.assert_allclose(model.predict(X[100:]), predicted)


def test_gaps_reach_neither_a_criterion_nor_the_validation_error():
    X, y = classes(200, 6)
    X[::9, 0] = np.nan

    def criterion(c):
        assert np.isfinite(c.X).all()
        return rase.criteria.Validation()(c)

    model = rase.RaSEClassifier("lda", criterion=criterion, **SMALL)
    model.fit(X[:100], y[:100], X_val=X[100:], y_val=y[100:])
    error = model.history_[-1].metrics["validation_error"]
    assert error == pytest.approx(1 - model.score(X[100:], y[100:]))
    assert error < 0.25


def test_validation_rows_pass_through_a_pipeline(two_classes):
    X, y, new, truth = two_classes
    steps = [("scale", StandardScaler()), ("rase", rase.RaSEClassifier("lda", **SMALL))]
    with config_context(enable_metadata_routing=True):
        steps[1][1].set_fit_request(X_val=True, y_val=True)
        pipeline = Pipeline(steps, transform_input=["X_val"]).fit(X, y, X_val=new, y_val=truth)
        expected = np.mean(pipeline.predict(new) != truth)
    assert pipeline[-1].history_[-1].metrics["validation_error"] == pytest.approx(expected)


@pytest.mark.parametrize("kind", [rase.RaSEScreener, rase.RaSEClassifier])
def test_identical_columns_rank_as_one_and_crowd_nothing_out(kind):
    X, y = classes(300, 60, shift=2)
    X[:, 1] += 1.5 * y
    X = np.c_[X[:, [0] * 50], X[:, 1:]]
    model = kind(**SMALL).fit(X, y)
    table = model.ranking_table()
    assert set(table.index[:2]) == {0, 50}
    assert set(table.copy_of.dropna()) == {"x0"}
    assert table.pooled_eta[0] == pytest.approx(model.eta_[:50].sum())
    selector = SelectFromModel(model, prefit=True, max_features=2)
    assert selector.get_support(indices=True).tolist() == [0, 50]


def test_features_that_never_won_share_a_rank():
    model = rase.RaSEClassifier("lda", **SMALL).fit(*classes(100, 500))
    assert set(model.ranking_[model.eta_ == 0]) == {np.count_nonzero(model.eta_) + 1}


@pytest.mark.parametrize("values", ["continuous", "genotypes"])
@pytest.mark.parametrize("groups", [None, np.arange(180) % 60 // 2], ids=["alone", "across groups"])
def test_copies_with_a_conflicting_label_do_not_leak(values, groups):
    X, y = classes(60, 30, shift=0)
    X = np.digitize(X, [0, 1]) if values == "genotypes" else X
    X, y = np.tile(X, (3, 1)), np.tile(y, 3)
    y[0] = 1 - y[0]
    if groups is not None:
        groups = np.where(np.arange(180) == 70, 99, groups)
    model = rase.RaSEClassifier(KNN(k=1), **SMALL).fit(X, y, groups=groups)
    assert model.oob_error_ > 0.3
    np.testing.assert_allclose(
        model.oob_decision_function_[:60], model.oob_decision_function_[120:]
    )


def test_rows_that_agree_by_chance_stay_apart():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(200, 3))
    y = X.sum(axis=1) % 2  # a pattern that was held out whole would always be wrong
    model = rase.RaSEClassifier("knn", max_features=3, **SMALL).fit(X, y)
    assert model.oob_error_ < 0.05


@pytest.mark.parametrize("n_groups", [2, 3, 4])
def test_a_few_groups_still_give_an_estimate_and_stacking(n_groups):
    X, y, _ = rase.datasets.make_gaussian_xor(160, n_features=6, random_state=0)
    model = rase.RaSEClassifier(**SMALL).fit(X, y, groups=np.arange(160) % n_groups)
    assert model.oob_error_ < 0.15
    assert model.zeta_["lda"] < 0.1


@pytest.mark.parametrize("size", ["auto", "published"])
def test_an_automatic_size_leaves_room_for_required_columns(size):
    X, y = classes(50, 30)
    distribution = Hierarchical(required=range(1, 11))
    model = rase.RaSEClassifier(distribution=distribution, max_features=size, **SMALL).fit(X, y)
    assert (model.eta_[1:11] == 1).all()
    assert model.eta_[0] > 0.5
