"""Selection at a false discovery rate."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import rase_plugins as rase
from rase_plugins.sampling import Hierarchical

# The search is short, and the weighing is the default's.
SHORT = {"n_estimators": 10, "n_candidates": 20, "n_iter": 1, "random_state": 0}
# At 0.1, a false feature would now and then ride in beside sure ones, as that level allows.
STRICT = SHORT | {"fdr": 0.005}


def mixed(seed=0, n_rows=300):
    """A slope up, a slope down, a bump and a pure pair, among 60 columns like their neighbours."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 61))
    X = (X[:, 1:] + 0.7 * X[:, :-1]) / 1.22
    mean = X[:, 0] - X[:, 10] + 3 * np.exp(-(X[:, 20] ** 2)) + X[:, 30] * X[:, 40]
    return pd.DataFrame(X).add_prefix("g"), mean + 0.7 * rng.normal(size=n_rows)


@pytest.fixture(scope="module")
def selector():
    return rase.RaSESelector(fdr=STRICT["fdr"], random_state=0).fit(*mixed())


def test_the_default_search_finds_slopes_bumps_and_pairs_but_no_neighbours(selector):
    table = selector.selection_table().set_index("feature")
    assert table.direction.to_dict() == {
        "g0": "positive",
        "g10": "negative",
        "g20": "not monotone",
        "g30": "not monotone",
        "g40": "not monotone",
    }
    assert selector.get_feature_names_out().tolist() == ["g0", "g10", "g20", "g30", "g40"]
    assert selector.interaction_table()[["feature_1", "feature_2"]].to_numpy().tolist() == [
        ["g30", "g40"]
    ]
    assert selector.history_[-1].metrics["n_selected"] == 5
    assert selector.set_table().empty


def test_the_level_can_be_changed_after_the_fit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 30))
    y = X[:, :12] @ np.linspace(0.1, 0.45, 12) + rng.normal(size=200)
    selector = rase.RaSESelector(**SHORT).fit(X, y)
    counts = [selector.set_params(fdr=fdr).transform(X).shape[1] for fdr in (0.001, 0.3)]
    assert 0 < counts[0] < counts[1] == len(selector.selection_table())
    assert len(selector.selection_table(fdr=0.001)) == counts[0]
    assert selector.probabilities_[selector.get_support()].min() > 0.5


@pytest.mark.parametrize(
    "params",
    [*({"fdr": fdr} for fdr in (0, 10, "0.1", np.nan)), {"n_sweeps": 3}, {"winners_only": "yes"}],
)
def test_a_wrong_parameter_is_named(params):
    with pytest.raises((ValueError, TypeError), match=next(iter(params))):
        rase.RaSESelector(**params).fit(*mixed())


def noise(kind, rng):
    X, y, groups = rng.normal(size=(120, 80)), rng.normal(size=120), None
    if kind == "heavy tails":
        X, y = rng.standard_cauchy(X.shape), rng.standard_cauchy(120)
    if kind == "rare genotypes and class":
        X, y = rng.binomial(2, 0.03, X.shape), np.arange(120) < 12
    if kind == "replicates":
        groups = np.arange(120) // 4
        X, y = X[groups] + 0.2 * X[::-1], y[groups]
    return X, y, groups


@pytest.mark.parametrize("kind", ["plain", "heavy tails", "rare genotypes and class", "replicates"])
def test_noise_seldom_gives_a_discovery(kind):
    selector, hits = rase.RaSESelector(n_sweeps=100, **SHORT | {"n_iter": 0}), 0
    for seed in range(32):
        X, y, groups = noise(kind, np.random.default_rng(seed))
        hits += selector.fit(X, y, groups=groups).get_support().any()
    # The rates are 6% or less, at which more than 6 of 32 happens once in 400 times.
    assert hits <= 6


