"""Lets kernels pick the few candidates that a slow learner then scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rase_core.arrays import Array
from rase_core.engine.scoring import score_batch
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Criterion, Folds
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner


@dataclass(frozen=True)
class Shortlist:
    """Each scout names its ``keep`` best distinct subspaces."""

    scouts: Sequence[Learner]
    criterion: Criterion
    keep: int

    def __call__(self, data: Data, batch: Batch) -> Array:
        """Return positions in the batch."""
        distinct = np.sort(np.unique(batch.features, axis=0, return_index=True)[1])
        if len(distinct) <= self.keep * len(self.scouts):
            return distinct
        folds, batch = Folds(data, 0), batch.take(distinct)
        scores = [score_batch(s, self.criterion, data, batch, folds)[0] for s in self.scouts]
        return distinct[np.unique(np.argsort(scores, axis=1, kind="stable")[:, : self.keep])]
