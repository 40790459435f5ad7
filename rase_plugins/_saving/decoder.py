"""Puts a model together again from what the encoder made of it."""

import io
from dataclasses import fields, is_dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from rase_core.arrays import Array
from rase_core.errors import PluginError
from rase_plugins._saving.checks import check, require
from rase_plugins._saving.foreign import CARRIED
from rase_plugins._saving.names import BUNDLED


class Decoder:
    """Turns JSON nodes into values. The method ``_read_<kind>`` reads ``{kind: [arguments]}``."""

    def __init__(self, arrays: bytes, foreign: list[Any]) -> None:
        self._stream = io.BytesIO(arrays)
        self._arrays: dict[int, Array] = {}
        self._foreign = foreign

    def decode(self, node: Any) -> Any:
        """Return the value of a node."""
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((kind, arguments),) = node.items()
        return getattr(self, f"_read_{kind}")(*self.decode(arguments))

    def _read_tuple(self, *items: Any) -> tuple[Any, ...]:
        return items

    def _read_dict(self, keys: list[Any], values: list[Any]) -> dict[Any, Any]:
        return dict(zip(keys, values, strict=True))

    def _read_objects(self, items: list[Any], shape: list[int], is_writeable: bool) -> Array:
        array = np.fromiter(items, object).reshape(shape)
        array.flags.writeable = is_writeable
        return array

    def _read_array(self, offset: int, is_writeable: bool) -> Array:
        if offset not in self._arrays:
            self._stream.seek(offset)
            self._arrays[offset] = np.lib.format.read_array(self._stream, allow_pickle=False)
            self._arrays[offset].flags.writeable = is_writeable
        return self._arrays[offset]

    def _read_scalar(self, array: Array) -> Any:
        return array[()]

    def _read_booster(self, model: Array) -> Any:
        import xgboost  # slow to import, and most models never need it

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(model))

    def _read_foreign(self, position: int) -> Any:
        return self._foreign[position]

    def _read_bundled(self, name: str) -> Any:
        if name not in BUNDLED:
            raise PluginError(
                f"The model uses {name!r}, which this version lacks. Upgrade rase-plugins."
            )
        return BUNDLED[name]

    def _read_instance(self, cls: Any, names: list[str], values: list[Any]) -> Any:
        require(not any(n.startswith(CARRIED) for n in names), f"it holds a {CARRIED}* attribute")
        state = dict(zip(names, values, strict=True))
        if cls in BUNDLED.values():
            state = _completed(cls, state)
        instance = cls.__new__(cls)
        if state and hasattr(instance, "__setstate__"):
            instance.__setstate__(state)
        elif state:
            vars(instance).update(state)
        check(instance)
        return instance


def _completed(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Give a parameter that is newer than the file its default, and refuse unknown fields."""
    if is_dataclass(cls) or issubclass(cls, BaseEstimator):
        parameters = signature(cls).parameters.values()
        state = {p.name: p.default for p in parameters if p.default is not p.empty} | state
    if is_dataclass(cls):
        odd = state.keys() ^ {field.name for field in fields(cls)}
        require(not odd, f"{cls.__name__} has missing or unknown fields: {sorted(odd)}")
    return state
