"""Takes a model apart into the nodes of the schema, arrays, and what only skops can hold."""

import io
import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property
from inspect import isfunction
from types import MappingProxyType
from typing import Any

import numpy as np

from rase_builtins.mlflow.tracker import MLflowTracker
from rase_core.arrays import Array
from rase_core.errors import name_of
from rase_core.protocols.storable import Storable
from rase_plugins._estimators.observed import ObservedEstimator
from rase_plugins._evidence.effects import PendingEffects
from rase_plugins._recipes.description import describe
from rase_plugins._recipes.known_code import construction_of, known_name
from rase_plugins._saving import foreign, schema
from rase_plugins._saving.foreign import UnsavableError
from rase_plugins._saving.guests import GUESTS, guest_kind
from rase_plugins._saving.trust import is_ours, path_of

_ONLY_FOR_FITTING = ("criterion", "distribution", "learner_sampler", "shortlist", "plugins")
_RECORD_NAMES = {cls: name for name, cls in schema.RECORDS.items()}


class Encoder:
    """Turns values into nodes. ``subclasses`` names the user's subclasses of our classes."""

    def __init__(self, within: tuple[Any, ...] = ()) -> None:
        self._within = within  # the estimators whose parameter is on trial
        self.arrays = io.BytesIO()
        self.foreign = foreign.Archive()
        self.subclasses: set[str] = set()
        # Each value is kept beside its node, so that no other can take its id.
        self._stored: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        """Return a JSON scalar, a list, or one of the objects that docs/saving.md lists."""
        cls = type(value)
        if value is None or cls in (bool, int, float, str):
            return value
        if cls is list:
            return [self.encode(item) for item in value]
        if cls is tuple:
            return {"tuple": self.encode(list(value))}
        if cls in (dict, MappingProxyType):
            return {"dict": self.encode([[key, item] for key, item in value.items()])}
        if cls in (np.ndarray, np.memmap):
            return self._once(value, self._array)
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value))}
        if kind := guest_kind(value):
            return {"guest": kind, "parts": self.encode(GUESTS[kind].parts_of(value))}
        if is_ours(value if isinstance(value, type) or isfunction(value) else cls):
            return self._ours(value)
        return self._once(value, self._foreign)

    def _once(self, value: Any, store: Callable[[Any], Any]) -> Any:
        if id(value) not in self._stored:
            self._stored[id(value)] = value, store(value)
        return self._stored[id(value)][1]

    def _each(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def _array(self, array: Array) -> Any:
        if array.dtype == object:
            return {"objects": self.encode(list(array.flat)), "shape": array.shape}
        offset = self.arrays.tell()
        np.save(self.arrays, array, allow_pickle=False)
        return {"array": offset, "writeable": array.flags.writeable}

    def _foreign(self, value: Any) -> Any:
        position, parts = self.foreign.add(value)
        return {"foreign": position, "parts": self.encode(parts)}

    def _ours(self, value: Any) -> Any:
        cls = type(value)
        if isinstance(value, ObservedEstimator):
            return self._estimator(value)
        if isinstance(value, PendingEffects):
            return self._ours(value.found)
        if isinstance(value, Storable):
            name = self._class_name(cls, schema.bundled_name(cls))
            return {"storable": name, "fields": self._each(_fields_of(value))}
        if cls in _RECORD_NAMES:
            return {"record": _RECORD_NAMES[cls], "fields": self._each(_fields_of(value))}
        if cls is MLflowTracker:
            return {"tracker": self._each(value.public_params())}
        if public_name := known_name(value):
            return {"plugin": public_name}
        if isinstance(value, type) and issubclass(value, Storable):  # as in task=MyTarget
            return {"storable": self._class_name(value, schema.bundled_name(value))}
        if construction := construction_of(value):
            return {"plugin": construction[0], "params": self._each(construction[1])}
        raise UnsavableError(value)

    def _class_name(self, cls: type, bundled_name: str | None) -> str:
        if bundled_name:
            return bundled_name
        foreign.require_importable(cls)
        self.subclasses.add(path_of(cls))
        return path_of(cls)

    def _estimator(self, estimator: ObservedEstimator) -> Any:
        if any(estimator is outer for outer in self._within):  # an observer may keep it
            raise UnsavableError(estimator)
        params = estimator.get_params(deep=False)
        attributes = {name: value for name, value in vars(estimator).items() if name not in params}
        return {
            "estimator": self._class_name(type(estimator), known_name(type(estimator))),
            "params": {
                name: self._parameter(estimator, name, item) for name, item in params.items()
            },
            "fitted": self._each(schema.entries_of(attributes)),
        }

    def _parameter(self, estimator: Any, name: str, value: Any) -> Any:
        """Encode a parameter. One that predictions do not need may be left out."""
        if name in _ONLY_FOR_FITTING:
            try:
                # A trial, so that a failure leaves no part behind.
                Encoder((*self._within, estimator)).encode(value)
            except UnsavableError:
                warnings.warn(
                    f"{name}={describe(value)} is left out of the file, which holds no code. The "
                    f"loaded model predicts as before; to fit it again, first "
                    f"set_params({name}=...).",
                    stacklevel=2,
                )
                # Its name alone, such as "cv", could be that of a bundled plugin.
                return None if name == "plugins" else f"{name_of(value)} (left out of the file)"
        return self.encode(value)


def _fields_of(value: Any) -> dict[str, Any]:
    """Return what the constructor needs, or refuse an object that holds more than its fields."""
    cls = type(value)
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    declared = {field.name: field for field in fields(cls)} if is_dataclass(cls) else {}
    for name in vars(value).keys() - declared.keys():
        if not isinstance(getattr(cls, name, None), cached_property):
            raise TypeError(
                f"Cannot save {cls.__name__}.{name}. Make the class a dataclass with this field."
            )
    for name, field in declared.items():
        if not field.init and not hasattr(cls, "__post_init__"):
            raise TypeError(
                f"Cannot save {cls.__name__}.{name}, which has init=False. Pass it to the "
                "constructor, or compute it in __post_init__."
            )
    return {name: getattr(value, name) for name, field in declared.items() if field.init}
