"""Kernels that add a term to a least-squares model, take one out, and draw one for each slot.

Arrays over the terms are padded with zeros to whole vectors.
"""

from typing import NamedTuple

import numpy as np
from numba import float32

from rase_builtins.kernels.jit import kernel, subroutine
from rase_builtins.kernels.simd import DOUBLES, item, load, maximum, splat, store, where_less
from rase_builtins.kernels.vector_math import exp_of_negative, log_of_positive
from rase_core.arrays import Array

EMPTY = -1
LEAST_NEW = 1e-3  # of a term's variance, or it is the same as terms that are in
_NEVER = -1e30


class Fit(NamedTuple):
    """A model as a row of slots, and the part of every term that it does not explain.

    ``overlaps[slot]`` has the products of a slot's term with all terms, and ``inverse`` inverts
    those among the slots. ``spare`` and ``along`` are each remainder's squared length, and its
    products with the response. ``uses`` counts each feature's terms; its last entry, for the
    padding of ``members``, is never 0. ``cache`` keeps the overlaps of the terms ``cached``. The
    rest is scratch, as is the last column of ``slopes``.
    """

    vectors: Array
    members: Array
    slots: Array
    overlaps: Array
    inverse: Array
    slopes: Array
    unexplained: Array
    spare: Array
    along: Array
    uses: Array
    cache: Array
    cached: Array
    loading: Array
    weights: Array
    factor: Array
    solved: Array
    odds: Array


class Prior(NamedTuple):
    """Each term's log odds, the log prior of so many features, g, and the number of rows."""

    log_odds: Array
    prices: Array
    g: float
    n_rows: float


@subroutine
def _combine(fit: Fit) -> None:
    """Set ``loading`` to the sum of the filled slots' overlaps, times ``weights``."""
    loading = fit.loading
    loading[:] = 0
    for slot in range(len(fit.slots)):
        if fit.slots[slot] != EMPTY:
            weight, overlaps = fit.weights[slot], fit.overlaps[slot]
            for t in range(len(loading)):
                loading[t] += weight * overlaps[t]


@subroutine
def _shift(fit: Fit, slot: int, scale: float) -> None:
    """Apply the change of rank one that adds a slot's term, or if ``scale`` < 0 removes it."""
    loading, weights, slopes = fit.loading, fit.weights, fit.slopes
    for t in range(len(loading)):
        fit.spare[t] -= scale * loading[t] * loading[t]
    for k in range(len(slopes)):
        own, along = slopes[k, -1], fit.along[k]
        for t in range(len(loading)):
            along[t] -= scale * own * loading[t]
        for other in range(len(slopes)):
            fit.unexplained[k, other] -= scale * own * slopes[other, -1]
        for a in range(len(weights)):
            slopes[k, a] += scale * own * weights[a]
    for a in range(len(weights)):
        if fit.slots[a] != EMPTY:
            for b in range(len(weights)):
                fit.inverse[a, b] += scale * weights[a] * weights[b]
    for feature in fit.members[fit.slots[slot]]:
        fit.uses[feature] += 1 if scale > 0 else -1


@kernel
def add(fit: Fit, slot: int, term: int) -> None:
    """Put a term in an empty slot."""
    line, own = term % len(fit.cached), fit.vectors[term]
    if fit.cached[line] != term:
        fit.cached[line] = term
        for t in range(len(fit.vectors)):
            total, other = float32(0), fit.vectors[t]
            for i in range(len(own)):
                total += own[i] * other[i]
            fit.cache[line, t] = total
    source, target = fit.cache[line], fit.overlaps[slot]
    for t in range(len(target)):
        target[t] = source[t]
    fit.weights[:] = 0
    for a in range(len(fit.slots)):
        if fit.slots[a] != EMPTY:
            for b in range(len(fit.slots)):
                fit.weights[b] -= fit.inverse[a, b] * target[fit.slots[a]]
    fit.slots[slot], fit.weights[slot] = term, 1
    _combine(fit)
    for k in range(len(fit.slopes)):
        fit.slopes[k, -1] = fit.along[k, term]
    _shift(fit, slot, 1 / fit.loading[term])


