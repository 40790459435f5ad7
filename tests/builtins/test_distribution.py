from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rase_builtins.targets import Numbers
from rase_core.protocols.association import best_pairs, contrasts
from rase_core.protocols.batch import Batch
from rase_core.protocols.distribution import Context, draw_subspaces
from rase_core.protocols.prepare import prepare
from rase_plugins.sampling import Evolving, Hierarchical


def draw(distribution, count, n_features, max_size, eta=None, seed=0):
    data = prepare(
        np.random.default_rng(0).normal(size=(9, n_features)), np.arange(9) % 2.0, Numbers()
    )
    data = replace(data, feature_names=np.array([f"gene {j}" for j in range(n_features)]))
    context = Context(data, max_size, int(eta is not None), eta)
    return draw_subspaces(distribution, np.random.default_rng(seed), count, context)


@pytest.mark.parametrize("weights", [[1] * 9, [9, 7, 5, 3, 2, 1, 1, 1, 1], [300, 1, 90] + [2] * 6])
def test_features_are_drawn_one_after_another_by_weight(weights):
    exact = Counter()
    for order in permutations(range(9), 3):
        drawn = np.array(weights)[list(order)]
        exact[tuple(sorted(order))] += np.prod(drawn / (sum(weights) - drawn.cumsum() + drawn))
    batch = draw(Hierarchical(weights, min_size=3), 300_000, 9, 3)
    seen = Counter(map(tuple, batch.features.tolist()))
    test = stats.chisquare(
        [seen[s] for s in exact], [300_000 * chance for chance in exact.values()]
    )
    assert test.pvalue > 1e-3


def test_sizes_are_uniform():
    sizes = draw(Hierarchical(), 20_000, 50, 7).sizes
    assert stats.chisquare(np.bincount(sizes, minlength=8)[1:]).pvalue > 1e-3


def test_later_rounds_use_eta_above_the_cut_and_the_floor_below():
    eta = np.zeros(20)
    eta[:3] = 0.6, 0.2, 0.03  # the cut, 0.1 / log 20, is 0.033
    weights = np.where(eta > 0.1, eta, 0.1 / 20)
    seen = np.bincount(draw(Hierarchical(), 100_000, 20, 1, eta).features[:, 0], minlength=20)
    assert stats.chisquare(seen, 100_000 * weights / weights.sum()).pvalue > 1e-3


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(0, 30))
def test_every_draw_obeys_the_settings(seed, min_size, spare):
    eta = np.random.default_rng(seed).uniform(size=25) ** 20
    distribution = Hierarchical({"gene 4": 0, 5: 1e-12}, ["gene 7", 2], min_size)
    batch = draw(distribution, 200, 25, max(min_size, 3) + spare, eta, seed)
    assert batch.sizes.min() >= min_size
    assert batch.sizes.max() <= max(min_size, 3) + spare
    assert all({2, 7} <= set(subspace) and 4 not in subspace for subspace in batch)


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        (Hierarchical(required=["age"]), "no feature 'age'"),
        (Hierarchical(required=[0, 1, 2]), "Raise max_features"),
        (Hierarchical(weights=[1, 2]), "one for each feature"),
        (Hierarchical(weights=[1, 0, 0, 0, 0], min_size=2), "Lower min_size"),
        (Hierarchical(c0=0), "c0"),
    ],
)
def test_impossible_settings_are_refused(distribution, message):
    with pytest.raises(ValueError, match=message):
        draw(distribution, 5, 5, 3)


def test_evolving_keeps_a_combination_that_independent_draws_would_lose():
    data = prepare(np.random.default_rng(0).normal(size=(9, 500)), np.arange(9) % 2.0, Numbers())
    winners = Batch.of([[2 * b, 2 * b + 1] for b in range(50)], 500)
    context = Context(data, 6, 1, np.where(np.arange(500) < 100, 0.02, 0), winners)
    shares = []
    for distribution in (Evolving(), Hierarchical()):
        batch = draw_subspaces(distribution, np.random.default_rng(0), 5000, context)
        assert batch.sizes.max() == 6
        shares.append(np.mean([{0, 1} <= set(subspace) for subspace in batch]))
    assert shares[0] > 0.005 > 2 * shares[1]


def guided(distribution, X, y, count=4000):
    context = Context(prepare(X, y, Numbers()), 4)
    return draw_subspaces(distribution, np.random.default_rng(0), count, context)


def test_marginal_deals_its_share_by_the_sixth_power_of_the_correlation():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(80, 6))
    y = X @ [3, 2.5, 2, 0, 0, 4]
    data = prepare(X, y, Numbers())
    distribution = Hierarchical([1, 1, 1, 1, 1, 0], marginal=0.4)
    batch = draw_subspaces(distribution, rng, 100_000, Context(data, 1))
    favour = np.corrcoef(X[:, :5].T, y)[-1, :5] ** 6
    expected = 100_000 * (0.6 / 5 + 0.4 * favour / favour.sum())
    assert stats.chisquare(np.bincount(batch.features[:, 0]), expected).pvalue > 1e-3


@given(st.integers(0, 1000))
def test_the_best_pair_is_the_one_whose_product_goes_best_with_y(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.choice([-1.0, 1.0], (60, 300)) + rng.uniform(size=(60, 300)) / 9, rng.normal(size=60)
    Z = stats.zscore(X).clip(-2, 2)
    products = np.abs(np.tril(Z.T @ (Z * stats.zscore(y)[:, None]), -1)) / 60
    first, second = best_pairs(
        data := prepare(X, y, Numbers()), np.arange(300), 5, contrasts(data), 1000
    )[0]
    assert products[second, first] == pytest.approx(products.max(), abs=2e-4)


@pytest.mark.parametrize("kind", [Hierarchical, Evolving])
def test_pairs_meets_an_interaction_that_uniform_draws_miss(kind):
    X = np.random.default_rng(0).normal(size=(200, 1500))
    y = X[:, 7] * X[:, 900]
    uniform, paired, excluded = (
        np.isin(guided(distribution, X, y).features, [7, 900]).sum(axis=1) == 2
        for distribution in (kind(), kind(pairs=0.2), kind({7: 0}, pairs=0.2))
    )
    assert paired.mean() == pytest.approx(0.2 * np.log(2) / np.log(101), rel=0.3)
    assert not uniform.any()
    assert not excluded.any()
