"""Orders all the features of a screening, including those that never won."""

import numpy as np

from rase_core.arrays import Array
from rase_core.engine.block import Plan
from rase_core.engine.evidence import Evidence
from rase_core.engine.scoring import score_batch
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Folds
from rase_core.protocols.data import Data
from rase_core.protocols.splits import draw_sample


def rank_features(eta: Array, evidence: Evidence, data: Data, plan: Plan) -> Array:
    """Rank by eta, then by the evidence of all candidates, then by each feature's score alone."""
    is_constant, strength = data.twin < 0, evidence.strength
    order = np.lexsort([-strength, -eta, is_constant])
    same = (np.diff(eta[order]) == 0) & (np.diff(strength[order]) == 0)
    tied = order[np.append(same, False) | np.append(False, same)]
    tied = tied[~is_constant[tied]]
    if len(tied):
        alone = np.zeros(len(eta))
        alone[tied] = _scores_alone(tied, data, plan)
        order = np.lexsort([-_association(tied, data), alone, -strength, -eta, is_constant])
    return order.argsort() + 1


def _scores_alone(features: Array, data: Data, plan: Plan) -> Array:
    """Return the best score of any batched learner on each feature, or zeros if none is."""
    learners = [c.learner for c in plan.contenders if c.learner.is_batched]
    if not learners:
        return np.zeros(len(features))
    if plan.row_cap:
        data = draw_sample(data, 1.0, plan.row_cap, np.random.default_rng(plan.seed))
    batch, folds = Batch.of(features[:, None], data.n_features), Folds(data, plan.seed)
    scores = [score_batch(learner, plan.criterion, data, batch, folds)[0] for learner in learners]
    return np.min(scores, axis=0)


def _association(features: Array, data: Data) -> Array:
    """Return the squared covariance of features with y, since error counts can still tie."""
    targets = np.eye(data.n_classes)[data.y] if data.n_classes else data.y[:, None]
    targets = (targets - np.average(targets, axis=0, weights=data.weights)) * data.weights[:, None]
    association = np.zeros(data.n_features)
    for part in np.array_split(features, 1 + len(features) * data.n_samples // 2**20):
        z = np.nan_to_num((data.take(part) - data.center[part]) / data.scale[part])
        association[part] = ((z.T @ targets) ** 2).sum(axis=1)
    return association
