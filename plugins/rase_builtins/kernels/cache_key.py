"""A digest of everything that is compiled into a kernel."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types

# numba compiles its own versions of what these hold, and keys the cache by its release.
_LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}


def code_digest(function: Callable[..., Any]) -> str:
    """Digest a function, all that it calls, their source files and the constants that they read.

    The loaded code counts beside its file, as an upgrade may replace the file under a process.
    """
    return hashlib.sha256(repr(list(_describe(function, (), set()))).encode()).hexdigest()


def layout(kind: Any) -> str:
    """Describe a numba type, with the order of the fields that its own name leaves out."""
    if not isinstance(kind, types.BaseTuple):
        return str(kind)
    return f"{kind.name}{getattr(kind, 'fields', '')}{[layout(part) for part in kind]}"


def _describe(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[Any]:
    """Describe a value alike in every process. ``names`` are those that its reader uses."""
    parts: list[Any] = []
    if isinstance(value, ModuleType):
        yield value.__name__
        if not _is_library(value.__name__) and _is_new((value, names), seen):
            parts = [vars(value)[name] for name in names if name in vars(value)]
    elif hasattr(value, "__wrapped__"):  # a subroutine or an intrinsic
        parts = [getattr(value, "targetoptions", None), value.__wrapped__]
    elif isinstance(value, FunctionType | type):
        yield value.__module__, value.__qualname__, getattr(value, "_fields", None)
        if not _is_library(value.__module__) and _is_new(value, seen):
            yield _source_digest(value.__module__)
            if isinstance(value, FunctionType):
                names = _names(value.__code__)
                parts = [value.__code__, value.__defaults__]
                parts += [cell.cell_contents for cell in value.__closure__ or ()]
                parts += [value.__globals__[name] for name in names if name in value.__globals__]
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        parts = [value.co_consts]
    elif isinstance(value, tuple | list | dict):
        yield len(value)
        parts = [type(value), *(value.items() if isinstance(value, dict) else value)]
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    else:
        yield repr(value)
    for part in parts:
        yield from _describe(part, names, seen)


def _is_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _is_new(key: Any, seen: set[Any]) -> bool:
    is_new = key not in seen
    seen.add(key)
    return is_new


def _names(code: CodeType) -> tuple[str, ...]:
    """Return the globals and attributes that some code reads, with those of nested functions."""
    nested = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return sum(nested, code.co_names)


def _source_digest(module: str) -> str | None:
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
