import json
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from rase_plugins import RandomProjectionTermSelector, hookimpl
from rase_plugins._recipes.spec import value_of
from rase_plugins._terms.least_squares import empty_fit, fit_of
from rase_plugins._terms.projections import GramProjector, ProjectionTest, RowProjector
from rase_plugins._terms.stepwise import Stepwise

TRUE_TERMS = [(0, 1), (2, 5), (3, 4)]
LEAST_SQUARES = {"curvature": False, "errors": "classical"}


def simulate(n_columns=8, n_rows=200, terms=TRUE_TERMS, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, n_columns))
    y = 1 + X[:, 0] + sum(2 * X[:, term].prod(axis=1) for term in terms)
    return X, y + rng.normal(0, noise, n_rows)


def select(X, y, random_state=0, groups=None, final_alpha=1e-4, **params):
    """The level is so low that no false term comes in by chance."""
    params |= {"random_state": random_state, "final_alpha": final_alpha}
    return RandomProjectionTermSelector(**params).fit(X, y, groups)


def selected_by_default(X, y, seed):
    return RandomProjectionTermSelector(random_state=seed).fit(X, y).selected_terms_


def ordinary_least_squares(columns, y):
    design = np.column_stack([np.ones(len(y)), columns])
    coef, rss, *_ = linalg.lstsq(design, y)
    df = len(y) - design.shape[1]
    errors = np.sqrt(linalg.inv(design.T @ design).diagonal() * rss / df)
    return coef, errors, 2 * stats.t(df).sf(np.abs(coef / errors))