@kernel
def remove(fit: Fit, slot: int) -> None:
    """Empty a slot."""
    for a in range(len(fit.slots)):
        fit.weights[a] = fit.inverse[slot, a]
    _combine(fit)
    for k in range(len(fit.slopes)):
        fit.slopes[k, -1] = fit.slopes[k, slot]
    _shift(fit, slot, -1 / fit.weights[slot])
    fit.slots[slot] = EMPTY
    fit.inverse[slot, :] = 0
    fit.inverse[:, slot] = 0
    fit.slopes[:, slot] = 0


@subroutine
def _fill_shares(fit: Fit, g: float) -> None:
    """Set ``loading`` to along' (unexplained + I / g)^-1 along, by Cholesky's method."""
    factor, shares = fit.factor, fit.loading
    shares[:] = 0
    for a in range(len(factor)):
        for b in range(a + 1):
            value = fit.unexplained[a, b] + (a == b) / g
            for c in range(b):
                value -= factor[a, c] * factor[b, c]
            factor[a, b] = np.sqrt(value) if a == b else value / factor[b, b]
        solved, along, inverse = fit.solved[a], fit.along[a], 1 / factor[a, a]
        for t in range(len(shares)):
            solved[t] = along[t] * inverse
        for b in range(a):
            weight, earlier = factor[a, b] * inverse, fit.solved[b]
            for t in range(len(shares)):
                solved[t] -= weight * earlier[t]
        for t in range(len(shares)):
            shares[t] += solved[t] * solved[t]


@kernel
def fill_log_odds(fit: Fit, prior: Prior) -> None:
    """Set ``odds`` to the log posterior of the model with each term, over that without."""
    odds, uses, size = fit.odds, fit.uses, 0
    for feature in range(len(uses) - 1):
        size += uses[feature] > 0
    base = prior.prices[size] + len(fit.along) * np.log1p(prior.g) / 2
    for t in range(len(fit.members)):
        n_new = 0
        for a in range(3):
            n_new += item(uses, (item(fit.members, (t, a)),)) == 0
        odds[t] = prior.log_odds[t] + item(prior.prices, (size + n_new,)) - base
    _fill_shares(fit, prior.g)
    for t in range(0, len(odds), DOUBLES):
        spare = load(fit.spare, (t,))
        left = maximum(1.0 - load(fit.loading, (t,)) / maximum(spare, LEAST_NEW), 1e-12)
        gain = log_of_positive(left) * (-prior.n_rows / 2)
        store(odds, (t,), where_less(LEAST_NEW, spare, load(odds, (t,)) + gain, _NEVER))


@subroutine
def _exponentiate(odds: Array) -> tuple[float, float]:
    """Turn log odds into odds over exp(top), and return their sum and top."""
    tops, top, total = splat(0.0), 0.0, 0.0
    for t in range(0, len(odds), DOUBLES):
        tops = maximum(tops, load(odds, (t,)))
    first = load(odds, (0,))  # its place is borrowed, to read the lanes one at a time
    store(odds, (0,), tops)
    for lane in range(DOUBLES):
        top = max(top, odds[lane])
    store(odds, (0,), first)
    for t in range(0, len(odds), DOUBLES):
        store(odds, (t,), exp_of_negative(load(odds, (t,)) - top))
    for t in range(len(odds)):
        total += odds[t]
    return total, top


@kernel
def sweep(fit: Fit, prior: Prior, order: Array, chances: Array) -> None:
    """Draw each slot in ``order`` anew, given the others, by the uniform numbers ``chances``."""
    is_stale, total, top, n_empty = True, 0.0, 0.0, 0
    for term in fit.slots:
        n_empty += term == EMPTY
    for slot in order:
        if fit.slots[slot] != EMPTY:
            remove(fit, slot)
            is_stale, n_empty = True, n_empty + 1
        if is_stale:
            fill_log_odds(fit, prior)
            (total, top), is_stale = _exponentiate(fit.odds), False
        # A set of terms can sit in the slots in many ways, and n_empty undoes that.
        drawn = chances[slot] * (total + n_empty * np.exp(-top))
        for t in range(len(fit.members) if drawn < total else 0):
            drawn -= fit.odds[t]
            if drawn < 0:
                add(fit, slot, t)
                is_stale, n_empty = True, n_empty - 1
                break
