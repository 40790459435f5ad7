"""Scores a batch of any length in bounded memory."""

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Candidates, Criterion, Folds
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner

_VALUES_PER_CHUNK = 2**21
_UNBATCHED_CHUNK = 64


def score_batch(
    learner: Learner,
    criterion: Criterion,
    data: Data,
    batch: Batch,
    folds: Folds,
    contests: Array | None = None,
) -> tuple[Array, Array]:
    """Return each subspace's best score over the learner's grid, and the setting that gave it."""
    n_settings = len(learner.grid)
    n_rows = max(data.n_samples, len(data.validation.y) if data.validation else 0)
    values_each = n_settings * max(data.n_classes, 1) * max(n_rows, batch.width**2)
    step = max(8, _VALUES_PER_CHUNK // values_each) if learner.is_batched else _UNBATCHED_CHUNK
    contests = np.arange(len(batch)) if contests is None else contests
    parts = []
    for start in range(0, len(batch), step):
        at = slice(start, start + step)
        chunk = (batch.take(at) if len(batch) > step else batch).with_settings(n_settings)
        candidates = Candidates(learner, data, chunk, folds, contests[at].repeat(n_settings))
        parts.append(candidates.score(criterion))
    scores = np.concatenate(parts)
    if n_settings == 1:
        return scores, batch.setting
    scores = scores.reshape(-1, n_settings)
    return scores.min(axis=1), scores.argmin(axis=1)
