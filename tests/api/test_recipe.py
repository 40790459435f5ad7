"""What is plugged in is what runs, and the record says so."""

import importlib.util
import inspect
import sys
from collections import Counter

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import rase_plugins as rase
from rase_plugins._recipes.spec import value_of
from rase_plugins.criteria import CrossValidation, Race
from rase_plugins.learners import KNN, Adapter, Tree

KINDS = [rase.RaSEClassifier, rase.RaSERegressor, rase.RaSEScreener]
ONE_LINEAGE = {"n_lineages": 1, "oob_score": False, "threshold": 0.5, "random_state": 0}


def assert_same(first, second, new):
    np.testing.assert_array_equal(first.eta_, second.eta_)
    assert [r.metrics for r in first.history_] == [r.metrics for r in second.history_]
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(first, m))
    np.testing.assert_array_equal(getattr(first, method)(new), getattr(second, method)(new))


@pytest.mark.parametrize(
    "model",
    [
        *(kind(n_estimators=10) for kind in KINDS),
        rase.RaSEClassifier({"lda": 1, "knn": 2}, n_estimators=3),
        rase.RaSEClassifier.as_published(n_estimators=5),
        rase.RaSEScreener.as_published(n_estimators=5),
        rase.RaSEClassifier(GaussianNB(), shortlist=True, n_estimators=2, n_iter=0),
    ],
    ids=repr,
)
def test_the_spelt_out_parameters_give_the_same_model(two_classes, model):
    X, y, new, _ = two_classes
    model = clone(model).fit(X, y)
    spelt = {name: value_of(spec) for name, spec in model.record_.spec.items()}
    assert not {"auto", "published"} & {value for value in spelt.values() if isinstance(value, str)}
    again = type(model)(**spelt).fit(X, y)
    assert_same(model, again, new)
    assert again.record_.params == model.record_.params


@pytest.mark.parametrize("kind", [rase.RaSEClassifier, rase.RaSEScreener])
@pytest.mark.parametrize("is_published", [False, True])
@pytest.mark.parametrize(("name", "learner"), [("tree", Tree()), ("knn", KNN())])
def test_an_object_equals_its_name(two_classes, quick, kind, is_published, name, learner):
    X, y, new, _ = two_classes
    make = kind.as_published if is_published else kind
    assert_same(make(name, **quick).fit(X, y), make(learner, **quick).fit(X, y), new)


def test_a_learner_that_ignores_x_finds_nothing(two_classes):
    X, y, *_ = two_classes
    X = np.c_[X, np.random.default_rng(1).normal(size=(120, 100))]
    model = rase.RaSEClassifier(DummyClassifier(), n_estimators=20, n_iter=1, random_state=0)
    assert model.fit(X, y).eta_[:2].max() < 0.4


def test_a_criterion_written_out_changes_nothing(two_classes):
    X, y, new, _ = two_classes

    def own(c):
        return (c.out_of_fold(cv=5) != c.y).mean(axis=1)

    named, written = (
        rase.RaSEClassifier(GaussianNB(), criterion=c, n_estimators=2, n_iter=0, **ONE_LINEAGE)
        for c in ("cv", own)
    )
    assert_same(named.fit(X, y), written.fit(X, y), new)
    assert named.record_.params["n_candidates"] == written.record_.params["n_candidates"]


@pytest.mark.parametrize("n_candidates", ["auto", 7, [9, 4]])
def test_the_criterion_scores_every_candidate_that_the_log_counts(two_classes, n_candidates):
    X, y, *_ = two_classes
    seen = []

    def counting(c):
        seen.append(len(c))
        return c.sizes

    model = rase.RaSEClassifier(GaussianNB(), criterion=counting, n_candidates=n_candidates)
    model.set_params(n_estimators=5, n_iter=2).fit(X, y)
    logged = np.atleast_1d(model.record_.params["n_candidates"])
    by_round = [5 * logged[min(iteration, len(logged) - 1)] for iteration in range(3)]
    assert [result.metrics["candidates_scored"] for result in model.history_] == by_round
    assert sum(seen) == sum(by_round)


def test_a_slow_learner_gets_its_share_of_super_rase(two_classes):
    X, y, *_ = two_classes
    seen = Counter()

    def counting(c):
        try:
            is_lda = c.n_parameters is not None
        except rase.IncompatibleError:
            is_lda = False
        seen[is_lda] += len(c)
        return c.sizes

    learners = {"lda": 1, GaussianNB(): 3}
    rase.RaSEClassifier(learners, criterion=counting, n_estimators=20, n_iter=0, **ONE_LINEAGE).fit(
        X, y
    )
    assert seen[False] / seen.total() == pytest.approx(0.75, abs=0.06)


