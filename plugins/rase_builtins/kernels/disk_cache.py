"""Compiled kernels on disk. This module alone knows the inside of numba's cache."""

import hashlib
import pickle
import sys
from contextlib import suppress
from functools import cached_property
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature

from rase_builtins.kernels.cache_key import code_digest, layout


class KernelCache(FunctionCache):
    """A cache that runs no stale or damaged code, and whose failures cost only a compilation.

    numba's own looks at the kernel's file alone, and raises whatever reading or writing raises.
    """

    def attach(self, dispatcher: Any) -> None:
        """Become the cache of a jitted function."""
        dispatcher._cache = self

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled kernel, or None if it must be compiled."""
        context.refresh()
        with suppress(Exception):  # unpickling garbage can raise anything
            key = _key(signature, context.codegen())
            seal, payload = self._files.load(key)
            if seal == self._seal(key, payload):
                return self._impl.rebuild(context, pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep a compiled kernel if the disk allows, in place of whatever is stale or damaged."""
        if not self._impl.check_cachable(compiled):
            return
        key, payload = _key(signature, compiled.codegen), dumps(self._impl.reduce(compiled))
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            entry = self._seal(key, payload), payload
            try:
                self._files.save(key, entry)
            except Exception:  # the index is damaged
                self.flush()
                self._files.save(key, entry)

    def flush(self) -> None:
        """Forget every compiled version."""
        self._files.flush()

    @cached_property
    def _digest(self) -> str:
        # This waits for the first call, by which time all that the kernel calls is defined.
        return code_digest(self._py_func)

    @cached_property
    def _files(self) -> Any:
        # numba's names hold a line number. Without it, a new version overwrites the old one.
        function = self._py_func
        name = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"
        name = f"{name}.{sys.implementation.cache_tag}".replace("<", "").replace(">", "")
        return IndexDataCacheFile(self.cache_path, name, self._digest)

    def _seal(self, key: str, payload: bytes) -> bytes:
        """Tie machine code to its key: a race or a full disk can leave an index that misleads."""
        return hashlib.sha256(f"{numba.__version__}{self._digest}{key}".encode() + payload).digest()


def _key(signature: Any, codegen: Any) -> str:
    arguments = normalize_signature(signature)[0]
    return repr(
        ([layout(kind) for kind in arguments], codegen.magic_tuple(), numba.config.BOUNDSCHECK)
    )
