import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import rase_plugins as rase
from rase_plugins import datasets


@pytest.fixture
def linear():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 60))).add_prefix("g")
    return X, 3 * X.g5 + 2 * X.g50 + rng.normal(size=100)


@pytest.mark.parametrize(
    ("make", "learner", "criterion"),
    [
        (datasets.make_hidden_linear_signal, "linear", "ebic"),
        (datasets.make_gaussian_xor, "knn", "auto"),
        (datasets.make_hidden_multinomial, "logistic", "bic"),
    ],
)
def test_it_finds_signals_that_no_marginal_test_sees(make, learner, criterion):
    X, y, signals = make(n_features=100, random_state=0)
    screener = rase.RaSEScreener.as_published(
        learner, 1, criterion=criterion, n_estimators=50, random_state=0
    )
    assert screener.fit(X, y).ranking_[signals].max() == len(signals)
    assert screener.record_.params["n_candidates"] == 20 * (100 // int(np.sqrt(len(y))))


@pytest.mark.parametrize(
    ("wanted", "count"),
    [("n/log(n)", 21), (7, 7), ("D", 10), ("1.5*D", 15), ("2 n/log n", 43), (999, 60)],
)
def test_how_many_are_kept(linear, quick, wanted, count):
    screener = rase.RaSEScreener(n_features_to_select=wanted, max_features=10, **quick).fit(*linear)
    np.testing.assert_array_equal(screener.get_support(), screener.ranking_ <= count)
    assert screener.transform(linear[0]).shape == (100, count)


def test_any_round_can_be_chosen_after_the_fit(linear, quick):
    first = rase.RaSEScreener(**quick | {"n_iter": 0}).fit(*linear)
    longer = rase.RaSEScreener(**quick).fit(*linear)
    assert (longer.get_support() != first.get_support()).any()
    np.testing.assert_array_equal(longer.set_params(iteration=0).get_support(), first.get_support())
    with pytest.raises(ValueError, match="iteration must be"):
        longer.top_features(iteration=2)


def test_pipeline_with_names(linear, quick):
    screener = rase.RaSEScreener("linear", n_features_to_select=2, **quick)
    pipeline = make_pipeline(screener, LinearRegression()).set_output(transform="pandas")
    assert pipeline.fit(*linear)[-1].feature_names_in_.tolist() == ["g5", "g50"]
    assert screener.get_feature_names_out().tolist() == ["g5", "g50"]


def test_ties_in_eta_are_settled_by_evidence():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 30))
    y = X[:, [29, 17, 3]] @ [4, 3, 2.5] + rng.normal(size=400)
    X[:, 0] = 1
    screener = rase.RaSEScreener.as_published(
        "linear", max_features=1, n_candidates=600, random_state=0
    )
    screener.fit(X, y)
    assert np.flatnonzero(screener.eta_).tolist() == [29]
    assert screener.top_features(3).tolist() == [29, 17, 3]
    assert screener.ranking_[0] == 30
    assert sorted(screener.ranking_) == list(range(1, 31))


def test_features_never_drawn_are_ranked_by_their_own_score(linear):
    X, y = linear
    screener = rase.RaSEScreener(
        "linear",
        n_estimators=1,
        n_candidates=1,
        max_features=1,
        n_iter=0,
        max_samples=None,
        random_state=0,
    )
    order = screener.fit(X, y).top_features(60)[1:]
    assert (np.diff(X.corrwith(y).abs().to_numpy()[order]) < 0).all()


def test_the_standard_error_is_the_spread_over_seeds(linear):
    settings = {"n_estimators": 50, "n_candidates": 5}
    fits = [
        rase.RaSEScreener.as_published(random_state=s, **settings).fit(*linear) for s in range(60)
    ]
    stated = np.mean([fit.eta_standard_error_[5] for fit in fits])
    assert np.std([fit.eta_[5] for fit in fits]) == pytest.approx(stated, rel=0.3)


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (RNG.integers(20, 80, 100), "regression"),
        (RNG.normal(size=100), "regression"),
        (np.arange(100) % 2, "classification"),
        (np.arange(100) % 3, "classification"),
        (np.array(list("abcde") * 20), "classification"),
        (pd.Series(np.arange(100) % 7).astype("category"), "classification"),
        (RNG.poisson(0.5, 100), None),
        (RNG.poisson(5, 100), None),
        (np.arange(100) % 5 + 1, None),
        (np.arange(100) % 25, None),
    ],
)
def test_the_task_is_inferred_or_refused(linear, y, task):
    screener = rase.RaSEScreener("knn", n_estimators=2, n_candidates=2)
    if task is None:
        with pytest.raises(ValueError, match=r"classes or a count.*task="):
            screener.fit(linear[0], y)
        screener.set_params(task=(task := "regression"))
    assert screener.fit(linear[0], y).task_ == task


@pytest.mark.parametrize(
    ("y", "learner"), [(np.arange(100) % 3, "lda"), (np.arange(100) / 7, "linear")]
)
def test_the_published_learner_follows_the_task(linear, y, learner):
    assert rase.RaSEScreener.as_published(n_estimators=2).fit(linear[0], y).zeta_ == {learner: 1}
