"""Reaches an MLflow store, and never waits long for it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rase_builtins.mlflow import embedded_store, internals
from rase_builtins.mlflow.database import database_at
from rase_builtins.mlflow.deadlines import Deadlines, in_background

PROBE_SECONDS = 4.0
REQUEST_SECONDS = 5.0
SLOWEST_BYTES_PER_SECOND = 100_000
# Opening a database that has just answered is work, not waiting: it may have to make the tables.
_OPENING_SECONDS = 300.0
_UPLOADS_AT_ONCE = 8


def absolute_uri(uri: str | None, folder: str) -> str:
    """Return the URI that MLflow would use if ``folder`` were the working directory."""
    if not uri:
        has_file_store = any(Path(folder).glob("mlruns/[0-9]*/meta.yaml"))
        uri = "mlruns" if has_file_store else "sqlite:///mlflow.db"
    if file := embedded_store.file_of(uri):
        return embedded_store.with_file(uri, Path(folder, file))
    return uri if ":" in uri or uri == "databricks" else Path(folder, uri).as_uri()


class Store:
    """One MLflow store. `connect` comes before each series of requests."""

    def __init__(self, uri: str | None, folder: str) -> None:
        self.uri = absolute_uri(uri, folder)
        self._database = database_at(self.uri, folder) if internals.is_database(self.uri) else None
        self.deadlines = Deadlines(self.uri)
        self._backend: Any = None

    def connect(self, create: bool = True) -> None:
        """Raise within seconds unless the store answers. Without ``create`` it must exist."""
        self.deadlines.refuse_if_silent(self._probe)
        if self._database and (file := self._database.file):
            if create:
                embedded_store.create_if_missing(file)
            elif not file.exists():
                raise FileNotFoundError(f"{file} does not exist")
        self.deadlines.call(PROBE_SECONDS, self._probe)
        if self._database:
            self._backend = self.deadlines.call(
                _OPENING_SECONDS, partial(self._database.open, create)
            )
        else:
            opening = partial(internals.registered_backend, self.uri)
            self._backend = self.deadlines.call(REQUEST_SECONDS, opening)

    def request(self, method: str, *arguments: Any) -> Any:
        """Call a method of MLflow's store object, or raise within seconds."""
        return self.call(lambda backend: getattr(backend, method)(*arguments))

    def call[T](self, one_request: Callable[[Any], T]) -> T:
        """Return ``one_request(MLflow's store object)``, or raise within seconds."""
        return self.deadlines.call(REQUEST_SECONDS, partial(one_request, self._backend))

    def upload(self, folder: Path, location: str) -> None:
        """Copy a folder's files. Each is a request of its own, with more time for more bytes."""
        repository = internals.artifact_repository(location, self.uri)

        def send(file: Path) -> None:
            inside = "/".join(file.relative_to(folder).parts[:-1])
            repository.log_artifact(str(file), inside or None)

        for files in chunks([p for p in folder.rglob("*") if p.is_file()], _UPLOADS_AT_ONCE):
            size = sum(file.stat().st_size for file in files)
            for future in [in_background(partial(send, file)) for file in files]:
                self.deadlines.result(REQUEST_SECONDS + size / SLOWEST_BYTES_PER_SECOND, future)

    def read(self, location: str, name: str) -> str | None:
        """Return the text of a file, or None if there is none."""
        repository = internals.artifact_repository(location, self.uri)
        files = self.deadlines.call(REQUEST_SECONDS, repository.list_artifacts)
        if (file := next((file for file in files if file.path == name), None)) is None:
            return None
        seconds = REQUEST_SECONDS + (file.file_size or 0) / SLOWEST_BYTES_PER_SECOND
        return self.deadlines.call(seconds, partial(internals.read_text, repository, name))

    def files_of(self, run: Any) -> str:
        """Return where a run's files are. After a move, its record (MLflow's RunInfo) is stale."""
        if self._database is None:
            return run.artifact_uri
        experiment, *rest = run.artifact_uri.rpartition(f"/{run.run_id}/")
        return self._database.relocated(experiment) + "".join(rest)

    def _probe(self) -> None:
        # MLflow's own calls retry for minutes, drawing their pauses from the user's `random`.
        if self._database:
            self._database.probe()
        elif self.uri.startswith(("http://", "https://")):
            internals.ping(self.uri)


def chunks[T](items: Sequence[T], size: int) -> list[Sequence[T]]:
    """Cut the items into pieces of at most this size."""
    return [items[start : start + size] for start in range(0, len(items), size)]
