"""Keeps MLflow's autologging from making a run of every inner fit."""

import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager

from rase_core.hookspecs import hookimpl
from rase_core.protocols.events import Run

_lock = threading.Lock()
# The flag as each open pause found it. The first entry is the user's own setting.
_found: list[bool] = []


@contextmanager
def autologging_paused() -> Iterator[None]:
    """Pause autologging. Unlike MLflow's `disable_autologging`, pauses may nest and overlap."""
    if "mlflow" not in sys.modules:
        yield
        return
    import mlflow

    flags = mlflow.utils.autologging_utils
    with _lock:
        _found.append(flags._AUTOLOGGING_GLOBALLY_DISABLED)
        flags._AUTOLOGGING_GLOBALLY_DISABLED = True
    try:
        yield
    finally:
        with _lock:
            flags._AUTOLOGGING_GLOBALLY_DISABLED = _found.pop()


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
