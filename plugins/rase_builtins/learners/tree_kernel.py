"""Kernels that grow, prune and apply CART trees.

Gini impurity is the variance of the class indicators, so one scan serves classes and numeric
responses. An entry of a sorted list packs a row's rank in the feature above its row number.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from rase_builtins.kernels.jit import kernel, subroutine
from rase_builtins.kernels.simd import item
from rase_core.arrays import Array

RANK_SHIFT = np.uint64(32)
ROW_MASK = np.uint64(2**32 - 1)
_ONE = np.uint64(1)
MARGIN = 1 + 1e-9  # rounding must not decide between equal splits
LEAST_GAIN = 1e-14
NEGLIGIBLE = 1e-12  # a risk, for each unit of weight


class Training(NamedTuple):
    """Each column's values and sorted entries, and the rows' targets, of shape (outputs, n)."""

    columns: Array
    entries: Array
    targets: Array
    weights: Array


class Limits(NamedTuple):
    """When growth stops, and what a split must save."""

    min_split: int
    min_leaf: int
    max_depth: int
    complexity: float


class Trees(NamedTuple):
    """Node arrays of shape (B, nodes). A row goes to ``child + (x[feature] > threshold)``.

    A leaf is its own child, with an infinite threshold. ``value`` has a last axis of outputs.
    """

    feature: Array
    threshold: Array
    child: Array
    value: Array
    depth: Array


class Scratch(NamedTuple):
    """The kernel's working arrays. Nodes at even and odd depths use the two ``lists``."""

    lists: Array
    goes_right: Array
    residual: Array
    other_outputs: Array
    spans: Array
    cost: Array
    cut: Array


@subroutine
def summarise(training: Training, entries: Array, value: Array) -> tuple[float, float]:
    """Set a node's mean targets, and return its weight and its risk as a leaf."""
    total = squares = top = 0.0
    for t in range(len(value)):
        total = sums = squares = 0.0
        for entry in entries:
            row = entry & ROW_MASK
            weight, target = training.weights[row], training.targets[t, row]
            total, sums, squares = (
                total + weight,
                sums + weight * target,
                squares + weight * target**2,
            )
        value[t] = sums / total
        top = max(top, value[t])
    return total, total * (1 - top) if len(value) > 1 else squares - total * value[0] ** 2


@subroutine
def _add_other_outputs(entries: Array, residual: Array, squares: Array) -> None:
    """Sum, for each cut, the squared left totals of every output but the first."""
    for t in range(1, len(residual)):
        running = 0.0
        for at in range(len(entries)):
            running += residual[t, entries[at] & ROW_MASK]
            squares[at] = running * running + (squares[at] if t > 1 else 0.0)


@subroutine
def _best_cut(
    entries: Array,
    residual: Array,
    weights: Array,
    others: Array,
    total: float,
    min_leaf: int,
    best: float,
    cut: Array,
) -> float:
    """Return the gain that beats ``best`` along a feature. ``cut[0]`` gets its left rows, or 0."""
    running = left = 0.0
    for at in range(min_leaf - 1):
        running += residual[entries[at] & ROW_MASK]
        left += weights[entries[at] & ROW_MASK]
    cut[0], bar = 0, best * MARGIN
    for at in range(min_leaf - 1, len(entries) - min_leaf):
        entry = item(entries, (at,))
        running += residual[entry & ROW_MASK]
        left += weights[entry & ROW_MASK]
        squares, balance = running * running + item(others, (at,)), left * (total - left)
        if squares > bar * balance and (entry ^ item(entries, (at + 1,))) >> RANK_SHIFT:
            # Without a store here, LLVM drops the branch and divides on every row.
            best, cut[0] = squares / balance, at + 1
            bar = best * MARGIN
    return best


@subroutine
def _partition(source: Array, goes_right: Array, n_left: int, target: Array) -> None:
    left, right = uint64(0), uint64(n_left)
    for entry in source:
        side = uint64(goes_right[entry & ROW_MASK])
        target[left + ((right - left) & (uint64(0) - side))] = entry
        left, right = left + _ONE - side, right + side


@subroutine
def split_lists(
    source: Array,
    span: tuple[int, int],
    by: int,
    n_left: int,
    count: int,
    goes_right: Array,
    target: Array,
) -> None:
    """Copy a node's first ``count`` lists, with the first ``n_left`` rows of list ``by`` ahead."""
    start, stop = span
    for at, entry in enumerate(source[by, start:stop]):
        goes_right[entry & ROW_MASK] = at >= n_left
    for a in range(count):
        _partition(source[a, start:stop], goes_right, n_left, target[a, start:stop])


