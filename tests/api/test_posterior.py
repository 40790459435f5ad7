"""The selector's kernels and sampler, against least squares and against enumeration."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

from rase_builtins.targets import Classes, Numbers
from rase_core.protocols.prepare import prepare
from rase_plugins._evidence.discoveries import q_values
from rase_plugins._evidence.model import Model
from rase_plugins._evidence.model_kernel import sweep
from rase_plugins._evidence.pool import Pool
from rase_plugins._evidence.priors import prior_of
from rase_plugins._evidence.working import WorkingRows

EVEN = np.full(4, 0.25)


def pool_of(X, y, target=None, weights=None, groups=None):
    data = prepare(X, y, target or Numbers(), weights, groups)
    return Pool(data, WorkingRows.of(data), data.distinct_features)


def log_evidence(pool, terms, g):
    """The textbook formula, from a weighted fit to the terms' plain values."""
    data, weights = pool.data, pool.data.weights
    y = data.target.scores(data.y).reshape(data.n_samples, -1)[:, : len(pool.along)]
    root = np.sqrt(weights)[:, None]
    total = left = root * (y - np.average(y, axis=0, weights=weights))
    if terms:
        design = pool.functions(terms).T
        left = root * (y - LinearRegression().fit(design, y, weights).predict(design))
    kept = (total.T @ total + g * left.T @ left) / (1 + g)
    misfit = np.log(np.linalg.det(kept) / np.linalg.det(total.T @ total))
    return -(pool.rows.n_independent * misfit + len(terms) * y.shape[1] * np.log1p(g)) / 2


@given(st.integers(0, 999), st.sampled_from([0, 2, 4]), st.booleans())
def test_adding_and_removing_terms_matches_refitting(seed, n_classes, is_weighted):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(70, 5)) + rng.normal(size=(70, 1))
    y, target = X[:, 0] + rng.normal(size=70), Numbers()
    if n_classes:
        y, target = y.argsort().argsort() * n_classes // 70, Classes(np.arange(n_classes))
    pool = pool_of(X, y, target, rng.uniform(1, 3, 70) if is_weighted else None)
    pool.add_products([(0, 1), (1, 2, 3)], np.ones(70))
    model, prior = Model(pool), prior_of(pool, 30, EVEN)
    *chosen, extra = rng.permutation(len(pool.vectors))[:8].tolist()
    assert all(map(model.add, chosen))
    for term in chosen[1:4]:
        model.remove(term)
    before, after = (log_evidence(pool, [*model.terms, *more], 30) for more in ([], [extra]))
    assert model.log_evidence(30) == pytest.approx(before, abs=2e-3)

    sizes = [len({*model.features, *more} - {-1}) for more in ([], pool.members[:, extra])]
    price = prior.log_odds[extra] + np.diff(prior.prices[sizes])[0]
    assert model.log_odds(prior)[extra] == pytest.approx(after - before + price, abs=2e-3)
    assert (model.log_odds(prior)[model.terms] < -1e9).all()


def test_sweeps_draw_from_the_exact_posterior():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(40, 4)) + rng.normal(size=(40, 1)) > 0).astype(float)
    pool = pool_of(X, X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=40))
    pool.add_products([(0, 1), (2, 3)], np.ones(40))
    real = np.flatnonzero(pool.vectors.any(axis=1)).tolist()
    assert len(real) == 6  # a column of two values has only its line
    prior, exact, total = prior_of(pool, 8, np.ones(4)), np.zeros(4), 0
    for terms in (list(c) for size in range(7) for c in combinations(real, size)):
        features = list(set(pool.members[:, terms].flat) - {-1})
        weight = np.exp(
            log_evidence(pool, terms, 8) + prior.log_odds[terms].sum() + prior.prices[len(features)]
        )
        exact[features], total = exact[features] + weight, total + weight
    model, counts, n_slots = Model(pool), np.zeros(4), len(Model(pool).fit.slots)
    for _ in range(20_000):
        sweep(model.fit, prior, rng.permutation(n_slots), rng.random(n_slots))
        counts[model.features] += 1
    assert 0.05 < (exact / total).min() < (exact / total).max() < 0.99
    np.testing.assert_allclose(counts / 20_000, exact / total, atol=0.02)


@given(st.lists(st.integers(0, 20), min_size=1, max_size=30))
def test_a_q_value_is_the_expected_false_share_of_its_list(twentieths):
    probabilities = np.array(twentieths) / 20
    for probability, q in zip(probabilities, q_values(probabilities), strict=True):
        listed = probabilities[probabilities >= probability]
        assert q == pytest.approx(1 - (listed.mean() if probability > 0.5 else probability))


def test_replicates_count_as_their_subjects_and_unrelated_rows_as_themselves():
    rng, groups = np.random.default_rng(0), np.arange(400) // 4
    X = rng.normal(size=(400, 2))
    shared, own = (
        pool_of(X, y, groups=groups).rows.n_independent
        for y in (rng.normal(size=100)[groups], rng.normal(size=400))
    )
    assert shared == pytest.approx(99)
    assert own > 330


def test_a_rare_value_beside_a_rare_class_needs_more_evidence():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=300), np.arange(300) < 4])
    pool = pool_of(X, (rng.random(300) < 0.08).astype(np.int32), Classes(np.arange(2)))
    common, rare = pool.log_odds[pool.lines(np.arange(2))]
    assert rare < common - 2 < -2
