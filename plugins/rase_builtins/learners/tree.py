"""A CART decision tree, for classes and for numeric responses."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_scalar

from rase_builtins.kernels.moments import spread
from rase_builtins.kernels.tiles import check_width
from rase_builtins.learners import tree_kernel, tree_left_out
from rase_builtins.learners.tree_kernel import RANK_SHIFT, Limits, Scratch, Training, Trees
from rase_core.arrays import Array, frozen
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Learner, TableModels, log_of
from rase_core.protocols.storable import Storable
from rase_core.protocols.target import Method


@dataclass(eq=False)
class TreeModels(TableModels, Storable):
    """Fitted trees on the columns ``used``, as `Trees` lays them out."""

    n_features: int
    used: Array
    class_order: Array
    feature: Array
    threshold: Array
    child: Array
    value: Array
    depth: Array

    def check(self) -> None:
        """Refuse a node that leads to no node, or that reads no column."""
        n_used = len(self.require_indices("used", range(self.n_features), None))
        count, n_nodes, n_outputs = self.require_array("value", None, None, None).shape
        self.require_indices("feature", range(n_used), count, n_nodes)
        self.require_indices("depth", range(n_nodes), count)
        self.require_indices("class_order", range(n_outputs), None)
        child = self.require_indices("child", range(n_nodes), count, n_nodes)
        can_go_right = self.require_array("threshold", count, n_nodes) < np.inf
        self.require((child[can_go_right] < n_nodes - 1).all(), "child is out of range")

    def evaluate(self, table: Table, method: Method) -> Array:
        """Return the class, the class shares or the mean response of each row's leaf."""
        check_width(table, self.n_features)
        trees = Trees(
            *map(frozen, (self.feature, self.threshold, self.child, self.value, self.depth))
        )
        leaves = np.zeros((len(self.depth), table.n_samples), np.intp)
        tree_kernel.find_leaves(trees, frozen(table.take(self.used).T), leaves)
        by_node = self.value.reshape(-1, self.value.shape[2])
        if method != "predict":
            return (by_node if method == "predict_proba" else log_of(by_node)).take(leaves, axis=0)
        if not len(self.class_order):
            return by_node.take(leaves)
        return self.class_order[by_node[:, self.class_order].argmax(axis=1)].take(leaves)


class Tree(Learner):
    """CART: splits by Gini impurity or squared error, then prunes by cost and complexity.

    The defaults are rpart's. The default criterion is cross-validation, since training error
    rewards a tree for having more columns to overfit.

    Parameters
    ----------
    min_samples_split : int, default=20
        The fewest rows in a node that is split.
    min_samples_leaf : int, default=7
        The fewest rows in a leaf.
    max_depth : int, default=30
        The most splits between the root and a leaf.
    complexity : float, default=0.01
        The share of the root's error that each split must save (rpart's cp).
    """

    name = "tree"
    published_criterion = "training"
    tasks = ("classification", "regression")
    has_probabilities = True

    def __init__(
        self,
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        max_depth: int = 30,
        complexity: float = 0.01,
    ) -> None:
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.complexity = complexity

    def check_data(self, data: Data) -> None:
        """Check the parameters."""
        for name in ("min_samples_split", "min_samples_leaf", "max_depth"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.complexity, "complexity", Real, min_val=0)

    def fit_batch(self, data: Data, batch: Batch) -> TreeModels:
        """Sort each column in use once, then grow a tree on each subspace."""
        used, features, training = _training(data, batch)
        targets, n_rows, limits = training.targets, data.n_samples, self._limits()
        n_nodes = 2 * max(1, min(n_rows // limits.min_leaf, 2**limits.max_depth))
        shape = (len(batch), n_nodes)
        trees = Trees(
            np.zeros(shape, np.int32),
            np.zeros(shape),
            np.zeros(shape, np.int32),
            np.zeros((*shape, len(targets))),
            np.zeros(len(batch), np.int32),
        )
        scratch = Scratch(
            np.empty((2, batch.width, n_rows), np.uint64),
            np.empty(n_rows, np.uint8),
            np.empty_like(targets),
            np.zeros(n_rows),
            np.empty((n_nodes, 3), np.int64),
            np.empty(n_nodes),
            np.empty(1, np.int64),
        )
        tree_kernel.grow(training, features, batch.sizes, limits, scratch, trees)
        if not data.n_classes:
            trees.value[...] = trees.value * spread(data.y) + data.y.mean()
        # A tied leaf goes to the class met first, whatever the classes are called.
        class_order = np.array(
            list(dict.fromkeys(data.y.tolist())) if data.n_classes else [], np.int32
        )
        return TreeModels(data.n_features, used, class_order, *trees)

    def leave_one_out(self, data: Data, batch: Batch, method: Method) -> Array:
        """Grow the n trees together, so that a node that they share is searched once."""
        _, features, training = _training(data, batch)
        (n_outputs, n_rows), limits = training.targets.shape, self._limits()
        scratch = tree_left_out.Scratch.empty(n_outputs, n_rows, batch.width, limits)
        values = np.empty((len(batch), n_rows, n_outputs))
        tree_left_out.leave_one_out(training, features, batch.sizes, limits, scratch, values)
        if not data.n_classes:
            return values[:, :, 0] * spread(data.y) + data.y.mean()
        shares = values.round(12).clip(0, 1)  # taking a row out of a mean must leave ties tied
        if method != "predict":
            return shares if method == "predict_proba" else log_of(shares)
        is_top = shares == shares.max(axis=2, keepdims=True)
        return np.where(is_top, _first_met_without_each(training.targets), np.inf).argmin(axis=2)

    def _limits(self) -> Limits:
        counts = self.min_samples_split, self.min_samples_leaf, self.max_depth
        return Limits(int(counts[0]), int(counts[1]), int(counts[2]), float(self.complexity))


def _training(data: Data, batch: Batch) -> tuple[Array, Array, Training]:
    """Return the columns in use, the subspaces as positions among them, and the sorted rows."""
    used, local = batch.compact()
    columns = frozen(data.take(used).T)
    if data.n_classes:
        targets = (data.y == np.arange(data.n_classes)[:, None]).astype(float)
    else:
        targets = (data.y[None] - data.y.mean()) / spread(data.y)
    # Of equal splits the first wins, and a copy of a column must take its original's turn.
    turn = np.append(data.twin[used], data.n_features)[local.features].argsort(kind="stable")
    features = frozen(np.take_along_axis(local.features, turn, axis=1))
    return used, features, Training(columns, _sorted_entries(columns), targets, data.weights)


def _first_met_without_each(indicators: Array) -> Array:
    """Return for each row and class the first other row of that class, if there is one."""
    first, second = np.argsort(-indicators, axis=1, kind="stable")[:, :2].T
    return np.where(np.arange(indicators.shape[1])[:, None] == first, second, first)


def _sorted_entries(columns: Array) -> Array:
    order = columns.argsort(axis=1)
    ranks = np.zeros(columns.shape, np.uint64)
    ordered = np.take_along_axis(columns, order, axis=1)
    np.cumsum(ordered[:, 1:] > ordered[:, :-1], axis=1, dtype=np.uint64, out=ranks[:, 1:])
    return ranks << RANK_SHIFT | order.view(np.uint64)
