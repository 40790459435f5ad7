"""Errors that name the plugin at fault."""

from collections.abc import Iterator
from contextlib import contextmanager


class PluginError(ValueError):
    """A plugin is unknown or ambiguous, or it returned something that breaks its contract."""


class IncompatibleError(ValueError):
    """A criterion asked a learner for something that the learner does not have."""


def name_of(plugin: object) -> str:
    """Return what to call a plugin in messages and logs."""
    name = getattr(plugin, "name", None) or getattr(plugin, "__name__", None)
    return name if isinstance(name, str) else type(plugin).__name__


@contextmanager
def blame(kind: str, name: str) -> Iterator[None]:
    """Add a plugin's name to any exception that passes through."""
    try:
        yield
    except Exception as error:
        error.add_note(f"Raised while running the {kind} {name!r}.")
        raise
