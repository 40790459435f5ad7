"""How a rule is stated, and how its breach is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike

from rase_core.errors import PluginError

TOLERANCE = 1e-3  # leaves room for float32 and for iterative solvers
PICKLING = "It is pickled for workers. Hold no lock, open file or generator."


class _BreachError(Exception):
    """What a check saw. `Trial.rule` adds who did it and what to do."""


@dataclass(frozen=True)
class Trial:
    """A plugin, such as "learner 'lda'", and a description of the input that it is given."""

    plugin: str
    given: str

    @contextmanager
    def rule(self, advice: str) -> Iterator[None]:
        """Report whatever goes wrong in the block as a breach of this rule."""
        try:
            yield
        except Exception as error:
            seen = str(error) if isinstance(error, _BreachError | PluginError) else repr(error)
            raise PluginError(
                f"The {self.plugin} breaks its contract.\n"
                f"Given: {self.given}.\nSeen: {seen}\nFix: {advice}"
            ) from error


def require(holds: object, otherwise: str) -> None:
    """Break the enclosing rule unless ``holds``."""
    if not holds:
        raise _BreachError(otherwise)


def require_close(actual: ArrayLike, expected: ArrayLike, otherwise: str) -> None:
    """Break the enclosing rule unless the values agree, and quote the first that does not."""
    actual, expected = np.broadcast_arrays(actual, expected)
    # In small units, a fixed margin would let any two results agree.
    unit = min(np.abs(expected[np.isfinite(expected)]).max(initial=0), 1)
    differs = ~np.isclose(actual, expected, rtol=TOLERANCE, atol=TOLERANCE * unit)
    if differs.any():
        raise _BreachError(
            f"{otherwise}: {actual[differs][0]:.6g} against {expected[differs][0]:.6g} "
            f"({differs.sum()} of {differs.size} values differ)."
        )


def sent_to_worker[T](value: T) -> T:
    """Return the copy that a joblib worker would get."""
    return cloudpickle.loads(cloudpickle.dumps(value))
