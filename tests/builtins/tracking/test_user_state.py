"""Tracking leaves the user's state, secrets and autologging as they were."""

import copy
import io
import pickle
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.reduction import ForkingPickler
from types import SimpleNamespace

import cloudpickle
import joblib
import mlflow
import pytest
from mlflow.utils.autologging_utils import disable_autologging
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from tracking_support import SMALL, AfterFirstRound, X, runs_in, small, y
from xgboost import XGBClassifier

import rase_plugins as rase
from rase_builtins.mlflow.credentials import scrub, without_credentials

pytestmark = pytest.mark.usefixtures("without_source")
FEW = {"n_estimators": 2, "n_candidates": 2, "criterion": "training"}


FIRST_FITS = f"""
import logging, os, pickle, random, sys
import numpy as np, sklearn.base
import rase_plugins as rase

y = np.arange(60) % 2
X = np.random.default_rng(0).normal(size=(60, 12)) + y[:, None]
model = rase.RaSEClassifier("lda", **{SMALL}, tracking=rase.MLflowTracker(experiment="ours"))
untracked = pickle.loads(pickle.dumps(sklearn.base.clone(model))).set_params(tracking=False)
rase.log_test_error(untracked.fit(X, y), X, y)
assert not set(sys.modules).intersection(["mlflow", "xgboost", "matplotlib"])
assert not os.listdir()
print("tracked from here", file=sys.stderr)

def state():
    settings = [pair for pair in os.environ.items() if "MLFLOW" in pair[0]]
    numbers = random.getstate(), np.random.get_state()[1].tolist()
    return numbers, settings, list(logging.root.handlers)

before = state()
assert model.fit(X, y).run_id_ and state() == before
import mlflow
assert mlflow.active_run() is None and mlflow.last_active_run() is None
with mlflow.start_run() as run:
    assert run.info.experiment_id == "0"
"""


def test_an_untracked_fit_loads_nothing_and_the_first_tracked_one_changes_no_state():
    done = subprocess.run([sys.executable, "-c", FIRST_FITS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("tracked from here")


@pytest.mark.filterwarnings("error:MLflow logging")
@pytest.mark.parametrize("remote", [False, True])
def test_no_telemetry_is_recorded_while_the_users_own_stays_on(remote, request, monkeypatch):
    # MLflow's real telemetry client was never made, so records can only reach this list.
    assert mlflow.telemetry.get_telemetry_client() is None
    uri = request.getfixturevalue("server").uri if remote else None
    records = []
    recorder = SimpleNamespace(config=None, add_record=records.append)
    monkeypatch.setattr("mlflow.telemetry.track.get_telemetry_client", lambda: recorder)
    monkeypatch.setattr("mlflow.telemetry.track.is_telemetry_disabled", lambda: False)
    model = small(tracking=rase.MLflowTracker(uri, "telemetry", log_model=True)).fit(X, y)
    rase.log_test_error(model, X, y)
    rase.log_history(model)
    assert records == []
    mlflow.MlflowClient(uri).create_run("0")
    assert [record.event_name for record in records] == ["create_run"]


@pytest.fixture
def autolog(store):
    mlflow.sklearn.autolog(log_models=False, log_datasets=False, silent=True)
    mlflow.xgboost.autolog(log_models=False, log_datasets=False, silent=True)
    yield
    mlflow.sklearn.autolog(disable=True)
    mlflow.xgboost.autolog(disable=True)


@pytest.mark.usefixtures("autolog")
def test_inner_fits_never_become_runs_under_autologging():
    for learner in GaussianNB(), XGBClassifier(n_estimators=2):
        small(learner, **FEW, tracking=False).fit(X, y)
    assert runs_in() == []
    models = [small(learner, **FEW).fit(X, y) for learner in (GaussianNB(), "xgboost")]
    assert {run.info.run_id for run in runs_in()} == {model.run_id_ for model in models}

    with disable_autologging():
        small(GaussianNB(), **FEW, tracking=False).fit(X, y)
        GaussianNB().fit(X, y)
    assert len(runs_in()) == 2

    first_has_ended, both_started = threading.Event(), threading.Barrier(2, timeout=60)

    def outlast_the_first(run):
        both_started.wait()
        assert first_has_ended.wait(60)

    def fit(action):
        small(GaussianNB(), **FEW, tracking=False, plugins=[AfterFirstRound(action)]).fit(X, y)
        first_has_ended.set()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fit, [lambda run: both_started.wait(), outlast_the_first]))
    assert len(runs_in()) == 2

    class Broken:
        @rase.hookimpl
        def rase_fit_end(self):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        small(plugins=[Broken()]).fit(X, y)
    assert [run.info.status for run in runs_in()] == ["FINISHED"] * 3

    GaussianNB().fit(X, y)
    assert runs_in()[0].data.tags["estimator_name"] == "GaussianNB"


