"""Files that earlier versions wrote open whole."""

import gzip
import json
from pathlib import Path

import freeze
import lab_plugins
import numpy as np
import pytest
import skops.io

import rase_plugins as rase

FOLDER = Path(freeze.__file__).with_name("format_1")
FACTS = json.loads(gzip.decompress((FOLDER / "facts.json.gz").read_bytes()))
CASES = freeze.cases()
TRUSTED = [lab_plugins.Centroid, lab_plugins.Centroids, lab_plugins.Subclass, lab_plugins.smallest]
RESUMABLE = [name for name, (model, _) in CASES.items() if hasattr(model, "warm_start")]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def opened(name):
    return rase.load(FOLDER / f"{name}.skops", TRUSTED if name in ("own_code", "subclass") else [])


def assert_holds(found, frozen, where=""):
    """Compare with what was frozen. Today's objects may have more attributes than it had."""
    if isinstance(frozen, dict):
        for key in frozen:
            assert_holds(found[key], frozen[key], f"{where}.{key}")
    elif isinstance(frozen, list):
        assert len(found) == len(frozen), where
        for pair in zip(found, frozen, strict=True):
            assert_holds(*pair, where)
    elif isinstance(frozen, float):  # kNN sums in float32, in an order that the processor decides
        assert found == pytest.approx(frozen, rel=1e-6, abs=1e-12, nan_ok=True), where
    else:
        assert found == frozen, where


@pytest.mark.parametrize("name", CASES)
def test_predictions_parameters_and_attributes_survive_and_are_saved_again(name, tmp_path):
    model = opened(name)
    assert_holds(freeze.facts_of(model), FACTS[name])
    rase.save(model, tmp_path / "again")
    assert_holds(freeze.facts_of(rase.load(tmp_path / "again", TRUSTED)), freeze.facts_of(model))


@pytest.mark.parametrize("name", [name for name, (m, _) in CASES.items() if hasattr(m, "tracking")])
def test_an_old_model_has_all_that_a_new_one_has(name):
    model, y = CASES[name]
    old, new = opened(name), model.fit(freeze.X, y)
    assert freeze.facts_of(old).keys() >= freeze.facts_of(new).keys()
    assert len(old.ranking_table() if name in RESUMABLE else old.summary())


@pytest.mark.parametrize("name", RESUMABLE)
def test_a_warm_start_goes_on(name, tmp_path):
    rase.save(opened(name), tmp_path / "again")
    model, y = rase.load(tmp_path / "again", TRUSTED), CASES[name][1]
    before = freeze.facts_of(model)
    model.set_params(warm_start=True, n_iter=model.n_iter_).fit(freeze.X, y)
    for kept in ("history_", "eta_", *(before.keys() & freeze.METHODS)):
        assert_holds(freeze.facts_of(model)[kept], before[kept], kept)
    for n_iter in (model.n_iter_ + 1, model.n_iter_ + 2):
        model.set_params(n_iter=n_iter).fit(freeze.X, y)
        assert len(model.history_) == n_iter + 1
    assert_holds(freeze.plain(model.history_[:-2]), before["history_"])
    assert list(model.zeta_) == list(before["zeta_"])


@pytest.mark.parametrize("name", ["published_classifier", "published_screener"])
def test_the_published_algorithm_goes_on_as_it_would_have(name):
    model = opened(name).set_params(warm_start=True, n_iter=2).fit(freeze.X, CASES[name][1])
    assert_holds(model.eta_.tolist(), FACTS[f"{name} resumed"]["eta_"])


@pytest.mark.parametrize(
    "change",
    [{"learner": "qda"}, {"criterion": "cv"}, {"n_estimators": 7}, {"max_features": 2}],
    ids=str,
)
def test_a_warm_start_with_other_settings_is_refused(change):
    model = opened("classifier").set_params(warm_start=True, n_iter=9, **change)
    with pytest.raises(ValueError, match=next(iter(change))):
        model.fit(freeze.X, freeze.LABELS)


def test_a_warm_start_with_validation_rows_and_too_few_groups_for_folds():
    model = opened("few_groups").set_params(warm_start=True, n_iter=2)
    rows = {"groups": freeze.GROUPS, "X_val": freeze.X_NEW, "y_val": freeze.Y_NEW}
    with pytest.raises(ValueError, match="the data changed"):
        model.fit(freeze.X + 1, freeze.LABELS, **rows)
    history = model.fit(freeze.X, freeze.LABELS, **rows).history_
    assert ["validation_error" in past.metrics for past in history] == [True] * 3


