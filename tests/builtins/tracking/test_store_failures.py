"""Tracking never costs a fit."""

import os
import random
import shutil
import signal
import sqlite3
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
    history,
    logging_warnings,
    make_older_store,
    run_python,
    runs_in,
    small,
    sqlite_uri,
    y,
)

import rase_plugins as rase


@pytest.fixture(scope="module")
def eta():
    return small(tracking=False).fit(X, y).eta_


@contextmanager
def one_warning_within_ten_seconds(cause):
    started = time.monotonic()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    assert time.monotonic() - started < 10
    (message,) = logging_warnings(caught)
    assert cause in message
    assert "log_history" in message


def search(**params):
    return GridSearchCV(small(**params), {"n_iter": [1]}, cv=3).fit(X, y).best_estimator_


def fit_until_tracked(model):
    deadline = time.monotonic() + 60
    while model.fit(X, y).run_id_ is None and time.monotonic() < deadline:
        time.sleep(0.1)
    return model


def test_a_server_that_is_down(refusing_address, store, eta):
    state = random.getstate()
    with one_warning_within_ten_seconds("refused"):
        model = search(tracking=rase.MLflowTracker(f"http://{refusing_address}"))
    assert model.run_id_ is None
    assert random.getstate() == state
    np.testing.assert_array_equal(model.eta_, eta)
    with pytest.raises(RuntimeError, match="refused"):
        rase.log_history(model)
    rase.log_history(model, tracking_uri=store)
    assert len(history(model.run_id_, "training_error")) == 2


def test_a_server_that_hangs_in_mid_fit_is_waited_for_once_and_used_again(server, eta):
    tracker = rase.MLflowTracker(server.uri, experiment="hanging")
    freeze = AfterFirstRound(lambda run: server.signal(signal.SIGSTOP))
    try:
        with one_warning_within_ten_seconds("no answer"):
            caught = small(tracking=tracker, plugins=[freeze]).fit(X, y)
            later = search(tracking=tracker)
    finally:
        server.signal(signal.SIGCONT)
    np.testing.assert_array_equal(caught.eta_, eta)
    assert later.run_id_ is None
    run_id = fit_until_tracked(later).run_id_
    assert mlflow.MlflowClient(server.uri).get_run(run_id).info.status == "FINISHED"


def test_a_silent_server_does_not_keep_python_from_exiting():
    done = run_python("""
        import socket
        silent = socket.create_server(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        small(tracking=rase.MLflowTracker(uri)).fit(X, y)
        import time; print(time.time())
    """)
    assert "no answer" in done.stderr
    assert time.time() - float(done.stdout) < 30


def test_a_locked_store(store, eta):
    with closing(sqlite3.connect("mlflow.db", isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        with one_warning_within_ten_seconds("no answer"):
            model = search()
    run_id = fit_until_tracked(model).run_id_
    assert [run.info.run_id for run in runs_in()] == [run_id]


def test_a_read_only_folder(tmp_path, eta):
    tmp_path.chmod(0o555)
    is_root = os.geteuid() == 0
    if is_root:
        os.setresuid(65534, 0, 0)  # permissions do not bind root; `os.access` asks as the real user
    try:
        with one_warning_within_ten_seconds("Permission"):
            model = search()
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
        tmp_path.chmod(0o755)
    np.testing.assert_array_equal(model.eta_, eta)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("by_name", [True, False])
def test_a_deleted_experiment_until_it_is_restored(by_name, store, eta):
    experiment = mlflow.set_experiment("gone").experiment_id
    mlflow.delete_experiment(experiment)
    with one_warning_within_ten_seconds("deleted"):
        model = search(tracking=rase.MLflowTracker(experiment="gone" if by_name else None))
    assert runs_in() == []
    mlflow.MlflowClient().restore_experiment(experiment)
    assert mlflow.get_run(model.fit(X, y).run_id_).info.experiment_id == experiment


def test_an_old_file_store(tmp_path, eta):
    (tmp_path / "mlruns/0").mkdir(parents=True)
    (tmp_path / "mlruns/0/meta.yaml").write_text("name: Default")
    with one_warning_within_ten_seconds("migrate-filestore"):
        search()
    assert not (tmp_path / "mlflow.db").exists()


def test_an_older_store_is_left_untouched(tmp_path, other_store, eta):
    make_older_store(sqlite_uri(tmp_path))
    before = (tmp_path / "mlflow.db").read_bytes()
    with one_warning_within_ten_seconds("left untouched"):
        model = search()
    np.testing.assert_array_equal(model.eta_, eta)
    with pytest.raises(RuntimeError, match="mlflow db upgrade"):
        rase.log_history(model)
    run_id = rase.log_history(model, tracking_uri=other_store, log_model=True)
    with pytest.raises(RuntimeError, match="left untouched"):
        rase.from_run(run_id, sqlite_uri(tmp_path))
    assert (tmp_path / "mlflow.db").read_bytes() == before

    shutil.copyfile("mlflow.db", "other/mlflow.db")  # over a store that this process has open
    with one_warning_within_ten_seconds("left untouched"):
        search(tracking=rase.MLflowTracker(other_store))
    assert (tmp_path / "other/mlflow.db").read_bytes() == before


@pytest.mark.parametrize(
    "change", ["DROP TABLE inputs", "UPDATE alembic_version SET version_num = 'later'"]
)
def test_any_other_schema_is_left_untouched(change, store, tmp_path, eta):
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute(change)
    before = (tmp_path / "mlflow.db").read_bytes()
    with one_warning_within_ten_seconds("left untouched"):
        search()
    assert (tmp_path / "mlflow.db").read_bytes() == before


def test_a_file_that_is_not_a_database_is_left_alone(tmp_path, eta):
    (tmp_path / "mlflow.db").write_text("notes " * 100)
    with one_warning_within_ten_seconds("not a database"):
        search()
    assert (tmp_path / "mlflow.db").read_text() == "notes " * 100


def test_a_working_directory_that_was_deleted(tmp_path, eta):
    tmp_path.rmdir()
    with one_warning_within_ten_seconds("FileNotFoundError"):
        search()


def test_a_run_is_ended_even_if_its_artifacts_cannot_be_written(store, tmp_path, eta):
    (tmp_path / "mlruns").write_text("in the way")
    with one_warning_within_ten_seconds("mlruns"):
        search()
    assert [run.info.status for run in runs_in()] == ["FINISHED"] * 4


def test_a_store_that_fails_as_the_fit_starts_gets_the_parameters_when_it_ends(store):
    def execute(statement):
        with closing(sqlite3.connect("mlflow.db")) as database, database:
            database.execute(statement)

    execute("CREATE TRIGGER full BEFORE INSERT ON params BEGIN SELECT RAISE(ABORT, 'full'); END")
    with one_warning_within_ten_seconds("MlflowException"):
        model = small(plugins=[AfterFirstRound(lambda run: execute("DROP TRIGGER full"))]).fit(X, y)
    run = mlflow.get_run(model.run_id_)
    assert run.data.params["data_digest"] == model.record_.digest
    assert len(run.inputs.dataset_inputs) == 1


def test_a_failing_store_does_not_hide_the_fits_own_error(store, eta):
    def fail(run):
        mlflow.delete_run(run.notes["run_id"])
        raise ZeroDivisionError

    with one_warning_within_ten_seconds("deleted"), pytest.raises(ZeroDivisionError):
        small(plugins=[AfterFirstRound(fail)]).fit(X, y)
