"""A fit that goes on from a checkpoint goes on in its run."""

import multiprocessing
import os
import shutil
import signal
from contextlib import suppress

import mlflow
import pytest
from tracking_support import AfterFirstRound, X, history, runs_in, small, table, y

import rase_plugins as rase

pytestmark = [pytest.mark.usefixtures("store"), pytest.mark.filterwarnings("error:MLflow logging")]


def fit(**params):
    return small(n_iter=2, checkpoint="fit.rase", **params).fit(X, y)


def interrupt(**params):
    class Interrupt:
        @rase.hookimpl(trylast=True)
        def rase_round_end(self, result):
            if result.iteration == 1:
                raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        fit(plugins=[Interrupt()], **params)


def kill():
    class Kill:
        @rase.hookimpl(trylast=True)
        def rase_round_end(self):
            os.kill(os.getpid(), signal.SIGKILL)

    child = multiprocessing.get_context("fork").Process(target=fit, kwargs={"plugins": [Kill()]})
    child.start()
    child.join()


def assert_whole(model, uri=None):
    run = mlflow.MlflowClient(uri).get_run(model.run_id_)
    assert run.info.status == "FINISHED"
    assert "rase.error" not in run.data.tags
    assert len(run.inputs.dataset_inputs) == 1
    for key in run.data.metrics:
        assert [step for step, _ in history(model.run_id_, key, uri)] == [0, 1, 2]
    assert "training_error" in run.data.metrics
    assert set(table(model.run_id_, "eta_by_round.csv", uri)["iteration"]) == {0, 1, 2}


@pytest.mark.parametrize(("stop", "status"), [(interrupt, "KILLED"), (kill, "RUNNING")])
def test_each_round_is_logged_once_in_the_same_run(stop, status):
    stop()
    (stopped,) = runs_in()
    assert stopped.info.status == status
    assert rase.from_run(stopped.info.run_id).n_iter == 2
    seen = []
    model = fit(plugins=[AfterFirstRound(lambda run: seen.append(runs_in()[0].info.status))])
    assert seen == ["RUNNING"]
    assert [run.info.run_id for run in runs_in()] == [model.run_id_] == [stopped.info.run_id]
    assert_whole(model)


def test_a_run_goes_on_after_a_plugin_has_added_a_parameter():
    interrupt()
    (stopped,) = runs_in()
    mlflow.MlflowClient().log_param(stopped.info.run_id, "cohort", "colon")
    assert fit().run_id_ == stopped.info.run_id


def test_a_finished_run_on_a_server_gains_nothing_twice(server):
    tracker = rase.MLflowTracker(server.uri, "resumed", log_model=True)
    first, again = fit(tracking=tracker), fit(tracking=tracker)
    assert again.run_id_ == first.run_id_
    assert_whole(again, server.uri)
    assert len(mlflow.MlflowClient(server.uri).get_run(again.run_id_).outputs.model_outputs) == 1


@pytest.mark.parametrize("fate", ["deleted", "another store", "copied project"])
def test_a_run_that_is_not_here_is_replaced(fate, other_store, tmp_path_factory, monkeypatch):
    interrupt()
    (stopped,) = runs_in()
    if fate == "deleted":
        mlflow.delete_run(stopped.info.run_id)
    elif fate == "another store":
        mlflow.set_tracking_uri(other_store)
    else:
        monkeypatch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("copy") / "project"))
    model = fit()
    assert model.run_id_ != stopped.info.run_id
    assert_whole(model)


def test_two_trackers_make_two_runs():
    small(plugins=[rase.MLflowTracker(experiment="second")]).fit(X, y)
    assert sorted(run.info.experiment_id for run in runs_in()) == ["0", "1"]
