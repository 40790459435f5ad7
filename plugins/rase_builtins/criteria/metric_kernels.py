"""Kernels of the metrics. Probabilities come with shape (B, K, rows)."""

import numpy as np

from rase_builtins.kernels.jit import kernel
from rase_core.arrays import Array


@kernel
def weighted_mistakes(labels: Array, y: Array, weights: Array, out: Array) -> None:
    """Set ``out[b]`` to the total weight of the rows that candidate b gets wrong."""
    for b in range(len(labels)):
        total = 0.0
        for i in range(len(y)):
            total += weights[i] * (labels[b, i] != y[i])
        out[b] = total


@kernel
def weighted_squares(values: Array, targets: Array, weights: Array, out: Array) -> None:
    """Set ``out[b]`` to the sum over k and i of ``w[i] (values[b, k, i] - targets[k, i])^2``."""
    for b in range(len(values)):
        total = 0.0
        for k in range(len(targets)):
            for i in range(len(weights)):
                total += weights[i] * (values[b, k, i] - targets[k, i]) ** 2
        out[b] = total


@kernel
def concordance(scores: Array, order: Array, positive: Array, negative: Array, out: Array) -> None:
    """Add to ``out[b]`` the weight of pairs in which the positive row scores higher; ties half."""
    for b in range(len(scores)):
        total = below = tied_positive = tied_negative = 0.0
        previous = np.nan
        for i in order[b]:
            if scores[b, i] != previous:
                total += tied_positive * (below + 0.5 * tied_negative)
                below += tied_negative
                previous, tied_positive, tied_negative = scores[b, i], 0.0, 0.0
            tied_positive += positive[i]
            tied_negative += negative[i]
        out[b] += total + tied_positive * (below + 0.5 * tied_negative)
