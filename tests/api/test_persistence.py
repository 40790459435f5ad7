import importlib
import io
import json
import os
import pickle
import pkgutil
import sys
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier

import rase_builtins
import rase_plugins as rase
from rase_core.protocols.learner import TableModels
from rase_plugins._saving.checks import check
from rase_plugins._saving.names import BUNDLED

FIXTURES = Path(__file__).parents[1] / "fixtures"
PLUGINS = [entry for entry in rase.list_plugins() if entry.origin.startswith("rase-plugins ")]
SMALL = {"n_estimators": 4, "n_candidates": 3, "max_features": 3, "n_iter": 1, "random_state": 0}
SMALL |= {"max_samples": None}

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 6)), columns=[*"abcde", "CD4+"])
RESPONSE = (2 * X.a + 2 * X.b * X.c + 0.1 * X.d).to_numpy()
LABELS = np.where(RESPONSE > 0, "ill", "well")


def output_of(model, X):
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
    return getattr(model, method)(X)


def classifier(learner="lda", **params):
    return rase.RaSEClassifier(learner, **SMALL | params).fit(X, LABELS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skops"


def reloaded(model, path, trusted=()):
    rase.save(model, path)
    return rase.load(path, trusted)


def rewrite(path, **changes):
    contents = skops.io.load(path)
    skops.io.dump(contents | {key: change(contents[key]) for key, change in changes.items()}, path)


def unzipped(path):
    with ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def assert_same(a, b):
    """Compare values, types and write flags, down to other libraries' objects."""
    assert type(a) is type(b)
    if isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, strict=True)
        assert a.flags.writeable == b.flags.writeable
    elif isinstance(a, dict):
        assert a.keys() == b.keys()
        for key in a:
            assert_same(a[key], b[key])
    elif isinstance(a, list | tuple):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif type(a).__module__.startswith("rase_"):
        assert_same(vars(a), vars(b))
    elif np.isscalar(a) or a is None:
        np.testing.assert_equal(a, b)


class Centroids:
    def __init__(self, batch, means):
        self.batch, self.means = batch, means

    def predict(self, X):
        squares = (X[:, None] - self.means) ** 2
        return np.array([squares[:, :, s].sum(axis=2).argmin(axis=1) for s in self.batch])


class Centroid(rase.Learner):
    def fit_batch(self, data, batch):
        return Centroids(batch, np.array([data.X[data.y == k].mean(axis=0) for k in (0, 1)]))


class Subclass(rase.RaSEClassifier):
    pass


def smallest(candidates):
    return candidates.sizes


@pytest.mark.parametrize(
    ("name", "task"),
    [(e.name, task) for e in PLUGINS if e.kind == "learner" for task in e.value.tasks],
)
def test_every_learner_comes_back_whole(name, task, path):
    is_numeric = task == "regression"
    estimator = rase.RaSERegressor if is_numeric else rase.RaSEClassifier
    model = estimator(name, **SMALL | {"n_iter": 0, "n_candidates": 1})
    model.fit(X, RESPONSE if is_numeric else LABELS)
    loaded = reloaded(model, path)
    assert_same(model, loaded)
    np.testing.assert_array_equal(output_of(loaded, X), output_of(model, X))


@pytest.mark.parametrize("entry", PLUGINS, ids=lambda entry: entry.name)
def test_every_bundled_object_can_be_a_parameter(entry, path):
    model = rase.RaSEClassifier(**{entry.kind: entry.value})
    assert_same(model, reloaded(model, path))


def test_parameters_of_many_kinds(path):
    model = classifier(
        {rase.learners.KNN(k=range(1, 4)): np.float64(2), "lda": 1},
        criterion=rase.criteria.CrossValidation(cv=StratifiedKFold(3), metric=f1_score),
        class_weight={np.str_("ill"): 2},
        random_state=np.random.default_rng(0),
    )
    loaded = reloaded(model, path)
    np.testing.assert_array_equal(clone(loaded).fit(X, LABELS).eta_, model.fit(X, LABELS).eta_)


