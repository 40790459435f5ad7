"""log_model=True."""

import subprocess
import sys
import threading
from pathlib import Path

import mlflow
import numpy as np
import pytest
from tracking_support import SMALL, AfterFirstRound, X, run_python, small, y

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
    trained = run_python("""
        from sklearn.naive_bayes import GaussianNB

        class Mine(GaussianNB):
            def predict_proba(self, X):
                return super().predict_proba(X).round(1)

        rase.register_learner("mine", Mine())
        tracker = rase.MLflowTracker(log_model=True)
        model = small(["mine", "lda"], criterion="training", tracking=tracker)
        model.set_params(stacking=True, oob_score=False).fit(X, y)  # so that both have members
        assert min(model.zeta_.values()) > 0
        np.savez("expected", X=X, labels=model.predict(X), proba=model.predict_proba(X))
        print(model.run_id_)
    """)
    command = [sys.executable, "-c", LOAD, trained.stdout.strip()]
    loaded = subprocess.run(command, capture_output=True, text=True)
    assert loaded.returncode == 0, loaded.stderr
    # It ran on the model's own copy of the library, so it needs no installed one.
    assert Path(loaded.stdout.strip()).parents[1].name == "code"


def test_requirements_are_pinned_and_never_name_this_library():
    model = small(tracking=LOGGING).fit(X, y)
    path = mlflow.pyfunc.get_model_dependencies(f"runs:/{model.run_id_}/model")
    requirements = Path(path).read_text().splitlines()
    assert f"numpy=={np.__version__}" in requirements
    assert [line for line in requirements if "rase" in line or "==" not in line] == []
    (output,) = mlflow.get_run(model.run_id_).outputs.model_outputs
    assert mlflow.get_logged_model(output.model_id).status == "READY"


def test_a_selector_is_served_by_its_transform(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # loading adds the model's code to it
    model = rase.RaSEScreener(**SMALL, n_features_to_select=2, tracking=LOGGING).fit(X, y)
    served = mlflow.pyfunc.load_model(f"runs:/{model.run_id_}/model")
    np.testing.assert_array_equal(served.predict(X), model.transform(X))


def test_no_model_is_logged_by_default():
    small().fit(X, y)
    assert mlflow.search_logged_models(["0"], output_format="list") == []


def test_a_model_that_cannot_be_pickled_costs_neither_the_fit_nor_the_run():
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="MLflow logging.*(pickle|serial)"):
        model = small(tracking=LOGGING, plugins=[AfterFirstRound(lambda run: lock)]).fit(X, y)
    assert mlflow.get_run(model.run_id_).info.status == "FINISHED"
