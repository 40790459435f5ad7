"""Turns a parameter's value into JSON and back.

A spec is a JSON scalar, a list of specs, or one of these objects:

==================================  ==============================================================
``{"float": "1.0"}``                a float that is whole, since 1 == 1.0, or that is not finite
``{"tuple": [...]}``                and likewise "set" and "range"
``{"dict": [[key, value], ...]}``   in order
``{"array": [...], ...}``           flat, with "dtype" and "shape"
``{"series": [index, values]}``     a pandas Series
``{"random_state": [...]}``         the state of a RandomState
``{"name": "learners.LDA"}``        known code; with "params", the result of calling it
``{"code": "f", "hash": "..."}``    anything else; an estimator adds its scalar "params"
==================================  ==============================================================
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

import rase_plugins
from rase_core.errors import PluginError
from rase_plugins._recipes.fingerprint import fingerprint
from rase_plugins._recipes.known_code import (
    SCORER,
    construction_of,
    known_code,
    known_name,
    package_of,
)

_LONGEST_SETTING = 40
# They say where files go, change no result, and may hold a password.
_PLACES = ("tracking", "checkpoint", "memory")
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "range": lambda ends: range(*ends)}
_DEEPEST = 32  # a value that holds itself has no end


def spec_of(value: Any) -> Any:
    """Return a value as strict JSON. Values that would fit differently have unequal specs."""
    return _spec(value, [])


def _spec(value: Any, own_code: list[tuple[dict[str, Any], Any]], depth: int = 0) -> Any:
    """Return the spec, and add each part that is known only by its hash to ``own_code``."""
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) and value % 1 else {"float": repr(value)}
    with suppress(Exception):  # whatever cannot be spelled out still has a hash
        inner = partial(_spec, own_code=own_code, depth=depth + 1)
        if depth < _DEEPEST and (spec := _spelled_out(value, inner)) is not None:
            return spec
    spec = {"code": name_of_code(value), "hash": fingerprint(value)}
    if settings := scalar_settings(value):
        spec["params"] = {name: spec_of(item) for name, item in settings.items()}
    own_code.append((spec, value))
    return spec


def _spelled_out(value: Any, spec: Any) -> Any:
    cls = type(value)
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return spec(value.item())
    if cls is list:
        return [spec(item) for item in value]
    if cls is tuple:
        return {"tuple": [spec(item) for item in value]}
    if cls in (set, frozenset):
        return {"set": sorted(map(spec, value), key=repr)}
    if cls is range:
        return {"range": [value.start, value.stop, value.step]}
    if is_mapping(value):
        return {"dict": [[spec(key), spec(item)] for key, item in value.items()]}
    if cls in (np.ndarray, np.memmap) and value.dtype.kind in "biufUO":
        items, kind = value.ravel().tolist(), value.dtype.kind
        if kind == "O" or (kind == "f" and not np.isfinite(value).all()):
            items = spec(items)
        return {"array": items, "dtype": value.dtype.str, "shape": list(value.shape)}
    if package_of(cls) == "pandas" and cls.__name__ == "Series":
        return {"series": [spec(value.index.tolist()), spec(value.to_numpy())]}
    if package_of(cls) == "pandas" and cls.__name__.endswith("Index"):
        return spec(value.tolist())
    if cls is np.random.RandomState:
        _, key, *rest = value.get_state()
        return {"random_state": [key.tolist(), *rest]}
    if name := known_name(value):
        return {"name": name}
    if construction := safe_construction(value):
        name, params = construction
        return {"name": name, "params": {key: spec(item) for key, item in params.items()}}
    return None


def is_mapping(value: Any) -> bool:
    """Return whether a value is a mapping that its items describe in full."""
    return isinstance(value, Mapping) and not (isinstance(value, defaultdict) or callable(value))


def safe_construction(value: Any) -> tuple[str, dict[str, Any]] | None:
    """Return how to make an object again, unless that would lose some state or show some rows."""
    construction = construction_of(value)
    if construction is None:
        return None
    name, params = construction
    cloning = getattr(type(value), "__sklearn_clone__", BaseEstimator.__sklearn_clone__)
    if name.startswith("sklearn."):
        # Keyword arguments for a function are bound arguments, as those of a partial are.
        bound = [params] if name == SCORER else [p for p in params.values() if isinstance(p, dict)]
        if (
            any(_could_be_rows(item) for keywords in bound for item in keywords.values())
            or cloning is not BaseEstimator.__sklearn_clone__
            or getattr(value, "_sklearn_output_config", None)
        ):
            return None
    return name, {key: item for key, item in params.items() if key not in _PLACES}


def _could_be_rows(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return len(value) > 10
    return bool(getattr(value, "shape", ()))


def name_of_code(value: Any) -> str:
    """Return the name of a function or a class, or else that of the value's class."""
    with suppress(Exception):
        if isinstance(value, partial):
            return f"partial({name_of_code(value.func)})"
        if callable(value) and isinstance(value.__name__, str):
            return value.__name__
    return type(value).__name__


