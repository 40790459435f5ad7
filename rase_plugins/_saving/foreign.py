"""Other people's objects, which skops stores and audits.

Where such an object holds one of ours, as a grid search does, skops gets a copy with a hole in
that place. The part is stored by the schema, and put back after both have been read.
"""

import io
import pickle
import sys
from collections.abc import Iterable
from copy import deepcopy
from inspect import isfunction
from typing import Any

import numpy as np
import skops.io
from skops.io.exceptions import UntrustedTypesFoundException

from rase_plugins._recipes.known_code import OUR_PACKAGES, package_of
from rase_plugins._saving.checks import check_sklearn_trees
from rase_plugins._saving.guests import guest_kind
from rase_plugins._saving.trust import Trust, UntrustedError, is_ours, missing_plugin

_SIMPLE_KEYS = (str, int, float, np.generic)


class UnsavableError(TypeError):
    """A part of the model cannot be written so that it loads again."""

    def __init__(self, value: Any) -> None:
        code = value if isinstance(value, type) or isfunction(value) else type(value)
        super().__init__(
            f"Cannot save {code.__qualname__}. The file refers to code by name and holds only "
            "data, so define classes and functions at the top level of a module, store models "
            "as a rase.Storable, or use cloudpickle."
        )


def require_importable(code: Any) -> None:
    """Refuse a class or a function that no name leads to: skops would write a lambda's."""
    is_nested = "." in code.__qualname__ and package_of(code) != "numpy"
    if is_nested or not hasattr(sys.modules.get(code.__module__), code.__name__):
        raise UnsavableError(code)


def _belongs_to_schema(value: Any) -> bool:
    if type(value) is dict:
        return not all(isinstance(key, _SIMPLE_KEYS) for key in value)
    return is_ours(type(value)) or guest_kind(value) is not None


class _Finder(pickle.Pickler):
    """Visits what an object is made of, to list the schema's parts and the code that it names."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.parts: dict[int, Any] = {}
        self.code: set[Any] = set()

    def persistent_id(self, value: Any) -> str | None:
        if value is None or type(value) in (str, int, float, bool, tuple, list, bytes, np.ndarray):
            return None
        is_code = isinstance(value, type) or isfunction(value)
        if is_ours(value) if is_code else _belongs_to_schema(value):
            self.parts[id(value)] = value
        elif is_code:
            self.code.add(value)
        else:
            return None
        return "seen"


class Archive:
    """Gathers the objects for one skops archive, each as ``[holes, object]``."""

    def __init__(self) -> None:
        self._entries: list[list[Any]] = []
        self._proven: set[frozenset[Any]] = set()

    def add(self, value: Any) -> tuple[int, list[Any]]:
        """Return the value's position, and the parts that were taken out of it."""
        finder = _Finder()
        try:
            finder.dump(value)
            holes = {key: slice(number) for number, key in enumerate(finder.parts)}
            entry = [list(holes.values()), deepcopy(value, dict(holes)) if holes else value]
            if frozenset(finder.code) not in self._proven:  # an ensemble's members are alike
                for code in finder.code:
                    if isfunction(code) or "<" in code.__qualname__:
                        require_importable(code)
                _prove_readable(entry)
                self._proven.add(frozenset(finder.code))
        except UnsavableError, RecursionError:
            raise
        except Exception as error:
            raise UnsavableError(value) from error
        self._entries.append(entry)
        return len(self._entries) - 1, list(finder.parts.values())

    def dumps(self) -> bytes:
        """Return the archive."""
        return skops.io.dumps(self._entries)


def _prove_readable(entry: list[Any]) -> None:
    data = skops.io.dumps(entry)
    _, copy = skops.io.loads(data, trusted=Trust(names_in(data)).for_skops)
    if type(copy).__name__ != type(entry[1]).__name__:
        raise UnsavableError(entry[1])


def names_in(data: bytes) -> list[str]:
    """Return the code that an archive names, beyond what skops trusts by itself."""
    return skops.io.get_untrusted_types(data=data)


def loads(data: bytes, trust: Trust) -> Any:
    """Return the contents of an archive, importing nothing unless all of it is trusted."""
    try:
        contents = skops.io.loads(data, trusted=trust.for_skops)
    except UntrustedTypesFoundException as error:
        for name in names_in(data):
            if name in trust.ours or name.partition(".")[0] in OUR_PACKAGES:
                raise ValueError(f"it would have skops build {name}") from None
        raise UntrustedError(str(error)) from None
    except (ImportError, AttributeError) as error:
        raise missing_plugin(error) from error
    check_sklearn_trees(contents)
    return contents


def filled(value: Any, parts: Iterable[tuple[slice, Any]]) -> Any:
    """Return a value with each hole replaced by its part."""
    memo = {id(hole): part for hole, part in parts}
    return deepcopy(value, memo) if memo else value
