import os
import signal

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import rase_plugins as rase

distributed = pytest.importorskip("distributed")

SMALL = {"n_estimators": 20, "n_candidates": 10, "max_features": 4, "n_iter": 2, "random_state": 0}
X = np.random.default_rng(0).normal(size=(80, 30))
Y = (X[:, 0] + X[:, 1] > 0).astype(int)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # A free port for its health checks.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def on_cluster(model, *args, **kwargs):
    with joblib.parallel_config(backend="dask"):
        return clone(model).fit(*args, **kwargs)


def assert_same_fit(a, b):
    np.testing.assert_equal(a.subspaces_, b.subspaces_)
    assert [r.metrics for r in a.history_] == [r.metrics for r in b.history_]


class OnProgress:
    def __init__(self, action):
        self.action = action

    def __sklearn_clone__(self):
        return self

    @rase.hookimpl
    def rase_progress(self, done):
        self.action(done)


@pytest.mark.parametrize(
    "model",
    [
        rase.RaSEClassifier(["lda", "knn"], **SMALL, max_samples=0.7, oob_score=True),
        rase.RaSEClassifier(
            GaussianNB(), **SMALL | {"n_candidates": 2}, criterion="validation", max_samples=None
        ),
        rase.RaSEScreener("lda", **SMALL, max_samples=None),
        rase.RaSESelector(**SMALL, n_sweeps=100),
    ],
    ids=["kernels", "scikit-learn", "screener", "selector"],
)
def test_a_cluster_gives_the_serial_result(client, model):
    options = {"X_val": X[60:], "y_val": Y[60:]}
    serial = clone(model).fit(X[:60], Y[:60], **options)  # first, so that kernels compile once
    remote = on_cluster(model, X[:60], Y[:60], **options)
    assert_same_fit(remote, serial)
    assert remote.ranking_table().equals(serial.ranking_table())


def test_a_cluster_gives_the_serial_result_for_survival_with_covariates(client):
    frame = pd.DataFrame(X).add_prefix("g").assign(site=np.resize(list("abc"), len(X)))
    outcome = np.column_stack([np.arange(len(X)) % 4 > 0, np.exp(X[:, 0])])
    model = rase.RaSESurvival(covariates=["g3"], **SMALL)
    serial, remote = clone(model).fit(frame, outcome), on_cluster(model, frame, outcome)
    np.testing.assert_array_equal(remote.predict(frame), serial.predict(frame))


def test_a_cluster_gives_the_serial_result_for_counts(client):
    counts, exposure = np.arange(80) % 3 + 4 * Y, 1.0 + np.arange(80) % 4
    model = rase.RaSERegressor("poisson", **SMALL)
    remote = on_cluster(model, X, counts, exposure=exposure)
    assert_same_fit(remote, model.fit(X, counts, exposure=exposure))
    np.testing.assert_array_equal(remote.predict(X), model.predict(X))


def test_an_outcome_that_a_script_defines_reaches_the_workers(client):
    class Fraction(rase.Target):
        task, special_case_of = "fraction", "regression"

        def votes(self, ask, voting):
            return ask("predict").clip(0, 1)

    model = rase.RaSERegressor("linear", task="fraction", **SMALL)
    rase.register_task("fraction", Fraction)
    try:
        searched_there, fitted_there = (
            on_cluster(model, X, Y),
            client.submit(model.fit, X, Y).result(),
        )
        serial = clone(model).fit(X, Y)
    finally:
        rase.unregister("fraction")
    assert serial.predict(10 * X).max() <= 1
    for remote in searched_there, fitted_there:
        np.testing.assert_array_equal(remote.predict(10 * X), serial.predict(10 * X))


