"""Where the user wants runs to go, in this process or in the one that sent the estimator here."""

import os
import socket
import threading
from typing import NamedTuple

from rase_builtins.mlflow.internals import active_run_id
from rase_builtins.mlflow.travel import CARRIED, ForWorkers

_DESTINATION = f"{CARRIED}destination"
_THREAD = f"{CARRIED}thread"


class Destination(NamedTuple):
    """The user's MLflow settings. ``folder`` holds the default store, and anchors a relative URI.

    ``senders`` are the process that read these settings and its parent, as (host, process id).
    """

    folder: str
    uri: str | None
    experiment_id: str | None
    experiment_name: str | None
    parent_run_id: str | None
    is_switched_off: bool
    senders: tuple[tuple[str, int], ...]


def destination_of(estimator: object = None) -> Destination:
    """Return the settings that the estimator brought to this worker, or else the current ones."""
    here, parent = ((socket.gethostname(), pid) for pid in (os.getpid(), os.getppid()))
    carried: Destination | None = getattr(estimator, _DESTINATION, None)
    # An estimator that comes back from a worker follows the settings of its home again.
    if carried is not None and here not in carried.senders:
        return carried
    # joblib clones, pickles and fits in threads of its own, where no run is active.
    threads = threading.get_ident(), getattr(estimator, _THREAD, None), _main_thread()
    setting = os.environ.get  # set_tracking_uri and set_experiment write these variables too
    return Destination(
        _working_directory(),
        setting("MLFLOW_TRACKING_URI"),
        setting("MLFLOW_EXPERIMENT_ID"),
        setting("MLFLOW_EXPERIMENT_NAME"),
        active_run_id(threads) or setting("MLFLOW_RUN_ID"),
        setting("RASE_TRACKING", "").strip().lower() in {"false", "0", "off", "no"},
        (here, parent),
    )


def destination_for_workers(estimator: object) -> dict[str, ForWorkers]:
    """Return the attribute in which a pickled estimator brings the settings to a worker."""
    return {_DESTINATION: ForWorkers(destination_of(estimator))}


def note_cloning_thread(clone: object) -> None:
    """Let a clone find this thread's active run. The run itself would go stale."""
    if (thread := threading.get_ident()) != _main_thread() and active_run_id([thread]):
        setattr(clone, _THREAD, thread)


def _main_thread() -> int | None:
    return threading.main_thread().ident


def _working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # it was deleted, which must not stop a fit
        return os.curdir
