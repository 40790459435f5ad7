"""What all the candidates, not only the winners, say about each feature."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.batch import Batch


@dataclass(eq=False)
class Evidence:
    """For each feature: how far its candidates beat others of their size, and their number."""

    advantage: Array
    count: Array

    @classmethod
    def none(cls, n_features: int) -> Evidence:
        """Return the evidence of no candidates."""
        return cls(np.zeros(n_features), np.zeros(n_features, int))

    @classmethod
    def total(cls, parts: Iterable[Evidence | None]) -> Evidence | None:
        """Return the sum of the parts that are there, or None."""
        known = [(part.advantage, part.count) for part in parts if part]
        return cls(*(reduce(np.add, each) for each in zip(*known, strict=True))) if known else None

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

    def pooled(self, twin: Array) -> Evidence:
        """Return the evidence with that of identical columns credited to the first."""
        return Evidence(*(np.bincount(twin + 1, v, len(v) + 1)[1:] for v in vars(self).values()))

    @property
    def strength(self) -> Array:
        """A z-score for each feature: higher is better, and 0 if it was never drawn."""
        return self.advantage / np.sqrt(np.maximum(self.count, 1))