class Asking(Adapter):
    wants_shortlist = True


@pytest.mark.parametrize(
    ("learner", "settings", "is_listed"),
    [
        (SVC(), {}, False),
        (SVC(), {"shortlist": True}, True),
        (Asking(SVC()), {}, True),
        (Asking(SVC()), {"shortlist": False}, False),
        (Asking(SVC()), {"criterion": lambda c: c.sizes}, False),
    ],
)
def test_the_shortlist_is_a_setting(two_classes, learner, settings, is_listed):
    X, y, *_ = two_classes
    model = rase.RaSEClassifier(learner, n_estimators=2, n_candidates=12, n_iter=0, **ONE_LINEAGE)
    scored = model.set_params(**settings).fit(X, y).history_[0].metrics["candidates_scored"]
    assert model.record_.params["shortlist"] is is_listed
    assert scored <= 2 * 3 if is_listed else scored == 2 * 12


def test_a_race_drops_half_after_each_fold(two_classes):
    fits = []

    class Counted(GaussianNB):
        def fit(self, X, y):
            fits.append(X.shape)
            return super().fit(X, y)

    X, y, new, truth = two_classes
    model = rase.RaSEClassifier(Counted(), n_estimators=3, n_candidates=16, n_iter=0, **ONE_LINEAGE)
    assert model.fit(X, y).score(new, truth) > 0.8
    assert model.record_.params["criterion"] == "race"
    assert sum(n_rows < 120 for n_rows, _ in fits) == 3 * (16 + 8 + 4 + 2 + 1)


def test_a_race_that_drops_nothing_is_cross_validation(two_classes, quick):
    X, y, new, _ = two_classes
    raced, plain = (
        rase.RaSEClassifier.as_published("lda", criterion=criterion, **quick).fit(X, y)
        for criterion in (Race(metric="brier", keep=1.0), CrossValidation(metric="brier"))
    )
    assert_same(raced, plain, new)


def test_a_race_leaves_every_contest_of_a_batch_a_winner(two_classes, quick):
    X, y, *_ = two_classes
    model = rase.RaSEClassifier.as_published("knn", criterion=Race(keep=0.1), **quick).fit(X, y)
    assert len(model.subspaces_) == quick["n_estimators"]


def test_a_warm_start_notices_other_weights_and_other_code(two_classes, quick):
    X, y, *_ = two_classes
    rase.register_criterion("mine", lambda c: c.sizes)
    try:
        model = rase.RaSEClassifier("lda", criterion="mine", warm_start=True, **quick)
        model.set_params(distribution=rase.sampling.Hierarchical(np.ones(12))).fit(X, y)
        model.set_params(distribution=rase.sampling.Hierarchical(np.arange(12.0)), n_iter=2)
        rase.register_criterion("mine", lambda c: -c.sizes)
        with pytest.raises(ValueError, match="distribution, criterion mine changed"):
            model.fit(X, y)
    finally:
        rase.unregister("mine")


def test_a_copy_of_the_bundled_knn_has_all_its_rights(two_classes, tmp_path, monkeypatch):
    X, y, new, _ = two_classes
    (tmp_path / "outside.py").write_text(inspect.getsource(sys.modules[KNN.__module__]))
    spec = importlib.util.spec_from_file_location("outside", tmp_path / "outside.py")
    outside = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "outside", outside)
    spec.loader.exec_module(outside)
    for make in (rase.RaSEClassifier, rase.RaSEScreener):
        ours, theirs = (
            make([knn(robust="normal"), "qda"], n_estimators=10, n_iter=1, random_state=0).fit(X, y)
            for knn in (KNN, outside.KNN)
        )
        rase.save(theirs, tmp_path / "model")
        assert_same(ours, rase.load(tmp_path / "model", trusted=[outside.KNN]), new)


def test_the_multiprocessing_backend(two_classes, quick):
    X, y, new, _ = two_classes
    model = rase.RaSEClassifier("lda", **quick)
    with joblib.parallel_config(backend="multiprocessing"):
        parallel = clone(model).set_params(n_jobs=2).fit(X, y)
    assert_same(model.fit(X, y), parallel, new)
