"""The kernel that predicts each row from the tree grown on all the others.

Those n trees mostly have the same nodes, so they are grown together. A node holds all its rows,
and is visited once for all the *queries*: the left-out rows whose trees have that node. One row
changes a cut's gain by little, so only a few cuts are tried for each query.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from rase_builtins.kernels.jit import kernel, subroutine
from rase_builtins.kernels.simd import item
from rase_builtins.learners.tree_kernel import (
    LEAST_GAIN,
    MARGIN,
    NEGLIGIBLE,
    RANK_SHIFT,
    ROW_MASK,
    Limits,
    Training,
    between,
    split_lists,
    summarise,
)
from rase_core.arrays import Array

_ENTER, _SPLIT, _LEAVE = range(3)
_NO_CUT = -1


class Scratch(NamedTuple):
    """The kernel's working arrays. Those from ``lists`` on have an axis for the node's depth.

    A cut is coded as the feature's position times n, plus the number of rows on its left.
    ``sums[c]`` has the left residuals of each output, and last the left weight.
    ``ceilings[c]`` bounds the cut's gain without any one row.
    """

    tasks: Array
    queries: Array
    choice: Array
    price: Array
    goes_right: Array
    cuts: Array
    ceilings: Array
    sums: Array
    lists: Array
    mean: Array
    total: Array
    own_weight: Array  # 0 for a query that is not among the node's rows
    risk: Array
    below: Array  # the cost of the children, or infinity for a leaf

    @classmethod
    def empty(cls, n_outputs: int, n_rows: int, width: int, limits: Limits) -> Scratch:
        """Allocate for one subspace."""
        depths = min(limits.max_depth, n_rows // limits.min_leaf) + 1
        return cls(
            np.empty((depths * (n_rows + 3), 7), np.int64),
            np.arange(n_rows),
            np.empty(n_rows, np.int64),
            np.empty(n_rows),
            np.empty(n_rows, np.uint8),
            np.empty(width * n_rows, np.int64),
            np.empty(width * n_rows),
            np.empty((width * n_rows + 1, (n_outputs if n_outputs > 2 else 1) + 1)),
            np.empty((depths, width, n_rows), np.uint64),
            np.empty((depths, n_outputs)),
            np.empty(depths),
            *(np.empty((depths, n_rows)) for _ in range(3)),
        )


@subroutine
def _mean_without(training: Training, s: Scratch, depth: int, i: int, t: int) -> float:
    weight, mean = s.own_weight[depth, i], s.mean[depth, t]
    return mean - weight * (training.targets[t, i] - mean) / (s.total[depth] - weight)


@subroutine
def _risk_without(training: Training, s: Scratch, depth: int, i: int, risk: float) -> float:
    weight, top = s.own_weight[depth, i], 0.0
    if not weight:
        return risk
    rest = s.total[depth] - weight
    if len(training.targets) == 1:
        error = training.targets[0, i] - s.mean[depth, 0]
        return risk - weight * error * error * s.total[depth] / rest
    for t in range(len(training.targets)):
        top = max(top, _mean_without(training, s, depth, i, t))
    return rest * (1 - top)


@subroutine
def _shortlist(
    training: Training, s: Scratch, depth: int, start: int, stop: int, size: int, min_leaf: int
) -> int:
    """List the cuts that could be the best without some row, and return their number."""
    n_rows, last, total, mean = len(s.price), s.sums.shape[1] - 1, s.total[depth], s.mean[depth]
    heaviest = reach = 0.0  # one row moves the left residuals by at most the reach
    for entry in s.lists[depth, 0, start:stop]:
        row, squares = entry & ROW_MASK, 0.0
        for t in range(last):
            squares += (training.targets[t, row] - mean[t]) ** 2
        heaviest = max(heaviest, training.weights[row])
        reach = max(reach, training.weights[row] * np.sqrt(squares))

    count, floor = 0, 0.0  # whichever row is left out, some cut gains the floor
    for a in range(size):
        entries, left, first = s.lists[depth, a, start:stop], 0.0, 0.0
        for t in range(1, last):
            s.sums[count, t] = 0.0
        for at in range(len(entries) - min_leaf):
            row = item(entries, (at,)) & ROW_MASK
            left += training.weights[row]
            first += training.weights[row] * (training.targets[0, row] - mean[0])
            squares = first * first
            for t in range(1, last):
                s.sums[count, t] += training.weights[row] * (training.targets[t, row] - mean[t])
                squares += s.sums[count, t] ** 2
            length, right = np.sqrt(squares), total - left
            least_balance = max(left - heaviest, 0.0) * max(right - heaviest, 0.0)
            if (length + reach) ** 2 < floor * least_balance or at + 1 < min_leaf:
                continue
            if (entries[at] ^ entries[at + 1]) >> RANK_SHIFT:
                s.cuts[count], s.sums[count, last] = a * n_rows + at + 1, left
                s.ceilings[count] = (length + reach) ** 2 / least_balance
                s.sums[count, 0] = first
                for t in range(1, last):
                    s.sums[count + 1, t] = s.sums[count, t]
                count += 1
                if min_leaf <= at < len(entries) - min_leaf - 1:  # allowed without any one row
                    floor = max(floor, max(length - reach, 0.0) ** 2 / (left * right))

    n_kept = 0
    for c in range(count):
        if not s.ceilings[c] < floor:
            s.cuts[n_kept] = s.cuts[c]
            for t in range(last + 1):
                s.sums[n_kept, t] = s.sums[c, t]
            n_kept += 1
    return n_kept


@subroutine
def _best_without(
    training: Training,
    s: Scratch,
    depth: int,
    span: Array,
    subspace: Array,
    n_cuts: int,
    min_leaf: int,
    i: int,
) -> int:
    """Return the best of the listed cuts without row i, with that row on the side that it takes."""
    n_rows, last, weight = len(s.price), s.sums.shape[1] - 1, s.own_weight[depth, i]
    start, stop = span[0], span[1]
    rest, best, choice = s.total[depth] - weight, LEAST_GAIN, int64(_NO_CUT)
    a = first = int64(0)
    for c in range(n_cuts):
        while s.cuts[c] >= first + n_rows:
            a, first = a + 1, first + n_rows
        n_left, column = s.cuts[c] - first, training.columns[subspace[a]]
        is_left = column[i] <= column[s.lists[depth, a, start + n_left - 1] & ROW_MASK]
        if weight and (n_left if is_left else stop - start - n_left) == min_leaf:
            continue
        left = s.sums[c, last] - weight * is_left
        shift, squares = weight * (left / rest - is_left), 0.0
        for t in range(last):
            squares += (s.sums[c, t] + shift * (training.targets[t, i] - s.mean[depth, t])) ** 2
        if squares > best * MARGIN * left * (rest - left):
            best, choice = squares / (left * (rest - left)), s.cuts[c]
    if choice == _NO_CUT or not weight:
        return choice

    # Beside the cut, the row falls in the gap between the others, which is halved.
    entries, column = s.lists[depth, choice // n_rows], training.columns[subspace[choice // n_rows]]
    high = start + choice % n_rows
    was_left, was_right = (entries[high - 1] & ROW_MASK) == i, (entries[high] & ROW_MASK) == i
    below, above = entries[high - 1 - was_left] & ROW_MASK, entries[high + was_right] & ROW_MASK
    is_right = column[i] > between(column[below], column[above])
    return choice - (was_left and is_right) + (was_right and not is_right)


@subroutine
def _enter(training: Training, subspace: Array, limits: Limits, s: Scratch, task: Array) -> None:
    """Find each query's risk and cut at a node."""
    depth, start, stop, queries = task[1], task[2], task[3], s.queries[task[4] : task[5]]
    entries = s.lists[depth, 0, start:stop]
    s.total[depth], risk = summarise(training, entries, s.mean[depth])
    for i in queries:
        s.own_weight[depth, i] = 0.0
    for entry in entries:
        s.own_weight[depth, entry & ROW_MASK] = training.weights[entry & ROW_MASK]
    n_cuts, plain, negligible = -1, int64(-2), NEGLIGIBLE * s.total[0]
    for i in queries:
        s.risk[depth, i] = _risk_without(training, s, depth, i, risk)
        if depth == 0:
            s.price[i] = limits.complexity * s.risk[0, i]
        is_inside = s.own_weight[depth, i] > 0
        is_large = stop - start - is_inside >= max(limits.min_split, 2 * limits.min_leaf)
        s.choice[i] = _NO_CUT
        if is_large and depth < limits.max_depth and s.risk[depth, i] > s.price[i] + negligible:
            if n_cuts < 0:
                n_cuts = _shortlist(training, s, depth, start, stop, len(subspace), limits.min_leaf)
            if is_inside or plain < _NO_CUT:
                s.choice[i] = _best_without(
                    training, s, depth, task[2:], subspace, n_cuts, limits.min_leaf, i
                )
                plain = plain if is_inside else s.choice[i]
            else:  # the queries outside the node all take one cut
                s.choice[i] = plain
        s.below[depth, i] = np.inf if s.choice[i] == _NO_CUT else 0.0


