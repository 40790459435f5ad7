"""The small tables on which plugins are tried."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner
from rase_plugins._inputs.training import training_data
from rase_plugins._plugins.lookup import Lookup, NamedLearner, check_tasks
from rase_plugins._plugins.registration import build_registry

_DESCRIPTIONS = {"regression": "a numeric response", "counts": "counts", "survival": "survival"}
TASKS = ("classification", *_DESCRIPTIONS)
N_ROWS, N_FEATURES = 60, 12
SIGNALS, NOISE = [0, 1], [6, 7]


class Sample(NamedTuple):
    """Training data, and what to call it in a message."""

    description: str
    data: Data


def drawn_samples(task: str) -> Iterator[Sample]:
    """Yield tables in which only `SIGNALS` matter. They are positive, which suits more models."""
    rng = np.random.default_rng(0)
    target_of = partial(Lookup(build_registry()).inferred_target, task, [])
    for n_classes in (2, 3) if task == "classification" else (0,):
        rows = np.arange(2 * N_ROWS)
        if n_classes:
            y = np.minimum(rows % (n_classes + 1), n_classes - 1)  # the last is twice as common
        else:
            y = rng.random(len(rows))
        X = 10 + rng.standard_normal((len(rows), N_FEATURES))
        X[:, SIGNALS] += 2 * ((y - y.mean()) / y.std())[:, None] * [0.5, -0.4]
        description = f"{n_classes} classes" if n_classes else _DESCRIPTIONS[task]
        if task == "counts":
            y = (8 * y).round()
        if task == "survival":
            y = np.column_stack([rows % 4 > 0, (10 - 8 * y).round(1)])
        for weights in (None, rng.uniform(0.5, 2, N_ROWS)):
            data = training_data(
                BaseEstimator(),
                X[:N_ROWS],
                y[:N_ROWS],
                target_of,
                weights,
                X_val=X[N_ROWS:],
                y_val=y[N_ROWS:],
            )
            yield Sample(description if weights is None else f"{description}, weighted", data)


def own_sample(X: Any, y: Any, task: str, learners: list[NamedLearner]) -> Sample:
    """Return the caller's table. It serves as its own validation data."""
    if X is None or y is None:
        raise ValueError("Give both X and y, or neither.")
    target_of = partial(Lookup(build_registry()).inferred_target, task, learners)
    data = training_data(BaseEstimator(), X, y, target_of, X_val=X, y_val=y)
    check_tasks(learners, data.target)
    return Sample("your X and y", data)


def mixed_batch(data: Data, learner: Learner) -> Batch:
    """Return subspaces of several sizes, so that the batch is padded, under every setting."""
    subspaces = [[0], [0, 1], [2, 5, 7], [1, 3, 4, 8], [9]]
    allowed = [np.unique(np.mod(own[: learner.max_columns], data.n_features)) for own in subspaces]
    return Batch.of(allowed, data.n_features).with_settings(len(learner.grid))


def alone(batch: Batch, position: int) -> Batch:
    """Return one subspace as a batch with no padding."""
    return Batch.join([list(batch)[position]], [batch.setting[position]])


def with_values(data: Data, X: Array) -> Data:
    """Return the same rows and features with other values."""
    return replace(
        data.with_columns(X.T),
        feature_names=data.feature_names,
        validation=data.validation,
    )
