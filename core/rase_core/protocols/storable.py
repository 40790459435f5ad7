"""How a plugin's objects, such as fitted models, are stored in a file and checked."""

from typing import Any

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.batch import Batch


class Storable:
    """The base of a dataclass that `save` stores field by field, and that `load` checks.

    `load` passes the fields to the constructor and then calls `check`. A field that is newer than
    the file takes its default. Deriving from this class says that both are safe to run on values
    from any file, so a class that is already imported, or that belongs to an installed plugin,
    need not be listed in ``trusted``.
    """

    def check(self) -> None:
        """Raise ValueError if the fields do not fit together, since kernels check no bounds."""

    def require(self, condition: Any, problem: str) -> None:
        """Raise ValueError with the problem unless the condition holds."""
        if not condition:
            raise ValueError(f"{type(self).__name__}: {problem}")

    def require_array(self, field: str, *shape: int | None) -> Array:
        """Return a field that must be an array of floats of this shape; None is any length."""
        return require_array(self, field, "f", *shape)

    def require_indices(self, field: str, allowed: range, *shape: int | None) -> Array:
        """Return a field that must be an array of this shape, of integers in a range."""
        return require_indices(self, field, allowed, *shape)

    def require_batch(self, field: str, n_columns: int) -> Batch:
        """Return a field that must be a `Batch` of subspaces of this many columns."""
        batch = getattr(self, field)
        self.require(isinstance(batch, Batch), f"{field} is not a Batch")
        require_indices(batch, "features", range(-1, n_columns), None, None)
        return batch


def require_array(owner: Any, field: str, kinds: str, *shape: int | None) -> Array:
    """Return a field that must be an array of one of NumPy's kinds, and of this shape."""
    value = getattr(owner, field)
    if not (
        isinstance(value, np.ndarray)
        and value.dtype.kind in kinds
        and value.ndim == len(shape)
        and all(wanted in (None, got) for wanted, got in zip(shape, value.shape, strict=True))
    ):
        raise ValueError(f"{type(owner).__name__}.{field} has the wrong type or shape")
    return value


def require_indices(owner: Any, field: str, allowed: range, *shape: int | None) -> Array:
    """Return a field that must be an array of this shape, of integers in a range."""
    value = require_array(owner, field, "i", *shape)
    if not ((allowed.start <= value) & (value < allowed.stop)).all():
        raise ValueError(f"{type(owner).__name__}.{field} is out of range")
    return value