@pytest.mark.parametrize("how", ["save", "pickle", "joblib"])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (rase.RaSEClassifier(["lda", "knn"], **SMALL, oob_score=True), LABELS),
        (rase.RaSERegressor("linear", **SMALL), RESPONSE),
        (rase.RaSEScreener("linear", **SMALL), RESPONSE),
        (rase.RandomProjectionTermSelector(random_state=0), RESPONSE),
    ],
    ids=["classifier", "regressor", "screener", "terms"],
)
def test_every_estimator_predicts_and_resumes(model, y, how, path):
    model = clone(model).fit(X, y)
    if how == "save":
        loaded = reloaded(model, path)
        assert_same(model, loaded)
    elif how == "pickle":
        loaded = pickle.loads(pickle.dumps(model))
    else:
        loaded = joblib.load(joblib.dump(model, path)[0])
    np.testing.assert_array_equal(output_of(loaded, X), output_of(model, X))
    if hasattr(model, "warm_start"):
        loaded.set_params(warm_start=True, n_iter=2).fit(X, y)
        at_once = clone(model).set_params(n_iter=2).fit(X, y)
        np.testing.assert_array_equal(output_of(loaded, X), output_of(at_once, X))
        assert [r.metrics for r in loaded.history_] == [r.metrics for r in at_once.history_]


@pytest.mark.parametrize(
    ("learner", "trusted"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), []),
        (GradientBoostingClassifier(n_estimators=2), []),
        (KNeighborsClassifier(algorithm="brute"), []),
        (
            KNeighborsClassifier(),
            [
                "sklearn.metrics._dist_metrics.EuclideanDistance64",
                "sklearn.neighbors._kd_tree.KDTree",
            ],
        ),
        (
            HistGradientBoostingClassifier(max_iter=2),
            ["sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"],
        ),
        (XGBClassifier(n_estimators=2, n_jobs=1), [XGBClassifier]),
    ],
)
def test_other_libraries_estimators_as_learners(learner, trusted, path):
    model = classifier(learner, n_iter=0, n_candidates=1, criterion="training")
    loaded = reloaded(model, path, trusted)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_class_of_weight_zero(path):
    y = np.digitize(RESPONSE, [-1, 1])
    model = rase.RaSEClassifier(LogisticRegression(), **SMALL, criterion="training")
    model.fit(X, y, sample_weight=y != 1)
    np.testing.assert_array_equal(reloaded(model, path).predict_proba(X), model.predict_proba(X))


def test_a_pipeline_of_our_estimators_names_no_module_of_ours(path):
    steps = rase.RaSEScreener("lda", **SMALL), rase.RaSEClassifier("xgboost", **SMALL)
    pipeline = make_pipeline(*steps).fit(X, LABELS)
    np.testing.assert_array_equal(reloaded(pipeline, path).predict(X), pipeline.predict(X))
    for package in (b"rase_plugins.", b"rase_core.", b"rase_builtins.", b"xgboost.core"):
        assert package not in unzipped(path)


def test_the_table_names_every_bundled_class():
    for module in pkgutil.walk_packages(rase_builtins.__path__, "rase_builtins."):
        if ".observers." not in module.name:
            importlib.import_module(module.name)

    def leaves(base):
        ours = [cls for cls in base.__subclasses__() if cls.__module__.startswith("rase_")]
        return {leaf for cls in ours for leaf in leaves(cls) or {cls}}

    public = [
        getattr(m, n) for m in (rase.learners, rase.criteria, rase.sampling) for n in m.__all__
    ]
    estimators = {cls for cls in leaves(BaseEstimator) if "_contracts" not in cls.__module__}
    assert (estimators | leaves(TableModels) | set(public)) - set(BUNDLED.values()) == set()
    unchecked = [c for c in leaves(TableModels) if check.dispatch(c) is check.dispatch(object)]
    assert not unchecked


