import importlib
import io
import json
import os
import pickle
import re
import sys
from dataclasses import dataclass, field, is_dataclass, replace
from functools import partial
from types import SimpleNamespace
from zipfile import ZipFile

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from lab_plugins import Centroid, Centroids, Subclass, smallest
from scipy.stats import randint
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    RandomizedSearchCV,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier

import rase_plugins as rase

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
    a, b = (getattr(one, "found", one) for one in (a, b))  # effects are found on demand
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


@dataclass
class Means(rase.Storable):
    count: int
    mean: np.ndarray
    shift: float = 0.0

    def check(self):
        self.require_array("mean", 1)

    def predict(self, X):
        return np.full((self.count, len(X)), self.mean[0] + self.shift)


class Mean(rase.Learner):
    tasks = ("regression",)

    def fit_batch(self, data, batch):
        return Means(len(batch), data.y.mean(keepdims=True))


@pytest.mark.parametrize(
    ("name", "task"),
    [
        (entry.name, task)
        for entry in PLUGINS
        for task in ("classification", "regression")
        if entry.kind == "learner" and task in entry.value.tasks
    ],
)
def test_every_learner_comes_back_whole(name, task, path):
    is_numeric = task == "regression"
    estimator = rase.RaSERegressor if is_numeric else rase.RaSEClassifier
    model = estimator(name, **SMALL | {"n_iter": 0, "n_candidates": 1})
    model.fit(X, abs(RESPONSE).round() if is_numeric else LABELS)
    loaded = reloaded(model, path)
    assert_same(model, loaded)
    np.testing.assert_array_equal(output_of(loaded, X), output_of(model, X))


@pytest.mark.parametrize("entry", PLUGINS, ids=lambda entry: entry.name)
def test_every_bundled_object_can_be_a_parameter(entry, path):
    model = rase.RaSEScreener(**{entry.kind: entry.value})
    assert_same(model, reloaded(model, path))


