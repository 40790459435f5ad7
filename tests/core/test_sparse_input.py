"""A sparse matrix gives what its dense form gives, and a large one is never made dense."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import rase_plugins as rase
from rase_builtins.targets import Numbers
from rase_core.protocols.prepare import prepare
from rase_core.protocols.store import SparseColumns


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("dtype", [bool, np.int32, np.float32])
@pytest.mark.parametrize("n_features", [3, 9000])
def test_sparse_rows_are_prepared_as_dense_ones(kind, dtype, n_features):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.2, (50, n_features)).astype(dtype)[rng.integers(50, size=70)]
    y, weights = rng.integers(2, size=70).astype(float), rng.integers(3, size=70).astype(float)
    ours, dense = (prepare(each, y, Numbers(), weights) for each in (kind(X), X))
    for field in ("columns", "y", "weights", "groups", "rows", "stored_at", "scale", "twin"):
        np.testing.assert_array_equal(getattr(ours, field), getattr(dense, field))


def counts_and_outcomes():
    """Counts with a gap, a wild cell, a stored zero, and columns that are full, flat or copied."""
    rng = np.random.default_rng(0)
    X = rng.poisson(0.4, (90, 30)).astype(float)
    X[:, 3], X[:, 4], X[:, 5], X[:, 6] = rng.lognormal(size=90), 0, 7, X[:, 1]
    X[5, 7], X[9, 8] = np.nan, 1e9
    signal = X[:, 0] - X[:, 1] + rng.normal(0, 0.5, 90)
    packed = sparse.csr_array(X)
    packed.data[-1] = 0
    times = pd.DataFrame({"event": rng.random(90) < 0.7, "time": np.exp(-signal)})
    return packed, {"classes": signal > 0, "numbers": signal, "times": times}


@pytest.mark.parametrize("rule", ["raw", "filled", "clip", "normal"])
def test_a_sparse_store_holds_what_a_dense_one_does(rule, monkeypatch):
    X, outcomes = counts_and_outcomes()
    dense = prepare(X, outcomes["numbers"], Numbers()).under(rule)
    monkeypatch.setattr("rase_core.protocols.prepare.MOST_MADE_DENSE", 0)
    monkeypatch.setattr("rase_core.protocols.store.SLAB", 1)
    ours = prepare(X, outcomes["numbers"], Numbers()).under(rule)
    assert isinstance(ours.columns, SparseColumns)
    for field in ("X", "center", "scale", "twin"):
        np.testing.assert_array_equal(getattr(ours, field), getattr(dense, field))
    rows, features = np.array([40, 2, 2, 89]), np.array([8, 3, 4, 7])
    np.testing.assert_array_equal(ours.subset(rows).take(features), dense.X[rows][:, features])


@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        (rase.RaSEClassifier(max_samples=40), "classes"),
        (rase.RaSEClassifier(covariates=[3]), "classes"),
        (rase.RaSEClassifier(["logistic", "tree", "gamma", "additive", GaussianNB()]), "classes"),
        (rase.RaSEClassifier.as_published("lda", criterion="nric"), "classes"),
        (rase.RaSEClassifier.as_published("qda"), "classes"),
        (rase.RaSERegressor(), "numbers"),
        (rase.RaSESurvival(), "times"),
        (rase.RaSEScreener(), "numbers"),
        (rase.RaSESelector(), "classes"),
    ],
)
def test_a_sparse_store_gives_the_same_fit(model, outcome, quick, monkeypatch):
    X, outcomes = counts_and_outcomes()
    dense = clone(model).set_params(**quick).fit(X.toarray(), outcomes[outcome])
    monkeypatch.setattr("rase_core.protocols.prepare.MOST_MADE_DENSE", 0)
    ours = clone(dense).fit(X, outcomes[outcome])
    assert ours.record_.digest == dense.record_.digest
    pd.testing.assert_frame_equal(ours.ranking_table(), dense.ranking_table())
    for method in ("predict", "predict_proba"):
        if hasattr(model, method):
            np.testing.assert_allclose(
                getattr(ours, method)(X), getattr(dense, method)(X.toarray()), atol=1e-9
            )


def test_a_large_sparse_table_is_prepared_in_little_memory(monkeypatch):
    monkeypatch.setattr("rase_core.protocols.prepare.MOST_MADE_DENSE", 0)
    monkeypatch.setattr("rase_core.protocols.store.SLAB", 2**14)
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random(5000), rng.integers([[3000], [600]], size=(2, 5000))))
    tracemalloc.start()
    try:
        data = prepare(X, rng.normal(size=X.shape[0]), Numbers())
        data.under("clip"), data.under("normal")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.5 * 8 * X.shape[0] * X.shape[1]


def test_the_default_reads_a_large_sparse_table_in_parts(quick, monkeypatch):
    monkeypatch.setattr("rase_core.protocols.prepare.MOST_MADE_DENSE", 0)
    monkeypatch.setattr("rase_core.protocols.store.SLAB", 2**14)
    sizes, filled = [], SparseColumns._filled

    def noting(store, cells, features):
        sizes.append(cells.shape[0] * cells.shape[1])
        return filled(store, cells, features)

    monkeypatch.setattr(SparseColumns, "_filled", noting)
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.poisson(0.1, (60, 5000)))
    rase.RaSEClassifier(**quick).fit(X, np.arange(60) % 2)
    assert 0 < max(sizes) < 60 * 5000 / 2