def test_the_frozen_file_of_format_1():
    models = dict(rase.load(FIXTURES / "format_1/kernels.skops").transformer_list)
    expected = dict(np.load(FIXTURES / "format_1/kernels.npz"))
    rows = expected.pop("X")
    assert models.keys() == expected.keys()
    for name, model in models.items():
        np.testing.assert_allclose(output_of(model, rows), expected[name], 1e-5, 1e-6, err_msg=name)


def test_a_parameter_newer_than_the_file_gets_its_default(path):
    model = classifier()
    del model.n_jobs
    assert reloaded(model, path).get_params()["n_jobs"] is None


def test_foreign_code_must_be_trusted(path):
    model = classifier(Centroid(), criterion=smallest)
    rase.save(model, path)
    with pytest.raises(
        rase.PluginError, match=r"not named as trusted: \S*Centroids, \S*smallest\."
    ):
        rase.load(path, [Centroid])
    with pytest.raises(TypeError, match="must be a list"):
        rase.load(path, trusted=True)
    loaded = rase.load(path, [Centroid, f"{__name__}.Centroids", smallest])
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_plugin_is_not_imported_until_trusted_and_is_named_if_missing(path, monkeypatch):
    source = path.with_name("lab_criteria.py")
    source.write_text("def size(candidates):\n    return candidates.sizes\n")
    monkeypatch.syspath_prepend(path.parent)
    rase.save(classifier(criterion=importlib.import_module("lab_criteria").size), path)
    del sys.modules["lab_criteria"]
    with pytest.raises(rase.PluginError, match=r"trusted=\['lab_criteria.size'\]"):
        rase.load(path)
    assert "lab_criteria" not in sys.modules
    source.unlink()
    importlib.invalidate_caches()
    with pytest.raises(rase.PluginError, match=r"missing here.*lab_criteria"):
        rase.load(path, ["lab_criteria.size"])


@pytest.mark.parametrize("estimator", [rase.RaSEClassifier, Subclass])
def test_runtime_plugins_and_credentials_stay_out(estimator, path):
    rase.register_criterion("mine", lambda candidates: candidates.sizes)
    try:
        model = pickle.loads(pickle.dumps(estimator("lda", **SMALL, criterion="mine")))
        model.fit(X, LABELS)
    finally:
        rase.unregister("mine")
    assert model._carried_plugins
    model.tracking = rase.MLflowTracker("http://user:hunter2@127.0.0.1:1?token=sesame")
    loaded = reloaded(model, path, [Subclass])
    assert not any(secret in unzipped(path) for secret in (b"_carried_", b"hunter2", b"sesame"))
    assert loaded.tracking.tracking_uri == "http://127.0.0.1:1"
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(rase.PluginError, match="Unknown criterion 'mine'"):
        loaded.set_params(tracking=False).fit(X, LABELS)


def test_a_file_cannot_bring_carried_attributes(path):
    rase.save(classifier(), path)
    rewrite(path, model=lambda text: text.replace(b'"run_id_"', b'"_carried_plugins"'))
    with pytest.raises(ValueError, match="holds a _carried_"):
        rase.load(path)

    carrier = Subclass()
    carrier._carried_plugins = {"key": b"pickle"}
    rewrite(path, model=lambda _: b'{"foreign": [0]}', foreign=lambda _: skops.io.dumps([carrier]))
    with pytest.raises(ValueError, match="holds a _carried_"):
        rase.load(path, [Subclass])


@pytest.mark.parametrize(
    "criterion",
    [lambda c: c.sizes, partial(lambda c, sign: sign * c.sizes, sign=1)],
    ids=["lambda", "partial"],
)
def test_a_criterion_without_a_name_is_left_out(criterion, path):
    model = classifier(criterion=criterion)
    with pytest.warns(UserWarning, match="criterion=.* is left out"):
        loaded = reloaded(model, path)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(rase.PluginError, match="Unknown criterion"):
        loaded.fit(X, LABELS)
    assert loaded.set_params(criterion=criterion, warm_start=True, n_iter=2).fit(X, LABELS).n_iter_