def scalar_settings(value: Any) -> dict[str, Any]:
    """Return the parameters of someone's estimator that are too small to be rows."""
    with suppress(Exception):
        return {
            name: item.item() if isinstance(item, np.generic) else item
            for name, item in value.get_params(deep=False).items()
            if isinstance(item, int | float | np.integer | np.floating)
            or (type(item) is str and len(item) <= _LONGEST_SETTING and name not in _PLACES)
        }
    return {}


def value_of(spec: Any, given: Iterable[Any] = ()) -> Any:
    """Return the value of a spec, running no code but this library's and scikit-learn's.

    Parameters
    ----------
    spec : JSON value
        From `spec_of`.
    given : iterable
        The user's own code, or values that hold it. Registered plugins are searched after these.

    Raises
    ------
    PluginError
        If the user's code is missing or has changed, or if a name is not known.
    ValueError
        If it is not a spec.
    """
    given = list(given)

    def value(node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [value(item) for item in node]
            case {"float": str(text)}:
                return float(text)
            case {"dict": list(pairs)}:
                return {value(key): value(item) for key, item in pairs}
            case {"array": list(items), "dtype": str(dtype), "shape": list(shape)}:
                if np.dtype(dtype).hasobject:
                    return np.fromiter(value(items), object).reshape(shape)
                return np.array(value(items), dtype).reshape(shape)
            case {"series": [index, values]}:
                import pandas as pd  # slow to import, and few specs need it

                return pd.Series(value(values), pd.Index(value(index)))
            case {"random_state": [key, position, has_gauss, gauss]}:
                generator = np.random.RandomState(0)
                generator.set_state(("MT19937", key, position, has_gauss, gauss))
                return generator
            case {"name": str(name), "params": dict(params)}:
                kept = {key: value(item) for key, item in params.items() if key not in _PLACES}
                return _constructor(name)(**kept)
            case {"name": str(name)}:
                return _known(name)
            case {"code": str(), "hash": str()}:
                return _own_code(node, given)
            case dict() if len(node) == 1 and (kind := next(iter(node))) in _COLLECTIONS:
                return _COLLECTIONS[kind](value(node[kind]))
        raise ValueError(f"{node!r:.80} does not describe a parameter.")

    return value(spec)


def _known(name: str) -> Any:
    if (code := known_code(name)) is None:
        raise PluginError(
            f"{name!r} is not a class or function that the installed rase-plugins or scikit-learn "
            "offers. If a later version wrote it, upgrade."
        )
    return code


def _constructor(name: str) -> Any:
    if not isinstance(code := _known(name), type) and name != SCORER:
        raise ValueError(f"{name!r} is not a class, so it takes no parameters.")
    return code


def _own_code(wanted: dict[str, Any], given: list[Any]) -> Any:
    """Find the user's code by its hash, among what was passed again and what is registered."""
    offers: list[tuple[dict[str, Any], Any]] = []
    _spec([*given, *(entry.value for entry in rase_plugins.list_plugins())], offers)
    for spec, offer in offers:
        if spec["hash"] == wanted["hash"]:
            return offer
    namesakes = [(spec, offer) for spec, offer in offers if spec["code"] == wanted["code"]]
    settings = {name: value_of(item) for name, item in wanted.get("params", {}).items()}
    for _, offer in namesakes:
        with suppress(Exception):  # a search may have tuned the estimator that is on offer
            tuned = offer() if isinstance(offer, type) else clone(offer)
            if fingerprint(tuned.set_params(**settings)) == wanted["hash"]:
                return tuned
    needed = f"Your own {wanted['code']!r} (hash {wanted['hash'][:8]}) is needed"
    if namesakes:
        raise PluginError(
            f"{needed}, but the one here differs (hash {namesakes[0][0]['hash'][:8]}). Its source, "
            "the values that it uses, or the version of Python has changed. Register the original, "
            "or pass it again."
        )
    raise PluginError(f"{needed}, and only its name was kept. Register it, or pass it again.")
