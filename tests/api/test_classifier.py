from copy import deepcopy

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import rase_plugins as rase
from rase_plugins.datasets import make_sparse_qda
from rase_plugins.learners import KNN, LDA

SUPER = ["lda", "qda", "knn"]


def test_the_published_algorithm_step_by_step(two_classes):
    X, y, new, _ = two_classes
    model = rase.RaSEClassifier.as_published("lda", n_estimators=21, n_candidates=3, random_state=0)
    model.fit(X, y)
    oracle = LinearDiscriminantAnalysis(solver="lsqr")
    votes = [oracle.fit(X[:, s], y).predict(np.r_[X, new][:, s]) for s in model.subspaces_]
    on_train, on_new = np.split(np.mean(votes, axis=0), [len(X)])
    np.testing.assert_array_equal(model.member_predictions(new), np.array(votes)[:, len(X) :])
    np.testing.assert_allclose(model.vote_shares(new)[:, 1], on_new)
    np.testing.assert_array_equal(model.predict(new), on_new > model.threshold_)
    np.testing.assert_allclose(
        model.eta_, np.bincount(np.concatenate(model.subspaces_), minlength=12) / 21
    )
    lowest = min(((on_train > cut) != y).mean() for cut in np.linspace(0.001, 0.999, 100))
    assert model.history_[0].metrics["training_error"] == pytest.approx(lowest)
    assert model.record_.params["max_features"] == 10


def test_each_group_keeps_its_best_candidate(two_classes):
    X, y, *_ = two_classes
    drawn = []

    def distribution(rng, count, context):
        drawn.extend(np.sort(rng.choice(12, 2, replace=False)) for _ in range(count))
        return drawn[-count:]

    model = rase.RaSEClassifier.as_published(
        "qda", distribution=distribution, n_estimators=13, n_candidates=7
    )
    model.fit(X, y)
    best = rase.score_subspaces(X, y, drawn, "qda").reshape(13, 7).argmin(axis=1)
    np.testing.assert_array_equal(model.subspaces_, np.reshape(drawn, (13, 7, 2))[range(13), best])


def test_many_candidates_come_in_pieces_and_the_best_still_wins(two_classes):
    X, y, *_ = two_classes
    lengths = []

    def distance_to_target(candidates):
        lengths.append(len(candidates))
        return np.abs(
            np.where(candidates.batch.features < 0, 0, 2 ** candidates.batch.features.clip(0)).sum(
                axis=1
            )
            - 0b101001
        )

    model = rase.RaSEClassifier.as_published(
        "lda", criterion=distance_to_target, n_estimators=1, n_candidates=40_000, random_state=0
    )
    assert model.fit(X, y).subspaces_[0].tolist() == [0, 3, 5]
    assert sum(lengths) == 40_000
    assert max(lengths) < 10_000


def test_iterating_finds_the_quadratic_signals():
    X, y, signals = make_sparse_qda(1400, random_state=0)
    model = rase.RaSEClassifier.as_published("qda", n_iter=1, random_state=0)
    model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    first, second = (result.metrics["validation_error"] for result in model.history_)
    assert set(np.argsort(-model.eta_)[:4]) <= set(signals)
    assert second == pytest.approx(1 - model.score(X[400:], y[400:]))
    assert second < first


def test_soft_votes_average_the_members(two_classes, quick):
    X, y, new, _ = two_classes
    model = rase.RaSEClassifier(SUPER, voting="soft", threshold=0.3, **quick).fit(X, y)
    shares = model.member_probabilities(new).mean(axis=0)
    np.testing.assert_allclose(model.vote_shares(new), shares)
    np.testing.assert_array_equal(model.predict(new), shares[:, 1] > 0.3)


def test_zeta_and_eta_by_learner_describe_the_members(two_classes, quick):
    X, y, *_ = two_classes
    model = rase.RaSEClassifier({"lda": 1, "knn": 3, "qda": 0}, max_features={"knn": 2}, **quick)
    model.fit(X, y)
    assert model.zeta_ == {name: model.member_learners_.count(name) / 15 for name in model.zeta_}
    np.testing.assert_allclose(
        sum(model.zeta_[n] * e for n, e in model.eta_by_learner_.items()), model.eta_
    )
    assert not model.eta_by_learner_["qda"].any()
    assert model.eta_by_learner_["knn"].sum() <= 2 + 1e-9


def test_tied_scores_favour_no_learner(two_classes):
    X, y, *_ = two_classes
    model = rase.RaSEClassifier.as_published(
        {"lda": 1, "qda": 3},
        criterion=lambda c: np.zeros(len(c)),
        n_estimators=600,
        n_candidates=9,
        random_state=0,
    )
    assert model.fit(X, y).zeta_["lda"] == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize(("sampler", "share"), [("adaptive", 1.0), ("fixed", 0.5)])
def test_learner_samplers(two_classes, sampler, share):
    X, y, *_ = two_classes
    is_lda = []

    def fewest_parameters(candidates):
        is_lda.extend(candidates.n_parameters == candidates.sizes)
        return candidates.n_parameters / candidates.sizes

    settings = {
        "criterion": fewest_parameters,
        "n_estimators": 20,
        "n_candidates": 50,
        "random_state": 0,
    }
    rase.RaSEClassifier.as_published(["lda", "qda"], 1, learner_sampler=sampler, **settings).fit(
        X, y
    )
    assert np.mean(is_lda[1000:]) == pytest.approx(share, abs=0.06)


