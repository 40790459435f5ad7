"""log_model=True."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import mlflow
import numpy as np
import pytest
from mlflow.pyfunc.scoring_server import invocations
from sklearn.naive_bayes import GaussianNB
from tracking_support import SMALL, AfterFirstRound, X, small, y

import rase_core
import rase_plugins as rase

pytestmark = pytest.mark.usefixtures("store")
LOGGING = rase.MLflowTracker(log_model=True)

LOAD = """
import sys, mlflow, numpy as np
uri, saved = f"runs:/{sys.argv[1]}/model", np.load("expected.npz")
assert (mlflow.pyfunc.load_model(uri).predict(saved["X"]) == saved["labels"]).all()
assert np.allclose(mlflow.sklearn.load_model(uri).predict_proba(saved["X"]), saved["proba"])
print(sys.modules["rase_plugins"].__file__)
"""


def test_a_model_with_a_scripts_own_learner_opens_in_a_fresh_process():
    class Mine(GaussianNB):
        def predict_proba(self, X):
            return super().predict_proba(X).round(1)

    # The copy of the library compiles its kernels anew, and that of "logistic" is the smallest.
    model = small(["mine", "logistic"], criterion="training", n_candidates=2, tracking=LOGGING)
    rase.register_learner("mine", Mine())
    try:
        model.set_params(stacking=True, oob_score=False).fit(X.to_numpy(), y)
    finally:
        rase.unregister("mine")
    assert min(model.zeta_.values()) > 0
    rows = X.to_numpy()
    np.savez("expected", X=rows, labels=model.predict(rows), proba=model.predict_proba(rows))
    command = [sys.executable, "-c", LOAD, model.run_id_]
    loaded = subprocess.run(command, capture_output=True, text=True)
    assert loaded.returncode == 0, loaded.stderr
    # It ran on the model's own copy of the library, so it needs no installed one.
    assert Path(loaded.stdout.strip()).parents[1].name == "code"


@pytest.mark.usefixtures("without_source")
def test_requirements_are_pinned_and_never_name_this_library():
    model = small(tracking=LOGGING).fit(X, y)
    path = mlflow.pyfunc.get_model_dependencies(f"runs:/{model.run_id_}/model")
    requirements = Path(path).read_text().splitlines()
    assert f"numpy=={np.__version__}" in requirements
    assert [line for line in requirements if "rase" in line or "==" not in line] == []
    (output,) = mlflow.get_run(model.run_id_).outputs.model_outputs
    assert mlflow.get_logged_model(output.model_id).status == "READY"


@pytest.fixture
def served(without_source):
    return lambda model: mlflow.pyfunc.load_model(f"runs:/{model.run_id_}/model")


def test_a_classifier_has_a_signature_and_serves_probabilities(served):
    counts = (10 * X).astype(int)
    model = small(tracking=LOGGING).fit(counts, np.array(["ill", "well"])[y])
    loaded, probabilities = served(model), {"predict_method": "predict_proba"}
    inputs = loaded.metadata.get_input_schema()
    assert inputs.input_names() == list(X.columns)
    assert loaded.metadata.get_output_schema() is not None
    np.testing.assert_array_equal(loaded.predict(counts.iloc[:, ::-1]), model.predict(counts))
    gaps = counts.mask(np.eye(60, 12, dtype=bool))
    np.testing.assert_array_equal(loaded.predict(gaps, probabilities), model.predict_proba(gaps))
    rows = json.loads(gaps.to_json(orient="split"))
    body = json.dumps({"dataframe_split": rows, "params": probabilities})
    answer = json.loads(invocations(body, "application/json", loaded, inputs).response)
    np.testing.assert_allclose(answer["predictions"], model.predict_proba(gaps))
    with pytest.raises(ValueError, match=r"must be one of .*predict_proba"):
        loaded.predict(counts, {"predict_method": "fit"})


def test_a_regressor_is_served_on_columns_named_by_numbers(served):
    genes = X.set_axis(range(7150, 7162), axis=1)
    model = rase.RaSERegressor("linear", **SMALL, tracking=LOGGING).fit(genes, X["CD4+"])
    loaded = served(model)
    np.testing.assert_array_equal(loaded.predict(genes), model.predict(genes))
    with pytest.raises(ValueError, match="order"):
        loaded.predict(genes.iloc[:, ::-1])


@pytest.mark.filterwarnings("error:MLflow logging")
def test_each_file_of_a_model_has_its_own_time_to_reach_a_server(server, patience, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # loading adds the model's code to it
    monkeypatch.setattr("rase_builtins.mlflow.logged_model._PACKAGES", ["rase_core"])
    model = small(tracking=rase.MLflowTracker(server.uri, log_model=True)).fit(X, y)
    mlflow.set_tracking_uri(server.uri)
    folder = Path(mlflow.artifacts.download_artifacts(f"runs:/{model.run_id_}/model", dst_path="m"))
    sources = list(Path(rase_core.__file__).parent.rglob("*.py"))
    assert patience.n_deadlines > len(list(folder.rglob("*.py"))) == len(sources)
    np.testing.assert_array_equal(
        mlflow.pyfunc.load_model(str(folder)).predict(X), model.predict(X)
    )


def test_a_selector_is_served_by_its_transform(served):
    model = rase.RaSEScreener(**SMALL, n_features_to_select=2, tracking=LOGGING).fit(X, y)
    np.testing.assert_array_equal(served(model).predict(X), model.transform(X))


def test_no_model_is_logged_by_default():
    small().fit(X, y)
    assert mlflow.search_logged_models(["0"], output_format="list") == []


def test_a_model_that_cannot_be_pickled_costs_neither_the_fit_nor_the_run():
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="MLflow logging.*(pickle|serial)"):
        model = small(tracking=LOGGING, plugins=[AfterFirstRound(lambda run: lock)]).fit(X, y)
    assert mlflow.get_run(model.run_id_).info.status == "FINISHED"
