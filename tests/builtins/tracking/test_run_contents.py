"""What a run holds."""

import json
from dataclasses import replace
from functools import partial

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from tracking_support import (
    NAMES,
    SMALL,
    AfterFirstRound,
    X,
    artifact,
    history,
    runs_in,
    small,
    table,
    y,
)

import rase_plugins as rase

pytestmark = [pytest.mark.usefixtures("store"), pytest.mark.filterwarnings("error:MLflow logging")]


def test_a_fit_is_one_finished_run_with_its_whole_record():
    model = small(random_state=None).fit(X, y, X_val=X[:20], y_val=y[:20])
    (run,) = runs_in()
    top = NAMES[model.ranking_.argmin()]
    assert (run.info.run_id, run.info.status) == (model.run_id_, "FINISHED")
    assert run.data.params.items() >= {k: str(v) for k, v in model.record_.params.items()}.items()
    assert run.data.params["data_digest"] == model.record_.digest
    assert (run.data.params["n_samples"], run.data.params["n_features"]) == ("60", "12")
    assert run.data.tags["rase.learner lda"].startswith("rase-plugins ")
    assert run.data.tags["mlflow.note.content"].startswith(f"Highest eta: `{top}`")
    for key in "threshold", "training_error", "validation_error":
        expected = [(result.iteration, result.metrics[key]) for result in model.history_]
        assert history(model.run_id_, key) == expected
    again = small(random_state=int(run.data.params["seed"]), tracking=False)
    np.testing.assert_array_equal(again.fit(X, y).eta_, model.eta_)


def test_a_run_shows_its_data_set():
    model = small().fit(X, y)
    (used,) = mlflow.get_run(model.run_id_).inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("60 x 12", model.record_.digest)
    assert json.loads(used.dataset.profile)["features_shape"] == [60, 12]
    assert mlflow.data.get_source(used).to_dict() == {"tags": {}}
    small().fit(X[:40], y[:40])
    found = mlflow.search_runs(filter_string=f"datasets.digest = '{model.record_.digest}'")
    assert found["run_id"].tolist() == [model.run_id_]


def test_the_runs_of_a_search_have_names_of_their_own():
    weighted = [rase.sampling.Hierarchical(np.arange(12.0) + shift) for shift in (1, 2)]
    GridSearchCV(small(), {"n_iter": [0, 1], "distribution": weighted}, cv=2, refit=False).fit(X, y)
    runs = runs_in()
    assert len({run.info.run_name for run in runs}) == len(runs) == 8
    for run in runs:
        assert run.info.run_name.startswith("RaSEClassifier lda distribution=")
        assert f" n_iter={run.data.params['n_iter']} " in run.info.run_name
        assert "voting" not in run.info.run_name


def test_the_ranking_orders_the_features_and_their_names_stay_text():
    model = small(tracking=False).fit(X.rename(columns={"NA": "a` <b>\n# c"}), y)
    eta, ranking = np.linspace(0.6, 0.05, 12), np.array([3, 4, 5, 6, 1, 7, 8, 9, 10, 11, 12, 2])
    model.history_ = [replace(model.history_[-1], eta=eta, ranking=ranking)]
    run = mlflow.get_run(rase.log_history(model))
    assert table(model.run_id_, "eta.csv")["column"].tolist() == ranking.argsort().tolist()
    top = "Highest eta: `` a` <b> # c `` 0.40, `gene 6` 0.05, `CD4+` 0.60"
    assert run.data.tags["mlflow.note.content"].startswith(top)


def test_metrics_are_visible_while_the_fit_runs():
    seen = []

    class Reader:
        @rase.hookimpl
        def rase_round_end(self, run, result):
            seen.append(mlflow.get_run(run.notes["run_id"]))

    small(plugins=[Reader()]).fit(X, y)
    assert seen[-1].info.status == "RUNNING"
    assert "training_error" in seen[-1].data.metrics