@pytest.mark.parametrize("learner", ["auto", SUPER, ["lda", SVC()]], ids=str)
@pytest.mark.parametrize("max_samples", ["auto", None])
def test_n_jobs_changes_nothing(two_classes, quick, learner, max_samples):
    X, y, new, _ = two_classes
    model = rase.RaSEClassifier(learner, max_samples=max_samples, **quick | {"n_candidates": 3})
    serial, parallel = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (None, 2))
    np.testing.assert_array_equal(serial.eta_, parallel.eta_)
    np.testing.assert_array_equal(serial.predict_proba(new), parallel.predict_proba(new))


def test_the_recorded_seed_repeats_an_unseeded_fit(two_classes, quick):
    X, y, *_ = two_classes
    model = rase.RaSEClassifier("lda", **quick | {"random_state": None}).fit(X, y)
    again = clone(model).set_params(random_state=model.record_.seed).fit(X, y)
    np.testing.assert_array_equal(model.history_[0].eta, again.history_[0].eta)


@pytest.mark.parametrize("kind", [rase.RaSEClassifier, rase.RaSERegressor, rase.RaSEScreener])
def test_warm_start_equals_asking_at_once(two_classes, quick, kind):
    X, y, new, _ = two_classes
    at_once = kind(**quick | {"n_iter": 3}).fit(X, y)
    resumed = kind(warm_start=True, **quick).fit(X, y).set_params(n_iter=3).fit(X, y)
    assert [r.metrics for r in resumed.history_] == [r.metrics for r in at_once.history_]
    assert resumed.ranking_table().equals(at_once.ranking_table())
    method = "transform" if kind is rase.RaSEScreener else "predict"
    np.testing.assert_array_equal(getattr(resumed, method)(new), getattr(at_once, method)(new))


def test_warm_start_refuses_any_other_change(two_classes, quick):
    X, y, *_ = two_classes
    model = rase.RaSEClassifier("lda", warm_start=True, **quick).fit(X, y)
    with pytest.raises(ValueError, match="the data changed"):
        model.fit(X + 1, y)
    with pytest.raises(ValueError, match="cannot go back"):
        model.set_params(n_iter=0).fit(X, y)
    with pytest.raises(ValueError, match=r"n_estimators.* changed"):
        model.set_params(n_estimators=3).fit(X, y)


def test_a_failed_fit_leaves_the_model_as_it_was(two_classes, quick):
    X, y, new, _ = two_classes
    model = rase.RaSEClassifier("lda", **quick).fit(X, y)
    before = model.predict_proba(new)
    with pytest.raises(ZeroDivisionError):
        model.set_params(criterion=lambda c: 1 / 0).fit(X[:, :3], y + 5)
    np.testing.assert_array_equal(model.predict_proba(new), before)
    assert model.classes_.tolist() == [0, 1]


def test_a_numerically_failed_fit_loses(two_classes, quick):
    class Fragile(LinearDiscriminantAnalysis):
        def fit(self, X, y):
            if X.shape[1] > 2:
                raise np.linalg.LinAlgError
            return super().fit(X, y)

    X, y, *_ = two_classes
    assert np.isinf(rase.score_subspaces(X, y, [[0], [0, 1, 2]], Fragile())).tolist() == [
        False,
        True,
    ]
    model = rase.RaSEClassifier(
        Fragile(), max_features=4, n_lineages=1, oob_score=False, **quick | {"n_candidates": 3}
    )
    assert max(map(len, model.fit(X, y).subspaces_)) <= 2


def test_grid_search_reaches_a_learners_parameters(two_classes, quick):
    X, y, *_ = two_classes
    search = GridSearchCV(rase.RaSEClassifier(KNN(), **quick), {"learner__k": [9, 200]}, cv=2)
    assert search.fit(X, y).best_params_ == {"learner__k": 9}


def test_two_learners_of_one_kind_get_their_own_names(two_classes, quick):
    X, y, *_ = two_classes
    assert list(rase.RaSEClassifier([LDA(), KNN(1), KNN(9)], **quick).fit(X, y).zeta_) == [
        "lda",
        "knn",
        "knn_2",
    ]


@pytest.mark.parametrize("kind", [rase.RaSEClassifier, rase.RaSERegressor])
def test_select_from_model(two_classes, quick, kind):
    X, y, *_ = two_classes
    selector = SelectFromModel(kind(**quick), max_features=2).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [0, 1]


def test_many_rows_are_predicted_in_pieces_with_the_same_result(two_classes, quick):
    X, y, new, _ = two_classes
    model = rase.RaSEClassifier(SUPER, **quick).fit(X, y)
    np.testing.assert_allclose(
        model.predict_proba(np.tile(new, (6, 1)))[-400:], model.predict_proba(new)
    )


def test_a_subclass_may_fix_parameters_in_its_constructor(two_classes, quick):
    class Small(rase.RaSEClassifier):
        def __init__(self, size=2):
            super().__init__("lda", max_features=size, **quick)
            self.size = size

    X, y, *_ = two_classes
    plain = rase.RaSEClassifier("lda", max_features=2, **quick).fit(X, y)
    assert np.array_equal(Small().fit(X, y).eta_, plain.eta_)


def test_a_copy_of_a_frozen_model_stays_frozen(two_classes, quick):
    X, y, new, truth = two_classes
    model = rase.RaSEClassifier("lda", **quick).fit(X, y)
    copy = deepcopy(FrozenEstimator(model)).fit(new, 1 - truth)
    assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))
