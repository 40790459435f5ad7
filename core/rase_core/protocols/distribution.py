"""How subspaces and learners are drawn."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rase_core.arrays import Array
from rase_core.errors import PluginError, blame, name_of
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Memo

type Distribution = Callable[[np.random.Generator, int, Context], Any]
type LearnerSampler = Callable[[Array, Array | None], ArrayLike]


@dataclass(frozen=True, eq=False)
class Context:
    """What a distribution knows when it draws for one learner in one round.

    Attributes
    ----------
    data : Data
        The training rows.
    max_size : int
        D for this learner.
    iteration : int
        0 for the first round.
    eta : ndarray of shape (p,), or None
        The share of this learner's latest winners in this lineage that hold each feature. It is
        None until the learner has won. When stacking, a third of it is that of all the learners.
    winners : Batch or None
        This lineage's winners in the last round, of all the learners.
    """

    data: Data
    max_size: int
    iteration: int = 0
    eta: Array | None = None
    winners: Batch | None = None
    _memo: Memo = field(default_factory=Memo, repr=False)

    def memo[T](self, function: Callable[[Context], T]) -> T:
        """Return ``function(self)``, computed once for this learner and round."""
        return self._memo.get(function, lambda: function(self))


def draw_subspaces(
    distribution: Distribution, rng: np.random.Generator, count: int, context: Context
) -> Batch:
    """Call a distribution, and check what it returns."""
    name = name_of(distribution)
    with blame("distribution", name):
        subspaces = distribution(rng, count, context)
    batch = Batch.of(subspaces, context.data.n_features, f"distribution {name!r}")
    if len(batch) != count:
        raise PluginError(
            f"The distribution {name!r} gave {len(batch)} subspaces. Return {count}, as asked."
        )
    return batch


def learner_chances(sampler: LearnerSampler, prior: Array, zeta: Array | None) -> Array:
    """Call a learner sampler, and check and normalise what it returns."""
    name = name_of(sampler)
    with blame("learner sampler", name):
        chances = np.asarray(sampler(prior, zeta), np.float64)
    if chances.shape != prior.shape or not (chances.min() >= 0 and 0 < chances.sum() < np.inf):
        raise PluginError(
            f"The learner sampler {name!r} returned {chances}. "
            f"Return {len(prior)} non-negative weights that are not all zero."
        )
    return chances / chances.sum()
