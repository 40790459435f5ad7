"""Other libraries' objects that skops cannot store, or only for one version of that library.

Each is reduced to a few plain values, through its public interface.
"""

from collections.abc import Callable
from inspect import isfunction
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.stats
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from rase_core.arrays import Array
from rase_plugins._recipes.known_code import package_of
from rase_plugins._saving.trust import is_ours


class Guest(NamedTuple):
    """How to tell a kind of object, to take one apart, and to make it from the parts."""

    is_one: Callable[[Any], bool]
    parts_of: Callable[[Any], list[Any]]
    made_of: Callable[..., Any]


def booster_of(model: Array) -> Any:
    """Return the XGBoost model that these bytes hold."""
    import xgboost  # slow to import, and most models never need it

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(model))


def _is_distribution(value: Any) -> bool:
    if not isinstance(value, scipy.stats.distributions.rv_frozen):
        return False
    return type(vars(scipy.stats).get(value.dist.name)) is type(value.dist)


def _distribution_of(name: str, args: list[Any], keywords: dict[str, Any]) -> Any:
    family = vars(scipy.stats)[name]
    if not isinstance(family, scipy.stats.rv_continuous | scipy.stats.rv_discrete):
        raise ValueError(f"{name} is not a distribution")
    return family(*args, **keywords)


def _requests_in(request: Any) -> list[Any]:
    owner = request.owner if isinstance(request.owner, str) else type(request.owner).__name__
    methods = {name: one for name, one in vars(request).items() if hasattr(one, "requests")}
    return [owner, {name: one.requests for name, one in methods.items()}]


def _request_of(owner: str, methods: dict[str, dict[str, Any]]) -> Any:
    request = MetadataRequest(owner=owner)
    for method, aliases in methods.items():
        for parameter, alias in aliases.items():
            vars(request)[method].add_request(param=parameter, alias=alias)
    return request


def _restores_itself(cls: Any) -> bool:
    """Return whether a user's class has its own ``__setstate__``, which must meet no hole."""
    restore = getattr(cls, "__setstate__", None)
    if not (isinstance(cls, type) and isfunction(restore)) or is_ours(cls):
        return False
    is_plain = (cls.__reduce_ex__, cls.__reduce__) == (object.__reduce_ex__, object.__reduce__)
    return is_plain and package_of(restore) not in ("numpy", "pandas", "scipy", "sklearn")


def _restored(cls: Any, state: Any) -> Any:
    if not _restores_itself(cls):
        raise ValueError(f"{cls!r} does not restore itself")
    instance = cls.__new__(cls)
    instance.__setstate__(state)
    return instance


GUESTS = {
    "booster": Guest(
        lambda value: (type(value).__module__, type(value).__name__) == ("xgboost.core", "Booster"),
        lambda booster: [np.frombuffer(booster.save_raw("ubj"), np.uint8)],
        booster_of,
    ),
    "distribution": Guest(
        _is_distribution, lambda one: [one.dist.name, one.args, one.kwds], _distribution_of
    ),
    # It lends its estimator's methods as its own, so a copy of it need not be frozen.
    "frozen": Guest(
        lambda value: type(value) is FrozenEstimator, lambda one: [one.estimator], FrozenEstimator
    ),
    "index": Guest(lambda value: isinstance(value, pd.Index), lambda one: [list(one)], pd.Index),
    # skops could store it, but a copy of one would forget the holes in it.
    "masked": Guest(
        lambda value: type(value) is np.ma.MaskedArray and value.dtype == object,
        lambda array: [array.data, np.ma.getmaskarray(array)],
        np.ma.MaskedArray,
    ),
    "path": Guest(lambda value: isinstance(value, PurePath), lambda path: [str(path)], Path),
    "request": Guest(lambda value: type(value) is MetadataRequest, _requests_in, _request_of),
    "restoring": Guest(
        lambda value: _restores_itself(type(value)),
        lambda one: [type(one), one.__getstate__()],
        _restored,
    ),
    "series": Guest(
        lambda value: type(value) is pd.Series, lambda one: [one.to_numpy(), one.index], pd.Series
    ),
}


def guest_kind(value: Any) -> str | None:
    """Return the key of a value's kind in `GUESTS`, if it has one."""
    return next((kind for kind, guest in GUESTS.items() if guest.is_one(value)), None)
