"""Turns names into plugin objects, and events into hook calls."""

import warnings
from collections.abc import Iterable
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
}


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


class Registry:
    """The plugins that one fit can see."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._manager = pluggy.PluginManager(hookspecs.PROJECT)
        self._manager.add_hookspecs(hookspecs)
        self._sources: dict[str, Source] = {}
        for position, source in enumerate(sources):
            if not self._manager.is_registered(source.plugin):
                key = f"{source.origin} #{position}"
                self._manager.register(source.plugin, key)
                self._sources[key] = source
        try:
            self._manager.check_pending()
        except pluggy.PluginValidationError as error:
            hooks = ", ".join(name for name in vars(hookspecs) if name.startswith("rase_"))
            raise PluginError(f"{error}. The hooks are: {hooks}.") from None
        self.hook = self._manager.hook

    @cached_property
    def _offers(self) -> dict[tuple[str, str], list[Registration]]:
        offers: dict[tuple[str, str], list[Registration]] = {}
        for kind, hook in HOOK_OF_KIND.items():
            for implementation in getattr(self.hook, hook).get_hookimpls():
                source = self._sources[implementation.plugin_name]
                with blame("plugin", source.origin):
                    offered = dict(implementation.function() or {})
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
        return entries[0]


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
