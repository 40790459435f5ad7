"""What the tests of tracking share."""

import multiprocessing
import socket
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
from alembic import command
from mlflow.store.db import utils as mlflow_database
from sqlalchemy import create_engine

import rase_plugins as rase

FORK = multiprocessing.get_context("fork")
NAMES = ["CD4+", "x[0]", 'a "b", c', "µ/ml", "NA", *(f"gene {j}" for j in range(7))]
y = np.arange(60) % 2
X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 12)), columns=NAMES)
X[["CD4+", "x[0]"]] += 1.5 * y[:, None]
SMALL = {"n_estimators": 10, "n_candidates": 10, "n_iter": 1, "random_state": 0}


def small(learner="lda", **params):
    return rase.RaSEClassifier(learner, **SMALL | params)


def sqlite_uri(folder):
    return f"sqlite:///{folder}/mlflow.db"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def make_older_store(uri):
    """Run MLflow's own migrations only as far as its version 3.1 did."""
    engine, config = create_engine(uri), mlflow_database._get_alembic_config(uri)
    mlflow_database.InitialBase.metadata.create_all(engine)
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "bda7b8c39065")
    engine.dispose()


def runs_in(uri=None):
    client = mlflow.MlflowClient(uri)
    return client.search_runs([found.experiment_id for found in client.search_experiments()])


def artifact(run_id, name, uri=None):
    return Path(mlflow.artifacts.download_artifacts(None, run_id, name, tracking_uri=uri))


def table(run_id, name, uri=None):
    path = artifact(run_id, name, uri)
    return pd.read_csv(path, keep_default_na=False)


def history(run_id, key, uri=None):
    points = mlflow.MlflowClient(uri).get_metric_history(run_id, key)
    return sorted((point.step, point.value) for point in points)


def logging_warnings(caught):
    return [str(one.message) for one in caught if "MLflow logging" in str(one.message)]


def exit_codes_of(*functions):
    """Run each function in a forked process, all at once. A fork pays for no imports."""
    children = [FORK.Process(target=function) for function in functions]
    for child in children:
        child.start()
    for child in children:
        child.join(300)
        child.kill()  # if it hangs
    return [child.exitcode for child in children]


class AfterFirstRound:
    """A plugin that calls a function in mid-fit."""

    def __init__(self, action):
        self.action = action

    @rase.hookimpl
    def rase_round_end(self, run, result):
        if result.iteration == 0:
            self.action(run)
