"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from rase_builtins.kernels.disk_cache import KernelCache

# parallel=True is unsafe under fork and under threads, so joblib supplies the parallelism.
# These two fast-math flags let loops vectorise, and keep inf and NaN.
# Callers allocate every array, so kernels need no runtime and count no references.
# A literal argument would compile a subroutine again, so callers write int64(0) for 0.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use a function that Python calls, and keep the result on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # numba found no folder that it may write to
        KernelCache(function).attach(dispatcher)
    return dispatcher


def subroutine[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)
