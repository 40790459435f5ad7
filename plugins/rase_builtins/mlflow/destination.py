"""Where the user wants runs to go, and how that reaches workers. It never loads MLflow."""

import os
import socket
import sys
import threading
from typing import Any, NamedTuple

from rase_builtins.mlflow.pickling import pickling_purpose

_DESTINATION = "_carried_destination"
_THREAD = "_carried_thread"


class Destination(NamedTuple):
    """The user's MLflow settings. ``folder`` holds the default store, and anchors a relative URI.

    ``senders`` are the process that sent these settings and its parent, as (host, process id).
    """

    folder: str
    uri: str | None
    experiment_id: str | None
    experiment_name: str | None
    parent_run_id: str | None
    senders: tuple[tuple[str, int], ...] = ()
    switched_off: bool = False


def is_switched_off(estimator: object) -> bool:
    """Return whether RASE_TRACKING turns tracking off, in the process that asked for the fit."""
    if received := _received(estimator):
        return received.switched_off
    return os.environ.get("RASE_TRACKING", "").strip().lower() in {"false", "0", "off", "no"}


def destination_of(estimator: object) -> Destination:
    """Return the settings that the estimator brought to this worker, or else the current ones."""
    if received := _received(estimator):
        return received
    # set_tracking_uri and set_experiment write these variables too.
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID")
    parent_run_id = None
    if "mlflow" in sys.modules:
        import mlflow

        uri = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
        # joblib clones, pickles and fits in threads of its own, where no run is active.
        threads = threading.get_ident(), getattr(estimator, _THREAD, None)
        if parent := _active_run(*threads, threading.main_thread().ident):
            experiment_id, parent_run_id = parent.info.experiment_id, parent.info.run_id
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
    return Destination(_working_directory(), uri, experiment_id, name, parent_run_id)


def with_destination(estimator: object, state: dict[str, Any]) -> dict[str, Any]:
    """Return the estimator's state with the destination if it goes to a worker, else without."""
    purpose = pickling_purpose()
    if purpose == "copy":
        return state
    state = {key: value for key, value in state.items() if key not in (_DESTINATION, _THREAD)}
    if purpose == "worker":
        host = socket.gethostname()
        state[_DESTINATION] = _received(estimator) or destination_of(estimator)._replace(
            senders=((host, os.getpid()), (host, os.getppid())),
            switched_off=is_switched_off(estimator),
        )
    return state


def note_cloning_thread(clone: object) -> None:
    """Let a clone find this thread's active run. The run itself would go stale."""
    in_side_thread = threading.current_thread() is not threading.main_thread()
    if in_side_thread and "mlflow" in sys.modules and _active_run(threading.get_ident()):
        setattr(clone, _THREAD, threading.get_ident())


def _working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # it was deleted, which must not stop a fit
        return os.curdir


def _received(estimator: object) -> Destination | None:
    carried: Destination | None = getattr(estimator, _DESTINATION, None)
    # An estimator that comes back from a worker follows the settings of its home again.
    if carried is None or (socket.gethostname(), os.getpid()) in carried.senders:
        return None
    return carried


def _active_run(*threads: int | None) -> Any:
    """Return the active run of the first of these threads that has one."""
    import mlflow

    stacks = mlflow.tracking.fluent._active_run_stack.get_all_thread_values()
    return next((stacks[thread][-1] for thread in threads if stacks.get(thread)), None)