def test_replicates_would_fool_it_without_their_groups():
    tables = (noise("replicates", np.random.default_rng(seed)) for seed in range(5))
    selector = rase.RaSESelector(n_sweeps=100, **SHORT)
    assert sum(selector.fit(X, y).get_support().any() for X, y, _ in tables) >= 3


def test_an_emptied_pipeline_says_why():
    X, y, _ = noise("plain", np.random.default_rng(0))
    with (
        pytest.warns(UserWarning, match="No features were selected by RaSESelector at fdr=0.001"),
        pytest.raises(ValueError, match="0 feature"),
    ):
        make_pipeline(rase.RaSESelector(fdr=0.001, **SHORT), LinearRegression()).fit(X, y)


@pytest.mark.parametrize("effect", ["line", "curve", "pair"])
def test_near_copies_are_reported_as_a_set(effect):
    rng = np.random.default_rng(0)
    X, hidden = rng.normal(size=(200, 30)), rng.normal(size=200)
    X[:, :4] = hidden[:, None] + 1e-3 * X[:, :4]
    mean = {"line": hidden, "curve": hidden + 2 * np.cos(hidden), "pair": hidden * X[:, 9]}[effect]
    selector = rase.RaSESelector(**SHORT).fit(X, mean + 0.5 * rng.normal(size=200))
    assert not selector.get_support()[:4].any()
    (members,) = selector.set_table()["columns"]
    assert sorted(members) == [0, 1, 2, 3]
    assert selector.set_table().probability[0] > 0.98


def test_a_triple_that_matters_only_together_is_found():
    X = np.random.default_rng(0).normal(size=(300, 12))
    selector = rase.RaSESelector("knn", **STRICT | {"n_candidates": 60})
    assert selector.fit(X, X[:, :3].prod(axis=1) > 0).get_support(True).tolist() == [0, 1, 2]


def test_the_classes_that_features_mark():
    rng, y = np.random.default_rng(0), np.array(["a<b", "B", "c"] * 60)
    X = rng.normal(size=(180, 20))
    X[:, 0], X[:, 1] = X[:, 0] + 2 * (y == "a<b"), X[:, 1] - 2 * (y == "c")
    table = rase.RaSESelector(**STRICT).fit(X, y).selection_table()
    assert table.direction.to_dict() == {0: "higher in a<b", 1: "lower in c"}


def test_a_users_criterion_and_distribution_decide_what_may_be_selected():
    def not_the_first(candidates):
        losses = rase.criteria.BIC()(candidates)
        return np.where((candidates.batch.features == 0).any(axis=1), np.inf, losses)

    X, y = mixed()
    ruled = rase.RaSESelector("linear", criterion=not_the_first, **SHORT | {"n_estimators": 30})
    assert ruled.fit(X, y).get_support()[[0, 10]].tolist() == [False, True]
    assert ruled.record_.params["winners_only"] is True
    assert ruled.set_params(winners_only=False).fit(X, y).get_support()[0]
    drawn = rase.RaSESelector(distribution=Hierarchical({"g0": 0}), **SHORT).fit(X, y)
    assert drawn.probabilities_[[0, 10]].tolist() == [0, 1]


def test_a_scikit_learn_learner_runs_the_search():
    X, y = mixed()
    selector = rase.RaSESelector(DecisionTreeRegressor(max_depth=3), **STRICT).fit(X, y)
    assert set(selector.member_learners_) == {"DecisionTreeRegressor"}
    assert {0, 10} <= set(selector.get_support(True)) <= {0, 10, 20, 30, 40}


def test_row_order_threads_and_units_change_nothing():
    X, y = mixed(n_rows=150)
    order, selector = np.random.default_rng(0).permutation(150), rase.RaSESelector(**SHORT)
    plain = clone(selector).fit(X, y).q_values_
    shuffled = clone(selector).set_params(n_jobs=2).fit(X.iloc[order], y[order])
    np.testing.assert_array_equal(shuffled.q_values_, plain)
    scaled = clone(selector).fit(X * np.geomspace(1e-6, 1e6, 60), y * 1e9 + 5)
    np.testing.assert_array_equal(scaled.get_support(), plain <= 0.1)


