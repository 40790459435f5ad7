"""A fit that was stopped goes on to the same model."""

import os
import subprocess
import sys

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import rase_plugins as rase

SMALL = {"n_estimators": 10, "n_candidates": 10, "random_state": 0}
SCRIPT = """
import os, signal, sys
import rase_plugins as rase

class Killer:
    @rase.hookimpl
    def rase_round_end(self, result):
        if result.iteration == int(sys.argv[1]):
            os.kill(os.getpid(), signal.SIGKILL)

X, y, _ = rase.datasets.make_sparse_lda(80, n_features=20, random_state=0)
model = rase.RaSEClassifier("lda", n_estimators=10, checkpoint="fit.rase", plugins=[Killer()])
rase.save(model.fit(X, y).set_params(plugins=None), "model.skops")
"""


class Interrupter:
    """Counts the contests, and presses Ctrl-C after some."""

    def __init__(self, after=np.inf):
        self.after, self.done = after, 0

    @rase.hookimpl
    def rase_progress(self, done):
        self.done = done
        if done > self.after:
            raise KeyboardInterrupt


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("kind", [rase.RaSEClassifier, rase.RaSERegressor, rase.RaSEScreener])
def test_after_an_interrupt(two_classes, tmp_path, kind, share):
    X, y, new, _ = two_classes
    whole, rest = Interrupter(), Interrupter()
    expected = kind(plugins=[whole], **SMALL).fit(X, y)
    model = kind(checkpoint=tmp_path / "fit", plugins=[Interrupter(share * whole.done)], **SMALL)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    model = clone(model).set_params(plugins=None)
    model.set_params(plugins=[rest]).fit(X, y)
    assert rest.done <= (1 - share) * whole.done + 20  # at most a round of 4 x 5 contests again
    assert [r.metrics for r in model.history_] == [r.metrics for r in expected.history_]
    assert model.ranking_table().equals(expected.ranking_table())
    method = "transform" if kind is rase.RaSEScreener else "predict"
    np.testing.assert_array_equal(getattr(model, method)(new), getattr(expected, method)(new))


def test_after_kill_9_in_the_same_run_with_no_seed(tmp_path):
    environment = os.environ | {"RASE_TRACKING": "true"}
    codes = [
        subprocess.run([sys.executable, "-c", SCRIPT, at], cwd=tmp_path, env=environment).returncode
        for at in ("1", "-1")
    ]
    assert codes == [-9, 0]
    model = rase.load(tmp_path / "model.skops")
    X, y, _ = rase.datasets.make_sparse_lda(80, n_features=20, random_state=0)
    at_once = rase.RaSEClassifier("lda", n_estimators=10, random_state=model.record_.seed).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), at_once.predict_proba(X))
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = client.search_runs(["0"])
    assert (run.info.run_id, run.info.status) == (model.run_id_, "FINISHED")
    steps = [metric.step for metric in client.get_metric_history(model.run_id_, "oob_error")]
    assert sorted(steps) == list(range(model.n_iter_ + 1))


def test_another_fit_is_refused_by_name_and_the_file_is_kept(two_classes, tmp_path):
    X, y, *_ = two_classes
    model = rase.RaSEClassifier("lda", n_iter=1, checkpoint=tmp_path / "fit", **SMALL).fit(X, y)
    before = (tmp_path / "fit").read_bytes()
    for name, value in {"criterion": "bic", "n_iter": 2, "random_state": 1}.items():
        with pytest.raises(ValueError, match=f"of another fit: {name} changed"):
            clone(model).set_params(**{name: value}).fit(X, y)
    for more in ({"y": 1 - y}, {"sample_weight": 1 + y}, {"X_val": X, "y_val": y}):
        with pytest.raises(ValueError, match="the data changed"):
            model.fit(**{"X": X, "y": y} | more)
    assert (tmp_path / "fit").read_bytes() == before


def test_the_same_numbers_with_another_meaning_are_other_data(two_classes, tmp_path):
    X = pd.DataFrame(two_classes[0]).add_prefix("gene ").assign(site=np.repeat([0, 1, 2], 40))
    counts, exposure = np.arange(120) % 5, 1.0 + two_classes[1]
    model = rase.RaSERegressor("poisson", n_iter=0, checkpoint=tmp_path / "fit", **SMALL)
    model.fit(X, counts, exposure=exposure)
    with pytest.raises(ValueError, match="the data changed"):
        model.fit(X, 64 * counts, exposure=64 * exposure)  # the same rates, from more evidence
    with pytest.raises(ValueError, match="the data changed"):
        model.fit(X.astype({"site": "category"}), counts, exposure=exposure)


def test_some_other_file_is_not_overwritten(two_classes, tmp_path):
    (path := tmp_path / "results.csv").write_text("precious")
    with pytest.raises(ValueError, match=r"results\.csv"):
        rase.RaSEClassifier("lda", checkpoint=path, **SMALL).fit(*two_classes[:2])
    assert path.read_text() == "precious"
