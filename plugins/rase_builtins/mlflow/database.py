"""Opens a store in a database, unless MLflow would migrate it by doing so."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

import mlflow
import sqlalchemy

from rase_builtins.mlflow import embedded_store, internals

# PostgreSQL names a lock by a number.
_OPENING_LOCK = int.from_bytes(b"RaSE")


class Database:
    """One process's connections to one database, for a project in one folder."""

    def __init__(self, uri: str, folder: Path) -> None:
        self.file = embedded_store.file_of(uri)
        self.relocated = partial(embedded_store.relocated, self.file, folder) if self.file else str
        self._uri = uri
        self._artifact_root = embedded_store.artifact_root(
            self.file.parent if self.file else folder
        )
        self._engine = internals.new_engine(uri)
        self._backend: Any = None
        self._inode: int | None = None

    def probe(self) -> None:
        """Return once the database answers, and forget what was opened if its schema is another."""
        if self.file:
            embedded_store.wait_until_unlocked(self.file)
            if (inode := self.file.stat().st_ino) != self._inode:
                self._engine.dispose()  # its connections are to a file that was since replaced
                self._inode = inode
        schema = self._schema()
        if self._backend is not None and schema != internals.installed_schema():
            self._backend = None

    def open(self, create: bool) -> Any:
        """Return MLflow's store object. With ``create``, an empty database gets MLflow's tables."""
        if (backend := self._backend) is None:
            with self._one_process_at_a_time():
                is_empty = self._is_empty()
                if is_empty and not create:
                    raise LookupError("the database holds no MLflow store")
                with embedded_store.migrating if is_empty else nullcontext():
                    backend = self._backend = internals.database_backend(
                        self._engine, self._uri, self._artifact_root, self.relocated
                    )
        return backend

    def _schema(self) -> str | None:
        """Return the version that MLflow's migrations have noted, if any."""
        with self._engine.connect() as connection:
            if not sqlalchemy.inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _is_empty(self) -> bool:
        """Return whether nothing of MLflow's is there. Raise if it is there in another version."""
        schema, needed = self._schema(), internals.installed_tables()
        found = needed.intersection(sqlalchemy.inspect(self._engine).get_table_names())
        if schema is None and not found:
            return True
        if schema == internals.installed_schema() and found == needed:
            return False
        raise RuntimeError(
            f"its schema ({schema or 'unknown'}) is not that of MLflow {mlflow.__version__} "
            f"({internals.installed_schema()}), so it was left untouched: once migrated, an older "
            "MLflow could not open it. Choose another store with MLFLOW_TRACKING_URI, or back this "
            "one up and run `mlflow db upgrade` on it"
        )

    @contextmanager
    def _one_process_at_a_time(self) -> Iterator[None]:
        """Keep workers that meet an empty database from taking each other's half for an old one."""
        with self._engine.begin() as connection:
            if self._engine.dialect.name == "postgresql":
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_OPENING_LOCK})")
            yield


def database_at(uri: str, folder: str) -> Database:
    """Return this process's `Database`. A forked child must not use its parent's sockets."""
    return _database_at(uri, folder, os.getpid())


@cache
def _database_at(uri: str, folder: str, process: int) -> Database:
    return Database(uri, Path(folder).absolute())
