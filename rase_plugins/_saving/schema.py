"""The names by which a file refers to this library's objects, and how those are built again.

The names, and the fields of the records, are the format: a class may move, but they must stay.
A new estimator, learner, criterion, `Target` or other `Storable` needs no entry here.
"""

from collections.abc import Iterator
from typing import Any

from rase_builtins.mlflow.travel import CARRIED
from rase_core.engine.evidence import Evidence
from rase_core.engine.state import Lineage, Round, State, Winners
from rase_core.ensemble.members import Ensemble, Members
from rase_core.errors import PluginError
from rase_core.protocols.batch import Batch
from rase_core.protocols.events import RoundResult, RunRecord
from rase_core.protocols.storable import Storable
from rase_plugins._estimators.observed import ObservedEstimator
from rase_plugins._estimators.resuming import Checkpoint
from rase_plugins._plugins.registration import list_plugins
from rase_plugins._recipes.known_code import OUR_PACKAGES, known_code, package_of
from rase_plugins._saving.checks import check
from rase_plugins._saving.sklearn_versions import CalibratedScores
from rase_plugins._saving.trust import Trust, path_of

RECORDS: dict[str, type] = {
    "Batch": Batch,
    "CalibratedScores": CalibratedScores,
    "Checkpoint": Checkpoint,
    "Ensemble": Ensemble,
    "Evidence": Evidence,
    "Lineage": Lineage,
    "Members": Members,
    "Round": Round,
    "RoundResult": RoundResult,
    "RunRecord": RunRecord,
    "State": State,
    "Winners": Winners,
}
# What an estimator holds besides its public attributes: the file's name for each, and ours.
_ATTRIBUTE_OF_ENTRY = {
    "state": "_state",
    "ensemble": "_ensemble",
    "effects": "_effects",
    "automatic": "_automatic",
    "numbered_columns": "_has_numbered_columns",
    "set_output": "_sklearn_output_config",
    "metadata_request": "_metadata_request",
}
_ENTRY_OF_ATTRIBUTE = {attribute: entry for entry, attribute in _ATTRIBUTE_OF_ENTRY.items()}
_OWN = "own "  # marks an attribute that a user's subclass, or the user, has added


def _is_public(name: str) -> bool:
    return name.isidentifier() and name.endswith("_") and not name.startswith("_")


def entries_of(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes, other than parameters, under the file's names."""
    return {
        name if _is_public(name) else _ENTRY_OF_ATTRIBUTE.get(name, _OWN + name): value
        for name, value in attributes.items()
        if not name.startswith(CARRIED)
    }


def _attribute_of(entry: str, cls: type) -> str:
    name = entry.removeprefix(_OWN)
    if entry in _ATTRIBUTE_OF_ENTRY:
        return _ATTRIBUTE_OF_ENTRY[entry]
    is_listed = _is_public(entry) or entry.startswith(_OWN)
    # A subclass may have a default for its own attribute, but nothing may stand in for our code.
    ours = [base for base in cls.__mro__ if package_of(base) in OUR_PACKAGES]
    if not is_listed or name.startswith((CARRIED, "__")) or hasattr(ours[0], name):
        raise ValueError(f"it holds a {name} attribute, which no model has")
    return name


def build_estimator(cls: Any, params: dict[str, Any], fitted: dict[str, Any]) -> Any:
    """Return an estimator, checked. A parameter that is newer than the file has its default."""
    estimator = cls(**params)
    vars(estimator).update({_attribute_of(entry, cls): value for entry, value in fitted.items()})
    check(estimator)
    return estimator


def build(cls: Any, fields: dict[str, Any]) -> Any:
    """Return a record or a `Storable`, checked."""
    value = cls(**fields)
    check(value)
    return value


def build_plugin(name: str, params: dict[str, Any]) -> Any:
    """Return a bundled learner, criterion or distribution."""
    if not isinstance(cls := bundled_code(name), type):
        raise ValueError(f"{name} is not a class")
    return cls(**params)


def _too_new(name: str) -> PluginError:
    return PluginError(f"The model uses {name!r}, which this version lacks. Upgrade rase-plugins.")


def bundled_code(name: str) -> Any:
    """Return one of this library's public classes or functions."""
    if name.startswith(("sklearn.", "numpy.")) or (code := known_code(name)) is None:
        raise _too_new(name)
    return code


def record_class(name: str) -> type:
    """Return the class of a record."""
    if name not in RECORDS:
        raise _too_new(name)
    return RECORDS[name]


def estimator_class(name: str, trust: Trust) -> Any:
    """Return one of our estimators, or a trusted subclass, whose name is dotted."""
    return trust.subclass(name, ObservedEstimator) if "." in name else bundled_code(name)


def bundled_name(cls: type) -> str | None:
    """Return the name of one of our `Storable` classes, which does not say where it lives."""
    return cls.__name__ if package_of(cls) in OUR_PACKAGES else None


def storable_class(name: str, trust: Trust) -> Any:
    """Return a `Storable` that is defined, that a plugin defines, or that is trusted."""
    if not (found := _storables(name)):
        list_plugins()  # imports the bundled and the installed ones
        found = _storables(name)
    if found:
        return found[-1]  # a notebook may have defined it several times
    if "." not in name:
        raise _too_new(name)
    return trust.subclass(name, Storable)


def _storables(name: str) -> list[type]:
    return [cls for cls in _descendants(Storable) if (bundled_name(cls) or path_of(cls)) == name]


def _descendants(base: type) -> Iterator[type]:
    cls: type
    for cls in base.__subclasses__():
        yield cls
        yield from _descendants(cls)
