"""A hash of any object: its code and the data bound to it, the same in every process.

Code is read from what Python compiled, since a prompt keeps no source and a file may have been
edited since its import. So comments and layout do not count, but Python's minor version does.
"""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from rase_plugins._recipes.bytecode import read
from rase_plugins._recipes.known_code import OUR_PACKAGES, package_of

_LIBRARIES = {*sys.stdlib_module_names, *OUR_PACKAGES, "numpy", "pandas", "scipy", "sklearn"}
_SCALARS = (type(None), bool, int, float, complex, str, bytes)


def fingerprint(value: Any) -> str:
    """Return 16 hexadecimal digits that change with anything that could change a result.

    What the code itself writes to, such as a counter or a cache, is left out, so that running the
    code does not change its hash.
    """
    return _Hasher().digest(value)[:16]


def _sha(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()


def _is_installed(namespace: dict[str, Any]) -> bool:
    """Return whether a module is a library's, whose globals are its own business."""
    package = str(namespace.get("__name__")).partition(".")[0]
    return package in _LIBRARIES or "-packages" in str(namespace.get("__file__"))


def _own_classes(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if package_of(base) not in _LIBRARIES]


def _written_attributes(cls: type) -> set[str]:
    """Return the attributes that change while a plugin of this class is at work."""
    methods = {name: item for base in _own_classes(cls)[::-1] for name, item in vars(base).items()}
    written = {name for name, item in methods.items() if isinstance(item, cached_property)}
    waiting = ["__call__", "fit_batch"]
    while waiting:
        if isinstance(method := methods.pop(waiting.pop(), None), FunctionType):
            written |= read(method.__code__).written_attributes
            waiting += read(method.__code__).read_attributes
    return written


class _Hasher:
    def __init__(self) -> None:
        # Each value is kept beside its digest, so that no other can take its id.
        self._seen: dict[int, tuple[Any, str]] = {}

    def digest(self, value: Any) -> str:
        if type(value) in _SCALARS:
            return _sha([repr(value)])
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            digests = []
            with suppress(Exception):  # a lock or an open file is known by its type alone
                for part in self._parts(value):
                    digests.append(repr(part) if type(part) in _SCALARS else self.digest(part))
            self._seen[id(value)] = value, _sha(digests)
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        cls = type(value)
        if isinstance(value, type):
            yield from _class_parts(value)
            return
        yield cls
        if cls in (list, tuple):
            yield from value
        elif cls in (dict, MappingProxyType):
            yield from value.items()
        elif cls in (set, frozenset):
            yield from sorted(map(self.digest, value))
        elif cls in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            yield from _array_parts(np.asarray(value))
        elif cls is FunctionType:
            yield from _function_parts(value)
        elif cls is MethodType:
            yield from (value.__func__, value.__self__)
        elif isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, cached_property):
            yield value.func
        elif package_of(cls) == "pandas" and hasattr(value, "to_numpy"):
            yield from (value.to_numpy(), [axis.to_numpy() for axis in getattr(value, "axes", ())])
        elif package_of(cls) in OUR_PACKAGES and isinstance(value, BaseEstimator):
            yield value.get_params(deep=False)
        elif hasattr(value, "__wrapped__") and not _own_classes(cls):
            yield value.__wrapped__  # staticmethod, functools.cache
        elif package_of(cls) == "numba":
            yield value.py_func
        else:
            yield from _instance_parts(value)


def _array_parts(array: np.ndarray) -> Iterator[Any]:
    yield from (str(array.dtype), array.shape)
    if array.dtype.names:  # the padding between fields is arbitrary
        yield from (array[name] for name in array.dtype.names)
    elif array.dtype.hasobject:
        yield from array.flat
    else:
        yield hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()


def _class_parts(cls: type) -> Iterator[Any]:
    yield cls.__name__
    if package_of(cls) in _LIBRARIES:
        yield package_of(cls)
        return
    yield cls.__bases__
    written = _written_attributes(cls)
    for name, item in sorted(vars(cls).items()):
        is_bookkeeping = name.startswith(("__", "_abc_")) and not isinstance(item, FunctionType)
        if not is_bookkeeping and (name not in written or isinstance(item, cached_property)):
            yield name, item


def _function_parts(function: Any) -> Iterator[Any]:
    # A user's function takes a library's name if it is made with `functools.wraps`.
    is_library = package_of(function) in _LIBRARIES and _is_installed(function.__globals__)
    if is_library and "<" not in function.__qualname__:
        yield from (package_of(function), function.__qualname__)
        return
    reading = read(function.__code__)
    yield from (reading.steps, function.__defaults__, function.__kwdefaults__)
    yield {n: v for n, v in vars(function).items() if n not in reading.written_attributes}
    variables = {}
    if not _is_installed(function.__globals__):
        variables = {n: v for n, v in function.__globals__.items() if n in reading.read_globals}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            variables[name] = cell.cell_contents
    for name in sorted(variables.keys() - reading.written_variables):
        yield name, (item := variables[name])
        if isinstance(item, ModuleType) and not _is_installed(vars(item)):
            yield [vars(item).get(attribute) for attribute in sorted(reading.read_attributes)]


def _instance_parts(value: Any) -> Iterator[Any]:
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:
        recipe = None, (), vars(value)
    if isinstance(recipe, str):
        yield recipe
        return
    maker, arguments, state, *items = list(recipe) + [None] * (3 - len(recipe))
    if isinstance(state, dict):
        ignored = {*_written_attributes(type(value)), "_sklearn_version"}
        state = sorted((item for item in state.items() if item[0] not in ignored), key=_key)
    yield from (maker, arguments, state)
    yield from (list(iterator) for iterator in items[:2] if iterator is not None)


def _key(item: tuple[Any, Any]) -> str:
    return str(item[0])
