"""A subspace distribution that varies the last round's winners."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from rase_builtins.sampling.hierarchical import Hierarchical, Pool
from rase_core.arrays import Array
from rase_core.protocols.distribution import Context

_MOST_ADDED = 4
_MOST_DROPPED = 0.5


class Evolving(Hierarchical):
    """Take a past winner, drop some of its features, and add a few drawn by eta + C0 / p.

    A combination that one contest found reaches all of the next round, and each new feature
    is tried beside those that already work. So it finds features that matter only together,
    where `Hierarchical`, which draws features independently, would lose them. The first round,
    and the draws that inherit nothing, choose their size as `Hierarchical` does.

    Parameters
    ----------
    weights, required, min_size, marginal, pairs
        As in `Hierarchical`.
    c0 : float, default=5.0
        The total weight spread over all features, beside eta, which sums to the mean size.
    inherit : float, default=0.7
        The share of the draws that start from a winner.
    """

    name = "evolving"

    def __init__(
        self,
        weights: ArrayLike | Mapping[Any, float] | None = None,
        required: Sequence[int | str] = (),
        min_size: int = 1,
        c0: float = 5.0,
        inherit: float = 0.7,
        marginal: float = 0.0,
        pairs: float = 0.0,
    ) -> None:
        super().__init__(weights, required, min_size, c0, marginal, pairs)
        self.inherit = inherit

    def _learnt_weights(self, eta: Array, floor: Array) -> Array:
        return eta + floor

    def _starts(
        self, rng: np.random.Generator, count: int, context: Context, pool: Pool
    ) -> tuple[Array, Array]:
        first, sizes = super()._starts(rng, count, context, pool)
        parents = context.memo(self._parents)
        if parents is None:
            return first, sizes
        kept = rng.permuted(parents[rng.integers(len(parents), size=count)], axis=1)
        inherits = rng.random(count) < self.inherit
        dropped = np.where(inherits, _MOST_DROPPED * rng.random(count), 1)
        kept[rng.random(kept.shape) < dropped[:, None]] = -1
        added = rng.integers(_MOST_ADDED + 1, size=count)
        # At the size limit, the parent's features give way to the new ones.
        kept[(kept >= 0).cumsum(axis=1) > (pool.most - np.minimum(added, 1))[:, None]] = -1
        grown = ((kept >= 0).sum(axis=1) + added).clip(pool.fewest, pool.most)
        return kept, np.where(inherits, grown, sizes)

    def _parents(self, context: Context) -> Array | None:
        """Return the winners as positions in the urn, in an order that ignores which twin won."""
        check_scalar(self.inherit, "inherit", Real, min_val=0, max_val=1)
        if context.winners is None:
            return None
        firsts = np.append(context.data.twin, -1)[context.winners.features]
        return np.sort(context.memo(self._pool).positions(firsts), axis=1)