def test_a_cold_fit_uses_the_defaults_of_today():
    model = opened("regressor").set_params(n_iter=0, n_estimators=10, n_lineages="auto")
    fresh = rase.RaSERegressor(**model.get_params())
    specs = [each.fit(freeze.X, freeze.RESPONSE).record_.spec for each in (model, fresh)]
    assert (
        specs[0]
        == specs[1]
        == model.set_params(warm_start=True).fit(freeze.X, freeze.RESPONSE).record_.spec
    )


def test_every_kernel_predicts_as_it_did():
    models = dict(opened("kernels").transformer_list)
    expected = dict(np.load(FOLDER / "kernels.npz"))
    rows = expected.pop("X")
    assert models.keys() == expected.keys()
    for name, model in models.items():
        method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
        np.testing.assert_allclose(
            getattr(model, method)(rows), expected[name], 1e-5, 1e-6, err_msg=name
        )


def test_scikit_learns_trees_and_calibrators_predict_as_they_did(tmp_path):
    """The file holds the state of scikit-learn 1.9, so `make test-newest` has it migrated."""
    union, expected = opened("sklearn_parts"), dict(np.load(FOLDER / "sklearn_parts.npz"))
    rase.save(union, tmp_path / "again")
    for models in map(
        dict, (union.transformer_list, rase.load(tmp_path / "again").transformer_list)
    ):
        assert models.keys() == expected.keys()
        for name, model in models.items():
            found = model.predict_proba(freeze.X_NEW)
            np.testing.assert_allclose(found, expected[name], 1e-6, 1e-9, err_msg=name)
    assert len(models["sigmoid, 2 classes"].calibrated_classifiers_[0].estimator.eta_) == 6
    for name in ("extra trees, 3 classes", "sigmoid, 3 classes"):
        assert models[name].fit(freeze.X, freeze.LABELS).predict_proba(freeze.X_NEW).shape == (8, 2)


def test_what_a_later_scikit_learn_wrote_is_not_misread_or_called_damaged(tmp_path, monkeypatch):
    calibrated, y = CASES["calibrated"]
    monkeypatch.setattr("sklearn.base.__version__", "1.10.0")
    rase.save(calibrated.fit(freeze.X, y), path := tmp_path / "model")
    monkeypatch.setattr("sklearn.__version__", "1.9.1")
    with pytest.raises(rase.PluginError, match=r"calibrated with scikit-learn 1\.10\.0"):
        rase.load(path)
    skops.io.dump(skops.io.load(path) | {"arrays": b""}, path)
    with pytest.raises(ValueError, match=r"written with scikit-learn 1\.10\.0"):
        rase.load(path)


def test_an_unfitted_estimator_keeps_its_tracker():
    tracker = rase.MLflowTracker("http://127.0.0.1:1", experiment="colon")
    expected = rase.RaSEClassifier(
        distribution="hierarchical", n_lineages=1, blend=None, tracking=tracker
    )
    assert opened("unfitted").get_params() == expected.get_params()


@pytest.mark.parametrize("name", ["classifier", "published_classifier", "regressor"])
def test_missing_values_are_refused_as_they_were(name):
    with pytest.raises(ValueError, match="X holds NaN"):
        opened(name).predict(freeze.X.assign(a=np.nan))


def test_a_file_that_lacks_its_members_says_so():
    with pytest.warns(UserWarning, match="lacks its members"):
        model = opened("registered")
    assert model.eta_.shape == (6,)
    with pytest.raises(ValueError, match="lacks its members"):
        model.predict(freeze.X)


@pytest.mark.parametrize("name", ["own_code", "subclass"])
def test_own_code_still_needs_trust(name):
    with pytest.raises(rase.PluginError, match=r"trusted=\['lab_plugins"):
        rase.load(FOLDER / f"{name}.skops")


def test_trust_in_the_old_names_of_our_classes_is_harmless():
    old_names = ["rase_plugins._classifier.RaSEClassifier", "rase_core.batch.Batch"]
    assert rase.load(FOLDER / "search.skops", old_names).best_estimator_.n_iter_ == 1
