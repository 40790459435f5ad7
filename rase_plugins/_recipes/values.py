"""Reads the kinds of value that many parameters take."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from rase_core.engine.recipe import NamedLearner
from rase_core.protocols.data import Data
from rase_plugins._plugins.lookup import is_rule
from rase_plugins._recipes import defaults


def preset(table: Mapping[str, Any], name: str, data: Data) -> Any:
    """Return the entry of a table of defaults for this outcome, or ask for the parameter."""
    if (found := defaults.for_task(table, data.target)) is None:
        raise ValueError(f"There is no automatic {name} for {data.target.task}. Set {name}.")
    return found


def count_of(value: Any, name: str, lowest: int = 1) -> int:
    """Return a parameter that must be a whole number."""
    return int(check_scalar(value, name, Integral, min_val=lowest))


def flag(value: Any, name: str, automatic: bool) -> bool:
    """Return what a parameter that is True, False or "auto" stands for."""
    if not (is_rule(value, "auto") or isinstance(value, bool | np.bool_)):
        raise ValueError(f"{name} must be 'auto', True or False; got {value!r}.")
    return automatic if is_rule(value, "auto") else bool(value)


def for_each(value: Any, name: str, learners: Sequence[NamedLearner]) -> list[Any]:
    """Return a value for each learner, from one for all or from ``{learner name: value}``."""
    names = [learner.name for learner in learners]
    if not isinstance(value, Mapping):
        return [value] * len(names)
    if unknown := [key for key in value if key not in names]:
        raise ValueError(f"{name} names {unknown}, but the learners are {names}.")
    return [value.get(key, "auto") for key in names]


def by_name(learners: Sequence[NamedLearner], values: Sequence[Any]) -> Any:
    """Undo `for_each`."""
    if all(value == values[0] for value in values):
        return values[0]
    return {learner.name: value for learner, value in zip(learners, values, strict=True)}
