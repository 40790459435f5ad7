"""The classes and functions that a run or a file may name without the user's consent.

Their names are public ones, such as "learners.LDA" and "sklearn.svm.SVC", so they outlive a move.
"""

from functools import cache
from importlib import import_module
from inspect import isfunction, signature
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

import rase_plugins

OUR_PACKAGES = ("rase_plugins", "rase_builtins", "rase_core")
SCORER = "sklearn.metrics.make_scorer"
_OUR_MODULES = ("learners", "criteria", "sampling", "tasks")
_SKLEARN_MODULES = {
    f"sklearn.{name}"
    for name in (*sklearn.__all__, "feature_extraction.text", "gaussian_process.kernels")
} - {"sklearn.datasets", "sklearn.experimental", "sklearn.externals"}
_SKLEARN_FUNCTIONS = ("sklearn.metrics", "sklearn.metrics.pairwise", "sklearn.feature_selection")
_NUMPY_CODE = (np.mean, np.median, np.float32, np.float64, np.int32, np.int64)


def package_of(code: Any) -> str:
    """Return the top-level package that defines a class or a function."""
    return str(getattr(code, "__module__", "")).partition(".")[0]


@cache
def known_code(name: str) -> Any:
    """Return the class or function of this name, or None if it is not known to be harmless."""
    module, _, last = name.rpartition(".")
    if last.startswith("_"):
        return None
    if module in _OUR_MODULES:
        offers = getattr(rase_plugins, module)
        return getattr(offers, last) if last in offers.__all__ else None
    if module == "numpy":
        code = vars(np).get(last)
        return code if isinstance(code, np.ufunc) or any(code is c for c in _NUMPY_CODE) else None
    if not module:
        code = getattr(rase_plugins, last, None)
        return code if isinstance(code, type) and issubclass(code, BaseEstimator) else None
    if module not in _SKLEARN_MODULES and module not in _SKLEARN_FUNCTIONS:
        return None
    code = vars(import_module(module)).get(last)
    if isinstance(code, type):
        is_known = hasattr(code, "get_params") or hasattr(code, "get_n_splits")
    else:
        is_known = isfunction(code) and _public_module(code) in _SKLEARN_FUNCTIONS
    return code if is_known else None


def _public_module(code: Any) -> str:
    return code.__module__.partition("._")[0]


def known_name(code: Any) -> str | None:
    """Return the name under which `known_code` finds a class or a function, if it does."""
    package = "numpy" if isinstance(code, np.ufunc) else package_of(code)
    if package in OUR_PACKAGES:
        prefixes = [*(f"{module}." for module in _OUR_MODULES), ""]
    elif package == "sklearn":
        prefixes = [f"{_public_module(code)}.", "sklearn.metrics."]
    elif package == "numpy":
        prefixes = ["numpy."]
    else:
        return None
    names = (prefix + getattr(code, "__name__", "_") for prefix in prefixes)
    return next((name for name in names if known_code(name) is code), None)


@cache
def defaults_of(cls: Any) -> dict[str, Any]:
    """Return the named parameters of a constructor, each with its default."""
    parameters = signature(cls).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is not p.VAR_KEYWORD}


def construction_of(value: Any) -> tuple[str, dict[str, Any]] | None:
    """Return the known name to call, and the arguments, that make an unfitted copy of a value."""
    cls: Any = type(value)
    if package_of(cls) == "sklearn" and cls.__name__ == "_Scorer":
        # A scorer has no public way to tell what it was made of.
        return SCORER, {
            "score_func": value._score_func,
            "response_method": value._response_method,
            "greater_is_better": value._sign > 0,
            **value._kwargs,
        }
    name = known_name(cls)
    if name is None:
        return None
    attributes = vars(value) | getattr(value, "cvargs", {})  # where repeated splitters keep theirs
    return name, {key: attributes[key] for key in defaults_of(cls)}
