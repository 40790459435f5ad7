"""Puts a model together again from the nodes of the schema."""

import io
from typing import Any

import numpy as np

from rase_builtins.mlflow.tracker import MLflowTracker
from rase_core.arrays import Array
from rase_plugins._saving import foreign, schema
from rase_plugins._saving.guests import GUESTS
from rase_plugins._saving.trust import Trust


class Arrays:
    """The ``.npy`` records of a file."""

    def __init__(self, data: bytes) -> None:
        self._stream = io.BytesIO(data)
        self._read: dict[int, Array] = {}

    def at(self, offset: int, is_writeable: bool) -> Array:
        """Return the array that starts at an offset."""
        if offset not in self._read:
            self._stream.seek(offset)
            self._read[offset] = np.lib.format.read_array(self._stream, allow_pickle=False)
            self._read[offset].flags.writeable = is_writeable
        return self._read[offset]


class Decoder:
    """Turns nodes into values."""

    def __init__(self, arrays: bytes, archive: bytes, trust: Trust) -> None:
        self._arrays = Arrays(arrays)
        self._foreign = foreign.loads(archive, trust)
        self._trust = trust

    def decode(self, node: Any) -> Any:
        """Return the value of a node."""
        decode, each = self.decode, self._each
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [decode(item) for item in node]
            case {"array": int(offset), "writeable": bool(is_writeable)}:
                return self._arrays.at(offset, is_writeable)
            case {"tuple": list(items)}:
                return tuple(decode(items))
            case {"dict": list(pairs)}:
                return dict(decode(pairs))
            case {"objects": list(items), "shape": list(shape)}:
                return np.fromiter(decode(items), object).reshape(shape)
            case {"scalar": array}:
                return decode(array)[()]
            case {"guest": str(kind), "parts": list(parts)}:
                return GUESTS[kind].made_of(*decode(parts))
            case {"foreign": int(position), "parts": list(parts)}:
                holes, value = self._foreign[position]
                return foreign.filled(value, zip(holes, decode(parts), strict=True))
            case {"estimator": str(name), "params": dict(params), "fitted": dict(fitted)}:
                cls = schema.estimator_class(name, self._trust)
                return schema.build_estimator(cls, each(params), each(fitted))
            case {"storable": str(name), "fields": dict(fields)}:
                return schema.build(schema.storable_class(name, self._trust), each(fields))
            case {"storable": str(name)}:
                return schema.storable_class(name, self._trust)
            case {"record": str(name), "fields": dict(fields)}:
                return schema.build(schema.record_class(name), each(fields))
            case {"tracker": dict(params)}:
                return MLflowTracker(**each(params))
            case {"plugin": str(name), "params": dict(params)}:
                return schema.build_plugin(name, each(params))
            case {"plugin": str(name)}:
                return schema.bundled_code(name)
        raise ValueError(f"{node!r:.80} is not part of the format")

    def _each(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(node) for name, node in nodes.items()}