def test_workers_run_runtime_plugins_and_only_the_driver_logs(client, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    def noting_process(candidates):
        (tmp_path / f"scored-{os.getpid()}").touch()
        return candidates.deviance()

    monkeypatch.setenv("RASE_TRACKING", "true")
    monkeypatch.chdir(tmp_path)
    uri = f"sqlite:///{tmp_path}/runs.db"
    observer = OnProgress(lambda done: (tmp_path / f"observed-{os.getpid()}").touch())
    model = rase.RaSEClassifier("lda", **SMALL, criterion="noting", plugins=[observer])
    model.set_params(tracking=rase.MLflowTracker(uri, "dask"), max_samples=0.7)
    rase.register_criterion("noting", noting_process)
    try:
        model = on_cluster(model, X, Y)
    finally:
        rase.unregister("noting")

    def processes(what):
        return {int(file.name.partition("-")[2]) for file in tmp_path.glob(f"{what}-*")}

    assert processes("scored") == set(client.run(os.getpid).values())
    assert processes("observed") == {os.getpid()}
    store = MlflowClient(uri)
    runs = store.search_runs([store.get_experiment_by_name("dask").experiment_id])
    assert [run.info.run_id for run in runs] == [model.run_id_]


def test_x_reaches_each_worker_once_and_is_then_released(client):
    def count_bytes(dask_worker):
        from distributed.comm import tcp

        original, dask_worker.received = tcp.from_frames, []

        def counting(frames, **options):
            dask_worker.received.append(sum(memoryview(frame).nbytes for frame in frames))
            return original(frames, **options)

        tcp.from_frames = counting

    wide = np.random.default_rng(0).normal(size=(500, 4000))
    model = rase.RaSEClassifier("lda", **SMALL, max_samples=0.7, oob_score=True)
    client.amm.stop()  # it may drop a copy that is idle between rounds
    client.run(count_bytes)
    on_cluster(model, wide, wide[:, 0] > 0)
    client.amm.start()
    for received in client.run(lambda dask_worker: sum(dask_worker.received)).values():
        assert 1 <= received / wide.nbytes < 1.2
    # The scheduler reads this task after the messages that release the fit's data.
    last = client.submit(int, pure=False)
    last.result()
    assert {key for keys in client.has_what().values() for key in keys} == {last.key}


def test_an_error_on_a_worker_names_the_plugin(client):
    def broken(candidates):
        raise KeyError("oops")

    with pytest.raises(KeyError, match="criterion 'broken'"):
        on_cluster(rase.RaSEClassifier("lda", **SMALL, criterion=broken), X, Y)


def test_one_job_stays_on_the_driver(client):
    processes = set()
    model = rase.RaSEClassifier("lda", **SMALL, n_jobs=1)
    on_cluster(model.set_params(criterion=lambda c: processes.add(os.getpid()) or c.sizes), X, Y)
    assert processes == {os.getpid()}


def test_cross_validation_on_the_cluster_carries_runtime_plugins(client):
    model = rase.RaSEClassifier("lda", **SMALL, criterion="fit")
    rase.register_criterion("fit", lambda candidates: candidates.deviance())
    try:
        with joblib.parallel_config(backend="dask"):
            remote = cross_val_score(model, X, Y, cv=3, error_score="raise")
        np.testing.assert_array_equal(remote, cross_val_score(model, X, Y, cv=3))
    finally:
        rase.unregister("fit")


@pytest.mark.parametrize("n_killed", [1, 2], ids=["one worker", "every worker"])
def test_a_fit_outlives_killed_workers(client, n_killed, tmp_path):
    client.wait_for_workers(2)
    workers = set(client.run(os.getpid).values())

    def deadly_pairs(rng, count, context):
        is_late_in_second_round = rng.bit_generator.seed_seq.spawn_key == (1, 0, 15)
        if is_late_in_second_round and os.getpid() in workers and not any(tmp_path.iterdir()):
            (tmp_path / "killed").touch()
            for victim in [*workers - {os.getpid()}, os.getpid()][-n_killed:]:
                os.kill(victim, signal.SIGKILL)
        return [rng.choice(context.data.n_features, 2, replace=False) for _ in range(count)]

    model = rase.RaSEClassifier(
        "lda", **SMALL, distribution=deadly_pairs, n_lineages=1, max_samples=0.7, oob_score=False
    )
    remote = on_cluster(model, X, Y)
    assert (tmp_path / "killed").exists()
    assert_same_fit(remote, model.fit(X, Y))
