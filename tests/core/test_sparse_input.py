"""A sparse matrix is prepared as its dense form is, without that form being made."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from rase_builtins.targets import Numbers
from rase_core.protocols.prepare import prepare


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


def test_sparse_rows_are_made_dense_once():
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random(30_000), rng.integers(3000, size=(2, 30_000))))
    tracemalloc.start()
    try:
        data = prepare(X, rng.normal(size=X.shape[0]), Numbers())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.4 * data.columns.nbytes
