"""The inside of a skops archive, for editing one before skops audits and reads it."""

import io
import json
from functools import cached_property
from typing import Any
from zipfile import ZipFile

import numpy as np

from rase_core.arrays import Array

_SCHEMA = "schema.json"


class SkopsArchive:
    """The JSON text that describes the objects, and the files to which it refers."""

    def __init__(self, data: bytes) -> None:
        self._zip = ZipFile(io.BytesIO(data))
        self.schema = self._zip.read(_SCHEMA)

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The other files by name, which only an edit needs."""
        return {name: self._zip.read(name) for name in self._zip.namelist() if name != _SCHEMA}

    def put(self, name: str, array: Array) -> dict[str, Any]:
        """Store an array under a name, and return the node that refers to it."""
        np.save(stream := io.BytesIO(), array, allow_pickle=False)
        self.files[name] = stream.getvalue()
        node = {"__class__": "ndarray", "__module__": "numpy", "__loader__": "NdArrayNode"}
        return node | {"type": "numpy", "file": name}

    def with_schema(self, schema: dict[str, Any]) -> bytes:
        """Return an archive of these files and another description."""
        with ZipFile(stream := io.BytesIO(), "w") as archive:
            for name, data in (self.files | {_SCHEMA: json.dumps(schema).encode()}).items():
                archive.writestr(name, data)
        return stream.getvalue()
