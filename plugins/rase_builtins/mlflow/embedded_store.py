"""MLflow's store in a SQLite file: made so that no race or kill breaks it, and free to be moved."""

import os
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import event, make_url

from rase_builtins.mlflow import internals

_FILES = "mlruns"
# Alembic keeps the migration in progress in a global.
migrating = threading.Lock()


def file_of(uri: str) -> Path | None:
    """Return the file that a SQLite URI names, or None for any other URI."""
    database = make_url(uri).database if uri.startswith(("sqlite:", "sqlite+")) else None
    return Path(database) if database and database != ":memory:" else None


def with_file(uri: str, file: Path) -> str:
    """Return a SQLite URI for another file, quoted as SQLAlchemy expects."""
    return make_url(uri).set(database=str(file)).render_as_string(hide_password=False)


def artifact_root(folder: Path) -> str:
    """Return MLflow's default place for files. It is a URI, as MLflow reads "%20" as a space."""
    return (folder / _FILES).as_uri()


def relocated(database: Path, working_directory: Path, location: str) -> str:
    """Return where an experiment's files belong, in a project that may have been copied or moved.

    The store records ``<project>/mlruns/<id>`` as an absolute path, where the project is the
    store's folder or, if MLflow itself chose, the working directory. Any other location was the
    user's choice, and so is one for which nothing shows that the project has left it.
    """
    path = internals.local_path(location)
    if path is None or path.parent.name != _FILES or not path.name.isdigit():
        return location
    origin, database = path.parents[1].resolve(), database.resolve()
    for project in database.parent, working_directory.resolve():
        if project == origin:
            return location
        if database.is_relative_to(project):
            original_store = origin / database.relative_to(project)
            if os.path.exists(original_store) or (project / _FILES / path.name).is_dir():
                return f"{artifact_root(project)}/{path.name}"
    return location if os.path.exists(origin) else f"{artifact_root(database.parent)}/{path.name}"


def create_if_missing(database: Path) -> None:
    """Make sure that the store exists and can be written."""
    database.parent.mkdir(parents=True, exist_ok=True)
    for path in database.parent, database:
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(f"{path} is read-only")
    if database.exists() and database.stat().st_size:
        return
    statements = _statements_of_new_store(artifact_root(database.parent))
    # MLflow's migrations commit one by one. Their result goes in as a single transaction.
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            for statement in statements:
                connection.execute(statement)
        connection.execute("COMMIT")


def wait_until_unlocked(database: Path) -> None:
    """Return once the store accepts a write. Raise at once if it is not a database."""
    with closing(sqlite3.connect(database, timeout=3600, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")


def _statements_of_new_store(artifacts: str) -> list[str]:
    with TemporaryDirectory() as folder, migrating:
        scratch = Path(folder, "mlflow.db")
        uri = with_file("sqlite://", scratch)
        engine = internals.new_engine(uri)
        # No one needs this file after a crash, so its many commits need not wait for the disk.
        event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous = OFF"))
        internals.database_backend(engine, uri, artifacts)
        engine.dispose()
        with closing(sqlite3.connect(scratch)) as connection:
            _begin, *statements, _commit = connection.iterdump()
    return statements