@subroutine
def _leave(training: Training, s: Scratch, task: Array, out: Array) -> None:
    """Prune a node for each query. A leaf overwrites what the nodes below it predicted."""
    depth = task[1]
    for i in s.queries[task[4] : task[5]]:
        cost, risk = s.below[depth, i] + s.price[i], s.risk[depth, i]
        if not cost < (risk - NEGLIGIBLE * s.total[0] if s.price[i] else np.inf):
            cost = risk
            for t in range(out.shape[1] * (s.own_weight[depth, i] > 0)):
                out[i, t] = _mean_without(training, s, depth, i, t)
        if depth:
            s.below[depth - 1, i] += cost


@subroutine
def _push(tasks: Array, top: int, task: tuple[int, ...]) -> int:
    """Add (kind, depth, the span of the rows, the span of the queries, cut) to the stack."""
    for at in range(len(task)):
        tasks[top, at] = task[at]
    return top + 1


@subroutine
def _gather_alike(queries: Array, choice: Array) -> int:
    """Move the queries that chose as the first did to the front, and return their number."""
    count, cut = 0, choice[queries[0]]
    for at in range(len(queries)):
        if choice[queries[at]] == cut:
            queries[count], queries[at] = queries[at], queries[count]
            count += 1
    return count


@kernel
def leave_one_out(
    training: Training, features: Array, sizes: Array, limits: Limits, s: Scratch, out: Array
) -> None:
    """Set ``out[b, i]`` to the mean targets of row i's leaf, in the tree grown without it."""
    n_rows, zero = len(s.price), int64(0)
    enter, split, leave = int64(_ENTER), int64(_SPLIT), int64(_LEAVE)
    for b in range(len(sizes)):
        subspace = features[b, : sizes[b]]
        for a, j in enumerate(subspace):
            for at in range(n_rows):
                s.lists[0, a, at] = training.entries[j, at]
        top = _push(s.tasks, zero, (enter, zero, zero, n_rows, zero, n_rows, zero))
        while top:
            top -= 1
            task = s.tasks[top]
            kind, depth, start, stop = task[0], task[1], task[2], task[3]
            first, last, cut = task[4], task[5], task[6]
            if kind == _LEAVE:
                _leave(training, s, task, out[b])
            elif kind == _SPLIT:
                source, target, n_left = s.lists[depth], s.lists[depth + 1], cut % n_rows
                span, goes_right = (start, stop), s.goes_right
                split_lists(source, span, cut // n_rows, n_left, len(subspace), goes_right, target)
                for low, high in ((start, start + n_left), (start + n_left, stop)):
                    top = _push(s.tasks, top, (enter, depth + 1, low, high, first, last, zero))
            else:
                _enter(training, subspace, limits, s, task)
                top = _push(s.tasks, top, (leave, depth, start, stop, first, last, zero))
                while first < last:
                    end = first + _gather_alike(s.queries[first:last], s.choice)
                    cut = s.choice[s.queries[first]]
                    if cut != _NO_CUT:
                        top = _push(s.tasks, top, (split, depth, start, stop, first, end, cut))
                    first = end