def test_observers_that_cannot_be_stored_are_left_out(path):
    class Local:
        pass

    for plugin in (Local(), json):
        with pytest.warns(UserWarning, match="plugins=.* is left out"):
            assert reloaded(rase.RaSEClassifier(plugins=[plugin]), path).plugins is None


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    rase.save(classifier(), path)
    before = path.read_bytes()
    needs_lambda = make_pipeline(FunctionTransformer(lambda x: x), LogisticRegression())
    with pytest.raises(TypeError, match=r"Cannot save.*lambda"):
        rase.save(classifier(needs_lambda, n_iter=0, criterion="training"), path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.skops"):
        rase.save(classifier("qda"), path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


def test_newer_files_ask_for_an_upgrade(path):
    rase.save(classifier(), path)
    rewrite(path, model=lambda text: text.replace(b"models.Gaussian", b"models.Future"))
    with pytest.raises(rase.PluginError, match=r"models.Future.*Upgrade"):
        rase.load(path)
    rewrite(path, format_version=lambda version: version + 1)
    with pytest.raises(ValueError, match=r"has format \d+.*Upgrade"):
        rase.load(path)


def test_truncated_and_unrelated_files(path):
    rase.save(classifier(), path)
    whole = path.read_bytes()
    others = pickle.dumps(classifier()), skops.io.dumps(LogisticRegression())
    for data in (b"", whole[: len(whole) // 2], whole[:-1], *others):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"model\.skops is damaged, or was not written by"):
            rase.load(path)
    with pytest.raises(FileNotFoundError):
        rase.load(path.with_name("absent"))


def test_a_flipped_byte_is_noticed_or_harmless(path):
    model = classifier()
    rase.save(model, path)
    whole, refused = path.read_bytes(), 0
    for at in range(0, len(whole), len(whole) // 60):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            assert_same(rase.load(path), model)
        except ValueError:
            refused += 1
    assert refused > 30


def arrays_in(owner):
    for name, value in vars(owner).items():
        if is_dataclass(value):
            yield from arrays_in(value)
        elif isinstance(value, np.ndarray) and name != "setting":  # which only a fit reads
            yield owner, name, value


@pytest.mark.parametrize("learner", ["lda", "qda", "knn", "logistic", "tree", "gamma"])
def test_inconsistent_arrays_never_reach_a_kernel(learner, path):
    model = classifier(learner, n_iter=0)
    for owner, name, value in list(arrays_in(model._ensemble.members[0].models)):
        damaged = [value[None]]
        if not (learner == "tree" and name in ("used", "class_order")):  # their lengths are free
            damaged.append(value[:-1])
        if value.dtype.kind == "i":
            damaged += [value + 1000, value - 1000, value.astype(float)]
        for vars(owner)[name] in damaged:
            with pytest.raises(ValueError, match="is damaged"):
                reloaded(model, path)
        vars(owner)[name] = value


@pytest.mark.parametrize("field", ["children_left", "children_right", "feature"])
def test_a_scikit_learn_tree_is_checked(field, path):
    model = classifier("random_forest", n_iter=0, n_estimators=1, n_candidates=1)
    getattr(model._ensemble.members[0].models.estimators[0][0].tree_, field)[0] = 10**6
    with pytest.raises(ValueError, match="out of range"):
        reloaded(model, path)


def test_boosters_are_in_the_model_format_of_xgboost(path):
    model = classifier("xgboost", n_iter=0, n_estimators=1, n_candidates=1)
    rase.save(model, path)
    contents = skops.io.load(path)
    boosters = []
    json.loads(contents["model"], object_hook=lambda n: boosters.extend(n.get("booster", [])) or n)
    stored = np.load(io.BytesIO(contents["arrays"][boosters[0]["array"][0] :]))
    booster = model._ensemble.members[0].models.estimators[0].booster
    assert stored.tobytes() == booster.save_raw("ubj")