def test_parameters_of_many_kinds(path):
    model = classifier(
        {rase.learners.KNN(k=range(1, 4)): np.float64(2), "lda": 1},
        criterion=rase.criteria.CrossValidation(cv=StratifiedKFold(3), metric=f1_score),
        distribution=rase.sampling.Hierarchical(pd.Series(np.arange(1.0, 7), X.columns)),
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


LDA = rase.RaSEClassifier("lda", **SMALL)
SCREENER = rase.RaSEScreener("lda", n_features_to_select=3, **SMALL)
GRID = {"learner": ["svm", rase.learners.KNN(k=3), {rase.learners.QDA(): 1, "lda": 2}]}
CONTAINERS = {
    "pipeline": make_pipeline(
        clone(SCREENER).set_output(transform="pandas"), rase.RaSEClassifier("xgboost", **SMALL)
    ),
    "search": GridSearchCV(LDA, GRID, cv=2),
    "scorers": RandomizedSearchCV(
        make_pipeline(SelectKBest(k=4), LDA),
        {
            "raseclassifier__distribution": [rase.sampling.Evolving(), "hierarchical"],
            "raseclassifier__n_estimators": randint(3, high=6),
        },
        n_iter=2,
        cv=2,
        scoring={"auc": "roc_auc", "accuracy": get_scorer("accuracy")},
        refit="auc",
    ),
    "sigmoid": CalibratedClassifierCV(LDA, cv=2),
    "isotonic": CalibratedClassifierCV(LDA, cv=2, method="isotonic"),
    "threshold": TunedThresholdClassifierCV(LDA, cv=2, thresholds=3),
    "voting": VotingClassifier([("a", LDA), ("b", LogisticRegression())], voting="soft"),
    "stacking": StackingClassifier([("a", LDA)], cv=2),
    "bagging": BaggingClassifier(LDA, 2, bootstrap=False, random_state=0),
    "one against the rest": OneVsRestClassifier(LDA),
    "union": make_union(SCREENER, SelectFromModel(LDA)),
    "columns": ColumnTransformer([("a", SCREENER, slice(1, 6))], remainder="passthrough"),
    "target": TransformedTargetRegressor(
        rase.RaSERegressor("linear", **SMALL), func=np.arcsinh, inverse_func=np.sinh
    ),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_need_no_trust_and_never_show_skops_our_classes(name, path):
    y = RESPONSE if name == "target" else LABELS
    model = clone(CONTAINERS[name]).fit(X, y)
    loaded = reloaded(model, path)
    np.testing.assert_array_equal(output_of(loaded, X), output_of(model, X))
    assert loaded.get_params().keys() == model.get_params().keys()
    foreign = skops.io.load(path)["foreign"]
    assert not re.search(rb"rase_(plugins|core|builtins)|xgboost\.core", unzipped(path))
    assert not re.search(rb"rase_(plugins|core|builtins)|xgboost\.core", foreign)
    if name == "search":
        assert repr(loaded.cv_results_["param_learner"].tolist()) == repr(GRID["learner"])
    if name == "scorers":
        assert loaded.param_distributions["raseclassifier__n_estimators"].support() == (3, 5)
    if name == "pipeline":
        assert isinstance(loaded[0].transform(X), pd.DataFrame)


def test_a_frozen_model_stays_frozen(path):
    model = CalibratedClassifierCV(FrozenEstimator(classifier())).fit(X, LABELS)
    loaded = reloaded(model, path)
    assert type(loaded.estimator) is FrozenEstimator
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_metadata_requests_are_kept(path):
    weights = np.arange(1.0, 61)
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        model = make_pipeline(scaler, clone(LDA).set_fit_request(sample_weight="w"))
        loaded = reloaded(model.fit(X, LABELS, w=weights), path)
        refitted = clone(loaded).fit(X, LABELS, w=weights)
    np.testing.assert_array_equal(refitted.predict_proba(X), model.predict_proba(X))


def test_a_checkpoint_is_no_model_and_a_model_is_no_checkpoint(path):
    checkpoint = path.with_name("fit.rase")
    assert reloaded(classifier(checkpoint=checkpoint), path).checkpoint == checkpoint
    with pytest.raises(ValueError, match="holds no model"):
        rase.load(checkpoint)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"model\.skops holds a saved model"):
        classifier(checkpoint=path)
    assert path.read_bytes() == before


def test_the_schema_has_no_private_names(path):
    keys = set()
    for model in (
        classifier(["lda", "knn", "tree"], oob_score=True),
        clone(SCREENER).fit(X, X.a > 0),
    ):
        rase.save(model, path)
        json.loads(skops.io.load(path)["model"], object_hook=lambda node: keys.update(node))
    assert {"state", "eta_"} <= keys
    assert not [key for key in keys if key.startswith(("_", "own "))]


def test_saving_is_not_pickling(path, monkeypatch):
    search = GridSearchCV(LDA, {"n_iter": [0]}, cv=2).fit(X, LABELS)
    for method in ("__getstate__", "__setstate__", "__reduce_ex__"):
        monkeypatch.setattr(rase.RaSEClassifier, method, lambda *_: pytest.fail("pickled"))
    np.testing.assert_array_equal(reloaded(search, path).predict(X), search.predict(X))


def test_a_parameter_newer_than_the_file_gets_its_default(path):
    rase.save(classifier(n_jobs=1), path)
    rewrite(path, model=lambda text: text.replace(b'"n_jobs": 1,', b""))
    assert rase.load(path).n_jobs is None


def test_a_storable_needs_no_trust_and_is_checked(path):
    rase.register_learner("mean", Mean())
    try:
        model = rase.RaSERegressor("mean", **SMALL).fit(X, RESPONSE)
    finally:
        rase.unregister("mean")
    assert_same(reloaded(model, path), model)
    rewrite(path, model=lambda text: text.replace(b', "shift": 0.0', b""))
    assert_same(rase.load(path), model)
    (members,) = model._ensemble.members
    members.models.mean = np.zeros(2)
    with pytest.raises(ValueError, match=r"Means\.mean has the wrong type or shape"):
        reloaded(model, path)
    members.models.forgotten = 1
    with pytest.raises(TypeError, match=r"Means\.forgotten"):
        rase.save(model, path)


@dataclass
class Late(rase.Storable):
    shift: float = field(default=0.0, init=False)


def test_a_field_that_loading_would_lose_is_refused(path):
    model = rase.RaSEClassifier()
    model.late_ = Late()
    model.late_.shift = 1.0
    with pytest.raises(TypeError, match=r"Late\.shift, which has init=False"):
        rase.save(model, path)


@dataclass(frozen=True)
class Positive(rase.Target):
    task = "positive"
    special_case_of = "regression"


def test_an_outcome_may_be_given_as_its_class(path):
    model = rase.RaSERegressor("linear", task=Positive, **SMALL).fit(X, RESPONSE)
    loaded = reloaded(model, path)
    assert loaded.task is Positive
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_pickle_holds_the_code_of_a_registered_outcome():
    class Local(Positive):
        pass

    rase.register_task("positive", Local)
    try:
        model = rase.RaSERegressor("linear", task="positive", **SMALL).fit(X, RESPONSE)
        pickled = pickle.dumps(model)
    finally:
        rase.unregister("positive")
    np.testing.assert_array_equal(pickle.loads(pickled).predict(X), model.predict(X))


class Recounted(Centroids):
    def __getstate__(self):
        return self.batch, self.means

    def __setstate__(self, state):
        self.batch, self.means = state
        self.count = len(self.batch)


def test_models_that_restore_themselves_get_their_real_parts(path):
    model = classifier(Centroid())
    (members,) = model._ensemble.members
    members.models = Recounted(members.models.batch, members.models.means)
    with pytest.raises(rase.PluginError, match="Recounted"):
        reloaded(model, path, [Centroid])
    loaded = rase.load(path, [Centroid, Recounted])
    assert loaded._ensemble.members[0].models.count == 4
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_every_bundled_learner_stores_its_models_as_a_third_party_would():
    for entry in PLUGINS:
        if entry.kind == "learner" and "classification" in entry.value.tasks:
            (members,) = classifier(entry.name, n_iter=0, n_candidates=1)._ensemble.members
            assert type(members.models).check is not rase.Storable.check


def test_foreign_code_must_be_trusted(path):
    model = classifier(Centroid(), criterion=smallest)
    rase.save(model, path)
    with pytest.raises(
        rase.PluginError, match=r"not named as trusted: \S*Centroids, \S*smallest\."
    ):
        rase.load(path, [Centroid])
    with pytest.raises(TypeError, match="must be a list"):
        rase.load(path, trusted=True)
    loaded = rase.load(path, [Centroid, "lab_plugins.Centroids", smallest])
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
    model.tracking = rase.MLflowTracker("http://user:hunter2@127.0.0.1:1?token=sesame")
    loaded = reloaded(model, path, [Subclass])
    assert not any(secret in unzipped(path) for secret in (b"_carried_", b"hunter2", b"sesame"))
    assert loaded.tracking.tracking_uri == "http://127.0.0.1:1"
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(rase.PluginError, match="Unknown criterion 'mine'"):
        loaded.set_params(tracking=False).fit(X, LABELS)


def test_a_subclass_needs_trust_and_keeps_its_own_attributes(path):
    model = Subclass("lda", **SMALL).fit(X, LABELS)
    rase.save(make_pipeline(FunctionTransformer(smallest), model), path)
    with pytest.raises(rase.PluginError, match=r"trusted=\[.*Subclass.*smallest"):
        rase.load(path)
    loaded = rase.load(path, [Subclass, smallest])[-1]
    assert (type(loaded), loaded._note) == (Subclass, "mine")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["_carried_plugins", "own _carried_plugins", "own fit", "other"])
