"""All that a search has found so far, as one value. It is also the checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rase_core.arrays import Array, frozen
from rase_core.engine.evidence import Evidence
from rase_core.protocols.batch import Batch
from rase_core.protocols.events import RoundResult


@dataclass(frozen=True, eq=False)
class Winners:
    """The best candidates of some contests: each one's learner, by position, and its subspace."""

    learner: Array
    batch: Batch

    def __len__(self) -> int:
        return len(self.learner)

    @classmethod
    def join(cls, parts: Sequence[Winners]) -> Winners:
        """Put several lists of winners end to end."""
        subspaces = [subspace for part in parts for subspace in part.batch]
        batch = Batch.join(subspaces, np.concatenate([part.batch.setting for part in parts]))
        return cls(np.concatenate([part.learner for part in parts]), batch)

    def take(self, positions: Array) -> Winners:
        """Return the winners at ``positions``."""
        return Winners(self.learner[positions], self.batch.take(positions))

    def of_learner(self, index: int) -> Batch:
        """Return one learner's subspaces, of which there must be some."""
        batch = self.batch.take(np.flatnonzero(self.learner == index))
        return Batch(batch.features[:, : batch.sizes.max()], batch.sizes, batch.setting)

    def zeta(self, n_learners: int) -> Array:
        """Return each learner's share of the winners."""
        return frozen(np.bincount(self.learner, minlength=n_learners) / len(self))

    def eta(self, n_features: int) -> Array:
        """Return the share of the winners that hold each feature."""
        held = self.batch.features[self.batch.mask]
        return frozen(np.bincount(held, minlength=n_features) / len(self))

    def eta_by_learner(self, n_learners: int, n_features: int) -> Array:
        """Return eta among each learner's winners, which is zero if it has none."""
        cells = (self.learner[:, None] * n_features + self.batch.features)[self.batch.mask]
        counts = np.bincount(cells, minlength=n_learners * n_features).reshape(n_learners, -1)
        wins = np.bincount(self.learner, minlength=n_learners)
        return frozen(counts / np.maximum(wins, 1)[:, None])


@dataclass(frozen=True, eq=False)
class Lineage:
    """What a chain of rounds has learnt: each learner's eta, their shares, the last winners."""

    eta: list[Array | None]
    zeta: Array | None = None
    winners: Batch | None = None


@dataclass(frozen=True, eq=False)
class Round:
    """What it takes to make a model of one round: each lineage's winners and learners' shares."""

    winners: list[Winners]
    shares: list[Array]
    members: Winners
    blend: Array
    threshold: Any
    held_out: Array | None


@dataclass(frozen=True, eq=False)
class State:
    """The rounds so far. ``rounds`` ends where ``history`` ends, and may lack the early ones."""

    lineages: Sequence[Lineage] = ()
    history: Sequence[RoundResult] = ()
    rounds: Sequence[Round] = ()
    evidence: Evidence | None = None
