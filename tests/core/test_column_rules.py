"""What a learner sees of each column, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rase_core.protocols.column_rules import ColumnMap

RULES = ["filled", "clip", "normal"]


def seen(training, new, rule):
    column_map = ColumnMap.learn(training, rule)
    prepared = column_map.apply(new, np.arange(new.shape[1]))
    return new if prepared is None else prepared


def prepare_columns(columns, rule):
    return seen(columns, columns, rule)


def messy(seed, n_rows):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(7, n_rows))
    columns = np.array(
        [z[0], np.exp(2 * z[1]), z[2] > 1.5, (z[3] > 0.8) * np.exp(z[3]), z[4] ** 3, z[5], 0 * z[6]]
    )
    columns[5, 0] = 1e200
    columns[rng.random(columns.shape) < 0.05] = np.nan
    return columns


@pytest.mark.parametrize("rule", RULES)
@given(st.integers(0, 1000), st.integers(2, 300))
def test_new_rows_are_treated_as_the_training_rows_were(rule, seed, n_rows):
    columns = messy(seed, n_rows)
    prepared = prepare_columns(columns, rule)
    assert np.isfinite(prepared).all()
    used, rows = np.array([1, 4, 5]), np.arange(0, n_rows, 2)
    some = ColumnMap.learn(columns, rule).take(used).apply(columns, rows)
    some = columns[:, rows] if some is None else some
    np.testing.assert_array_equal(some[used], prepared[used][:, rows])
    for given_values, values in zip(columns, prepared, strict=True):
        order = np.argsort(given_values)[: np.isfinite(given_values).sum()]
        assert (np.diff(values[order]) >= 0).all()


def test_a_gap_becomes_the_training_median():
    columns = messy(0, 50)
    filled = seen(columns, np.full((7, 1), np.nan), "filled")
    np.testing.assert_allclose(filled[:, 0], np.nanmedian(columns, axis=1))


@pytest.mark.parametrize("rule", RULES)
def test_well_behaved_columns_are_not_even_copied(rule):
    rng = np.random.default_rng(0)
    shape = (50, 300)
    humps = rng.normal(size=shape) + 8 * rng.integers(2, size=shape)
    rare = rng.random(shape) < 0.02
    columns = np.vstack([rng.normal(5, 1e-6, shape), rng.random(shape), humps, rare])
    assert prepare_columns(columns, rule) is columns


def test_a_wild_cell_stops_just_beyond_the_rest():
    column = np.random.default_rng(0).normal(size=(1, 40))
    column[0, :2] = 1e12, -9999
    rest = column[0, 2:]
    expected = column.clip(rest.min() - np.ptp(rest) / 5, rest.max() + np.ptp(rest) / 5)
    np.testing.assert_allclose(prepare_columns(column, "clip"), expected)


def test_new_values_are_followed_for_a_fifth_of_the_range():
    new = np.array([[-1e9, -1, 11, 1e9]])
    assert seen(np.linspace(0, 10, 30)[None], new, "clip").tolist() == [[-2, -1, 11, 12]]


@pytest.mark.parametrize("n_rows", [40, 2000])
def test_a_skewed_column_becomes_its_normal_scores(n_rows):
    quantiles = stats.expon.ppf((np.arange(n_rows) + 0.5) / n_rows)
    column = np.random.default_rng(0).permutation(quantiles)[None] ** 1.2
    column[column < 0.1] = 0
    scores = stats.norm.ppf((stats.rankdata(column[0]) - 0.5) / n_rows)
    assert np.corrcoef(prepare_columns(column, "normal")[0], scores)[0, 1] > 0.995
