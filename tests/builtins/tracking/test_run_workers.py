"""Where a run goes when another process fits."""

import multiprocessing
import pickle
from operator import attrgetter

import joblib
import mlflow
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.model_selection import GridSearchCV, cross_validate
from tracking_support import X, runs_in, small, y

import rase_plugins as rase

PARENT = "mlflow.parentRunId"


@pytest.fixture(scope="module")
def workers_folder(tmp_path_factory):
    """Start two workers before any setting is made, with tracking off and in another folder."""
    folder = tmp_path_factory.mktemp("workers")
    get_reusable_executor().shutdown()
    pickle.dumps(small(tracking=False).fit(X, y))  # compiles once what each worker will load
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("RASE_TRACKING", "false")
        joblib.Parallel(2)(
            joblib.delayed(lambda model: model.fit(X, y).run_id_)(small()) for _ in range(2)
        )
    yield folder
    get_reusable_executor().shutdown()
    assert list(folder.iterdir()) == []


def test_a_grid_search_nests_every_fit_in_the_users_store(workers_folder, other_store):
    mlflow.set_tracking_uri(other_store)
    experiment = mlflow.set_experiment("search").experiment_id
    with mlflow.start_run() as parent:
        # More fits than joblib dispatches at first: the rest are cloned in a thread of its own.
        GridSearchCV(small(), {"n_estimators": [5, 6, 7]}, cv=2, n_jobs=2).fit(X, y)
    fits = [run for run in runs_in() if run.info.run_id != parent.info.run_id]
    places = [(run.info.experiment_id, run.data.tags.get(PARENT), run.info.status) for run in fits]
    assert places == [(experiment, parent.info.run_id, "FINISHED")] * 7


def test_an_estimator_back_from_a_worker_follows_new_settings(workers_folder, store, other_store):
    with mlflow.start_run():
        models = cross_validate(small(), X, y, cv=2, n_jobs=2, return_estimator=True)["estimator"]
    assert {model.run_id_ for model in models} < {run.info.run_id for run in runs_in(store)}
    mlflow.set_tracking_uri(other_store)
    models[0].fit(X, y)
    cross_validate(models[1], X, y, cv=2, n_jobs=2)
    assert len(runs_in(store)) == 3
    assert [run.data.tags.get(PARENT) for run in runs_in(other_store)] == [None] * 3


def test_the_off_switch_and_an_old_pickle_in_a_worker(workers_folder, store, monkeypatch):
    saved = pickle.dumps(small())

    def fit_where_tracking_is(switch, model, X, y):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("RASE_TRACKING", switch)
            return (model or pickle.loads(saved)).fit(X, y).run_id_

    monkeypatch.setenv("RASE_TRACKING", "false")
    fit = joblib.delayed(fit_where_tracking_is)
    assert joblib.Parallel(2)([fit("true", small(), X, y), fit("false", None, X, y)]) == [None] * 2
    assert runs_in(store) == []


@pytest.mark.parametrize("start", ["fork", "forkserver"])
def test_a_pool_that_was_started_earlier_gets_the_destination(start, other_store):
    with multiprocessing.get_context(start).Pool(1) as pool:
        mlflow.set_tracking_uri(other_store)
        with mlflow.start_run() as parent:
            model = pool.apply(small().fit, (X, y))
    assert mlflow.get_run(model.run_id_).data.tags[PARENT] == parent.info.run_id


def test_dask_workers_get_the_destination(other_store):
    distributed = pytest.importorskip("distributed")
    with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
        secret = rase.MLflowTracker("https://me:hunter2@127.0.0.1")
        arrived = client.submit(attrgetter("tracking.tracking_uri"), small(tracking=secret))
        assert arrived.result() == secret.tracking_uri
        mlflow.set_tracking_uri(other_store)
        with mlflow.start_run() as parent, joblib.parallel_config(backend="dask"):
            cross_validate(small(), X, y, cv=2, n_jobs=2)
    assert [run.data.tags.get(PARENT) for run in runs_in()] == [parent.info.run_id] * 2 + [None]