@estimator_checks.parametrize_with_checks([RandomProjectionTermSelector()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_frame_checks(check):
    check("RandomProjectionTermSelector", RandomProjectionTermSelector())


def test_finds_three_terms_among_780():
    found = [selected_by_default(*simulate(40, seed=seed), seed) for seed in range(50)]
    assert found.count(TRUE_TERMS) >= 43


def test_finds_nothing_in_noise():
    found = [selected_by_default(*simulate(40, terms=[], seed=seed), seed) for seed in range(100)]
    # At a rate of 5%, more than 12 of 100 happens once in 700 times.
    assert sum(map(bool, found)) <= 12


def test_the_level_is_shared_among_the_candidates():
    X, y = simulate(terms=[(0, 1)], noise=1.2)
    pvalue = select(X, y, terms=[(0, 1)], final_alpha=0.9, **LEAST_SQUARES).pvalues_[-1]
    X = np.column_stack([X, np.zeros((200, 9))])
    terms = [(0, 1), *((0, j) for j in range(8, 17))]  # nine that can explain nothing
    for factor, expected in ((10.1, [(0, 1)]), (9.9, [])):
        selector = select(
            X, y, terms=terms, final_alpha=factor * pvalue, min_rejection_rate=0.01, **LEAST_SQUARES
        )
        assert selector.selected_terms_ == expected


def test_near_copies_give_way_to_the_true_terms():
    terms, exact = [(0, 1), (3, 5), (6, 9)], 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((200, 10)) @ linalg.cholesky(linalg.toeplitz(0.99 ** np.arange(10)))
        y = 2 * X[:, terms].prod(axis=2).sum(axis=1) + rng.normal(0, 0.1, 200)
        exact += selected_by_default(X, y, seed) == terms
    assert exact >= 14


def test_a_better_term_replaces_a_near_copy_beside_which_it_could_not_enter():
    true, blur, noise = linalg.hadamard(64)[1:4].astype(float)
    values = np.array([true + 0.1 * blur, true])
    fixed = fit_of(true + noise, np.ones((1, 64)))
    assert fixed.pvalues(values).min() > 0.1
    assert Stepwise(values.__getitem__, fixed, 0.01, 2).revise([0], nominees=[1]) == [1]


def test_many_rows_reveal_a_weak_term():
    X, y = simulate(30, 5000, [(3, 4)], noise=5)
    assert select(X, y).selected_terms_ == [(3, 4)]


def test_published_procedure_sees_few_candidates_and_warns_of_many():
    selector = RandomProjectionTermSelector.as_published(random_state=0)
    assert set(selector.fit(*simulate(10)).selected_terms_) >= set(TRUE_TERMS)
    assert (selector.final_level_, len(selector.history_)) == (0.05, 1)
    with pytest.warns(UserWarning, match=r"more candidates \(780\) than rows"):
        selector.fit(*simulate(40))
    assert (selector.selected_terms_, selector.trace_["outcome"][-1]) == ([], "drop")


@pytest.mark.parametrize("from_gram", [False, True])
def test_rejection_rates_match_separate_regressions(from_gram):
    X, y = simulate(7, 25, terms=[], noise=1)
    y += X[:, 2] + X[:, 5]
    fit, _ = empty_fit(y).extend(np.vstack([np.ones(25), X[:, 0]]))
    rest, lists = fit.unexplained(X.T), (np.array([1, 2, 3]), np.array([4, 5, 6]))
    rng = np.random.default_rng(1)
    if from_gram:
        projector = GramProjector(rest @ rest.T, rest @ y)
        left, right = (rng.standard_normal((200, 3)) @ X.T[side] for side in lists)
    else:
        projector = RowProjector(X.T, np.arange(7)[:, None], fit)
        left, right = (rng.standard_normal((3, 200)).T @ X.T[side] for side in lists)

    def rates(*projections):
        columns = (np.column_stack([X[:, 0], *draw]) for draw in zip(*projections, strict=True))
        return np.mean([ordinary_least_squares(c, y)[2][2:] < 0.1 for c in columns], axis=0)

    test = ProjectionTest(fit, 200, 0.1, 0.2, np.random.default_rng(1))
    moments = test.draw(projector, *lists)
    assert 0 < test.together(moments).max() < 1
    assert_allclose(test.together(moments), rates(left, right))
    assert_allclose(test.alone(moments), [*rates(left), *rates(right)])


def test_estimates_match_ordinary_least_squares():
    X, y = simulate()
    X, y = X * np.arange(1, 9) + 3, 7 * y
    selector = select(X, y, **LEAST_SQUARES)
    coef, errors, pvalues = ordinary_least_squares(selector.transform(X), y)
    assert_allclose([selector.intercept_, *selector.coef_], coef)
    assert_allclose(selector.standard_errors_, errors[1:])
    assert_allclose(selector.pvalues_, pvalues[1:], rtol=1e-6)
    assert_allclose(selector.summary()["p_value"], pvalues, rtol=1e-6)
    raw = np.column_stack([X, *(X[:, term].prod(axis=1) for term in TRUE_TERMS)])
    assert_allclose(selector.predict(X), LinearRegression().fit(raw, y).predict(raw))


@pytest.mark.parametrize(
    ("terms", "params", "n_candidates"),
    [
        ([(1, 2, 3)], {"degree": 3}, 28 + 56),
        ([(1, 2), (4, 4)], {"interaction_only": False}, 36),
        ([(1, 1, 2)], {"terms": [(2, 1, 1), (1, 2, 1), (3, 4), (0,)], "center": False}, 2),
        ([(0,), (1, 2)], {"base_terms": []}, 36),
        ([], {"degree": 1}, 0),
    ],
)
def test_other_candidates(terms, params, n_candidates):
    selector = select(*simulate(terms=terms), **params, max_candidates=max(n_candidates, 1))
    assert (selector.selected_terms_, selector.n_candidates_) == (terms, n_candidates)


@pytest.mark.parametrize(("library", "frame"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_frames_and_names(library, frame):
    X, y = simulate(3, terms=[(0, 1), (2, 2)])
    table = frame(dict(zip("abc", X.T, strict=True)))
    terms = [("b", "a"), ("c", "c"), ("a", 2)]
    selector = select(table, y, terms=terms, base_terms=[("a",)], **LEAST_SQUARES)
    selector.set_output(transform=library)
    assert list(selector.transform(table).columns) == ["a", "a b", "c^2"]
    assert list(selector.summary().index) == ["intercept", "a", "a b", "c^2"]
    pipeline = make_pipeline(selector, LinearRegression()).fit(table, y)
    assert_allclose(pipeline.predict(table), selector.predict(table))


@given(
    seed=st.integers(0, 999),
    change=st.sampled_from([(1e-9, 0), (1, 1e8), (-1e100, 0), (1e-100, 0), (3, -40)]),
    procedure=st.sampled_from(["blocks", "published"]),
)
def test_units_order_and_redundant_columns_change_nothing(seed, change, procedure):
    X, y = simulate(seed=seed)
    clean = select(X, y, seed, procedure=procedure)
    order = np.random.default_rng(seed).permutation(len(y))
    messy = np.column_stack([np.full(len(y), 0.1), X, X[:, 1], 5 - 2 * X[:, 3]])
    messy = messy[order] * change[0] + change[1]
    selector = select(messy, y[order] * 1e-6, seed, procedure=procedure)
    assert selector.selected_terms_ == [(i + 1, j + 1) for i, j in clean.selected_terms_]
    assert_allclose(selector.predict(messy) * 1e6, clean.predict(X)[order], atol=1e-5)


def test_binary_and_one_hot_columns():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2, size=(300, 4)), np.eye(3)[rng.integers(3, size=300)]])
    y = 3 * X[:, 0] * X[:, 1] + 3 * X[:, 2] * X[:, 6] + rng.normal(0, 0.5, 300)
    for coded in (X, X.astype(bool), 2 * X - 1):
        selector = select(coded, y, interaction_only=False)
        assert selector.selected_terms_ == [(0, 1), (2, 6)]
        assert selector.base_terms_ == [(j,) for j in range(6)]


@pytest.mark.parametrize("terms", [TRUE_TERMS, []])
def test_noise_free_response(terms):
    X, y = simulate(terms=terms, noise=0)
    selector = select(X, y)
    assert selector.selected_terms_ == terms
    assert_allclose(selector.predict(X), y, atol=1e-12)


def test_constant_response():
    X, _ = simulate()
    selector = select(X, np.full(len(X), 0.1))
    assert selector.selected_terms_ == []
    assert_allclose(selector.predict(X), 0.1)


def test_confounded_terms_are_reported():
    half = np.array([run for run in product([-1, 1], repeat=4) if np.prod(run) == 1] * 8)
    y = 2 * half[:, 0] * half[:, 1] + np.random.default_rng(0).normal(0, 0.5, 64)
    with pytest.warns(UserWarning, match="cannot tell"):
        selector = select(half, y, terms=[(0, 1), (2, 3)], replicates="independent")
    ((term, others),) = selector.aliases_.items()
    assert (selector.selected_terms_, sorted([term, *others])) == ([term], [(0, 1), (2, 3)])


@pytest.mark.parametrize("procedure", ["blocks", "published"])
@pytest.mark.filterwarnings("ignore:The published procedure")
def test_memory_is_not_rows_by_candidates(procedure):
    X, y = simulate(150, 2000)
    tracemalloc.start()
    selector = select(X, y, procedure=procedure)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) * selector.n_candidates_ / 3


