import mlflow
import numpy as np
import pandas as pd
import pytest
from tracking_support import SMALL, X, history, runs_in, table

import rase_plugins as rase

pytestmark = [
    pytest.mark.usefixtures("without_source"),
    pytest.mark.filterwarnings("error:MLflow logging"),
]
FRAME = X.assign(site=list("abc") * 20, sex=["f", "m"] * 30)
Y = pd.DataFrame({"died": np.arange(60) % 4 > 0, "days": np.exp(-X["CD4+"])})


def test_a_survival_fit_with_covariates_is_logged_served_and_repeated(store):
    tracker = rase.MLflowTracker(log_model=True)
    model = rase.RaSESurvival(covariates=["site"], tracking=tracker, **SMALL).fit(FRAME, Y)
    (run,) = runs_in(store)
    assert run.data.params["covariates"] == "['site']"
    assert run.data.metrics["oob_error"] < run.data.metrics["covariates_error"]
    assert table(model.run_id_, "eta.csv", store).feature[0] == "CD4+"
    error = rase.log_test_error(model, FRAME, Y)
    assert history(model.run_id_, "test_error", store) == [(1, pytest.approx(error))]
    assert error == pytest.approx(1 - model.score(FRAME, Y))
    served = mlflow.pyfunc.load_model(f"runs:/{model.run_id_}/model")
    again = rase.from_run(model.run_id_, tracking=False).fit(FRAME, Y)
    for other in (served, again):
        np.testing.assert_array_equal(other.predict(FRAME), model.predict(FRAME))


def test_a_fit_of_counts_is_logged_served_and_repeated(store):
    counts, exposure = np.arange(60) % 3 + 4 * (X["CD4+"] > 1), 1.0 + np.arange(60) % 4
    model = rase.RaSERegressor("poisson", tracking=rase.MLflowTracker(log_model=True), **SMALL)
    model.fit(X, counts, exposure=exposure)
    (run,) = runs_in(store)
    assert run.data.params["task"] == "counts"
    # On the training rows, the test error must be the fit's own measure.
    error = rase.log_test_error(model, X, counts, exposure=exposure)
    assert error == pytest.approx(run.data.metrics["training_error"])
    assert history(model.run_id_, "test_error", store) == [(1, error)]
    served = mlflow.pyfunc.load_model(f"runs:/{model.run_id_}/model")
    again = rase.from_run(model.run_id_, tracking=False).fit(X, counts, exposure=exposure)
    for other in (served, again):
        np.testing.assert_array_equal(other.predict(X), model.predict(X))
