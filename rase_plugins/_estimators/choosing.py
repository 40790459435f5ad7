"""What the estimators share that choose columns, for any kind of outcome."""

from typing import Any

from rase_builtins.targets import Classes
from rase_core.engine.loop import Model
from rase_core.engine.recipe import Recipe
from rase_core.protocols.data import Data
from rase_plugins._estimators.base import SubspaceSearch
from rase_plugins._inputs.mixins import CheckedSelectorMixin
from rase_plugins._inputs.task import infer_task
from rase_plugins._plugins.lookup import Lookup, is_rule


class SubspaceChooser(CheckedSelectorMixin, SubspaceSearch):
    """The base of the screener and the selector."""

    task: Any

    def _task(self, given: Any, y: Any, lookup: Lookup, has_exposure: bool) -> Any:
        if has_exposure and is_rule(self.task, "auto"):
            return "counts"
        is_open = is_rule(self.learner, *self._rules.learners)
        return infer_task(self.task, given, y, None if is_open else lookup.learners(self.learner))

    def _publish(self, model: Model, recipe: Recipe, data: Data) -> None:
        super()._publish(model, recipe, data)
        self.task_ = data.target.task
        self.__dict__.pop("classes_", None)
        if isinstance(data.target, Classes):
            self.classes_ = data.target.labels
