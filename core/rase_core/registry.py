"""Turns names into plugin objects, and events into hook calls."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cache, cached_property
from importlib.metadata import entry_points
from typing import Any, NamedTuple

import pluggy

from rase_core import hookspecs
from rase_core.errors import PluginError, blame

HOOK_OF_KIND = {
    "learner": "rase_learners",
    "criterion": "rase_criteria",
    "distribution": "rase_distributions",
    "learner_sampler": "rase_learner_samplers",
    "task": "rase_tasks",
}
_HOOKS = tuple(name for name in vars(hookspecs) if name.startswith("rase_"))


class Source(NamedTuple):
    """A plugin and where it came from. A later source that is not installed overrides names."""

    plugin: object
    origin: str
    installed: bool = False


class Registration(NamedTuple):
    """One name on offer: its kind, the name, where it came from, and the object."""

    kind: str
    name: str
    origin: str
    value: Any


class Stranded(NamedTuple):
    """Stands in for an object that could not be sent to this process, and says why."""

    reason: str


def plugin_name(plugin: object) -> str:
    """Return the dotted name of a plugin's module or class."""
    named = plugin if inspect.ismodule(plugin) or inspect.isclass(plugin) else type(plugin)
    return f"{getattr(named, '__module__', '')}.{named.__name__}".lstrip(".")


class _Manager(pluggy.PluginManager):
    """Skips attributes that cannot be hooks: inspecting them is most of a registry's cost."""

    def parse_hookspec_opts(self, module_or_class: Any, name: str) -> Any:
        return super().parse_hookspec_opts(module_or_class, name) if name in _HOOKS else None

    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        return None if name.startswith("__") else super().parse_hookimpl_opts(plugin, name)


class Registry:
    """The plugins that one fit can see."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._manager = _Manager(hookspecs.PROJECT)
        self._manager.add_hookspecs(hookspecs)
        self._sources: dict[str, Source] = {}
        self.hook = self._manager.hook
        try:
            for source in sources:
                if not self._manager.is_registered(source.plugin):
                    self._add(source)
            self._manager.check_pending()
        except pluggy.PluginValidationError as error:
            raise PluginError(f"{error}. The hooks are: {_signatures()}.") from None

    def _add(self, source: Source) -> None:
        plugin, name = source.plugin, plugin_name(source.plugin)
        if inspect.isclass(plugin):
            raise PluginError(f"The plugin {name!r} is a class. Pass an instance of it.")
        key = f"{name} #{len(self._sources)}"
        self._manager.register(plugin, key)
        self._sources[key] = source
        callers = self._manager.get_hookcallers(plugin) or []
        marked = {caller.name for caller in callers}
        unmarked = [hook for hook in _HOOKS if hook not in marked and hasattr(plugin, hook)]
        if unmarked or not marked:
            raise PluginError(
                f"Nothing would call the plugin {name!r}. Mark "
                f"{' and '.join(unmarked) or 'its hooks'} with @rase_plugins.hookimpl."
            )
        for caller in callers:
            for own in caller.get_hookimpls():
                if own.plugin is plugin:
                    own.function = blame("plugin", name)(own.function)  # type: ignore[misc]

    @cached_property
    def _offers(self) -> dict[tuple[str, str], list[Registration]]:
        offers: dict[tuple[str, str], list[Registration]] = {}
        for kind, hook in HOOK_OF_KIND.items():
            for implementation in getattr(self.hook, hook).get_hookimpls():
                source = self._sources[implementation.plugin_name]
                offered = implementation.function() or {}
                if not isinstance(offered, Mapping) or any(not isinstance(n, str) for n in offered):
                    raise PluginError(
                        f"{hook} of the plugin {plugin_name(source.plugin)!r} returned "
                        f"{offered!r}. Return a dict from each name to its {kind}."
                    )
                for name, value in offered.items():
                    rivals = offers.get((kind, name), []) if source.installed else []
                    offers[kind, name] = [*rivals, Registration(kind, name, source.origin, value)]
        return offers

    def registrations(self) -> list[Registration]:
        """List every name on offer."""
        return [entry for entries in self._offers.values() for entry in entries]

    def find(self, kind: str, name: str) -> Registration:
        """Look one name up."""
        entries = self._offers.get((kind, name))
        if not entries:
            known = sorted(other for of_kind, other in self._offers if of_kind == kind)
            guess = "".join(f" Did you mean {m!r}?" for m in get_close_matches(name, known, n=1))
            raise PluginError(
                f"Unknown {kind} {name!r}.{guess} Choose from {', '.join(known)}; or pass the "
                f"object itself; or call register_{kind}({name!r}, ...) first."
            )
        if len(entries) > 1:
            origins = " and ".join(entry.origin for entry in entries)
            raise PluginError(
                f"The {kind} {name!r} is offered by both {origins}. Pass the object itself, "
                f"or choose one with register_{kind}({name!r}, ...)."
            )
        if isinstance(entries[0].value, Stranded):
            raise PluginError(
                f"The {kind} {name!r} could not be sent to this process: "
                f"{entries[0].value.reason}. Make it picklable, or register it here too."
            )
        return entries[0]


def _signatures() -> str:
    return ", ".join(
        f"{hook}({', '.join(inspect.signature(getattr(hookspecs, hook)).parameters)})"
        for hook in _HOOKS
    )


@cache
def installed_sources() -> tuple[Source, ...]:
    """Load the entry points, skipping with a warning any that is broken."""
    sources = []
    for point in sorted(entry_points(group=hookspecs.PROJECT), key=lambda point: point.name):
        origin = f"{point.dist.name} {point.dist.version}" if point.dist else point.name
        try:
            source = Source(point.load(), origin, installed=True)
            Registry([source]).registrations()
        except Exception as error:
            warnings.warn(f"Skipped the plugin {point.name!r} of {origin}: {error!r}", stacklevel=2)
        else:
            sources.append(source)
    return tuple(sources)
