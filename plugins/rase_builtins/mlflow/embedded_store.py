"""Creates MLflow's SQLite store so that neither a race nor a kill can break it."""

import os
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.utils.file_utils import path_to_local_sqlite_uri

# Alembic keeps the migration in progress in a global.
_migrating = threading.Lock()


def artifact_root(database: Path) -> str:
    """Return MLflow's default folder for artifacts, taken beside the store."""
    return str(database.with_name("mlruns"))


def create_if_missing(database: Path) -> bool:
    """Make sure that the store exists and can be written. Return whether it was missing."""
    database.parent.mkdir(parents=True, exist_ok=True)
    for path in database.parent, database:
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(f"{path} is read-only")
    with _migrating:
        if database.exists() and database.stat().st_size:
            return False
        statements = _statements_of_new_store(artifact_root(database))
        # MLflow's migrations commit one by one. Their result goes in as a single transaction.
        with closing(sqlite3.connect(database, isolation_level=None)) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
                for statement in statements:
                    connection.execute(statement)
            connection.execute("COMMIT")
        return True


def wait_until_unlocked(database: Path) -> None:
    """Return once the store accepts a write. Raise at once if it is not a database."""
    with closing(sqlite3.connect(database, timeout=3600, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")


def _statements_of_new_store(artifacts: str) -> list[str]:
    with TemporaryDirectory() as folder:
        scratch = Path(folder, "mlflow.db")
        SqlAlchemyStore(path_to_local_sqlite_uri(scratch), artifacts).engine.dispose()
        with closing(sqlite3.connect(scratch)) as connection:
            _begin, *statements, _commit = connection.iterdump()
    return statements
