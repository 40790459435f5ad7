"""From the attributes that format 1 lists for each of our objects to today's object."""

from inspect import signature
from types import SimpleNamespace
from typing import Any, NamedTuple

from rase_builtins.mlflow.tracker import MLflowTracker
from rase_core.protocols.storable import Storable
from rase_plugins._estimators.base import SubspaceSearch
from rase_plugins._estimators.observed import ObservedEstimator
from rase_plugins._recipes.known_code import known_code
from rase_plugins._saving import schema
from rase_plugins._saving.format_1.searches import upgrade_search
from rase_plugins._saving.trust import Trust

_MODELS = {
    "models.Affine": "AffineModels",
    "models.Estimators": "EstimatorModels",
    "models.Gamma": "GammaModels",
    "models.Gaussian": "GaussianModels",
    "models.KNN": "KNNModels",
    "models.Tree": "TreeModels",
}
_STORABLES = (*_MODELS.values(), "BoostedClassifier", "BoostedRegressor")
_UNCHANGED_RECORDS = ("Batch", "Evidence", "Lineage", "RoundResult", "RunRecord")
# Only their estimator knows enough to upgrade these.
_PARTS_OF_A_SEARCH = ("Ensemble", "Members", "Search", "SearchState")


class Old(NamedTuple):
    """One of our classes or functions as format 1 names it, or a user's subclass of one."""

    name: str
    subclass: Any = None

    @classmethod
    def named(cls, name: str) -> Old:
        """Take a name of the format, or the dotted path that skops wrote."""
        return cls(_MODELS.get(name, name.rpartition(".")[2]))

    @classmethod
    def of_class(cls, code: Any) -> Old:
        """Take code that the user has trusted."""
        is_derived = isinstance(code, type) and issubclass(code, ObservedEstimator | Storable)
        return cls(code.__name__, code if is_derived else None)

    def as_code(self) -> Any:
        """Return today's class or function."""
        names = (f"{prefix}{self.name}" for prefix in ("", "learners.", "criteria.", "sampling."))
        if code := self.subclass or next(filter(None, map(known_code, names)), None):
            return code
        raise ValueError(f"{self.name} is not part of the format")


def upgraded(old: Old, state: dict[str, Any]) -> Any:
    """Return today's object for one whose parts are upgraded already."""
    if not old.subclass:
        if old.name in _PARTS_OF_A_SEARCH:
            return SimpleNamespace(**state)
        if old.name in _UNCHANGED_RECORDS:
            return schema.build(schema.RECORDS[old.name], state)
        if old.name in _STORABLES:
            return schema.build(schema.storable_class(old.name, Trust([])), state)
        if old.name == "MLflowTracker":
            return MLflowTracker(**state)
    cls = old.as_code()
    if not isinstance(cls, type):
        raise ValueError(f"{old.name} is not a class")
    if not issubclass(cls, ObservedEstimator):
        return schema.build(cls, state)
    accepted = signature(cls).parameters
    params = {name: value for name, value in state.items() if name in accepted}
    attributes = {name: value for name, value in state.items() if name not in accepted}
    upgrade = upgrade_search if issubclass(cls, SubspaceSearch) else _upgrade_term_selector
    newer_params = upgrade(params, attributes)
    params |= {name: value for name, value in newer_params.items() if name in accepted}
    return schema.build_estimator(cls, params, schema.entries_of(attributes))


def _upgrade_term_selector(params: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    """Add the newer attributes, and return the newer parameters as the fit had them."""
    if "record_" in attributes:
        n_runs = attributes["record_"].n_samples
        attributes |= {"n_runs_": n_runs, "curved_columns_": [], "errors_": "classical"}
    return {"replicates": "independent", "curvature": False, "errors": "classical"}
