"""A project's files stay with its store."""

import shutil

import mlflow
import pytest
from tracking_support import X, artifact, small, y

import rase_plugins as rase

pytestmark = [
    pytest.mark.usefixtures("without_source"),
    pytest.mark.filterwarnings("error:MLflow logging"),
]


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
@pytest.mark.parametrize("place", ["", "logs"])
def test_a_copied_or_moved_project_keeps_its_own(carry, place, make_store, tmp_path, monkeypatch):
    original, later = tmp_path / "original", tmp_path / "a copy"
    original.mkdir()
    uri = make_store(original / place)
    # As MLflow does for an experiment that the user makes: under the working directory.
    mlflow.MlflowClient(uri).create_experiment("mine", f"{original}/mlruns/1")
    relative = f"sqlite:///{place or '.'}/mlflow.db"
    monkeypatch.chdir(original)
    first = small(tracking=rase.MLflowTracker(relative, "mine")).fit(X, y)
    monkeypatch.chdir(carry(original, later))
    before = files_under(original)

    uri = f"sqlite:///{later / place}/mlflow.db"
    for experiment in "mine", "Default", "new":
        tracker = rase.MLflowTracker(relative, experiment, log_model=experiment == "mine")
        run_id = small(tracking=tracker).fit(X, y).run_id_
        assert artifact(run_id, "eta.csv", uri).exists()
        assert len(list(later.glob(f"**/{run_id}/artifacts/eta.csv"))) == 1
    assert len(list(later.glob("mlruns/1/models/*/artifacts/MLmodel"))) == 1
    assert files_under(original) == before
    assert rase.from_run(first.run_id_, relative).random_state == 0


@pytest.mark.parametrize("location", ["disk/files", "disk/mlruns/1"])
def test_a_location_that_the_user_chose_is_kept(location, store, tmp_path):
    (tmp_path / "disk").mkdir()
    mlflow.create_experiment("large", str(tmp_path / location))
    small().fit(X, y)
    run_id = small(tracking=rase.MLflowTracker(experiment="large")).fit(X, y).run_id_
    assert (tmp_path / location / run_id / "artifacts/eta.csv").exists()