@pytest.mark.parametrize(
    ("uri", "clean"),
    [
        ("https://me:hunter2@example.org/a", "https://example.org/a"),
        ("https://hunter2@example.org", "https://example.org"),
        ("postgresql+psycopg://me:a/@hunter2@db:5432/x", "postgresql+psycopg://db:5432/x"),
        ("mysql://db/x?password=hunter2", "mysql://db/x"),
        ("postgresql://db/x?user=me@lab&password=hunter2", "postgresql://db/x"),
        ("postgresql://me:a?b=hunter2@db/x?sslpassword=a@hunter2", "postgresql://db/x"),
        ("sqlite:////home/me@lab/mlflow.db", "sqlite:////home/me@lab/mlflow.db"),
    ],
)
def test_credentials_are_found_in_any_form_of_uri(uri, clean):
    assert without_credentials(uri) == clean
    assert "hunter2" not in scrub(f"Could not reach {uri}/api", uri)


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_no_pickle_on_disk_holds_a_setting_or_a_password(protocol, store, monkeypatch):
    model = small(tracking=rase.MLflowTracker("https://me:hunter2@127.0.0.1"))

    def pickles():
        dumped = io.BytesIO()
        joblib.dump(model, dumped, protocol=protocol)
        return pickle.dumps(model, protocol), cloudpickle.dumps(model, protocol), dumped.getvalue()

    before = pickles()
    with mlflow.start_run():
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "mine")
        assert pickles() == before
    assert b"hunter2" not in b"".join(before)
    assert pickle.loads(before[0]).tracking.tracking_uri == "https://127.0.0.1"


def test_credentials_reach_no_warning_or_error(refusing_address):
    mlflow.set_tracking_uri(f"http://me:hunter2@{refusing_address}")
    with pytest.warns(UserWarning, match=refusing_address) as caught:
        model = small().fit(X, y)
    with pytest.raises(RuntimeError, match=refusing_address) as raised:
        rase.log_history(model)
    assert "hunter2" not in str([str(warning.message) for warning in caught])
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.filterwarnings("error:MLflow logging")
def test_credentials_reach_workers_but_no_run_output_or_file(server, tmp_path, capfd):
    uri = server.uri.replace("//", "//me:hunter2@")
    mlflow.set_tracking_uri(uri)
    model = small(tracking=rase.MLflowTracker(uri, "secret", log_model=True))
    search = GridSearchCV(model, {"n_iter": [0]}, cv=2).fit(X, y)
    for duplicate in clone(model), copy.deepcopy(model), pickle.loads(ForkingPickler.dumps(model)):
        assert duplicate.tracking.tracking_uri == uri
    assert "hunter2" not in "".join(capfd.readouterr()) + repr(search) + str(search.get_params())
    assert b"hunter2" not in pickle.dumps(search)

    run_id = search.best_estimator_.run_id_
    assert "hunter2" not in str(mlflow.get_run(run_id).to_dictionary())
    mlflow.artifacts.download_artifacts(run_id=run_id, dst_path=str(tmp_path / "run"))
    mlflow.artifacts.download_artifacts(f"runs:/{run_id}/model", dst_path=str(tmp_path / "model"))
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert {"model.pkl", "record.json"} <= {path.name for path in files}
    assert [path for path, content in files.items() if b"hunter2" in content] == []
