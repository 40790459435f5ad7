"""Tracking to a real PostgreSQL, which these tests start."""

import os
import shutil
import socket
import subprocess
import warnings
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from uuid import uuid4

import joblib
import mlflow
import pytest
from sklearn.model_selection import GridSearchCV
from sqlalchemy import NullPool, create_engine, inspect
from tracking_support import (
    AfterFirstRound,
    X,
    free_port,
    history,
    logging_warnings,
    make_older_store,
    runs_in,
    small,
    y,
)

import rase_plugins as rase

pytestmark = pytest.mark.filterwarnings("error:MLflow logging")


@pytest.fixture(scope="module")
def postgres():
    # Debian keeps the server's programs off the path.
    found = shutil.which("pg_ctl") or max(glob("/usr/lib/postgresql/*/bin/pg_ctl"), default=None)
    if found is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL is missing")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with TemporaryDirectory() as folder:
        Path(folder, "password").write_text("hunter2")
        if user:
            for path in folder, Path(folder, "password"):
                shutil.chown(path, user)

        def control(*arguments):
            command = [found, "--pgdata", "data", "--silent", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True)

        def start():
            settings = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off"
            control("start", "--wait", "--log", "log", "-o", settings)

        def stop():
            control("stop", "--mode", "fast")

        control("init", "-o", "--no-sync -E UTF8 --no-locale -U me -A password --pwfile password")
        start()
        yield SimpleNamespace(
            uri=f"postgresql+psycopg://me:hunter2@127.0.0.1:{port}", start=start, stop=stop
        )
        stop()


@pytest.fixture
def database(postgres):
    """The URI of an empty database."""
    name = f"store_{uuid4().hex}"
    engine = create_engine(f"{postgres.uri}/postgres", poolclass=NullPool)
    with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return f"{postgres.uri}/{name}"


def search_in_forks(**params):
    with joblib.parallel_config(backend="multiprocessing"):
        GridSearchCV(small(**params), {"n_iter": [0, 1]}, cv=2, n_jobs=3).fit(X, y)


def test_forked_workers_keep_all_their_runs(database):
    search_in_forks(tracking=rase.MLflowTracker(database, "raced"))  # they meet it empty
    mlflow.set_tracking_uri(database)
    with mlflow.start_run() as parent:  # and now they inherit open connections
        search_in_forks()
    fits = [run for run in runs_in() if run.info.run_id != parent.info.run_id]
    parents = [run.data.tags.get("mlflow.parentRunId") for run in fits]
    assert parents == [parent.info.run_id] * 5 + [None] * 5
    for run in fits:
        assert (run.info.status, len(run.inputs.dataset_inputs)) == ("FINISHED", 1)
        assert len(history(run.info.run_id, "training_error")) == int(run.data.params["n_iter"]) + 1
    assert rase.from_run(fits[-1].info.run_id).n_estimators == 10


def test_an_older_database_is_left_untouched(database):
    def schema():
        with create_engine(database, poolclass=NullPool).connect() as connection:
            version = connection.exec_driver_sql("SELECT * FROM alembic_version").all()
            return version, sorted(inspect(connection).get_table_names())

    make_older_store(database)
    before = schema()
    with warnings.catch_warnings(record=True, action="always") as caught:
        models = [small(tracking=rase.MLflowTracker(database)).fit(X, y) for _ in range(2)]
    (message,) = logging_warnings(caught)
    assert "left untouched" in message
    assert "hunter2" not in message
    assert [model.run_id_ for model in models] == [None, None]
    assert schema() == before


def test_a_database_that_dies_blocks_no_other_store_and_is_used_again(postgres, database, store):
    tracker, stop = rase.MLflowTracker(database), AfterFirstRound(lambda run: postgres.stop())
    try:
        with pytest.warns(UserWarning, match="MLflow logging.*refused"):
            small(tracking=tracker, plugins=[stop]).fit(X, y)
        with pytest.warns(UserWarning, match="MLflow logging.*refused"):
            small(tracking=rase.MLflowTracker(f"{postgres.uri}/never_opened")).fit(X, y)
        assert small().fit(X, y).run_id_ == runs_in(store)[0].info.run_id
    finally:
        postgres.start()
    assert small(tracking=tracker).fit(X, y).run_id_ == runs_in(database)[0].info.run_id


def test_a_silent_database_blocks_no_other_store(store, patience):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"postgresql+psycopg://me@127.0.0.1:{silent.getsockname()[1]}/store"
        patience.is_store_silent = True
        with pytest.warns(UserWarning, match="MLflow logging.*no answer"):
            small(tracking=rase.MLflowTracker(uri)).fit(X, y)
        patience.is_store_silent = False
        with silent.accept()[0]:  # the call that was given up on is now under way
            assert small().fit(X, y).run_id_ == runs_in(store)[0].info.run_id
            assert not patience.abandoned[0].done()
