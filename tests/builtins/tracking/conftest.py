import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import wait
from contextlib import closing, suppress
from types import SimpleNamespace

import mlflow
import pytest
from tracking_support import free_port, sqlite_uri

from rase_builtins.mlflow import deadlines, embedded_store

SETTINGS = ("TRACKING_URI", "EXPERIMENT_ID", "EXPERIMENT_NAME", "RUN_ID")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Track by default, in an empty working directory, and restore MLflow's settings after."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RASE_TRACKING")
    for name in SETTINGS:
        monkeypatch.delenv(f"MLFLOW_{name}", raising=False)
    monkeypatch.setattr(mlflow.tracking.fluent, "_active_experiment_id", None)
    yield tmp_path
    mlflow.set_tracking_uri(None)
    for name in SETTINGS:
        os.environ.pop(f"MLFLOW_{name}", None)


class Patience:
    """Stands in for the clock of the deadlines, so that a busy machine makes none of them pass.

    A call is given up on at once if a test has silenced the store, and otherwise waited for.
    """

    def __init__(self):
        self.is_store_silent = False
        self.n_deadlines = 0
        self.seconds_lost = 0
        self.abandoned = []

    def wait(self, futures, seconds):
        outcome = wait(futures, 0 if self.is_store_silent else 300)
        self.n_deadlines += 1
        if not outcome.done:
            self.seconds_lost += seconds
            self.abandoned += futures
        return outcome

    def until_the_store_answers(self):
        self.is_store_silent = False
        assert not wait(self.abandoned, 300).not_done


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    stand_in = Patience()
    monkeypatch.setattr(deadlines, "wait", stand_in.wait)
    return stand_in


@pytest.fixture
def without_source(monkeypatch):
    """Log models without this library's source, whose many files take most of the time."""
    monkeypatch.setattr("rase_builtins.mlflow.logged_model._PACKAGES", ())


@pytest.fixture(scope="session")
def make_store(tmp_path_factory):
    """Return a function that puts a new store in a folder, faster than migrating one."""
    template = tmp_path_factory.mktemp("template") / "mlflow.db"
    embedded_store.create_if_missing(template)

    def make(folder):
        folder.mkdir(exist_ok=True)
        with closing(sqlite3.connect(shutil.copy(template, folder))) as database, database:
            database.execute("UPDATE experiments SET artifact_location = ?", [f"{folder}/mlruns/0"])
        return sqlite_uri(folder)

    return make


@pytest.fixture
def store(make_store, tmp_path):
    return make_store(tmp_path)


@pytest.fixture
def other_store(make_store, tmp_path):
    return make_store(tmp_path / "other")


@pytest.fixture
def refusing_address():
    """A port of ours on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture(scope="session")
def server(make_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "--workers", "1", "--backend-store-uri", make_store(folder)],
            cwd=folder,
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        uri, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
        while True:
            with suppress(OSError), urllib.request.urlopen(f"{uri}/health", timeout=5):
                break
            assert process.poll() is None, (folder / "log").read_text()
            assert time.monotonic() < deadline, (folder / "log").read_text()
            time.sleep(0.2)
        mlflow.MlflowClient(uri).search_experiments()  # the server opens its store on first use
        yield SimpleNamespace(uri=uri, signal=lambda number: os.killpg(process.pid, number))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
