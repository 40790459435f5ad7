"""What all the candidates, not only the winners, say about each feature."""

from dataclasses import dataclass

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.batch import Batch


@dataclass(eq=False)
class Evidence:
    """For each feature: how far its candidates beat others of their size, and their number."""

    advantage: Array
    count: Array

    @classmethod
    def none(cls, n_features: int) -> "Evidence":
        """Return the evidence of no candidates."""
        return cls(np.zeros(n_features), np.zeros(n_features, int))

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.advantage + other.advantage, self.count + other.count)

    def add(self, batch: Batch, scores: Array) -> None:
        """Credit each candidate's standardised score to its features."""
        is_finite = np.isfinite(scores)
        if not is_finite.all():
            batch, scores = batch.take(is_finite), scores[is_finite]
        sizes = batch.sizes.astype(np.intp)
        typical = np.bincount(sizes, scores) / np.maximum(np.bincount(sizes), 1)
        advantage = typical[sizes] - scores
        spread = np.sqrt(advantage @ advantage / max(len(scores), 1))
        if spread > 0:
            features = batch.features[batch.mask].astype(np.intp)
            np.add.at(self.advantage, features, (advantage / spread).repeat(sizes))
            np.add.at(self.count, features, 1)

    @property
    def strength(self) -> Array:
        """A z-score for each feature: higher is better, and 0 if it was never drawn."""
        return self.advantage / np.sqrt(np.maximum(self.count, 1))
