"""What must hold of a loaded object before a kernel, which checks no bounds, reads it."""

import gc
from collections.abc import Iterator
from functools import singledispatch
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from sklearn.tree import BaseDecisionTree

from rase_core.engine.state import State, Winners
from rase_core.ensemble.members import Ensemble
from rase_core.protocols.batch import Batch
from rase_core.protocols.storable import Storable, require_array, require_indices
from rase_plugins._estimators.base import SubspaceSearch
from rase_plugins._estimators.resuming import Checkpoint


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


@singledispatch
def check(value: object) -> None:
    """Raise ValueError if an object's parts do not fit together. Its parts are checked already."""


@check.register
def _check_storable(value: Storable) -> None:
    value.check()


@check.register
def _check_batch(batch: Batch) -> None:
    count, width = require_array(batch, "features", "i", None, None).shape
    sizes = require_indices(batch, "sizes", range(1, width + 1), count)
    require_array(batch, "setting", "i", count)
    is_padded = np.array_equal(batch.features >= 0, np.arange(width) < sizes[:, None])
    _require(count and is_padded, "Batch.sizes does not match Batch.features")


@check.register
def _check_winners(winners: Winners) -> None:
    require_array(winners, "learner", "i", len(winners.batch))


@check.register
def _check_ensemble(ensemble: Ensemble) -> None:
    positions = [require_array(part, "positions", "i", None) for part in ensemble.members]
    for part, own in zip(ensemble.members, positions, strict=True):
        require_array(part, "has_vote", "b", len(own))
    ordered = np.sort(np.concatenate(positions))
    _require(np.array_equal(ordered, np.arange(len(ordered))), "some members are missing")
    require_array(ensemble, "shares", "f", 1 + len(ensemble.blended))


@check.register
def _check_search(estimator: SubspaceSearch) -> None:
    if hasattr(estimator, "record_"):
        require_array(estimator, "eta_", "f", estimator.n_features_in_)
        _check_state(estimator._state, estimator.n_features_in_)


@check.register
def _check_checkpoint(checkpoint: Checkpoint) -> None:
    _check_state(checkpoint.state, checkpoint.record.n_features)


def _check_state(state: State, n_features: int) -> None:
    """Check what a resumed fit hands to the kernels that draw and fit subspaces."""
    batches = [lineage.winners for lineage in state.lineages if lineage.winners is not None]
    batches += [own.batch for past in state.rounds for own in (past.members, *past.winners)]
    is_within = (isinstance(b, Batch) and b.features.max() < n_features for b in batches)
    _require(all(is_within), "a past winner is out of range")
    for eta in (eta for lineage in state.lineages for eta in lineage.eta if eta is not None):
        is_sound = eta.shape == (n_features,) and ((eta >= 0) & (eta <= 1 + 1e-9)).all()
        _require(is_sound, "the feature weights are not a share for each feature")


def objects_in(value: Any) -> Iterator[Any]:
    """Yield a value and all that it holds, at any depth."""
    seen, waiting = set(), [value]
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, type | FunctionType | ModuleType):
            continue
        seen.add(id(item))
        yield item
        is_of_objects = isinstance(item, np.ndarray) and item.dtype == object
        waiting += list(np.asarray(item).flat) if is_of_objects else gc.get_referents(item)


def check_sklearn_trees(value: Any) -> None:
    """Check every decision tree that an object holds."""
    for item in objects_in(value):
        if isinstance(item, BaseDecisionTree) and hasattr(item, "tree_"):
            _check_sklearn_tree(item)


def _check_sklearn_tree(estimator: BaseDecisionTree) -> None:
    tree = estimator.tree_
    _require(0 < tree.node_count <= tree.capacity, "a scikit-learn tree lacks nodes")
    splits = np.flatnonzero(tree.children_left != -1)
    children = np.array([tree.children_left[splits], tree.children_right[splits]])
    features = tree.feature[splits]
    _require(
        ((splits < children) & (children < tree.node_count)).all()
        and ((features >= 0) & (features < estimator.n_features_in_)).all(),
        "a scikit-learn tree has a node that is out of range",
    )
