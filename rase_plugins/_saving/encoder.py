"""Takes a model apart into JSON, arrays, and what only skops can hold."""

import copyreg
import io
import warnings
from collections.abc import Callable
from inspect import isfunction
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from rase_core.arrays import Array
from rase_core.errors import name_of
from rase_plugins._estimators.observed import ObservedEstimator
from rase_plugins._saving.foreign import CARRIED, UnsavableError, check_storable, path_of
from rase_plugins._saving.names import BUNDLED

_NAME_OF = {code: name for name, code in BUNDLED.items()}
_OUR_PACKAGES = ("rase_plugins", "rase_builtins", "rase_core")
_KNOWN_TO_SKOPS = ("sklearn", "scipy", "numpy")
_ONLY_FOR_FITTING = ("criterion", "distribution", "learner_sampler", "plugins")


class Encoder:
    """Turns values into JSON nodes that point into ``arrays`` and ``foreign``."""

    def __init__(self) -> None:
        self.arrays = io.BytesIO()
        self.foreign: list[Any] = []
        # Each value is kept beside its node, so that no other can take its id.
        self._stored: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        """Return a JSON scalar, a list, or ``{kind: [arguments]}``."""
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is tuple:
            return {"tuple": self.encode(list(value))}
        if kind is dict:
            return {"dict": [self.encode(list(value)), self.encode(list(value.values()))]}
        if kind is np.ndarray and value.dtype == object:
            return {"objects": [self.encode(list(value.flat)), value.shape, value.flags.writeable]}
        if kind in (np.ndarray, np.memmap):
            return self._once(value, self._array)
        if isinstance(value, np.generic):
            return {"scalar": [self._array(np.asarray(value))]}
        if path_of(kind) == "xgboost.core.Booster":
            return {"booster": [self._array(np.frombuffer(value.save_raw("ubj"), np.uint8))]}
        if isinstance(value, type) or isfunction(value):
            return self._code(value)
        return self._instance(value)

    def _once(self, value: Any, store: Callable[[Any], Any]) -> Any:
        if id(value) not in self._stored:
            self._stored[id(value)] = value, store(value)
        return self._stored[id(value)][1]

    def _array(self, array: Array) -> Any:
        offset = self.arrays.tell()
        np.save(self.arrays, array, allow_pickle=False)
        return {"array": [offset, array.flags.writeable]}

    def _foreign(self, value: Any) -> Any:
        check_storable(value)
        self.foreign.append(value)
        return {"foreign": [len(self.foreign) - 1]}

    def _code(self, code: Any) -> Any:
        if code in _NAME_OF:
            return {"bundled": [_NAME_OF[code]]}
        if _package_of(code) in _OUR_PACKAGES:
            raise UnsavableError(f"Cannot save {path_of(code)}, which has no name in the format.")
        return self._once(code, self._foreign)

    def _instance(self, value: Any) -> Any:
        state = _plain_state(value)
        if state is None:
            return self._once(value, self._foreign)
        cls, attributes = self._code(type(value)), {}
        for name, item in state.items():
            if isinstance(value, ObservedEstimator) and name in _ONLY_FOR_FITTING:
                attributes[name] = self._dispensable(name, item)
            elif not name.startswith(CARRIED):
                attributes[name] = self.encode(item)
        return {"instance": [cls, list(attributes), list(attributes.values())]}

    def _dispensable(self, parameter: str, value: Any) -> Any:
        """Encode a parameter that predictions do not need, or else leave only its name."""
        try:
            Encoder().encode(value)  # a trial, so that a failure leaves no part behind
        except UnsavableError:
            warnings.warn(
                f"{parameter}={value!r} is left out of the file, which holds no code. The loaded "
                f"model predicts as before; to fit it again, first set_params({parameter}=...).",
                stacklevel=2,
            )
            return None if parameter == "plugins" else name_of(value)
        return self.encode(value)


def _package_of(code: Any) -> str:
    return (getattr(code, "__module__", None) or "").partition(".")[0]


def _plain_state(value: Any) -> dict[str, Any] | None:
    """Return the attributes of an object that consists of nothing else, or None."""
    if _package_of(type(value)) in _KNOWN_TO_SKOPS and not isinstance(value, BaseEstimator):
        return None
    try:
        recipe = value.__reduce_ex__(2)
    except TypeError as error:
        raise UnsavableError(f"Cannot save {value!r}: {error}.") from error
    if recipe[:2] != (copyreg.__newobj__, (type(value),)):  # type: ignore[attr-defined]
        return None
    state, *items = recipe[2:] or [None]
    return (state or {}) if isinstance(state, dict | None) and not any(items) else None