def test_observers_follow_the_passes():
    events = []

    class Observer:
        @hookimpl
        def rase_fit_start(self, run):
            events.append(run.record.params["block_size"])

        @hookimpl
        def rase_progress(self, run, done, total):
            events.append((done, total))

        @hookimpl
        def rase_round_end(self, run, result):
            events.append(result)

    X, y = simulate()
    selector = select(X, y, plugins=[Observer()], **LEAST_SQUARES)
    first, last = selector.history_
    assert events == [20, (2, 2), first, (4, 4), last]
    assert_array_equal(last.eta, [1, 1, 1, 1, 1, 1, 0, 0])
    assert last.tables["terms"]["term"][-3:] == ["x0 x1", "x2 x5", "x3 x4"]
    assert_allclose(last.metrics["residual_sd"] ** 2, np.sum((y - selector.predict(X)) ** 2) / 188)
    trace = pd.DataFrame(selector.trace_)
    nominated = [trace[side][trace["outcome"] == f"nominate {side}"] for side in ("left", "right")]
    assert set(pd.concat(nominated)) >= {"x0 x1", "x2 x5", "x3 x4"}


def test_recorded_seed_repeats_the_fit():
    X, y = simulate()
    selector = select(X, y, random_state=None)
    assert select(X, y, selector.record_.seed).trace_ == selector.trace_


