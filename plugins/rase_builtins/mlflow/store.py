"""Reaches an MLflow store, and never waits long for it.

Everything goes through MLflow's store layer. The client above it reports usage to MLflow's
telemetry, prints links that hold the URI's credentials, and stops the user's asynchronous logging.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from pathlib import Path
from typing import Any, TypeVar

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.tracking import _get_store
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.file_utils import path_to_local_sqlite_uri
from mlflow.utils.rest_utils import http_request
from sqlalchemy import make_url

from rase_builtins.mlflow import embedded_store

T = TypeVar("T")
PROBE_SECONDS = 4.0
WRITE_SECONDS = 5.0
SLOWEST_BYTES_PER_SECOND = 100_000
# By URI, the call that a store has left unanswered.
_unanswered: dict[str, Future[Any]] = {}


def absolute_uri(uri: str | None, folder: str) -> str:
    """Return the URI that MLflow would use if ``folder`` were the working directory."""
    if not uri:
        has_file_store = any(Path(folder).glob("mlruns/[0-9]*/meta.yaml"))
        uri = "mlruns" if has_file_store else "sqlite:///mlflow.db"
    if database := _database_of(uri):
        query = "".join(uri.partition("?")[1:])
        return path_to_local_sqlite_uri(Path(folder, database)) + query
    return uri if ":" in uri or uri == "databricks" else Path(folder, uri).as_uri()


class Store:
    """One MLflow store, by its absolute URI."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self._database = _database_of(uri)

    def call(self, write: Callable[[Any], T]) -> T:
        """Return ``write(MLflow's store object)``, or raise within seconds."""
        self._refuse_if_silent()
        if self._database is None:
            self._within(PROBE_SECONDS, self._probe)
            return self._within(WRITE_SECONDS, lambda: write(_get_store(self.uri)))
        # Creating and opening a local store is work, not waiting, so it has no time limit.
        was_missing = embedded_store.create_if_missing(self._database)
        self._within(PROBE_SECONDS, self._probe)
        backend = _get_store(self.uri, embedded_store.artifact_root(self._database))
        if was_missing:
            backend.engine.dispose()  # MLflow may still hold a deleted store of this name open
        return self._within(WRITE_SECONDS, lambda: write(backend))

    def upload(self, folder: Path, artifact_uri: str) -> None:
        """Copy a folder's files to an artifact location, with more time for more bytes."""
        self.call(lambda backend: None)
        size = sum(path.stat().st_size for path in folder.rglob("*"))
        repository = get_artifact_repository(artifact_uri, tracking_uri=self.uri)
        seconds = WRITE_SECONDS + size / SLOWEST_BYTES_PER_SECOND
        self._within(seconds, lambda: repository.log_artifacts(str(folder)))

    def try_again(self) -> None:
        """Forget that the store did not answer."""
        _unanswered.pop(self.uri, None)

    def _probe(self) -> None:
        # MLflow's own calls retry for minutes, drawing their pauses from the user's `random`.
        if self._database is not None:
            embedded_store.wait_until_unlocked(self._database)
        elif self.uri.startswith(("http://", "https://")):
            endpoint = "/api/2.0/mlflow/experiments/get?experiment_id=0"
            http_request(get_default_host_creds(self.uri), endpoint, "GET", max_retries=1)

    def _within(self, seconds: float, function: Callable[[], T]) -> T:
        future = _in_background(function)
        if not wait([future], seconds).done:
            _unanswered[self.uri] = future
            raise TimeoutError(f"no answer in {seconds:.0f} seconds")
        return future.result()

    def _refuse_if_silent(self) -> None:
        """Let no second fit wait for a silent store: its return is watched in the background."""
        if (future := _unanswered.get(self.uri)) is None:
            return
        if future.done() and future.exception() is None:
            self.try_again()
            return
        if future.done():
            _unanswered[self.uri] = _in_background(self._probe)
        raise TimeoutError("no answer to an earlier call")


def _database_of(uri: str) -> Path | None:
    database = make_url(uri).database if uri.startswith("sqlite:") else None
    return Path(database) if database else None


def _in_background(function: Callable[[], T]) -> Future[T]:
    """Call in a daemon thread. An executor's thread, if it hung, would keep Python from exiting."""
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(call,), daemon=True).start()
    return future
