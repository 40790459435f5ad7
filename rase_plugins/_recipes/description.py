"""Turns a parameter's value into a line for the log."""

from contextlib import suppress
from typing import Any

import numpy as np

from rase_plugins._recipes.fingerprint import fingerprint
from rase_plugins._recipes.known_code import defaults_of, known_code, known_name
from rase_plugins._recipes.spec import (
    is_mapping,
    name_of_code,
    safe_construction,
    scalar_settings,
    spec_of,
)

_LONGEST_DESCRIPTION = 1000
_MOST_ITEMS_SHOWN = 30


def describe(value: Any) -> Any:
    """Return a short plain value for the log, with no memory address and no rows in it."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    with suppress(Exception):
        if (description := _description(value)) is not None:
            return description
    settings = _changed(type(value), scalar_settings(value))
    name = _call(name_of_code(value), settings) if settings else name_of_code(value)
    return _hashed(name, value)


def _description(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if isinstance(value, np.ndarray):
        return _hashed(f"array of shape {value.shape}", value)
    if type(value) in (list, tuple, range) or is_mapping(value):
        if len(value) <= _MOST_ITEMS_SHOWN:
            shown: Any = [describe(item) for item in value]
            if is_mapping(value):
                shown = dict(zip(map(_hashable, shown), map(describe, value.values()), strict=True))
            elif type(value) is tuple:
                shown = tuple(shown)
            if len(shown) == len(value) and len(str(shown)) <= _LONGEST_DESCRIPTION:
                return shown
        return _hashed(f"{type(value).__name__} of {len(value)} items", value)
    if known_name(value):
        return value.__name__
    if construction := safe_construction(value):
        name, params = construction
        if name.startswith("sklearn."):
            params = _changed(known_code(name), params)
        return _call(name.rpartition(".")[2], params)
    return None


def _hashable(key: Any) -> Any:
    return str(key) if isinstance(key, list | dict) else key


def _hashed(text: str, value: Any) -> str:
    return f"{text} #{fingerprint(value)[:8]}"


def _changed(cls: Any, params: dict[str, Any]) -> dict[str, Any]:
    if not params:
        return params
    defaults = defaults_of(cls)
    return {
        name: item
        for name, item in params.items()
        if name not in defaults or spec_of(item) != spec_of(defaults[name])
    }


def _call(name: str, params: dict[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={describe(item)}' for key, item in params.items())})"
