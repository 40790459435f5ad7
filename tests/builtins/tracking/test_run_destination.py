"""Where a run goes, in one process."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import mlflow
import pytest
import skops.io
from mlflow.tracking.default_experiment import registry
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from tracking_support import X, runs_in, small, table, y

import rase_plugins as rase

pytestmark = pytest.mark.filterwarnings("error:MLflow logging")
PARENT = "mlflow.parentRunId"


def experiment_of(model, uri=None):
    client = mlflow.MlflowClient(uri)
    return client.get_experiment(client.get_run(model.run_id_).info.experiment_id).name


def test_the_users_store_experiment_and_active_run_are_used(other_store, tmp_path):
    mlflow.set_tracking_uri(other_store)
    mlflow.set_experiment("mine")
    assert experiment_of(small().fit(X, y)) == "mine"
    with mlflow.start_run(experiment_id=mlflow.create_experiment("the parent's")) as parent:
        model = small().fit(X, y)
        assert mlflow.active_run().info.run_id == parent.info.run_id
    assert experiment_of(model) == "the parent's"
    assert mlflow.get_run(model.run_id_).data.tags[PARENT] == parent.info.run_id
    assert not (tmp_path / "mlflow.db").exists()


def test_mlflows_environment_variables_are_used(other_store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///other/mlflow.db")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "named")
    assert experiment_of(small().fit(X, y), other_store) == "named"


def test_fits_nest_under_the_run_that_mlflow_run_passes(store, monkeypatch):
    project = mlflow.MlflowClient().create_run(mlflow.create_experiment("project")).info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", project)
    for n_iter in 0, 1:
        model = small(n_iter=n_iter).fit(X, y)
        assert mlflow.get_run(model.run_id_).data.tags[PARENT] == project
        assert experiment_of(model) == "project"
    with mlflow.start_run() as own:  # the script can still take it up
        assert own.info.run_id == project
    monkeypatch.setenv("MLFLOW_RUN_ID", "0" * 32)
    assert PARENT not in mlflow.get_run(small().fit(X, y).run_id_).data.tags


def test_the_default_experiment_is_the_one_that_mlflow_provides(store, other_store, monkeypatch):
    provided = mlflow.create_experiment("the notebook's")
    provider = SimpleNamespace(in_context=lambda: True, get_experiment_id=lambda: provided)
    monkeypatch.setattr(registry, "_default_experiment_provider_registry", [provider])
    assert experiment_of(small().fit(X, y)) == "the notebook's"
    elsewhere = small(tracking=rase.MLflowTracker(other_store)).fit(X, y)
    assert experiment_of(elsewhere, other_store) == "Default"


def test_a_tracker_in_another_store_takes_no_ids_from_the_current_one(store, other_store):
    mlflow.set_experiment("only here")
    tracker = rase.MLflowTracker(other_store, run_name="first", tags={"site": "a"})
    with mlflow.start_run():
        model = small(tracking=tracker).fit(X, y)
    (run,) = runs_in(other_store)
    assert experiment_of(model, other_store) == "Default"
    assert (run.info.run_name, run.data.tags["site"]) == ("first", "a")
    assert PARENT not in run.data.tags
    assert mlflow.get_tracking_uri() == store


def test_a_tracker_that_spells_the_current_store_differently_still_nests(store):
    with mlflow.start_run() as parent:
        model = small(tracking=rase.MLflowTracker("sqlite:///mlflow.db")).fit(X, y)
    assert mlflow.get_run(model.run_id_).data.tags[PARENT] == parent.info.run_id


@pytest.mark.parametrize("duplicate", [clone, copy.deepcopy, pickle.dumps])
def test_a_copy_made_earlier_follows_the_settings_at_its_fit(duplicate, store, other_store):
    mlflow.set_experiment("old")
    with mlflow.start_run():
        model = duplicate(small())
    mlflow.set_tracking_uri(other_store)
    mlflow.set_experiment("new")
    model = (pickle.loads(model) if isinstance(model, bytes) else model).fit(X, y)
    assert experiment_of(model) == "new"
    assert PARENT not in mlflow.get_run(model.run_id_).data.tags
    assert len(runs_in(store)) == 1


def test_settings_do_not_change_the_hash_that_caches_use(store):
    before = joblib.hash(small())
    with mlflow.start_run():
        assert joblib.hash(clone(small())) == before


def test_threads_share_a_tracker_and_nest_under_the_main_threads_run(store):
    model = small(tracking=rase.MLflowTracker(experiment="made by four threads at once"))
    with mlflow.start_run() as parent, joblib.parallel_config(backend="threading"):
        cross_val_score(model, X, y, cv=4, n_jobs=4)
    children = [run for run in runs_in() if run.data.tags.get(PARENT) == parent.info.run_id]
    assert [run.info.status for run in children] == ["FINISHED"] * 4
    assert len({run.data.params["data_digest"] for run in children}) == 4


def test_searches_in_two_threads_keep_their_own_parents(store):
    def search(seed):
        with mlflow.start_run() as parent, joblib.parallel_config(backend="threading"):
            GridSearchCV(
                small(n_iter=0, random_state=seed), {"n_estimators": [4, 5, 6]}, cv=2, n_jobs=2
            ).fit(X, y)
        return parent.info.run_id

    with ThreadPoolExecutor(2) as pool:
        parents = list(pool.map(search, [0, 1]))
    for seed, parent in enumerate(parents):
        runs = [run for run in runs_in() if run.data.params.get("seed") == str(seed)]
        assert [run.data.tags.get(PARENT) for run in runs] == [parent] * 7


def test_a_real_server_takes_the_whole_run(server, capsys, tmp_path):
    mlflow.set_tracking_uri(server.uri)
    mlflow.set_experiment("served")
    with mlflow.start_run() as parent:
        model = small().fit(X, y)
        error = rase.log_test_error(model, X, y)
        assert capsys.readouterr().out == ""
    assert list(tmp_path.iterdir()) == []
    run = mlflow.get_run(model.run_id_)
    assert (run.info.status, run.data.tags[PARENT]) == ("FINISHED", parent.info.run_id)
    assert run.data.metrics["test_error"] == error
    assert set(table(model.run_id_, "eta.csv")["feature"]) == set(X.columns)


@pytest.mark.parametrize("value", ["false", "0", "OFF", "no"])
def test_the_environment_turns_tracking_off(value, monkeypatch, tmp_path):
    monkeypatch.setenv("RASE_TRACKING", value)
    assert small(tracking=rase.MLflowTracker(experiment="a")).fit(X, y).run_id_ is None
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("value", ["https://me:hunter2@example.org", None, 1, {}])
def test_another_value_of_tracking_is_refused(value):
    with pytest.raises(ValueError, match="must be True, False or MLflowTracker") as raised:
        small(tracking=value).fit(X, y)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("setting", [{"experiment": 3}, {"tags": ["a"]}, {"log_model": "no"}])
def test_a_tracker_refuses_settings_of_the_wrong_type(setting):
    with pytest.raises(TypeError, match=f"{next(iter(setting))} must be"):
        rase.MLflowTracker(**setting)


def test_a_used_tracker_can_be_cloned_compared_pickled_and_saved(store):
    tracker = rase.MLflowTracker(store, "trial", tags={"a": 1})
    small(tracking=tracker).fit(X, y)
    saved = skops.io.dumps(tracker)
    assert skops.io.loads(saved, trusted=[rase.MLflowTracker]) == tracker
    assert clone(tracker) == pickle.loads(pickle.dumps(tracker)) == tracker
    assert tracker != rase.MLflowTracker(store, "trial")
