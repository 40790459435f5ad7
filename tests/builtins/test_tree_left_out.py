"""The tree's leave-one-out shortcut, against a tree grown without each row."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from rase_builtins.learners.tree import Tree
from rase_builtins.targets import Classes, Numbers
from rase_core.protocols.batch import Batch
from rase_core.protocols.prepare import prepare


def refitted(tree, data, batch, method):
    rows = np.arange(data.n_samples)
    parts = [
        tree.fit_batch(data.subset(rows[rows != i]), batch).evaluate(data.subset([i]), method)
        for i in rows
    ]
    return np.concatenate(parts, axis=1)


@settings(max_examples=100)
@given(
    seed=st.integers(0, 2**31),
    n_rows=st.integers(4, 70),
    n_classes=st.sampled_from([0, 2, 4]),
    decimals=st.sampled_from([0, 1, 8]),
    is_weighted=st.booleans(),
    min_leaf=st.sampled_from([1, 2, 7]),
    max_depth=st.sampled_from([1, 3, 30]),
    complexity=st.sampled_from([0, 0.01, 0.1]),
)
def test_it_equals_refitting(
    seed, n_rows, n_classes, decimals, is_weighted, min_leaf, max_depth, complexity
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8)).round(decimals)
    X[:, 5], X[:, 7] = X[:, 1], rng.normal(size=n_rows)
    y = X[:, 0] * X[:, 1] + rng.normal(size=n_rows)
    target, methods = Numbers(), ["predict"]
    if n_classes:
        y = (y.argsort().argsort() * n_classes // n_rows).astype(np.int32)
        target, methods = Classes(np.arange(n_classes)), ["predict", "predict_proba"]
    data = prepare(X, y, target, rng.lognormal(size=n_rows) if is_weighted else None)
    batch = Batch.of([[0], [1, 5], [0, 1, 2], [2, 3, 4, 6, 7]], 8)
    tree = Tree(3 * min_leaf, min_leaf, max_depth, complexity)
    for method in methods:
        np.testing.assert_allclose(
            tree.leave_one_out(data, batch, method), refitted(tree, data, batch, method), atol=1e-9
        )


@pytest.mark.parametrize("seed", range(3))
def test_without_pruning_it_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(90, 3))
    data = prepare(X, np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(size=90), Numbers())
    theirs = DecisionTreeRegressor(min_samples_split=20, min_samples_leaf=7)
    ours = Tree(complexity=0).leave_one_out(data, Batch.of([[0, 1, 2]], 3), "predict")[0]
    np.testing.assert_allclose(ours, cross_val_predict(theirs, data.X, data.y, cv=LeaveOneOut()))
