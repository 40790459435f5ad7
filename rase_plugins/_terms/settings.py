"""Checks and resolves the term selector's parameters."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

PUBLISHED: dict[str, Any] = {
    "procedure": "published",
    "center": False,
    "n_projections": 200,
    "alpha": 0.1,
    "min_rejection_rate": 0.2,
    "final_alpha": 0.05,
    "replicates": "independent",
    "curvature": False,
    "errors": "classical",
}

_CHOICES = {
    "procedure": ("blocks", "published"),
    "replicates": ("auto", "shared", "independent"),
    "errors": ("auto", "classical", "robust"),
}
_NOT_SETTINGS = ("tracking", "plugins", "verbose", "random_state")
# A block of b terms hides a term whose t squared is under about 0.65 b, whatever n is.
_MAX_AUTO_BLOCK = 20


def check_settings(params: dict[str, Any]) -> None:
    """Refuse a parameter that is wrong whatever the data."""
    check_scalar(params["degree"], "degree", Integral, min_val=1, max_val=20)
    for name in ("n_projections", "max_candidates"):
        check_scalar(params[name], name, Integral, min_val=1)
    for name in ("interaction_only", "center", "curvature"):
        check_scalar(params[name], name, (bool, np.bool_))
    for name in ("alpha", "min_rejection_rate", "final_alpha"):
        if not (isinstance(params[name], Real) and 0 < params[name] < 1):
            raise ValueError(f"{name} must be a number between 0 and 1, got {params[name]!r}.")
    for name, choices in _CHOICES.items():
        if params[name] not in choices:
            raise ValueError(f"{name} must be one of {choices}, got {params[name]!r}.")
    if params["block_size"] != "auto":
        check_scalar(params["block_size"], "block_size", Integral, min_val=1, max_val=200)


def resolve_settings(params: dict[str, Any], n_runs: int, n_candidates: int) -> dict[str, Any]:
    """Return the parameters that decide the result, but for the seed, with the block size."""
    settings = {name: value for name, value in params.items() if name not in _NOT_SETTINGS}
    if params["procedure"] == "published":
        del settings["block_size"]
        return settings
    auto = min(max(n_runs // 10, 2), _MAX_AUTO_BLOCK)
    size = auto if params["block_size"] == "auto" else int(params["block_size"])
    return settings | {"block_size": min(size, max(n_candidates, 1))}
