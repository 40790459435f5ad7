"""Times to an event: the partial likelihood, the cumulative hazard and Harrell's C.

An outcome is a matrix whose columns are the event (1, or 0 if censored) and the time.
"""

from typing import NamedTuple

import numpy as np

from rase_builtins.kernels.jit import kernel
from rase_core.arrays import Array, earlier_equals, frozen

_TINY = 1e-300


class RiskSets(NamedTuple):
    """The rows from the latest time to the earliest, with the censored ones first among equals.

    So the rows at risk at an event are those before ``stops[i]``, and its tied events are those
    from ``starts[i]``. ``events`` and ``weights`` are in that order.
    """

    order: Array
    starts: Array
    stops: Array
    events: Array
    weights: Array

    @classmethod
    def of(cls, y: Array, weights: Array) -> RiskSets:
        """Sort the rows."""
        order = np.lexsort([y[:, 0], -y[:, 1]])
        run = np.append(0, (np.diff(y[order], axis=0) != 0).any(axis=1).cumsum())
        starts, stops = np.searchsorted(run, run), np.searchsorted(run, run, "right")
        return cls(order, starts, stops, y[order, 0] * weights[order], weights[order])

    def terms(self) -> tuple[Array, ...]:
        """Return the events' positions, and the start, stop, share and mass of each one's term.

        By Efron's rule, the k-th of d tied events has k / d of their weight out of its risk set.
        """
        at, masses = np.flatnonzero(self.events), _sums_before(self.events)
        starts, stops = self.starts[at], self.stops[at]
        shares = earlier_equals(starts) / (stops - starts)
        return at, starts, stops, shares, (masses[stops] - masses[starts]) / (stops - starts)

    def losses(self, risks: Array) -> Array:
        """Return each row's part of -log partial likelihood, for log hazards of shape (B, n)."""
        risks = risks[:, self.order] - risks.max(axis=1, keepdims=True)
        totals = _sums_before(np.exp(risks) * self.weights)
        at, starts, stops, shares, masses = self.terms()
        at_risk = np.maximum((1 - shares) * totals[:, stops] + shares * totals[:, starts], _TINY)
        losses = np.zeros(risks.shape)
        losses[:, self.order[at]] = masses * np.log(at_risk) - self.events[at] * risks[:, at]
        return losses

    def cumulative_hazard(self, risks: Array, times: Array) -> tuple[Array, Array]:
        """Return the distinct times, and at each Breslow's estimate for a log hazard of 0."""
        at_risk = _sums_before(np.exp(risks[self.order]) * self.weights)[self.stops]
        distinct, position = np.unique(times[self.order], return_inverse=True)
        return distinct, np.bincount(position, self.events / np.maximum(at_risk, _TINY)).cumsum()

    def concordance(self, risks: Array) -> Array:
        """Return Harrell's C for risks of shape (B, n), or NaN if no pair can be compared."""
        out = np.empty(len(risks))
        _concordant(
            frozen(risks[:, self.order], float), self.starts, self.events, self.weights, out
        )
        total = self.events @ _sums_before(self.weights)[self.starts]
        return out / total if total > 0 else np.full(len(risks), np.nan)


def _sums_before(values: Array) -> Array:
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)


@kernel
def _concordant(risks: Array, starts: Array, events: Array, weights: Array, out: Array) -> None:
    """Sum the weights of the pairs in which the earlier event has the higher risk; ties half."""
    for b in range(len(risks)):
        total, row = 0.0, risks[b]
        for i in range(len(events)):
            if events[i] > 0:
                own, below = row[i], 0.0
                for j in range(starts[i]):
                    below += weights[j] * (0.5 * (row[j] < own) + 0.5 * (row[j] <= own))
                total += events[i] * below
        out[b] = total
