"""The first fit in a folder."""

import os
import shutil
import signal
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import mlflow
import pytest
from tracking_support import FORK, X, exit_codes_of, runs_in, small, table, y

import rase_plugins as rase
from rase_builtins.mlflow.embedded_store import create_if_missing

pytestmark = pytest.mark.filterwarnings("error:MLflow logging")


def schema_of(path):
    with closing(sqlite3.connect(path)) as database:
        version = database.execute("SELECT * FROM alembic_version").fetchall()
        entries = database.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL")
        # The migrations write a table's constraints in no fixed order.
        return version, {name: sorted(sql.replace(",", " ").split()) for name, sql in entries}


def test_the_default_store_is_the_one_that_mlflow_makes_and_finds(tmp_path, monkeypatch):
    folder = tmp_path / "50% d'été?%20#"
    folder.mkdir()
    monkeypatch.chdir(folder)
    model = small().fit(X, y)
    assert sorted(path.name for path in folder.iterdir()) == ["mlflow.db", "mlruns"]
    assert [run.info.run_id for run in runs_in()] == [model.run_id_]
    assert list(tmp_path.iterdir()) == [folder]
    assert len(table(model.run_id_, "eta.csv")) == 12
    mlflow.MlflowClient(f"sqlite:///{tmp_path}/by_mlflow.db")
    assert schema_of("mlflow.db") == schema_of(tmp_path / "by_mlflow.db")


def test_a_store_that_was_deleted_is_made_again(store, tmp_path):
    small().fit(X, y)
    (tmp_path / "mlflow.db").unlink()
    shutil.rmtree(tmp_path / "mlruns")
    model = small().fit(X, y)
    assert [run.info.run_id for run in runs_in()] == [model.run_id_]
    assert len(table(model.run_id_, "eta.csv")) == 12


def test_four_processes_meet_an_empty_folder_and_a_new_experiment():
    all_are_ready = FORK.Barrier(4)

    def fit():
        small(tracking=False).fit(X, y)
        all_are_ready.wait()
        small(tracking=rase.MLflowTracker(experiment="raced")).fit(X, y)

    assert exit_codes_of(*[fit] * 4) == [0] * 4
    assert [run.info.status for run in runs_in()] == ["FINISHED"] * 4
    assert len(mlflow.search_experiments()) == 2


@pytest.mark.parametrize("stage", ["migrating", "writing"])
def test_a_kill_during_creation_leaves_a_store_that_opens(stage, tmp_path):
    connect, tables = sqlite3.connect, []

    def kill_at_twentieth_table(statement):
        if "CREATE TABLE" in statement:
            tables.append(statement)
        if len(tables) == 20:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(path, *args, **kwargs):
        connection = connect(path, *args, **kwargs)
        if (Path(path).parent == tmp_path) == (stage == "writing"):
            connection.execute("PRAGMA cache_size = 1")  # unfinished pages reach the file
            connection.set_trace_callback(kill_at_twentieth_table)
        return connection

    def create():
        tempfile.tempdir = str(tmp_path)
        sqlite3.connect = sqlite3.dbapi2.connect = traced
        create_if_missing(tmp_path / "mlflow.db")

    assert exit_codes_of(create) == [-signal.SIGKILL]
    model = small().fit(X, y)
    assert [run.info.run_id for run in runs_in()] == [model.run_id_]
