"""Tells classes from numbers, and refuses to guess."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rase_core.engine.recipe import NamedLearner

_MOST_CODES = 4
_MOST_PLAUSIBLE_CLASSES = 20


def infer_task(task: Any, given: Any, y: Any, learners: Sequence[NamedLearner] | None) -> Any:
    """Return the task that is given, or that the learners or else the values of y imply.

    ``given`` is y as the user passed it, which may say that it is categorical.
    """
    if not (isinstance(task, str) and task == "auto"):
        return task
    if len(possible := common_tasks(learners or ())) == 1:
        return possible.pop()
    if y.ndim == 2:
        return "survival"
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
        "could be classes or a count. Pass task='classification', 'counts' or 'regression'."
    )


def common_tasks(learners: Sequence[NamedLearner]) -> set[str]:
    """Return the tasks that all the learners do. One that does regression joins in for counts."""
    tasks = [set(named.learner.tasks) for named in learners]
    if {"counts"} in tasks:
        return {"counts"}
    return set.intersection(*tasks) if tasks else set()


def numeric_task(y: Any, learners: Sequence[NamedLearner] | None) -> str:
    """Return "counts" if the learners need it, or if y is whole and never negative."""
    is_numeric = y.ndim == 1 and y.dtype.kind in "biuf"
    are_counts = is_numeric and y.min() >= 0 and not (y.astype(float) % 1).any()
    return "counts" if are_counts or common_tasks(learners or ()) == {"counts"} else "regression"
