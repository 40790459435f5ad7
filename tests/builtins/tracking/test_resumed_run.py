"""A fit that goes on from a checkpoint goes on in its run."""

import os
import shutil
import signal
from contextlib import suppress

import mlflow
import numpy as np
import pytest
from tracking_support import AfterFirstRound, X, exit_codes_of, history, runs_in, small, table, y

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


class Kill:
    def __init__(self, iteration):
        self.iteration = iteration

    @rase.hookimpl(trylast=True)
    def rase_round_end(self, result):
        if result.iteration == self.iteration:
            os.kill(os.getpid(), signal.SIGKILL)


def kill():
    assert exit_codes_of(lambda: fit(plugins=[Kill(0)])) == [-signal.SIGKILL]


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


def test_a_killed_fit_with_no_seed_and_its_own_stopping_rule_ends_as_it_would_have():
    model = small(n_iter="auto", random_state=None, checkpoint="fit.rase", plugins=[Kill(1)])
    assert exit_codes_of(lambda: model.fit(X, y)) == [-signal.SIGKILL]
    model.set_params(plugins=None).fit(X, y)
    (run,) = runs_in()
    assert (run.info.run_id, run.info.status) == (model.run_id_, "FINISHED")
    steps = [step for step, _ in history(model.run_id_, "oob_error")]
    assert steps == list(range(model.n_iter_ + 1))
    at_once = small(n_iter="auto", random_state=int(run.data.params["seed"]), tracking=False)
    np.testing.assert_array_equal(model.predict_proba(X), at_once.fit(X, y).predict_proba(X))


@pytest.mark.usefixtures("without_source")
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
