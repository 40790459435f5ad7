"""Tracking never costs a fit."""

import concurrent.futures
import os
import random
import shutil
import signal
import socket
import sqlite3
import threading
import time
import warnings
from contextlib import closing, contextmanager

import mlflow
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from tracking_support import (
    AfterFirstRound,
    X,
    exit_codes_of,
    history,
    logging_warnings,
    make_older_store,
    runs_in,
    small,
    sqlite_uri,
    y,
)

import rase_plugins as rase
from rase_builtins.mlflow import deadlines


@pytest.fixture(scope="module")
def eta():
    return small(tracking=False).fit(X, y).eta_


@pytest.fixture
def one_prompt_warning(patience, monkeypatch):
    """The seconds are counted, not timed: the deadlines that pass, and MLflow's pauses to retry."""
    strangers, sleep = set(threading.enumerate()) - {threading.current_thread()}, time.sleep

    def counted_sleep(seconds):
        if threading.current_thread() in strangers:
            sleep(seconds)
        else:
            patience.seconds_lost += seconds

    @contextmanager
    def expect(cause):
        with (
            warnings.catch_warnings(record=True, action="always") as caught,
            monkeypatch.context() as patch,
        ):
            patch.setattr(time, "sleep", counted_sleep)
            yield
        assert patience.seconds_lost < 10
        (message,) = logging_warnings(caught)
        assert cause in message
        assert "log_history" in message

    return expect


def search(**params):
    return GridSearchCV(small(**params), {"n_iter": [1]}, cv=2).fit(X, y).best_estimator_


def test_a_server_that_is_down(refusing_address, store, eta, one_prompt_warning):
    state = random.getstate()
    with one_prompt_warning("refused"):
        model = search(tracking=rase.MLflowTracker(f"http://{refusing_address}"))
    assert model.run_id_ is None
    assert random.getstate() == state
    np.testing.assert_array_equal(model.eta_, eta)
    with pytest.raises(RuntimeError, match="refused"):
        rase.log_history(model)
    rase.log_history(model, tracking_uri=store)
    assert len(history(model.run_id_, "training_error")) == 2


def test_a_server_that_hangs_in_mid_fit_is_waited_for_once_and_used_again(
    server, patience, eta, one_prompt_warning
):
    def freeze(run):
        server.signal(signal.SIGSTOP)
        patience.is_store_silent = True

    tracker = rase.MLflowTracker(server.uri, experiment="hanging")
    try:
        with one_prompt_warning("no answer"):
            caught = small(tracking=tracker, plugins=[AfterFirstRound(freeze)]).fit(X, y)
            later = search(tracking=tracker)
    finally:
        server.signal(signal.SIGCONT)
    np.testing.assert_array_equal(caught.eta_, eta)
    assert (later.run_id_, len(patience.abandoned)) == (None, 1)
    patience.until_the_store_answers()
    run_id = later.fit(X, y).run_id_
    assert mlflow.MlflowClient(server.uri).get_run(run_id).info.status == "FINISHED"


def test_a_silent_server_is_given_up_on_and_does_not_keep_python_from_exiting(monkeypatch):
    monkeypatch.setattr(deadlines, "wait", concurrent.futures.wait)  # the real clock
    monkeypatch.setattr("rase_builtins.mlflow.store.PROBE_SECONDS", 0.01)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "100000")

    def fit():
        with pytest.warns(UserWarning, match="no answer"):
            small(tracking=rase.MLflowTracker(f"http://127.0.0.1:{port}")).fit(X, y)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        assert exit_codes_of(fit) == [0]