def test_gaps_wild_cells_constants_and_copies_change_no_discovery():
    X, y = mixed()
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.01).assign(flat=1.0)
    X.iloc[7, 0], X["copy"] = 1e12, X.g10
    selector = rase.RaSESelector(**STRICT).fit(X, y)
    assert selector.get_support(True).tolist() == [0, 10, 20, 30, 40]
    assert selector.ranking_table().set_index("feature").copy_of["copy"] == "g10"


def test_it_is_saved_whole(selector, tmp_path):
    rase.save(selector, tmp_path / "selector.rase")
    for copy in (rase.load(tmp_path / "selector.rase"), pickle.loads(pickle.dumps(selector))):
        for table in ("selection_table", "set_table", "interaction_table", "ranking_table"):
            pd.testing.assert_frame_equal(getattr(copy, table)(), getattr(selector, table)())


def test_it_resumes_to_the_same_q_values_and_reports_all_its_progress(tmp_path):
    class Stopper:
        def __init__(self, after):
            self.after, self.seen = after, []

        @rase.hookimpl
        def rase_progress(self, done, total):
            self.seen.append((done, total))
            if done > self.after:
                raise KeyboardInterrupt

    (X, y), watcher = mixed(n_rows=100), Stopper(np.inf)
    whole = rase.RaSESelector(plugins=[watcher], **SHORT).fit(X, y)
    assert watcher.seen[-1] == (24, 24)
    for after in (12, 21):  # in the search, and while weighing
        path = tmp_path / f"{after}.rase"
        with pytest.raises(KeyboardInterrupt):
            rase.RaSESelector(checkpoint=path, plugins=[Stopper(after)], **SHORT).fit(X, y)
        resumed = rase.RaSESelector(checkpoint=path, fdr=0.2, **SHORT).fit(X, y)
        np.testing.assert_array_equal(resumed.q_values_, whole.q_values_)


def test_the_display_marks_the_cut_off(selector):
    import matplotlib.pyplot as plt

    display = rase.plotting.QValueDisplay.from_estimator(selector, n_features=8)
    q_values = display.dots_.get_offsets()[:, 0]
    np.testing.assert_array_equal(q_values, np.sort(selector.q_values_)[:8])
    assert display.line_.get_xdata()[0] == selector.fdr
    assert (display.dots_.get_facecolors()[:, 3] > 0).tolist() == [True] * 5 + [False] * 3
    plt.close(display.figure_)


def test_a_class_of_one_row_hides_no_discovery():
    X, y = mixed()
    labels = np.where(y > np.median(y), "high", "low")
    labels[0] = "odd"
    assert {0, 10} <= set(rase.RaSESelector(**SHORT).fit(X, labels).get_support(True))


def test_one_of_two_near_copies_does_not_ride_in_on_sure_features():
    X, y = mixed()
    X["g1"] = X.g0 + 1e-3 * X.g1
    selector = rase.RaSESelector(fdr=0.2, **SHORT).fit(X, y)
    assert selector.get_support()[[0, 1, 10, 20, 30, 40]].tolist() == [False] * 2 + [True] * 4
    assert sorted(selector.set_table().features[0]) == ["g0", "g1"]


def test_a_doubtful_feature_whose_commonest_level_is_a_covariate_is_weighed():
    rng, site = np.random.default_rng(0), np.tile(list("aaabcd"), 20)
    X = pd.DataFrame({"site": site, "is_main_site": site == "a", "gene": rng.normal(size=120)})
    noise = rng.normal(size=120)
    noise -= pd.Series(noise).groupby(site).transform("mean").to_numpy()
    selector = rase.RaSESelector(covariates=["is_main_site"], **SHORT)
    selector.fit(X, noise / noise.std() + 0.8 * (site == "b"))
    assert 0.05 < selector.probabilities_[0] < 0.99
    assert selector.sets_ == []
