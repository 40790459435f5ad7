"""The direction of each feature, and the pairs that interact."""

import pickle

import numpy as np
import pytest
from scipy.special import expit

import rase_plugins as rase

SMALL = {"n_estimators": 15, "n_candidates": 30, "n_iter": 1}


def correlated(rng, n_rows=600):
    return (rng.normal(size=(n_rows, 12)) + rng.normal(size=(n_rows, 1))) / np.sqrt(2)


@pytest.mark.parametrize(
    ("effect", "direction"),
    [
        (np.exp, "positive"),
        (lambda x: -np.tanh(3 * x), "negative"),
        (lambda x: 3.0 * (x > 1), "positive"),
        (lambda x: np.maximum(x, 0), "positive"),
        (np.square, "not monotone"),
        (lambda x: 2 * np.sin(3 * x), "not monotone"),
    ],
)
def test_the_direction_of_a_curve(effect, direction):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 40))
    model = rase.RaSERegressor("linear", blend=None, random_state=0, **SMALL)
    table = model.fit(X, effect(X[:, 0]) + 0.3 * rng.normal(size=400)).ranking_table()
    assert table.direction[0] == direction
    assert table.direction.isna().sum() >= 30


def test_a_signal_that_is_hidden_alone_has_the_sign_that_it_has_beside_the_others():
    X, y, _ = rase.datasets.make_hidden_linear_signal(n_features=40, random_state=0)
    table = rase.RaSEScreener("linear", random_state=0, **SMALL).fit(X, y).ranking_table()
    assert table.direction[[0, 1, 2, 3]].tolist() == ["positive"] * 3 + ["negative"]


def test_xor_comes_first_with_a_strength_that_the_seed_hardly_moves():
    X, y, _ = rase.datasets.make_gaussian_xor(200, n_features=100, random_state=0)
    one, other = (rase.RaSEClassifier(random_state=s, **SMALL).fit(X, y) for s in (0, 1))
    table = one.interaction_table()
    assert table[["column_1", "column_2"]].to_numpy().tolist() == [[0, 1]]
    assert table.strength[0] == pytest.approx(other.interaction_table().strength[0], abs=0.02)
    assert one.ranking_table().direction[[0, 1]].tolist() == ["not monotone"] * 2


def test_a_product_beside_its_own_main_effects_is_found():
    rng = np.random.default_rng(0)
    X = correlated(rng)
    y = rng.random(600) < expit(X[:, 0] + X[:, 1] + 2 * X[:, 0] * X[:, 1])
    table = rase.RaSEScreener(random_state=0, **SMALL).fit(X, y).interaction_table()
    assert table[["column_1", "column_2"]].to_numpy().tolist() == [[0, 1]]


ADDITIVE = {
    "lines": lambda X, e: X[:, :4].sum(axis=1) + e,
    "skewed curves": lambda X, e: np.exp(X[:, 0]) + X[:, 1] ** 2 + np.abs(X[:, 2]) + 0.2 * e,
    "a rare class": lambda X, e: 3 * X[:, :3].sum(axis=1) + e > 9,
    "three classes": lambda X, e: (3 * X[:, :3] + np.outer(e, [1, 0, -1])).argmax(axis=1),
}


@pytest.mark.parametrize("truth", ADDITIVE)
def test_an_additive_truth_seldom_has_a_pair(truth):
    n_with_pairs = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = correlated(rng)
        y = ADDITIVE[truth](X, rng.normal(size=600))
        task, learner = ("regression", "linear") if y.dtype == float else ("classification", "lda")
        screener = rase.RaSEScreener(learner, task=task, random_state=0, **SMALL).fit(X, y)
        n_with_pairs += len(screener.interaction_table()) > 0
    assert n_with_pairs <= 1


def test_a_pickle_holds_the_tables_but_none_of_the_rows(two_classes):
    X, y, *_ = two_classes
    model = rase.RaSEClassifier("lda", random_state=0, **SMALL).fit(X, y)
    packed = pickle.dumps(model)
    assert not any(value.tobytes() in packed for value in X[:, 0])
    assert pickle.loads(packed).ranking_table().direction[0] == "higher in 1"
