"""Keeps NumPy's linear algebra on one thread."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)  # finding them takes a millisecond


def one_blas_thread() -> AbstractContextManager[object]:
    """Return a context without BLAS's own threads, which go on spinning after each product."""
    return _libraries().limit(limits=1, user_api="blas")
