from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rase_plugins import designs


def corners(n_factors):
    return np.array(list(product([-1.0, 1.0], repeat=n_factors)))


def with_intercept(design):
    return np.column_stack([np.ones(len(design)), design])


@pytest.mark.parametrize("n_runs", [2, *range(4, 92, 4), 100, 200])
def test_saturated_designs_are_orthogonal(n_runs):
    V = with_intercept(designs.two_level_design(n_runs, n_runs - 1, random_state=0))
    assert_array_equal(V.T @ V, n_runs * np.eye(n_runs))


def test_full_factorial_is_replicated():
    runs, counts = np.unique(designs.two_level_design(24, 3), axis=0, return_counts=True)
    assert_array_equal(runs, corners(3))
    assert_array_equal(counts, 3)


@pytest.mark.parametrize(("n_runs", "n_factors", "limit"), [(16, 5, 0), (200, 40, 0.3)])
def test_products_are_little_confounded(n_runs, n_factors, limit):
    design = designs.two_level_design(n_runs, n_factors, random_state=0)
    pairs = [a * b for a, b in combinations(design.T, 2)]
    assert np.abs(np.triu(np.corrcoef([*design.T, *pairs]), 1)).max() <= limit + 1e-12


@given(st.integers(1, 20), st.integers(1, 30), st.integers(0, 99))
def test_any_number_of_runs_is_efficient(n_factors, spare_runs, seed):
    design = designs.two_level_design(n_factors + spare_runs, n_factors, random_state=seed)
    assert_array_equal(np.abs(design), np.ones((n_factors + spare_runs, n_factors)))
    assert 0.8 < designs.d_efficiency(design) <= 1 + 1e-12


@pytest.mark.parametrize("n_runs", [5, 6, 7])
def test_exchange_reaches_the_best_of_all_small_designs(n_runs):
    V = with_intercept(corners(3))[list(combinations(range(8), n_runs))]
    found = with_intercept(designs.two_level_design(n_runs, 3, random_state=0))
    assert_allclose(np.linalg.det(found.T @ found), np.linalg.det(V.swapaxes(1, 2) @ V).max())


def test_information_matrix_follows_its_definition():
    design = np.random.default_rng(0).uniform(-1, 1, (30, 3))
    a, b, c = design.T
    expected = np.zeros((6, 6))
    expected[:4, :4] = with_intercept(design).T @ with_intercept(design) / 30
    expected[4, 4], expected[5, 5] = np.mean((a * b) ** 2 + (a * c) ** 2), np.mean((b * c) ** 2)
    assert_allclose(designs.information_matrix(design), expected)
    assert_allclose(designs.d_efficiency(design), (np.linalg.det(expected) / 2) ** (1 / 6))


@pytest.mark.parametrize(
    "terms", [None, [(0, 1, 2, 3), (0, 0)], [(0, 1), (1, 2, 3), (2, 2, 3)], [(0, 1)], []]
)
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_closed_form_equals_the_computed_matrix(terms, share):
    # Gauss-Legendre quadrature stands for the uniform design exactly.
    nodes, masses = np.polynomial.legendre.leggauss(3)
    design = np.vstack([corners(4), list(product(nodes, repeat=4))])
    inside = np.prod(list(product(masses / 2, repeat=4)), axis=1)
    weights = np.concatenate([np.full(16, (1 - share) / 16), share * inside])
    assert_allclose(
        designs.d_efficiency(design, terms=terms, weights=weights),
        designs.mixed_design_efficiency(4, share, terms=terms),
    )


def test_closed_form_for_products_of_four_factors():
    expected = ((1 - 0.2 * 80 / 81) ** 2 * (1 - 0.2 * 2 / 3) ** 6) ** (1 / 9)
    assert_allclose(
        designs.mixed_design_efficiency(6, 0.2, terms=list(combinations(range(6), 4))), expected
    )


@pytest.mark.parametrize("share", [0.25, 0.999, 1])
def test_mixed_design_is_near_the_ideal(share):
    design = designs.mixed_design(1000, 5, share, random_state=0)
    assert (np.abs(design) < 1).all(axis=1).sum() == round(1000 * share)
    assert_allclose(
        designs.d_efficiency(design), designs.mixed_design_efficiency(5, share), rtol=0.01
    )
    assert_array_equal(design, designs.mixed_design(1000, 5, share, random_state=0))


def test_variance_of_the_optimal_design_peaks_at_the_corners():
    design = designs.two_level_design(12, 5, random_state=0)
    inside = np.random.default_rng(0).uniform(-1, 1, (500, 5))
    assert_allclose(designs.variance_function(design, corners(5)), 8)
    assert designs.variance_function(design, inside).max() < 8


@given(st.integers(0, 99))
def test_variance_averages_to_the_dimension_over_any_design(seed):
    design = np.random.default_rng(seed).uniform(-1, 1, (20, 4))
    assert_allclose(designs.variance_function(design, design).mean(), 7)
    assert designs.variance_function(design, corners(4)).max() > 7


def test_bounds_code_natural_units():
    coded = designs.mixed_design(20, 2, 0.5, random_state=0)
    natural, bounds = coded * [10, 0.5] + [160, 2], [(150, 170), (1.5, 2.5)]
    assert_allclose(
        designs.variance_function(natural, natural, bounds=bounds),
        designs.variance_function(coded, coded),
    )


def test_singular_design():
    design = corners(2)[:, [0, 1, 1]]
    assert designs.d_efficiency(design) == 0
    with pytest.raises(ValueError, match="singular"):
        designs.variance_function(design, design)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: designs.two_level_design(5, 5), "at least 6 runs"),
        (lambda: designs.mixed_design(9, 2, float("nan")), "uniform_share"),
        (lambda: designs.d_efficiency(2 * corners(2)), "give its range in bounds"),
        (lambda: designs.d_efficiency(corners(2), bounds=(1, -1)), "low below its high"),
        (lambda: designs.d_efficiency(corners(2), weights=[1, 1, 1, -1]), "weights"),
        (lambda: designs.d_efficiency(corners(2), terms=[(0, 2)]), "index from 0 to 1"),
        (lambda: designs.variance_function(corners(2), corners(3)), "3 columns"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
