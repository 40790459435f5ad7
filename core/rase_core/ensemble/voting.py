"""From vote shares to classes.

With two classes the threshold is a number alpha, and class 1 wins where its share exceeds it.
With more it is an offset for each class, and the largest share less its offset wins.
"""

import numpy as np

from rase_core.arrays import Array

type Threshold = float | Array
_MOST_SWEEPS = 10
_STANDARD_ERRORS = 2.5  # more than for one test, since the best of many thresholds is tested


def majority(n_classes: int) -> Threshold:
    """Return the threshold at which the largest share wins."""
    return 0.5 if n_classes == 2 else np.zeros(n_classes)


def recentre(shares: Array, threshold: Threshold) -> Array:
    """Turn shares into probabilities whose largest is the class that the threshold picks."""
    if isinstance(threshold, float):
        above = shares[:, 1] - threshold
        positive = (0.5 + 0.5 * above / np.where(above > 0, 1 - threshold, threshold)).clip(0, 1)
        return np.column_stack([1 - positive, positive])
    shifted = shares + (threshold.max() - threshold)
    return shifted / shifted.sum(axis=1, keepdims=True)


def error_rate(shares: Array, threshold: Threshold, y: Array, weights: Array) -> float:
    """Return the weighted share of the rows that the threshold gets wrong."""
    return float(np.average(recentre(shares, threshold).argmax(axis=1) != y, weights=weights))


def _best_cut(values: Array, cost: Array, low: float, high: float) -> float:
    """Minimise the total ``cost`` of the values above a cut. Of equal cuts, take the middle one."""
    edges, level = np.unique(
        np.append(values.round(12).clip(low, high), [low, high]), return_inverse=True
    )
    cuts = (edges[:-1] + edges[1:]) / 2
    totals = np.bincount(level[:-2], cost, len(edges))[:0:-1].cumsum()[::-1]
    best = cuts[totals <= totals.min() + 1e-9]
    middle = best[[(len(best) - 1) // 2, len(best) // 2]]
    return float(middle[np.abs(middle - (low + high) / 2).argmin()])


def best_threshold(shares: Array, y: Array, weights: Array) -> Threshold:
    """Minimise the weighted error: exactly for two classes, and else one offset at a time."""
    n_classes = shares.shape[1]
    if n_classes == 2:
        return _best_cut(shares[:, 1], np.where(y == 1, -weights, weights), 0.0, 1.0)
    offsets = np.zeros(n_classes)
    lowest = error_rate(shares, offsets, y, weights)
    for _ in range(_MOST_SWEEPS):
        before = lowest
        for k in dict.fromkeys(y.tolist()):  # in the order met, whatever the classes are called
            rivals = shares - offsets
            rivals[:, k] = -np.inf
            cost = weights * ((y != k).astype(float) - (y != rivals.argmax(axis=1)))
            trial = offsets.copy()
            trial[k] = _best_cut(shares[:, k] - rivals.max(axis=1), cost, -1.0, 1.0)
            if (error := error_rate(shares, trial, y, weights)) < lowest - 1e-12:
                offsets, lowest = trial, error
        if lowest == before:
            break
    return offsets


def safe_threshold(shares: Array, y: Array, weights: Array) -> Threshold:
    """Return the best threshold if it beats the majority by more than chance would, else that."""
    plain, best = majority(shares.shape[1]), best_threshold(shares, y, weights)
    wrong_before, wrong_after = (recentre(shares, t).argmax(axis=1) != y for t in (plain, best))
    gains = weights * (wrong_before.astype(float) - wrong_after)
    chance = _STANDARD_ERRORS * np.sqrt((shares.shape[1] - 1) * gains @ gains)
    return best if gains.sum() > chance else plain
