"""What must hold of a loaded object before a kernel, which checks no bounds, reads it."""

from functools import singledispatch
from typing import Any

import numpy as np
from sklearn.tree import BaseDecisionTree

from rase_builtins.kernels.tiles import StandardizedModels
from rase_builtins.learners.adapter import EstimatorModels
from rase_builtins.learners.affine import AffineModels
from rase_builtins.learners.gamma import GammaModels
from rase_builtins.learners.gaussian import GaussianModels
from rase_builtins.learners.knn import KNNModels
from rase_builtins.learners.tree import TreeModels
from rase_core.arrays import Array
from rase_core.ensemble.members import Ensemble
from rase_core.protocols.batch import Batch
from rase_plugins._estimators.base import SubspaceSearch


def require(condition: Any, problem: str) -> None:
    """Raise ValueError with the problem unless the condition holds."""
    if not condition:
        raise ValueError(problem)


def _array(owner: Any, name: str, kinds: str, *shape: int | None) -> Array:
    """Return an attribute that must be an array of this shape, where None is any length."""
    value = getattr(owner, name)
    require(
        isinstance(value, np.ndarray)
        and value.dtype.kind in kinds
        and value.ndim == len(shape)
        and all(wanted in (None, got) for wanted, got in zip(shape, value.shape, strict=True)),
        f"{type(owner).__name__}.{name} has the wrong type or shape",
    )
    return value


def _indices(owner: Any, name: str, low: int, stop: int, *shape: int | None) -> Array:
    value = _array(owner, name, "i", *shape)
    is_within = (low <= value) & (value < stop)
    require(is_within.all(), f"{type(owner).__name__}.{name} is out of range")
    return value


def _batch(models: Any, n_columns: int) -> Batch:
    require(isinstance(models.batch, Batch), f"{type(models).__name__} has no subspaces")
    _indices(models.batch, "features", -1, n_columns, None, None)
    return models.batch


def _columns_in_use(models: Any, n_features: int, *per_column: str) -> int:
    count = len(_indices(models, "used", 0, n_features, None))
    for name in per_column:
        _array(models, name, "f", count)
    return count


def _standardized(models: StandardizedModels) -> Batch:
    n_features = len(_array(models, "center", "f", None))
    _array(models, "scale", "f", n_features)
    return _batch(models, n_features)


@singledispatch
def check(value: object) -> None:
    """Raise ValueError if an object's parts do not fit together. Its parts are checked already."""


@check.register
def _check_batch(batch: Batch) -> None:
    count, width = _array(batch, "features", "i", None, None).shape
    sizes = _indices(batch, "sizes", 1, width + 1, count)
    is_padded = np.array_equal(batch.features >= 0, np.arange(width) < sizes[:, None])
    require(count and is_padded, "Batch.sizes does not match Batch.features")


@check.register
def _check_gaussian(models: GaussianModels) -> None:
    count, width = _standardized(models).features.shape
    n_classes = len(_array(models, "class_weights", "f", None))
    _array(models, "first", "f", count, n_classes, width)
    n_matrices = _array(models, "second", "f", count, None, width, width).shape[1]
    require(n_classes and n_matrices in (1, n_classes), "the covariances do not match the classes")


@check.register
def _check_affine(models: AffineModels) -> None:
    count, width = _standardized(models).features.shape
    coefficients = _array(models, "coefficients", "f", count, None, width + 1)
    require(coefficients.size, "AffineModels.coefficients is empty")


@check.register
def _check_knn(models: KNNModels) -> None:
    n_used = _columns_in_use(models, models.n_features, "center", "scale")
    n_rows = _array(models, "columns", "f", n_used, None).shape[1]
    _array(models, "weights", "f", n_rows)
    _indices(models, "n_neighbors", 1, n_rows + 1, len(_batch(models, n_used)))
    if models.n_classes:
        _indices(models, "y", 0, models.n_classes, n_rows)
    else:
        _array(models, "y", "f", n_rows)


@check.register
def _check_trees(models: TreeModels) -> None:
    n_used = _columns_in_use(models, models.n_features)
    count, n_nodes, n_outputs = _array(models, "value", "f", None, None, None).shape
    _indices(models, "feature", 0, n_used, count, n_nodes)
    _indices(models, "depth", 0, n_nodes, count)
    _indices(models, "class_order", 0, n_outputs, None)
    child = _indices(models, "child", 0, n_nodes, count, n_nodes)
    can_go_right = _array(models, "threshold", "f", count, n_nodes) < np.inf
    require((child[can_go_right] < n_nodes - 1).all(), "TreeModels.child is out of range")


@check.register
def _check_gamma(models: GammaModels) -> None:
    n_used = _columns_in_use(models, models.n_features, "origin", "unit", "floor")
    _array(models, "natural", "f", n_used, len(_array(models, "log_prior", "f", None)), 3)
    _batch(models, n_used)


@check.register
def _check_estimators(models: EstimatorModels) -> None:
    n_used = _columns_in_use(models, np.iinfo(np.int32).max, "center", "scale")
    require(len(_batch(models, n_used)) == len(models.estimators), "some members are missing")


@check.register
def _check_sklearn_tree(estimator: BaseDecisionTree) -> None:
    if not hasattr(estimator, "tree_"):
        return
    tree = estimator.tree_
    require(0 < tree.node_count <= tree.capacity, "a scikit-learn tree lacks nodes")
    splits = np.flatnonzero(tree.children_left != -1)
    children = np.array([tree.children_left[splits], tree.children_right[splits]])
    features = tree.feature[splits]
    require(
        ((splits < children) & (children < tree.node_count)).all()
        and ((features >= 0) & (features < estimator.n_features_in_)).all(),
        "a scikit-learn tree has a node that is out of range",
    )


@check.register
def _check_ensemble(ensemble: Ensemble) -> None:
    count = len(_array(ensemble, "has_vote", "b", None))
    positions = np.concatenate([_array(part, "positions", "i", None) for part in ensemble.members])
    require(np.array_equal(np.sort(positions), np.arange(count)), "some members are missing")


@check.register
def _check_search(estimator: SubspaceSearch) -> None:
    if not hasattr(estimator, "record_"):
        return
    shape = _array(estimator, "eta_", "f", estimator.n_features_in_).shape
    # A warm start hands these to the kernel that draws subspaces.
    for lineage in (estimator._state.lineage, *estimator._state.held_out):
        is_within = lineage.winners is None or lineage.winners.features.max() < shape[0]
        require(is_within, "a past winner is out of range")
        for eta in lineage.eta:
            is_sound = eta is None or (eta.shape == shape and ((eta >= 0) & (eta <= 1)).all())
            require(is_sound, "the feature weights are not a share for each feature")