@subroutine
def between(low: float, high: float) -> float:
    """Return a threshold just past the middle, so that a value there goes left in any units."""
    middle = low + (high - low) * 0.500001
    return middle if middle < high else low


@subroutine
def _grow(
    training: Training, subspace: Array, limits: Limits, s: Scratch, trees: Trees, b: int
) -> None:
    n_outputs, n_rows = training.targets.shape
    n_scans = n_outputs if n_outputs > 2 else 1  # two indicators mirror each other
    feature, threshold, child = trees.feature[b], trees.threshold[b], trees.child[b]
    s.spans[0, 0], s.spans[0, 1], s.spans[0, 2] = 0, n_rows, 0
    node, n_nodes, price, negligible = 0, 1, 0.0, 0.0
    while node < n_nodes:
        start, stop, depth = s.spans[node, 0], s.spans[node, 1], s.spans[node, 2]
        lists = s.lists[depth % 2]
        if node == 0:
            for a, j in enumerate(subspace):
                for at in range(n_rows):
                    lists[a, at] = training.entries[j, at]
        total, risk = summarise(training, lists[0, start:stop], trees.value[b, node])
        if node == 0:
            price, negligible = limits.complexity * risk, NEGLIGIBLE * total
        feature[node], threshold[node], child[node], s.cost[node] = subspace[0], np.inf, node, risk
        best, best_at, best_cut = LEAST_GAIN, 0, 0
        is_large = stop - start >= max(limits.min_split, 2 * limits.min_leaf)
        if is_large and depth < limits.max_depth and risk > price + negligible:
            for t in range(n_scans):
                mean = trees.value[b, node, t]
                for entry in lists[0, start:stop]:
                    row = entry & ROW_MASK
                    s.residual[t, row] = training.weights[row] * (training.targets[t, row] - mean)
            for a in range(len(subspace)):
                entries = lists[a, start:stop]
                if n_scans > 1:
                    _add_other_outputs(entries, s.residual, s.other_outputs)
                best = _best_cut(
                    entries,
                    s.residual[0],
                    training.weights,
                    s.other_outputs,
                    total,
                    limits.min_leaf,
                    best,
                    s.cut,
                )
                if s.cut[0]:
                    best_at, best_cut = a, s.cut[0]
        if best_cut:
            j, entries = subspace[best_at], lists[best_at, start:stop]
            low = training.columns[j, entries[best_cut - 1] & ROW_MASK]
            high = training.columns[j, entries[best_cut] & ROW_MASK]
            feature[node], threshold[node], child[node] = j, between(low, high), n_nodes
            will_split = max(best_cut, len(entries) - best_cut) >= limits.min_split
            count, target = len(subspace) if will_split else 1, s.lists[1 - depth % 2]
            split_lists(lists, (start, stop), best_at, best_cut, count, s.goes_right, target)
            for first, last in ((start, start + best_cut), (start + best_cut, stop)):
                s.spans[n_nodes, 0], s.spans[n_nodes, 1], s.spans[n_nodes, 2] = (
                    first,
                    last,
                    depth + 1,
                )
                n_nodes += 1
        node += 1
    # Prune from the leaves up: a split stays if the risk that it saves pays for it.
    for node in range(n_nodes - 1, -1, -1):
        left, height = child[node], 0
        if left != node:
            cost = s.cost[left] + s.cost[left + 1] + price
            if cost < s.cost[node] - negligible or price == 0:
                s.cost[node], height = cost, 1 + max(s.spans[left, 2], s.spans[left + 1, 2])
            else:
                threshold[node], child[node] = np.inf, node
        s.spans[node, 2] = height
    trees.depth[b] = s.spans[0, 2]


@kernel
def grow(
    training: Training, features: Array, sizes: Array, limits: Limits, s: Scratch, trees: Trees
) -> None:
    """Fit one tree on each subspace."""
    for b in range(len(sizes)):
        _grow(training, features[b, : sizes[b]], limits, s, trees, b)


@kernel
def find_leaves(trees: Trees, columns: Array, leaves: Array) -> None:
    """Set ``leaves[b, i]``, which starts at 0, to the position of row i's leaf among all nodes."""
    for b in range(len(leaves)):
        feature, threshold, child = trees.feature[b], trees.threshold[b], trees.child[b]
        nodes = leaves[b]
        # All the rows go down a level together, which takes no branch.
        for _ in range(trees.depth[b]):
            for i in range(len(nodes)):
                node = uint64(nodes[i])
                nodes[i] = child[node] + (columns[uint64(feature[node]), i] > threshold[node])
        for i in range(len(nodes)):
            nodes[i] += b * len(child)