@pytest.mark.parametrize(
    "params", [{}, {"procedure": "published"}, {"degree": 1}, {"terms": [(0, 1), (2, 2)]}]
)
def test_recorded_spec_repeats_the_fit(params):
    X, y = simulate()
    first = select(X, y, random_state=None, **params)
    spec = json.loads(json.dumps(first.record_.spec))
    again = select(X, y, **{name: value_of(item) for name, item in spec.items()})
    assert (again.trace_, again.record_.spec) == (first.trace_, spec)
    assert_array_equal(again.pvalues_, first.pvalues_)


def test_frames_are_read_as_the_other_estimators_read_them():
    X, y = simulate(3, terms=[(0, 1)])
    table, y = pd.DataFrame(X, columns=[7157, 672, 1956]), pd.Series(y)
    selector = select(table, y, terms=[(7157, 672), (672, 1956)], base_terms=[(7157,)])
    assert list(selector.get_feature_names_out(table.columns)) == ["7157", "7157 672"]
    with pytest.raises(ValueError, match="same order"):
        selector.predict(table[[672, 7157, 1956]])
    with pytest.raises(ValueError, match="same index in different orders"):
        select(table, y[::-1])
    with pytest.raises(ValueError, match="same index in different orders"):
        selector.score(table, y[::-1])
    table.loc[3, 672] = np.nan
    with pytest.raises(ValueError, match="NaN in the columns '672'"):
        select(table, y)


def test_skops_round_trip():
    X, y = simulate()
    selector = select(X, y)
    saved = skops.io.dumps(selector)
    untrusted = skops.io.get_untrusted_types(data=saved)
    assert not [name for name in untrusted if "_terms" in name and "Selector" not in name]
    loaded = skops.io.loads(saved, trusted=untrusted)
    assert_array_equal(loaded.predict(X), selector.predict(X))
    assert loaded.selected_terms_ == TRUE_TERMS


@pytest.mark.parametrize(
    ("shape", "params", "message"),
    [
        ((30, 5000), {}, "12,497,500 candidate terms"),
        ((200, 100), {"degree": 10}, "more than max_candidates"),
        ((30, 40), {}, r"at least 44 rows.*base_terms=\[\]"),
        ((30, 6), {"terms": [(0, 6)]}, "6, which is not an index from 0 to 5"),
        ((30, 6), {"terms": (0, 1)}, "list of tuples"),
        ((30, 6), {"terms": [()]}, "empty term"),
        ((30, 6), {"base_terms": "quadratic"}, "base_terms must be a list"),
        ((30, 6), {"procedure": "printed"}, "procedure"),
        ((30, 6), {"replicates": True}, "replicates must be one of"),
        ((30, 6), {"errors": "hc3"}, "errors must be one of"),
        ((30, 6), {"groups": [0, 1]}, "X has 30 rows, but groups has 2"),
        ((30, 6), {"alpha": 1}, "alpha"),
        ((30, 6), {"block_size": 0}, "block_size"),
    ],
)
def test_refusals_name_the_cause(shape, params, message):
    with pytest.raises(ValueError, match=message):
        select(*simulate(shape[1], shape[0]), **params)


def test_units_that_lose_the_terms_are_refused():
    X, y = simulate()
    with pytest.raises(ValueError, match="Use center=True"):
        select(X + 1e8, y, center=False)
    with pytest.raises(ValueError, match="Rescale X"):
        select(X * 1e-200, y)


def test_labels_are_refused_by_name():
    with pytest.raises(ValueError, match="needs a numeric y"):
        select(simulate()[0], ["low", "high"] * 100)