def test_awkward_names_of_features_and_learners_lose_nothing():
    learners = ["nb[0]", "nb(0)", "a/../b"]
    for name in learners:
        rase.register_learner(name, GaussianNB())
    try:
        model = small(learners, n_candidates=3, criterion="training").fit(X, y)
    finally:
        for name in learners:
            rase.unregister(name)
    eta = table(model.run_id_, "eta.csv")
    assert (np.diff(model.ranking_[eta["column"]]) >= 0).all()
    eta = eta.sort_values("column")
    assert eta["feature"].tolist() == NAMES
    np.testing.assert_array_equal(eta["eta"], model.eta_)
    by_round, zeta = table(model.run_id_, "eta_by_round.csv"), table(model.run_id_, "zeta.csv")
    for result in model.history_:
        rows = by_round[by_round["iteration"] == result.iteration].set_index("feature")
        rows = rows.reindex(NAMES, fill_value=0)
        np.testing.assert_array_equal(rows["eta"], result.eta)
        for name in learners:
            np.testing.assert_array_equal(rows[f"eta_{name}"], result.eta_by_learner[name])
        shares = zeta[zeta["iteration"] == result.iteration]
        assert dict(zip(shares["learner"], shares["zeta"], strict=True)) == result.zeta
    metrics = mlflow.get_run(model.run_id_).data.metrics
    logged = [value for key, value in metrics.items() if key.startswith("zeta_")]
    assert sorted(logged) == sorted(model.zeta_.values())


def test_long_and_many_parameters_and_awkward_tags_lose_nothing():
    model = small(tracking=False).fit(X, y)
    params = {f"weight[{i}]": i for i in range(150)} | {"long": "x" * 7000}
    model.record_ = replace(model.record_, params=params)
    run = mlflow.get_run(rase.log_history(model, tags={"CD4+": 3, "mlflow.note.content": "mine"}))
    assert len([key for key in run.data.params if key.startswith("weight")]) == 150
    assert json.loads(artifact(model.run_id_, "record.json").read_text())["params"] == params
    assert run.data.tags["mlflow.note.content"] == "mine"
    assert [value for key, value in run.data.tags.items() if key.startswith("CD4")] == ["3"]


def test_rounds_take_no_more_room_on_wide_data():
    wide = np.random.default_rng(0).normal(size=(60, 20_000))
    model = small().fit(wide, y)
    assert len(table(model.run_id_, "eta.csv")) == 20_000
    n_used = sum(np.count_nonzero(result.eta) for result in model.history_)
    assert len(table(model.run_id_, "eta_by_round.csv")) == n_used < 200


def test_no_value_of_the_data_is_stored(tmp_path):
    def closest(candidates, rows):
        return candidates.sizes

    criterion = partial(closest, rows=X.to_numpy())
    small(criterion=criterion).fit(X, y)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"CD4+" in stored
    for value in X.to_numpy()[:3].ravel():
        assert repr(abs(float(value)))[:9].encode() not in stored
        assert value.tobytes() not in stored


def test_the_tables_of_a_term_selection_are_artifacts():
    model = rase.RandomProjectionTermSelector(random_state=0).fit(X, 3 * X["CD4+"] + y)
    terms = table(model.run_id_, "tables/terms.csv")
    last = model.history_[-1]
    logged = terms[terms["iteration"] == last.iteration]["term"].tolist()
    assert logged == last.tables["terms"]["term"]
    assert "CD4+" in logged


@pytest.mark.parametrize(
    ("error", "status"), [(ZeroDivisionError, "FAILED"), (KeyboardInterrupt, "KILLED")]
)
def test_a_fit_that_stops_ends_its_run(error, status):
    class Stop:
        @rase.hookimpl
        def rase_round_end(self, result):
            if result.iteration == 1:
                raise error("the row [1.234, 5.678]")

    with pytest.raises(error):
        small(plugins=[Stop()]).fit(X, y)
    (run,) = runs_in()
    assert (run.info.status, run.data.tags["rase.error"]) == (status, error.__name__)
    assert "1.234" not in str(run.data.tags)
    assert set(table(run.info.run_id, "eta_by_round.csv")["iteration"]) == {0}


