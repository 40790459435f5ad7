"""Keeps MLflow's autologging from making a run of every inner fit."""

import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager

from rase_builtins.mlflow.internals import swap_autologging_off
from rase_core.hookspecs import hookimpl
from rase_core.protocols.events import Run

_lock = threading.Lock()
# The flag as each open pause found it. The first entry is the user's own setting.
_found: list[bool] = []


@contextmanager
def autologging_paused() -> Iterator[None]:
    """Pause autologging. Unlike MLflow's `disable_autologging`, pauses may nest and overlap."""
    with _lock:
        _found.append(swap_autologging_off(True))
    try:
        yield
    finally:
        with _lock:
            swap_autologging_off(_found.pop())


class AutologGuard:
    """An observer that pauses autologging from the start of a fit to its end."""

    @hookimpl
    def rase_fit_start(self, run: Run) -> None:
        """Pause."""
        run.notes["autolog_pause"] = ExitStack()
        run.notes["autolog_pause"].enter_context(autologging_paused())

    @hookimpl(wrapper=True)
    def rase_fit_end(self, run: Run) -> Generator[None, object, object]:
        """Resume, even if another observer raises."""
        with run.notes.pop("autolog_pause", ExitStack()):
            return (yield)
