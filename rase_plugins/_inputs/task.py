"""Tells classes from numbers, and refuses to guess."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rase_core.arrays import Array
from rase_core.engine.recipe import NamedLearner

TASKS = ("classification", "regression")
_MOST_CODES = 4
_MOST_PLAUSIBLE_CLASSES = 20


def infer_task(task: str, given: Any, y: Array, learners: Sequence[NamedLearner] | None) -> str:
    """Return the task that is given, or that the learners or else the values of y imply.

    ``given`` is y as the user passed it, which may say that it is categorical.
    """
    if task in TASKS:
        return task
    if task != "auto":
        raise ValueError(f"task must be 'auto', 'classification' or 'regression'; got {task!r}.")
    possible = set(TASKS).intersection(*(named.learner.tasks for named in learners or ()))
    if len(possible) == 1:
        return possible.pop()
    values, counts = np.unique(y, return_counts=True)
    if y.dtype.kind not in "iuf" or str(getattr(given, "dtype", "")) == "category":
        return "classification"
    if (values != values.round()).any():
        return "regression"
    if len(values) <= 2:
        return "classification"
    are_codes = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    # A count thins out towards its largest value, and class codes do not.
    has_thin_tail = 3 * (counts[-1] + 2) < counts.max()
    if are_codes and len(values) <= _MOST_CODES and not has_thin_tail:
        return "classification"
    could_be_many_classes = are_codes and 2 * counts.min() >= counts.max() > 2
    if len(values) > _MOST_PLAUSIBLE_CLASSES and not could_be_many_classes:
        return "regression"
    raise ValueError(
        f"y has {len(values)} whole-number values, from {values[0]:g} to {values[-1]:g}, which "
        "could be classes or a count. Pass task='classification' or task='regression'."
    )
