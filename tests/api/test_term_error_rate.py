"""The term selector's error rate and power where a plain t-test fails."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from rase_plugins import RandomProjectionTermSelector

PLAIN = {"replicates": "independent", "curvature": False, "errors": "classical"}


def select(X, y, groups=None, **params):
    return RandomProjectionTermSelector(random_state=0, **params).fit(X, y, groups)


def factorial(n_factors, levels=(-1.0, 1.0)):
    return np.array(list(product(levels, repeat=n_factors)))


def replicate(rng, runs, counts, shared_sd=1.0, own_sd=0.2):
    run = np.arange(len(runs)).repeat(counts)
    noise = rng.normal(0, shared_sd, len(runs))[run] + rng.normal(0, own_sd, len(run))
    return runs[run], noise, run


def correlated(rng):
    return (rng.normal(size=(200, 1)) + rng.normal(size=(200, 6))) / 2**0.5


def triplicates(rng):
    return replicate(rng, rng.uniform(-1, 1, (40, 10)), 3)[:2]


def unequal_counts(rng):
    return replicate(rng, rng.uniform(-1, 1, (40, 10)), rng.choice([1, 2, 8], 40), 1, 0.5)[:2]


def factorial_with_shared_error(rng):
    return replicate(rng, factorial(5), 3)[:2]


def groups_of_nearly_equal_rows(rng):
    X, y, run = replicate(rng, rng.uniform(-1, 1, (40, 6)), 3)
    return X + rng.normal(0, 0.02, X.shape), y, run


def square(rng):
    X = correlated(rng)
    return X, X[:, 0] ** 2 + rng.normal(size=200)


def faint_squares(rng):
    X = correlated(rng)
    return X, 0.15 * np.sum(X**2, axis=1) + rng.normal(size=200)


def other_shapes(rng):
    X = correlated(rng)
    return X, np.exp(X[:, 0]) + 2 * np.abs(X[:, 2]) + np.sin(2 * X[:, 3]) + rng.normal(size=200)


def skewed(rng):
    return rng.lognormal(size=(200, 20)), rng.lognormal(size=200)


def growing_noise(rng):
    X = rng.normal(size=(200, 10))
    return X, X[:, 0] ** 2 * rng.normal(size=200) / 2


@pytest.mark.parametrize(
    ("draw", "effect", "count"),
    [
        (triplicates, 5, 100),
        (unequal_counts, 5, 100),
        (factorial_with_shared_error, 1.5, 100),
        (groups_of_nearly_equal_rows, 5, 40),
        (square, 1, 40),
        (faint_squares, 1, 40),
        (other_shapes, 1.5, 40),
        (skewed, 1.5, 40),
        (growing_noise, 1.5, 40),
    ],
)
def test_error_rate_holds_and_a_real_term_is_found(draw, effect, count):
    samples = [draw(np.random.default_rng(seed)) for seed in range(count)]
    # Those with rates near 5% get more samples, so that chance seldom takes any past 15%.
    assert sum(bool(select(*sample).selected_terms_) for sample in samples) <= 0.15 * count
    found = [
        select(X, y + effect * X[:, 0] * X[:, 1], *groups).selected_terms_
        for X, y, *groups in samples[:10]
    ]
    assert sum((0, 1) in terms for terms in found) >= 8


@pytest.mark.parametrize(
    ("runs", "terms"),
    [
        (factorial(2), [(0, 1)]),
        (factorial(3), [(0, 1), (1, 2)]),
        (factorial(4), [(0, 1), (0, 2), (2, 3)]),
        (factorial(3, (-1.0, 0.0, 1.0)), [(0, 1)]),
    ],
)
def test_small_designs_with_independent_errors_keep_their_power(runs, terms):
    found = 0
    for seed in range(30):
        X, noise, _ = replicate(np.random.default_rng(seed), runs, 4, 0, 0.5)
        y = X[:, terms].prod(axis=2).sum(axis=1) + noise
        found += set(select(X, y).selected_terms_) >= set(terms)
    assert found >= 25


def test_terms_that_hide_each_other_in_few_runs_enter_together():
    X = factorial(4)
    terms = [(0, 1), (0, 2), (2, 3)]
    y = X[:, terms].prod(axis=2).sum(axis=1) + np.random.default_rng(0).normal(0, 0.1, 16)
    assert set(select(X, y).selected_terms_) >= set(terms)


def test_replicates_give_the_fit_of_their_means():
    rng = np.random.default_rng(0)
    runs = rng.uniform(-1, 1, (60, 5))
    X, noise, run = replicate(rng, runs, 3)
    y = 5 * X[:, 0] * X[:, 1] + noise
    means = select(runs, y.reshape(-1, 3).mean(axis=1))
    order = rng.permutation(len(y))
    X, y, labels = X[order], y[order], np.char.add("run ", run[order].astype(str))
    for selector in (select(X, y), select(X, y, labels), select(X, y, replicates="shared")):
        assert (selector.n_runs_, selector.selected_terms_) == (60, means.selected_terms_)
        assert_allclose(selector.coef_, means.coef_)
        assert_allclose(selector.pvalues_, means.pvalues_)
    assert select(X, y, replicates="independent").n_runs_ == 180
    assert select(X, y, np.arange(180)).n_runs_ == 180


def test_too_few_runs_are_named():
    X, y, run = replicate(np.random.default_rng(0), factorial(2), 4)
    with pytest.raises(ValueError, match="at least 6 runs"):
        select(X, y, run)
    rng = np.random.default_rng(0)
    X, y, _ = replicate(rng, rng.uniform(-1, 1, (13, 10)), 3, 1, 0.01)
    with pytest.warns(UserWarning, match="No term was tested.* 13 runs"):
        assert select(X, y).selected_terms_ == []


def test_split_plot_matches_the_analysis_of_variance():
    rng = np.random.default_rng(0)
    whole, sub = np.tile(factorial(2), (3, 1)), factorial(2)
    X = np.column_stack([whole.repeat(4, axis=0), np.tile(sub, (12, 1))])
    plot = np.arange(12).repeat(4)
    y = 4 * X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3] + rng.normal(size=12)[plot]
    y += rng.normal(0, 0.3, 48)
    table = select(X, y, plot, terms=[(0, 1), (2, 3)], errors="classical").summary()

    def mean_square(response, columns, df):
        design = np.column_stack([np.ones(len(response)), columns])
        return linalg.lstsq(design, response)[1] / df

    means = y.reshape(12, 4).mean(axis=1)
    between = 4 * mean_square(means, np.column_stack([whole, whole.prod(axis=1)]), 8)
    within = mean_square(y - means[plot], np.column_stack([X[:, 2:], X[:, 2] * X[:, 3]]), 33)
    products = table.loc[["x0 x1", "x2 x3"]]
    assert_allclose(products["df"], [8, 33])
    assert_allclose(products["standard_error"], np.sqrt(np.array([between, within]) / 48))


def test_robust_errors_are_the_larger_of_hc3_and_classical():
    rng = np.random.default_rng(0)
    X = rng.choice([-1.0, 1.0], (200, 3)) * rng.uniform(0.5, 1, (200, 3))
    y = X[:, 0] * X[:, 1] + X[:, 0] ** 4 * rng.normal(size=200)
    selector = select(X, y, curvature=False, errors="robust")
    design = np.column_stack([np.ones(200), selector.transform(X)])
    influence = linalg.pinv(design)
    residual, leverage = y - design @ influence @ y, np.diag(design @ influence)
    hc3 = influence**2 @ (residual / (1 - leverage)) ** 2
    classical = np.sum(influence**2, axis=1) * (residual @ residual) / (200 - design.shape[1])
    assert hc3[1] > classical[1]
    assert_allclose(selector.standard_errors_, np.sqrt(np.maximum(hc3, classical))[1:])


@pytest.mark.parametrize("draw", [triplicates, groups_of_nearly_equal_rows, square, skewed])
def test_the_summary_is_the_final_test(draw):
    X, y, *groups = draw(np.random.default_rng(0))
    selector = select(X, y + 6 * X[:, 0] * X[:, 1], *groups)
    table = selector.summary()
    t = table["coefficient"] / table["standard_error"]
    assert_allclose(table["p_value"], 2 * stats.t.sf(t.abs(), table["df"]))
    assert_allclose(selector.pvalues_, table["p_value"][1:])
    assert table.query("role == 'selected'")["p_value"].max() < selector.final_level_


def test_curvature_does_not_bias_a_product_or_hide_a_listed_square():
    rng = np.random.default_rng(0)
    X = correlated(rng)
    y = 3 * X[:, 0] ** 2 + X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 200)
    selector = select(X, y, final_alpha=1e-4)
    assert selector.selected_terms_ == [(0, 1)]
    assert selector.coef_[-1] == pytest.approx(1, abs=0.2)
    assert 0 in selector.curved_columns_
    with_squares = select(X, y, interaction_only=False, final_alpha=1e-4)
    assert with_squares.selected_terms_ == [(0, 0), (0, 1)]


def test_clean_data_mostly_get_the_plain_test():
    same = 0
    for seed in range(80):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (200, 6))
        y = X[:, 0] * X[:, 1] + rng.normal(0, 0.5, 200)
        same += select(X, y).summary().equals(select(X, y, **PLAIN).summary())
    assert same >= 54