def test_refused_input_makes_no_run():
    with pytest.raises(ValueError, match="class"):
        small().fit(X, np.zeros(60))
    assert runs_in() == []


def test_a_warm_start_is_a_new_run_with_every_round():
    model = small(warm_start=True).fit(X, y)
    model.set_params(n_iter=2).fit(X, y)
    assert len(runs_in()) == 2
    assert [step for step, _ in history(model.run_id_, "training_error")] == [0, 1, 2]


def test_a_plugin_can_add_to_the_run():
    def add(run):
        mlflow.MlflowClient().log_metric(run.notes["run_id"], "mine", 7)

    model = small(plugins=[AfterFirstRound(add)]).fit(X, y)
    assert mlflow.get_run(model.run_id_).data.metrics["mine"] == 7


def test_log_history_gives_the_run_that_tracking_would_have(monkeypatch):
    live = mlflow.get_run(small().fit(X, y).run_id_)
    monkeypatch.setenv("RASE_TRACKING", "false")
    model = small().fit(X, y)
    later = mlflow.get_run(rase.log_history(model))
    assert model.run_id_ == later.info.run_id != live.info.run_id
    assert later.info.status == "FINISHED"
    assert later.data.to_dictionary() == live.data.to_dictionary()
    for name in "eta.csv", "eta_by_round.csv", "zeta.csv":
        assert table(later.info.run_id, name).equals(table(live.info.run_id, name))


@pytest.mark.parametrize(
    "build",
    [
        small,
        lambda: GridSearchCV(small(), {"n_iter": [0]}, cv=2),
        lambda: make_pipeline(rase.RaSEScreener(**SMALL), LogisticRegression()),
    ],
    ids=["classifier", "search", "pipeline"],
)
def test_test_error_of_a_classifier_is_its_error_rate(build):
    model = build().fit(X[:40], y[:40])
    error = rase.log_test_error(model, X[40:], y[40:])
    assert error == pytest.approx(np.mean(model.predict(X[40:]) != y[40:]))
    assert runs_in()[0].data.metrics["test_error"] == error


def test_test_error_of_a_regressor_is_its_mean_squared_error():
    response = X["CD4+"] + y
    model = rase.RaSERegressor("linear", **SMALL).fit(X[:40], response[:40])
    error = rase.log_test_error(model, X[40:], response[40:])
    assert error == pytest.approx(np.mean((model.predict(X[40:]) - response[40:]) ** 2))
    assert mlflow.get_run(model.run_id_).data.metrics["test_error"] == error


def test_test_error_refuses_what_it_would_misread():
    model = small(tracking=False).fit(X, y)
    with pytest.raises(ValueError, match="same index in different orders"):
        rase.log_test_error(model, X, pd.Series(y)[::-1])
    with pytest.raises(ValueError, match="Pass an exposure if"):
        rase.log_test_error(model, X, y, exposure=1 + y)


def test_test_error_follows_the_run_after_a_change_of_store(store, other_store):
    model = small().fit(X, y)
    mlflow.set_tracking_uri(other_store)
    error = rase.log_test_error(model, X, y)
    assert runs_in(store)[0].data.metrics["test_error"] == error


@pytest.mark.filterwarnings("error:The model has no run")
def test_test_error_without_a_run_is_still_returned():
    model = small(tracking=False).fit(X, y)
    expected = pytest.approx(1 - model.score(X, y))
    assert rase.log_test_error(model, X, y) == expected
    with pytest.warns(UserWarning, match="Call log_history"):
        assert rase.log_test_error(model.set_params(tracking=True), X, y) == expected


def test_later_logging_refuses_what_it_cannot_log():
    with pytest.raises(ValueError, match="not fitted"):
        rase.log_history(small())
    with pytest.raises(TypeError, match="got GaussianNB"):
        rase.log_history(GaussianNB().fit(X, y))
    with pytest.raises(TypeError, match="does not predict"):
        rase.log_test_error(rase.RaSEScreener(**SMALL).fit(X, y), X, y)
