"""Values that go along to a worker, but never into a file.

A worker needs the destination of runs, with its credentials. A file is opened later and by others,
so it must hold neither. An ordinary pickle therefore leaves them out, and each way of reaching a
worker is taught here to put them in.
"""

import pickle
from copy import deepcopy
from dataclasses import dataclass, field
from multiprocessing.reduction import ForkingPickler
from typing import Any, Self, SupportsIndex

from joblib.externals.loky.backend import reduction as loky_reduction
from joblib.pool import CustomizablePickler

# The attributes that a pickle brought along start with this. They are no part of the state.
CARRIED = "_carried_"
# So that the blank in a file says nothing of what was left out.
_SMALLEST_BUFFER = 1024


class Traveller:
    """An object whose pickles hold more than its state, and whose copies do not."""

    def _luggage(self) -> dict[str, Any]:
        """Return the attributes that a pickle holds besides, or in place of, those of the state."""
        raise NotImplementedError

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        reduced: Any = super().__reduce_ex__(protocol)
        rebuild, arguments, state = reduced[:3]
        return rebuild, arguments, _Belongings(self, state)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


class _Belongings(dict[str, Any]):
    """A traveller's state, which a pickle adds to and a deep copy does not.

    The traveller cannot have a ``__deepcopy__`` itself, as a FrozenEstimator would borrow it.
    """

    def __init__(self, owner: Traveller, state: dict[str, Any]) -> None:
        super().__init__(state)
        self._owner = owner

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self | self._owner._luggage(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        return deepcopy(vars(self._owner), memo)


@dataclass(frozen=True)
class ForWorkers:
    """Unpickles as ``value`` in a worker, and as ``otherwise`` from a file."""

    value: Any = field(repr=False)
    otherwise: Any = None

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        if int(protocol) < 5:
            return _arrive, (b"", self.otherwise)
        # Dask has no pickler of its own to teach, but it sends buffers out of band, once pickling
        # has ended. A file copies a buffer as soon as it meets it, while this one is still blank.
        packed = pickle.dumps(self.value)
        buffer = bytearray(max(len(packed), _SMALLEST_BUFFER))
        return _arrive, (pickle.PickleBuffer(buffer), self.otherwise, _Fill(buffer, packed))


@dataclass(frozen=True)
class _Fill:
    """Fills a buffer when its own turn comes to be pickled."""

    buffer: bytearray
    packed: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        self.buffer[: len(self.packed)] = self.packed
        return tuple, ()


def _arrive(buffer: Any, otherwise: Any, *_: object) -> Any:
    return pickle.loads(buffer) if any(bytes(buffer)) else otherwise


def _for_worker(obj: object) -> Any:
    return (_arrive, (b"", obj.value)) if isinstance(obj, ForWorkers) else NotImplemented


ForkingPickler.register(ForWorkers, _for_worker)
loky_reduction.register(ForWorkers, _for_worker)
# The pickler of joblib's "multiprocessing" backend has no table to register in.
CustomizablePickler.reducer_override = staticmethod(_for_worker)
