"""`from_run` repeats a run."""

import json
import pickle
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import lab_plugins
import mlflow
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from tracking_support import SMALL, X, exit_codes_of, small, sqlite_uri, y

import rase_plugins as rase

pytestmark = [pytest.mark.usefixtures("store"), pytest.mark.filterwarnings("error:MLflow logging")]

# Both processes run this, as they would a user's script.
SCRIPT = """
import os, pickle
from dataclasses import dataclass
import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import KFold, RepeatedStratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
import rase_plugins as rase
from rase_plugins import RaSEClassifier, RaSERegressor, RaSEScreener
from rase_plugins.criteria import CrossValidation
from rase_plugins.sampling import Hierarchical

y = (np.arange(60) % 3 == 0) * 1
X = np.random.default_rng(0).normal(size=(60, 40)) + y[:, None] * (np.arange(40) < 3)
response = X[:, 0] * X[:, 1] + X[:, 2]
small = {"n_estimators": 6, "n_candidates": 4, "n_iter": 1}  # and no seed

def misses(c):
    return (c.out_of_fold(3) != c.y).mean(axis=1)

def pairs(rng, count, context):
    return np.array([rng.choice(context.data.n_features, 2, replace=False) for _ in range(count)])

class Rounded(GaussianNB):
    def predict_proba(self, X):
        return super().predict_proba(X).round(1)

@dataclass(frozen=True)
class Capped(rase.Target):
    task = "capped"
    special_case_of = "regression"

    def votes(self, ask, voting):
        return ask("predict").clip(-1, 1)

rase.register_task("capped", Capped)
rase.register_criterion("registered", lambda c: misses(c) + c.sizes / 50)
own = {
    "functions": {"criterion": misses, "distribution": pairs},
    "own learner": {"learner": Rounded(var_smoothing=0.1)},
    "name passed again": {"criterion": misses},
    "numbers of an outcome's class": {"task": Capped},
}

def originals():
    rase.register_criterion("misses", misses)
    rase.register_learner("bayes", GaussianNB(var_smoothing=0.5))
    shuffled = KFold(3, shuffle=True)
    splits = list(shuffled.split(X))
    repeated = RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=4)
    scaled = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))
    prior = Hierarchical(np.random.default_rng().random(40), required=[5])
    return {
        "defaults": RaSEClassifier(n_estimators=10, n_candidates=5),
        "published": RaSEClassifier.as_published("lda", **small),
        "weights": RaSEClassifier(
            {"lda": 1 / 3, "knn": 2}, distribution=prior, class_weight={0: 1, 1: 2.5}, **small
        ),
        "splitter": RaSEClassifier(
            "lda", criterion=CrossValidation(repeated, make_scorer(f1_score)), **small
        ),
        "shuffled": RaSEClassifier("lda", criterion=CrossValidation(shuffled), **small),
        "splits": RaSEClassifier("lda", criterion=CrossValidation(splits), **small),
        "scikit-learn": RaSEClassifier([scaled, DecisionTreeClassifier(max_features=1)], **small),
        "functions": RaSEClassifier("lda", **own["functions"], **small),
        "own learner": RaSEClassifier(**own["own learner"], **small),
        "registered": RaSEClassifier("lda", criterion="registered", **small),
        "name passed again": RaSEClassifier("bayes", criterion="misses", **small),
        "screener": RaSEScreener(**small, n_features_to_select=4, class_weight="balanced"),
        "numbers": RaSERegressor(Ridge(3), criterion=CrossValidation(splits), **small),
        "numbers by default": RaSERegressor(**small, random_state=np.random.RandomState()),
        "numbers of a registered outcome": RaSERegressor("linear", task="capped", **small),
        "numbers of an outcome's class": RaSERegressor("linear", task=Capped, **small),
        "numbers' terms": rase.RandomProjectionTermSelector(terms=[(0, 1), (2, 3), (4, 4)]),
    }

def outcome(name, model):
    model.fit(X, response if name.startswith("numbers") else y)
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
    rounds = [(result.eta.tolist(), result.metrics) for result in model.history_]
    record = model.record_
    return str((getattr(model, method)(X).tolist(), rounds, record.seed, record.spec))

if not os.path.exists("logged"):
    logged = {name: (outcome(name, model), model.run_id_) for name, model in originals().items()}
    open("logged", "wb").write(pickle.dumps(logged))
else:
    for name, (expected, run_id) in pickle.loads(open("logged", "rb").read()).items():
        model = rase.from_run(run_id, tracking=False, **own.get(name, {}))
        print(name, "repeats" if outcome(name, model) == expected else "differs")
"""


