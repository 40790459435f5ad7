"""Turns the names and objects that users give into plugins, and notes where each came from."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from rase_builtins.learners.adapter import Adapter, as_learner
from rase_core.engine.recipe import NamedLearner
from rase_core.errors import PluginError, blame, name_of
from rase_core.protocols.column_rules import ROBUST_RULES
from rase_core.protocols.data import Data
from rase_core.protocols.learner import column_rule
from rase_core.protocols.target import Target
from rase_core.registry import Registry
from rase_plugins._inputs.task import infer_task
from rase_plugins._plugins.registration import bundled_origin


@dataclass(frozen=True)
class Named:
    """A function under the name that it was registered with, for messages and logs."""

    name: str
    plugin: Any

    def __call__(self, *args: Any) -> Any:
        """Call the function."""
        return self.plugin(*args)


def unnamed(plugin: Any) -> Any:
    """Return a function without the name that it was registered with."""
    return plugin.plugin if isinstance(plugin, Named) else plugin


def is_rule(value: object, *rules: str) -> bool:
    """Return whether a parameter is one of some words, such as "auto"."""
    return isinstance(value, str) and value in rules


class Lookup:
    """Finds one fit's plugins.

    By "<kind> <name>", ``origins`` says where each came from, and ``own`` holds those that were
    given by a name that is not this library's.
    """

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.origins: dict[str, str] = {}
        self.own: dict[str, Any] = {}

    def function(self, kind: str, given: Any) -> Any:
        """Return a criterion, a distribution or a learner sampler."""
        plugin = self._look_up(kind, given)
        if not callable(plugin) or isinstance(plugin, type):
            raise PluginError(
                f"The {kind} {given!r} cannot be used. Pass a name, a function, or an instance "
                "(not the class) of a callable class."
            )
        self.origins.setdefault(f"{kind} {_name(given, plugin)}", _package_of(plugin))
        return plugin if _name(given, plugin) == name_of(plugin) else Named(given, plugin)

    def target(self, task: Any) -> type[Target]:
        """Return the kind of outcome that has a name, or that is given as a class."""
        kind = self._registry.find("task", task) if isinstance(task, str) else None
        if kind and kind.origin != bundled_origin():
            self._look_up("task", task)
        found = kind.value if kind else task
        if not (isinstance(found, type) and issubclass(found, Target)):
            raise PluginError(f"task must be 'auto', a name or a subclass of Target; got {task!r}.")
        return found

    def inferred_target(
        self, task: Any, learners: Sequence[NamedLearner], given: Any, y: Any
    ) -> type[Target]:
        """Return the kind of outcome that `infer_task` names."""
        return self.target(infer_task(task, given, y, learners))

    def learners(self, given: Any) -> list[NamedLearner]:
        """Return the learners of a name, an object, a list of those, or ``{learner: weight}``."""
        if isinstance(given, Mapping):
            entries, weights = list(given), list(given.values())
        else:
            is_list = isinstance(given, list | tuple | np.ndarray)
            entries = list(given) if is_list else [given]
            weights = [1.0] * len(entries)
        if not all(isinstance(w, Real) and 0 <= float(w) < np.inf for w in weights) or not any(
            weights
        ):
            raise ValueError(
                "learner must hold at least one learner, and its weights must be non-negative "
                f"and not all zero; got {given!r}."
            )
        named: dict[str, NamedLearner] = {}
        for entry, weight in zip(entries, weights, strict=True):
            learner = as_learner(self._look_up("learner", entry))
            name = _unused(_name(entry, learner), list(named))
            source = learner.estimator if isinstance(learner, Adapter) else learner
            self.origins.setdefault(f"learner {name}", _package_of(source))
            named[name] = NamedLearner(name, clone(learner), weight / sum(weights))
        return list(named.values())

    def _look_up(self, kind: str, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        entry = self._registry.find(kind, given)
        self.origins[f"{kind} {given}"] = entry.origin
        if entry.origin != bundled_origin():
            self.own[f"{kind} {given}"] = entry.value
        return entry.value


def _name(given: Any, plugin: Any) -> str:
    return str(given) if isinstance(given, str) else name_of(plugin)


def _unused(name: str, taken: Sequence[str]) -> str:
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 2))
    return next(option for option in (name, *numbered) if option not in taken)


def _package_of(plugin: Any) -> str:
    package = (getattr(plugin, "__module__", None) or "unknown").partition(".")[0]
    if package == "rase_builtins":
        return bundled_origin()
    return f"{package} {getattr(sys.modules.get(package), '__version__', '')}".strip()


def check_tasks(learners: Sequence[NamedLearner], target: type[Target] | Target) -> None:
    """Refuse a learner that cannot do the task."""
    for name, learner, _ in learners:
        if set(target.tasks()).isdisjoint(learner.tasks):
            raise ValueError(
                f"The learner {name!r} does {' and '.join(learner.tasks)}, but this fit is "
                f"{target.task}. Choose another learner, or 'auto'."
            )


def check_learners(learners: Sequence[NamedLearner], data: Data) -> None:
    """Refuse a learner that does not suit the data, or whose parameters are wrong."""
    check_tasks(learners, data.target)
    for name, learner, _ in learners:
        with blame("learner", name):
            if learner.robust is not None and not is_rule(learner.robust, *ROBUST_RULES):
                raise ValueError(
                    f"robust must be None or in {ROBUST_RULES}; got {learner.robust!r}."
                )
            learner.check_data(data.under(column_rule(learner)))
