"""Draws features without replacement, in time that does not depend on p."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from rase_builtins.kernels.jit import kernel, subroutine
from rase_core.arrays import Array

_HALF = np.uint64(32)
_LOW = np.uint64(2**32 - 1)
_REJECTION_LIMIT = 0.7  # once this share of the weight is taken, a scan is quicker than retries


class Alias(NamedTuple):
    """Walker's table: slot i gives i with chance ``keep[i] / 2^32``, and else ``other[i]``."""

    keep: Array
    other: Array

    @classmethod
    def of(cls, weights: Array) -> Alias:
        """Build the table for positive weights in decreasing order."""
        keep, other = weights * (len(weights) / (weights.sum() or 1)), np.arange(len(weights))
        _pair_up(keep, other, max(int(np.count_nonzero(keep >= 1)), 1))
        return cls((keep.clip(0, 1) * 2**32).astype(np.uint64), other.astype(np.uint64))


class Urn(NamedTuple):
    """Weights that sum to 1, in decreasing order; tables for all, and for all but the head."""

    weights: Array
    whole: Alias
    tail: Alias
    tail_weight: float

    @classmethod
    def of(cls, weights: Array, most_drawn: int) -> Urn:
        """Make the head so long that a draw from the tail is seldom a repeat."""
        weights = weights / weights.sum()
        tail = weights[2 * most_drawn :]
        return cls(weights, Alias.of(weights), Alias.of(tail), float(tail.sum()))


@kernel
def _pair_up(keep: Array, other: Array, n_heavy: int) -> None:
    donor = 0
    for light in range(n_heavy, len(keep)):
        other[light] = donor
        keep[donor] -= 1 - keep[light]
        # A donor that has given too much takes from the next one.
        while keep[donor] < 1 and donor + 1 < n_heavy:
            other[donor] = donor + 1
            keep[donor + 1] -= 1 - keep[donor]
            donor += 1


@subroutine
def _next(state: int) -> tuple[int, int]:
    """Advance SplitMix64. It is here because calling NumPy's generator costs more than a draw."""
    state += uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state, bits ^ (bits >> uint64(31))


@subroutine
def _pick(table: Alias, bits: int) -> int:
    slot = ((bits >> _HALF) * uint64(len(table.keep))) >> _HALF
    other = table.other[slot]
    return slot if (bits & _LOW) < table.keep[slot] else other


@kernel
def draw(
    urn: Urn, features: Array, kept: Array, sizes: Array, state: int, taken_by: Array, out: Array
) -> None:
    """Fill ``out[b, :sizes[b]]``: first from ``kept[b]``, then in proportion to the weights.

    ``kept`` holds positions in the urn, and -1 for none.
    """
    weights = urn.weights
    head = uint64(len(weights) - len(urn.tail.keep))
    for b in range(len(sizes)):
        mark, taken, count = b + 1, 0.0, 0
        for slot in kept[b]:
            if slot >= 0 and count < sizes[b] and taken_by[slot] != mark:
                out[b, count], taken_by[slot] = features[slot], mark
                count, taken = count + 1, taken + weights[slot]
        while count < sizes[b]:
            state, bits = _next(state)
            if taken < _REJECTION_LIMIT:
                at = _pick(urn.whole, bits)
            else:
                free = 0.0
                for i in range(head):
                    free += weights[i] * (taken_by[i] != mark)
                target = (bits >> uint64(11)) * 2.0**-53 * (free + urn.tail_weight)
                if target >= free and urn.tail_weight > 0:
                    state, bits = _next(state)
                    at = head + _pick(urn.tail, bits)
                else:
                    at = uint64(0)
                    for i in range(head - uint64(1)):
                        target -= weights[i] * (taken_by[i] != mark)
                        at += uint64(target >= 0)
            # A repeat is written too, and then overwritten: that takes no branch.
            is_new = taken_by[at] != mark
            out[b, count], taken_by[at] = features[at], mark
            count, taken = count + is_new, taken + weights[at] * is_new