def test_a_locked_store(store, patience, one_prompt_warning):
    with closing(sqlite3.connect("mlflow.db", isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        patience.is_store_silent = True
        with one_prompt_warning("no answer"):
            model = search()
    patience.until_the_store_answers()
    run_id = model.fit(X, y).run_id_
    assert [run.info.run_id for run in runs_in()] == [run_id]


def test_a_read_only_folder(tmp_path, eta, one_prompt_warning):
    tmp_path.chmod(0o555)
    is_root = os.geteuid() == 0
    if is_root:
        os.setresuid(65534, 0, 0)  # permissions do not bind root; `os.access` asks as the real user
    try:
        with one_prompt_warning("Permission"):
            model = search()
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
        tmp_path.chmod(0o755)
    np.testing.assert_array_equal(model.eta_, eta)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("by_name", [True, False])
def test_a_deleted_experiment_until_it_is_restored(by_name, store, one_prompt_warning):
    experiment = mlflow.set_experiment("gone").experiment_id
    mlflow.delete_experiment(experiment)
    with one_prompt_warning("deleted"):
        model = search(tracking=rase.MLflowTracker(experiment="gone" if by_name else None))
    assert runs_in() == []
    mlflow.MlflowClient().restore_experiment(experiment)
    assert mlflow.get_run(model.fit(X, y).run_id_).info.experiment_id == experiment


def test_an_old_file_store(tmp_path, one_prompt_warning):
    (tmp_path / "mlruns/0").mkdir(parents=True)
    (tmp_path / "mlruns/0/meta.yaml").write_text("name: Default")
    with one_prompt_warning("migrate-filestore"):
        search()
    assert not (tmp_path / "mlflow.db").exists()


@pytest.mark.usefixtures("without_source")
def test_an_older_store_is_left_untouched(tmp_path, other_store, eta, one_prompt_warning):
    make_older_store(sqlite_uri(tmp_path))
    before = (tmp_path / "mlflow.db").read_bytes()
    with one_prompt_warning("left untouched"):
        model = search()
    np.testing.assert_array_equal(model.eta_, eta)
    with pytest.raises(RuntimeError, match="mlflow db upgrade"):
        rase.log_history(model)
    run_id = rase.log_history(model, tracking_uri=other_store, log_model=True)
    with pytest.raises(RuntimeError, match="left untouched"):
        rase.from_run(run_id, sqlite_uri(tmp_path))
    assert (tmp_path / "mlflow.db").read_bytes() == before

    shutil.copyfile("mlflow.db", "other/mlflow.db")  # over a store that this process has open
    with one_prompt_warning("left untouched"):
        search(tracking=rase.MLflowTracker(other_store))
    assert (tmp_path / "other/mlflow.db").read_bytes() == before


@pytest.mark.parametrize(
    "change", ["DROP TABLE inputs", "UPDATE alembic_version SET version_num = 'later'"]
)
def test_any_other_schema_is_left_untouched(change, store, tmp_path, one_prompt_warning):
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute(change)
    before = (tmp_path / "mlflow.db").read_bytes()
    with one_prompt_warning("left untouched"):
        search()
    assert (tmp_path / "mlflow.db").read_bytes() == before


def test_a_file_that_is_not_a_database_is_left_alone(tmp_path, one_prompt_warning):
    (tmp_path / "mlflow.db").write_text("notes " * 100)
    with one_prompt_warning("not a database"):
        search()
    assert (tmp_path / "mlflow.db").read_text() == "notes " * 100


def test_a_working_directory_that_was_deleted(tmp_path, one_prompt_warning):
    tmp_path.rmdir()
    with one_prompt_warning("FileNotFoundError"):
        search()


def test_a_run_is_ended_even_if_its_artifacts_cannot_be_written(
    store, tmp_path, one_prompt_warning
):
    (tmp_path / "mlruns").write_text("in the way")
    with one_prompt_warning("mlruns"):
        search()
    assert [run.info.status for run in runs_in()] == ["FINISHED"] * 3


def test_a_store_that_fails_as_the_fit_starts_gets_the_parameters_when_it_ends(
    store, one_prompt_warning
):
    def execute(statement):
        with closing(sqlite3.connect("mlflow.db")) as database, database:
            database.execute(statement)

    execute("CREATE TRIGGER full BEFORE INSERT ON params BEGIN SELECT RAISE(ABORT, 'full'); END")
    with one_prompt_warning("MlflowException"):
        model = small(plugins=[AfterFirstRound(lambda run: execute("DROP TRIGGER full"))]).fit(X, y)
    run = mlflow.get_run(model.run_id_)
    assert run.data.params["data_digest"] == model.record_.digest
    assert len(run.inputs.dataset_inputs) == 1


def test_a_failing_store_does_not_hide_the_fits_own_error(store, one_prompt_warning):
    def fail(run):
        mlflow.delete_run(run.notes["run_id"])
        raise ZeroDivisionError

    with one_prompt_warning("deleted"), pytest.raises(ZeroDivisionError):
        small(plugins=[AfterFirstRound(fail)]).fit(X, y)
