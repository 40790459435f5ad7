"""What a pickled estimator takes along: the plugins that were registered, and where runs go."""

import pickle
from dataclasses import dataclass
from typing import Any, Self

import cloudpickle
from sklearn.base import BaseEstimator

from rase_builtins.mlflow.destination import destination_for_workers, note_cloning_thread
from rase_builtins.mlflow.travel import CARRIED, Traveller
from rase_plugins._plugins.registration import Packed, pack_runtime

_PLUGINS = f"{CARRIED}plugins"


def carried_plugins(estimator: object) -> dict[tuple[str, str], Packed]:
    """Return, by kind and name, the registrations that came with an estimator's pickle."""
    return getattr(estimator, _PLUGINS, {})


class PortableEstimator(Traveller, BaseEstimator):
    """An estimator that fits in another process as it would in this one."""

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if not name.startswith(CARRIED)}

    def _luggage(self) -> dict[str, Any]:
        """Return the destination of runs, for workers only, and the registrations."""
        luggage: dict[str, Any] = {**destination_for_workers(self)}
        plugins = carried_plugins(self)
        if hasattr(self, "record_"):
            used = {tuple(key.split(" ", 1)) for key in self.record_.plugins}
            plugins = {key: packed for key, packed in plugins.items() if key in used}
            plugins |= pack_runtime(used)
            if any(kind in ("learner", "task") for kind, _ in plugins):
                # Their classes may live in a script that the reader cannot import.
                state = self.__getstate__()
                luggage |= {name: _WithCode(state[name]) for name in state if name.startswith("_")}
        else:
            plugins = plugins | pack_runtime()
        return luggage | {_PLUGINS: plugins} if plugins else luggage

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        vars(clone).update({k: v for k, v in vars(self).items() if k.startswith(CARRIED)})
        note_cloning_thread(clone)
        return clone


@dataclass(frozen=True)
class _WithCode:
    """Unpickles as its value, with the code of any class that a script defined."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (cloudpickle.dumps(self.value),)