def test_another_process_repeats_every_kind_of_run():
    Path("study.py").write_text(SCRIPT)
    assert exit_codes_of(lambda: runpy.run_path("study.py", run_name="__main__")) == [0]
    done = subprocess.run([sys.executable, "study.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert [line for line in lines if not line.endswith("repeats")] == []
    assert len(lines) == 17


def defined(body):
    namespace = {}
    exec(f"def mine(c): return {body}", namespace)
    return namespace["mine"]


def test_missing_or_changed_code_is_named():
    model = small(criterion=defined("c.sizes")).fit(X, y)
    with pytest.raises(rase.PluginError, match=r"criterion.*'mine'.*Register it.*criterion=\.\.\."):
        rase.from_run(model.run_id_)
    with pytest.raises(rase.PluginError, match=r"'mine' \(hash \w+\).*differs"):
        rase.from_run(model.run_id_, criterion=defined("-c.sizes"))
    again = rase.from_run(model.run_id_, criterion=defined("c.sizes"))
    assert not hasattr(again, "record_")
    np.testing.assert_array_equal(again.fit(X, y).eta_, model.eta_)


def test_a_name_keeps_the_meaning_that_it_had():
    rase.register_learner("bayes", GaussianNB(var_smoothing=5.0))
    rase.register_criterion("mine", defined("c.sizes"))
    try:
        model = small("bayes", criterion="mine").fit(X, y)
        assert rase.from_run(model.run_id_).plugins is None
        rase.register_learner("bayes", GaussianNB())
        again = clone(pickle.loads(pickle.dumps(rase.from_run(model.run_id_)))).fit(X, y)
        rase.register_criterion("mine", defined("-c.sizes"))
        with pytest.raises(rase.PluginError, match=r"criterion mine.*differs"):
            rase.from_run(model.run_id_)
    finally:
        rase.unregister("bayes")
        rase.unregister("mine")
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_an_outcome_that_has_changed_is_named():
    def outcome(highest):
        class Capped(rase.Target):
            task, special_case_of = "capped", "regression"

            def votes(self, ask, voting):
                return ask("predict").clip(max=highest)

        return Capped

    rase.register_task("capped", outcome(1))
    try:
        model = rase.RaSERegressor("linear", task="capped", **SMALL).fit(X, X["CD4+"])
        rase.register_task("capped", outcome(2))
        with pytest.raises(rase.PluginError, match=r"task capped.*differs"):
            rase.from_run(model.run_id_)
    finally:
        rase.unregister("capped")
    again = rase.from_run(model.run_id_, task=outcome(1)).fit(X, X["CD4+"])
    np.testing.assert_array_equal(again.predict(X), model.predict(X))


def test_a_parameter_that_would_be_ignored_is_refused():
    run_id = small().fit(X, y).run_id_
    for passed in {"n_iter": 3}, {"random_state": 1}, {"criterion": defined("c.sizes")}:
        with pytest.raises(ValueError, match=rf"set_params\({next(iter(passed))}="):
            rase.from_run(run_id, **passed)
    assert rase.from_run(run_id, n_jobs=2).n_jobs == 2


def test_a_run_on_a_server_is_read(server, capfd):
    model = small(random_state=None, tracking=rase.MLflowTracker(server.uri)).fit(X, y)
    again = rase.from_run(model.run_id_, server.uri, tracking=False)
    np.testing.assert_array_equal(again.fit(X, y).eta_, model.eta_)
    assert capfd.readouterr() == ("", "")


def test_what_cannot_be_repeated_is_said(tmp_path):
    with pytest.raises(ValueError, match="has no run"):
        rase.from_run("0" * 32)
    with pytest.raises(ValueError, match="not a fit"):
        rase.from_run(mlflow.MlflowClient().create_run("0").info.run_id)
    with pytest.raises(TypeError, match="tracked fit"):
        rase.from_run(small(tracking=False).fit(X, y).run_id_)
    with pytest.raises(RuntimeError, match="does not exist"):
        rase.from_run("0" * 32, sqlite_uri(tmp_path / "mistyped"))
    assert not (tmp_path / "mistyped").exists()

    run_id = small().fit(X, y).run_id_
    (path,) = tmp_path.glob(f"**/{run_id}/**/record.json")
    record = json.loads(path.read_text())
    del record["spec"]
    path.write_text(json.dumps(record))
    with pytest.raises(ValueError, match="holds no exact parameters"):
        rase.from_run(run_id)


def test_a_model_of_format_1_is_not_passed_off_as_a_fit_of_today():
    model = rase.load(Path(lab_plugins.__file__).with_name("format_1") / "classifier.skops")
    with pytest.raises(ValueError, match="holds no exact parameters"):
        rase.from_run(rase.log_history(model))


def test_a_store_can_name_no_code_and_no_file():
    model = small(tracking=False).fit(X, y)
    record = model.record_

    def from_record(**changes):
        model.record_ = replace(record, **changes)
        return rase.from_run(rase.log_history(model))

    with pytest.raises(ValueError, match="not an estimator"):
        from_record(estimator="sklearn.svm.SVC")
    with pytest.raises(rase.PluginError, match=r"'os\.getcwd' is not"):
        from_record(spec=record.spec | {"criterion": {"name": "os.getcwd", "params": {}}})
    with pytest.raises(ValueError, match="sets later_option"):
        from_record(spec=record.spec | {"later_option": 1})
    assert from_record(spec=record.spec | {"checkpoint": "notes.txt"}).checkpoint is None