def test_a_file_cannot_bring_attributes_that_no_model_has(name, path):
    rase.save(classifier(), path)
    rewrite(path, model=lambda text: text.replace(b'"run_id_"', json.dumps(name).encode()))
    with pytest.raises(ValueError, match="which no model has"):
        rase.load(path)


@pytest.mark.parametrize(
    "name",
    [
        f"{rase.RaSEClassifier.__module__}.RaSEClassifier",
        "rase_plugins.RaSEClassifier",
        "lab_plugins.Subclass",
        f"{__name__}.Means",
    ],
)
def test_our_classes_never_come_in_through_skops(name, path):
    rase.save(make_pipeline(StandardScaler()), path)
    module, _, cls = name.rpartition(".")

    def renamed(archive):
        out = io.BytesIO()
        with ZipFile(io.BytesIO(archive)) as source, ZipFile(out, "w") as target:
            text = source.read("schema.json").decode().replace('"StandardScaler"', f'"{cls}"')
            target.writestr("schema.json", text.replace(StandardScaler.__module__, module))
        return out.getvalue()

    rewrite(path, foreign=renamed)
    with pytest.raises(ValueError, match="would have skops build"):
        rase.load(path, [name])


@pytest.mark.skipif(os.name != "posix", reason="file modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o666])
def test_a_replaced_file_keeps_its_mode(mode, path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.touch()
    path.chmod(mode)
    os.utime(path, (0, 0))
    rase.save(rase.RaSEClassifier(), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == mode
    assert path.stat().st_mtime > 0


def test_a_new_file_follows_the_umask(path):
    rase.save(rase.RaSEClassifier(), path)
    (other := path.with_name("other")).touch()
    assert path.stat().st_mode == other.stat().st_mode


@pytest.mark.parametrize(
    "criterion",
    [
        lambda c: c.sizes,
        partial(lambda c, sign: sign * c.sizes, sign=1),
        rase.criteria.CrossValidation(3, lambda y, predictions: np.mean(y != predictions)),
    ],
    ids=["lambda", "partial", "inside a bundled criterion"],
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

    model = rase.RaSEClassifier()
    for plugin in (Local(), json, SimpleNamespace(keeps=model)):
        with pytest.warns(UserWarning, match="plugins=.* is left out"):
            assert reloaded(model.set_params(plugins=[plugin]), path).plugins is None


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
    rewrite(path, model=lambda text: text.replace(b"GaussianModels", b"FutureModels"))
    with pytest.raises(rase.PluginError, match=r"FutureModels.*Upgrade"):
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
            damaged += [value + 1000, value - 1000]
            damaged += [] if isinstance(owner, rase.Batch) else [value.astype(float)]
        for vars(owner)[name] in damaged:
            with pytest.raises(ValueError, match="is damaged"):
                reloaded(model, path)
        vars(owner)[name] = value


def test_a_past_winner_out_of_range_never_reaches_a_kernel(path):
    model = classifier()
    (lineage, *others) = model._state.lineages
    beyond = replace(lineage, winners=rase.Batch.of([[0, 6]], 7))
    model._state = replace(model._state, lineages=[beyond, *others])
    with pytest.raises(ValueError, match="a past winner is out of range"):
        reloaded(model, path)


@pytest.mark.parametrize("array", ["children_left", "children_right", "feature"])
def test_a_scikit_learn_tree_is_checked(array, path):
    model = classifier("random_forest", n_iter=0, n_estimators=1, n_candidates=1)
    getattr(model._ensemble.members[0].models.estimators[0][0].tree_, array)[0] = 10**6
    with pytest.raises(ValueError, match="out of range"):
        reloaded(model, path)


def test_boosters_are_in_the_model_format_of_xgboost(path):
    model = classifier("xgboost", n_iter=0, n_estimators=1, n_candidates=1)
    rase.save(model, path)
    contents = skops.io.load(path)
    (offset,) = re.findall(rb'"booster", "parts": \[{"array": (\d+)', contents["model"])
    stored = np.load(io.BytesIO(contents["arrays"][int(offset) :]))
    booster = model._ensemble.members[0].models.estimators[0].booster
    assert stored.tobytes() == booster.save_raw("ubj")
