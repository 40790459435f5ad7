"""Registration at run time, and the registry that each fit sees."""

import warnings
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Self

import cloudpickle

from rase_core.hookspecs import hookimpl
from rase_core.registry import (
    HOOK_OF_KIND,
    Registration,
    Registry,
    Source,
    Stranded,
    installed_sources,
    plugin_name,
)

_RUNTIME = "registered at run time"
# In order of registration, keyed by (kind, name), where a whole plugin has the kind "plugin".
_runtime: dict[tuple[str, str], object] = {}


class OneName:
    """The plugin behind ``register_learner`` and its kin."""

    def __init__(self, kind: str, name: str, value: object) -> None:
        self._offer = kind, name, value
        setattr(self, HOOK_OF_KIND[kind], hookimpl(lambda: {name: value}))

    def __reduce__(self) -> tuple[type, tuple[str, str, object]]:
        return OneName, self._offer


def _remember[T](kind: str, name: str, value: T) -> T:
    if not isinstance(name, str) or name == "auto":
        raise ValueError(f"A {kind}'s name must be a string other than 'auto'; got {name!r}.")
    _runtime.pop((kind, name), None)
    _runtime[kind, name] = value
    return value


def register_learner[T](name: str, learner: T) -> T:
    """Name a `Learner` or a scikit-learn estimator, replacing any learner of that name."""
    return _remember("learner", name, learner)


def register_criterion[T](name: str, criterion: T) -> T:
    """Name a function of `Candidates`, replacing any criterion of that name."""
    return _remember("criterion", name, criterion)


def register_distribution[T](name: str, distribution: T) -> T:
    """Name a function ``(rng, count, context)``, replacing any distribution of that name."""
    return _remember("distribution", name, distribution)


def register_learner_sampler[T](name: str, sampler: T) -> T:
    """Name a function ``(prior, zeta)``, replacing any learner sampler of that name."""
    return _remember("learner_sampler", name, sampler)


def register_task[T](name: str, target: T) -> T:
    """Name a subclass of `Target`, replacing any kind of outcome of that name."""
    return _remember("task", name, target)


def register[T](plugin: T, name: str | None = None) -> T:
    """Add a plugin to every later fit.

    Parameters
    ----------
    plugin : module or object
        It has functions marked with `hookimpl`. A misspelt hook is an error.
    name : str, optional
        It replaces an earlier plugin of this name, by default that of its class or module, so
        running a notebook cell again does not add it twice.
    """
    Registry([Source(plugin, _RUNTIME)]).registrations()
    return _remember("plugin", name or plugin_name(plugin), plugin)


def unregister(name_or_object: object) -> None:
    """Undo every registration at run time of this name or this object."""
    keys = [
        key
        for key, value in _runtime.items()
        if value is name_or_object or (isinstance(name_or_object, str) and key[1] == name_or_object)
    ]
    if not keys:
        raise ValueError(f"{name_or_object!r} was not registered at run time.")
    for key in keys:
        del _runtime[key]


def list_plugins() -> list[Registration]:
    """List every named learner, criterion, distribution, learner sampler and task.

    Returns
    -------
    list of (kind, name, origin, value)
        ``origin`` is a package and its version, or "registered at run time".
    """
    return sorted(build_registry().registrations(), key=lambda entry: entry[:3])


@dataclass(frozen=True)
class Packed:
    """A registered object with its code. If it cannot travel, only a fit that uses it fails."""

    pickled: bytes

    @classmethod
    def of(cls, value: object) -> Self:
        """Pack an object."""
        try:
            return cls(cloudpickle.dumps(value))
        except Exception as error:
            return cls(cloudpickle.dumps(Stranded(repr(error))))

    def unpack(self) -> object:
        """Return the object, or why it did not arrive."""
        try:
            return cloudpickle.loads(self.pickled)
        except Exception as error:
            return Stranded(repr(error))


def pack_runtime(only: Container[tuple[str, ...]] | None = None) -> dict[tuple[str, str], Packed]:
    """Serialise what was registered at run time, for a process that never ran the registration."""
    values = _runtime
    if only is not None and _runtime:
        # A name may come from a whole plugin, whose other names and events stay behind.
        offers = Registry(_runtime_sources(_runtime)).registrations()
        values = {(kind, name): value for kind, name, _, value in offers if (kind, name) in only}
    return {key: Packed.of(value) for key, value in values.items()}


def _runtime_sources(runtime: Mapping[tuple[str, str], object]) -> Iterator[Source]:
    for (kind, name), value in runtime.items():
        if kind != "plugin":
            yield Source(OneName(kind, name, value), _RUNTIME)
        elif isinstance(value, Stranded):
            message = f"Skipped the plugin {name!r}, which could not be sent here: {value.reason}"
            warnings.warn(message, stacklevel=2)
        else:
            yield Source(value, _RUNTIME)


@cache
def bundled_origin() -> str:
    """Return this package's name and version."""
    return f"rase-plugins {version('rase-plugins')}"


@cache
def _bundled() -> Source:
    from rase_builtins import plugin  # imports numba, so it waits for the first fit

    return Source(plugin, bundled_origin(), installed=True)


def build_registry(
    plugins: Iterable[object] = (), carried: Mapping[tuple[str, str], Packed] | None = None
) -> Registry:
    """Gather the plugins: installed, carried here, registered here, and given to the estimator."""
    arrived = {key: value.unpack() for key, value in (carried or {}).items() if key not in _runtime}
    sources = [_bundled(), *installed_sources(), *_runtime_sources(arrived | _runtime)]
    sources += [Source(plugin, f"plugins=[{plugin_name(plugin)}]") for plugin in plugins]
    return Registry(sources)
